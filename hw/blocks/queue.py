"""The buffer that lets a pipeline run without a stall signal."""

from amaranth.hdl import Module, Shape, Signal
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from pyrospike.boards.resources import Resources
from pyrospike.hw.blocks.logic import flow, index_bits, named, stepped
from pyrospike.hw.blocks.storage import Storage
from pyrospike.hw.checks import at_least


class Queue(wiring.Component):
    """A buffer of `depth` beats, which turns a stream that cannot stall into one that may.

    The source starts a beat only in cycles where `room` is high, and the beat arrives at `i` at
    most `in_flight` cycles later; then nothing is lost. `room` stays high while at most `limit`
    beats wait. A beat is at `o` two cycles after `i`. `filled` is high while any beat waits that is
    not yet at `o`. All outputs are registers.
    """

    LATENCY = 2

    def __init__(self, payload: object, in_flight: int, backlog: int, storage: Storage) -> None:
        at_least(0, in_flight=in_flight, backlog=backlog)
        self._depth = self.depth(in_flight, backlog)
        self._limit = self._depth - in_flight - 2
        self._in_flight, self._storage = in_flight, storage
        super().__init__(
            {
                "i": In(flow(payload)),
                "o": Out(stream.Signature(payload)),
                "room": Out(1),
                "filled": Out(1),
            }
        )

    @staticmethod
    def depth(in_flight: int, backlog: int) -> int:
        return 1 << index_bits(in_flight + backlog + 3)

    @classmethod
    def cost(cls, width: int, in_flight: int, backlog: int, storage: Storage) -> Resources:
        depth = cls.depth(in_flight, backlog)
        bits = index_bits(depth)
        return storage.cost(depth, width) + Resources(lut=3 * bits + 8, ff=3 * bits + 3)

    def elaborate(self, platform: object) -> Module:
        m = Module()
        width = Shape.cast(self.i.p.shape()).width
        write, read = self._storage.ram(m, "ring", self._depth, width)
        level = Signal(range(self._depth + 1))
        fetch = named(m, self.filled & (~self.o.valid | self.o.ready), "fetch")
        m.d.comb += [
            write.data.eq(self.i.p),
            write.en.eq(self.i.valid),
            read.en.eq(fetch),
            self.o.p.eq(read.data),
        ]
        m.d.sync += [
            self.filled.eq(self.i.valid | level[1:].any() | (level[0] & ~fetch)),
            self.room.eq(level <= self._limit),
            self.o.valid.eq(fetch | (self.o.valid & ~self.o.ready)),
        ]
        with m.If(self.i.valid):
            m.d.sync += write.addr.eq(stepped(write.addr))
        # `fetch` comes late, from the next stage, so it only enables registers.
        with m.If(fetch):
            m.d.sync += read.addr.eq(stepped(read.addr))
        draining = named(m, ~self.i.valid, "draining")
        with m.If(self.i.valid != fetch):
            m.d.sync += level.eq(stepped(level, down=draining))
        return m
