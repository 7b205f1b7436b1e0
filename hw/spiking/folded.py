"""Sums that take many cycles, over weights in a ROM."""

from dataclasses import dataclass
from functools import cache, cached_property
from math import ceil

import numpy as np
from amaranth.hdl import Cat, Module, Mux, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from pyrospike.boards.resources import Resources
from pyrospike.hw.blocks.adders import Skew, WeightedSum, tree_depth
from pyrospike.hw.blocks.delay import Delay
from pyrospike.hw.blocks.logic import (
    add_fused,
    carry_chains,
    flow,
    index_bits,
    registered,
    shape_of,
    strobe_after,
)
from pyrospike.hw.blocks.loops import nest
from pyrospike.hw.blocks.reduce import Reduce
from pyrospike.hw.blocks.storage import Storage
from pyrospike.hw.layout import Layout, bit_values
from pyrospike.hw.spiking.kernel import NARROW_BITS, operand
from pyrospike.hw.spiking.rows import Scan
from pyrospike.model.arrays import Ints

CHAIN_CYCLES = 2  # each sum has inputs of its own, so waiting in registers is dear


def _bit_products(source: Layout, weight_bits: int) -> Ints:
    """The worth of each bit of an input times each bit of a weight."""
    return np.outer(bit_values(source.bits, source.signed), bit_values(weight_bits, True))


@cache
def _gated_sum(worths: tuple[int, ...], inputs: int) -> WeightedSum:
    return WeightedSum(worths * inputs, CHAIN_CYCLES)


@cache
def _waiting_cost(adders: WeightedSum) -> Resources:
    return Skew.cost([adders])


@dataclass(frozen=True)
class FoldedDesign:
    """The structure of a `FoldedSums`, for weights [channel, tap].

    A channel's output is its sum minus `least[channel]`.
    """

    weights: Ints
    weight_bits: int
    ranges: tuple[Ints, Ints]  # each channel's least and greatest sum
    scan: Scan
    storage: Storage

    @property
    def inputs(self) -> int:
        return self.scan.span * self.scan.group

    @property
    def outputs(self) -> int:
        return len(self.weights) // self.scan.repeats

    @property
    def terms(self) -> int:
        """How many beats add up to one sum."""
        return int(self.weights.shape[1]) // self.inputs

    @cached_property
    def adders(self) -> WeightedSum | None:
        """None where the inputs are wide enough for multipliers."""
        source = self.scan.source
        if source.bits > NARROW_BITS:
            return None
        worths = np.abs(_bit_products(source, self.weight_bits))
        return _gated_sum(tuple(worths.ravel().tolist()), self.inputs)

    @cached_property
    def stored_inverse(self) -> int:
        """The bits of an output's weights that the ROM holds inverted, as the adders want them."""
        signs = sum(1 << (tap + 1) * self.weight_bits - 1 for tap in range(self.inputs))
        return signs if self.adders else 0

    @cached_property
    def least(self) -> Ints:
        return np.full(len(self.weights), -self.terms * self.lift)

    @cached_property
    def lift(self) -> int:
        """What is added to every term, so that no total is negative."""
        return ceil(-int(self.ranges[0].min()) / self.terms)

    @cached_property
    def reach(self) -> Ints:
        return self.ranges[1] - self.least

    @cached_property
    def sum_bits(self) -> int:
        return int(shape_of(0, int(self.reach.max())).width)

    @property
    def term_latency(self) -> int:
        return self.adders.latency if self.adders else tree_depth(self.inputs)

    @property
    def latency(self) -> int:
        return 2 + self.term_latency + 1 + Reduce.LATENCY

    @cached_property
    def cost(self) -> Resources:
        bits = self.inputs * self.weight_bits
        if adders := self.adders:
            gates = bits * self.scan.source.bits
            each = adders.cost + _waiting_cost(adders) + Resources(ff=gates)
        else:
            tree = (self.inputs - 1) * (self.scan.source.bits + self.weight_bits) / 2
            each = Resources(lut=tree, ff=2 * tree, dsp=self.inputs)
        each += Resources(
            lut=self.sum_bits + 4, ff=2 * self.sum_bits, carry4=2 * carry_chains(self.sum_bits + 1)
        )
        words, period = self.terms * self.scan.repeats, self.scan.repeats * self.scan.source.steps
        total = each * self.outputs + self.storage.cost(words, bits * self.outputs, rom=True)
        if self.terms > 1:
            total += Delay.cost(self.sum_bits * self.outputs, period, self.storage)
        counters = index_bits(words) + index_bits(self.terms) + index_bits(period) + 4
        return total + Resources(lut=counters + self.inputs, ff=counters + self.scan.width)


class FoldedSums(wiring.Component):
    """Multiplies each beat of a scan with the next weights, and adds up each channel's terms.

    A repeat of the scan serves one group of output channels. `o` has a beat for each position,
    group and step, `design.latency` cycles after the last term's beat. The sums wrap on the way,
    and are exact at the end. Nothing stalls.
    """

    def __init__(self, design: FoldedDesign, layout: Layout) -> None:
        self._design, self._layout = design, layout
        super().__init__({"i": In(flow(design.scan.payload)), "o": Out(flow(layout.payload))})

    def _words(self) -> list[int]:
        design = self._design
        scan = design.scan
        strips = design.weights.reshape(
            len(design.weights), -1, scan.span, scan.channel_groups, scan.group
        )
        tiles = strips.swapaxes(2, 3).reshape(-1, design.outputs, design.terms, design.inputs)
        bits = tiles.transpose(2, 0, 1, 3)[..., np.newaxis] >> np.arange(design.weight_bits) & 1
        bits[..., -1] ^= bool(design.adders)
        words = bits.astype(np.uint8).reshape(design.terms * design.scan.repeats, -1)
        packed = np.packbits(words, axis=1, bitorder="little")
        return [int.from_bytes(word.tobytes(), "little") for word in packed]

    def elaborate(self, platform: object) -> Module:
        m = Module()
        design, scan, words = self._design, self._design.scan, self._words()
        row_bits = design.inputs * design.weight_bits
        m.submodules.weights = rom = design.storage.rom(words, row_bits * design.outputs)
        port = rom.read_port()
        word, _ = nest(m, self.i.valid, word=len(words), step=scan.source.steps)
        m.d.comb += port.addr.eq(word.index)
        source, beat = scan.source, Value.cast(self.i.p)
        if design.adders:
            beat = registered(m, beat, name="beat")
        else:
            taps = (beat.word_select(tap, source.bits) for tap in range(design.inputs))
            beat = [operand(m, value, source.signed) for value in taps]

        terms = []
        for output in range(design.outputs):
            weights = port.data.word_select(output, row_bits) ^ design.stored_inverse
            term = (self._add_gated if design.adders else self._add_products)(m, beat, weights)
            terms.append(Signal(design.sum_bits, name="term", reset_less=True))
            m.d.sync += terms[-1].eq(term)
        valid = strobe_after(m, self.i.valid, design.latency - Reduce.LATENCY)

        m.submodules.accumulate = accumulate = Reduce(
            self._layout,
            scan.repeats * scan.source.steps,
            design.terms,
            lambda term, so_far: add_fused(term, so_far, 0, design.sum_bits),
            design.storage,
        )
        m.d.comb += [accumulate.i.valid.eq(valid), accumulate.i.p.eq(Cat(terms))]
        wiring.connect(m, accumulate.o, wiring.flipped(self.o))
        return m

    def _add_gated(self, m: Module, beat: Value, weights: Value) -> Value:
        design = self._design
        adders = design.adders
        assert adders
        # The registers' own set and reset pins do the gating, so it takes no LUT. A product
        # that counts against the sum is kept inverted.
        worths = _bit_products(design.scan.source, design.weight_bits)
        gated = []
        for at, bit in enumerate(beat):
            tap, place = divmod(at, len(worths))
            negative = sum(1 << i for i, worth in enumerate(worths[place]) if worth < 0)
            gated.append(
                Mux(bit, weights.word_select(tap, design.weight_bits) ^ negative, negative)
            )
        total = adders.build(m, Skew(m, registered(m, Cat(gated), name="gated")), adders.latency)
        return total + (design.inputs * int(np.minimum(worths, 0).sum()) + design.lift)

    def _add_products(self, m: Module, beat: Value, weights: Value) -> Value:
        design = self._design
        terms = [
            registered(m, value * weights.word_select(tap, design.weight_bits).as_signed())
            for tap, value in enumerate(beat)
        ]
        while len(terms) > 1:
            pairs = [terms[at : at + 2] for at in range(0, len(terms), 2)]
            terms = [registered(m, sum(pair[1:], pair[0]), name="sum") for pair in pairs]
        return terms[0] + design.lift
