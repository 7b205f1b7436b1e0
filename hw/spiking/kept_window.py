"""The stage that keeps a stream's last window, for stages that take whole maps."""

from dataclasses import replace

from amaranth.hdl import Module

from pyrospike.boards.resources import Resources
from pyrospike.hw.blocks.logic import index_bits, named
from pyrospike.hw.blocks.loops import COUNTER_LUTS, Loop, nest, started
from pyrospike.hw.blocks.storage import Storage
from pyrospike.hw.checks import at_least
from pyrospike.hw.layout import Layout
from pyrospike.hw.stage import Probe, Stage


class KeptWindow(Stage):
    """Takes the `source.rows` rows of a hop, then gives the last `window.rows` rows that it has
    taken, oldest first. After a reset, the rows that it has yet to take are anything.

    The window's first beat is at `o` two cycles after the hop's last. `i` stalls until the window's
    last beat has been read.
    """

    LATENCY = 2

    def __init__(self, name: str, source: Layout, kept: int, storage: Storage) -> None:
        at_least(1, kept=kept)
        self._source, self._window, self._storage = source, self.result(source, kept), storage
        super().__init__(name, source.payload, source.payload, [Probe("output", self._window)])

    @staticmethod
    def result(source: Layout, kept: int) -> Layout:
        return replace(source, rows=kept + source.rows)

    @staticmethod
    def cost(window: Layout, storage: Storage) -> Resources:
        bits = 2 * index_bits(window.beats)
        counters = Resources(lut=COUNTER_LUTS * bits + 10, ff=bits + 6)
        return storage.cost(window.beats, window.width) + counters

    def elaborate(self, platform: object) -> Module:
        m = Module()
        source, window = self._source, self._window
        write, read = self._storage.ram(m, "ring", window.beats, window.width)
        moves = named(m, write.en | read.en, "moves")
        row, beat = nest(m, moves, row=source.rows + window.rows, beat=source.row_beats)
        sending = started(m, row, beat.wraps, source.rows, name="sending")
        # The ring holds exactly a window, so reading it comes round to the oldest beat again.
        oldest = Loop(m, "oldest", window.beats, moves)
        m.d.comb += [
            self.i.ready.eq(~sending),
            write.en.eq(self.i.valid & ~sending),
            write.addr.eq(oldest.index),
            write.data.eq(self.i.p),
            read.en.eq(sending & (~self.o.valid | self.o.ready)),
            read.addr.eq(oldest.index),
            self.o.p.eq(read.data),
        ]
        m.d.sync += self.o.valid.eq(read.en | (self.o.valid & ~self.o.ready))
        self.probes["output"].drive(m, self.o.valid & self.o.ready, self.o.p)
        return m
