"""A spiking layer in real numbers, in the form that the hardware builds."""

from typing import Literal

import numpy as np
from msgspec import Struct

from pyrospike.common.arrays import Floats
from pyrospike.model.spiking.neurons import FloatNeurons

Readout = Literal["spikes", "membrane sum", "last membrane"]
Pair = tuple[int, int]  # rows, columns
Padding = tuple[Pair, Pair]  # above and below, left and right
PoolKind = Literal["max", "sum"]

NO_PADDING: Padding = (0, 0), (0, 0)
_FLOAT_NOISE = 1e-5  # of the largest weight, and below the step of the widest integers


class Pooling(Struct, frozen=True, forbid_unknown_fields=True):
    """The maximum or the sum of each window. Padding never wins, and adds nothing."""

    kind: PoolKind
    size: Pair
    stride: Pair
    padding: Padding = NO_PADDING
    channels: int = 1  # neighbours that a window spans too, without overlap

    def __post_init__(self) -> None:
        if min(*self.size, *self.stride, self.channels) < 1:
            raise ValueError("a pool and its stride must be at least 1 x 1")
        if not all(0 <= side < self.size[axis] for axis in (0, 1) for side in self.padding[axis]):
            raise ValueError("a pool's padding must be less than its size")

    @property
    def tiles(self) -> bool:
        """Whether the windows of each channel lie side by side, as in a layer's own hardware."""
        return self.stride == self.size and self.padding == NO_PADDING and self.channels == 1

    @property
    def does_nothing(self) -> bool:
        return self.tiles and self.size == (1, 1)


class Branch(Struct, frozen=True, forbid_unknown_fields=True):
    """Further weights, whose sums join a layer's currents before any pool: a skip connection.

    One without a projection has the identity as its 1 x 1 kernel.
    """

    source: str
    weights: Floats
    stride: Pair = (1, 1)
    padding: Padding = NO_PADDING
    weight_step: Floats | None = None

    @property
    def copies(self) -> int:
        """The kernel's rows if all are equal, as when a layer is tied over time; otherwise 1."""
        spread = np.ptp(self.weights, axis=1).max()
        is_tied = spread <= _FLOAT_NOISE * np.abs(self.weights).max()
        return int(self.weights.shape[1]) if is_tied else 1


class FloatLayer(Struct, frozen=True, forbid_unknown_fields=True):
    """The fields that the integer `SpikingLayer` has too mean the same there."""

    name: str
    weights: Floats  # [output channel, kernel row, kernel column, input channel]
    bias: Floats
    neurons: FloatNeurons
    pool: Pair = (1, 1)
    pool_currents: bool = False
    pool_kind: PoolKind = "max"
    stride: Pair = (1, 1)
    padding: Padding = NO_PADDING
    readout: Readout = "spikes"
    pool_stride: Pair | None = None  # by default, the pool's size
    pool_padding: Padding = NO_PADDING
    pool_channels: int = 1  # with `pool_currents`, there are so many times fewer neurons
    source: str = ""  # a layer, a link or `INPUT`; by default, the layer before or else the input
    branches: tuple[Branch, ...] = ()
    # [output channel], if it was trained as integers: its weights are whole multiples of this.
    weight_step: Floats | None = None

    def __post_init__(self) -> None:
        channels, shared = self.bias.shape, self.pool_channels if self.pool_currents else 1
        served = (self.neurons.threshold.size * shared,)
        for each in self.synapses:
            steps = channels if each.weight_step is None else each.weight_step.shape
            shapes = {each.weights.shape[:1], served, steps}
            if each.weights.ndim != 4 or shapes != {channels}:
                raise ValueError(
                    f"{self.name}: needs 4-D weights, and each constant once a channel"
                )

    @property
    def synapses(self) -> tuple[Branch, ...]:
        """Its own weights, and then its branches."""
        own = Branch(self.source, self.weights, self.stride, self.padding, self.weight_step)
        return own, *self.branches

    @property
    def pooling(self) -> Pooling:
        stride = self.pool_stride or self.pool
        return Pooling(self.pool_kind, self.pool, stride, self.pool_padding, self.pool_channels)

    @property
    def padded(self) -> bool:
        return any(map(any, self.padding))


# What a layer takes over unchanged between its real and its integer form.
GEOMETRY = ("name", "pool", "pool_currents", "pool_kind", "stride", "padding", "readout")
