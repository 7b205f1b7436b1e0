"""The one way to build a join."""

from collections.abc import Sequence

from pyrospike.graph.node import Vertex
from pyrospike.graph.spiking.join import JoinNode
from pyrospike.hw.layout import Layout
from pyrospike.hw.plan.menus import Menu
from pyrospike.hw.plan.menus.common import not_loadable
from pyrospike.hw.spiking.join import JoinDesign
from pyrospike.hw.spiking.reading import layout_of


def menu(vertex: Vertex, sources: Sequence[Layout], loadable: bool) -> Menu:
    assert isinstance(vertex.node, JoinNode)
    if loadable and vertex.node.gains is not None:
        raise not_loadable(vertex)
    return Menu(
        vertex=vertex,
        sources=sources,
        result=layout_of(vertex.output, vertex.live),
        design=lambda choice, layouts, storage: JoinDesign(vertex, tuple(layouts), storage),
    )
