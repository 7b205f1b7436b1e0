"""A long shift register."""

from amaranth.hdl import Module, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from pyrospike.boards.resources import Resources
from pyrospike.hw.blocks.logic import index_bits, registered
from pyrospike.hw.blocks.loops import Loop
from pyrospike.hw.blocks.storage import Storage
from pyrospike.hw.checks import at_least

MOST_REGISTERS = 2  # in a row; more cost more than a ring


def _rings(width: int, depth: int, storage: Storage) -> list[int]:
    """The length of each ring in RAM. Registers make up the rest of `depth`."""
    if depth <= MOST_REGISTERS:
        return []
    if storage.in_blocks(depth, width):
        return [depth - 1]
    if not storage.device.lut_ram_shapes:
        return []
    words = storage.device.lut_ram_shapes[-1].words
    if depth <= words * (storage.device.choices_per_lut + 1):
        return [depth]
    whole, rest = divmod(depth, words)
    return [words] * whole + ([rest] if rest > MOST_REGISTERS else [])


class Delay(wiring.Component):
    """A shift register: `o` is what `i` was `depth` shifts ago, and anything before that many
    shifts.

    A long one is a ring in RAM, which takes two thirds of the LUTs of shift-register cells. Block
    RAM has a register after it. Deep LUT RAM is a row of short rings, which need no multiplexer.
    """

    def __init__(self, width: int, depth: int, storage: Storage) -> None:
        at_least(1, width=width, depth=depth)
        self._depth, self._storage = depth, storage
        super().__init__({"shift": In(1), "i": In(width), "o": Out(width)})

    @staticmethod
    def cost(width: int, depth: int, storage: Storage) -> Resources:
        rings = _rings(width, depth, storage)
        total = Resources(ff=width * (depth - sum(rings)))
        for words in set(rings):
            total += storage.cost(words, width) * rings.count(words)
            total += Resources(lut=1.3 * index_bits(words), ff=2 * index_bits(words) + 1)
        return total

    def elaborate(self, platform: object) -> Module:
        m = Module()
        rings, value = _rings(len(self.i), self._depth, self._storage), self.i
        places = {words: self._places(m, words) for words in dict.fromkeys(rings)}
        for at, words in enumerate(rings):
            write, read = self._storage.ram(m, f"ring{at}", words, len(self.i))
            newest, oldest = places[words]
            m.d.comb += [write.addr.eq(newest), write.data.eq(value), write.en.eq(self.shift)]
            m.d.comb += [read.addr.eq(oldest), read.en.eq(self.shift)]
            value = read.data
        rest = self._depth - sum(rings)
        m.d.comb += self.o.eq(registered(m, value, rest, name="held", enable=self.shift))
        return m

    def _places(self, m: Module, words: int) -> tuple[Value, Value]:
        """Where rings of so many words are written, and where they are read."""
        oldest = Loop(m, f"oldest_of_{words}", words, self.shift).index
        newest = Signal.like(oldest, init=words - 1, name=f"newest_of_{words}")
        with m.If(self.shift):
            m.d.sync += newest.eq(oldest)
        return newest, oldest
