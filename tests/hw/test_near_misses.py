"""The search, on made-up menus whose best mix is known."""

from dataclasses import replace

import numpy as np
import pytest
from networks import lively_network

from pyrospike.boards.device import SERIES_7
from pyrospike.boards.resources import Resources
from pyrospike.graph.inputs import InputFormat
from pyrospike.hw.bus.width import InputBus
from pyrospike.hw.plan.menus import PlainDesign, menus_of
from pyrospike.hw.plan.search import search

WAYS = {
    "in DSPs": (10, Resources(lut=10, dsp=8)),
    "in LUTs": (10, Resources(lut=2000)),
    "slowly": (100, Resources(lut=5)),
}


def made_up(menu):
    def design(way, sources, storage):
        cycles, cost = WAYS[way]
        figures = {"busy_cycles": cycles, "cost": cost, "row_times": None, "build": None}
        return PlainDesign(result=menu.result, description=way, **figures)

    return replace(menu, design=design, choices=lambda budget, device: list(WAYS))


@pytest.mark.parametrize(
    ("luts", "dsps", "fastest"),
    [(3000, 16, ["in DSPs"] * 2), (3000, 10, ["in DSPs", "in LUTs"]), (1000, 10, ["slowly"] * 2)],
)
def test_two_like_nodes_are_built_differently_if_only_that_fits(luts, dsps, fastest):
    form, shapes = InputFormat((1, 1, 2), 8, False, 1.0), [(2, None, 3, {})] * 2
    network = lively_network(np.random.default_rng(0), form, 2, shapes)
    menus, budget = [made_up(menu) for menu in menus_of(network)[:2]], Resources(luts, dsp=dsps)
    found = search(menus, [InputBus(menus[0].sources[0])], budget, SERIES_7)
    pairs = (designs.values() for _, designs in found)
    fitting = [(one, two) for one, two in pairs if (one.cost + two.cost).fits(budget)]
    best = min(fitting, key=lambda pair: max(each.busy_cycles for each in pair))
    assert sorted(each.describe() for each in best) == fastest
