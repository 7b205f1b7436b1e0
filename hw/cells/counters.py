"""Cells that count set bits.

Two LUTs and two positions of a carry chain count six bits and the chain's carry. That leaves two
bits fewer for each LUT, which nothing else in a slice betters.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from amaranth.hdl import Cat, Module, Value

from pyrospike.boards.device import Device
from pyrospike.boards.resources import Resources
from pyrospike.hw.cells.cell import Cell, Ports
from pyrospike.hw.cells.slices import PINS, Position, chain, count, lut, pins_inverted, two_chains
from pyrospike.hw.checks import at_most

ONES, FOURS = 7, 6  # how many bits a counter takes of each worth
TABLED = 5  # of which so many may be inverted; the others go to the carry chain as they are
FULL_ADDER_BITS, TABLE_BITS = 3, 6  # of the counters without a carry chain
_GROUPS = (("ones", ONES), ("fours", FOURS))

Counter = tuple[int, ...]  # how many of its ones are inverted, then of its fours if it has any


def _set_bits(bits: Value, inverted: int) -> Value:
    literals = [~bit if at < inverted else bit for at, bit in enumerate(bits)]
    return sum(literals[1:], literals[0])


def _in_words(port: str, inverted: int) -> str:
    return f"the set bits of `{port}`" + (f", its lowest {inverted} inverted" if inverted else "")


def counter_bits(counter: Counter) -> int:
    return 2 * len(counter) + 1


@dataclass(frozen=True)
class FullAdder(Cell):
    inverted: int

    name = "count3"
    sum_bits = 2

    @property
    def inputs(self) -> dict[str, int]:
        return {"ones": FULL_ADDER_BITS}

    def describe(self) -> str:
        return f"Counts {_in_words('ones', self.inverted)}."

    def cost(self, device: Device) -> Resources:
        return Resources(lut=1 if device.maps_cells else 2)

    def portable(self, m: Module, ports: Ports) -> Value:
        return _set_bits(ports["ones"], self.inverted)

    def mapped(self, m: Module, ports: Ports, device: Device) -> Value:
        ones, twos, _ = count(pins_inverted(FULL_ADDER_BITS, self.inverted))
        return Cat(lut(m, "lut", list(ports["ones"]), ones, twos))


@dataclass(frozen=True)
class TableCounter(Cell):
    """For a device that is short of carry chains. It saves half as many bits for each LUT."""

    inverted: int

    name = "count6"
    sum_bits = 3

    @property
    def inputs(self) -> dict[str, int]:
        return {"ones": TABLE_BITS}

    def describe(self) -> str:
        return f"Counts {_in_words('ones', self.inverted)}."

    def cost(self, device: Device) -> Resources:
        return Resources(lut=self.sum_bits)

    def portable(self, m: Module, ports: Ports) -> Value:
        return _set_bits(ports["ones"], self.inverted)[: self.sum_bits]

    def mapped(self, m: Module, ports: Ports, device: Device) -> Value:
        bits, tables = list(ports["ones"]), count(pins_inverted(TABLE_BITS, self.inverted))
        return Cat(lut(m, f"bit{at}", bits, table, table)[0] for at, table in enumerate(tables))


@dataclass(frozen=True)
class Counters(Cell):
    """Those that share the carry chain of one slice: one in a CARRY4, two in a CARRY8."""

    counters: tuple[Counter, ...]

    def __post_init__(self) -> None:
        at_most(2, counters=len(self.counters))
        at_most(TABLED, inverted=max(map(max, self.counters)))

    def _ports(self, number: int) -> list[str]:
        suffix = str(number) if len(self.counters) > 1 else ""
        return [port + suffix for port, _ in _GROUPS[: len(self.counters[number])]]

    @property
    def name(self) -> str:
        return "count" + "and".join(str(ONES + FOURS * (len(each) - 1)) for each in self.counters)

    @property
    def inputs(self) -> dict[str, int]:
        return {
            port: width
            for number in range(len(self.counters))
            for port, (_, width) in zip(self._ports(number), _GROUPS, strict=False)
        }

    @property
    def sum_bits(self) -> int:
        return sum(map(counter_bits, self.counters))

    def describe(self) -> str:
        sentences, at = [], 0
        for number, counter in enumerate(self.counters):
            counted = ", and four times ".join(map(_in_words, self._ports(number), counter))
            top = at + counter_bits(counter) - 1
            sentences.append(f"Bits {at} to {top} of `sum` count {counted}.")
            at = top + 1
        return " ".join(sentences)

    def cost(self, device: Device) -> Resources:
        groups = sum(map(len, self.counters))
        if device.maps_cells:
            return Resources(lut=2 * groups, carry4=1)
        return Resources(lut=8 * groups)

    def portable(self, m: Module, ports: Ports) -> Value:
        results = []
        for number, counter in enumerate(self.counters):
            ones, *fours = map(_set_bits, (ports[name] for name in self._ports(number)), counter)
            total = ones + fours[0].shift_left(2) if fours else ones
            results.append(total[: counter_bits(counter)])
        return Cat(results)

    def mapped(self, m: Module, ports: Ports, device: Device) -> Value:
        chains, carries = list[Sequence[Position]](), []
        for number, counter in enumerate(self.counters):
            names, positions = self._ports(number), []
            for name, inverted in zip(names, counter, strict=True):
                positions += _six_bits(m, name, list(ports[name]), inverted)
            chains.append(positions)
            carries.append(ports[names[0]][-1])
        if len(chains) == 1:
            return chain(m, chains[0], carries[0], device)
        return Cat(two_chains(m, chains, carries))


def _six_bits(m: Module, name: str, bits: list[Value], inverted: int) -> list[Position]:
    """The lower position adds the sixth bit to the parity of five, and the upper half their count.

    Both generate from O5, which leaves the slice's bypass input free for the carry.
    """
    ones, twos, fours = count(pins_inverted(TABLED, inverted))
    return [
        Position(*lut(m, f"{name}_low", bits[: TABLED + 1], ones ^ PINS[TABLED], ones)),
        Position(*lut(m, f"{name}_high", bits[:TABLED], twos, fours)),
    ]
