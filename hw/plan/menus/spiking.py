"""The ways to build a spiking layer."""

from collections.abc import Iterator, Sequence
from dataclasses import astuple
from math import ceil, gcd, prod

import numpy as np

from pyrospike.boards.device import Device
from pyrospike.boards.resources import Resources
from pyrospike.graph.node import Vertex
from pyrospike.graph.spiking.layer import SpikingLayer
from pyrospike.hw.blocks.storage import Storage
from pyrospike.hw.layout import Layout
from pyrospike.hw.plan.menus import Menu
from pyrospike.hw.plan.menus.common import (
    MAX_UNROLLED_WEIGHTS,
    divisors,
    lane_counts,
    most_products,
)
from pyrospike.hw.spiking.design import Choice, Folded, LayerDesign, Unrolled
from pyrospike.hw.spiking.kernel import NARROW_BITS
from pyrospike.hw.spiking.layer import SpikingLayerStage
from pyrospike.hw.spiking.reading import layout_of
from pyrospike.hw.spiking.row_sum import RowSum
from pyrospike.hw.spiking.workload import Room, Workload

MANY_CHAINS = 0.1  # of a budget's, from which a kernel is also offered without them


class PlannedLayer(LayerDesign):
    @property
    def rows(self) -> int:
        return self.scan.rows

    def build(self) -> SpikingLayerStage:
        return SpikingLayerStage(self)


def menu(
    vertex: Vertex, sources: Sequence[Layout], loadable: bool, room: Room | None = None
) -> Menu:
    layer, (source,) = vertex.node, sources
    assert isinstance(layer, SpikingLayer)
    work = Workload(layer, vertex.live, vertex.steps, source, loadable, room, vertex.kept)
    bits = layer.pool_gain(currents=False).bit_length()
    spikes = Layout(*vertex.live, vertex.steps, bits=bits)
    return Menu(
        vertex=vertex,
        sources=sources,
        result=layout_of(vertex.output, vertex.live) if layer.gives_currents else spikes,
        design=lambda choice, layouts, storage: PlannedLayer(work, choice, layouts[0], storage),
        choices=lambda budget, device: list(_choices(work, budget, device)),
        takes_wide_beats=True,
    )


def _choices(work: Workload, budget: Resources, device: Device) -> Iterator[Choice]:
    dsps = int(budget.dsp)
    adds_spikes = work.layer.pool_gain(currents=False) > 1  # trains can be ORed, but not added
    options: list[Folded | Unrolled] = [*_folded_sums(work, dsps)]
    options += unrolled_sums(work, budget, device)
    for sums in options:
        yield Choice(sums)
        if not work.constant or work.loadable or adds_spikes:
            continue
        design = LayerDesign(work, Choice(sums, train_lanes=1), work.source, Storage(device))
        whole = design.currents.group == design.currents.channels
        if whole and design.trains and design.trains.feasible:
            pooled = design.spike_pool.result
            yield from (Choice(sums, lanes) for lanes in lane_counts(pooled.columns, pooled.lanes))
    if work.dense and work.kept and not work.loadable:
        yield from (Choice(sums, all_rows_first=True) for sums in _folded_sums(work, dsps))
    for count in _rows_to_sum(work):
        summed = _folded_sums(work.summed(count), dsps)
        yield from (Choice(sums, summed_rows=count) for sums in summed)


def _rows_to_sum(work: Workload) -> set[int]:
    """All of them, or for each narrow width the most whose totals fit it, if that saves bits."""
    if not work.can_sum_rows:
        return set()
    source = work.source
    most = {RowSum.result(source, count).bits: count for count in divisors(source.rows)}
    thrifty = (n for bits, n in most.items() if bits <= NARROW_BITS and bits < n * source.bits)
    return {source.rows, *thrifty}


def _folded_sums(work: Workload, dsps: int) -> list[Folded]:
    source, width, channels = work.source, work.layer.kernel[1], len(work.weights)
    sums = [
        Folded(span, inputs, outputs)
        for span in sorted({1, width})
        for inputs in divisors(source.channels)
        for outputs in divisors(channels)
    ]
    # For spikes, constant weights beat lanes that share a memory.
    if work.loadable or source.bits > NARROW_BITS:
        sums += [
            Folded(width, source.channels, outputs, lanes)
            for outputs in divisors(channels)
            for lanes in lane_counts(work.columns, work.layer.pool[1])
            if lanes > 1
        ]
    most = most_products(source.bits, dsps)
    return [each for each in sums if prod(astuple(each)) <= most]


def unrolled_sums(
    work: Workload, budget: Resources, device: Device, steps_at_once: int = 1
) -> Iterator[Unrolled]:
    if work.loadable:
        return
    dsps = int(budget.dsp)
    bits = np.count_nonzero(work.weights) // work.row_passes * work.source.bits
    for lanes in _pooled_lane_counts(work.columns, work.layer.pool[1]):
        if lanes * steps_at_once * bits > MAX_UNROLLED_WEIGHTS:
            return
        yield Unrolled(lanes)
        if work.source.bits > NARROW_BITS:
            if dsps >= lanes:
                yield Unrolled(lanes, dsps // lanes)
        elif device.maps_cells:
            chains = work.kernel(0, device).cost.carry4 * lanes * steps_at_once
            if chains > budget.carry4 * MANY_CHAINS:
                yield Unrolled(lanes, chains=False)


def _pooled_lane_counts(columns: int, width: int) -> list[int]:
    """A pool of this `width` takes one lane, a multiple of it, or beats that together make one."""
    whole = (
        n for n in lane_counts(columns, 1) if ceil(columns / n) % (width // gcd(n, width)) == 0
    )
    return sorted({1, *whole, *lane_counts(columns, width)})
