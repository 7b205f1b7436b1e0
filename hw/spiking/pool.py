"""Pooling."""

from dataclasses import dataclass, replace
from functools import cached_property, reduce
from math import ceil, gcd
from typing import Literal

from amaranth.hdl import Cat, Module, Mux, Value
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from pyrospike.boards.resources import Resources
from pyrospike.hw.blocks.delay import Delay
from pyrospike.hw.blocks.logic import flow, index_bits, named, registered, strobe_after
from pyrospike.hw.blocks.loops import nest
from pyrospike.hw.blocks.reduce import Reduce
from pyrospike.hw.blocks.storage import Storage
from pyrospike.hw.checks import at_least, must_divide, one_of
from pyrospike.hw.layout import Layout


@dataclass(frozen=True)
class PoolDesign:
    source: Layout
    size: tuple[int, int]
    kind: Literal["or", "max", "sum"]  # of unsigned elements; spikes and trains have "or" for max
    storage: Storage

    @property
    def within_beat(self) -> bool:
        return self.source.lanes > 1 and self.size[1] > 1

    @property
    def gathered(self) -> int:
        """How many beats' lanes it takes to make whole blocks."""
        return self.size[1] // gcd(self.source.lanes, self.size[1]) if self.within_beat else 1

    @property
    def period(self) -> int:
        """The beats from some columns to the next ones."""
        return self.source.loops[2] * self.source.steps

    @cached_property
    def result(self) -> Layout:
        source, (rows, columns) = self.source, self.size
        lanes = ceil(source.lanes * self.gathered / columns)
        most = ((1 << source.bits) - 1) * (rows * columns if self.kind == "sum" else 1)
        return replace(
            source,
            rows=source.rows // rows,
            columns=source.columns // columns,
            lanes=lanes,
            bits=most.bit_length(),
        )

    @cached_property
    def reductions(self) -> dict[str, tuple[int, int]]:
        """The period and count of each pass over beats."""
        result, (rows, columns), found = self.result, self.size, {}
        if columns > 1 and not self.within_beat:
            found["along_row"] = self.period, columns
        if rows > 1:
            found["down_rows"] = result.row_beats, rows
        return found

    @property
    def latency(self) -> int:
        across = 1 if self.within_beat else 0
        return across + len(self.reductions) * Reduce.LATENCY

    @property
    def cost(self) -> Resources:
        width = self.result.width
        combine = Resources(lut=width * (2 if self.kind == "max" else 1), ff=width)
        total = combine if self.within_beat else Resources()
        if self.gathered > 1:
            counters = Resources(lut=5, ff=5) + Resources(lut=1.4, ff=1) * index_bits(self.period)
            held = Delay.cost(self.source.width * (self.gathered - 1), self.period, self.storage)
            total += held + counters
        for period, count in self.reductions.values():
            bits = index_bits(period * count)
            counters = Resources(lut=5 + 1.4 * bits, ff=5 + bits)
            total += combine + Delay.cost(width, period, self.storage) + counters
        return total


class Pooler(wiring.Component):
    """Pools `design.source` to `design.result`, by taking the `design.kind` of each block of
    neighbours.

    Latency is `design.latency` cycles from the last beat of each block. Nothing stalls.
    """

    def __init__(self, design: PoolDesign) -> None:
        one_of(("or", "max", "sum"), kind=design.kind)
        at_least(1, height=design.size[0], width=design.size[1])
        must_divide(design.source.loops[1], "beats of columns", gathered=design.gathered)
        self._design = design
        super().__init__(
            {"i": In(flow(design.source.payload)), "o": Out(flow(design.result.payload))}
        )

    def _combine(self, first: Value, second: Value) -> Value:
        if self._design.kind == "sum":
            return first + second
        return first | second if self._design.kind == "or" else Mux(first > second, first, second)

    def _gather(self, m: Module) -> tuple[data.View, Value]:
        """The lanes of this beat after those of the columns before, and when they are whole."""
        design, source = self._design, self._design.source
        if design.gathered == 1:
            return self.i.p, self.i.valid
        part, _ = nest(m, self.i.valid, part=design.gathered, beat=design.period)
        held = Delay(source.width * (design.gathered - 1), design.period, design.storage)
        m.submodules.earlier_columns = held
        lanes = Cat(held.o, self.i.p)
        m.d.comb += [held.shift.eq(self.i.valid), held.i.eq(lanes[source.width :])]
        wide = replace(source, lanes=source.lanes * design.gathered)
        return wide.payload(lanes), self.i.valid & part.last

    def elaborate(self, platform: object) -> Module:
        m = Module()
        design, result = self._design, self._design.result
        width, cycles = (design.size[1], 1) if design.within_beat else (1, 0)
        lanes, valid = self._gather(m)
        across = []
        for lane, channel, name in result.elements():
            block = (lanes[lane * width + at][channel] for at in range(width))
            pooled = named(m, reduce(self._combine, block), f"{name}_block", result.element)
            across.append(registered(m, pooled, cycles, name=f"{name}_across"))
        beats = flow(result.payload).create(path=("across",))
        m.d.comb += beats.valid.eq(strobe_after(m, valid, cycles, name="across_valid"))
        m.d.comb += beats.p.eq(Cat(across))
        combine = None if design.kind == "sum" else self._combine
        for name, (period, count) in design.reductions.items():
            m.submodules[name] = part = Reduce(result, period, count, combine, design.storage)
            wiring.connect(m, beats, part.i)
            beats = part.o
        wiring.connect(m, beats, wiring.flipped(self.o))
        return m
