"""From time as the inner loop to channels as the inner loop, which all-to-all feedback needs."""

from dataclasses import dataclass, replace
from functools import cached_property
from math import gcd

from amaranth.hdl import Module
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from pyrospike.boards.resources import Resources
from pyrospike.hw.blocks.queue import Queue
from pyrospike.hw.blocks.storage import Storage
from pyrospike.hw.checks import must_divide, one_of
from pyrospike.hw.layout import Layout
from pyrospike.hw.spiking.reading import Gather, feed
from pyrospike.hw.spiking.rows import RowBuffer, Scan


@dataclass(frozen=True)
class StepOrderDesign:
    """From `source`, which has one lane, to beats of `group` channels."""

    source: Layout
    group: int
    storage: Storage

    @property
    def result(self) -> Layout:
        return replace(self.source, group=self.group)

    @cached_property
    def scan(self) -> Scan:
        """To a row buffer, each group of a position's channels is a row, and its steps columns."""
        source, (rows, columns, groups, steps) = self.source, self.source.loops
        relabelled = replace(
            source, rows=rows * columns * groups, columns=steps, channels=source.group, steps=1
        )
        return Scan(
            relabelled,
            rows=rows * columns,
            columns=steps,
            stride=1,
            span=1,
            group=gcd(source.group, self.group),
            row_taps=groups,
            # A stride doubles the memory, so that the next position can come in meanwhile.
            row_stride=groups if rows * columns > 1 or groups == 1 else 0,
        )

    @property
    def step_cycles(self) -> int:
        return self.source.channels // self.scan.group

    @property
    def gathers(self) -> bool:
        return self.scan.group < self.group

    @cached_property
    def queue(self) -> tuple[int, int]:
        """It has room for a whole step, so that the neurons need not wait for any of it."""
        gathering = Gather.LATENCY if self.gathers else 0
        return RowBuffer.latency(self.scan, self.storage) + gathering, self.result.loops[2] + 1

    @property
    def latency(self) -> int:
        """From a position's last beat in to the last beat of its first step out."""
        return RowBuffer.WRITE_LATENCY + self.step_cycles - 1 + self.queue[0] + Queue.LATENCY

    @cached_property
    def cost(self) -> Resources:
        width = self.result.width
        total = RowBuffer.cost(self.scan, self.storage)
        total += Queue.cost(width, *self.queue, self.storage)
        return total + Resources(lut=8, ff=width + 8) if self.gathers else total


class StepOrder(wiring.Component):
    """Takes `design.source`, with time as the inner loop. Once a position is complete, it gives its
    steps in turn, each as all channels in beats of `design.group`."""

    def __init__(self, design: StepOrderDesign) -> None:
        one_of((1,), lanes=design.source.lanes)
        must_divide(design.source.channels, "channels", group=design.group)
        self._design = design
        source, result = (stream.Signature(each.payload) for each in (design.source, design.result))
        super().__init__({"i": In(source), "o": Out(result)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        design, payload = self._design, self._design.result.payload
        rows = RowBuffer(design.scan, design.storage)
        queue = Queue(payload, *design.queue, design.storage)
        beats = feed(m, wiring.flipped(self.i), "rows", rows)
        if design.gathers:
            beats = feed(m, beats, "gather", Gather(design.scan.payload, payload))
        wiring.connect(m, feed(m, beats, "queue", queue), wiring.flipped(self.o))
        m.d.comb += rows.run.eq(queue.room)
        return m
