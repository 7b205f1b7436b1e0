"""The shift-register window of an unrolled convolution."""

from amaranth.hdl import Cat, Module
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from pyrospike.boards.resources import Resources
from pyrospike.hw.blocks.delay import Delay
from pyrospike.hw.blocks.logic import flow, lookup
from pyrospike.hw.blocks.loops import nest, started
from pyrospike.hw.blocks.storage import Storage
from pyrospike.hw.checks import at_least, at_most
from pyrospike.hw.layout import Axis
from pyrospike.hw.spiking.rows import Scan


class SlidingWindow(wiring.Component):
    """Makes windows of `height` rows: it stacks each strip of columns under the same strip of the
    rows above it, top row first.

    The first window comes when enough rows have, and each further one `stride` rows later. It has
    no latency, so `i` should come from registers. Nothing stalls. In a stream, the last `kept` rows
    of earlier hops count too.
    """

    def __init__(
        self, scan: Scan, height: int, stride: int, storage: Storage, kept: int = 0
    ) -> None:
        at_least(1, height=height, stride=stride)
        at_most(kept + scan.rows, height=height)
        self._kept = kept
        self._first = height - 1 - kept  # the row that completes the first window
        self._scan, self._height, self._stride, self._storage = scan, height, stride, storage
        window = Axis("row", scan.payload, height)
        super().__init__({"i": In(flow(scan.payload)), "o": Out(flow(window))})

    @staticmethod
    def cost(scan: Scan, height: int, storage: Storage) -> Resources:
        if height == 1:
            return Resources()
        lines = Delay.cost(scan.width * (height - 1), scan.row_beats, storage)
        return lines + Resources(lut=21, ff=14)

    def elaborate(self, platform: object) -> Module:
        m = Module()
        scan, window = self._scan, self.i.p.as_value()
        row, beat = nest(m, self.i.valid, row=scan.rows, beat=scan.row_beats)
        if self._height > 1:
            width = scan.width * (self._height - 1)
            m.submodules.lines = lines = Delay(width, scan.row_beats, self._storage)
            window = Cat(lines.o, window)
            m.d.comb += [lines.shift.eq(self.i.valid), lines.i.eq(window[scan.width :])]
        m.d.comb += self.o.p.eq(window)
        wanted = started(m, row, beat.wraps, self._first, name="lines_filled")
        if self._stride > 1:
            rows = range(-self._first, scan.rows - self._first)
            wanted = lookup([at >= 0 and at % self._stride == 0 for at in rows], row.index, 1)
        m.d.comb += self.o.valid.eq(self.i.valid & wanted)
        return m
