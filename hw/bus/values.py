"""From scores to the result packet, in a core that decides nothing."""

from amaranth.hdl import Cat, Module, Mux, Signal
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from pyrospike.hw.blocks.logic import select
from pyrospike.hw.blocks.loops import nest
from pyrospike.hw.bus import registers
from pyrospike.hw.bus.axi import AXI_STREAM
from pyrospike.hw.bus.decision import HEADER
from pyrospike.hw.bus.framer import RECEIPT
from pyrospike.hw.checks import must_divide
from pyrospike.hw.layout import BUS_BITS


class ValueSender(wiring.Component):
    """Sends the result packet: a header word without a label, then `count` scores.

    The scores come in `beats` beats, the first of which has the flags. The block waits for that and
    for the sample's receipt, which it takes with the packet's last beat. That is `cycles` cycles
    later if neither stream stalls. `header` is the last one formed.
    """

    def __init__(self, scores: data.StructLayout, count: int) -> None:
        at_once = scores["scores"].shape.length
        must_divide(count, "scores", at_once=at_once)
        self._count, self._beats, self._cycles = count, count // at_once, self.latency(count)
        super().__init__(
            {
                "scores": In(stream.Signature(scores)),
                "receipts": In(stream.Signature(RECEIPT)),
                "sequence": In(registers.SEQUENCE.width),
                "o": Out(AXI_STREAM),
                "header": Out(HEADER),
            }
        )

    @staticmethod
    def latency(count: int) -> int:
        return count + 1

    def elaborate(self, platform: object) -> Module:
        m = Module()
        scores = list(self.scores.p.scores)
        heading, scoring = Signal(), Signal()
        sent = scoring & self.scores.valid & self.o.ready
        beat, word = nest(m, sent, beat=self._beats, word=len(scores))
        flags = self.scores.p.flags | self.receipts.p.flags
        with m.If(~heading & ~scoring & self.scores.valid & self.receipts.valid):
            m.d.sync += [
                self.header.flags.eq(flags),
                self.header.valid.eq(~flags.any()),
                self.header.sequence.eq(self.sequence),
                heading.eq(1),
            ]
        with m.If(heading & self.o.ready):
            m.d.sync += [heading.eq(0), scoring.eq(1)]
        with m.If(beat.wraps):
            m.d.sync += scoring.eq(0)

        words = [Cat(score, score[-1].replicate(BUS_BITS - len(score))) for score in scores]
        m.d.comb += [
            self.o.valid.eq(heading | (scoring & self.scores.valid)),
            self.o.p.data.eq(Mux(scoring, select(words, word.index), self.header.as_value())),
            self.o.p.keep.eq(-1),
            self.o.p.last.eq(scoring & beat.last & word.last),
            self.scores.ready.eq(word.wraps),
            self.receipts.ready.eq(beat.wraps),
        ]
        return m
