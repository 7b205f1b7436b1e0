"""Neurons of every kind, one step a beat, built as their equations read."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from amaranth.hdl import Cat, Const, Module, Mux, Shape, Signal, Value
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from pyrospike.boards.resources import Resources
from pyrospike.common.arrays import Ints
from pyrospike.graph.spiking.endless import StateLimits
from pyrospike.graph.spiking.general import NeuronsNode, Reach
from pyrospike.graph.spiking.neuron import Decay
from pyrospike.hw.blocks.adders import Skew
from pyrospike.hw.blocks.delay import Delay
from pyrospike.hw.blocks.logic import flow, named, registered, shape_of, strobe_after
from pyrospike.hw.blocks.loops import Loop, nest, started
from pyrospike.hw.blocks.saturation import SATURATION, FirstSaturation, saturated
from pyrospike.hw.blocks.storage import Storage
from pyrospike.hw.checks import must_divide, one_of
from pyrospike.hw.layout import Layout
from pyrospike.hw.spiking.decay import constant_of, product_luts, scaled, times
from pyrospike.hw.spiking.levels import nearest_level, nearest_level_luts


def _within(size: int) -> Shape:
    return shape_of(-size - 1, size)


@dataclass(frozen=True)
class BankDesign:
    """Neurons for the `currents`. With all-to-all feedback, all channels take a step before the
    next step; otherwise time is the inner loop."""

    node: NeuronsNode
    reach: Reach
    currents: Layout
    storage: Storage
    limits: StateLimits | None = None  # if a sample is one step, and the state outlasts it

    @property
    def period(self) -> int:
        """The beats that hold all channels of a step, if those wait for each other."""
        return self.currents.loops[2] if self.node.is_all_to_all else 1

    @property
    def is_endless(self) -> bool:
        return self.limits is not None

    @property
    def saturates(self) -> bool:
        return any(self.limits or ())

    @property
    def ring(self) -> int:
        """The beats from one step of a neuron to its next."""
        return self.currents.beats if self.is_endless else self.period

    @property
    def heard_late(self) -> int:
        """The beats of the other positions, which pass before a step's spikes are fed back."""
        return self.ring - self.period if self.node.is_all_to_all else 0

    @property
    def spikes(self) -> Layout:
        return replace(self.currents, bits=self.node.most_spikes.bit_length(), signed=False)

    @property
    def result(self) -> Layout:
        if self.node.readout == "spikes":
            return self.spikes
        return replace(self.currents, bits=_within(self.reach.membrane).width, signed=True)

    @property
    def fed_back(self) -> Layout:
        """Of the sums of the all-to-all weights."""
        assert self.node.feedback is not None
        largest = int(np.abs(self.node.feedback).sum(axis=1).max()) * self.node.most_spikes
        return replace(self.currents, bits=_within(largest).width, signed=True)

    @property
    def filters_apart(self) -> bool:
        """A synapse has a cycle of its own, unless the neuron's last spike feeds it."""
        is_one_to_one = self.node.feedback is not None and not self.node.is_all_to_all
        return self.node.neuron.synapse is not None and not is_one_to_one

    @property
    def latency(self) -> int:
        return 3 if self.filters_apart else 2

    @cached_property
    def constants(self) -> dict[str, Ints]:
        node = self.node
        found = {"threshold": node.threshold, **node.voltages}
        if node.adaptation:
            found["rise"] = node.adaptation.rise
        if node.feedback is not None and not node.is_all_to_all:
            found["feedback"] = node.feedback * node.gains
        return found

    def by_channel(self, decay: Decay | Ints) -> Ints:
        return np.broadcast_to(decay, self.node.threshold.shape)

    @cached_property
    def cost(self) -> Resources:
        node, neuron, layout = self.node, self.node.neuron, self.currents
        current, drive, raised, membrane = (_within(each).width for each in self.reach)
        device = self.storage.device

        def decaying(decay: Decay | Ints, bits: int) -> float:
            return product_luts(self.by_channel(decay), layout.group, bits, device)

        resets = 2 * self.spikes.bits if neuron.reset == "subtract now" else device.mux_luts(0.75)
        resets += len(node.voltages) / 2 + (2 if neuron.subtracts_at_once else 0)
        luts, state = decaying(neuron.leak, membrane) + resets * membrane, membrane + 2
        registers, snapped = current + self.result.bits, 1
        if neuron.synapse is not None:
            luts, state = luts + decaying(neuron.synapse, drive), state + drive
            registers, snapped = registers + drive, 2
        if node.adaptation:
            luts, state = luts + decaying(node.adaptation.decay, raised) + raised, state + raised
        if node.is_all_to_all:
            luts += product_luts(node.gains, layout.group, self.fed_back.bits, device)
        elif node.feedback is not None:
            luts += 1.4 * device.switched_term_luts * current
        if node.levels is not None:
            luts += snapped * nearest_level_luts(node.levels, membrane)
        luts += sum(limit.bit_length() for limit in self.limits or ())
        count = layout.lanes * layout.group
        each = Resources(lut=luts, ff=registers, carry4=luts / 2 / device.carry_bits)
        total = each * count + Delay.cost(state * count, self.ring, self.storage)
        if self.heard_late:
            total += Delay.cost(self.spikes.width, self.heard_late + 1, self.storage)
        for values in self.constants.values():
            if layout.loops[2] > 1 and np.ptp(values):
                bits = int(np.ptp(values)).bit_length() * layout.group
                total += Resources(lut=bits * max(layout.loops[2] / 64, 0.5), ff=bits)
        return total + Resources(lut=25, ff=25)


class _Turn:
    """One cycle of the pipeline: the beat that is in it, and the states that it moves on."""

    def __init__(
        self, m: Module, design: BankDesign, valid: Value, later: Value, groups: Skew, delay: int
    ) -> None:
        self._m, self._design, self._groups, self._delay = m, design, groups, delay
        self.valid, self.later, self.group = valid, later, groups.after(delay)
        self._states: dict[str, tuple[Signal, Value]] = {}
        self._constants: dict[tuple[str, int], Value] = {}
        self.overflows: dict[str, Value] = {}  # by state, of those that saturate

    def served(self, values: Decay | Ints, channel: int) -> list[int]:
        """The values of the channels that take turns in one element of the beat."""
        every = self._design.by_channel(values)[channel :: self._design.currents.group]
        return [int(each) for each in every]

    def constant(self, name: str, channel: int) -> Value:
        """Zero if the neurons have none. It is looked up a cycle ahead, to be out of the loop."""
        if (name, channel) not in self._constants:
            values = self.served(self._design.constants.get(name, 0), channel)
            found = constant_of(values, self._groups.after(self._delay - 1))
            if not isinstance(found, Const):
                found = registered(self._m, found, name=f"ch{channel}_{name}")
            self._constants[name, channel] = found
        return self._constants[name, channel]

    def state(self, name: str, shape: Shape, at_rest: Value | int = 0) -> Value:
        """What `keep` was given for the same neuron in its last step."""
        stored = Signal(shape, name=name, reset_less=True)
        self._states[name] = stored, stored
        return named(self._m, Mux(self.later, stored, at_rest), f"{name}_before", shape)

    def keep(self, name: str, value: Value) -> None:
        stored, _ = self._states[name]
        if limit := getattr(self._design.limits, name.rpartition("_")[2], 0):
            exact = named(self._m, value, f"{name}_exact", stored.shape())
            value, self.overflows[name] = saturated(exact, limit.bit_length())
        self._states[name] = stored, named(self._m, value, f"{name}_after", stored.shape())

    def store(self, name: str) -> None:
        """Adds the memory of all its states."""
        m, period = self._m, self._design.ring
        if period == 1:
            with m.If(self.valid):
                m.d.sync += [stored.eq(after) for stored, after in self._states.values()]
            return
        stored, after = map(Cat, zip(*self._states.values(), strict=True))
        m.submodules[name] = ring = Delay(len(stored), period, self._design.storage)
        m.d.comb += [ring.shift.eq(self.valid), ring.i.eq(after), stored.eq(ring.o)]


class _Neuron(NamedTuple):
    """The logic of one element of a beat."""

    m: Module
    design: BankDesign
    turn: _Turn
    channel: int
    name: str

    def filtered(self, current: Value) -> Value:
        neuron, shape = self.design.node.neuron, _within(self.design.reach.drive)
        assert neuron.synapse is not None
        synapse = self.turn.state(f"{self.name}_synapse", shape)
        drive = self._decayed(synapse, neuron.synapse, neuron.synapse_rounding, current)
        drive = self._named(drive, "filtered", shape)
        self.turn.keep(f"{self.name}_synapse", self._snapped(drive, "synapse"))
        return drive

    def step(self, current: Value) -> tuple[Value, Value]:
        """The spikes and the membrane."""
        design, node, turn, name = self.design, self.design.node, self.turn, self.name
        fired = turn.state(f"{name}_fired", design.spikes.element)
        if "feedback" in design.constants:
            terms = (Mux(bit, self._own("feedback") << at, 0) for at, bit in enumerate(fired))
            current = self._named(sum(terms, current), "fed", _within(design.reach.current))
        if node.neuron.synapse is not None and not design.filters_apart:
            current = self.filtered(current)
        last_price, price, level = self._thresholds(fired)
        owes = turn.state(f"{name}_owes", Shape(1)) if node.neuron.subtracts_at_once else fired
        before = turn.state(f"{name}_membrane", _within(design.reach.membrane), self._own("start"))
        if node.adaptation and node.adaptation.compared_anew:
            fired = owes = self._named(self._reaches(before, level), "still_above")
        owed: Value = Const(0, 0)
        if node.neuron.reset == "subtract":
            owed = self._named(Mux(owes, last_price, 0), "owed")
        membrane = self._snapped(self._charged(before, fired.any(), current - owed), "membrane")
        spikes, remainder = self._divided(membrane, level, price)
        membrane = self._reset(membrane, spikes.any(), remainder, owed)
        if node.neuron.subtracts_at_once:
            turn.keep(f"{name}_owes", self._reaches(membrane, level))
        if node.floor is not None:
            membrane = Mux(membrane < self._own("floor"), self._own("floor"), membrane)
        turn.keep(f"{name}_fired", spikes)
        turn.keep(f"{name}_membrane", membrane)
        return spikes, membrane

    def _own(self, constant: str) -> Value:
        return self.turn.constant(constant, self.channel)

    def _named(self, value: Value, job: str, shape: Shape | None = None) -> Value:
        return named(self.m, value, f"{self.name}_{job}", shape)

    def _voltage(self, value: Value, job: str) -> Value:
        return self._named(value, job, _within(self.design.reach.membrane))

    def _decayed(self, state: Value, decay: Decay | Ints, rounding: int, added: Value) -> Value:
        shift = self.design.node.neuron.leak_shift
        addend = Cat(Const(rounding, shift), added + Const(0, 1).as_signed()).as_signed()
        total = scaled(state, self.turn.served(decay, self.channel), self.turn.group, addend)
        return total.shift_right(shift)

    def _snapped(self, value: Value, job: str) -> Value:
        levels = self.design.node.levels
        return (
            value if levels is None else nearest_level(self.m, value, levels, f"{self.name}_{job}")
        )

    def _thresholds(self, fired: Value) -> tuple[Value, Value, Value]:
        """What the last step's spike costs, what this one's does, and what it must reach."""
        node, resting = self.design.node, self._own("threshold")
        if not node.adaptation:
            return resting, resting, resting
        shape = _within(self.design.reach.raised)
        before = self.turn.state(f"{self.name}_raised", shape)
        rise, nearest = Mux(fired, self._own("rise"), 0), node.neuron.synapse_rounding
        raised = self._decayed(before, node.adaptation.decay, nearest, rise)
        raised = self._named(raised, "adapted", shape)
        self.turn.keep(f"{self.name}_raised", raised)
        level = self._named(resting + raised, "level")
        if not node.adaptation.subtracted:
            return resting, resting, level
        return level if node.adaptation.as_raised else resting + before, level, level

    def _charged(self, membrane: Value, fired: Value, current: Value) -> Value:
        node, neuron = self.design.node, self.design.node.neuron
        if neuron.reset == "zero" and neuron.reset_delay and not node.drops_input:
            membrane = self._voltage(Mux(fired, self._own("reset_to"), membrane), "held")
        current = current if node.drift is None else current + self._own("drift")
        membrane = self._decayed(membrane, neuron.leak, neuron.rounding, current)
        if node.drops_input:
            membrane = Mux(fired, self._own("reset_to"), membrane)
        return self._voltage(membrane, "charged")

    def _reaches(self, membrane: Value, level: Value) -> Value:
        return membrane > level if self.design.node.neuron.fire == ">" else membrane >= level

    def _divided(self, membrane: Value, level: Value, price: Value) -> tuple[Value, Value]:
        """The spikes, by long division, and the membrane less their price."""
        most = self.design.node.most_spikes
        spikes: Value = Const(0, 0)
        for bit in reversed(range(most.bit_length())):
            fires = self._reaches(membrane, level << bit)
            if not most >> bit & 1:
                fires &= spikes < most >> bit + 1
            fires = self._named(fires, f"fires{1 << bit}")
            left = Mux(fires, membrane - (price << bit), membrane)
            membrane, spikes = self._named(left, f"left{1 << bit}"), Cat(fires, spikes)
        return spikes, membrane

    def _reset(self, membrane: Value, fires: Value, remainder: Value, owed: Value) -> Value:
        neuron = self.design.node.neuron
        if neuron.reset == "subtract now":
            membrane = remainder
        elif neuron.subtracts_at_once:
            membrane = remainder + owed
        elif neuron.reset == "zero" and not neuron.reset_delay:
            membrane = Mux(fires, self._own("reset_to"), membrane)
        return self._voltage(membrane, "reset")


class GeneralBank(wiring.Component):
    """A neuron for each element of a beat. `o` has their spikes or membranes, `design.latency`
    cycles after the beat was taken, which is only while `run` is high.

    Every state starts anew at a first step, and cannot overflow.

    If `design.is_endless`, a sample is one step, and only a reset makes the next a first step.

    If `design.saturates`, a state without a bound is clipped as it is stored, and `saturation`
    tells in which step that first happened.

    If `design.node.is_all_to_all`, a step's beats hold all channels in turn. `heard` gives the
    spikes of every step but the last, and holds them until the next beat. The beats of the next
    step then each wait for their `sums`.
    """

    def __init__(self, design: BankDesign) -> None:
        layout = design.currents
        one_of((len(design.node.threshold),), channels=layout.channels)
        must_divide(layout.channels, "channels", group=layout.group)
        self._design = design
        ports = {
            "i": In(stream.Signature(layout.payload)),
            "run": In(1),
            "o": Out(flow(design.result.payload)),
        }
        if design.node.is_all_to_all:
            one_of((1,), lanes=layout.lanes)
            ports["heard"] = Out(flow(design.spikes.payload))
            ports["sums"] = In(stream.Signature(design.fed_back.payload))
        if design.saturates:
            ports["saturation"] = Out(SATURATION)
        super().__init__(ports)

    def elaborate(self, platform: object) -> Module:
        m = Module()
        design, layout = self._design, self._design.currents
        take, group, later, is_last = self._take(m)
        groups, laters = Skew(m, group, name="group"), Skew(m, later, name="later_step")
        turns, fired, valid = [], [], take
        for delay in range(1, design.latency):
            valid = strobe_after(m, valid, 1, name=f"in_cycle{delay}")
            turns.append(_Turn(m, design, valid, laters.after(delay), groups, delay))

        for lane, channel, name in layout.elements():
            current = self.i.p[lane][channel].shift_left(design.node.shift)
            if design.node.is_all_to_all:
                gains = turns[0].served(design.node.gains, channel)
                current += times(Mux(later, self.sums.p[lane][channel], 0), gains, group)
            current = named(m, current, f"{name}_arriving", _within(design.reach.current))
            current = registered(m, current, name=f"{name}_current")
            if design.filters_apart:
                drive = _Neuron(m, design, turns[0], channel, name).filtered(current)
                current = registered(m, drive, name=f"{name}_drive")
            spikes, membrane = _Neuron(m, design, turns[-1], channel, name).step(current)
            given = spikes = registered(m, spikes, name=f"{name}_spikes", enable=valid)
            if design.node.readout != "spikes":
                given = registered(m, membrane, name=f"{name}_result")
            m.d.comb += self.o.p[lane][channel].eq(given)
            fired.append(spikes)

        for turn, name in zip(reversed(turns), ("membranes", "synapses"), strict=False):
            turn.store(name)
        m.d.sync += self.o.valid.eq(valid)
        if design.node.is_all_to_all:
            heard = strobe_after(m, take & ~is_last, design.latency, name="to_be_heard")
            self._tell(m, heard, Cat(fired))
        if design.saturates:
            self._watch(m, turns)
        return m

    def _tell(self, m: Module, valid: Value, spikes: Value) -> None:
        """The feedback gets a position's spikes just before its next step."""
        if late := self._design.heard_late:
            m.submodules.last_spikes = ring = Delay(len(spikes), late + 1, self._design.storage)
            m.d.comb += [ring.shift.eq(valid), ring.i.eq(spikes)]
            beat = Loop(m, "heard_beat", late, valid)
            filled = Signal()
            m.d.sync += filled.eq(filled | beat.wraps)
            valid, spikes = strobe_after(m, valid & filled, 1, name="heard_late"), ring.o
        m.d.comb += [self.heard.valid.eq(valid), self.heard.p.eq(spikes)]

    def _watch(self, m: Module, turns: list[_Turn]) -> None:
        """Lanes past the end of a row hold anything, so they do not count."""
        layout = self._design.currents
        rows, columns, groups, _ = layout.loops
        row, column, _ = nest(
            m, turns[-1].valid, watched_row=rows, watched_column=columns, watched_group=groups
        )
        lanes_at_end, counted = (layout.columns - 1) % layout.lanes + 1, []
        for lane, _, name in layout.elements():
            for wait, turn in enumerate(reversed(turns)):
                own = [each for key, each in turn.overflows.items() if key.startswith(f"{name}_")]
                if own:
                    clips = registered(m, Cat(own).any(), wait, name=f"{name}_clipped")
                    counted.append(clips if lane < lanes_at_end else clips & ~column.last)
        m.submodules.first_saturation = first = FirstSaturation()
        m.d.comb += first.clipped.eq(turns[-1].valid & Cat(counted).any())
        m.d.comb += first.stepped.eq(row.wraps)
        wiring.connect(m, first.o, wiring.flipped(self.saturation))

    def _take(self, m: Module) -> tuple[Value, Value, Value, Value]:
        """Whether a beat is taken; its group; whether its step is a later one, and the last."""
        layout, take = self._design.currents, Signal(name="take")
        _, _, groups, steps = layout.loops
        if self._design.is_endless:
            position, group = nest(m, take, position=layout.beats // groups, group=groups)
            later, is_last = Signal(name="later_step"), Const(0)
            m.d.sync += later.eq(later | position.wraps)
        elif self._design.node.is_all_to_all:
            step, group = nest(m, take, step=steps, group=groups)
            later, is_last = started(m, step, group.wraps, 1, name="later_step"), step.last
        else:
            group, step = nest(m, take, group=groups, step=steps)
            later, is_last = started(m, step, take, 1, name="later_step"), step.last
        if self._design.node.is_all_to_all:
            m.d.comb += self.i.ready.eq(self.run & (self.sums.valid | ~later))
            m.d.comb += self.sums.ready.eq(self.run & self.i.valid & later)
        else:
            m.d.comb += self.i.ready.eq(self.run)
        m.d.comb += take.eq(self.i.valid & self.i.ready)
        return take, group.index, later, is_last
