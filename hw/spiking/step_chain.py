"""Neurons that take all their steps in one beat."""

from dataclasses import replace

from amaranth.hdl import Cat, Const, Module, Value, signed
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from pyrospike.boards.device import Device
from pyrospike.boards.resources import Resources
from pyrospike.hw.blocks.adders import Skew
from pyrospike.hw.blocks.logic import flow, registered, strobe_after
from pyrospike.hw.checks import one_of
from pyrospike.hw.layout import Axis, Layout
from pyrospike.hw.spiking.neurons import Element, NeuronBank, NeuronDesign, Place


def can_be_chained(design: NeuronDesign) -> bool:
    return design.neuron.synapse is None and not design.gives_membranes and not design.room


class StepChain(NeuronBank):
    """Neurons with hardware for each of their `design.steps` steps. A beat brings the currents of
    all steps and channels, and `o` has the trains, the first step in the lowest bit.

    Each step hands its membrane to the next, a cycle later, so latency is `design.steps` cycles.
    Nothing stalls.
    """

    def __init__(self, design: NeuronDesign, layout: Layout) -> None:
        one_of((len(design.threshold),), channels=layout.channels, group=layout.group)
        if not can_be_chained(design):
            raise ValueError("only neurons of one state that give spikes can be chained")
        self._design, self._layout, self._tabled = design, layout, False
        currents = Axis("step", layout.payload, design.steps)
        trains = replace(layout, bits=design.steps).payload
        wiring.Component.__init__(self, {"i": In(flow(currents)), "o": Out(flow(trains))})

    @staticmethod
    def cost(design: NeuronDesign, layout: Layout, device: Device) -> Resources:
        total = design.cost(layout, device) * design.steps
        for wait in range(1, design.steps):
            total += device.delay_cost(wait) * (layout.width + layout.lanes * layout.group)
        return total

    def elaborate(self, platform: object) -> Module:
        m = Module()
        self._groups = Skew(m, Const(0, 0), name="group")
        for lane, channel, name in self._layout.elements():
            currents = [step[lane][channel] for step in self.i.p]
            m.d.comb += self.o.p[lane][channel].eq(self._train(m, channel, currents, name))
        valid = strobe_after(m, self.i.valid, self._design.steps, name="under_way")
        m.d.comb += self.o.valid.eq(valid)
        return m

    def _train(self, m: Module, channel: int, currents: list[Value], element: str) -> Value:
        design, train = self._design, []
        shape = signed(int(design.bits[channel]))
        state: Value = Const(0, shape)
        for step, current in enumerate(currents):
            name = f"{element}_step{step}"
            place = Place(0, valid=Const(1), later=Const(step > 0, 1), clear=Const(0))
            before = Element(name, channel, place, state, state[-1])
            value = registered(m, current, step, name=f"{name}_current")
            charged = self._charged(m, before, value.shift_left(design.neuron.fraction))
            total, spike = self._reset(m, before, charged)
            state = registered(m, total.as_signed(), name=f"{name}_membrane")
            if not design.neuron.subtracts_at_once:
                spike = ~state[-1]
            train.append(registered(m, spike, design.steps - 1 - step, name=f"{name}_fired"))
        return Cat(train)
