"""Spikes from a current that is the same at every step."""

from dataclasses import dataclass, replace
from functools import cached_property
from math import ceil

import numpy as np
from amaranth.hdl import Cat, Module, Mux, Signal, Value
from amaranth.lib import stream, wiring
from amaranth.lib.memory import Memory
from amaranth.lib.wiring import In, Out

from pyrospike.boards.device import Device
from pyrospike.boards.resources import Resources
from pyrospike.common.arrays import Ints
from pyrospike.graph.spiking.neurons import fire
from pyrospike.hw.blocks.logic import flow, index_bits, registered, select, strobe_after
from pyrospike.hw.blocks.loops import Loop, nest
from pyrospike.hw.blocks.parameters import ParameterTable
from pyrospike.hw.blocks.storage import LARGEST_ARRAY, named_port
from pyrospike.hw.checks import at_least, at_most, must_divide, one_of
from pyrospike.hw.layout import Layout
from pyrospike.hw.spiking.neurons import NeuronDesign

MAX_TABLE_WORDS = 1 << 14
MIN_TABLE_WORDS = 2


@dataclass(frozen=True)
class TrainDesign:
    """For each channel, the span of inputs over which its spike train changes."""

    neurons: NeuronDesign

    def trains(self, inputs: Ints) -> Ints:
        """Spikes [..., step, channel] for inputs [..., channel]."""
        design = self.neurons
        currents = (inputs + design.offset).reshape(-1, 1, 1, 1, inputs.shape[-1])
        spikes = fire(design.neuron, design.threshold, currents, design.steps)
        return spikes.reshape(*inputs.shape[:-1], design.steps, -1)

    def _first_input_with(self, spikes: int) -> Ints:
        """By bisection: the first spike, and the last gap, each vanish at one current."""
        low, high = np.zeros_like(self.neurons.reach), self.neurons.reach
        while (low < high).any():
            middle = (low + high) // 2
            enough = self.trains(middle).sum(axis=0) >= spikes
            low, high = (
                np.where(enough, low, np.minimum(middle + 1, high)),
                np.where(enough, middle, high),
            )
        return low

    @cached_property
    def spans(self) -> list[tuple[int, int]]:
        """Each table's first input and its number of words, a power of two."""
        first = np.maximum(self._first_input_with(1) - 1, 0)
        sizes = np.maximum(self._first_input_with(self.neurons.steps) - first + 1, MIN_TABLE_WORDS)
        spans = []
        for at, size in zip(first.tolist(), sizes.tolist(), strict=True):
            words = 1 << index_bits(size)
            # A start with many trailing zeros needs narrow comparators.
            grain = 1 << (words - size + 1).bit_length() - 1
            spans.append((at // grain * grain, words))
        return spans

    @property
    def feasible(self) -> bool:
        # Subtracting at once, a stronger current can fire less, so bisection would miss spans.
        if self.neurons.neuron.subtracts_at_once or self.neurons.gives_membranes:
            return False
        words = max(words for _, words in self.spans)
        return words <= MAX_TABLE_WORDS and words * self.neurons.steps <= LARGEST_ARRAY

    def cost(self, layout: Layout, device: Device) -> Resources:
        steps = self.neurons.steps
        shapes = device.block_ram_shapes[:-1]  # those in which every port can read
        halves = sum(
            min(ceil(depth / words) * ceil(steps / bits) for words, bits in shapes)
            for _, depth in self.spans
        )
        comparators = 0.9 * layout.bits + 4 * device.chain_end_luts
        each = Resources(lut=comparators, ff=layout.bits + steps)
        copies = ceil(layout.lanes / device.block_ram_ports)
        tables = Resources(bram36=halves * device.block_ram_size * copies)
        return each * (layout.lanes * layout.group) + tables


def _less(value: Value, limit: int) -> Value:
    zeros = max((limit & -limit).bit_length() - 1, 0)
    return value[zeros:] < limit >> zeros


class TrainTable(wiring.Component):
    """Stands in for neurons whose current is constant: it looks up each current's whole train of
    `design.neurons.steps` spikes, the first step in the lowest bit.

    A beat holds all channels. Latency is `LATENCY` cycles, and nothing stalls.
    """

    LATENCY = 3

    def __init__(self, design: TrainDesign, layout: Layout, device: Device) -> None:
        one_of((len(design.spans),), group=layout.group)
        at_most(MAX_TABLE_WORDS, table_words=max(words for _, words in design.spans))
        self._design, self._layout, self._ports = design, layout, device.block_ram_ports
        trains = replace(layout, bits=design.neurons.steps).payload
        super().__init__({"i": In(flow(layout.payload)), "o": Out(flow(trains))})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        steps = self._design.neurons.steps
        firsts, sizes = np.array(self._design.spans).T
        spikes = self._design.trains(firsts + np.arange(sizes.max())[:, np.newaxis])
        for channel, (first, words) in enumerate(self._design.spans):
            # Rotated, the table is addressed by the input's own low bits.
            trains = np.roll(spikes[:words, :, channel], first, axis=0)
            init = ParameterTable(trains, 1).entries()
            for lane in range(self._layout.lanes):
                name, value = f"lane{lane}_ch{channel}", self.i.p[lane][channel]
                if lane % self._ports == 0:
                    attrs = {"rom_style": "block"}
                    table = Memory(shape=steps, depth=words, init=init, attrs=attrs)
                    m.submodules[f"{name}_table"] = table
                port = named_port(table.read_port(), f"{name}_lookup")
                below = registered(m, _less(value, first), name=f"{name}_below")
                inside = registered(m, _less(value, first + words), name=f"{name}_inside")
                low = registered(m, value[: index_bits(words)], name=f"{name}_index")
                m.d.comb += port.addr.eq(Mux(below, first, Mux(inside, low, first + words - 1)))
                train = registered(m, port.data, name=f"{name}_train")
                m.d.comb += self.o.p[lane][channel].eq(train)
        m.d.comb += self.o.valid.eq(strobe_after(m, self.i.valid, self.LATENCY, name="under_way"))
        return m


class Unroll(wiring.Component):
    """Turns beats of whole spike trains into beats of single steps, `result.lanes` columns wide.

    It gathers the next columns while it sends the last ones, and stalls `i` when both registers are
    full. The first step leaves `LATENCY` cycles after the beat that completes its columns.
    """

    LATENCY = 3

    def __init__(self, source: Layout, result: Layout) -> None:
        must_divide(result.lanes, "lanes of the result", lanes=source.lanes)
        one_of((result.steps,), train_bits=source.bits)
        self._source, self._result = source, result
        super().__init__(
            {"i": In(stream.Signature(source.payload)), "o": Out(stream.Signature(result.payload))}
        )

    @staticmethod
    def cost(result: Layout, device: Device) -> Resources:
        each = Resources(lut=0.9 * device.mux_luts(result.steps - 1), ff=2 * result.steps + 1)
        return each * result.width + Resources(lut=35, ff=20)

    def elaborate(self, platform: object) -> Module:
        m = Module()
        source, result = self._source, self._result
        parts, beats = result.lanes // source.lanes, source.loops[1]
        full = Signal()
        busy = Signal()
        take, send, load = (Signal(name=name) for name in ("take", "send", "load"))
        column = Loop(m, "column", beats, take)
        step = Loop(m, "step", result.steps, send)
        part = Signal(parts, init=1)  # one-hot, and zero while full
        m.d.comb += [
            self.i.ready.eq(~full),
            take.eq(self.i.valid & ~full),
            send.eq(busy & (~self.o.valid | self.o.ready)),
            load.eq(full & (~busy | step.wraps)),
        ]
        trains = Cat(
            registered(m, self.i.p, name=f"part{at}_trains", enable=part[at]) for at in range(parts)
        )
        with m.If(take):
            ends = part[-1] | column.last
            m.d.sync += [part.eq(Mux(ends, 0, part << 1)), full.eq(ends)]
        with m.If(load):
            m.d.sync += [part.eq(1), full.eq(0)]
        m.d.sync += busy.eq(load | (busy & ~step.wraps))

        # All steps but the last are reloaded whenever they have been sent, so that the enable of
        # these many registers is itself a register.
        spent = Signal(init=1)
        m.d.sync += spent.eq(~load & (spent | (send & (step.index == result.steps - 2))))
        options = []
        for at in range(result.steps):
            enable = load if at == result.steps - 1 else spent
            spikes = trains[at :: result.steps]
            options.append(registered(m, spikes, name=f"step{at}_spikes", enable=enable))
        free = ~self.o.valid | self.o.ready
        with m.If(free):
            m.d.sync += self.o.valid.eq(busy)
        sending = registered(m, select(options, step.index), name="sending", enable=free)
        m.d.comb += self.o.p.eq(sending)
        return m


class Repeat(wiring.Component):
    """Gives each beat `steps` times, one copy in each cycle where `run` is high, a cycle late."""

    LATENCY = 1

    def __init__(self, payload: object, steps: int) -> None:
        at_least(1, steps=steps)
        self._steps = steps
        super().__init__(
            {"i": In(stream.Signature(payload)), "run": In(1), "o": Out(flow(payload))}
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        send = self.i.valid & self.run
        (step,) = nest(m, send, step=self._steps)
        m.d.comb += self.i.ready.eq(self.run & step.last)
        m.d.comb += self.o.p.eq(registered(m, self.i.p, name="copy"))
        m.d.sync += self.o.valid.eq(send)
        return m
