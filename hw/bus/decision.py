"""From scores to the result packet."""

from amaranth.hdl import Cat, Module, Mux, Signal, signed
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from pyrospike.hw.blocks.logic import index_bits, lookup, registered, select
from pyrospike.hw.bus import registers
from pyrospike.hw.bus.axi import AXI_STREAM
from pyrospike.hw.bus.framer import RECEIPT
from pyrospike.hw.checks import at_least, at_most
from pyrospike.hw.layout import BUS_BITS

HEADER = data.FlexibleLayout(
    BUS_BITS,
    {field.name: data.Field(field.width, field.shift) for field in registers.RESULT_FIELDS},
)


class Decision(wiring.Component):
    """Chooses the class, and sends the result packet: a header word, then the scores.

    The alarm, class `alarm`, wins if any flag is set, or if its score plus `margin` is at least
    every other. That sum cannot overflow. The block waits for a sample's scores and its receipt,
    and takes both with the packet's last beat, which is `cycles` cycles later if `o` never stalls.
    `header` is the last one formed.
    """

    def __init__(self, scores: data.StructLayout, alarm: int) -> None:
        classes = scores["scores"].shape.length
        at_least(2, classes=classes)
        at_most(1 << registers.LABEL.width + registers.LABEL_HIGH.width, classes=classes)
        at_least(0, alarm=alarm)
        at_most(classes - 1, alarm=alarm)
        self._alarm, self._cycles = alarm, self.latency(classes)
        super().__init__(
            {
                "scores": In(stream.Signature(scores)),
                "receipts": In(stream.Signature(RECEIPT)),
                "margin": In(signed(BUS_BITS)),
                "sequence": In(registers.SEQUENCE.width),
                "o": Out(AXI_STREAM),
                "header": Out(HEADER),
            }
        )

    @staticmethod
    def latency(classes: int) -> int:
        return 2 * classes + 1

    def elaborate(self, platform: object) -> Module:
        m = Module()
        scores = list(self.scores.p.scores)
        rivals = [label for label in range(len(scores)) if label != self._alarm]
        index = Signal(index_bits(len(scores) + 1))
        last = Signal()
        best = Signal(scores[0].shape(), reset_less=True)
        best_label = Signal(range(len(scores)), reset_less=True)
        raised = Signal(signed(max(len(best), BUS_BITS) + 1), reset_less=True)
        m.d.sync += raised.eq(scores[self._alarm] + self.margin)
        flags = self.scores.p.flags | self.receipts.p.flags

        with m.FSM():
            with m.State("find the best rival"), m.If(self.scores.valid & self.receipts.valid):
                with m.If(index == 0):
                    m.d.sync += [best.eq(scores[rivals[0]]), best_label.eq(rivals[0])]
                if len(rivals) > 1:
                    # Each further rival is fetched a cycle before its turn.
                    fetched = index[: index_bits(len(rivals) - 1)]
                    following = select([scores[label] for label in rivals[1:]], fetched)
                    rival = registered(m, following, name="rival")
                    label = lookup(rivals, index[: index_bits(len(rivals))], len(best_label))
                    with m.If((index != 0) & (rival > best)):
                        m.d.sync += [best.eq(rival), best_label.eq(label)]
                m.d.sync += index.eq(index + 1)
                with m.If(index == len(rivals) - 1):
                    m.next = "compare"
            with m.State("compare"):
                safe = Signal()
                m.d.sync += safe.eq((raised < best) & ~flags.any())
                m.next = "decide"
            with m.State("decide"):
                winner = Mux(safe, best_label, self._alarm)
                if len(winner) > registers.LABEL.width:
                    m.d.sync += self.header.label_high.eq(winner[registers.LABEL.width :])
                m.d.sync += [
                    self.header.label.eq(winner),
                    self.header.flags.eq(flags),
                    self.header.valid.eq(~flags.any()),
                    self.header.alarm.eq(~safe),
                    self.header.sequence.eq(self.sequence),
                    self.o.valid.eq(1),
                    index.eq(0),
                ]
                m.next = "send"
            with m.State("send"), m.If(self.o.ready):
                m.d.sync += [index.eq(index + 1), last.eq(index == len(scores) - 1)]
                with m.If(last):
                    m.d.comb += [self.scores.ready.eq(1), self.receipts.ready.eq(1)]
                    m.d.sync += [self.o.valid.eq(0), index.eq(0)]
                    m.next = "find the best rival"

        words = [Cat(score, score[-1].replicate(BUS_BITS - len(score))) for score in scores]
        m.d.comb += [
            self.o.p.data.eq(select([self.header.as_value(), *words], index)),
            self.o.p.keep.eq(-1),
            self.o.p.last.eq(last),
        ]
        return m
