"""The width of the input stream, and how the words of a packet lie in its beats."""

from dataclasses import dataclass, replace
from math import ceil

import numpy as np

from pyrospike.boards.catalog import BUS_WIDTHS
from pyrospike.common.arrays import Ints
from pyrospike.graph.inputs import WORD_BITS
from pyrospike.hw.checks import one_of
from pyrospike.hw.layout import Layout


@dataclass(frozen=True)
class InputBus:
    """A packet is the same 32-bit `words` at any width, so its last beat may be partly empty."""

    words: Layout
    bits: int = WORD_BITS

    def __post_init__(self) -> None:
        one_of(BUS_WIDTHS, bits=self.bits)

    @property
    def beat_words(self) -> int:
        return self.bits // WORD_BITS

    @property
    def beats(self) -> int:
        return ceil(self.words.beats / self.beat_words)

    @property
    def last_words(self) -> int:
        """In the last beat."""
        return self.words.beats - (self.beats - 1) * self.beat_words

    @property
    def layout(self) -> Layout:
        """What the first stage gets: each row starts a beat, of more columns or more channels."""
        words, count = self.words, self.beat_words
        if count == 1:
            return words
        if words.steps == 1 and words.group == words.channels:
            return replace(words, lanes=min(words.lanes * count, words.columns))
        if words.steps == 1 and words.lanes == 1 and words.loops[2] % count == 0:
            return replace(words, group=words.group * count)
        raise ValueError(f"{words} cannot be taken {count} words at a time")

    @property
    def splits_rows(self) -> bool:
        """Whether some rows start in the middle of a beat."""
        return self.words.rows > 1 and self.words.row_beats % self.beat_words > 0

    @property
    def payload(self) -> object:
        """Of a beat as it came, less the bits that hold no code."""
        return self.words.width * self.beat_words if self.splits_rows else self.layout.payload

    def row_times(self) -> Ints:
        """The number of each row's last beat in `layout`."""
        return np.arange(1, self.words.rows + 1) * self.layout.row_beats - 1


def input_buses(words: Layout, most_bits: int) -> list[InputBus]:
    """From the narrowest on, those that bring a sample sooner than the one before."""
    found = [InputBus(words)]
    for bits in BUS_WIDTHS[1:]:
        bus = InputBus(words, bits)
        try:
            sooner = bus.layout.beats < found[-1].layout.beats
        except ValueError:
            break
        if sooner and bits <= most_bits:
            found.append(bus)
    return found
