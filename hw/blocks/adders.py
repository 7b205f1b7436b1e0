"""Sums of single bits with constant weights, by distributed arithmetic.

Five bits address a table of their partial sums, which shares its LUTs with the adder that takes
it; a sixth enters as that adder's carry. Weights of 1 thus cost half a LUT each, and zeros nothing.
Tables are chained, and the chains meet in a tree.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import ceil

from amaranth.hdl import Cat, Const, Module, Signal, Value

from pyrospike.boards.resources import Resources
from pyrospike.hw.blocks.logic import add_fused, lookup, registered

TABLE_INPUTS = 5
ADDERS_PER_CYCLE = 2

Term = tuple[int, int]  # the weight's magnitude; the input's index, complemented if negative


@dataclass(frozen=True)
class Table:
    """Adds its terms, all multiples of 2**shift, and a carry of exactly 2**shift."""

    terms: tuple[Term, ...]
    shift: int
    carry: Term | None

    @property
    def width(self) -> int:
        return (sum(size for size, _ in self.terms) >> self.shift).bit_length()

    @property
    def reach(self) -> int:
        return sum(size for size, _ in self.terms) + (self.carry[0] if self.carry else 0)


def _tables(weights: Sequence[int]) -> list[Table]:
    """Group weights that share trailing zeros, filling each table's width as far as it goes."""
    by_shift: dict[int, list[Term]] = {}
    for index, weight in enumerate(weights):
        if weight:
            shift = (weight & -weight).bit_length() - 1
            by_shift.setdefault(shift, []).append((abs(weight), index if weight > 0 else ~index))
    tables: list[Table] = []
    left: list[Term] = []
    for shift in sorted(by_shift, reverse=True):
        left = sorted(left + by_shift[shift])
        while len(left) >= (1 if shift == min(by_shift) else TABLE_INPUTS):
            carry = left.pop(0) if left[0][0] == 1 << shift and len(left) > 1 else None
            terms, left = left[:TABLE_INPUTS], left[TABLE_INPUTS:]
            total = sum(size for size, _ in terms)
            spare = (1 << total.bit_length()) - 1 - total
            for at, (size, _) in enumerate(terms):
                if left and 0 < left[-1][0] - size <= spare:
                    spare -= left[-1][0] - size
                    left.insert(0, terms[at])
                    terms[at] = left.pop()
            left.sort()
            tables.append(Table(tuple(terms), shift, carry))
    return tables[::-1]


def tree_depth(count: int) -> int:
    return max(count - 1, 0).bit_length()


def add_tree(m: Module, terms: list[tuple[Value, int]], cycles: int) -> Value:
    """The sum of unsigned terms, each given with its greatest value, after `cycles` registers."""
    for _ in range(cycles):
        pairs, terms = [terms[at : at + 2] for at in range(0, len(terms), 2)], []
        for pair in pairs:
            reach = sum(most for _, most in pair)
            total = pair[0][0] + pair[1][0] if len(pair) == 2 else pair[0][0]
            terms.append((registered(m, total[: reach.bit_length()], name="sum"), reach))
    return terms[0][0] if terms else Const(0, 1)


class WeightedSum:
    """One sum's structure. Its value is the true sum minus `least`, so it is never negative."""

    def __init__(self, weights: Iterable[int], chain_cycles: int) -> None:
        weights = [int(weight) for weight in weights]
        self.least = sum(weight for weight in weights if weight < 0)
        self.reach = sum(map(abs, weights))
        tables = _tables(weights)
        count = ceil(len(tables) / (chain_cycles * ADDERS_PER_CYCLE))
        self._chains = [
            tables[len(tables) * at // count : len(tables) * (at + 1) // count]
            for at in range(count)
        ]
        self._chain_cycles = ceil(max(map(len, self._chains), default=0) / ADDERS_PER_CYCLE)
        self.latency = self._chain_cycles + tree_depth(count)

    def _schedule(self, chain: list[Table]) -> list[list[Table]]:
        return [chain[at : at + ADDERS_PER_CYCLE] for at in range(0, len(chain), ADDERS_PER_CYCLE)]

    @cached_property
    def cost(self) -> Resources:
        """Without the registers that delay the inputs, which sums may share."""
        luts = ffs = 0
        reaches = []
        for chain in self._chains:
            reach = 0
            for tables in self._schedule(chain):
                reach += sum(table.reach for table in tables)
                luts += sum(table.width for table in tables)
                ffs += reach.bit_length() - chain[0].shift
            reaches.append((reach, chain[0].shift))
        while len(reaches) > 1:
            pairs, reaches = [reaches[at : at + 2] for at in range(0, len(reaches), 2)], []
            for pair in pairs:
                sizes, shifts = zip(*pair, strict=True)
                luts += max(min(sizes).bit_length() - max(shifts), 0) if len(pair) == 2 else 0
                ffs += sum(sizes).bit_length() - min(shifts)
                reaches.append((sum(sizes), min(shifts)))
        return Resources(lut=luts, ff=ffs)

    @property
    def skew(self) -> int:
        """How many cycles the last inputs wait for their table."""
        return max(self._chain_cycles - 1, 0)

    def build(self, m: Module, bit: Callable[[int, int], Value], latency: int) -> Value:
        """The sum, `latency` cycles late. `bit(index, cycles)` is an input, delayed."""
        ends = []
        for chain in self._chains:
            schedule = self._schedule(chain)
            total, reach = Const(0, 0), 0
            for cycle, tables in enumerate(schedule, self._chain_cycles - len(schedule)):
                for table in tables:
                    total = _add_table(m, total, reach, table, lambda at, c=cycle: bit(at, c))
                    reach += table.reach
                total = registered(m, total, name="chain")
            ends.append((total, reach))
        return add_tree(m, ends, latency - self._chain_cycles)


def _add_table(
    m: Module, total: Value, reach: int, table: Table, bit: Callable[..., Value]
) -> Value:
    terms, carry = table.terms, table.carry
    if carry and not reach:  # a chain's first table has its LUTs to itself, so it takes six inputs
        terms, carry = (*terms, carry), None
    sums = [0]
    for size, index in terms:
        added = [so_far + (size >> table.shift) for so_far in sums]
        sums = sums + added if index >= 0 else added + sums
    address = Cat(bit(max(index, ~index)) for _, index in terms)
    partial = lookup(sums, address, max(sums).bit_length())
    width = (reach + table.reach).bit_length()
    low = Cat(total, Const(0, table.shift))[: table.shift]
    if reach >> table.shift or carry:
        carry_in = 0 if not carry else bit(carry[1]) if carry[1] >= 0 else ~bit(~carry[1])
        partial = add_fused(total[table.shift :], partial, carry_in, width - table.shift)
    result = Signal(width, name="partial")
    m.d.comb += result.eq(Cat(low, partial))
    return result


class Skew:
    """Delayed copies of a value, made once however many sums ask for them."""

    def __init__(self, m: Module, value: Value) -> None:
        self._m, self._copies = m, [Value.cast(value)]

    def bit(self, index: int, cycles: int) -> Value:
        while len(self._copies) <= cycles:
            self._copies.append(registered(self._m, self._copies[-1], name="skewed"))
        return self._copies[cycles][index]
