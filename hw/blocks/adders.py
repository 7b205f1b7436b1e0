"""Sums of single bits with constant weights.

Each weight is split into signed powers of two, which puts its bit, or that bit inverted, into
columns of a heap. In every cycle counters replace seven bits of a column by three, until one adder
can take what is left. Zero weights cost nothing.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cache, cached_property
from typing import NamedTuple

from amaranth.hdl import Cat, Const, Module, Value

from pyrospike.boards.device import Device
from pyrospike.boards.resources import Resources
from pyrospike.hw.blocks.logic import KEPT, registered
from pyrospike.hw.cells.adder import MOST_TERMS, Adder, Operand
from pyrospike.hw.cells.cell import Cell, place
from pyrospike.hw.cells.counters import (
    FOURS,
    FULL_ADDER_BITS,
    ONES,
    TABLE_BITS,
    TABLED,
    Counters,
    FullAdder,
    TableCounter,
    counter_bits,
)
from pyrospike.hw.cells.slices import CHAIN_BITS

KEPT_CYCLES = 3  # that an early sum waits in flip-flops; any longer is worth a shift register
_INPUT = "input"


class _Bit(NamedTuple):
    source: str  # a step, or `_INPUT`
    at: int
    inverted: bool


_Port = list[_Bit | Const]


class _Column:
    """The bits of one worth, the oldest first."""

    def __init__(self) -> None:
        self._by_inversion: dict[bool, list[_Bit]] = {True: [], False: []}

    def __len__(self) -> int:
        return len(self._by_inversion[True]) + len(self._by_inversion[False])

    def bits(self) -> list[_Bit]:
        return self._by_inversion[True] + self._by_inversion[False]

    def add(self, bit: _Bit) -> None:
        self._by_inversion[bit.inverted].append(bit)

    def take(self, size: int, *, flipped: bool, tabled: int = TABLED) -> tuple[_Port, int] | None:
        """Removes the bits for a counter's port, and says how many of them it must invert. Those
        come first, and zeros fill up. None if too few are the right way round for the chain."""
        contrary, plain = self._by_inversion[not flipped], self._by_inversion[flipped]
        missing = max(size - len(self), 0)
        inverted = min(len(contrary), tabled, size)
        direct = size - missing - inverted
        if len(plain) < direct:
            return None
        zero = Const(1 if flipped else 0, 1)
        port = [*contrary[:inverted], *plain[:direct], *[zero] * missing]
        del contrary[:inverted], plain[:direct]
        return port, inverted


_Heap = list[_Column]


class _Step(NamedTuple):
    name: str
    cell: Cell
    ports: list[_Port]


class _Cycle(NamedTuple):
    steps: list[_Step]
    waiting: list[_Bit]  # that no step takes


class _Count(NamedTuple):
    """A counter before it has a slice. If `flipped`, it counts the clear bits."""

    columns: range  # of its outputs
    flipped: bool
    ports: list[_Port]
    inverted: tuple[int, ...]


def tree_depth(count: int) -> int:
    return max(count - 1, 0).bit_length()


@cache
def signed_digits(size: int) -> list[tuple[int, bool]]:
    """The fewest powers of two that make `size`: each one's column, and whether it subtracts."""
    if size <= 1:
        return [(0, False)] * size
    if size % 2 == 0:
        return [(column + 1, subtracts) for column, subtracts in signed_digits(size // 2)]
    return min(
        [(0, False), *signed_digits(size - 1)], [(0, True), *signed_digits(size + 1)], key=len
    )


def _next_height(tallest: int, ones: int) -> int:
    """Each cycle takes the heap one rung down Dadda's ladder: 79, 35, 15, 7 and 3, for counters of
    seven `ones`."""
    height = MOST_TERMS
    while (above := height // 3 * ones + height % 3) < tallest:
        height = above
    return height


def _without_chain(bits: _Column, column: int, size: int) -> tuple[Cell, _Count]:
    taken = bits.take(size, flipped=False, tabled=size)
    assert taken
    port, inverted = taken
    cell = FullAdder(inverted) if size == FULL_ADDER_BITS else TableCounter(inverted)
    return cell, _Count(range(column, column + cell.sum_bits), False, [port], (inverted,))


class WeightedSum:
    """One sum's structure. Its value is the true sum minus `least`, so it is never negative.

    Without `chains`, only its last adder takes a carry chain. `fused` rounds of counters share a
    cycle, for a sum in a loop, whose latency counts for more than its clock.
    """

    def __init__(
        self, weights: Iterable[int], device: Device, *, chains: bool = True, fused: int = 1
    ) -> None:
        weights, self._ones = list(weights), ONES if chains else TABLE_BITS
        self._device, self._cycles = device, list[_Cycle]()
        self.least = sum(weight for weight in weights if weight < 0)
        self._width = sum(map(abs, weights)).bit_length()
        heap = [_Column() for _ in range(self._width + 1)]
        constant = 0
        for at, weight in enumerate(weights):
            for column, subtracts in signed_digits(abs(weight)):
                heap[column].add(_Bit(_INPUT, at, (weight < 0) != subtracts))
                constant -= 1 << column if subtracts else 0
        constant %= 1 << self._width  # the sum fits, so it is right modulo that
        room = [MOST_TERMS - (constant >> column & 1) for column in range(self._width)]
        del heap[self._width :]
        while any(len(bits) > most for bits, most in zip(heap, room, strict=True)):
            self._count(heap, room)
        self._result = self._add([column.bits() for column in heap], constant)
        self._registered = range(len(self._cycles) - 1, -1, -fused)  # the rounds that end a cycle
        self.latency = len(self._registered) if self._width else 0

    def _count(self, heap: _Heap, room: list[int]) -> None:
        """One cycle's work: every full counter, since those pay best, and as few others as keep
        the columns on course for the adder."""
        height = _next_height(max(map(len, heap)), self._ones)
        chained, landing = list[_Count](), Counter[int]()
        cells: list[tuple[Cell, list[_Count]]] = []
        for column, bits in enumerate(heap):
            allowed = height if height > MOST_TERMS else room[column]
            while len(bits) >= FULL_ADDER_BITS:
                excess = len(bits) + landing[column] - allowed
                many = len(bits) >= self._ones or (excess > 2 and len(bits) >= TABLED)
                if many and self._ones == ONES:
                    chained.append(count := self._counter(heap, column))
                elif many or excess > 0:
                    size = TABLE_BITS if many else FULL_ADDER_BITS
                    cell, count = _without_chain(bits, column, size)
                    cells.append((cell, [count]))
                else:
                    break
                landing.update(count.columns)
        cycle = _Cycle([], [bit for column in heap for bit in column.bits()])
        in_a_slice = max(self._device.carry_bits // CHAIN_BITS, 1)
        for first in range(0, len(chained), in_a_slice):
            sharing = chained[first : first + in_a_slice]
            cells.append((Counters(tuple(each.inverted for each in sharing)), sharing))
        for cell, counts in cells:
            name = f"cycle{len(self._cycles)}_counter{len(cycle.steps)}"
            cycle.steps.append(_Step(name, cell, [port for each in counts for port in each.ports]))
            outputs = [(column, count.flipped) for count in counts for column in count.columns]
            for at, (column, flipped) in enumerate(outputs):
                if column < len(heap):
                    heap[column].add(_Bit(name, at, flipped))
        self._cycles.append(cycle)

    def _counter(self, heap: _Heap, column: int) -> _Count:
        flipped, ones = False, heap[column].take(ONES, flipped=False)
        if ones is None:
            flipped, ones = True, heap[column].take(ONES, flipped=True)
        assert ones
        groups, above = [ones], heap[column + 2] if column + 2 < len(heap) else _Column()
        if self._device.maps_cells and len(above) >= FOURS:
            groups += filter(None, [above.take(FOURS, flipped=flipped)])
        ports, inverted = zip(*groups, strict=True)
        return _Count(range(column, column + counter_bits(inverted)), flipped, [*ports], inverted)

    def _add(self, heap: list[list[_Bit]], constant: int) -> _Port:
        """The last cycle, and the bits of its result. Low columns of one bit pass the adder by."""
        cycle, result = _Cycle([], []), _Port()
        self._cycles.append(cycle)
        for bits in heap:
            if len(bits) > 1 or (bits and bits[0].inverted) or constant & 1:
                break
            cycle.waiting.extend(bits)
            result.append(bits[0] if bits else Const(0, 1))
            constant >>= 1
        if not (heap := heap[len(result) :]):
            return result
        operands, ports = [], list[_Port]()
        for row in range(max(map(len, heap))):
            found = {column: bits[row] for column, bits in enumerate(heap) if row < len(bits)}
            inverted = sum(1 << column for column, bit in found.items() if bit.inverted)
            operands.append(Operand(sum(1 << column for column in found), inverted))
            ports.append([found.get(column, Const(0, 1)) for column in range(max(found) + 1)])
        cycle.steps.append(_Step("adder", Adder(len(heap), tuple(operands), (constant,)), ports))
        return result + [_Bit("adder", at, False) for at in range(len(heap))]

    @cached_property
    def cost(self) -> Resources:
        cells = Counter(step.cell for cycle in self._cycles for step in cycle.steps)
        ends = [self._cycles[number] for number in self._registered]
        results = sum(step.cell.sum_bits for cycle in ends for step in cycle.steps)
        total = Resources(ff=results + sum(len(cycle.waiting) for cycle in ends))
        for cell, count in cells.items():
            total += cell.cost(self._device) * count
        return total

    def cost_within(self, latency: int) -> Resources:
        early = latency - self.latency
        delay = Resources(ff=early) if early <= KEPT_CYCLES else self._device.delay_cost(early)
        return self.cost + delay * self._width

    def build(self, m: Module, inputs: Value, latency: int, name: str) -> Value:
        """The sum, `latency` cycles after its inputs."""
        if not self._width:
            return Const(0, 1)
        sources, waited = {_INPUT: inputs}, dict[_Bit, Value]()

        def wires(port: Sequence[_Bit | Const]) -> Value:
            return Cat(
                waited.get(bit, sources[bit.source][bit.at]) if isinstance(bit, _Bit) else bit
                for bit in port
            )

        for number, (steps, waiting) in enumerate(self._cycles):
            cycles = 1 if number in self._registered else 0
            for step in steps:
                label = f"{name}_{step.name}"
                ports = dict(zip(step.cell.inputs, map(wires, step.ports), strict=True))
                total = place(m, label, step.cell, ports)
                sources[step.name] = registered(
                    m, total, cycles, name=f"{label}_result", attrs=KEPT
                )
            if waiting and cycles:
                label = f"{name}_cycle{number}_waiting"
                held = registered(m, wires(waiting), name=label, attrs=KEPT)
                waited = dict(zip(waiting, held, strict=True))
        early = latency - self.latency
        attrs = KEPT if early <= KEPT_CYCLES else None
        return registered(m, wires(self._result), early, name=f"{name}_early", attrs=attrs)


class Skew:
    """Delayed copies of a value, made once however many sums ask for them."""

    def __init__(self, m: Module, value: Value, *, name: str) -> None:
        self._m, self._name, self._copies = m, name, [Value.cast(value)]

    def after(self, cycles: int) -> Value:
        while len(self._copies) <= cycles:
            name = f"{self._name}_d{len(self._copies)}"
            self._copies.append(registered(self._m, self._copies[-1], name=name))
        return self._copies[cycles]
