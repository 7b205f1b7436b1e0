"""One position of a convolution, with its weights built into the logic."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
from amaranth.hdl import Cat, Const, Module, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from pyrospike.boards.device import Device
from pyrospike.boards.resources import Resources
from pyrospike.common.arrays import Ints
from pyrospike.hw.blocks.adders import WeightedSum
from pyrospike.hw.blocks.logic import registered, shape_of
from pyrospike.hw.cells.cell import place
from pyrospike.hw.cells.multiplier import SUM_BITS, WEIGHT_BITS, MultiplyAdd
from pyrospike.hw.checks import at_least
from pyrospike.hw.layout import Axis, bit_values

# DSPs on one cascade must lie in one column, and an XC7Z020's shortest columns hold 20.
LONGEST_CASCADE = 10
NARROW_BITS = 4  # inputs up to this wide are not worth a multiplier


@dataclass(frozen=True)
class _Cascade:
    """A row of DSPs. Several channels share it, their sums side by side in one word."""

    fields: list[tuple[int, int, int]]  # channel, first bit, width
    weights: list[int]
    start: int

    @property
    def taps(self) -> list[int]:
        return [tap for tap, weight in enumerate(self.weights) if weight]


def _digit_counts(weights: Ints) -> Ints:
    """How many signed powers of two make each channel's weights."""
    sizes = np.abs(weights.astype(np.int64))
    counts: Ints = np.bitwise_count(sizes ^ 3 * sizes).sum(axis=1, dtype=np.int64)
    return counts


class KernelDesign:
    """The structure of a `Kernel` for weights [channel, tap] and inputs of `bits` bits.

    Wide inputs are multiplied in DSPs while the budget of `dsps` lasts. Other channels, and all
    spikes, are summed bit by bit in LUTs, and in carry `chains` if those may be used. A channel's
    output is its sum minus `least[channel]`.
    """

    def __init__(
        self,
        weights: Ints,
        bits: int,
        is_signed: bool,
        dsps: int,
        device: Device,
        *,
        chains: bool = True,
        fused: int = 1,
    ) -> None:
        at_least(1, bits=bits, weights=weights.size)
        at_least(0, dsps=dsps)
        self._device = device
        self.taps, self.bits, self.signed = weights.shape[1], bits, is_signed
        bit_weights = (weights[:, :, np.newaxis] * bit_values(bits, is_signed)).reshape(
            len(weights), -1
        )
        self.least = np.minimum(bit_weights, 0).sum(axis=1)
        self.reach = np.abs(bit_weights).sum(axis=1)
        self.sum_bits = shape_of(0, int(self.reach.max())).width
        self.cascades = []
        for cascade in self._pack(weights) if bits > NARROW_BITS else []:
            if 0 < len(cascade.taps) <= dsps:
                dsps -= len(cascade.taps)
                self.cascades.append(cascade)
        in_dsps = {channel for cascade in self.cascades for channel, _, _ in cascade.fields}
        self.sums = {
            channel: WeightedSum(bit_weights[channel].tolist(), device, chains=chains, fused=fused)
            for channel in range(len(weights))
            if channel not in in_dsps
        }
        latencies = [total.latency for total in self.sums.values()]
        self.latency = max([1, *latencies, *([self.taps + 2] if self.cascades else [])])

    def _pack(self, weights: Ints) -> list[_Cascade]:
        cascades: list[_Cascade] = []
        weight_bits = min(self._device.multiplier_bits[0], WEIGHT_BITS)
        # The dearest in LUTs come first, as the DSPs may run out.
        for channel in np.argsort(-_digit_counts(weights), kind="stable").tolist():
            row = weights[channel].tolist()
            width, least = int(self.reach[channel]).bit_length(), int(self.least[channel])
            if cascades:
                last = cascades[-1]
                at = sum(bits for _, _, bits in last.fields)
                packed = [old + (new << at) for old, new in zip(last.weights, row, strict=True)]
                narrow = max(map(abs, packed)) < 1 << weight_bits - 1
                if narrow and at + width <= SUM_BITS:
                    fields = [*last.fields, (channel, at, width)]
                    cascades[-1] = _Cascade(fields, packed, last.start - (least << at))
                    continue
            cascades.append(_Cascade([(channel, 0, width)], row, -least))
        return cascades

    @cached_property
    def cost(self) -> Resources:
        total = sum((each.cost_within(self.latency) for each in self.sums.values()), Resources())
        for tap in {tap for cascade in self.cascades for tap in cascade.taps}:
            total += self._device.delay_cost(tap) * self.bits
        for cascade in self.cascades:
            each = Resources(dsp=1)
            if not self._device.dsp_absorbs:  # the product's register and the running sum
                width = sum(bits for _, _, bits in cascade.fields)
                each += Resources(ff=width) + self._device.adder_cost(width)
            total += each * len(cascade.taps)
        return total


def operand(m: Module, value: Value, is_signed: bool, name: str) -> Value:
    """A multiplier's input register. With a constant sign bit in sight, Amaranth would write an
    unsigned product that is too wide for one DSP."""
    extended = value if is_signed else Cat(value, Const(0, 1))
    return registered(m, extended.as_signed(), name=f"{name}_operand")


class Kernel(wiring.Component):
    """One position of a convolution, with its weights built into the logic: every channel's sum for
    one window, in every cycle, `design.latency` cycles late.

    `window` holds `design.taps` inputs of `design.bits` bits: from the lowest bits up, channels,
    then columns, then rows. Each sum is raised by a constant, so that none is negative, and is wide
    enough for any input. There is no state to reset.
    """

    def __init__(self, design: KernelDesign) -> None:
        self._design = design
        sums = Axis("channel", design.sum_bits, len(design.least))
        super().__init__({"window": In(design.taps * design.bits), "sums": Out(sums)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        design = self._design
        for channel, total in design.sums.items():
            value = total.build(m, self.window, design.latency, f"ch{channel}")
            m.d.comb += self.sums[channel].eq(value)
        taps = []
        for tap in range(design.taps if design.cascades else 0):
            value = registered(m, self.window.word_select(tap, design.bits), tap, name=f"tap{tap}")
            taps.append(value if design.signed else Cat(value, Const(0, 1)))
        for cascade in design.cascades:
            packed = self._multiply(m, cascade, taps)
            for channel, at, width in cascade.fields:
                m.d.comb += self.sums[channel].eq(packed[at : at + width])
        return m

    def _multiply(self, m: Module, cascade: _Cascade, taps: list[Value]) -> Value:
        channels = "_".join(f"ch{channel}" for channel, _, _ in cascade.fields)
        width = sum(bits for _, _, bits in cascade.fields)
        total: Value = Const(cascade.start, SUM_BITS)
        joined = 0  # DSPs on the cascade that reaches this tap
        for tap, (weight, following) in enumerate(pairwise([*cascade.weights, 0])):
            name = f"{channels}_tap{tap}"
            if weight:
                goes_on = following != 0 and joined + 1 < LONGEST_CASCADE
                cell = MultiplyAdd(weight, len(taps[tap]), joined > 0, goes_on)
                if not joined:
                    total = Cat(total[:width], Const(0, SUM_BITS - width))
                total = place(m, name, cell, {"x": taps[tap], "so_far": total})
                joined = joined + 1 if goes_on else 0
            elif tap > cascade.taps[0]:
                total = registered(m, total[:width], name=f"{name}_sum")
        late = self._design.latency - len(taps) - 2
        return registered(m, total[:width], late, name=f"{channels}_sum")
