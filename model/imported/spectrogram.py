"""Turning an audio network to take decibels as the front end gives them: frame by frame."""

from typing import Any

import numpy as np
from msgspec.structs import replace

from pyrospike.model.imported.spec import ImportedSpec
from pyrospike.model.imported.tracing.operations import UnsupportedError
from pyrospike.model.spiking.graph import INPUT, inputs_of
from pyrospike.model.spiking.links import FloatPool


def frame_by_frame(spec: ImportedSpec) -> ImportedSpec:
    """The same network with a row for each frame, or a step, and the bands side by side."""
    places = np.arange(np.prod(spec.input_shape))
    wanted = places.reshape((1, 1, -1) if spec.timing == "sequence" else (*spec.input_shape, 1))
    (first, *others), order = spec.layers, spec.order
    if np.array_equal(order, wanted):
        return spec
    if np.array_equal(order.transpose(1, 0, 2), wanted):
        layers, links = tuple(map(_transposed, spec.layers)), tuple(map(_transposed, spec.links))
        return replace(spec, order=wanted, layers=layers, links=links)
    readers = [node for node in spec.graph.nodes for name in inputs_of(node) if name == INPUT]
    if [node.name for node in readers] != [first.name] or first.branches:
        raise UnsupportedError(
            f"{first.name}: several layers take the features, or a pool does. Give them frames by "
            "bands as a map, or import it without --frontend."
        )
    narrow = first.weights.shape[2] == 1 and first.padding[1] == (0, 0)
    if narrow and spec.timing != "sequence" and np.array_equal(order.transpose(0, 2, 1), wanted):
        # A Conv1d with the bands as channels is a Conv2d as wide as the bands.
        weights = np.ascontiguousarray(first.weights.transpose(0, 1, 3, 2))
        return replace(spec, order=wanted, layers=(replace(first, weights=weights), *others))
    if first.weights.shape[1:] == order.shape and not first.padded:
        weights = np.zeros((len(first.bias), len(places)), np.float32)
        np.add.at(weights.T, order.ravel(), first.weights.reshape(len(weights), -1).T)
        dense = replace(first, weights=weights.reshape(-1, *wanted.shape))
        return replace(spec, order=wanted, layers=(dense, *others))
    raise UnsupportedError(
        f"{first.name}: it does not take the features whole. Start with a Conv2d over frames and "
        "bands, a Conv1d over the frames or a Linear, or import it without --frontend."
    )


def _transposed(part: Any) -> Any:
    """A layer, branch, link or pooling with its rows and columns swapped."""
    pairs = "size", "stride", "padding", "pool", "pool_stride", "pool_padding"
    changes = {name: pair[::-1] for name in pairs if (pair := getattr(part, name, None))}
    if hasattr(part, "weights"):
        changes["weights"] = np.ascontiguousarray(part.weights.transpose(0, 2, 1, 3))
    if hasattr(part, "branches"):
        changes["branches"] = tuple(map(_transposed, part.branches))
    if isinstance(part, FloatPool):
        changes["pooling"] = _transposed(part.pooling)
    return replace(part, **changes)
