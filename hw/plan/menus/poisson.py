"""The one way to build the Poisson encoder."""

from collections.abc import Sequence

from pyrospike.common.arrays import Ints
from pyrospike.graph.inputs import PoissonNode
from pyrospike.graph.node import Vertex
from pyrospike.hw.layout import Layout
from pyrospike.hw.plan.menus import Menu, PlainDesign
from pyrospike.hw.spiking.poisson import PoissonEncoder


def menu(vertex: Vertex, sources: Sequence[Layout], loadable: bool) -> Menu:
    assert isinstance(vertex.node, PoissonNode)
    (words,), steps, seed = sources, vertex.steps, vertex.node.form.seed
    spikes = PoissonEncoder.result(words, steps)

    def row_times(arrivals: Ints) -> Ints:
        start = arrivals[0] + 1 - words.row_beats
        ends: Ints = start + (arrivals + 1 - start) * steps - 1 + PoissonEncoder.LATENCY
        return ends

    design = PlainDesign(
        result=spikes,
        busy_cycles=spikes.beats,
        cost=PoissonEncoder.COST,
        description="xorshift",
        row_times=row_times,
        build=lambda: PoissonEncoder(words, steps, seed),
    )
    return Menu(vertex=vertex, sources=sources, result=spikes, design=lambda *_: design)
