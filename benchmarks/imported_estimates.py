"""The planner's LUT estimates against Yosys, on seeded snnTorch networks with the rarer neurons.

The formulas for those neurons were fitted to seeds 0 to 11, not to these. It exits 1 if an estimate
is more than 5% off.
"""

import argparse
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import snntorch as snn
import torch
from tabulate import tabulate
from torch import nn

import pyrospike

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))
from snntorch_models import chain

BOARDS = "zybo-z7-10", "ecp5-evn"
STEPS, MOST_ERROR = 12, 0.05


def neurons(rng: np.random.Generator, count: int, **options: bool) -> nn.Module:
    def decay() -> float | torch.Tensor:
        if rng.random() < 0.3:
            return torch.tensor(rng.uniform(0.5, 0.98, count), dtype=torch.float32)
        return round(rng.uniform(0.5, 0.98), 2)

    reset = str(rng.choice(["subtract", "zero"]))
    shared = {"reset_mechanism": reset, "init_hidden": True, **options}
    kinds = [
        lambda: snn.Leaky(decay(), **shared),
        lambda: snn.Synaptic(decay(), decay(), **shared),
        lambda: snn.RLeaky(decay(), linear_features=count, **shared),
        lambda: snn.RLeaky(decay(), V=0.3, all_to_all=False, **shared),
        lambda: snn.RSynaptic(decay(), decay(), linear_features=count, **shared),
    ]
    return kinds[rng.integers(len(kinds))]()


def write_model(seed: int, path: Path) -> None:
    """Two linear layers, on sequences of spikes."""
    rng = np.random.default_rng(seed)
    torch.manual_seed(seed)
    inputs, hidden, classes = (int(rng.choice(each)) for each in ((12, 40), (16, 24, 48), (3, 8)))
    module = chain(
        nn.Linear(inputs, hidden),
        neurons(rng, hidden),
        nn.Linear(hidden, classes),
        neurons(rng, classes, output=True),
    )
    x = (rng.random((32, STEPS, inputs)) < 0.2).astype(np.float32)
    pyrospike.import_model(module, path, input="sequence", input_shape=[inputs], data=x)
    pyrospike.quantize_model(path, path, data=x)


def write_design(seed: int, board: str, folder: Path) -> int:
    """For 1 to 100 times the least latency. Returns the planned LUTs."""
    write_model(seed, model := folder / "model.safetensors")
    least = pyrospike.plan(model, board=board)["latency_cycles"]
    latency = least * (1, 3, 10, 100)[seed % 4]
    return pyrospike.build(model, folder / "design", board=board, latency=latency)["lut"]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first", type=int, default=100, help="the first seed")
    parser.add_argument("--count", type=int, default=8)
    arguments = parser.parse_args()
    rows, errors = [], []
    for seed in range(arguments.first, arguments.first + arguments.count):
        row: list[object] = [seed]
        for board in BOARDS:
            with TemporaryDirectory() as scratch:
                planned = write_design(seed, board, Path(scratch))
                counted = pyrospike.synth(Path(scratch, "design"))["lut"]
            errors.append(planned / counted - 1)
            row.append(f"{counted:,} ({errors[-1]:+.1%})")
        rows.append(row)
    print(tabulate(rows, ["seed", *(f"LUT on {board} (estimate's error)" for board in BOARDS)]))
    return max(map(abs, errors)) > MOST_ERROR


if __name__ == "__main__":
    sys.exit(main())
