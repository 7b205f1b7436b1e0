"""Leaky integrate-and-fire neurons, one step a beat."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from amaranth.hdl import Cat, Const, Module, Mux, Signal, Value, signed
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from pyrospike.boards.device import Device
from pyrospike.boards.resources import Resources
from pyrospike.common.arrays import Ints
from pyrospike.graph.spiking.neuron import Decay, Neuron
from pyrospike.hw.blocks.adders import Skew
from pyrospike.hw.blocks.logic import (
    flow,
    index_bits,
    lookup,
    named,
    registered,
    shape_of,
    strobe_after,
)
from pyrospike.hw.blocks.loops import nest, started
from pyrospike.hw.blocks.parameters import ParameterTable
from pyrospike.hw.cells import cell
from pyrospike.hw.cells.adder import Adder, Operand
from pyrospike.hw.checks import must_divide, one_of
from pyrospike.hw.layout import Layout
from pyrospike.hw.spiking.decay import product_luts, scaled, sign_extended, term_count

DIRECT_GROUPS = 8  # up to which a neuron looks its constants up in its own logic
SYNAPSE_LATENCY = 2
PORTABLE_ADDER_LUTS = 2.8  # for each that the mapped one takes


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
    room: int | None = None  # one width for everything, if the constants are loadable

    def by_channel(self, decay: Decay) -> Ints:
        return np.broadcast_to(decay, self.threshold.shape)

    @property
    def fine_threshold(self) -> Ints:
        return self.neuron.fine_threshold(self.threshold)

    @property
    def firing(self) -> Ints:
        return self.fine_threshold + 1 if self.neuron.fire == ">" else self.fine_threshold

    @property
    def gives_currents(self) -> bool:
        """Then there is no state, and a channel only adds its offset."""
        return self.gives_membranes and self.neuron.passes_current

    @cached_property
    def drive(self) -> tuple[Ints, Ints]:
        """The least and greatest current that reaches the membrane, with fraction bits."""
        neuron = self.neuron
        ends = neuron.fine_current(np.stack([self.offset, self.offset + self.reach]))
        history = [ends]
        for _ in range(0 if neuron.synapse is None else self.steps - 1):
            kept = history[-1] * np.asarray(neuron.synapse) + neuron.synapse_rounding
            history.append((kept >> neuron.leak_shift) + ends)
        return np.min(history, axis=(0, 1)), np.max(history, axis=(0, 1))

    @cached_property
    def _addends(self) -> tuple[Ints, Ints, Ints, Ints]:
        """What is added at the first step, after silence, after a spike, and before the shift."""
        neuron = self.neuron
        first = self.drive[0] - self.firing
        leaked = self.firing * self.by_channel(neuron.leak) + neuron.rounding
        kept, rounding = np.divmod(leaked, 1 << neuron.leak_shift)
        fired = first if neuron.reset == "zero" else first + kept
        if neuron.reset == "subtract" and neuron.reset_delay:
            fired = fired - self.fine_threshold
        return first, first + kept, fired, rounding

    @cached_property
    def _stored_range(self) -> tuple[Ints, Ints]:
        """The worst case over all steps."""
        neuron, leak = self.neuron, self.by_channel(self.neuron.leak)
        first, quiet, fired, rounding = self._addends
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
    def _widths(self) -> tuple[Ints, Ints, Ints]:
        """What each channel needs for its stored membrane, its true membrane and its synapse."""
        least, most = self._stored_range
        true = _signed_bits(least + self.firing, most + self.firing)
        return _signed_bits(least, most), true, _signed_bits(*self.drive)

    @property
    def needed_bits(self) -> int:
        return max(int(np.max(self._widths)), self.neuron.leak_shift)

    @cached_property
    def bits(self) -> Ints:
        return self.by_channel(self.room) if self.room else self._widths[0]

    @property
    def membrane_bits(self) -> int:
        return self.room or int(self._widths[1].max())

    @property
    def synapse_bits(self) -> Ints:
        return self.bits if self.room else self._widths[2]

    @cached_property
    def constants(self) -> dict[str, Ints]:
        """By channel, all that the hardware takes from the biases and thresholds."""
        neuron = self.neuron
        if self.gives_currents:
            return {"least": self.drive[0]}
        found = dict(zip(("first", "quiet", "fired", "rounding"), self._addends, strict=True))
        if neuron.synapse is not None:
            found |= {"offset": neuron.fine_current(self.offset), "least": self.drive[0]}
        if neuron.drops_input:
            found["zero"] = -self.firing
        if neuron.subtracts_at_once:
            found["threshold"] = self.fine_threshold
        if self.gives_membranes:
            found["firing"] = self.firing
        return found

    @property
    def is_one_adder(self) -> bool:
        """Whether the leak is a shift, and the sum goes into the membrane's register alone."""
        neuron = self.neuron
        if neuron.drops_input or neuron.subtracts_at_once or self.gives_membranes:
            return False
        return term_count(np.ravel(neuron.leak).tolist()) <= 1

    def addends(self, channel: int) -> tuple[int, ...]:
        """By two bits: that the step is not the first, above that the last one did not fire."""
        first, quiet, fired, _ = (int(each[channel]) for each in self._addends)
        return tuple(each % (1 << int(self.bits[channel])) for each in (first, first, fired, quiet))

    def has_table(self, group: int) -> bool:
        """Constants that are loadable, or many, are kept out of the membrane's loop."""
        return bool(self.room) or len(self.threshold) > DIRECT_GROUPS * group

    @property
    def table_bits(self) -> int:
        return self.room or self.needed_bits

    def table(self, group: int) -> ParameterTable:
        """The constants, an entry for each group of channels."""
        by_group = [values.reshape(-1, group) for values in self.constants.values()]
        return ParameterTable(np.hstack(by_group), self.table_bits)

    @property
    def _registers(self) -> int:
        synapse = 0 if self.neuron.synapse is None else SYNAPSE_LATENCY
        return synapse + (2 if self.gives_membranes and not self.gives_currents else 1)

    def table_wait(self, group: int) -> int:
        """A table may be in block RAM, which answers too late for the membrane's loop."""
        return 1 if self.has_table(group) else 0

    def latency(self, group: int) -> int:
        return self.table_wait(group) + self._registers

    def result(self, source: Layout) -> Layout:
        bits = self.membrane_bits if self.gives_membranes else 1
        return replace(source, steps=self.steps, bits=bits, signed=self.gives_membranes)

    def cost(self, layout: Layout, device: Device) -> Resources:
        neuron, groups = self.neuron, layout.channels // layout.group
        bits = int(self.bits.reshape(groups, -1).max(axis=0).sum())
        adders = 1.0 if groups == 1 and not self.room and self.is_one_adder else 2.0
        if self.gives_currents:
            adders = 1
        elif not device.maps_cells:
            adders *= PORTABLE_ADDER_LUTS
        for decay in (neuron.leak, neuron.synapse or 0):
            if term_count(np.ravel(decay).tolist()) > 1:
                # Its adder, which is counted above, takes most of the first term.
                adders += product_luts(self.by_channel(decay), layout.group, 1, device) - 0.7
        extra = self._registers - 1
        adders += extra
        if neuron.subtracts_at_once:
            adders += 2
        elif neuron.reset == "zero":
            adders += 1
        lane = Resources(bits * adders, bits * (1 + extra) + layout.group)
        lane += Resources(lut=device.chain_end_luts * layout.group)
        lane += Resources(carry4=(1 + extra) * (bits + 2 * layout.group) / device.carry_bits)
        total = lane * layout.lanes + Resources(lut=4 + 1.5 * index_bits(groups), ff=8)
        if self.has_table(layout.group):
            total += Resources(ff=layout.width + self.table(layout.group).width)
        return total


class NeuronBank(wiring.Component):
    """A leaky integrate-and-fire neuron for each element of a beat, over `design.steps` steps. `o`
    has their spikes or membranes, `latency` cycles later.

    A neuron stores its membrane less the least value that fires, so the sign bit is the comparator.
    Every state starts from zero at a first step and cannot overflow. Nothing stalls.

    If `tabled`, biases and thresholds come from a table: `entry` is its word at the `address` of a
    cycle ago.
    """

    def __init__(self, design: NeuronDesign, layout: Layout) -> None:
        one_of((len(design.threshold),), channels=layout.channels)
        one_of((design.steps,), steps=layout.steps)
        must_divide(layout.channels, "channels", group=layout.group)
        self._design, self._layout = design, layout
        self._latency = design.latency(layout.group)
        ports = {"i": In(flow(layout.payload)), "o": Out(flow(design.result(layout).payload))}
        self._tabled = design.has_table(layout.group)
        if self._tabled:
            ports["address"] = Out(index_bits(layout.loops[2]))
            ports["entry"] = In(design.table(layout.group).width)
        super().__init__(ports)

    def elaborate(self, platform: object) -> Module:
        m = Module()
        design, layout, valid = self._design, self._layout, self.i.valid
        group, step = nest(m, valid, group=layout.loops[2], step=layout.steps)
        later = started(m, step, valid, 1, name="later_step")
        self._groups = Skew(m, group.index, name="group")
        if self._tabled:
            self._entries = Skew(m, self.entry, name="entry")
            m.d.comb += self.address.eq(group.upcoming)
        entering = Place(0, valid, later, Mux(valid, step.last, ~later))
        first = entering.after(m, design.table_wait(layout.group), "waiting")
        filtered = design.neuron.synapse is not None
        place = first.after(m, SYNAPSE_LATENCY if filtered else 0, "in_synapse")

        for lane, channel, name in layout.elements():
            current = registered(m, self.i.p[lane][channel], first.delay, name=f"{name}_waiting")
            value = current.shift_left(design.neuron.fraction)
            if filtered:
                value = self._synapse(m, first, channel, value, name)
            m.d.comb += self.o.p[lane][channel].eq(self._neuron(m, place, channel, value, name))
        left = self._latency - place.delay
        m.d.comb += self.o.valid.eq(strobe_after(m, place.valid, left, name="under_way"))
        return m

    def _served(self, values: Ints, channel: int) -> list[int]:
        """The values of the channels that take turns in one element of the beat."""
        return [int(value) for value in values[channel :: self._layout.group]]

    def _constant(self, name: str, channel: int, bits: int, delay: int) -> Value:
        """For the beat that entered `delay` cycles ago."""
        constants = self._design.constants
        if not self._tabled:
            return lookup(self._served(constants[name], channel), self._groups.after(delay), bits)
        field = list(constants).index(name) * self._layout.group + channel
        return self._entries.after(delay).word_select(field, self._design.table_bits)[:bits]

    def _decayed(
        self, state: Value, factors: list[int], delay: int, constant: Value, value: Value
    ) -> Value:
        """`state` after its decay, plus `value`. `constant` is added before the decay's shift."""
        shift, group = self._design.neuron.leak_shift, self._groups.after(delay)
        total = scaled(state, factors, group, constant, value.shift_left(shift))
        return total[shift : shift + len(state)]

    def _synapse(self, m: Module, place: "Place", channel: int, value: Value, name: str) -> Value:
        """The synaptic current above its least value, two cycles later."""
        neuron = self._design.neuron
        assert neuron.synapse is not None
        bits = max(self._served(self._design.synapse_bits, channel))
        state = Signal(signed(bits), name=f"{name}_synapse", reset_less=True)
        factors = self._served(self._design.by_channel(neuron.synapse), channel)
        rounding = Const(neuron.synapse_rounding, neuron.leak_shift)
        addend = Cat(rounding, self._constant("offset", channel, bits, place.delay))
        filtered = self._decayed(state, factors, place.delay, addend, value)
        total = named(m, filtered, f"{name}_filtered")
        place.keep(m, state, total)
        least = self._constant("least", channel, bits, place.delay + 1)
        current = registered(m, total, name=f"{name}_current")
        return registered(m, (current - least)[:bits], name=f"{name}_drive")

    def _neuron(self, m: Module, place: "Place", channel: int, value: Value, name: str) -> Value:
        design = self._design
        if design.gives_currents:
            least = self._constant("least", channel, design.membrane_bits, place.delay)
            return registered(m, (value + least)[: design.membrane_bits], name=f"{name}_result")
        bits = max(self._served(design.bits, channel))
        state = Signal(signed(bits), name=f"{name}_membrane", reset_less=True)
        below = Signal(name=f"{name}_below", reset_less=True)
        element = Element(name, channel, place, state, below)
        total, spike = self._reset(m, element, self._charged(m, element, value))
        place.keep(m, state, total)
        with m.If(place.valid):
            m.d.sync += below.eq(total[-1])
        return self._true_membrane(m, element, total, spike) if design.gives_membranes else spike

    def _own(self, element: "Element", name: str, bits: int | None = None) -> Value:
        """A constant of the neuron whose turn it is; by default, as wide as its membrane."""
        bits = len(element.state) if bits is None else bits
        return self._constant(name, element.channel, bits, element.place.delay)

    def _charged(self, m: Module, element: "Element", value: Value) -> Value:
        """The membrane after its leak, its current and any reset that is a step late."""
        design, neuron = self._design, self._design.neuron
        name, channel, place, state, below = element
        bits, shift = len(state), neuron.leak_shift
        held = Mux(below, state, 0) if neuron.reset == "zero" else state
        factors = self._served(design.by_channel(neuron.leak), channel)
        quiet, fired, first = (self._own(element, each) for each in ("quiet", "fired", "first"))
        addend = Mux(place.later, Mux(below, quiet, fired), first)
        rounding = self._own(element, "rounding", shift)
        if not design.is_one_adder:
            charged = self._decayed(held, factors, place.delay, Cat(rounding, addend), value)
            return named(m, charged, f"{name}_charged", signed(bits))
        kept = sign_extended(scaled(held, factors, self._groups.after(place.delay)), bits + shift)
        carry = (kept[:shift] + rounding)[shift]
        ports = {"a": kept[shift:], "b": value[:bits]}
        if self._layout.group == self._layout.channels and not design.room:
            addends, ports["choice"] = design.addends(channel), Cat(below, place.later)
        else:
            addends, ports["c"] = (0,), addend
        operands = tuple(Operand((1 << len(ports[at])) - 1) for at in "abc" if at in ports)
        adder = Adder(bits, operands, addends, has_carry=True)
        return cell.place(m, f"{name}_charged", adder, ports | {"carry": carry})

    def _reset(self, m: Module, element: "Element", total: Value) -> tuple[Value, Value]:
        """The membrane to keep, and the spike, which comes a cycle later."""
        neuron, bits = self._design.neuron, len(element.state)
        was_above = element.place.later & ~element.below
        if neuron.drops_input:
            total = Mux(was_above, self._own(element, "zero"), total)[:bits]
        if not neuron.subtracts_at_once:
            return total, ~element.below
        less = total - self._own(element, "threshold")
        fires = ~Mux(was_above, less[-1], total[-1])
        return Mux(fires, less, total)[:bits], registered(m, fires, name=f"{element.name}_spike")

    def _true_membrane(self, m: Module, element: "Element", total: Value, spike: Value) -> Value:
        """As snnTorch returns it, two cycles later."""
        neuron, bits = self._design.neuron, self._design.membrane_bits
        level = self._constant("firing", element.channel, bits, element.place.delay + 1)
        stored = registered(m, total, name=f"{element.name}_stored")
        membrane = (stored.as_signed() + level)[:bits]
        if neuron.reset == "zero" and not neuron.reset_delay:
            membrane = Mux(spike, 0, membrane)
        return registered(m, membrane, name=f"{element.name}_result")


class Element(NamedTuple):
    """The neurons that take turns in one element of a beat."""

    name: str
    channel: int
    place: "Place"
    state: Value  # the membrane, less the least value that fires
    below: Value  # its sign, which outlasts a last step


@dataclass(frozen=True)
class Place:
    """Where the beat that entered `delay` cycles ago stands among its steps."""

    delay: int
    valid: Value
    later: Value  # it is not a first step
    clear: Value  # the next beat is a first step

    def after(self, m: Module, cycles: int, name: str) -> "Place":
        valid = strobe_after(m, self.valid, cycles, name=name)
        later = registered(m, self.later, cycles, name=f"{name}_later_step")
        clear = registered(m, self.clear, cycles, name=f"{name}_clear")
        return Place(self.delay + cycles, valid, later, clear)

    def keep(self, m: Module, state: Signal, value: Value) -> None:
        with m.If(self.valid):
            m.d.sync += state.eq(value)
        with m.If(self.clear):
            m.d.sync += state.eq(0)
