"""Rows that start in the middle of a wide beat."""

from math import gcd

from amaranth.hdl import Cat, Module, Mux, Signal
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from pyrospike.boards.device import Device
from pyrospike.boards.resources import Resources
from pyrospike.hw.blocks.logic import index_bits, named, registered, select
from pyrospike.hw.blocks.loops import COUNTER_LUTS, nest
from pyrospike.hw.bus.width import InputBus


def _grain(bus: InputBus) -> int:
    """Every row starts at a multiple of so many words."""
    return gcd(bus.words.row_beats, bus.beat_words)


class RowAligner(wiring.Component):
    """Takes beats of `bus.beat_words` words, and starts a new beat with each row of
    `bus.words.row_beats` words. What follows a row's end in its last beat may be anything.

    It gives a beat in every cycle, `LATENCY` cycles after its last word came, and stalls `i` while
    the words that it holds are enough. A stall of `o` stalls `i` in the same cycle.
    """

    LATENCY = 1

    def __init__(self, bus: InputBus) -> None:
        if not bus.splits_rows:
            raise ValueError(f"every row of {bus.words} starts a beat of {bus.bits} bits")
        self._bus = bus
        taken, given = stream.Signature(bus.payload), stream.Signature(bus.layout.payload)
        super().__init__({"i": In(taken), "o": Out(given)})

    @staticmethod
    def cost(bus: InputBus, device: Device) -> Resources:
        width, places = bus.layout.width, bus.beat_words // _grain(bus)
        counter_bits = index_bits(bus.layout.beats) + 4
        choice = width * -(-(places - 1) // device.choices_per_lut)
        held = bus.words.width * (bus.beat_words - _grain(bus))
        return Resources(lut=choice + COUNTER_LUTS * counter_bits, ff=width + held + counter_bits)

    def elaborate(self, platform: object) -> Module:
        m = Module()
        bus, grain = self._bus, _grain(self._bus)
        part_bits, parts = grain * bus.words.width, bus.beat_words // grain
        ending = bus.words.row_beats % bus.beat_words // grain  # the parts of a row's last beat

        send = Signal(name="send")
        row, beat = nest(m, send, row=bus.words.rows, beat=bus.layout.row_beats)
        left = Signal(range(parts), name="parts_left")  # of the beat before
        enough = named(m, beat.last & (left >= ending), "enough")
        free = ~self.o.valid | self.o.ready
        m.d.comb += [self.i.ready.eq(free & ~enough), send.eq(free & (enough | self.i.valid))]
        with m.If(row.wraps):
            m.d.sync += left.eq(0)
        with m.Elif(beat.wraps):
            m.d.sync += left.eq((left + parts - ending)[: len(left)])

        take = self.i.valid & self.i.ready
        both = Cat(registered(m, self.i.p[part_bits:], name="held", enable=take), self.i.p)
        starts = [(parts - 1 - count) * part_bits for count in range(parts)]
        aligned = select([both[at : at + bus.layout.width] for at in starts], left)
        m.d.comb += self.o.p.eq(registered(m, aligned, name="aligned", enable=free))
        m.d.sync += self.o.valid.eq(Mux(free, send, 1))
        return m
