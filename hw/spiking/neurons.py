"""Leaky integrate-and-fire neurons, one step a beat."""

from dataclasses import dataclass, replace
from functools import cached_property
from math import ceil

import numpy as np
from amaranth.hdl import Cat, Const, Module, Mux, Signal, Value, signed
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from pyrospike.boards.resources import Resources
from pyrospike.hw.blocks.logic import add_fused, flow, lookup, registered, shape_of, strobe_after
from pyrospike.hw.blocks.loops import Loop, nest, started
from pyrospike.hw.layout import Layout
from pyrospike.model.arrays import Ints
from pyrospike.quantize.spiking.layer import Decay, Neuron


def _signed_bits(least: Ints, most: Ints) -> Ints:
    ends = zip(least.tolist(), most.tolist(), strict=True)
    return np.array([shape_of(min(low, -1), max(high, 1)).width for low, high in ends])


@dataclass(frozen=True)
class NeuronDesign:
    """Neurons whose current is `offset` plus an input from 0 to `reach`, by channel.

    A neuron stores its membrane less the least value that fires. Its sign bit is then the
    comparator, and offset, threshold and rounding become one constant for each situation.
    """

    neuron: Neuron
    threshold: Ints
    offset: Ints
    reach: Ints
    steps: int
    gives_membranes: bool = False

    def by_channel(self, decay: Decay) -> Ints:
        return np.broadcast_to(decay, self.threshold.shape)

    @property
    def firing(self) -> Ints:
        return (self.threshold << self.neuron.fraction) + (self.neuron.fire == ">")

    @cached_property
    def drive(self) -> tuple[Ints, Ints]:
        """The least and greatest current that reaches the membrane, with fraction bits."""
        neuron = self.neuron
        ends = np.stack([self.offset, self.offset + self.reach]) << neuron.fraction
        history = [ends]
        for _ in range(0 if neuron.synapse is None else self.steps - 1):
            kept = history[-1] * np.asarray(neuron.synapse) + neuron.synapse_rounding
            history.append((kept >> neuron.leak_shift) + ends)
        return np.min(history, axis=(0, 1)), np.max(history, axis=(0, 1))

    @cached_property
    def constants(self) -> tuple[Ints, Ints, Ints, Ints]:
        """What is added at the first step, after silence, after a spike, and before the shift."""
        neuron = self.neuron
        first = self.drive[0] - self.firing
        leaked = self.firing * self.by_channel(neuron.leak) + neuron.rounding
        kept, rounding = np.divmod(leaked, 1 << neuron.leak_shift)
        late = neuron.reset == "subtract" and neuron.reset_delay
        reset = kept if neuron.reset == "zero" else (self.threshold << neuron.fraction) * late
        return first, first + kept, first + kept - reset, rounding

    @cached_property
    def _stored_range(self) -> tuple[Ints, Ints]:
        """The worst case over all steps."""
        neuron, leak = self.neuron, self.by_channel(self.neuron.leak)
        first, quiet, fired, rounding = self.constants
        reach = self.drive[1] - self.drive[0]
        low, high = first, first + reach
        least, most = low, high
        for _ in range(self.steps):
            if neuron.subtracts_at_once or neuron.drops_input:
                low, high = np.minimum(low, -self.firing), np.maximum(high, -self.firing)
            least, most = np.minimum(least, low), np.maximum(most, high)
            low, high = ((end * leak + rounding) >> neuron.leak_shift for end in (low, high))
            low, high = np.minimum(low + quiet, fired), np.maximum(high + quiet, fired) + reach
        return least, most

    @cached_property
    def bits(self) -> Ints:
        return _signed_bits(*self._stored_range)

    @cached_property
    def membrane_bits(self) -> int:
        least, most = self._stored_range
        return int(_signed_bits(least + self.firing, most + self.firing).max())

    @property
    def latency(self) -> int:
        return 1 + self.gives_membranes + 2 * (self.neuron.synapse is not None)

    def result(self, source: Layout) -> Layout:
        bits = self.membrane_bits if self.gives_membranes else 1
        return replace(source, steps=self.steps, bits=bits, signed=self.gives_membranes)

    def cost(self, layout: Layout) -> Resources:
        neuron, groups = self.neuron, layout.channels // layout.group
        bits = int(self.bits.reshape(groups, -1).max(axis=0).sum())
        adders = 0.8 if groups == 1 else 1 if groups <= 8 else 1 + ceil(groups / 16)
        for decay in (neuron.leak, neuron.synapse or 0):
            adders += 1.5 * max(int(np.bitwise_or.reduce(np.ravel(decay))).bit_count() - 1, 0)
        extra = self.latency - 1
        adders += extra + 2 * neuron.subtracts_at_once + (neuron.reset == "zero")
        lane = Resources(
            bits * adders + layout.group * layout.bits, bits * (1 + extra) + layout.group
        )
        lane += Resources(carry4=(2 + extra) * (bits + 2 * layout.group) / 4)
        return lane * layout.lanes + Resources(8, 8)


def _scaled(value: Value, factors: list[int], group: Value, width: int) -> Value:
    """`value` times the current group's factor, by shifts and additions, in `width` bits."""
    parts = []
    for bit in range(max(factors).bit_length()):
        used = [factor >> bit & 1 for factor in factors]
        if any(used):
            part = value if all(used) else Mux(lookup(used, group, 1), value, 0)
            parts.append(part.shift_left(bit))
    total = sum(parts[1:], parts[0]) if parts else Const(0, 1)
    return Cat(total, total[-1].replicate(width))[:width]


class Neurons(wiring.Component):
    """A neuron for each element of a beat. `o` has their spikes or membranes, `design.latency`
    cycles later. Every state starts from zero at a first step and cannot overflow. Nothing stalls.
    """

    def __init__(self, design: NeuronDesign, layout: Layout) -> None:
        self._design, self._layout = design, layout
        result = design.result(layout).payload
        super().__init__({"i": In(flow(layout.payload)), "o": Out(flow(result))})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        design, layout = self._design, self._layout
        places = [
            (lane, channel) for lane in range(layout.lanes) for channel in range(layout.group)
        ]
        inputs = [self.i.p[lane][at].shift_left(design.neuron.fraction) for lane, at in places]
        valid = self.i.valid
        if design.neuron.synapse is not None:
            place = self._place(m, valid)
            inputs = [
                self._synapse(m, place, channel, value)
                for (_, channel), value in zip(places, inputs, strict=True)
            ]
            valid = strobe_after(m, valid, 2)
        place = self._place(m, valid)
        for (lane, channel), value in zip(places, inputs, strict=True):
            m.d.comb += self.o.p[lane][channel].eq(self._neuron(m, place, channel, value))
        m.d.comb += self.o.valid.eq(strobe_after(m, valid, 1 + design.gives_membranes))
        return m

    def _place(self, m: Module, valid: Value) -> "_Place":
        group, step = nest(m, valid, group=self._layout.loops[2], step=self._layout.steps)
        later = started(m, step, valid, 1) if self._layout.steps > 1 else Const(0, 1)
        clear = Signal()
        m.d.comb += clear.eq(Mux(valid, step.last, ~later))
        return _Place(valid, group, registered(m, group.index), later, clear)

    def _served(self, values: Ints, channel: int) -> list[int]:
        """The values of the channels that take turns in one element of the beat."""
        return [int(value) for value in values[channel :: self._layout.group]]

    def _synapse(self, m: Module, place: "_Place", channel: int, value: Value) -> Value:
        """The synaptic current above its least value, two cycles later."""
        design, neuron, group = self._design, self._design.neuron, place.group.index
        assert neuron.synapse is not None
        bits = max(self._served(_signed_bits(*design.drive), channel))
        state = Signal(signed(bits), name="synapse", reset_less=True)
        factors = self._served(design.by_channel(neuron.synapse), channel)
        kept = _scaled(state, factors, group, bits + neuron.leak_shift) + neuron.synapse_rounding
        offset = lookup(self._served(design.offset << neuron.fraction, channel), group, bits)
        total = Signal(bits)
        m.d.comb += total.eq(kept[neuron.leak_shift :] + offset + value)
        place.keep(m, state, total)
        least = lookup(self._served(design.drive[0], channel), place.previous_group, bits)
        return registered(m, (registered(m, total) - least)[:bits])

    def _neuron(self, m: Module, place: "_Place", channel: int, value: Value) -> Value:
        design, neuron, group = self._design, self._design.neuron, place.group.index
        first, quiet, fired, rounding, widths, firing = (
            self._served(values, channel)
            for values in (*design.constants, design.bits, design.firing)
        )
        bits, shift = max(widths), neuron.leak_shift
        state, below = (
            Signal(signed(bits), name="membrane", reset_less=True),
            Signal(reset_less=True),
        )
        factors = self._served(design.by_channel(neuron.leak), channel)
        held = Mux(below, state, 0) if neuron.reset == "zero" else state
        scaled = _scaled(held, factors, group, bits + shift)
        carry = (scaled[:shift] + lookup(rounding, group, shift))[shift]
        addends = [k for row in zip(first, first, quiet, fired, strict=True) for k in row]
        addend = lookup(addends, Cat(~below, place.later, group), bits)
        base, total = Signal(bits), Signal(signed(bits))
        m.d.comb += [
            base.eq(add_fused(scaled[shift:], addend, carry, bits)),
            total.eq(base + value),
        ]

        was_above, spike = place.later & ~below, ~below
        if neuron.drops_input:
            total = Mux(was_above, lookup([-level for level in firing], group, bits), total)[:bits]
        if neuron.subtracts_at_once:
            threshold = self._served(design.threshold << neuron.fraction, channel)
            less = total - lookup(threshold, group, bits)
            fires = ~Mux(was_above, less[-1], total[-1])
            total, spike = Mux(fires, less, total)[:bits], registered(m, fires)
        place.keep(m, state, total)
        with m.If(place.valid):
            m.d.sync += below.eq(total[-1])
        if not design.gives_membranes:
            return spike
        level = lookup(firing, place.previous_group, design.membrane_bits)
        membrane = (registered(m, total).as_signed() + level)[: design.membrane_bits]
        emptied = neuron.reset == "zero" and not neuron.reset_delay
        return registered(m, Mux(spike, 0, membrane) if emptied else membrane)


@dataclass(frozen=True)
class _Place:
    """Where a beat stands among channel groups and steps."""

    valid: Value
    group: Loop
    previous_group: Value  # a cycle ago
    later: Value  # not the first step
    clear: Value  # the next beat is a first step

    def keep(self, m: Module, state: Signal, value: Value) -> None:
        with m.If(self.valid):
            m.d.sync += state.eq(value)
        with m.If(self.clear):
            m.d.sync += state.eq(0)
