"""Each band's power, and its logarithm."""

from amaranth.hdl import Cat, Module, Mux, Shape, Signal
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from pyrospike.data.audio.fixed_mel import FINE_BITS, MANTISSA_BITS, FixedMel, fixed_tables
from pyrospike.hw.blocks.logic import (
    PRODUCT_IN_DSP,
    flow,
    lookup,
    registered,
    shape_of,
    strobe_after,
)
from pyrospike.hw.blocks.loops import Loop
from pyrospike.hw.blocks.storage import Storage
from pyrospike.hw.microphone.spectrum import weighted_part

_SQUARING_CYCLES = 3


def level_shape(frontend: FixedMel) -> Shape:
    tables = fixed_tables(frontend)
    lowest = min(int(tables.top_levels.min()) - frontend.power_bits * tables.halving, tables.floor)
    return shape_of(
        min(lowest, -1), max(int(tables.top_levels.max()) + tables.halving, tables.floor)
    )


class BandLevels(wiring.Component):
    """Adds up the squares of each band's parts, and gives the band's level: its decibels in the
    unit of the network's codes, with 14 more bits. The sum cannot overflow.

    It shifts the sum until its top bit is set, a bit a cycle, and looks the next bits up in two
    tables. `room` is low from the cycle after a band's last part until its level has left.
    """

    def __init__(self, frontend: FixedMel, storage: Storage) -> None:
        self._frontend, self._storage = frontend, storage
        parts, levels = flow(weighted_part(frontend)), stream.Signature(level_shape(frontend))
        super().__init__({"i": In(parts), "o": Out(levels), "room": Out(1, init=1)})

    @staticmethod
    def busy_cycles(frontend: FixedMel) -> int:
        """The most by which it holds up a frame."""
        return frontend.bands * (frontend.power_bits + _SQUARING_CYCLES + 8)

    def elaborate(self, platform: object) -> Module:
        m = Module()
        frontend, tables = self._frontend, fixed_tables(self._frontend)
        part = registered(m, self.i.p.value, name="part")
        square = (part * part)[: frontend.power_bits]
        square = registered(m, square, _SQUARING_CYCLES - 1, name="square", attrs=PRODUCT_IN_DSP)
        ends_band = self.i.valid & self.i.p.ends_band
        adds = strobe_after(m, self.i.valid, _SQUARING_CYCLES, name="squaring")
        adds_last = strobe_after(m, ends_band, _SQUARING_CYCLES, name="ending")

        power = Signal(frontend.power_bits, reset_less=True)
        level = Signal(self.o.p.shape(), reset_less=True)
        mantissa = power[-1 - MANTISSA_BITS : -1]
        bits = int(tables.logarithms.max()).bit_length()
        logarithm = self._storage.rom(m, "logarithms", bits, tables.logarithms.tolist(), mantissa)
        fine = power[-1 - MANTISSA_BITS - FINE_BITS : -1 - MANTISSA_BITS]
        corrections = tables.corrections.ravel().tolist()
        correction = lookup(corrections, Cat(fine, mantissa[-FINE_BITS:]), len(level))
        band = Loop(m, "band", frontend.bands, self.o.valid & self.o.ready)
        m.d.comb += self.o.p.eq(level)
        with m.If(ends_band):
            m.d.sync += self.room.eq(0)
        with m.FSM():
            with m.State("start"):
                m.d.sync += [
                    power.eq(lookup(tables.least_powers.tolist(), band.index, len(power))),
                    level.eq(lookup(tables.top_levels.tolist(), band.index, len(level))),
                ]
                m.next = "add"
            with m.State("add"), m.If(adds):
                m.d.sync += power.eq(power + square)
                with m.If(adds_last):
                    m.next = "shift"
            with m.State("shift"):
                with m.If(power[-1]):
                    m.d.sync += level.eq(level + correction)
                    m.next = "look up"
                with m.Else():
                    m.d.sync += [power.eq(power << 1), level.eq(level - tables.halving)]
            with m.State("look up"):
                m.d.sync += level.eq(level + logarithm)
                m.next = "floor"
            with m.State("floor"):
                m.d.sync += level.eq(Mux(level < tables.floor, tables.floor, level))
                m.d.sync += self.o.valid.eq(1)
                m.next = "send"
            with m.State("send"), m.If(self.o.ready):
                m.d.sync += [self.o.valid.eq(0), self.room.eq(1)]
                m.next = "start"
        return m
