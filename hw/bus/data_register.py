"""A streaming core's packets through a register, so that it needs no DMA."""

from amaranth.hdl import Module, Mux, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from pyrospike.boards.resources import Resources
from pyrospike.hw.blocks.logic import flow, named, registered
from pyrospike.hw.blocks.loops import Loop
from pyrospike.hw.bus.axi import AXI_STREAM
from pyrospike.hw.checks import at_least
from pyrospike.hw.layout import BUS_BITS

DATA_PORT = wiring.Signature(
    {
        "written": Out(flow(BUS_BITS)),
        "read": Out(1),
        "word": In(BUS_BITS),
        "full": In(1),
        "waiting": In(1),
    }
)


class DataRegister(wiring.Component):
    """Joins `s_axis` to `packets` and `results` to `m_axis`, with no latency, until the first word
    is written. From then until a reset, those two ports rest and `port` takes their place.

    A packet ends after `words` words. It holds one word, and is full until the core has taken it.
    A write before then loses a word, so every later one is marked as lacking bytes. A read takes
    the next word of a result that is waiting, and otherwise gives zero.
    """

    COST = Resources(lut=85, ff=50)

    def __init__(self, words: int) -> None:
        at_least(1, words=words)
        self._words = words
        super().__init__(
            {
                "s_axis": In(AXI_STREAM),
                "m_axis": Out(AXI_STREAM),
                "port": In(DATA_PORT),
                "packets": Out(AXI_STREAM),
                "results": In(AXI_STREAM),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        port, packets, results = self.port, self.packets, self.results
        in_use = Signal()
        overrun = Signal()
        held = registered(m, port.written.p, name="held", enable=port.written.valid)
        taken = named(m, port.full & packets.ready, "taken")
        word = Loop(m, "word", self._words, taken)
        m.d.sync += [
            in_use.eq(in_use | port.written.valid),
            overrun.eq(overrun | port.written.valid & port.full & ~taken),
            port.full.eq(port.written.valid | port.full & ~taken),
        ]
        m.d.comb += [
            packets.valid.eq(Mux(in_use, port.full, self.s_axis.valid)),
            packets.p.data.eq(Mux(in_use, held, self.s_axis.p.data)),
            packets.p.keep.eq(Mux(in_use, Mux(overrun, 0, -1), self.s_axis.p.keep)),
            packets.p.last.eq(Mux(in_use, word.last, self.s_axis.p.last)),
            self.s_axis.ready.eq(packets.ready & ~in_use),
            port.waiting.eq(results.valid & in_use),
            port.word.eq(Mux(port.waiting, results.p.data, 0)),
            results.ready.eq(Mux(in_use, port.read, self.m_axis.ready)),
            self.m_axis.valid.eq(results.valid & ~in_use),
            self.m_axis.p.eq(results.p),
        ]
        return m
