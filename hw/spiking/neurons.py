"""Leaky integrate-and-fire neurons, one step a beat."""

from dataclasses import dataclass, replace
from functools import cached_property
from math import ceil

import numpy as np
from amaranth.hdl import Cat, Module, Mux, Signal, Value, signed
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from pyrospike.boards.resources import Resources
from pyrospike.hw.blocks.logic import add_fused, flow, lookup, shape_of
from pyrospike.hw.blocks.loops import nest, started
from pyrospike.hw.layout import Layout
from pyrospike.model.arrays import Ints
from pyrospike.quantize.spiking.layer import Neuron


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

    @property
    def _firing(self) -> Ints:
        return (self.threshold << self.neuron.fraction) + (self.neuron.fire == ">")

    @cached_property
    def constants(self) -> tuple[Ints, Ints, Ints, Ints]:
        """What is added at the first step, after silence, after a spike, and before the shift."""
        neuron = self.neuron
        first = (self.offset << neuron.fraction) - self._firing
        kept, rounding = np.divmod(
            self._firing * neuron.leak + neuron.rounding, 1 << neuron.leak_shift
        )
        reset = (self.threshold << neuron.fraction) if neuron.reset == "subtract" else kept
        return first, first + kept, first + kept - reset, rounding

    @cached_property
    def bits(self) -> Ints:
        """Each channel's width, from the worst case over all steps."""
        neuron = self.neuron
        first, quiet, fired, rounding = self.constants
        reach = self.reach << neuron.fraction
        low, high = first, first + reach
        least, most = low, high
        for _ in range(self.steps - 1):
            low, high = ((end * neuron.leak + rounding) >> neuron.leak_shift for end in (low, high))
            low, high = np.minimum(low + quiet, fired), np.maximum(high + quiet, fired) + reach
            least, most = np.minimum(least, low), np.maximum(most, high)
        ends = zip(least.tolist(), most.tolist(), strict=True)
        return np.array([shape_of(min(low, -1), max(high, 1)).width for low, high in ends])

    def cost(self, layout: Layout) -> Resources:
        groups = layout.channels // layout.group
        bits = int(self.bits.reshape(groups, -1).max(axis=0).sum())
        table = 0.8 if groups == 1 else 1 if groups <= 8 else 1 + ceil(groups / 16)
        adders = bits * (table + self.neuron.leak.bit_count() - 1) + layout.group * layout.bits
        return Resources(lut=adders, ff=bits + layout.group) * layout.lanes + Resources(8, 8)


class Neurons(wiring.Component):
    """A neuron for each element of a beat; `o` has their spikes, one cycle later.

    Membranes start from zero at each first step and cannot overflow. Nothing stalls.
    """

    LATENCY = 1

    def __init__(self, design: NeuronDesign, layout: Layout) -> None:
        self._design, self._layout = design, layout
        spikes = replace(layout, bits=1).payload
        super().__init__({"i": In(flow(layout.payload)), "o": Out(flow(spikes))})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        layout, neuron = self._layout, self._design.neuron
        group, step = nest(m, self.i.valid, group=layout.loops[2], step=layout.steps)
        later = started(m, step, self.i.valid, 1) if layout.steps > 1 else ~step.last
        clear = Signal()
        m.d.comb += clear.eq(Mux(self.i.valid, step.last, ~later))
        m.d.sync += self.o.valid.eq(self.i.valid)

        for channel in range(layout.group):
            first, quiet, fired, rounding, widths = (
                values[channel :: layout.group].tolist()
                for values in (*self._design.constants, self._design.bits)
            )
            bits = max(widths)
            addends = [k for row in zip(first, first, quiet, fired, strict=True) for k in row]
            for lane in range(layout.lanes):
                membrane = Signal(signed(bits), reset_less=True)
                silent = Signal(reset_less=True)
                state = Mux(silent, membrane, 0) if neuron.reset == "zero" else membrane
                kept, carry = self._leak(state, lookup(rounding, group.index, neuron.leak_shift))
                addend = lookup(addends, Cat(~silent, later, group.index), bits)
                base, total = Signal(bits), Signal(bits)
                current = self.i.p[lane][channel].shift_left(neuron.fraction)
                m.d.comb += [
                    base.eq(add_fused(kept, addend, carry, bits)),
                    total.eq(add_fused(base, current, 0, bits)),
                    self.o.p[lane][channel].eq(~silent),
                ]
                with m.If(self.i.valid):
                    m.d.sync += [membrane.eq(total), silent.eq(total[-1])]
                with m.If(clear):
                    m.d.sync += membrane.eq(0)
        return m

    def _leak(self, membrane: Value, rounding: Value) -> tuple[Value, Value]:
        """The leaked membrane rounded down, and the carry that completes its rounding."""
        leak, shift = self._design.neuron.leak, self._design.neuron.leak_shift
        parts = [membrane.shift_left(bit) for bit in range(leak.bit_length()) if leak >> bit & 1]
        scaled = sum(parts[1:], parts[0]) if parts else membrane & 0
        scaled = Cat(scaled, scaled[-1].replicate(shift + len(membrane)))
        return scaled[shift:], (scaled[:shift] + rounding)[shift]
