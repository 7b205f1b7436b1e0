"""Sums over the neurons of each output, as in a population code."""

from dataclasses import dataclass
from functools import cached_property
from itertools import count
from math import ceil

import numpy as np
from amaranth.hdl import Const, Module, Mux, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from pyrospike.boards.resources import Resources
from pyrospike.common.arrays import Ints
from pyrospike.hw.blocks.logic import flow, lookup, registered, shape_of, strobe_after
from pyrospike.hw.blocks.loops import nest
from pyrospike.hw.checks import must_divide, one_of
from pyrospike.hw.layout import Layout
from pyrospike.model.outputs import UNUSED

TERMS_A_CYCLE = 3


@dataclass(frozen=True)
class Populations:
    """`members` has each channel's output. Outputs that never meet in a beat share an adder."""

    source: Layout
    members: tuple[int, ...]

    @cached_property
    def by_beat(self) -> Ints:
        """[group of channels, element]"""
        return np.reshape(self.members, (-1, self.source.group))

    @cached_property
    def adders(self) -> int:
        """Output n takes adder n modulo this."""
        present = [set(beat) - {UNUSED} for beat in self.by_beat.tolist()]

        def suffices(adders: int) -> bool:
            return all(len({each % adders for each in beat}) == len(beat) for beat in present)

        return next(filter(suffices, count(max(map(len, present)))))

    def masks(self, adder: int) -> Ints:
        """[group of channels, element]: 1 where the element goes into that adder."""
        return np.where(self.by_beat == UNUSED, 0, self.by_beat % self.adders == adder)

    @cached_property
    def _terms(self) -> list[int]:
        return [int(self.masks(adder).any(axis=0).sum()) for adder in range(self.adders)]

    @cached_property
    def latency(self) -> int:
        """A cycle for the masks, and one for each level of the tree."""
        return next(levels + 1 for levels in count() if TERMS_A_CYCLE**levels >= max(self._terms))

    @cached_property
    def result(self) -> Layout:
        low, high = (end * max(self._terms) for end in self.source.range)
        shape, channels = shape_of(low, high), len(self.by_beat) * self.adders
        return Layout(1, 1, channels, self.source.steps, 1, self.adders, shape.width, shape.signed)

    @property
    def cost(self) -> Resources:
        bits, terms = self.source.bits, sum(self._terms)
        masks = terms * ceil(len(self.by_beat) / 64) if len(self.by_beat) > 1 else 0
        return Resources(lut=terms * (bits + 1) + masks + 10, ff=terms * (1.5 * bits + 1) + 10)


class PopulationSums(wiring.Component):
    """Adds up the elements of a beat that belong to one output, in `design.adders` adders.

    Output n is element n modulo that of `o`, `design.latency` cycles later. Nothing stalls.
    """

    def __init__(self, design: Populations) -> None:
        source = design.source
        one_of((len(design.members),), channels=source.channels)
        must_divide(source.channels, "channels", group=source.group)
        self._design = design
        super().__init__({"i": In(flow(source.payload)), "o": Out(flow(design.result.payload))})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        design, source = self._design, self._design.source
        group, _ = nest(m, self.i.valid, group=source.loops[2], step=source.steps)
        for adder in range(design.adders):
            terms: list[Value] = []
            for element, mask in enumerate(design.masks(adder).T.tolist()):
                if any(mask):
                    term = Mux(lookup(mask, group.index, 1), self.i.p[0][element], 0)
                    terms.append(registered(m, term, name=f"adder{adder}_term{element}"))
            for level in range(1, design.latency):
                sums = [
                    sum(terms[at + 1 : at + TERMS_A_CYCLE], terms[at])
                    for at in range(0, len(terms), TERMS_A_CYCLE)
                ]
                terms = [
                    registered(m, each, name=f"adder{adder}_level{level}_sum{at}")
                    for at, each in enumerate(sums)
                ]
            m.d.comb += self.o.p[0][adder].eq(terms[0] if terms else Const(0))
        valid = strobe_after(m, self.i.valid, design.latency, name="under_way")
        m.d.comb += self.o.valid.eq(valid)
        return m
