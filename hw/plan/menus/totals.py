"""The one way to keep a sequence's scores so far."""

from collections.abc import Sequence

from pyrospike.graph.node import Vertex
from pyrospike.graph.steps import TotalsNode
from pyrospike.hw.blocks.storage import Storage
from pyrospike.hw.layout import Layout
from pyrospike.hw.plan.menus import Menu, PlainDesign
from pyrospike.hw.spiking.totals import RunningTotals


def menu(vertex: Vertex, sources: Sequence[Layout], loadable: bool) -> Menu:
    node, scores = vertex.node, Layout(*vertex.output.shape)
    assert isinstance(node, TotalsNode)

    def design(choice: None, layouts: Sequence[Layout], storage: Storage) -> PlainDesign:
        (source,) = layouts
        latency = RunningTotals.latency(source, node)
        return PlainDesign(
            result=scores,
            busy_cycles=source.beats,
            cost=RunningTotals.cost(source, node),
            description=f"{node.scoring} so far",
            row_times=lambda arrivals: arrivals + latency,
            build=lambda: RunningTotals(source, node),
        )

    return Menu(vertex=vertex, sources=sources, result=scores, design=design)
