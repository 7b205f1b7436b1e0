"""Rounding a state to the nearest of its levels, as snnTorch's `state_quant` does."""

import numpy as np
from amaranth.hdl import Const, Module, Mux, Value

from pyrospike.common.arrays import Ints
from pyrospike.hw.blocks.logic import index_bits, named, shape_of


def _spacing_bits(levels: Ints) -> int | None:
    """None unless the levels are evenly spaced, by a power of two."""
    spacing, *others = np.unique(np.diff(levels)).tolist()
    return None if others or spacing.bit_count() != 1 else int(spacing.bit_length() - 1)


def nearest_level_luts(levels: Ints, bits: int) -> float:
    if _spacing_bits(levels) is None:
        return 0.6 * bits * len(levels)
    return bits + 2 * index_bits(len(levels))


def nearest_level(m: Module, value: Value, levels: Ints, name: str) -> Value:
    """The lower of two that are as near. Uneven levels take a comparator each."""
    lowest, highest = int(levels[0]), int(levels[-1])
    shape = shape_of(min(lowest, -1), max(highest, 0))
    shift = _spacing_bits(levels)
    if shift is None:
        return named(m, _searched(value, levels.tolist()), f"{name}_snapped", shape)
    nearly_half, top = ((1 << shift) - 1) // 2, len(levels) - 1
    index = named(m, (value - (lowest - nearly_half)).shift_right(shift), f"{name}_level")
    inside = Mux(index < 0, 0, Mux(index > top, top, index))[: index_bits(len(levels))]
    return named(m, inside.shift_left(shift) + lowest, f"{name}_snapped", shape)


def _searched(value: Value, levels: list[int]) -> Value:
    if len(levels) == 1:
        return Const(levels[0])
    below, above = levels[: len(levels) // 2], levels[len(levels) // 2 :]
    border = (below[-1] + above[0]) // 2
    return Mux(value > border, _searched(value, above), _searched(value, below))
