"""The way to build the read-out, which follows from the last layer's layout."""

from collections.abc import Sequence

from pyrospike.graph.node import Vertex
from pyrospike.graph.read_out import ReadOutNode
from pyrospike.hw.blocks.storage import Storage
from pyrospike.hw.layout import Layout
from pyrospike.hw.plan.menus import Menu, PlainDesign
from pyrospike.hw.spiking.readout import ScoreReadout
from pyrospike.hw.spiking.score_table import ScoreTable, needs_table


def menu(vertex: Vertex, sources: Sequence[Layout], loadable: bool) -> Menu:
    node, scores = vertex.node, Layout(*vertex.output.shape, vertex.output.steps)
    assert isinstance(node, ReadOutNode)

    def design(choice: None, layouts: Sequence[Layout], storage: Storage) -> PlainDesign:
        (source,) = layouts
        if needs_table(source, node):
            return PlainDesign(
                result=scores,
                busy_cycles=source.beats + scores.beats,
                cost=ScoreTable.cost(source, node, storage),
                description=f"{_describe(node)}, in RAM",
                row_times=lambda arrivals: arrivals + ScoreTable.LATENCY,
                build=lambda: ScoreTable(source, node, storage),
            )
        latency = ScoreReadout.latency(source, node)
        return PlainDesign(
            result=scores,
            busy_cycles=source.beats,
            cost=ScoreReadout.cost(source, node),
            description=_describe(node),
            row_times=lambda arrivals: arrivals + latency,
            build=lambda: ScoreReadout(source, node.scoring, node.members, decides=node.decides),
        )

    return Menu(vertex=vertex, sources=sources, result=scores, design=design)


def _describe(node: ReadOutNode) -> str:
    if node.each_step:
        return f"{'spikes' if node.scoring == 'spikes' else 'membranes'} of each step"
    return f"{node.scoring}, of up to {node.population} neurons" if node.members else node.scoring
