"""Products with a constant, such as a neuron's decay, and what is added in the same cycle."""

from collections.abc import Sequence
from functools import reduce
from operator import and_, or_

from amaranth.hdl import Cat, Const, Mux, Value

from pyrospike.boards.device import Device
from pyrospike.common.arrays import Ints
from pyrospike.hw.blocks.adders import signed_digits
from pyrospike.hw.blocks.logic import lookup, pairs, shape_of


def _powers(factors: Sequence[int]) -> tuple[list[int], list[int]]:
    """Channels that take turns with different factors switch their plain binary digits."""
    if len(set(factors)) == 1:
        digits = signed_digits(factors[0])
        added = [power for power, subtracts in digits if not subtracts]
        return added, [power for power, subtracts in digits if subtracts]
    powers = range(max(factors).bit_length())
    return [power for power in powers if any(each >> power & 1 for each in factors)], []


def term_count(factors: Sequence[int]) -> int:
    return sum(map(len, _powers(factors)))


def _tree(terms: Sequence[Value]) -> Value:
    while len(terms) > 1:
        terms = [sum(pair[1:], pair[0]) for pair in pairs(terms)]
    return terms[0]


def scaled(value: Value, factors: Sequence[int], group: Value, *addends: Value) -> Value:
    """`value` times `factors[group]`, plus the `addends`.

    It is one sum, so that synthesis needs only one carry chain for it.
    """
    added, subtracted = _powers(factors)
    terms = []
    for power in added:
        used = [each >> power & 1 for each in factors]
        always = len(set(factors)) == 1 or all(used)
        part = value if always else Mux(lookup(used, group, 1), value, 0)
        terms.append(part.shift_left(power))
    total = _tree([*terms, *addends] or [Const(0, 1).as_signed()])
    if subtracted:
        total -= _tree([value.shift_left(power) for power in subtracted])
    return total


def times(value: Value, factors: Sequence[int], group: Value) -> Value:
    """`value` times `factors[group]`, which may be negative."""
    added, subtracted = _by_sign(factors)
    total = scaled(value, added, group)
    return total - scaled(value, subtracted, group) if any(subtracted) else total


def _by_sign(factors: Sequence[int]) -> tuple[list[int], list[int]]:
    return [max(each, 0) for each in factors], [max(-each, 0) for each in factors]


def product_terms(factors: Ints, group: int) -> float:
    """How many terms `times` adds, on average over the `group` channels of a beat."""
    served = (factors[channel::group].tolist() for channel in range(group))
    return sum(term_count(part) for each in served for part in _by_sign(each)) / group


def product_luts(factors: Ints, group: int, bits: float, device: Device) -> float:
    """Of `times`, with what it is added to, on average over the `group` channels of a beat."""
    luts = 0.0
    for channel in range(group):
        for served in _by_sign(factors[channel::group].tolist()):
            switched = (reduce(or_, served) ^ reduce(and_, served)).bit_count()
            luts += switched * device.switched_term_luts
            luts += (term_count(served) - switched) * device.term_luts
    return luts * bits / group


def constant_of(values: Sequence[int], group: Value) -> Value:
    """`values[group]`, which may be negative."""
    shape = shape_of(min(values), max(values))
    if len(set(values)) == 1:
        return Const(values[0], shape)
    bits = lookup(values, group, shape.width)
    return bits.as_signed() if shape.signed else bits


def sign_extended(value: Value, width: int) -> Value:
    return Cat(value, value[-1].replicate(width))[:width]
