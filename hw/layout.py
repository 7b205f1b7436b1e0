"""The order in which a feature map crosses a stream."""

from dataclasses import dataclass
from math import ceil, prod
from typing import Any

import numpy as np
from amaranth.hdl import Shape
from amaranth.lib import data
from numpy.typing import NDArray

from pyrospike.model.arrays import Ints
from pyrospike.quantize.network import InputFormat

BUS_BITS = 32


@dataclass(frozen=True)
class Layout:
    """A beat holds `lanes` neighbouring columns of `group` channels, at one step.

    From the outside in, beats run over rows, columns, channels and steps. Time is the inner loop,
    so a neuron keeps one membrane, not a map of them. Lanes past the end of a row, and channels
    past the last, hold anything.
    """

    rows: int
    columns: int
    channels: int
    steps: int = 1
    lanes: int = 1
    group: int = 1
    bits: int = 1
    signed: bool = False

    @property
    def element(self) -> Shape:
        return Shape(self.bits, self.signed)

    @property
    def payload(self) -> data.ArrayLayout:
        """Indexed [lane][channel]."""
        return data.ArrayLayout(data.ArrayLayout(self.element, self.group), self.lanes)

    @property
    def width(self) -> int:
        return self.lanes * self.group * self.bits

    @property
    def loops(self) -> tuple[int, int, int, int]:
        """How many values each loop takes: rows, column groups, channel groups, steps."""
        groups = ceil(self.columns / self.lanes), ceil(self.channels / self.group)
        return self.rows, *groups, self.steps

    @property
    def row_beats(self) -> int:
        return prod(self.loops[1:])

    @property
    def beats(self) -> int:
        return prod(self.loops)

    def pack(self, maps: NDArray[Any]) -> NDArray[Any]:
        """Elements [beat, element] from values [sample, row, column, step, channel]."""
        rows, column_groups, channel_groups, steps = self.loops
        spare = (0, 0, -self.columns % self.lanes, 0, -self.channels % self.group)
        tiles = np.pad(maps, [(0, count) for count in spare]).reshape(
            -1, rows, column_groups, self.lanes, steps, channel_groups, self.group
        )
        return tiles.transpose(0, 1, 2, 5, 4, 3, 6).reshape(-1, self.lanes * self.group)

    def unpack(self, beats: NDArray[Any]) -> NDArray[Any]:
        """Values [sample, row, column, step, channel] from elements in stream order."""
        rows, column_groups, channel_groups, steps = self.loops
        tiles = beats.reshape(-1, *self.loops, self.lanes, self.group)
        maps = tiles.transpose(0, 1, 2, 5, 4, 3, 6).reshape(
            -1, rows, column_groups * self.lanes, steps, channel_groups * self.group
        )
        return maps[:, :, : self.columns, :, : self.channels]


def input_words(form: InputFormat, codes: Ints) -> NDArray[np.uint32]:
    """Packets [sample, word] for codes [sample, row, column, channel]."""
    rows = codes.astype(form.dtype).reshape(len(codes), form.shape[0], -1)
    padded = np.pad(rows, ((0, 0), (0, 0), (0, -rows.shape[2] % (BUS_BITS // form.bits))))
    return padded.reshape(len(codes), -1).view("<u4")


def input_layout(codes: InputFormat) -> Layout:
    """A sample on the bus: little-endian codes, each row padded to whole words."""
    return Layout(*codes.shape, lanes=BUS_BITS // codes.bits, bits=codes.bits, signed=codes.signed)
