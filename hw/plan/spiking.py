"""Candidate pipelines for a spiking network, from the fastest to the smallest."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from math import ceil

from pyrospike.boards.resources import Resources
from pyrospike.hw.blocks.storage import Storage
from pyrospike.hw.layout import Layout, input_layout
from pyrospike.hw.plan.estimate import Prices, StageEstimate
from pyrospike.hw.spiking.counter import SpikeCounter
from pyrospike.hw.spiking.design import Choice, Folded, LayerDesign, Unrolled, Workload
from pyrospike.hw.spiking.layer import SpikingStage
from pyrospike.hw.stage import Stage
from pyrospike.quantize.network import Network
from pyrospike.quantize.spiking.layer import SpikingLayer

# From a device with block RAM and DSPs to spare, to one that is short of both.
PRICE_LISTS = (Prices(bram36=40, dsp=4), Prices(bram36=130, dsp=4), Prices(bram36=600, dsp=60))
MAX_UNROLLED_WEIGHTS = 1 << 17
MAX_FOLDED_PRODUCTS = 4096
SHORTLIST = 5  # datapaths a layer, for which the row buffer is priced too


@dataclass(frozen=True)
class SpikingPipeline:
    designs: tuple[LayerDesign, ...]

    @cached_property
    def estimates(self) -> list[StageEstimate]:
        last = self.designs[-1].result
        return [
            *(
                StageEstimate(each.work.layer.name, each.describe(), each.busy_cycles, each.cost)
                for each in self.designs
            ),
            StageEstimate(SpikeCounter.NAME, "counters", last.beats, SpikeCounter.cost(last)),
        ]

    @cached_property
    def latency(self) -> int:
        source = self.designs[0].source
        times = [(row + 1) * source.row_beats - 1 for row in range(source.rows)]
        for design in self.designs:
            times = design.row_times(times)
        return times[-1] + SpikeCounter.LATENCY

    def build(self) -> list[Stage]:
        return [*map(SpikingStage, self.designs), SpikeCounter(self.designs[-1].result)]


def workloads(network: Network) -> list[Workload]:
    found, source = [], input_layout(network.input)
    for layer, output in zip(network.layers, network.live_shapes()[1:], strict=True):
        assert isinstance(layer, SpikingLayer)
        found.append(Workload(layer, output, network.steps, source))
        source = Layout(*output, network.steps)
    return found


def _divisors(number: int) -> list[int]:
    return [each for each in range(1, number + 1) if number % each == 0]


def _lane_counts(columns: int, multiple: int) -> list[int]:
    """For each number of beats a row, the fewest lanes that reach it."""
    needed = {ceil(columns / beats / multiple) * multiple for beats in range(1, columns + 1)}
    return sorted(needed)


def choices(work: Workload, source: Layout, dsps: int) -> Iterator[Choice]:
    """Every way to build a layer; `source` stands for any layout of its input."""
    layer, wide = work.layer, source.bits > 1
    sums: list[Unrolled | Folded] = [
        Folded(span, inputs, outputs)
        for span in sorted({1, layer.kernel[1]})
        for inputs in _divisors(source.channels)
        for outputs in _divisors(len(layer.weights))
        if span * inputs * outputs <= (dsps if wide else MAX_FOLDED_PRODUCTS)
    ]
    for lanes in sorted({1, *_lane_counts(work.columns, layer.pool[1])}):
        if lanes * int((layer.weights != 0).sum()) * source.bits <= MAX_UNROLLED_WEIGHTS:
            sums += [Unrolled(lanes, share) for share in sorted({0, dsps // lanes * wide})]
    for each in sums:
        yield Choice(each)
        design = LayerDesign(work, Choice(each, train_lanes=1), source, Storage())
        whole = design.currents.group == design.currents.channels
        if work.constant and whole and design.trains and design.trains.feasible:
            pooled = design.spike_pool.result
            yield from (Choice(each, lanes) for lanes in _lane_counts(pooled.columns, pooled.lanes))


def pipelines(network: Network, budget: Resources) -> list[SpikingPipeline]:
    """For each of many cycle counts, the cheapest chain whose every layer keeps up."""
    works, bus = workloads(network), input_layout(network.input)
    found: dict[object, SpikingPipeline] = {}
    sources = [bus, *(Layout(*shape, network.steps) for shape in network.live_shapes()[1:-1])]
    menus = [list(choices(w, s, int(budget.dsp))) for w, s in zip(works, sources, strict=True)]
    for prices in PRICE_LISTS:
        search = _Search(works, menus, sources, prices, budget)
        for designs in search.sweep():
            found[prices, *(design.choice for design in designs)] = SpikingPipeline(designs)
    return list(found.values())


class _Search:
    def __init__(
        self,
        works: list[Workload],
        menus: list[list[Choice]],
        sources: list[Layout],
        prices: Prices,
        budget: Resources,
    ) -> None:
        self._prices, self._bus = prices, sources[0]
        storage = Storage(int(prices.bram36))
        self._design = cache(
            lambda work, choice, source: LayerDesign(work, choice, source, storage)
        )
        self._menus = []
        for work, menu, source in zip(works, menus, sources, strict=True):
            designs = [self._design(work, choice, source) for choice in menu]
            entries = [
                (design, design.busy_cycles, prices.area(design.datapath_cost))
                for design in designs
            ]
            # What cannot fit even alone is kept only when nothing can, to explain the refusal.
            fitting = [entry for entry in entries if entry[0].datapath_cost.fits(budget)]
            self._menus.append(fitting or entries)

    def sweep(self) -> Iterator[tuple[LayerDesign, ...]]:
        fastest = max(self._bus.beats, *(min(pace for _, pace, _ in menu) for menu in self._menus))
        paces = sorted({max(pace, fastest) for menu in self._menus for _, pace, _ in menu})
        for pace, slower in zip(paces, [*paces[1:], None], strict=True):
            if slower is None or slower > pace * 1.01:
                menus = [[entry for entry in menu if entry[1] <= pace] for menu in self._menus]
                area = sum(min(area for _, _, area in menu) for menu in menus)
                for thrift in (0.2, 1):
                    yield self._cheapest(menus, thrift * area / pace)

    def _cheapest(
        self, menus: list[list[tuple[LayerDesign, int, float]]], cycle_price: float
    ) -> tuple[LayerDesign, ...]:
        """Besides its area, a layer pays for its last row, which no other layer's work hides."""
        paths: list[tuple[float, tuple[LayerDesign, ...]]] = [(0, ())]
        for menu in menus:
            ranked = sorted(menu, key=lambda e: e[2] + cycle_price * e[1] / e[0].scan.rows)
            extended = []
            for sample, pace, _ in ranked[:SHORTLIST]:
                options = []
                for total, path in paths:
                    source = path[-1].result if path else self._bus
                    design = self._design(sample.work, sample.choice, source)
                    price = self._prices.area(design.cost) + cycle_price * pace / design.scan.rows
                    options.append((total + price, (*path, design)))
                extended.append(min(options, key=lambda option: option[0]))
            paths = extended
        return min(paths, key=lambda path: path[0])[1]
