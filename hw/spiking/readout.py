"""Class scores from the last layer: spike counts, or its membranes."""

from typing import get_args

from amaranth.hdl import Cat, Module, Mux, Signal, signed

from pyrospike.boards.resources import Resources
from pyrospike.common.errors import InputError
from pyrospike.graph.decision import Flag
from pyrospike.hw.blocks.loops import nest
from pyrospike.hw.checks import one_of
from pyrospike.hw.layout import BUS_BITS, Layout
from pyrospike.hw.stage import Stage, scores_payload
from pyrospike.model.spiking.layer import Readout


class ScoreReadout(Stage):
    """Scores each class by the `kind` of its neuron, over `source.steps` steps.

    It adds up each step's value, or keeps the last. A sample scored by spikes that has none is
    flagged. The scores are at `o` one cycle after the last beat; `i` stalls until they are taken. A
    score has room for every step's value, so it cannot overflow.
    """

    NAME = "read_out"
    LATENCY = 1

    def __init__(self, source: Layout, kind: str) -> None:
        one_of(get_args(Readout), kind=kind)
        one_of((1,), rows=source.rows, columns=source.columns)
        self._source, self._kind = source, kind
        scores = scores_payload(source.channels, self.score_bits(source, kind))
        super().__init__(self.NAME, source.payload, scores, [])

    @staticmethod
    def score_bits(source: Layout, kind: str) -> int:
        terms = 1 if kind == "last membrane" else source.steps
        largest = 1 << source.bits - 1 if source.signed else (1 << source.bits) - 1  # in magnitude
        bits = (largest * terms).bit_length() + 1
        if bits > BUS_BITS:
            raise InputError(
                f"the scores need {bits} bits, and a result word has {BUS_BITS}. Quantize the "
                "last layer to fewer bits."
            )
        return bits

    @classmethod
    def cost(cls, source: Layout, kind: str) -> Resources:
        bits = cls.score_bits(source, kind)
        each = Resources(lut=bits + 2, ff=bits)
        return each * source.channels + Resources(lut=10, ff=8)

    def elaborate(self, platform: object) -> Module:
        m = Module()
        source = self._source
        take = self.i.valid & self.i.ready
        group, _ = nest(m, take, group=source.loops[2], step=source.steps)
        bits = self.score_bits(source, self._kind)
        shape = signed(bits) if source.signed else bits - 1
        scores = [Signal(shape, name=f"class{at}_score") for at in range(source.channels)]
        for channel, score in enumerate(scores):
            value = self.i.p[0][channel % source.group]
            with m.If(take & (group.index == channel // source.group)):
                m.d.sync += score.eq(value if self._kind == "last membrane" else score + value)
            m.d.comb += self.o.p.scores[channel].eq(score)
        with m.If(group.wraps):
            m.d.sync += self.o.valid.eq(1)
        with m.If(self.o.valid & self.o.ready):
            m.d.sync += [self.o.valid.eq(0), Cat(scores).eq(0)]
        m.d.comb += self.i.ready.eq(~self.o.valid)
        if self._kind == "spikes":
            spiked = Signal()  # a test of all the scores would lengthen the decision's path
            with m.If(take & self.i.p[0].as_value().any()):
                m.d.sync += spiked.eq(1)
            with m.If(self.o.valid & self.o.ready):
                m.d.sync += spiked.eq(0)
            m.d.comb += self.o.p.flags.eq(Mux(spiked, 0, Flag.NO_SPIKES.value))
        return m
