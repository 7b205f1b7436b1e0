"""The scores of a sequence so far."""

from amaranth.hdl import Cat, Module, Mux, Signal, signed
from amaranth.lib import wiring

from pyrospike.boards.resources import Resources
from pyrospike.graph.decision import Flag
from pyrospike.graph.steps import TotalsNode
from pyrospike.hw.blocks.saturation import saturated
from pyrospike.hw.checks import one_of
from pyrospike.hw.layout import Layout
from pyrospike.hw.spiking.readout import ScoreReadout, output_count
from pyrospike.hw.stage import Stage, scores_payload


class RunningTotals(Stage):
    """Takes a step's `node.scoring`, and gives each output's total since the reset.

    A total saturates at `node.bits` bits, and that result and all later ones are flagged.

    If `flags_silence`, results are flagged until there has been a spike.
    """

    def __init__(self, source: Layout, node: TotalsNode) -> None:
        one_of((1,), steps=source.steps)
        self._source, self._node = source, node
        self._flags_silence = node.decides and node.scoring == "spikes"
        scores = scores_payload(output_count(source, node), node.bits)
        super().__init__(node.name, source.payload, scores, [])

    @staticmethod
    def latency(source: Layout, node: TotalsNode) -> int:
        return ScoreReadout.latency(source, node) + 1

    @staticmethod
    def cost(source: Layout, node: TotalsNode) -> Resources:
        """With what their width adds to the decision."""
        each = Resources(lut=2.5 * node.bits, ff=node.bits, carry4=node.bits / 4)
        return ScoreReadout.cost(source, node) + each * output_count(source, node)

    def elaborate(self, platform: object) -> Module:
        m = Module()
        node = self._node
        m.submodules.step = step = ScoreReadout(
            self._source, node.scoring, node.members, decides=False
        )
        wiring.connect(m, wiring.flipped(self.i), step.i)
        spiked, clipped, overflows = Signal(), Signal(), []
        take = step.o.valid & ~self.o.valid
        for output, score in enumerate(step.o.p.scores):
            total = Signal(signed(node.bits), name=f"output{output}_total")
            following, overflow = saturated(total + score, node.bits)
            overflows.append(overflow)
            with m.If(take):
                m.d.sync += total.eq(following)
            m.d.comb += self.o.p.scores[output].eq(total)
        with m.If(take):
            m.d.sync += [
                spiked.eq(spiked | step.o.p.scores.as_value().any()),
                clipped.eq(clipped | Cat(overflows).any()),
            ]
        m.d.sync += self.o.valid.eq(take | self.o.valid & ~self.o.ready)
        flags = Mux(clipped, Flag.SATURATED.value, 0)
        if self._flags_silence:
            flags |= Mux(spiked, 0, Flag.NO_SPIKES.value)
        m.d.comb += [step.o.ready.eq(~self.o.valid), self.o.p.flags.eq(flags)]
        return m
