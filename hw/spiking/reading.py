"""A map read back from a row buffer in another order: the parts that several stages share."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from amaranth.hdl import Cat, Module, Shape, Signal
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from pyrospike.boards.resources import Resources
from pyrospike.common.arrays import Ints
from pyrospike.graph.node import Edge
from pyrospike.graph.node import Shape as MapShape
from pyrospike.hw.blocks.logic import flow, shape_of
from pyrospike.hw.blocks.loops import Loop
from pyrospike.hw.blocks.queue import Queue
from pyrospike.hw.blocks.storage import Storage
from pyrospike.hw.checks import at_least
from pyrospike.hw.layout import Layout
from pyrospike.hw.spiking.rows import RowBuffer, Scan


def paced(earliest: Ints, gap: int, first: int = 0) -> Ints:
    """Times from `first` on, each as early as it may be and at least `gap` after the one before."""
    steps = np.arange(len(earliest)) * gap
    times: Ints = np.maximum.accumulate(np.maximum(earliest - steps, first)) + steps
    return times


def scan_ends(scan: Scan, arrivals: Ints) -> Ints:
    """When a row buffer starts the last beat of each of its rows."""
    last_needed = np.arange(scan.rows) * scan.row_stride + scan.rows_held - scan.kept - 1
    last_needed[-1] = scan.live_rows - 1
    starts = arrivals[last_needed] + RowBuffer.WRITE_LATENCY - 1
    beats = scan.row_beats - scan.beats_ahead
    return paced(starts + beats, beats, beats - 1)


def layout_of(edge: Edge, shape: MapShape, lanes: int = 1, group: int = 1) -> Layout:
    """Of the part `shape` of an edge, with elements just wide enough for its values."""
    element = shape_of(edge.low, edge.high)
    return Layout(*shape, edge.steps, lanes, group, element.width, element.signed)


def feed(m: Module, beats: stream.Interface, name: str, part: wiring.Component) -> stream.Interface:
    m.submodules[name] = part
    wiring.connect(m, beats, part.i)
    return part.o


@dataclass(frozen=True)
class InletDesign:
    """From `source` to the top left part `shape` of it, in beats of `lanes` and `group`.

    At least `rows` whole rows can wait in it.
    """

    source: Layout
    shape: MapShape
    lanes: int
    group: int
    storage: Storage
    rows: int = 0

    @cached_property
    def result(self) -> Layout:
        rows, columns, _ = self.shape
        return replace(self.source, rows=rows, columns=columns, lanes=self.lanes, group=self.group)

    @cached_property
    def scan(self) -> Scan | None:
        """None if the beats are right as they come."""
        source, result = self.source, self.result
        if (source.loops, source.lanes, source.group) == (result.loops, self.lanes, self.group):
            return None
        rows, columns, _, _ = result.loops
        return Scan(
            source, rows=rows, columns=columns, stride=self.lanes, span=self.lanes, group=self.group
        )

    @property
    def is_a_wire(self) -> bool:
        return not self.scan and not self.rows

    @cached_property
    def queue(self) -> tuple[int, int]:
        """`in_flight` and `backlog`. A row buffer holds one row, and has room for what it drops."""
        if not self.scan:
            return 0, self.rows * self.result.row_beats
        backlog = max((self.rows - 1) * self.result.row_beats, 2)
        return RowBuffer.latency(self.scan, self.storage), backlog

    @cached_property
    def cost(self) -> Resources:
        if self.is_a_wire:
            return Resources()
        queue = Queue.cost(self.result.width, *self.queue, self.storage)
        return queue + RowBuffer.cost(self.scan, self.storage) if self.scan else queue

    def row_times(self, arrivals: Ints) -> Ints:
        if self.is_a_wire:
            return arrivals
        ends = scan_ends(self.scan, arrivals) if self.scan else arrivals
        return ends + self.queue[0] + Queue.LATENCY

    def add(self, m: Module, beats: stream.Interface, name: str) -> stream.Interface:
        return beats if self.is_a_wire else feed(m, beats, name, Inlet(self))


class Inlet(wiring.Component):
    """Takes `design.source` and gives `design.result`, in the beats that the stage works on.

    If `design.rows`, `i` does not stall before `design.rows` rows wait for `o`.
    """

    def __init__(self, design: InletDesign) -> None:
        at_least(0, rows=design.rows)
        self._design = design
        source, result = (stream.Signature(each.payload) for each in (design.source, design.result))
        super().__init__({"i": In(source), "o": Out(result)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        design = self._design
        m.submodules.queue = queue = Queue(design.result.payload, *design.queue, design.storage)
        if design.scan:
            rows = RowBuffer(design.scan, design.storage)
            wiring.connect(m, feed(m, wiring.flipped(self.i), "rows", rows), queue.i)
            m.d.comb += rows.run.eq(queue.room)
        else:
            m.d.comb += [
                self.i.ready.eq(queue.room),
                queue.i.valid.eq(self.i.valid & queue.room),
                queue.i.p.eq(self.i.p),
            ]
        wiring.connect(m, queue.o, wiring.flipped(self.o))
        return m


class Gather(wiring.Component):
    """Makes one beat of every `count` beats, the first in its lowest bits, a cycle after the last.
    Nothing stalls."""

    LATENCY = 1

    def __init__(self, part: object, whole: object) -> None:
        self._count, left_over = divmod(Shape.cast(whole).width, Shape.cast(part).width)
        at_least(2, parts=0 if left_over else self._count)
        super().__init__({"i": In(flow(part)), "o": Out(flow(whole))})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        part = Loop(m, "part", self._count, self.i.valid)
        gathered = Signal(Shape.cast(self.o.p.shape()).width, reset_less=True)
        with m.If(self.i.valid):
            m.d.sync += gathered.eq(Cat(gathered, self.i.p)[-len(gathered) :])
        m.d.sync += self.o.valid.eq(part.wraps)
        m.d.comb += self.o.p.eq(gathered)
        return m
