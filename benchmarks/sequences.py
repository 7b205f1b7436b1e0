"""Sequence streams: regression networks for 10,000 steps, and random networks that saturate.

The networks are trained briefly to predict a synthetic Mackey-Glass series.
"""

import argparse
import json
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import snntorch as snn
import torch
from torch import Tensor, nn

import pyrospike

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))
from sequences import check_sequence, random_sequence_model

STEPS, STREAM_STEPS, AHEAD, DELAYS, HIDDEN = 50, 10_000, 6, 6, 32


class Predictor(nn.Module):
    """From the last few values of the series to a later one, at every step."""

    def __init__(self, kind: str) -> None:
        super().__init__()
        if kind == "recurrent":
            self.first = nn.Linear(DELAYS, HIDDEN)
            self.neurons = snn.RLeaky(beta=0.6, linear_features=HIDDEN, init_hidden=True)
        else:  # its neurons do not leak, so their membranes have no bound
            self.first = nn.Sequential(nn.Unflatten(1, (1, DELAYS)), nn.Conv1d(1, HIDDEN // 4, 3))
            self.neurons = snn.Leaky(beta=1.0, init_hidden=True)
        self.last = nn.Linear(HIDDEN, 1)
        self.integrator = snn.Leaky(0.6, reset_mechanism="none", init_hidden=True, output=True)

    def forward(self, x: Tensor) -> Tensor:
        self.neurons.reset_mem()
        self.integrator.reset_mem()
        spikes = (self.neurons(self.first(step)).flatten(1) for step in x.unbind(1))
        return torch.stack([self.integrator(self.last(each))[1] for each in spikes], 1)


def mackey_glass(length: int) -> tuple[np.ndarray, np.ndarray]:
    """Standardised inputs [step, delay], and the value AHEAD steps on [step, 1]."""
    series = [1.2] * 18
    while len(series) < length + 1000:
        late = series[-18]
        series.append(0.9 * series[-1] + 0.2 * late / (1 + late**10))
    scaled = (np.array(series[500:], np.float32) - 0.93) / 0.23
    windows = np.lib.stride_tricks.sliding_window_view(scaled, 3 * DELAYS - 2 + AHEAD)[:length]
    return windows[:, : 3 * DELAYS : 3].copy(), windows[:, -1:].copy()


def trained(kind: str, x: np.ndarray, y: np.ndarray) -> Predictor:
    torch.manual_seed(0)
    network = Predictor(kind)
    optimizer = torch.optim.Adam(network.parameters(), 1e-2)
    for _ in range(80):
        chosen = torch.randint(len(x), (32,)).numpy()
        loss = (network(torch.tensor(x[chosen])) - torch.tensor(y[chosen])).square().mean()
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
    return network


def stream(kind: str, output: Path, *, whole_check: bool) -> dict[str, object]:
    x, y = mackey_glass(2 * STREAM_STEPS)
    pieces = tuple(each[:STREAM_STEPS].reshape(-1, STEPS, each.shape[1]) for each in (x, y))
    model, design = output / f"{kind}.safetensors", output / kind
    pyrospike.import_model(trained(kind, *pieces), model, data=pieces, input="sequence")
    pyrospike.quantize_model(model, model, data=pieces)
    built = pyrospike.build(model, design, board="pynq-z2", stream=True)
    later = x[np.newaxis, STREAM_STEPS:], y[np.newaxis, STREAM_STEPS:]
    checks = {"lint": True, "soak": True, "system": True} if whole_check else {"cocotb": False}
    found = pyrospike.verify(design, data=later, **checks)
    return {
        "network": kind,
        "steps": STREAM_STEPS,
        **{key: found[key] for key in ("passed", "failures", "mismatches", "latency_cycles")},
        "planned_cycles": built["latency_cycles"],
        "estimated_lut": built["lut"],
        "relative_error_against_float": found["against_float"]["relative_error"],
        "r2": {engine: errors["r2"] for engine, errors in found["errors"].items()},
    }


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kinds", nargs="*", default=["recurrent", "convolutional"])
    parser.add_argument("--output", type=Path, default=Path("out/sequences"))
    parser.add_argument("--quick", action="store_true", help="without cocotb, soak and firmware")
    parser.add_argument("--random", type=int, default=0, help="how many random networks")
    arguments = parser.parse_args()
    arguments.output.mkdir(parents=True, exist_ok=True)
    passed = True
    for kind in arguments.kinds:
        found = stream(kind, arguments.output, whole_check=not arguments.quick)
        print(json.dumps(found), flush=True)
        passed &= bool(found["passed"])
    for seed in range(arguments.random):
        rng = np.random.default_rng(seed)
        with TemporaryDirectory() as folder:
            first = check_sequence(random_sequence_model(rng), rng, Path(folder))
        print(f"seed {seed}: equal; first saturated step: {first}", flush=True)
    return not passed


if __name__ == "__main__":
    sys.exit(main())
