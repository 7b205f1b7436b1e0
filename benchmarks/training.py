"""CPU time for a clip in each way of training the paper's CSNN, on one thread.

python benchmarks/training.py
"""

import sys
import time
from collections.abc import Callable
from pathlib import Path

import msgspec
import torch
from tabulate import tabulate
from torch import Tensor

from pyrospike.bundled import model_path
from pyrospike.frontends.mel import synthesize
from pyrospike.model.csnn.learners import SpikingLearner, TwinLearner, count_loss
from pyrospike.model.csnn.network import as_batch, network_of
from pyrospike.model.csnn.options import CsnnTrainOptions
from pyrospike.model.csnn.twin import Twin
from pyrospike.modelfile import load_model

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))
from step_loop import usual_loop

CLIPS = 32
ROUNDS = 2


def main() -> None:
    torch.set_num_threads(1)
    model = load_model(model_path("csnn")).trained
    network = network_of(model).cpu()
    x = network.norm(as_batch(synthesize(model, CLIPS).x, network.device))
    labels = torch.arange(CLIPS) % 2

    def usual(layout: torch.memory_format) -> Callable[[Tensor, Tensor], None]:
        plain = network_of(model).cpu()
        for synapses in plain.synapses:
            synapses.weight.data = synapses.weight.data.clone(memory_format=layout)

        def gradients(x: Tensor, labels: Tensor) -> None:
            rates = usual_loop(plain, x.clone(memory_format=layout))[-1].mean(0).flatten(1)
            torch.autograd.backward(count_loss(rates, labels, plain.spec.steps))

        return gradients

    schedule = CsnnTrainOptions().schedule()
    through_time = msgspec.structs.replace(schedule, surrogate="fast-sigmoid", ternary=False)
    estimated, spiking = (TwinLearner(network, Twin(network), schedule) for _ in range(2))
    estimated.spiking = False
    ways = {
        "snnTorch's step loop": usual(torch.contiguous_format),
        "the same, channels last": usual(torch.channels_last),
        "through time (--surrogate, --protocol paper)": SpikingLearner(
            network, through_time
        ).gradients,
        "true spikes, gradient of the rates": spiking.gradients,
        "estimated rates": estimated.gradients,
    }
    times: dict[str, list[float]] = {name: [] for name in ways}
    for _ in range(ROUNDS):
        for name, gradients in ways.items():
            start = time.process_time()
            gradients(x, labels)
            times[name].append((time.process_time() - start) / CLIPS * 1000)
    rows = [(name, min(each)) for name, each in times.items()]
    print(tabulate(rows, ["forward and backward", "ms a clip"], "github", floatfmt=".1f"))


if __name__ == "__main__":
    main()
