"""Max-pooling."""

from dataclasses import dataclass, replace
from functools import reduce
from math import ceil

from amaranth.hdl import Cat, Module, Mux, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from pyrospike.boards.resources import Resources
from pyrospike.hw.blocks.delay import Delay
from pyrospike.hw.blocks.logic import flow, registered
from pyrospike.hw.blocks.reduce import Reduce
from pyrospike.hw.blocks.storage import Storage
from pyrospike.hw.layout import Layout


@dataclass(frozen=True)
class PoolDesign:
    """`source` has one lane, or a multiple of the pool's width."""

    source: Layout
    size: tuple[int, int]
    spikes: bool  # the elements are spikes or trains, whose maximum is an OR; else unsigned sums
    storage: Storage

    @property
    def within_beat(self) -> bool:
        return self.source.lanes > 1 and self.size[1] > 1

    @property
    def result(self) -> Layout:
        source, (rows, columns) = self.source, self.size
        lanes = ceil(source.lanes / columns)
        return replace(
            source, rows=source.rows // rows, columns=source.columns // columns, lanes=lanes
        )

    @property
    def reductions(self) -> list[tuple[int, int]]:
        """The period and count of each pass over beats: along a row, then down the rows."""
        along = self.result.loops[2] * self.result.steps, 1 if self.within_beat else self.size[1]
        return [each for each in (along, (self.result.row_beats, self.size[0])) if each[1] > 1]

    @property
    def latency(self) -> int:
        return self.within_beat + len(self.reductions) * Reduce.LATENCY

    @property
    def cost(self) -> Resources:
        width = self.result.width
        combine = Resources(lut=width * (1 if self.spikes else 2), ff=width)
        total = combine * self.within_beat
        for period, _ in self.reductions:
            total += combine + Delay.cost(width, period, self.storage) + Resources(lut=8, ff=8)
        return total


class Pool(wiring.Component):
    """Takes `design.source` and gives `design.result`, `design.latency` cycles after the last
    beat of each block. Nothing stalls."""

    def __init__(self, design: PoolDesign) -> None:
        self._design = design
        super().__init__(
            {"i": In(flow(design.source.payload)), "o": Out(flow(design.result.payload))}
        )

    def _larger(self, first: Value, second: Value) -> Value:
        return first | second if self._design.spikes else Mux(first > second, first, second)

    def elaborate(self, platform: object) -> Module:
        m = Module()
        design, result = self._design, self._design.result
        beats = wiring.flipped(self.i)
        if design.within_beat:
            width = design.size[1]
            pooled = Cat(
                reduce(self._larger, (self.i.p[lane * width + at][channel] for at in range(width)))
                for lane in range(result.lanes)
                for channel in range(result.group)
            )
            beats = flow(result.payload).create(path=("across",))
            m.d.sync += beats.valid.eq(self.i.valid)
            m.d.comb += beats.p.eq(registered(m, pooled))
        for number, (period, count) in enumerate(design.reductions):
            part = Reduce(result, period, count, self._larger, design.storage)
            m.submodules[f"reduce{number}"] = part
            wiring.connect(m, beats, part.i)
            beats = part.o
        wiring.connect(m, beats, wiring.flipped(self.o))
        return m
