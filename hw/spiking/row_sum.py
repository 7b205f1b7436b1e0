"""Sums of a map's rows, for a layer that gives them all the same weights."""

from dataclasses import replace
from operator import add

from amaranth.hdl import Module
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from pyrospike.boards.resources import Resources
from pyrospike.hw.blocks.delay import Delay
from pyrospike.hw.blocks.logic import index_bits, shape_of
from pyrospike.hw.blocks.loops import COUNTER_LUTS
from pyrospike.hw.blocks.reduce import Reduce
from pyrospike.hw.blocks.storage import Storage
from pyrospike.hw.checks import at_least, must_divide
from pyrospike.hw.layout import Layout


class RowSum(wiring.Component):
    """Adds up each `count` rows of a map, and gives their totals as one row, which cannot
    overflow.

    A total is at `o` one cycle after its beat of the last such row, and stays for that cycle only.
    `i` stalls while `o` is not ready, so `o` may stop being ready only at the end of a row.
    """

    LATENCY = Reduce.LATENCY

    def __init__(self, source: Layout, count: int, storage: Storage) -> None:
        at_least(2, count=count)
        must_divide(source.rows, "rows", count=count)
        self._source, self._count, self._storage = source, count, storage
        totals = stream.Signature(self.result(source, count).payload)
        super().__init__({"i": In(stream.Signature(source.payload)), "o": Out(totals)})

    @staticmethod
    def result(source: Layout, count: int) -> Layout:
        low, high = source.range
        bits = shape_of(low * count, high * count).width
        return replace(source, rows=source.rows // count, bits=bits)

    @classmethod
    def cost(cls, source: Layout, count: int, storage: Storage) -> Resources:
        totals = cls.result(source, count)
        adders = storage.device.adder_cost(totals.bits) * (totals.lanes * totals.group)
        counter_bits = index_bits(source.row_beats * count) + 3
        counters = Resources(lut=COUNTER_LUTS * counter_bits, ff=counter_bits)
        return adders + counters + Delay.cost(totals.width, totals.row_beats, storage)

    def elaborate(self, platform: object) -> Module:
        m = Module()
        source, totals = self._source, self.result(self._source, self._count)
        adding = Reduce(totals, totals.row_beats, self._count, add, self._storage)
        m.submodules.adding = adding
        for lane, channel, _ in source.elements():
            m.d.comb += adding.i.p[lane][channel].eq(self.i.p[lane][channel])
        m.d.comb += [
            self.i.ready.eq(self.o.ready),
            adding.i.valid.eq(self.i.valid & self.i.ready),
            self.o.valid.eq(adding.o.valid),
            self.o.p.eq(adding.o.p),
        ]
        return m
