"""The two linear layers, from every step's Y to the scores."""

import numpy as np
from amaranth.hdl import Cat, Module, Mux, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from pyrospike.boards.resources import Resources
from pyrospike.graph.ccnn.layer import FRACTION, OUTPUTS, Range
from pyrospike.hw.blocks.logic import flow, registered
from pyrospike.hw.ccnn.arithmetic import bits, fitted, hull
from pyrospike.hw.ccnn.matrix import MatrixDesign
from pyrospike.hw.ccnn.slots import Slots
from pyrospike.hw.layout import Layout
from pyrospike.hw.stage import Probe


class LinearDesign:
    """The hidden layer has as few multipliers as the pace allows. If it gives all its units at
    once, the output layer may take several `passes` over them; otherwise it takes each group as it
    comes. `latency` runs from a sample's last slot to its scores."""

    def __init__(self, slots: Slots, passes: int) -> None:
        self.slots, layer = slots, slots.layer
        self.units = units = len(layer.hidden.bias)
        sums = layer.hidden.ranges([OUTPUTS] * layer.hidden.weights.shape[1])
        # A unit whose sum is never positive needs no multiplier in either layer.
        fires = np.array([span.high > 0 for span in sums])
        incoming = np.where(fires[:, np.newaxis], layer.hidden.weights, 0)
        outgoing = np.where(fires, layer.output.weights, 0)
        by_position = incoming.reshape(units, layer.steps, -1).transpose(2, 0, 1)
        weights = slots.cut(by_position).swapaxes(1, 2).reshape(slots.count, units, -1)
        groups = min(slots.pace, units)
        self.hidden = MatrixDesign(
            layer.hidden,
            weights,
            [OUTPUTS] * weights.shape[2],
            sums,
            slots.device,
            groups=groups,
            passes=slots.pace // groups,
            summed=True,
        )
        self.rectified = [Range(0, max(0, span.high)) for span in self.hidden.results]
        spare = self.hidden.groups * self.hidden.units - units
        by_group = np.pad(outgoing, [(0, 0), (0, spare)]).reshape(
            -1, self.hidden.groups, self.hidden.units
        )
        self.output = MatrixDesign(
            layer.output,
            by_group.swapaxes(0, 1),
            self.rectified,
            layer.output.ranges(layer.hidden_ranges()),
            slots.device,
            passes=min(passes, slots.ticks) if self.hidden.groups == 1 else 1,
            summed=True,
        )
        self.latency = self.hidden.latency + self.output.latency
        layout = Layout(1, 1, units, group=self.hidden.units, bits=bits(hull(self.rectified)))
        self.probe = Probe("hidden", layout, within="hidden_layer")
        self.useful = np.flatnonzero(by_group.any(axis=(0, 1))).tolist()

    def relu(self, m: Module, total: Value, unit: int) -> Value:
        total = fitted(m, total, self.hidden.results[unit])
        return fitted(m, Mux(total < 0, 0, total), self.rectified[unit])

    @property
    def cost(self) -> Resources:
        held = FRACTION * self.slots.lanes * self.slots.layer.steps + sum(map(bits, self.rectified))
        return self.hidden.cost + self.output.cost + Resources(lut=self.hidden.units, ff=held)


class HiddenLayer(wiring.Component):
    """The hidden layer: each of `design.units` units sums every step's y at every position.

    It accumulates as the `design.slots.count` slots arrive, so no map is stored. The sums leave in
    `design.hidden.groups` beats, the last `design.hidden.latency` cycles after the last slot.
    Nothing stalls. A unit that can never change a score gives zero.
    """

    def __init__(self, design: LinearDesign) -> None:
        self._design = design
        maps = design.slots.stream_after(design.slots.layer.steps)
        super().__init__({"i": In(maps), "o": Out(flow(design.hidden.payload))})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        design = self._design
        operands = [
            registered(m, position[name], name=f"lane{lane}_{name}", enable=self.i.valid)
            for lane, position in enumerate(self.i.p)
            for name, _ in position.shape()
        ]
        valid, sums = design.hidden.place(m, "sums", self.i.valid, operands)
        m.d.comb += self.o.valid.eq(valid)
        m.d.comb += [self.o.p[unit].eq(sums[unit]) for unit in design.useful]
        rectified = (design.relu(m, total, unit) for unit, total in enumerate(sums))
        design.probe.drive(m, valid, Cat(fitted(m, y, hull(design.rectified)) for y in rectified))
        return m


class OutputLayer(wiring.Component):
    """The ReLU of the `design.units` hidden units, then the layer that gives each class's score.

    It takes the units in `design.hidden.groups` beats. The scores are valid for one cycle,
    `design.output.latency` cycles after the last. Nothing stalls.
    """

    def __init__(self, design: LinearDesign) -> None:
        self._design = design
        super().__init__(
            {"i": In(flow(design.hidden.payload)), "o": Out(flow(design.output.payload))}
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        design = self._design
        # In one file with its register, the ReLU is that register's reset pin, and takes no LUTs.
        operands = [
            registered(m, design.relu(m, total, unit), name=f"hidden{unit}", enable=self.i.valid)
            for unit, total in enumerate(self.i.p)
        ]
        valid, scores = design.output.place(m, "sums", self.i.valid, operands)
        m.d.comb += self.o.valid.eq(valid)
        m.d.comb += [self.o.p[label].eq(score) for label, score in enumerate(scores)]
        return m
