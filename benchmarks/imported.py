"""Imported networks, from their sources to verified Verilog.

    python benchmarks/imported.py DATA [PART ...] [--limit N] [--output DIR]

DATA holds the graphs and traces of nir/, and audio/ for `head`. Cycles are measured in simulation,
and areas are Yosys counts. It exits 1 if a target is missed.
"""

import argparse
import json
import sys
from pathlib import Path
from typing import Any

import nir
import numpy as np
import snntorch
import torch
from sklearn.datasets import load_digits
from torch import nn

import pyrospike
from pyrospike.commands.models import integer_network, open_model
from pyrospike.families import imported
from pyrospike.frontends.mel import read_labelled
from pyrospike.graph import integer
from pyrospike.modelfile import load_model

BOARD = "pynq-z2"
MAX_LOSS_POINTS = 1.5
SPIKER_CYCLES = 57_202  # quoted for Spiker+ 2.0.3 on 3456-128-2 at T = 15; not measured here
HEAD_CLIPS = 256
DT = 1e-4
BRAILLE_STEPS, MAX_CYCLES_A_STEP = 256, 10
DIGIT_STEPS, MAX_DIGITS_LOSS_POINTS = 8, 1


def saved(model: Path, **arrays: Any) -> Path:
    np.savez(path := model.with_suffix(".npz"), **arrays)
    return path


def hardware(model: Path, data: Path, limit: int | None, **target: Any) -> dict[str, Any]:
    design = model.with_suffix("")
    planned = pyrospike.build(model, design, board=BOARD, **target)
    verified = pyrospike.verify(design, data=data, limit=limit, cocotb=False, jobs=1)
    counted = pyrospike.synth(design)
    wanted = "passed", "samples", "mismatches", "snntorch_differences", "latency_cycles"
    found = {key: verified[key] for key in wanted}
    found |= {key: counted[key] for key in ("lut", "ff", "bram36", "dsp", "lut_levels", "fits")}
    return found | {f"planned_{key}": planned[key] for key in ("latency_cycles", "lut")}


def sinabs(data: Path, output: Path, limit: int | None) -> dict[str, object]:
    model, samples = output / "sinabs.safetensors", data / "nir/nmnist200.npz"
    pyrospike.import_model(data / "nir/cnn_sinabs.nir", model, reset="zero", data=samples)
    quantized = pyrospike.quantize_model(model, model, data=samples)
    trained, rounded = (
        pyrospike.evaluate(model, samples, engine=engine)["accuracy"]
        for engine in ("float", "integer")
    )
    found = hardware(model, samples, limit)
    return {
        "met": found["passed"] and found["fits"] and 100 * (trained - rounded) <= MAX_LOSS_POINTS,
        "float_accuracy": trained,
        "integer_accuracy": rounded,
        "quantization": quantized,
        **found,
    }


def spike_times(model: Path, x: np.ndarray) -> dict[str, list[int]]:
    """Of the first neuron, for one sample [step, 1]."""
    opened = load_model(model)
    network, features = integer_network(opened, model), x.reshape(1, 1, 1, -1, 1)
    runs = {
        "float": imported.trace_float(opened.trained, network, features)[1],
        "integer": integer.trace(network, network.input.encode(features))[1],
    }
    return {name: np.flatnonzero(run["fc1.spikes"][..., 0]).tolist() for name, run in runs.items()}


def euler(graph: nir.NIRGraph, current: np.ndarray) -> list[int]:
    """When the first neuron of a graph fires by NIR's equation, with a reset to zero."""
    following = dict(graph.edges)
    linear = following[next(iter(graph.inputs))]
    weight, lif = graph.nodes[linear].weight.item(), graph.nodes[following[linear]]
    membrane, times = 0.0, []
    for step, each in enumerate(current):
        membrane += (DT / lif.tau * (lif.v_leak - membrane + lif.r * weight * each)).item()
        if membrane > lif.v_threshold.item():
            membrane = 0.0
            times.append(step)
    return times


def lif(data: Path, output: Path, limit: int | None) -> dict[str, object]:
    """Norse's neuron against its recorded trace, and the other graphs against their equation.

    The neuron with a v_leak creeps up to its threshold, so a decay of 12 bits moves its spikes.
    """
    current, _, fired = np.loadtxt(data / "nir/lif_norse.csv", delimiter=",").T
    x, found = current[None, :, None], {}
    for name in ("lif_norse", "lif_rockpool", "two_lif_neurons"):
        source, model = data / f"nir/{name}.nir", output / f"{name}.safetensors"
        recorded = np.flatnonzero(fired).tolist() if name == "lif_norse" else None
        expected = recorded or euler(nir.read(source, type_check=False), current)
        pyrospike.import_model(source, model, reset="zero", dt=DT, data=x)
        pyrospike.quantize_model(model, model, data=x)
        times, built = spike_times(model, x), hardware(model, saved(model, x=x), None, goal="small")
        met = built["passed"] and times["float"] == expected
        met = met and (times["integer"] == expected or name == "two_lif_neurons")
        found[name] = {"met": met, "expected": expected, **times, **built}
    return {"met": all(each["met"] for each in found.values()), **found}


class Braille(nn.Module):
    """The network whose state dict lies beside the graph. That holds its decays too."""

    def __init__(self) -> None:
        super().__init__()
        reset = {"reset_mechanism": "zero", "reset_delay": False}
        self.fc1, self.fc2 = nn.Linear(12, 38), nn.Linear(38, 7)
        self.lif1 = snntorch.RSynaptic(0.5, 0.5, linear_features=38, **reset)
        self.lif2 = snntorch.Synaptic(0.5, 0.5, **reset)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        # With reset_delay=False, RSynaptic cannot start from the empty state of `reset_mem`.
        hidden, last, fired = torch.zeros(3, len(x), 38), self.lif2.reset_mem(), []
        for step in range(x.shape[1]):
            hidden = self.lif1(self.fc1(x[:, step]), *hidden)
            spikes, *last = self.lif2(self.fc2(hidden[0]), *last)
            fired.append(spikes)
        return torch.stack(fired, 1)


def braille(data: Path, output: Path, limit: int | None) -> dict[str, object]:
    """Its recordings are not public, so the input is seeded spikes, which support no accuracy."""
    stem, module = data / "nir/braille_noDelay_bias_zero", Braille()
    module.load_state_dict(torch.load(stem.with_suffix(".pt"), map_location="cpu"))
    rates = np.geomspace(0.01, 0.2, 40)[:, None, None]
    x = (np.random.default_rng(0).random((40, BRAILLE_STEPS, 12)) < rates).astype(np.float32)
    expect, found = {"x": x, "outputs": module(torch.tensor(x))}, {}
    reading = {"exporter": "snntorch", "reset": "zero", "reset_delay": False}
    for name, source, options in (
        ("nir", stem.with_suffix(".nir"), reading),
        ("state_dict", Braille(), {"weights": stem.with_suffix(".pt")}),
    ):
        model = output / f"braille_{name}.safetensors"
        summary = pyrospike.import_model(
            source, model, expect=expect, input="sequence", input_shape=[12], **options
        )
        agreement = pyrospike.quantize_model(model, model, data=x)["agreement"]
        built, verdict = hardware(model, saved(model, x=x), limit), summary["proof"]["result"]
        cycles = built["latency_cycles"] / BRAILLE_STEPS
        met = built["passed"] and verdict.startswith("proved") and cycles <= MAX_CYCLES_A_STEP
        found[name] = {
            "met": met,
            "proof": verdict,
            "agreement": agreement,
            "cycles_a_step": cycles,
            **built,
        }
    return {"met": all(each["met"] for each in found.values()), **found}


def leaky() -> nn.Module:
    return snntorch.Leaky(0.5, init_hidden=True)


class Block(nn.Module):
    """A ResNet's basic block, whose shortcut joins the currents of its second neurons."""

    def __init__(self, inputs: int, outputs: int, stride: int) -> None:
        super().__init__()
        self.main = nn.Sequential(
            *(nn.Conv2d(inputs, outputs, 3, stride, 1), nn.BatchNorm2d(outputs), leaky()),
            *(nn.Conv2d(outputs, outputs, 3, 1, 1), nn.BatchNorm2d(outputs)),
        )
        self.shortcut = nn.Identity() if stride == 1 else nn.Conv2d(inputs, outputs, 1, stride)
        self.neurons = leaky()

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return self.neurons(self.main(x) + self.shortcut(x))


def digits(module: nn.Module, model: Path, limit: int | None) -> dict[str, object]:
    """Trains briefly on 1,400 of scikit-learn's digits, and tests on the other 397."""
    loaded = load_digits()
    x, y = torch.tensor(loaded.images[:, None] / 16).float(), torch.tensor(loaded.target)
    train, test = (x[:1400], y[:1400]), (x[1400:], y[1400:])

    def counts(batch: torch.Tensor) -> torch.Tensor:
        for each in module.modules():
            if isinstance(each, snntorch.Leaky):
                each.reset_mem()
        return sum(module(batch) for _ in range(DIGIT_STEPS))

    optimizer = torch.optim.Adam(module.parameters(), 0.005)
    for batch in torch.randint(1400, (400, 32)):
        optimizer.zero_grad()
        nn.functional.cross_entropy(counts(x[batch]), y[batch]).backward()
        optimizer.step()
    module.eval()
    source = (counts(test[0]).argmax(1) == test[1]).double().mean().item()
    pyrospike.import_model(module, model, data=train, steps=DIGIT_STEPS)
    quantized = pyrospike.quantize_model(model, model, data=train)
    trained, rounded = (
        pyrospike.evaluate(model, test, engine=engine)["accuracy"]
        for engine in ("float", "integer")
    )
    found = hardware(model, saved(model, x=test[0], y=test[1]), limit)
    return {
        "met": found["passed"] and 100 * (source - rounded) <= MAX_DIGITS_LOSS_POINTS,
        "source_accuracy": source,
        "float_accuracy": trained,
        "integer_accuracy": rounded,
        "quantization": quantized,
        **found,
    }


def resnet(data: Path, output: Path, limit: int | None) -> dict[str, object]:
    torch.manual_seed(0)
    module = nn.Sequential(
        *(nn.Conv2d(1, 8, 3, padding=1), nn.BatchNorm2d(8), leaky()),
        *(Block(8, 8, 1), Block(8, 12, 2), nn.Flatten(), nn.Linear(192, 10), leaky()),
    )
    return digits(module, output / "resnet.safetensors", limit)


def brevitas(data: Path, output: Path, limit: int | None) -> dict[str, object]:
    from brevitas import nn as quant

    torch.manual_seed(0)
    module = nn.Sequential(
        quant.QuantIdentity(bit_width=6),
        quant.QuantConv2d(1, 12, 3, bias=False, weight_bit_width=4),
        *(nn.BatchNorm2d(12), nn.MaxPool2d(2), leaky(), nn.Flatten()),
        *(quant.QuantLinear(108, 10, weight_bit_width=4), leaky()),
    )
    model = output / "brevitas.safetensors"
    found = digits(module, model, limit)
    layers = (each for each, _ in integer_network(load_model(model), model).spiking)
    trained = (module[at].quant_weight().int().flatten(1).numpy() for at in (1, 6))
    kept = all(
        np.array_equal(
            np.abs(ours.weights.transpose(0, 3, 1, 2).reshape(theirs.shape)), np.abs(theirs)
        )
        for ours, theirs in zip(layers, trained, strict=True)
    )  # a BatchNorm may turn a channel's sign
    return found | {"met": found["met"] and kept, "integers_kept": kept}


def head(data: Path, output: Path, limit: int | None) -> dict[str, object]:
    """The bundled CSNN's float fc1 and fc2, fed with the spikes of its own convolutions."""
    bundled = open_model("csnn")
    trained, network = bundled.trained, integer_network(bundled, "csnn")
    clips = read_labelled(trained, data / "audio", "val").spread(HEAD_CLIPS)
    codes = network.input.encode(clips.x)
    spikes = np.concatenate([integer.trace(network, one[None])[1]["conv3.output"] for one in codes])
    model, samples = output / "head.safetensors", output / "head.npz"
    output.mkdir(parents=True, exist_ok=True)
    np.savez(samples, x=spikes.transpose(0, 3, 4, 1, 2), y=np.asarray(clips.y))

    module = nn.Sequential(nn.Flatten())
    for name in ("fc1", "fc2"):
        weight, bias = (torch.tensor(trained.weights[f"{name}.{of}"]) for of in ("weight", "bias"))
        linear = nn.Linear(weight[0].numel(), len(weight))
        linear.load_state_dict({"weight": weight.flatten(1), "bias": bias})
        module.extend([linear, snntorch.Leaky(0.5, init_hidden=True)])
    pyrospike.import_model(module, model, data=samples, input="sequence", classes=trained.classes)
    quantized = pyrospike.quantize_model(model, model, data=samples, bits=[4, 8])
    found = hardware(model, samples, limit, latency=SPIKER_CYCLES // 10)
    met = found["passed"] and 10 * found["latency_cycles"] <= SPIKER_CYCLES
    return {"met": met, "quantization": quantized, **found}


def main() -> int:
    parts = {each.__name__: each for each in (sinabs, lif, braille, resnet, brevitas, head)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("parts", nargs="*", metavar="|".join(parts), default=list(parts))
    parser.add_argument("--limit", type=int, help="samples to simulate (default: all)")
    parser.add_argument("--output", type=Path, default=Path("out/imported"))
    given = parser.parse_args()
    if unknown := set(given.parts) - set(parts):
        parser.error(f"no part {unknown.pop()!r}")
    missed = False
    for name in given.parts:
        found = parts[name](given.data, given.output, given.limit)
        print(json.dumps({name: found}, indent=1), flush=True)
        missed |= not found["met"]
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
