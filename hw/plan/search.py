"""Candidate designs of a whole graph, from the fastest to the smallest."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from itertools import zip_longest
from math import inf
from typing import Any, NamedTuple

from pyrospike.boards.device import Device
from pyrospike.boards.resources import Resources
from pyrospike.graph.network import INPUT
from pyrospike.hw.blocks.storage import Storage
from pyrospike.hw.bus.width import InputBus
from pyrospike.hw.layout import Layout
from pyrospike.hw.plan.buffers import with_buffers
from pyrospike.hw.plan.estimate import SPARE_BLOCKS, Prices
from pyrospike.hw.plan.menus import ONE_WAY, Menu, NodeDesign, sources_of

# From a device with block RAM and DSPs to spare, to one that is short of both.
PRICE_LISTS = (SPARE_BLOCKS, Prices(dsp=4), Prices(bram36=600, dsp=60))
SHORTLIST = 5  # datapaths a node, for which the buffers are priced too
PACE_STEP = 1.01  # of paces closer than this, only the slowest is tried

Designs = dict[str, NodeDesign]  # by node, in the graph's order


class _Entry(NamedTuple):
    """A choice, with figures that hold whatever its sources' layouts."""

    choice: Any
    pace: int  # cycles a sample
    rows: int
    area: float


def search(
    menus: Sequence[Menu], buses: Sequence[InputBus], budget: Resources, device: Device
) -> list[tuple[InputBus, Designs]]:
    """For each of many cycle counts, the narrowest of `buses` and the cheapest designs that keep
    up."""
    choices = {menu: menu.choices(budget, device) for menu in menus}
    if len(menus) == 1:  # with nothing to combine, every choice is a candidate
        return [(buses[0], designs_for(menus, [x], Storage(device))) for x in choices[menus[0]]]
    found: dict[tuple[int, ...], tuple[InputBus, Designs]] = {}
    spare, *short = (_Search(choices, prices, budget, device) for prices in PRICE_LISTS)
    for each in (spare, *short):
        for bus, chosen in each.sweep(buses):
            # What suits a device that is short of blocks may also be best where they are spare.
            for designs in (each.designs(chosen, bus), spare.designs(chosen, bus)):
                found[tuple(map(id, designs.values()))] = bus, designs
    return list(found.values())


def designs_for(
    menus: Sequence[Menu], choices: Sequence[Any], storage: Storage, bus: InputBus | None = None
) -> Designs:
    def design(menu: Menu, choice: Any, sources: Sequence[Layout]) -> NodeDesign:
        return menu.design(choice, sources, storage)

    return _joined(menus, choices, design, bus.layout if bus else menus[0].sources[0])


def _joined(
    menus: Sequence[Menu], choices: Sequence[Any], design: Callable[..., NodeDesign], bus: Layout
) -> Designs:
    """Each node's design, for the layouts that the designs before it give."""
    designs: Designs = {}
    for menu, choice in zip(menus, choices, strict=True):
        sources = sources_of(menu.vertex, bus, designs)
        designs[menu.vertex.name] = design(menu, choice, sources)
    return with_buffers([menu.vertex for menu in menus], bus, designs)


class _Search:
    def __init__(
        self, choices: dict[Menu, Sequence[Any]], prices: Prices, budget: Resources, device: Device
    ) -> None:
        self._area = partial(prices.area, device=device)
        self._budget = budget
        storage = Storage(device, int(prices.bram36))
        self._design = cache(lambda menu, choice, sources: menu.design(choice, sources, storage))
        self._entries = {menu: self._priced(menu, each) for menu, each in choices.items()}

    def _priced(self, menu: Menu, choices: Sequence[Any]) -> list[_Entry]:
        designs = {choice: self._design(menu, choice, tuple(menu.sources)) for choice in choices}
        if choices == ONE_WAY:
            # It keeps up with any node before it. On the input, it sets a pace that none can beat.
            pace = designs[None].busy_cycles if menu.vertex.inputs == (INPUT,) else 0
            return [_Entry(None, pace, rows=1, area=0)]
        # What cannot fit even alone is kept only when nothing can, to explain the refusal.
        fitting = {
            key: each for key, each in designs.items() if each.datapath_cost.fits(self._budget)
        }
        return [
            _Entry(choice, each.busy_cycles, each.rows, self._area(each.datapath_cost))
            for choice, each in (fitting or designs).items()
        ]

    def designs(self, choices: Sequence[Any], bus: InputBus) -> Designs:
        return _joined(list(self._entries), choices, self._design, bus.layout)

    def sweep(self, buses: Sequence[InputBus]) -> Iterator[tuple[InputBus, list[Any]]]:
        """A bus, and a choice for each node, at many paces."""
        slowest = inf
        for bus in buses:
            for chosen in self._sweep(bus.layout, slowest):
                yield bus, chosen
            slowest = bus.layout.beats

    def _sweep(self, bus: Layout, too_slow: float) -> Iterator[list[Any]]:
        lists = self._entries.values()
        fastest = max(bus.beats, *(min(each.pace for each in entries) for entries in lists))
        every = {max(each.pace, fastest) for entries in lists for each in entries}
        paces = sorted(pace for pace in every if pace < too_slow)
        for pace, slower in zip_longest(paces, paces[1:]):
            if slower is None or slower > pace * PACE_STEP:
                quick = [[each for each in entries if each.pace <= pace] for entries in lists]
                area = sum(min(each.area for each in entries) for entries in quick)
                for thrift in (0.2, 1):
                    yield self._cheapest(quick, bus, thrift * area / pace)

    def _cheapest(self, quick: list[list[_Entry]], bus: Layout, cycle_price: float) -> list[Any]:
        """Besides its area, a node pays for its last row, which no other node's work hides."""
        paths: list[tuple[float, Designs, list[Any]]] = [(0, {}, [])]
        for menu, entries in zip(self._entries, quick, strict=True):
            ranked = sorted(
                entries, key=lambda each: each.area + cycle_price * each.pace / each.rows
            )
            extended = []
            for entry in ranked[:SHORTLIST]:
                options = []
                for total, path, chosen in paths:
                    design = self._design(menu, entry.choice, sources_of(menu.vertex, bus, path))
                    price = self._area(design.cost) + cycle_price * entry.pace / design.rows
                    longer = {**path, menu.vertex.name: design}
                    options.append((total + price, longer, [*chosen, entry.choice]))
                extended.append(min(options, key=lambda option: option[0]))
            paths = extended
        return min(paths, key=lambda path: path[0])[2]
