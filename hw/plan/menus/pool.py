"""The ways to build a pool that is a node of its own."""

from collections.abc import Sequence

from pyrospike.graph.node import Vertex
from pyrospike.graph.spiking.pooling import PoolNode
from pyrospike.hw.layout import Layout
from pyrospike.hw.plan.menus import Menu
from pyrospike.hw.plan.menus.common import divisors, lane_counts
from pyrospike.hw.spiking.reading import layout_of
from pyrospike.hw.spiking.sliding_pool import PoolChoice, SlidingPoolDesign


def menu(vertex: Vertex, sources: Sequence[Layout], loadable: bool) -> Menu:
    assert isinstance(vertex.node, PoolNode)
    width, (_, columns, channels) = vertex.node.pooling.size[1], vertex.live
    choices = [
        PoolChoice(span, group) for span in sorted({1, width}) for group in divisors(channels)
    ]
    choices += [PoolChoice(width, channels, lanes) for lanes in lane_counts(columns, 1)[1:]]
    return Menu(
        vertex=vertex,
        sources=sources,
        result=layout_of(vertex.output, vertex.live),
        design=lambda choice, given, storage: SlidingPoolDesign(vertex, choice, given[0], storage),
        choices=lambda budget, device: choices,
    )
