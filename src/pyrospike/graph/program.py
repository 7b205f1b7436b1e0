"""A formula as a list of steps, which Python and `hw/microphone/calculator.py` run alike.

It suits rules that are long but seldom needed, since one adder then does them all.
"""

from dataclasses import dataclass
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np

from pyrospike.common.arrays import Ints
from pyrospike.graph.spiking.lanes import compiled

NUMBER_BITS, FRACTION = 48, 16  # a number that outgrows them wraps
ONE = 1 << FRACTION  # and true


class Opcode(IntEnum):
    ADD = 0
    SUBTRACT = 1
    MULTIPLY = 2  # and round down
    LESS = 3
    TAKE = 4  # the first operand plus the next number of the input
    RECALL = 5  # the first operand, or zero in the first run
    GIVE = 6  # the first operand is the run's output


class Instruction(NamedTuple):
    """All but the first are places in the memory."""

    operation: Opcode
    result: int
    first: int
    second: int


@dataclass(frozen=True)
class Program:
    steps: tuple[Instruction, ...]
    memory: tuple[int, ...]  # the constants, then zeros

    def count(self, operation: Opcode) -> int:
        return sum(step.operation == operation for step in self.steps)

    def run(self, inputs: Ints, memory: Ints) -> Ints:
        """An output for each row of `inputs`. `memory` starts as `self.memory`, and is moved on."""
        outputs = np.zeros(len(inputs), np.int64)
        compiled(_run)(np.array(self.steps), np.ascontiguousarray(inputs), memory, outputs)
        return outputs


def _run(steps: Any, inputs: Any, memory: Any, outputs: Any) -> None:
    spare = 64 - NUMBER_BITS
    for run in range(len(inputs)):
        taken = 0
        for operation, result, first, second in steps:
            a, b = memory[first], memory[second]
            if operation == Opcode.ADD.value:
                a += b
            elif operation == Opcode.SUBTRACT.value:
                a -= b
            elif operation == Opcode.MULTIPLY.value:
                a = a * b >> FRACTION
            elif operation == Opcode.LESS.value:
                a = ONE if a < b else 0
            elif operation == Opcode.TAKE.value:
                a += inputs[run, taken]
                taken += 1
            elif operation == Opcode.GIVE.value:
                outputs[run] = a
            memory[result] = a << spare >> spare


@dataclass(frozen=True, eq=False)
class Number:
    """A value of a formula. Python's operators add steps; `&`, `|` and `~` are for truths."""

    formula: "Formula"

    def __add__(self, other: "Operand") -> "Number":
        return self.formula.step(Opcode.ADD, self, other)

    def __sub__(self, other: "Operand") -> "Number":
        return self.formula.step(Opcode.SUBTRACT, self, other)

    def __mul__(self, other: "Operand") -> "Number":
        return self.formula.step(Opcode.MULTIPLY, self, other)

    def __lt__(self, other: "Operand") -> "Number":
        return self.formula.step(Opcode.LESS, self, other)

    def __gt__(self, other: "Operand") -> "Number":
        return self.formula.step(Opcode.LESS, other, self)

    def __and__(self, other: "Number") -> "Number":
        return self * other

    def __or__(self, other: "Number") -> "Number":
        return self + other > 0

    def __invert__(self) -> "Number":
        return self < 1

    def choose(self, if_true: "Operand", if_false: "Operand") -> "Number":
        difference = self.formula.step(Opcode.SUBTRACT, if_true, if_false)
        return self * difference + if_false

    def at_most(self, other: "Operand") -> "Number":
        return (self < other).choose(self, other)

    def at_least(self, other: "Operand") -> "Number":
        return (self > other).choose(self, other)


Operand = Number | float


class Formula:
    """Collects the steps of one run."""

    def __init__(self) -> None:
        self._steps: list[tuple[Opcode, Number, Number, Number]] = []
        self._constants: dict[int, Number] = {}
        self._stores: dict[Number, Number] = {}  # by the number that is recalled from each

    def step(self, operation: Opcode, first: Operand, second: Operand = 0) -> Number:
        self._steps.append((operation, Number(self), self._number(first), self._number(second)))
        return self._steps[-1][1]

    def take(self, plus: Operand = 0) -> Number:
        """The input's next whole number, over 2**FRACTION."""
        return self.step(Opcode.TAKE, plus)

    def recall(self) -> Number:
        """What `keep` put in its place in the run before. At first it is zero."""
        store = Number(self)
        recalled = self.step(Opcode.RECALL, store)
        self._stores[recalled] = store
        return recalled

    def keep(self, recalled: Number, value: Number) -> Number:
        zero = self._number(0)
        self._steps.append((Opcode.ADD, self._stores[recalled], value, zero))
        return value

    def giving(self, output: Number) -> Program:
        """Each value gets a place in the memory from its step until its last use."""
        self.step(Opcode.GIVE, output)
        lasting = [*self._constants.values(), *self._stores.values()]
        places = {number: at for at, number in enumerate(lasting)}
        last_uses = {each: at for at, (_, *numbers) in enumerate(self._steps) for each in numbers}
        steps, free, size = [], list[int](), len(lasting)
        for at, (operation, *numbers) in enumerate(self._steps):
            if numbers[0] not in places:
                places[numbers[0]] = free.pop() if free else size
                size = max(size, places[numbers[0]] + 1)
            steps.append(Instruction(operation, *(places[each] for each in numbers)))
            ended = {places[each] for each in numbers if last_uses[each] == at}
            free += sorted(place for place in ended if place >= len(lasting))
        return Program(tuple(steps), (*self._constants, *[0] * (size - len(self._constants))))

    def _number(self, operand: Operand) -> Number:
        if isinstance(operand, Number):
            return operand
        return self._constants.setdefault(round(operand * ONE), Number(self))
