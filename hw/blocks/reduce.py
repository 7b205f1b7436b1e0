"""Combining beats that lie a fixed distance apart: accumulation and pooling."""

from collections.abc import Callable

from amaranth.hdl import Cat, Const, Module, Mux, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from pyrospike.boards.resources import Resources
from pyrospike.hw.blocks.delay import Delay
from pyrospike.hw.blocks.logic import flow, named, registered
from pyrospike.hw.blocks.loops import nest, started
from pyrospike.hw.blocks.storage import Storage
from pyrospike.hw.cells.accumulator import Accumulator
from pyrospike.hw.cells.cell import place
from pyrospike.hw.checks import at_least
from pyrospike.hw.layout import Layout

Combine = Callable[[Value, Value], Value]


class Reduce(wiring.Component):
    """Takes `count` runs of `period` beats, and gives one run: their combination, element by
    element. That is their sum plus a constant, unless the parent chooses a maximum or an OR.

    An element combined with zero must be itself, and the result must fit an element. Latency is one
    cycle, and nothing stalls.
    """

    LATENCY = 1

    def __init__(
        self,
        layout: Layout,
        period: int,
        count: int,
        combine: Combine | None,
        storage: Storage,
        start: int = 0,
    ) -> None:
        at_least(1, period=period, count=count)
        self._layout, self._period, self._count = layout, period, count
        self._combine, self._storage, self._start = combine, storage, start
        super().__init__({"i": In(flow(layout.payload)), "o": Out(flow(layout.payload))})

    @staticmethod
    def cost_of_sums(layout: Layout, period: int, storage: Storage) -> Resources:
        each = Accumulator(layout.bits).cost(storage.device) + Resources(ff=layout.bits)
        partials = Delay.cost(layout.width, period, storage)
        return each * (layout.lanes * layout.group) + partials + Resources(lut=20, ff=15)

    def elaborate(self, platform: object) -> Module:
        m = Module()
        layout = self._layout
        run, beat = nest(m, self.i.valid, run=self._count, beat=self._period)
        m.submodules.partial = partial = Delay(layout.width, self._period, self._storage)
        later_run = started(m, run, beat.wraps, 1, name="later_run")
        # Synthesis cannot see that a primitive ignores a pin, so an unused delay is cut off here.
        partials = layout.payload(partial.o if self._count > 1 else Const(0, layout.width))
        combined, results = [], []
        for lane, channel, name in layout.elements():
            term, so_far = self.i.p[lane][channel], partials[lane][channel]
            if self._combine:
                total = self._combine(term, Mux(later_run, so_far, 0))
            else:
                start = Const(self._start % (1 << layout.bits), layout.bits)
                ports = {"term": term, "start": start, "so_far": so_far, "later": later_run}
                total = place(m, f"{name}_adder", Accumulator(layout.bits), ports)
            combined.append(named(m, total, f"{name}_combined", layout.bits))
            results.append(registered(m, combined[-1], name=f"{name}_result"))
        m.d.comb += [
            partial.shift.eq(self.i.valid),
            partial.i.eq(Cat(combined)),
            self.o.p.eq(Cat(results)),
        ]
        m.d.sync += self.o.valid.eq(self.i.valid & run.last)
        return m
