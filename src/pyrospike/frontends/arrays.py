"""The input of a model without a front end: arrays in `.npz` files."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from pyrospike.common.arrays import Floats
from pyrospike.common.errors import InputError
from pyrospike.data.samples import Samples
from pyrospike.model.imported.dataset import read_samples, synthetic_samples
from pyrospike.model.trained import FloatModel

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def read_labelled(model: FloatModel, data: Path, split: str | None) -> Samples:
    if split not in (None, "all"):
        raise InputError(f"{data}: an .npz has no split {split!r}. Leave out --split.")
    return read_samples(model, data, labelled=True)


def read_unlabelled(model: FloatModel, files: Sequence[Path]) -> Samples:
    x, names, faults = [], list[str](), dict[int, str]()
    for part in (read_samples(model, file, labelled=False) for file in files):
        faults |= {len(names) + at: fault for at, fault in part.faults.items()}
        names += part.names
        x.append(part.x)
    return Samples(np.concatenate(x), names, source=", ".join(map(str, files)), faults=faults)


def synthesize(model: FloatModel, count: int) -> Samples:
    return synthetic_samples(model.imported, count)


def draw(model: FloatModel, x: Floats, axes: "Axes") -> None:
    if x.ndim == 4 and x.shape[:2] == (1, 1):
        axes.figure.colorbar(axes.imshow(x[0, 0].T, aspect="auto", interpolation="nearest"))
        axes.set(xlabel="step", ylabel="input")
        return
    mean = x.reshape(*x.shape[:2], -1, x.shape[-1]).mean(axis=2)
    axes.figure.colorbar(axes.imshow(np.hstack([*mean.transpose(2, 0, 1)]), aspect="auto"))
    axes.set(xlabel="columns of each channel in turn; the mean over the steps", ylabel="row")
