"""The one way to keep a stream's window."""

from collections.abc import Sequence

import numpy as np

from pyrospike.graph.node import Vertex
from pyrospike.hw.blocks.storage import Storage
from pyrospike.hw.layout import Layout
from pyrospike.hw.plan.menus import Menu, PlainDesign
from pyrospike.hw.spiking.kept_window import KeptWindow


def menu(vertex: Vertex, sources: Sequence[Layout], loadable: bool) -> Menu:
    def design(choice: None, layouts: Sequence[Layout], storage: Storage) -> PlainDesign:
        (source,) = layouts
        window = KeptWindow.result(source, vertex.kept)
        ends = np.arange(1, window.rows + 1) * window.row_beats - 1 + KeptWindow.LATENCY
        return PlainDesign(
            result=window,
            busy_cycles=source.beats + window.beats,
            cost=KeptWindow.cost(window, storage),
            description=f"the last {window.rows} rows",
            row_times=lambda arrivals: arrivals[-1] + ends,
            build=lambda: KeptWindow(vertex.name, source, vertex.kept, storage),
        )

    result = KeptWindow.result(sources[0], vertex.kept)
    return Menu(vertex=vertex, sources=sources, result=result, design=design)
