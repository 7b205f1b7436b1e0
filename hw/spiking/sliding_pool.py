"""The stage of a pool that is a node of its own: its windows may overlap, and be padded."""

from dataclasses import dataclass, replace
from functools import cached_property
from math import ceil, prod

import numpy as np
from amaranth.hdl import Cat, Module, Mux, Value
from amaranth.lib import stream, wiring

from pyrospike.boards.resources import Resources
from pyrospike.common.arrays import Ints
from pyrospike.graph.node import Vertex
from pyrospike.graph.spiking.pooling import PoolNode
from pyrospike.hw.blocks.adders import tree_depth
from pyrospike.hw.blocks.delay import Delay
from pyrospike.hw.blocks.logic import named, pairs, registered, strobe_after
from pyrospike.hw.blocks.queue import Queue
from pyrospike.hw.blocks.reduce import Reduce
from pyrospike.hw.blocks.storage import Storage
from pyrospike.hw.layout import Layout, counted
from pyrospike.hw.spiking.pad import PadRows
from pyrospike.hw.spiking.reading import feed, layout_of, paced, scan_ends
from pyrospike.hw.spiking.rows import RowBuffer, Scan
from pyrospike.hw.stage import Probe, Stage


@dataclass(frozen=True)
class PoolChoice:
    """A cycle takes `span` columns of a window's row, for `group` channels in each of `lanes`."""

    span: int = 1
    group: int = 1
    lanes: int = 1


@dataclass(frozen=True)
class SlidingPoolDesign:
    vertex: Vertex
    choice: PoolChoice
    source: Layout
    storage: Storage

    @property
    def node(self) -> PoolNode:
        assert isinstance(self.vertex.node, PoolNode)
        return self.vertex.node

    @cached_property
    def result(self) -> Layout:
        return layout_of(self.vertex.output, self.vertex.live, self.choice.lanes, self.choice.group)

    @property
    def partial(self) -> Layout:
        """Of the values on the way: sums wrap, and a maximum counts from the least value."""
        bits = self.source.bits if self.node.pooling.kind == "max" else self.result.bits
        return replace(self.result, bits=bits, signed=False)

    @cached_property
    def padding(self) -> tuple[int, int]:
        """The rows of it above and below the source."""
        above, rows = self.node.pooling.padding[0][0], self.node.padded_extent(self.vertex.live)[0]
        return above, max(rows - above - self.source.rows, 0)

    @cached_property
    def scan(self) -> Scan:
        pooling, choice = self.node.pooling, self.choice
        (height, width), (down, across) = pooling.size, pooling.stride
        left, columns = pooling.padding[1][0], self.node.padded_extent(self.vertex.live)[1]
        return Scan(
            PadRows.result(self.source, *self.padding),
            rows=self.result.rows,
            columns=ceil(self.result.columns / choice.lanes),
            stride=choice.lanes * across,
            span=choice.span + (choice.lanes - 1) * across,
            group=choice.group * pooling.channels,
            row_taps=height,
            column_taps=width // choice.span,
            row_stride=down,
            left=left,
            padded=left > 0 or columns > self.source.columns,
        )

    @property
    def rows(self) -> int:
        return self.scan.rows

    @property
    def taps(self) -> int:
        """The values of one window in a beat."""
        return self.choice.span * self.node.pooling.channels

    @property
    def reduction(self) -> tuple[int, int]:
        """The period and the count of the beats that make a window."""
        return prod(self.result.loops[2:]), self.scan.row_taps * self.scan.column_taps

    @cached_property
    def queue(self) -> tuple[int, int]:
        reading = RowBuffer.latency(self.scan, self.storage)
        return reading + tree_depth(self.taps) + Reduce.LATENCY, 2

    @property
    def busy_cycles(self) -> int:
        return self.scan.rows * self.scan.row_beats

    @cached_property
    def datapath_cost(self) -> Resources:
        width, (period, count) = self.partial.width, self.reduction
        luts = 1.5 if self.partial.bits > 1 else 0.5
        total = Resources(lut=luts * width * self.taps + 20, ff=width * self.taps + 20)
        if count > 1:
            total += Delay.cost(width, period, self.storage)
        return total + Queue.cost(self.result.width, *self.queue, self.storage)

    @cached_property
    def cost(self) -> Resources:
        total = self.datapath_cost + RowBuffer.cost(self.scan, self.storage)
        return total + PadRows.COST if any(self.padding) else total

    def describe(self) -> str:
        values = counted(self.taps * self.choice.group * self.choice.lanes, "value")
        return f"{self.node.pooling.kind} pool, {values} a cycle"

    def row_times(self, arrivals: Ints) -> Ints:
        if any(self.padding):
            row_beats = self.source.row_beats
            arrivals = paced(np.pad(arrivals, self.padding), row_beats, row_beats - 1)
        return scan_ends(self.scan, arrivals) + self.queue[0] + Queue.LATENCY

    def build(self) -> "SlidingPoolStage":
        return SlidingPoolStage(self)


def _larger(first: Value, second: Value) -> Value:
    return Mux(first > second, first, second)


class SlidingPoolStage(Stage):
    """A pool. It takes `design.source`, and gives `design.result`: the `pooling.kind` of each
    window of `pooling.size`, at a stride of `pooling.stride`.

    Padding never wins a maximum, and adds nothing to a sum. Only the two ends stall.
    """

    def __init__(self, design: SlidingPoolDesign) -> None:
        self._design, self._pooling = design, design.node.pooling
        # With its sign bit inverted, the least value is a zero, like the padding.
        inverts_sign = self._pooling.kind == "max" and design.source.signed
        self._sign = 1 << design.source.bits - 1 if inverts_sign else 0
        probes = [Probe(design.vertex.output.trace, design.result)]
        super().__init__(design.node.name, design.source.payload, design.result.payload, probes)

    def elaborate(self, platform: object) -> Module:
        m = Module()
        design, storage, source = self._design, self._design.storage, self._design.source
        beats = stream.Signature(source.payload).create(path=("entering",))
        m.d.comb += [beats.valid.eq(self.i.valid), self.i.ready.eq(beats.ready)]
        for lane, channel, _ in source.elements():
            m.d.comb += beats.p[lane][channel].eq(self.i.p[lane][channel] ^ self._sign)
        if any(design.padding):
            beats = feed(m, beats, "padding", PadRows(source, *design.padding, early=True))
        rows = RowBuffer(design.scan, storage)
        beats = feed(m, beats, "rows", rows)

        combine = _larger if self._pooling.kind == "max" else None
        m.submodules.windows = windows = Reduce(design.partial, *design.reduction, combine, storage)
        m.submodules.queue = queue = Queue(design.result.payload, *design.queue, storage)
        for lane, channel, name in design.result.elements():
            pooled = windows.o.p[lane][channel] ^ self._sign
            m.d.comb += [
                windows.i.p[lane][channel].eq(self._across(m, beats, lane, channel, name)),
                queue.i.p[lane][channel].eq(pooled.as_signed() if source.signed else pooled),
            ]
        m.d.comb += [
            windows.i.valid.eq(
                strobe_after(m, beats.valid, tree_depth(design.taps), name="across")
            ),
            queue.i.valid.eq(windows.o.valid),
            rows.run.eq(queue.room),
        ]
        wiring.connect(m, queue.o, wiring.flipped(self.o))
        (probe,) = self.probes.values()
        probe.drive(m, self.o.valid & self.o.ready, self.o.p)
        return m

    def _across(
        self, m: Module, beats: stream.Interface, lane: int, channel: int, name: str
    ) -> Value:
        """What one beat has of a window, combined."""
        pooling, design = self._pooling, self._design
        values = [
            beats.p[lane * pooling.stride[1] + column][channel * pooling.channels + at]
            for column in range(design.choice.span)
            for at in range(pooling.channels)
        ]
        if pooling.kind == "max":
            values = [Cat(each) for each in values]
        for cycle in range(tree_depth(design.taps)):
            combined = []
            for at, pair in enumerate(pairs(values)):
                label, both = f"{name}_cycle{cycle}_pair{at}", sum(pair[1:], pair[0])
                both = _larger(pair[0], pair[-1]) if pooling.kind == "max" else both
                both = named(m, both, f"{label}_combined", design.partial.bits)
                combined.append(registered(m, both, name=label))
            values = combined
        return values[0]
