"""Sums that take many cycles, over weights in memory."""

from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
from amaranth.hdl import Cat, Module, Mux, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from pyrospike.boards.device import Device
from pyrospike.boards.resources import Resources
from pyrospike.common.arrays import Ints
from pyrospike.hw.assembly import Assembly
from pyrospike.hw.blocks.adders import WeightedSum, tree_depth
from pyrospike.hw.blocks.delay import Delay
from pyrospike.hw.blocks.logic import (
    GATED_BY_RESET,
    OWN_COPY,
    PRODUCT_IN_DSP,
    flow,
    index_bits,
    lookup,
    named,
    pairs,
    registered,
    shape_of,
    strobe_after,
)
from pyrospike.hw.blocks.loops import COUNTER_LUTS, nest
from pyrospike.hw.blocks.parameters import Parameters, ParameterTable
from pyrospike.hw.blocks.reduce import Reduce
from pyrospike.hw.blocks.storage import Storage
from pyrospike.hw.cells.accumulator import Accumulator
from pyrospike.hw.checks import must_divide, one_of
from pyrospike.hw.layout import Layout, bit_values
from pyrospike.hw.spiking.kernel import NARROW_BITS, operand
from pyrospike.hw.spiking.rows import Scan

GATED = "gated"
DIRECT_ENTRIES = 256  # of a table in LUTs, up to which it needs no register of its own


def _bit_products(source: Layout, weight_bits: int) -> Ints:
    """The worth of each bit of an input times each bit of a weight."""
    return np.outer(bit_values(source.bits, source.signed), bit_values(weight_bits, True))


@cache
def _gated_sum(worths: tuple[int, ...], inputs: int, device: Device) -> WeightedSum:
    return WeightedSum(worths * inputs, device)


@dataclass(frozen=True)
class FoldedDesign:
    """The structure of a `FoldedSums`, for weights [channel, tap].

    A channel's output is its sum minus `least[channel]`.
    """

    weights: Ints
    weight_bits: int
    ranges: tuple[Ints, Ints]  # each channel's least and greatest sum
    scan: Scan
    span: int  # the columns of the scan that one lane takes
    lanes: int
    storage: Storage
    tied_rows: int = 1  # of the kernel, which are equal, so that the table holds only one

    @property
    def inputs(self) -> int:
        return self.span * self.scan.group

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
        return _gated_sum(tuple(worths.ravel().tolist()), self.inputs, self.storage.device)

    @cached_property
    def least(self) -> Ints:
        return np.full(len(self.weights), int(self.ranges[0].min()))

    @property
    def start(self) -> int:
        """Of every total: it takes out `least`, and what the adders' inverted bits put in."""
        start = -int(self.least[0])
        if self.adders:
            worths = _bit_products(self.scan.source, self.weight_bits)
            start += self.terms * self.inputs * int(np.minimum(worths, 0).sum())
        return start

    @cached_property
    def reach(self) -> Ints:
        return self.ranges[1] - self.least

    @cached_property
    def sum_bits(self) -> int:
        return int(shape_of(0, int(self.reach.max())).width)

    @property
    def copy_cycles(self) -> int:
        """One if each multiplier has registers of its own for its factors."""
        return 1 if self.storage.device.far_apart(self.inputs * self.outputs * self.lanes) else 0

    @property
    def term_latency(self) -> int:
        if self.adders:
            return self.adders.latency
        return self.copy_cycles + tree_depth(self.inputs) + 1

    @cached_property
    def table_wait(self) -> int:
        """A cycle more if weights pass multiplexers, or go from block RAM to multipliers."""
        cost = Parameters.cost(*self.table_size, self.storage, loadable=False)
        deep = cost.lut and self.table_size[0] > DIRECT_ENTRIES
        return 1 if deep or (cost.bram36 and not self.adders) else 0

    @property
    def latency(self) -> int:
        return self.table_wait + 2 + self.term_latency + Reduce.LATENCY

    @cached_property
    def cost(self) -> Resources:
        """Of one lane."""
        bits, device = self.inputs * self.weight_bits, self.storage.device
        if adders := self.adders:
            gates = bits * self.scan.source.bits
            each = adders.cost + Resources(ff=gates)
            if not device.maps_cells:  # only a cleared register does its gating for nothing
                each += Resources(lut=self.inputs * self.scan.source.bits)
        else:
            tree = (self.inputs - 1) * (self.scan.source.bits + self.weight_bits) / 2
            each = Resources(lut=tree, ff=2 * tree + self.sum_bits, dsp=self.inputs)
            if not device.dsp_absorbs:  # the products' registers and the tree's first level
                each += Resources(lut=tree, ff=2 * tree)
            if self.copy_cycles:
                each += Resources(ff=bits + self.inputs * self.scan.source.bits)
        each += Accumulator(self.sum_bits).cost(device) + Resources(ff=self.sum_bits)
        return each * self.outputs

    @property
    def shared_cost(self) -> Resources:
        """What the lanes share, but for the table."""
        period = self.scan.period
        counters = index_bits(self.table_size[0]) + index_bits(self.terms) + index_bits(period) + 4
        gates = self.scan.width if self.adders else 0
        total = Resources(lut=COUNTER_LUTS * counters + gates, ff=counters + self.scan.width)
        if self.table_wait:
            total += Resources(ff=self.scan.width + self.table_size[1])
        if self.terms > 1:
            total += Delay.cost(self.sum_bits * self.outputs * self.lanes, period, self.storage)
        return total

    @property
    def table_size(self) -> tuple[int, int]:
        entries = self.terms // self.tied_rows * self.scan.repeats
        return entries, self.outputs * self.inputs * self.weight_bits

    def table(self) -> ParameterTable:
        """The weights in the order of the scan."""
        scan = self.scan
        strips = self.weights.reshape(
            len(self.weights), -1, self.span, scan.channel_groups, scan.group
        )
        tiles = strips.swapaxes(2, 3).reshape(-1, self.outputs, self.terms, self.inputs)
        first_row = tiles[:, :, : self.terms // self.tied_rows]
        order = (0, 2, 1, 3) if scan.repeats_first else (2, 0, 1, 3)
        entries = first_row.transpose(order).reshape(self.table_size[0], -1)
        sign = 1 << self.weight_bits - 1
        return ParameterTable(entries ^ sign if self.adders else entries, self.weight_bits)


class GatedSum(wiring.Component):
    """One channel's term: the sum of the weights whose inputs have spiked, for `design.inputs`
    inputs, `latency` cycles late.

    `silent` has each input's bits inverted, and `weights` each weight's sign bit. The sum is raised
    by a constant, and only its low bits are given. There is no state to reset.
    """

    def __init__(self, design: FoldedDesign) -> None:
        assert design.adders
        self._design, self._adders, self._latency = design, design.adders, 1 + design.term_latency
        self._worths = _bit_products(design.scan.source, design.weight_bits)
        reach = design.inputs * int(np.abs(self._worths).sum())
        ports = {
            "silent": In(design.inputs * design.scan.source.bits),
            "weights": In(design.inputs * design.weight_bits),
            "sum": Out(min(reach.bit_length(), design.sum_bits)),
        }
        super().__init__(ports)

    def elaborate(self, platform: object) -> Module:
        m = Module()
        bits, gated = self._design.weight_bits, []
        # The registers' own set and reset pins do the gating, so it takes no LUT. A product
        # that counts against the sum is kept inverted.
        for at, silent in enumerate(self.silent):
            tap, place = divmod(at, len(self._worths))
            negative = sum(1 << i for i, worth in enumerate(self._worths[place]) if worth < 0)
            weight, flips = self.weights.word_select(tap, bits), negative ^ 1 << bits - 1
            gated.append(Mux(silent, negative, weight ^ flips if flips else weight))
        products = registered(m, Cat(gated), name="gated", attrs=GATED_BY_RESET)
        m.d.comb += self.sum.eq(self._adders.build(m, products, self._adders.latency, "sum"))
        return m


class FoldedSums(wiring.Component):
    """Multiplies each beat with the next weights from a table, and adds up each channel's terms.

    A cycle takes `design.inputs` inputs for `design.outputs` channels, in `design.lanes` lanes, and
    a sum takes `design.terms` beats. `entry` is the table's word at the `address` of a cycle ago.
    `o` has a beat for each position, group of channels and step, `design.latency` cycles after the
    last term's beat. Each sum is raised by a constant, so that none is negative. The sums wrap on
    the way, and are exact at the end. Nothing stalls.
    """

    def __init__(self, design: FoldedDesign, layout: Layout, stage: Assembly | None = None) -> None:
        """A `stage` may have the `GatedSum` as its part `GATED`, so that it is written once."""
        must_divide(len(design.weights), "channels", repeats=design.scan.repeats)
        must_divide(design.weights.shape[1], "taps", inputs=design.inputs)
        one_of((design.outputs,), group=layout.group)
        one_of((design.lanes,), lanes=layout.lanes)
        self._design, self._layout, self._stage = design, layout, stage
        depth, width = design.table_size
        super().__init__(
            {
                "i": In(flow(design.scan.payload)),
                "o": Out(flow(layout.payload)),
                "address": Out(index_bits(depth)),
                "entry": In(width),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        design, scan, source = self._design, self._design.scan, self._design.scan.source
        m.d.comb += self.address.eq(self._address(m))
        arrived = registered(m, self.i.p, design.table_wait, name="waiting_beat")
        entries = registered(m, self.entry, design.table_wait, name="waiting_weights")
        if design.adders:
            arrived = registered(m, arrived, name="beat")
            silent = named(m, ~arrived, "silent")
        else:
            values = [
                operand(m, arrived.word_select(at, source.bits), source.signed, f"tap{at}")
                for at in range(scan.span * scan.group)
            ]

        terms = []
        for lane, channel, name in self._layout.elements():
            first = lane * scan.stride // design.lanes * scan.group
            weights = entries.word_select(channel, design.inputs * design.weight_bits)
            if design.adders:
                taps = silent[first * source.bits : (first + design.inputs) * source.bits]
                term = self._add_gated(m, taps, weights, name)
            else:
                term = self._add_products(m, values[first:][: design.inputs], weights, name)
            terms.append(named(m, term, f"{name}_term", design.sum_bits))
        valid = strobe_after(m, self.i.valid, design.latency - Reduce.LATENCY, name="under_way")

        m.submodules.accumulate = accumulate = Reduce(
            self._layout,
            scan.period,
            design.terms,
            None,
            design.storage,
            design.start,
        )
        m.d.comb += [accumulate.i.valid.eq(valid), accumulate.i.p.eq(Cat(terms))]
        wiring.connect(m, accumulate.o, wiring.flipped(self.o))
        return m

    def _address(self, m: Module) -> Value:
        design, scan = self._design, self._design.scan
        entries, steps = design.table_size[0], scan.source.steps
        if not scan.repeats_first or design.tied_rows == 1:
            entry, _ = nest(m, self.i.valid, tile=entries, step=steps)
            return entry.index
        # Each group of channels goes through its own entries once for each row.
        tiles = entries // scan.repeats
        group, _, tile, _ = nest(
            m, self.i.valid, group=scan.repeats, row=design.tied_rows, tile=tiles, step=steps
        )
        if tiles.bit_count() == 1:
            return Cat(tile.index, group.index)
        return lookup(range(0, entries, tiles), group.index, len(self.address)) + tile.index

    def _add_gated(self, m: Module, silent: Value, weights: Value, name: str) -> Value:
        if self._stage and GATED in self._stage.parts:
            ports = self._stage.instantiate(m, name, GATED)
        else:
            m.submodules[name] = ports = GatedSum(self._design)
        m.d.comb += [ports.silent.eq(silent), ports.weights.eq(weights)]
        return ports.sum

    def _add_products(self, m: Module, taps: list[Value], weights: Value, name: str) -> Value:
        design, terms = self._design, []
        for tap, value in enumerate(taps):
            weight = weights.word_select(tap, design.weight_bits).as_signed()
            label, cycles = f"{name}_tap{tap}", design.copy_cycles
            value = registered(m, value, cycles, name=f"{label}_input", attrs=OWN_COPY)
            weight = registered(m, weight, cycles, name=f"{label}_weight", attrs=OWN_COPY)
            product = value * weight
            terms.append(registered(m, product, name=f"{label}_product", attrs=PRODUCT_IN_DSP))
        for cycle in range(tree_depth(design.inputs)):
            terms = [
                registered(m, sum(pair[1:], pair[0]), name=f"{name}_cycle{cycle}_adder{at}")
                for at, pair in enumerate(pairs(terms))
            ]
        return registered(m, terms[0], name=f"{name}_products")
