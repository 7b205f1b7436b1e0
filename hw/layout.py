"""The order in which a feature map crosses a stream."""

from dataclasses import dataclass
from itertools import product
from math import ceil, prod
from typing import Any

import numpy as np
from amaranth.hdl import Shape
from amaranth.lib import data
from numpy.typing import NDArray

from pyrospike.common.arrays import Ints
from pyrospike.graph.inputs import WORD_BITS, InputFormat
from pyrospike.hw.checks import at_least

BUS_BITS = WORD_BITS  # of registers, results and a packet's words; `InputBus` may join several
_LOOPS = ("row", "column", "channel", "step")


def counted(number: int, noun: str) -> str:
    return f"1 {noun}" if number == 1 else f"{number:,} {noun}s"


def bit_values(bits: int, is_signed: bool) -> Ints:
    """What each bit of a number is worth, lowest first."""
    values = 1 << np.arange(bits)
    values[-1] *= -1 if is_signed else 1
    return values


class Axis(data.ArrayLayout):
    """An array that knows what its index counts, for the Verilog's headers."""

    def __init__(self, index: str, element: object, length: int) -> None:
        self.index = index
        super().__init__(element, length)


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

    def __str__(self) -> str:
        size = zip((self.rows, self.columns, self.channels, self.steps), _LOOPS, strict=True)
        return " x ".join(counted(*each) for each in size)

    def __post_init__(self) -> None:
        at_least(1, rows=self.rows, columns=self.columns, channels=self.channels, steps=self.steps)
        at_least(1, lanes=self.lanes, group=self.group, bits=self.bits)

    @property
    def element(self) -> Shape:
        return Shape(self.bits, self.signed)

    @property
    def range(self) -> tuple[int, int]:
        """An element's least and greatest value."""
        low = -(1 << self.bits - 1) if self.signed else 0
        return low, low + (1 << self.bits) - 1

    @property
    def payload(self) -> data.ArrayLayout:
        return Axis("lane", Axis("channel", self.element, self.group), self.lanes)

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

    def elements(self) -> list[tuple[int, int, str]]:
        """The lane and channel of each element of a beat, and its name in the Verilog."""
        places = product(range(self.lanes), range(self.group))
        return [(lane, channel, f"lane{lane}_ch{channel}") for lane, channel in places]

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


def input_layout(form: InputFormat) -> Layout:
    """A sample in memory. A beat is the low bits of a word, its first code in the lowest."""
    return Layout(*form.shape, form.steps, *form.word, form.bits, form.signed)


def input_words(form: InputFormat, codes: Ints) -> NDArray[np.uint32]:
    """Packets [sample, word] for samples of codes."""
    layout = input_layout(form)
    beats = layout.pack(codes.reshape(-1, *form.shape[:2], form.steps, form.shape[2]))
    places = np.arange(beats.shape[1], dtype=np.uint32) * np.uint32(form.bits)
    fields = (beats.astype(np.uint32) & (1 << form.bits) - 1) << places
    words: NDArray[np.uint32] = fields.sum(axis=1, dtype="<u4")
    return words.reshape(len(codes), -1)
