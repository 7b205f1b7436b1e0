"""The stage at which branches meet."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from amaranth.hdl import Cat, Const, Module, Value
from amaranth.lib import stream, wiring

from pyrospike.boards.resources import Resources
from pyrospike.common.arrays import Ints
from pyrospike.graph.node import Vertex
from pyrospike.graph.spiking.join import JoinNode
from pyrospike.hw.blocks.logic import named, registered
from pyrospike.hw.blocks.loops import nest
from pyrospike.hw.blocks.storage import Storage
from pyrospike.hw.layout import Layout, counted
from pyrospike.hw.spiking.decay import constant_of, product_terms, times
from pyrospike.hw.spiking.reading import InletDesign, layout_of, paced
from pyrospike.hw.stage import Probe, Stage, input_port


@dataclass(frozen=True)
class JoinDesign:
    """Beats take the form of the source with the widest values, which is the dearest to regroup."""

    vertex: Vertex
    sources: tuple[Layout, ...]
    storage: Storage
    buffered_rows: tuple[int, ...] = ()  # of each source; `plan/buffers.py` works them out
    rows: int = 1

    @property
    def node(self) -> JoinNode:
        assert isinstance(self.vertex.node, JoinNode)
        return self.vertex.node

    @cached_property
    def inlets(self) -> list[InletDesign]:
        lead = max(self.sources, key=lambda each: each.bits)
        inlets = []
        for at, source in enumerate(self.sources):
            group = lead.group if self.node.kind == "add" else source.channels
            rows = self.buffered_rows[at] if self.buffered_rows else 0
            inlets.append(
                InletDesign(source, self.vertex.live, lead.lanes, group, self.storage, rows)
            )
        return inlets

    @cached_property
    def result(self) -> Layout:
        vertex, first = self.vertex, self.inlets[0]
        group = first.group if self.node.kind == "add" else vertex.live[2]
        return layout_of(vertex.output, vertex.live, first.lanes, group)

    @property
    def busy_cycles(self) -> int:
        return self.result.beats

    @cached_property
    def datapath_cost(self) -> Resources:
        node, result = self.node, self.result
        adders = len(self.sources) - 1.0 if node.kind == "add" else 0
        if node.gains is not None:
            # A spike only switches its gain on, whatever digits that has.
            adders = sum(
                1 if source.bits == 1 else product_terms(gains, result.group)
                for source, gains in zip(self.sources, node.gains, strict=True)
            )
        carry4 = adders * result.width / self.storage.device.carry_bits if result.bits > 3 else 0
        return Resources(lut=adders * result.width + 8, ff=result.width + 4, carry4=carry4)

    @cached_property
    def cost(self) -> Resources:
        return sum((each.cost for each in self.inlets), self.datapath_cost)

    def describe(self) -> str:
        text = "adds" if self.node.kind == "add" else "concatenates"
        text = "scales" if len(self.sources) == 1 else text
        rows = sum(self.buffered_rows)
        return f"{text}, buffers {counted(rows, 'row')}" if rows else text

    def row_times(self, *arrivals: Ints) -> Ints:
        ready = [inlet.row_times(each) for inlet, each in zip(self.inlets, arrivals, strict=True)]
        return paced(np.max(ready, axis=0), self.result.row_beats) + JoinStage.LATENCY

    def build(self) -> "JoinStage":
        return JoinStage(self)


class JoinStage(Stage):
    """Joins branches into `design.result`: it takes a beat of each source at once, to
    `design.node.kind` them.

    A source that comes early waits in a buffer, which holds all that it can give before the others
    have given the same row. So a fork before this stage is never held up for good. A stall of `o`
    stalls the sources in the same cycle.
    """

    LATENCY = 1

    def __init__(self, design: JoinDesign) -> None:
        self._design = design
        first, *others = (each.payload for each in design.sources)
        probes = [Probe(design.vertex.output.trace, design.result)]
        super().__init__(design.node.name, first, design.result.payload, probes, others=others)

    def elaborate(self, platform: object) -> Module:
        m = Module()
        design, result = self._design, self._design.result
        sources = [
            inlet.add(m, wiring.flipped(getattr(self, input_port(at))), f"inlet{at}")
            for at, inlet in enumerate(design.inlets)
        ]
        free = named(m, ~self.o.valid | self.o.ready, "free")
        take = named(m, free & Cat(each.valid for each in sources).all(), "take")
        m.d.comb += [each.ready.eq(take) for each in sources]
        group, _ = nest(m, take, group=result.loops[2], step=result.steps)
        for lane, channel, name in result.elements():
            value = self._joined(sources, lane, channel, group.index)
            value = named(m, value, f"{name}_joined", result.element)
            sending = registered(m, value, name=f"{name}_result", enable=free)
            m.d.comb += self.o.p[lane][channel].eq(sending)
        with m.If(free):
            m.d.sync += self.o.valid.eq(take)
        (probe,) = self.probes.values()
        probe.drive(m, self.o.valid & self.o.ready, self.o.p)
        return m

    def _joined(
        self, sources: list[stream.Interface], lane: int, channel: int, group: Value
    ) -> Value:
        node, served = self._design.node, slice(channel, None, self._design.result.group)
        if node.kind == "concatenate":
            return [value for each in sources for value in each.p[lane]][channel]
        values = [each.p[lane][channel] for each in sources]
        if node.gains is None or node.bias is None:
            return sum(values, Const(0, 0))
        gains = zip(values, node.gains[:, served].tolist(), strict=True)
        terms = (times(value, factors, group) for value, factors in gains)
        return sum(terms, constant_of(node.bias[served].tolist(), group))
