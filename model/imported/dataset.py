"""Samples from an `.npz` in PyTorch's layouts: x is [sample, ...] or [sample, step, ...]."""

from collections.abc import Sequence
from math import prod
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyrospike.common.arrays import Floats, Ints
from pyrospike.common.errors import InputError
from pyrospike.data.classes import class_index
from pyrospike.data.npz import has_labels, read_array
from pyrospike.data.samples import Samples, evenly_spaced
from pyrospike.model.imported.spec import ImportedSpec
from pyrospike.model.trained import FloatModel


def read_x(path: Path) -> NDArray[Any]:
    cure = "With numpy.savez, save samples as `x` and labels as `y`."
    x = read_array(path, "x", cure)
    if x.dtype.kind not in "biuf" or x.ndim < 2 or not x.size:
        raise InputError(f"{path}: x is {x.dtype} of shape {x.shape}, not samples. {cure}")
    return x


def fits(found: Sequence[int], wanted: Sequence[int]) -> bool:
    """Whether the shapes differ only by axes of 1, or by flattening."""
    a, b = ([size for size in shape if size != 1] for shape in (found, wanted))
    return a == b or (prod(a) == prod(b) and min(len(a), len(b)) == 1)


def with_steps(x: NDArray[Any], shape: Sequence[int], steps: int, path: Path) -> Floats:
    """[sample, step, ...]. A static sample is the same at each of `steps`."""
    if fits(x.shape[1:], shape):
        x = np.broadcast_to(x[:, None], (len(x), steps, *x.shape[1:]))
    elif not (x.shape[1] == steps and fits(x.shape[2:], shape)):
        sizes = [steps, *shape] if steps > 1 else shape
        wanted = ", ".join(map(str, ["samples", *sizes]))
        varies = steps == 1 and fits(x.shape[2:], shape)
        cure = "Import it with --input sequence" if varies else "Save x like that"
        raise InputError(f"{path}: x is {list(x.shape)}, and the model takes [{wanted}]. {cure}.")
    with np.errstate(over="ignore"):  # what becomes infinite is a fault
        return x.reshape(len(x), steps, *shape).astype(np.float32)


def steps_in(model: FloatModel, path: Path) -> int:
    """The steps of the file's samples, if they are sequences for the model. Otherwise its own."""
    spec, shape = model.imported, read_x(path).shape
    if spec.timing != "sequence" or model.frontend or fits(shape[1:], spec.input_shape):
        return spec.steps
    return shape[1] if shape[1] > 1 and fits(shape[2:], spec.input_shape) else spec.steps


def read_samples(
    model: FloatModel, path: Path, *, labelled: bool, limit: int | None = None
) -> Samples:
    """At most `limit` evenly spaced samples. If `labelled`, they have the file's `y`, if any."""
    spec, raw = model.imported, read_x(path)
    kept = evenly_spaced(len(raw), limit)
    x = with_steps(raw[kept], spec.input_shape, spec.input_steps, path)
    y = _truth(model, path, len(raw))[kept] if labelled and has_labels(path) else None
    names = [f"{path}[{at}]" for at in kept]
    broken = np.flatnonzero([not np.isfinite(sample).all() for sample in x]).tolist()
    x[broken] = 0
    faults = {at: f"{names[at]}: holds NaN or infinity" for at in broken}
    source = f"all of {path}" if len(kept) == len(raw) else f"{path}, evenly spaced"
    return Samples(spec.features(x), names, y, source, faults=faults)


def synthetic_samples(spec: ImportedSpec, count: int) -> Samples:
    """Zeros and ones, which suit spikes, counts, chances and most scaled inputs alike."""
    rng = np.random.default_rng(1)
    size = spec.input_steps, *spec.input_shape
    shares = np.geomspace(0.02, 0.5, count)
    x = np.array([rng.random(size, np.float32) < share for share in shares], np.float32)
    names = [f"synthetic sample {at + 1}" for at in range(count)]
    return Samples(spec.features(x + np.float32(spec.offset)), names, source="synthetic samples")


def _truth(model: FloatModel, path: Path, count: int) -> NDArray[Any]:
    """For each sample; or for each step, if the model gives that and `y` has it."""
    y = read_array(path, "y", "Save the labels or the true values as `y`.")
    leading: list[tuple[int, ...]] = [(count,)]
    if model.outputs.each_step:
        leading.insert(0, (count, model.imported.steps))
    if model.outputs.task == "regression":
        return _values(y, [(*each, len(model.classes)) for each in leading], path)
    return _labels(y, leading, model.classes, path)


def _fitting(y: NDArray[Any], shapes: Sequence[tuple[int, ...]]) -> NDArray[Any] | None:
    """`y` in the first of `shapes` that has as many samples, and differs only by axes of 1."""
    for shape in shapes:
        if y.shape[:1] == shape[:1] and fits(y.shape[1:], shape[1:]):
            return y.reshape(shape)
    return None


def _values(y: NDArray[Any], shapes: Sequence[tuple[int, ...]], path: Path) -> Floats:
    values = _fitting(y, shapes)
    if values is None or y.dtype.kind not in "biuf":
        wanted = " or ".join(str(list(shape)) for shape in shapes)
        raise InputError(
            f"{path}: y is {y.dtype} of shape {list(y.shape)}, and the model's values for x are "
            f"{wanted}. Save y like that, or leave it out."
        )
    if not np.isfinite(values).all():
        raise InputError(f"{path}: y holds NaN or infinity. Remove those samples.")
    return values.astype(np.float64)


def _labels(
    y: NDArray[Any], shapes: Sequence[tuple[int, ...]], classes: Sequence[str], path: Path
) -> Ints:
    """Numbers count among the outputs, text is a class's name, and rows may be one-hot."""
    is_numeric = y.dtype.kind in "biuf"
    labels = _fitting(y, shapes)
    if labels is not None and y.dtype.kind in "US":
        indices = [class_index(name, classes, path) for name in labels.astype(str).flat]
        return np.reshape(indices, labels.shape)
    if labels is not None and is_numeric and np.isin(labels, range(len(classes))).all():
        return labels.astype(np.int64)
    rows = _fitting(y, [(*shape, len(classes)) for shape in shapes]) if is_numeric else None
    if rows is not None and np.isin(rows, (0, 1)).all() and (rows.sum(axis=-1) == 1).all():
        hot: Ints = rows.argmax(axis=-1)
        return hot
    cure = f"Save `y` with one name, or number from 0 to {len(classes) - 1}, for each sample."
    if y.dtype.kind == "f" and (y != np.rint(y)).any():
        cure += " If the network gives values, import it with --task regression."
    raise InputError(f"{path}: y does not label its {shapes[0][0]} samples. {cure}")
