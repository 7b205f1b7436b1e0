"""Scores from the last layer, in registers: spike counts, or its membranes."""

from typing import get_args

from amaranth.hdl import Cat, Module, Mux, Signal, Value, signed

from pyrospike.boards.resources import Resources
from pyrospike.common.errors import InputError
from pyrospike.graph.decision import Flag
from pyrospike.graph.read_out import READ_OUT, ReadOutNode
from pyrospike.hw.blocks.logic import lookup
from pyrospike.hw.blocks.loops import nest
from pyrospike.hw.checks import one_of
from pyrospike.hw.layout import BUS_BITS, Layout
from pyrospike.hw.spiking.populations import Populations, PopulationSums
from pyrospike.hw.stage import Stage, scores_payload
from pyrospike.model.spiking.layer import Readout


def score_bits(source: Layout, node: ReadOutNode) -> int:
    largest = 1 << source.bits - 1 if source.signed else (1 << source.bits) - 1  # in magnitude
    bits = (largest * node.terms(source.steps)).bit_length() + 1
    if bits > BUS_BITS:
        raise InputError(
            f"the scores need {bits} bits, and a result word has {BUS_BITS}. Quantize the "
            "last layer to fewer bits."
        )
    return bits


def output_count(source: Layout, node: ReadOutNode) -> int:
    return max(node.members) + 1 if node.members else source.channels


class ScoreReadout(Stage):
    """Scores each output by the `node.scoring` of its neurons, over `source.steps` steps.

    It adds up each step's value, or keeps the last. The scores are at `o` `cycles` cycles after the
    last beat; `i` stalls until they are taken. A score has room for every step's value, so it
    cannot overflow.

    If `flags_silence`, a sample without any spike is flagged.
    """

    def __init__(
        self, source: Layout, kind: Readout, members: tuple[int, ...] = (), *, decides: bool = True
    ) -> None:
        one_of(get_args(Readout), kind=kind)
        one_of((1,), rows=source.rows, columns=source.columns)
        node = ReadOutNode(READ_OUT, kind, members, decides=decides)
        self._source, self._node, self._cycles = source, node, self.latency(source, node)
        self._flags_silence = node.decides and node.scoring == "spikes"
        scores = scores_payload(output_count(source, node), score_bits(source, node))
        super().__init__(node.name, source.payload, scores, [])

    @staticmethod
    def latency(source: Layout, node: ReadOutNode) -> int:
        return 1 + (Populations(source, node.members).latency if node.members else 0)

    @staticmethod
    def cost(source: Layout, node: ReadOutNode) -> Resources:
        bits = score_bits(source, node)
        total = Resources(lut=bits + 2, ff=bits) * output_count(source, node) + Resources(
            lut=10, ff=8
        )
        return total + Populations(source, node.members).cost if node.members else total

    def elaborate(self, platform: object) -> Module:
        m = Module()
        bits = score_bits(self._source, self._node)
        shape = signed(bits) if self._source.signed else bits - 1
        count = output_count(self._source, self._node)
        scores = [Signal(shape, name=f"class{at}_score") for at in range(count)]
        add = self._add_populations if self._node.members else self._add_neurons
        spiking = add(m, scores)
        with m.If(self.o.valid & self.o.ready):
            m.d.sync += [self.o.valid.eq(0), Cat(scores).eq(0)]
        m.d.comb += [self.o.p.scores[at].eq(score) for at, score in enumerate(scores)]
        if self._flags_silence:
            spiked = Signal()  # a test of all the scores would lengthen the decision's path
            with m.If(spiking):
                m.d.sync += spiked.eq(1)
            with m.If(self.o.valid & self.o.ready):
                m.d.sync += spiked.eq(0)
            m.d.comb += self.o.p.flags.eq(Mux(spiked, 0, Flag.NO_SPIKES.value))
        return m

    def _add_neurons(self, m: Module, scores: list[Signal]) -> Value:
        """This and the next return whether a spike is being counted."""
        source, keeps_last = self._source, self._node.scoring == "last membrane"
        take = self.i.valid & self.i.ready
        group, _ = nest(m, take, group=source.loops[2], step=source.steps)
        for channel, score in enumerate(scores):
            value = self.i.p[0][channel % source.group]
            with m.If(take & (group.index == channel // source.group)):
                m.d.sync += score.eq(value if keeps_last else score + value)
        with m.If(group.wraps):
            m.d.sync += self.o.valid.eq(1)
        m.d.comb += self.i.ready.eq(~self.o.valid)
        return take & self.i.p[0].as_value().any()

    def _add_populations(self, m: Module, scores: list[Signal]) -> Value:
        source, design = self._source, Populations(self._source, self._node.members)
        m.submodules.populations = sums = PopulationSums(design)
        closed = Signal()
        m.d.comb += [
            self.i.ready.eq(~closed),
            sums.i.valid.eq(self.i.valid & ~closed),
            sums.i.p.eq(self.i.p),
        ]
        (beat,) = nest(m, sums.i.valid, beat=source.beats)
        with m.If(beat.wraps):
            m.d.sync += closed.eq(1)
        with m.If(self.o.valid & self.o.ready):
            m.d.sync += closed.eq(0)

        group, step = nest(m, sums.o.valid, group=source.loops[2], step=source.steps)
        counts = step.wraps if self._node.scoring == "last membrane" else sums.o.valid
        for output, score in enumerate(scores):
            is_present = (design.by_beat == output).any(axis=1).astype(int).tolist()
            with m.If(counts & lookup(is_present, group.index, 1)):
                m.d.sync += score.eq(score + sums.o.p[0][output % design.adders])
        with m.If(group.wraps):
            m.d.sync += self.o.valid.eq(1)
        return sums.o.valid & sums.o.p[0].as_value().any()
