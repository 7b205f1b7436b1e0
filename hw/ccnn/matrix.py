"""A matrix times a vector, folded onto as many multipliers as the plan allows.

The first drive, the coupled steps and both linear layers are all this one block.
"""

from collections.abc import Sequence
from itertools import pairwise
from math import ceil

import numpy as np
from amaranth.hdl import Const, Module, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from pyrospike.boards.device import Device
from pyrospike.boards.resources import Resources
from pyrospike.common.arrays import Ints
from pyrospike.graph.ccnn.layer import Affine, Range
from pyrospike.hw.blocks.logic import (
    OWN_COPY,
    flow,
    index_bits,
    registered,
    select,
    shape_of,
    strobe_after,
)
from pyrospike.hw.blocks.loops import Loop, nest, started
from pyrospike.hw.ccnn.arithmetic import (
    AdderTree,
    bits,
    fitted,
    hull,
    multiplied,
    multiplier_cost,
    product_range,
)
from pyrospike.hw.ccnn.table import ConstantTable
from pyrospike.hw.cells.accumulator import Accumulator
from pyrospike.hw.cells.cell import place
from pyrospike.hw.checks import at_least
from pyrospike.hw.layout import Axis


class MatrixDesign:
    """An `Affine` whose weights [slot, output, operand] may change from slot to slot.

    Operands within `operands` must give results within `results`; nothing overflows then. Weights
    that are always zero cost nothing, and only the `live` operands, which have others, get ports.
    """

    def __init__(
        self,
        affine: Affine,
        weights: Ints,
        operands: Sequence[Range],
        results: Sequence[Range],
        device: Device,
        *,
        passes: int = 1,
        groups: int = 1,
        summed: bool = False,
    ) -> None:
        at_least(1, passes=passes, groups=groups)
        if weights.shape[1:] != (len(results), len(operands)):
            raise ValueError(f"weights of shape {weights.shape} do not fit the ranges given")
        self.device, self.shift, self.slots = device, affine.shift, len(weights)
        self.live = live = np.flatnonzero(weights.any(axis=(0, 1))).tolist() or [0]
        self.summed, self.operands = summed, [operands[at] for at in live]
        columns = ceil(len(live) / passes)
        self.units = ceil(len(results) / groups)
        self.passes, self.groups = ceil(len(live) / columns), ceil(len(results) / self.units)
        self.cycles = self.passes * self.groups
        self.terms = self.passes * self.slots if summed else self.passes
        self.accumulates = self.terms * self.groups > 1

        # A column of multipliers takes another operand in each pass.
        self.columns = [range(at, len(live), columns) for at in range(columns)]
        self.column_ranges = [hull(self.operands[at::columns]) for at in range(columns)]
        spare_outputs = self.groups * self.units - len(results)
        table = (
            np.pad(weights[:, :, live], [(0, 0), (0, spare_outputs), (0, -len(live) % columns)])
            .reshape(self.slots, self.groups, self.units, self.passes, columns)
            .transpose(0, 3, 1, 2, 4)
            .reshape(-1, self.units, columns)
        )
        used = np.count_nonzero(table, axis=0) > 0
        self.used_columns = [np.flatnonzero(row).tolist() for row in used]  # by unit
        self.multipliers = int(used.sum())
        self.copies = device.far_apart(self.multipliers)
        self.weights = ConstantTable(table[:, used], device, far_apart=self.copies)
        self._spans = np.stack([table.min(axis=0), table.max(axis=0)], axis=2).tolist()
        self.bias = np.pad(affine.bias, (0, spare_outputs)).reshape(self.groups, self.units)
        self.results = [hull(results[unit :: self.units]) for unit in range(self.units)]
        self.payload = Axis("unit", shape_of(*hull(results)), self.units)
        self.trees = [self._tree(unit) for unit in range(self.units)]
        self.depth = max(tree.depth for tree in self.trees)
        self.choice_cycles = 1 if self.passes > 1 or self.copies else 0
        self.latency = self.choice_cycles + self.cycles + 1 + self.depth
        if self.accumulates:
            self.latency += 1

    def _factors(self, unit: int) -> list[tuple[Range, Range]]:
        spans = self._spans[unit]
        return [(self.column_ranges[at], Range(*spans[at])) for at in self.used_columns[unit]]

    def _tree(self, unit: int) -> AdderTree:
        bias = int(self.bias[0, unit])
        products = [product_range(*factors) for factors in self._factors(unit)]
        terms = products if self.accumulates else [Range(bias, bias), *products]
        return AdderTree(tuple(terms or [Range(0, 0)]))

    def is_constant(self, unit: int) -> bool:
        return not self.used_columns[unit] and self.groups == 1

    @property
    def cost(self) -> Resources:
        device = self.device
        counters = index_bits(self.slots * self.cycles) + index_bits(self.cycles)
        if self.summed:
            counters += index_bits(self.terms)
        total = self.weights.cost + Resources(lut=6 + 2 * counters, ff=counters + self.depth + 4)
        for column, span in zip(self.columns, self.column_ranges, strict=True):
            total += Resources(lut=ceil((len(column) - 1) / device.choices_per_lut) * bits(span))
        if self.accumulates:
            total += ConstantTable(self.bias, device).cost
        for unit, tree in enumerate(self.trees):
            if self.is_constant(unit):
                continue
            total = sum((multiplier_cost(*each, device) for each in self._factors(unit)), total)
            total += tree.cost(self.depth, device)
            if self.copies:
                total += Resources(ff=sum(bits(operand) for operand, _ in self._factors(unit)))
            if self.accumulates:
                width = bits(self.results[unit]) + self.shift
                total += Accumulator(width).cost(device) + Resources(ff=width)
                total += device.delay_cost(self.groups - 1) * width
        return total

    def place(
        self, m: Module, name: str, start: Value, operands: Sequence[Value]
    ) -> tuple[Value, list[Value]]:
        """Add a `Matrix`. Returns its strobe, and each unit's result in the bits that it needs."""
        m.submodules[name] = matrix = Matrix(self)
        m.d.comb += matrix.start.eq(start)
        m.d.comb += [matrix.operands[port].eq(operands[at]) for port, at in enumerate(self.live)]
        results = zip(matrix.o.p, self.results, strict=True)
        return matrix.o.valid, [fitted(m, result, span) for result, span in results]


class Matrix(wiring.Component):
    """Weighted sums of `operands`, each plus a bias and shifted right by `design.shift` bits.

    It has `design.units` units, and `design.multipliers` multipliers in all. A unit works out
    `design.groups` sums, and takes the operands in `design.passes` turns. The weights repeat after
    `design.slots` slots.

    `start` begins a slot, whose operands must then be valid for `design.cycles` cycles; slots may
    follow without a gap. Each unit gives one sum a cycle, the last `design.latency` cycles after
    `start`.

    If `design.summed`, the sums run over all slots of a sample, so only the last slot gives any.
    """

    def __init__(self, design: MatrixDesign) -> None:
        self._design = design
        operands = Axis("operand", shape_of(*hull(design.operands)), len(design.operands))
        super().__init__({"start": In(1), "operands": In(operands), "o": Out(flow(design.payload))})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        design, busy = self._design, Signal()
        running = strobe_after(m, self.start, design.choice_cycles, name="choosing") | busy
        turn, _ = nest(m, running, turn=design.passes, group=design.groups)
        m.d.sync += busy.eq(running & ~turn.wraps)
        weights = iter(self._weights(m, running))
        chosen = []
        for at, (column, span) in enumerate(zip(design.columns, design.column_ranges, strict=True)):
            operand = select([fitted(m, self.operands[each], span) for each in column], turn.index)
            shared_cycles = 0 if design.copies else design.choice_cycles
            chosen.append(registered(m, operand, shared_cycles, name=f"operand{at}"))

        sums = []
        for unit, tree in enumerate(design.trees):
            terms = [] if design.accumulates else [Const(int(design.bias[0, unit]))]
            for at in design.used_columns[unit]:
                span, name = tree.terms[len(terms)], f"unit{unit}_product{at}"
                operand = chosen[at]
                if design.copies:
                    operand = registered(m, operand, name=f"unit{unit}_operand{at}", attrs=OWN_COPY)
                terms.append(multiplied(m, operand, next(weights), span, design.device, name))
            sums.append(tree.build(m, terms or [Const(0)], design.depth, f"unit{unit}"))

        almost = strobe_after(m, running, 1 + design.depth, name="summing")
        valid = strobe_after(m, almost, 1, name="summed")
        if design.accumulates:
            valid, sums = self._accumulate(m, almost, valid, sums)
        m.d.comb += self.o.valid.eq(valid)
        for unit, (total, span) in enumerate(zip(sums, design.results, strict=True)):
            whole = Const(int(design.bias[0, unit])) if design.is_constant(unit) else total
            m.d.comb += self.o.p[unit].eq(fitted(m, whole >> design.shift, span))
        return m

    def _weights(self, m: Module, running: Value) -> list[Value]:
        design = self._design
        names = [
            f"unit{unit}_weight{at}" for unit, used in enumerate(design.used_columns) for at in used
        ]
        address = Loop(m, "address", design.slots * design.cycles, running)
        return design.weights.follow(m, address, "weights", names)

    def _accumulate(
        self, m: Module, almost: Value, valid: Value, sums: list[Value]
    ) -> tuple[Value, list[Value]]:
        """Each unit's running totals, one for each group, go round a ring of registers. `almost`
        comes a cycle before the `valid` sums."""
        design, under_way = self._design, Const(0)
        term, group = nest(m, almost, term=design.terms, bias_group=design.groups)
        if design.terms > 1:
            begun = started(m, term, group.wraps, 1, name="past_first_term")
            under_way = registered(m, begun, name="under_way")
        names = [f"unit{unit}_bias" for unit in range(design.units)]
        biases = ConstantTable(design.bias, design.device).follow(m, group, "biases", names)
        totals = []
        for unit, span in enumerate(design.results):
            width = bits(span) + design.shift
            ring = [
                Signal(width, name=f"unit{unit}_total{at}", reset_less=True)
                for at in range(design.groups)
            ]
            # Partial totals may wrap: the final one fits, so it is right modulo 2**width.
            modular = Range(0, (1 << width) - 1)
            addend, bias = (fitted(m, each[unit], modular) for each in (sums, biases))
            so_far = ring[-1] if design.terms > 1 else Const(0, width)
            ports = {"term": addend, "start": bias, "so_far": so_far, "later": under_way}
            total = place(m, f"unit{unit}_adder", Accumulator(width), ports)
            with m.If(valid):
                m.d.sync += ring[0].eq(total)
                m.d.sync += [later.eq(earlier) for earlier, later in pairwise(ring)]
            totals.append(ring[0])
        return strobe_after(m, almost & term.last, 2, name="finishing"), totals
