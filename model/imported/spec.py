"""An imported network, as its model file holds it."""

from math import prod
from typing import Literal

import numpy as np
from msgspec import Struct

from pyrospike.common.arrays import Floats, Ints
from pyrospike.model.spiking.graph import FloatGraph, InputGrid
from pyrospike.model.spiking.layer import FloatLayer
from pyrospike.model.spiking.links import Link

Timing = Literal["static", "sequence", "poisson"]


class ImportedSpec(Struct, frozen=True, tag="imported", forbid_unknown_fields=True):
    """Layers with every BatchNorm, scale and average folded into their weights."""

    steps: int
    timing: Timing
    input_shape: tuple[int, ...]  # of one step of one sample, as the source took it
    order: Ints  # [row, column, channel]: where each of the core's inputs lies in such a step
    layers: tuple[FloatLayer, ...]
    offset: float = 0.0  # is taken off the input first, so it is what the padding stands for
    links: tuple[Link, ...] = ()
    grid: InputGrid | None = None

    def __post_init__(self) -> None:
        if self.steps < 1 or not self.layers or self.order.ndim != 3 or not self.order.size:
            raise ValueError("needs steps, layers, and an input of rows, columns and channels")
        if not 0 <= self.order.min() <= self.order.max() < prod(self.input_shape):
            raise ValueError(f"the order of the inputs does not fit the shape {self.input_shape}")

    @property
    def input_steps(self) -> int:
        return self.steps if self.timing == "sequence" else 1

    @property
    def graph(self) -> FloatGraph:
        rows, columns, channels = self.order.shape
        shape = rows, columns, channels
        return FloatGraph(
            shape, self.input_steps, self.steps, self.layers, self.offset, self.links, self.grid
        )

    @property
    def sample_shape(self) -> tuple[int, ...]:
        """Of one sample of `features`."""
        return self.features(np.zeros((1, self.input_steps, *self.input_shape))).shape[1:]

    def by_position(self, x: Floats) -> Floats:
        """[sample, row, column, step, channel] from the source's [sample, step, ...]."""
        return x.reshape(len(x), self.input_steps, -1)[:, :, self.order].transpose(0, 2, 3, 1, 4)

    def features(self, x: Floats) -> Floats:
        """The same as `InputFormat` shapes samples: without a step, unless there are several."""
        arranged = self.by_position(x)
        return arranged if self.input_steps > 1 else arranged[:, :, :, 0]
