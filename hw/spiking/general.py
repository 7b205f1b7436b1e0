"""The stage of a node of neurons: one way to build it, its area and its timing."""

from dataclasses import dataclass, replace
from functools import cached_property

from amaranth.hdl import Module
from amaranth.lib import wiring

from pyrospike.boards.resources import Resources
from pyrospike.common.arrays import Ints
from pyrospike.graph.node import Vertex
from pyrospike.graph.spiking.endless import EndlessNeurons
from pyrospike.graph.spiking.general import NeuronsNode
from pyrospike.hw.blocks.queue import Queue
from pyrospike.hw.blocks.storage import Storage
from pyrospike.hw.layout import Layout, counted
from pyrospike.hw.spiking.feedback import LogicFeedbackDesign, MemoryFeedbackDesign
from pyrospike.hw.spiking.general_bank import BankDesign, GeneralBank
from pyrospike.hw.spiking.kernel import KernelDesign
from pyrospike.hw.spiking.reading import Gather, InletDesign, feed, paced
from pyrospike.hw.spiking.step_order import StepOrder, StepOrderDesign
from pyrospike.hw.stage import Probe, Stage


@dataclass(frozen=True)
class FeedbackChoice:
    """For all-to-all weights: `outputs` neurons a beat, whose sums take `inputs` spikes a cycle
    from weights in memory, or all spikes at once through a `kernel`."""

    inputs: int
    outputs: int
    kernel: KernelDesign | None = None


@dataclass(frozen=True)
class NeuronsDesign:
    """Without all-to-all weights there is no `choice`: it has a neuron for each value of a beat."""

    vertex: Vertex
    choice: FeedbackChoice | None
    source: Layout
    storage: Storage

    @property
    def node(self) -> NeuronsNode:
        assert isinstance(self.vertex.node, NeuronsNode)
        return self.vertex.node

    @cached_property
    def inlet(self) -> InletDesign:
        lanes = 1 if self.choice else self.source.lanes
        return InletDesign(self.source, self.vertex.live, lanes, self.source.group, self.storage)

    @cached_property
    def order(self) -> StepOrderDesign | None:
        """None where the beats are in order already."""
        source = self.inlet.result
        if not self.choice or source.group == self.choice.outputs == source.channels:
            return None
        return StepOrderDesign(source, self.choice.outputs, self.storage)

    @cached_property
    def bank(self) -> BankDesign:
        currents = self.order.result if self.order else self.inlet.result
        node, (source,) = self.node, self.vertex.sources
        limits = node.limits(source) if isinstance(node, EndlessNeurons) else None
        return BankDesign(node, node.reach(source), currents, self.storage, limits)

    @cached_property
    def feedback(self) -> LogicFeedbackDesign | MemoryFeedbackDesign | None:
        if not self.choice:
            return None
        if self.choice.kernel:
            return LogicFeedbackDesign(self.bank, self.choice.kernel)
        return MemoryFeedbackDesign(self.bank, self.choice.inputs)

    @cached_property
    def result(self) -> Layout:
        given = self.bank.result
        return replace(given, group=given.channels) if self.choice else given

    @property
    def rows(self) -> int:
        return self.result.rows

    @property
    def gathers(self) -> bool:
        return self.bank.period > 1

    @property
    def queue(self) -> tuple[int, int]:
        return self.bank.latency + (Gather.LATENCY if self.gathers else 0), 2

    @property
    def loop_cycles(self) -> int:
        """From one step of a neuron to its next, if no current is late."""
        if not self.feedback:
            return 1
        return self.bank.latency + self.feedback.latency + (1 if self.bank.heard_late else 0)

    @property
    def cycles_to_rest(self) -> int:
        """After a sample's last beat. Endless neurons then work out their next feedback."""
        return self.loop_cycles if self.feedback and self.bank.is_endless else 0

    @property
    def busy_cycles(self) -> int:
        """If the source keeps up."""
        return max(self.rows * self._row_cycles(self.bank.period), self.cycles_to_rest)

    def _row_cycles(self, reading: int) -> int:
        """If a step's currents take `reading` cycles."""
        if not self.feedback:
            return self.result.row_beats
        if self.bank.heard_late:  # each position waits for its feedback
            return self.result.columns * max(self.loop_cycles, reading)
        later_steps = (self.result.steps - 1) * max(self.loop_cycles, reading)
        return self.result.columns * (reading + later_steps)

    @cached_property
    def datapath_cost(self) -> Resources:
        total = self.bank.cost + Queue.cost(self.result.width, *self.queue, self.storage)
        if self.gathers:
            total += Resources(lut=8, ff=self.result.width + 8)
        return total + self.feedback.cost if self.feedback else total

    @cached_property
    def cost(self) -> Resources:
        total = self.datapath_cost + self.inlet.cost
        return total + self.order.cost if self.order else total

    def describe(self) -> str:
        if self.feedback:
            return f"{self.feedback.describe()}, {counted(self.loop_cycles, 'cycle')} a step"
        return f"{counted(self.result.lanes * self.result.group, 'neuron')} a cycle"

    def row_times(self, arrivals: Ints) -> Ints:
        """With feedback, as if each row had come without a gap; it may be earlier if it did not."""
        ends, source = self.inlet.row_times(arrivals), self.inlet.result
        if self.feedback:
            reading = self.order.step_cycles if self.order else 1
            before_row = ends - source.row_beats
            if self.order:
                before_row += source.row_beats // source.columns + self.order.latency - reading
            ends = paced(before_row + self._row_cycles(reading), self._row_cycles(reading))
        return ends + self.queue[0] + Queue.LATENCY

    def build(self) -> "NeuronsStage":
        return NeuronsStage(self)


class NeuronsStage(Stage):
    """Neurons. It takes their currents, `design.source`, and gives `design.result`.

    If `design.feedback`, each step's spikes reach every neuron at the same position in the next
    step, so a step takes at least `design.loop_cycles` cycles.

    Only the two ends stall: a beat starts only while the queue has room for all that is under way.
    Every width holds its worst case.
    """

    def __init__(self, design: NeuronsDesign) -> None:
        self._design = design
        names = ("spikes", "output") if design.node.readout == "spikes" else ("membranes",)
        probes = [Probe(name, design.result) for name in names]
        payloads = design.source.payload, design.result.payload
        super().__init__(design.node.name, *payloads, probes, saturates=design.bank.saturates)

    def elaborate(self, platform: object) -> Module:
        m = Module()
        design, result = self._design, self._design.result
        bank, queue = GeneralBank(design.bank), Queue(result.payload, *design.queue, design.storage)
        beats = design.inlet.add(m, wiring.flipped(self.i), "inlet")
        if design.order:
            beats = feed(m, beats, "step_order", StepOrder(design.order))
        beats = feed(m, beats, "neurons", bank)
        if design.feedback:
            wiring.connect(m, feed(m, bank.heard, "feedback", design.feedback.build()), bank.sums)
        if design.gathers:
            beats = feed(m, beats, "gather", Gather(design.bank.result.payload, result.payload))
        wiring.connect(m, feed(m, beats, "queue", queue), wiring.flipped(self.o))
        if self.saturates:
            wiring.connect(m, bank.saturation, wiring.flipped(self.saturation))
        m.d.comb += bank.run.eq(queue.room)
        for probe in self.probes.values():
            probe.drive(m, self.o.valid & self.o.ready, self.o.p)
        return m
