"""The sums of all-to-all feedback, from one step's spikes for the next step."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from amaranth.hdl import Module, Signal
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from pyrospike.boards.resources import Resources
from pyrospike.common.arrays import Ints
from pyrospike.hw.blocks.logic import flow, strobe_after
from pyrospike.hw.blocks.loops import nest
from pyrospike.hw.blocks.parameters import Parameters
from pyrospike.hw.blocks.queue import Queue
from pyrospike.hw.checks import one_of
from pyrospike.hw.layout import Layout
from pyrospike.hw.spiking.folded import FoldedDesign, FoldedSums
from pyrospike.hw.spiking.general_bank import BankDesign
from pyrospike.hw.spiking.kernel import Kernel, KernelDesign
from pyrospike.hw.spiking.reading import Gather, feed
from pyrospike.hw.spiking.rows import Scan

FUSED_ROUNDS = 3  # of counters in a cycle of the loop, which take about as long as a neuron


def _ports(bank: BankDesign) -> dict[str, wiring.Member]:
    return {"i": In(flow(bank.spikes.payload)), "o": Out(stream.Signature(bank.fed_back.payload))}


@dataclass(frozen=True)
class LogicFeedbackDesign:
    bank: BankDesign
    sums: KernelDesign

    @property
    def latency(self) -> int:
        """From a step's last spikes to the last of their sums."""
        return self.sums.latency

    @property
    def cost(self) -> Resources:
        return self.sums.cost + Resources(lut=3, ff=self.latency)

    def describe(self) -> str:
        return "feedback in logic"

    def build(self) -> "LogicFeedback":
        return LogicFeedback(self)


class LogicFeedback(wiring.Component):
    """The feedback's weights, built into the logic. `o` has every channel's sum `design.latency`
    cycles after `i`, whose payload must stay until that is taken."""

    def __init__(self, design: LogicFeedbackDesign) -> None:
        one_of((1,), groups=design.bank.period)
        self._design = design
        super().__init__(_ports(design.bank))

    def elaborate(self, platform: object) -> Module:
        m = Module()
        sums = self._design.sums
        m.submodules.kernel = kernel = Kernel(sums)
        m.d.comb += kernel.window.eq(self.i.p)
        for channel, least in enumerate(sums.least.tolist()):
            m.d.comb += self.o.p[0][channel].eq(kernel.sums[channel] + least)
        arriving = strobe_after(m, self.i.valid, sums.latency - 1, name="in_kernel")
        m.d.sync += self.o.valid.eq(arriving | (self.o.valid & ~self.o.ready))
        return m


@dataclass(frozen=True)
class MemoryFeedbackDesign:
    """A cycle takes the spikes of `inputs` channels, for the channels of a beat of the bank."""

    bank: BankDesign
    inputs: int

    @cached_property
    def heard(self) -> Layout:
        """All the spikes of a step."""
        spikes = self.bank.spikes
        return Layout(1, 1, spikes.channels, group=spikes.channels, bits=spikes.bits)

    @cached_property
    def sums(self) -> FoldedDesign:
        node, bank = self.bank.node, self.bank
        assert node.feedback is not None
        scan = Scan(
            self.heard, rows=1, columns=1, stride=1, span=1, group=self.inputs, repeats=bank.period
        )
        largest: Ints = node.feedback * node.most_spikes
        ranges = np.minimum(largest, 0).sum(axis=1), np.maximum(largest, 0).sum(axis=1)
        return FoldedDesign(node.feedback, node.feedback_bits, ranges, scan, 1, 1, bank.storage)

    @property
    def latency(self) -> int:
        """From a step's last spikes to the last of their sums."""
        gathering = Gather.LATENCY if self.bank.period > 1 else 0
        return gathering + self.sums.scan.row_beats + self.sums.latency + Queue.LATENCY

    @cached_property
    def cost(self) -> Resources:
        sums, bank = self.sums, self.bank
        weights = Parameters.cost(*sums.table_size, bank.storage, loadable=False)
        queue = Queue.cost(bank.fed_back.width, 0, bank.period, bank.storage)
        held = Resources(lut=self.heard.width / 2 + bank.fed_back.width, ff=2 * self.heard.width)
        return sums.cost + sums.shared_cost + weights + queue + held

    def describe(self) -> str:
        return f"feedback in ROM, {self.inputs} x {self.sums.outputs} a cycle"

    def build(self) -> "MemoryFeedback":
        return MemoryFeedback(self)


class MemoryFeedback(wiring.Component):
    """The feedback's weights, in a table. It takes a step's spikes in `design.bank.period` beats,
    and gives their sums in as many, the last of them `design.latency` cycles after the last of `i`.

    The next step's spikes must not be complete before those sums have been taken.
    """

    def __init__(self, design: MemoryFeedbackDesign) -> None:
        self._design = design
        super().__init__(_ports(design.bank))

    def elaborate(self, platform: object) -> Module:
        m = Module()
        design, bank, folded = self._design, self._design.bank, self._design.sums
        spikes = wiring.flipped(self.i)
        if bank.period > 1:
            spikes = feed(m, spikes, "gather", Gather(bank.spikes.payload, design.heard.payload))
        raised = replace(design.heard, group=folded.outputs, bits=folded.sum_bits)
        m.submodules.sums = sums = FoldedSums(folded, raised)
        m.submodules.weights = weights = Parameters(folded.table(), bank.storage, loadable=False)
        m.submodules.queue = queue = Queue(bank.fed_back.payload, 0, bank.period, bank.storage)

        busy = Signal()
        heard = Signal(design.heard.width, reset_less=True)
        term, repeat = nest(m, busy, term=folded.terms, round=bank.period)
        with m.If(spikes.valid):
            m.d.sync += heard.eq(spikes.p)
        with m.Elif(repeat.wraps):
            m.d.sync += heard.eq(heard.shift_right(folded.scan.width))
        m.d.sync += busy.eq(spikes.valid | (busy & ~term.wraps))
        m.d.comb += [
            sums.i.valid.eq(busy),
            sums.i.p.eq(heard),
            weights.address.eq(sums.address),
            sums.entry.eq(weights.entry),
            queue.i.valid.eq(sums.o.valid),
        ]
        for channel in range(folded.outputs):
            m.d.comb += queue.i.p[0][channel].eq(sums.o.p[0][channel] + int(folded.least[0]))
        wiring.connect(m, queue.o, wiring.flipped(self.o))
        return m
