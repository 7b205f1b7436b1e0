"""Overlapping frames of an endless sound."""

from amaranth.hdl import Module, Signal, signed
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from pyrospike.data.audio.fixed_mel import SAMPLE_BITS
from pyrospike.hw.blocks.logic import flow, index_bits, named
from pyrospike.hw.blocks.loops import Loop
from pyrospike.hw.blocks.storage import Storage
from pyrospike.hw.checks import at_most, one_of

SAMPLE = signed(SAMPLE_BITS)


class FrameBuffer(wiring.Component):
    """Gives the first `window` samples, and then the last `window` again after each `hop` samples.

    A frame starts at `o` two cycles after its last sample. If the one before has not left by then,
    sound is lost, and `overrun` stays high until a reset.
    """

    def __init__(self, window: int, hop: int, storage: Storage) -> None:
        one_of((1 << index_bits(window),), window=window)
        at_most(window, hop=hop)
        self._window, self._hop, self._storage = window, hop, storage
        samples = stream.Signature(SAMPLE)
        super().__init__({"i": In(flow(SAMPLE)), "o": Out(samples), "overrun": Out(1)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        window, hop = self._window, self._hop
        write, read = self._storage.ram(m, "ring", 2 * window, SAMPLE_BITS)
        missing = Signal(range(window), init=window - 1)  # samples before the next frame's last
        is_sending = Signal()
        is_due = named(m, self.i.valid & (missing == 0), "is_due")
        sample = Loop(m, "sample", window, read.en)
        m.d.comb += [
            write.en.eq(self.i.valid),
            write.data.eq(self.i.p),
            read.en.eq(is_sending & (~self.o.valid | self.o.ready)),
            self.o.p.eq(read.data),
        ]
        m.d.sync += [
            self.o.valid.eq(read.en | self.o.valid & ~self.o.ready),
            is_sending.eq(is_due | is_sending & ~sample.wraps),
            self.overrun.eq(self.overrun | is_due & is_sending),
        ]
        with m.If(self.i.valid):
            m.d.sync += [write.addr.eq(write.addr + 1), missing.eq(missing - 1)]
        with m.If(is_due):
            m.d.sync += [missing.eq(hop - 1), read.addr.eq(write.addr + 1 - window)]
        with m.Elif(read.en):
            m.d.sync += read.addr.eq(read.addr + 1)
        return m
