"""Candidate designs of a whole graph, from the fastest to the smallest."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache, partial
from heapq import nsmallest
from itertools import pairwise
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
THRIFTS = 0.2, 1  # what a last row as long as the pace is worth, in areas of the whole design
NEAR_MISS = 1.0  # the overrun up to which designs are changed node by node until they fit
BLOCK_PRICES = 30, 80, 600  # in LUTs, that a node's memories may then go by

Designs = dict[str, NodeDesign]  # by node, in the graph's order


class _Entry(NamedTuple):
    """A choice, with figures that hold whatever its sources' layouts."""

    choice: Any
    pace: int  # cycles a sample
    rows: int
    area: float
    cost: Resources = Resources()


class _Pace(NamedTuple):
    """A cycle count that every node must keep, with the entries that do."""

    cycles: int
    bus: InputBus
    quick: list[list[_Entry]]  # by node
    cycle_price: float  # of the cycles of a node's last row, which no other node's work hides

    def price(self, entry: _Entry) -> float:
        return entry.area + self.cycle_price * entry.pace / entry.rows


_Pick = tuple[Any, Storage]  # a node's choice, and where its memories go


def search(
    menus: Sequence[Menu],
    buses: Sequence[InputBus],
    budget: Resources,
    device: Device,
    too_slow: float = inf,
) -> list[tuple[InputBus, Designs]]:
    """For each of many cycle counts, the narrowest of `buses` and the cheapest designs that keep
    up."""
    choices = {menu: menu.choices(budget, device) for menu in menus}
    if len(menus) == 1:  # with nothing to combine, every choice is a candidate
        return [(buses[0], designs_for(menus, [x], Storage(device))) for x in choices[menus[0]]]
    design = cache(lambda menu, pick, sources: menu.design(pick[0], sources, pick[1]))
    spare, *short = (_Search(choices, prices, budget, device, design) for prices in PRICE_LISTS)
    found: list[tuple[_Pace, Designs]] = []
    for each in (spare, *short):
        for pace in each.paces(buses, too_slow):
            chosen = each.cheapest(pace)
            # What suits a device that is short of blocks may also be best where they are spare.
            found += [(pace, by.designs(pace, by.picks(chosen))) for by in (each, spare)]
    fitting = (pace.cycles + _last_rows(each) for pace, each in found if not spare.excess(each))
    found += spare.squeezed(buses, min([too_slow, *fitting]))
    return list({tuple(map(id, each.values())): (pace.bus, each) for pace, each in found}.values())


def _last_rows(designs: Designs) -> float:
    """The cycles that no other node's work hides."""
    return sum(each.busy_cycles / each.rows for each in designs.values())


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
        self,
        choices: dict[Menu, Sequence[Any]],
        prices: Prices,
        budget: Resources,
        device: Device,
        design: Callable[[Menu, _Pick, Sequence[Layout]], NodeDesign],
    ) -> None:
        self._area = partial(prices.area, device=device)
        self._budget, self._design = budget, design
        self._storage = Storage(device, int(prices.bram36))
        self._entries = {menu: self._priced(menu, each) for menu, each in choices.items()}

    def _priced(self, menu: Menu, choices: Sequence[Any]) -> list[_Entry]:
        sources = tuple(menu.sources)
        designs = {each: self._design(menu, (each, self._storage), sources) for each in choices}
        if choices == ONE_WAY:
            # It keeps up with any node before it. On the input, it sets a pace that none can beat.
            pace = designs[None].busy_cycles if menu.vertex.inputs == (INPUT,) else 0
            return [_Entry(None, pace, rows=1, area=0)]
        entries = [
            _Entry(choice, each.busy_cycles, each.rows, self._area(cost), cost)
            for choice, each in designs.items()
            for cost in [each.datapath_cost]
        ]
        # What cannot fit even alone is kept only when nothing can, to explain the refusal.
        return [each for each in entries if each.cost.fits(self._budget)] or entries

    def picks(self, choices: Sequence[Any]) -> list[_Pick]:
        return [(choice, self._storage) for choice in choices]

    def designs(self, pace: _Pace, picks: Sequence[_Pick]) -> Designs:
        return _joined(list(self._entries), picks, self._design, pace.bus.layout)

    def paces(self, buses: Sequence[InputBus], too_slow: float) -> Iterator[_Pace]:
        """From the slowest on, each with the narrowest bus that keeps up."""
        lists = self._entries.values()
        for bus in buses:
            fastest = max(bus.layout.beats, *(min(x.pace for x in entries) for entries in lists))
            every = {max(each.pace, fastest) for entries in lists for each in entries}
            paces = sorted((pace for pace in every if pace < too_slow), reverse=True)
            for slower, pace in pairwise([inf, *paces]):
                if slower > pace * PACE_STEP:
                    quick = [[each for each in entries if each.pace <= pace] for entries in lists]
                    area = sum(min(each.area for each in entries) for entries in quick)
                    yield from (_Pace(int(pace), bus, quick, x * area / pace) for x in THRIFTS)
            too_slow = min(too_slow, bus.layout.beats)

    def cheapest(self, pace: _Pace) -> list[Any]:
        """A choice for each node."""
        bus = pace.bus.layout
        paths: list[tuple[float, Designs, list[Any]]] = [(0, {}, [])]
        for menu, entries in zip(self._entries, pace.quick, strict=True):
            extended = []
            for entry in sorted(entries, key=pace.price)[:SHORTLIST]:
                pick, options = (entry.choice, self._storage), []
                for total, path, chosen in paths:
                    design = self._design(menu, pick, sources_of(menu.vertex, bus, path))
                    longer = {**path, menu.vertex.name: design}
                    price = self._area(design.cost) + pace.cycle_price * entry.pace / design.rows
                    options.append((total + price, longer, [*chosen, entry.choice]))
                extended.append(min(options, key=lambda option: option[0]))
            paths = extended
        return min(paths, key=lambda path: path[0])[2]

    def excess(self, designs: Designs) -> float:
        """The shares by which they overrun the budget, added up."""
        total = sum((each.cost for each in designs.values()), Resources())
        return sum(max(share - 1, 0) for share in total.shares(self._budget).values())

    def squeezed(
        self, buses: Sequence[InputBus], too_slow: float
    ) -> Iterator[tuple[_Pace, Designs]]:
        """Designs that fit, from the cheapest ones that nearly do.

        One price for all nodes cannot give the last DSPs or block RAMs to just one of them.
        """
        for pace in self.paces(buses, too_slow):
            picks = self.picks(self.cheapest(pace))
            excess = self.excess(self.designs(pace, picks))
            while 0 < excess < NEAR_MISS:
                picks = min(self._neighbours(pace, picks), key=partial(self._badness, pace))
                before, excess = excess, self.excess(self.designs(pace, picks))
                if excess >= before:
                    break
            if not excess:
                yield pace, self.designs(pace, picks)

    def _neighbours(self, pace: _Pace, picks: list[_Pick]) -> Iterator[list[_Pick]]:
        """With one node changed: to an entry that is sparing of some resource, or to more or less
        block RAM."""
        for at, ((choice, storage), entries) in enumerate(zip(picks, pace.quick, strict=True)):
            choices = dict.fromkeys(
                each.choice
                for name in Resources.__struct_fields__
                for each in nsmallest(2, entries, key=partial(self._sparing, pace, name))
            )
            others = [(each, storage) for each in choices]
            others += [(choice, replace(storage, luts_per_bram=each)) for each in BLOCK_PRICES]
            yield from ([*picks[:at], pick, *picks[at + 1 :]] for pick in others)

    def _sparing(self, pace: _Pace, resource: str, entry: _Entry) -> float:
        """Its price, if all that there is of one resource were worth all the LUTs."""
        share: float = entry.cost.shares(self._budget)[resource]
        return pace.price(entry) + share * self._budget.lut

    def _badness(self, pace: _Pace, picks: list[_Pick]) -> tuple[float, float]:
        designs = self.designs(pace, picks)
        area = sum(self._area(each.cost) for each in designs.values())
        return self.excess(designs), area + pace.cycle_price * _last_rows(designs)
