"""How many rows of each branch a join must be able to hold, from the cycle model.

Every stage is deterministic, and waits only for a beat or for room. So if the buffers allow one
order of events that finishes a sample, no order can deadlock. That order is this one: the first
fork gives a row, and all stages work until they rest, before it gives the next.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from pyrospike.common.arrays import Ints
from pyrospike.graph.network import INPUT
from pyrospike.graph.node import Vertex
from pyrospike.hw.layout import Layout
from pyrospike.hw.plan.menus import NodeDesign
from pyrospike.hw.spiking.design import LayerDesign
from pyrospike.hw.spiking.general import NeuronsDesign
from pyrospike.hw.spiking.join import JoinDesign
from pyrospike.hw.spiking.sliding_pool import SlidingPoolDesign

_AN_AGE = 1 << 40  # cycles, more than any core needs to come to rest
SAMPLES_AHEAD = 4  # by which a branch may run ahead of another, to keep the pace


def with_buffers(
    vertices: Sequence[Vertex], bus: Layout, designs: dict[str, NodeDesign]
) -> dict[str, NodeDesign]:
    graph, sized = _Branches(vertices, bus, designs), dict(designs)
    for name, design in designs.items():
        if isinstance(design, JoinDesign) and len(design.sources) > 1:
            sized[name] = replace(design, buffered_rows=graph.rows_to_hold(design.vertex))
    return sized


class _Branches:
    def __init__(
        self, vertices: Sequence[Vertex], bus: Layout, designs: dict[str, NodeDesign]
    ) -> None:
        self._vertices, self._designs = {each.name: each for each in vertices}, designs
        self._layouts = {INPUT: bus} | {name: each.result for name, each in designs.items()}
        readers = Counter(name for vertex in vertices for name in vertex.inputs)
        self._forks = [name for name in self._layouts if readers[name] > 1]

    def rows_to_hold(self, join: Vertex) -> tuple[int, ...]:
        """Enough that no fork waits for good, and that none holds up the slowest stage."""
        last = next((name for name in join.inputs if self._comes_last(name, join)), None)
        return tuple(
            0 if name == last else max(self._ahead_at_rest(name, join), self._ahead(name, join))
            for name in join.inputs
        )

    def _times(self, fork: str, gap: int) -> dict[str, Ints]:
        """When each node's rows end, if those of `fork` are `gap` apart and all else is early."""
        times: dict[str, Ints] = {}
        for name, layout in self._layouts.items():
            if name == fork:
                times[name] = np.arange(1, layout.rows + 1) * gap
            elif name == INPUT:
                times[name] = np.zeros(layout.rows, np.int64)
            else:
                arrivals = [times[each] for each in self._vertices[name].inputs]
                times[name] = self._designs[name].row_times(*arrivals)
        return times

    @cached_property
    def _needs(self) -> dict[str, dict[str, Ints]]:
        """By fork and node: how many of the fork's rows each row of the node waits for."""
        found = {fork: self._times(fork, _AN_AGE) for fork in self._forks}
        return {
            fork: {name: (each + _AN_AGE // 2) // _AN_AGE for name, each in times.items()}
            for fork, times in found.items()
        }

    @cached_property
    def _pace(self) -> int:
        """The cycles that the slowest stage takes for a sample."""
        busy = (each.busy_cycles for each in self._designs.values())
        return max(self._layouts[INPUT].beats, *busy)

    @cached_property
    def _paced_times(self) -> dict[str, Ints]:
        first = self._forks[0]
        return self._times(first, -(-self._pace // self._layouts[first].rows))

    def _ahead_at_rest(self, source: str, join: Vertex) -> int:
        """The most rows that wait, if they come before any of the others' that come with them."""
        needs, rows = self._needs[self._forks[0]], join.live[0]
        given = np.searchsorted(needs[source][:rows], needs[join.name], side="right")
        return int((given - np.arange(rows)).max())

    def _ahead(self, source: str, join: Vertex) -> int:
        """The most rows that wait or have begun, if samples come at the slowest stage's pace."""
        times, rows = self._paced_times, join.live[0]
        samples = np.arange(SAMPLES_AHEAD)[:, np.newaxis] * self._pace
        begun = np.sort((times[source][:rows] - self._layouts[source].row_beats + samples).ravel())
        return int((np.searchsorted(begun, times[join.name]) - np.arange(rows)).max())

    def _comes_last(self, source: str, join: Vertex) -> bool:
        """Whether the other sources have all that they need for a row before this one begins it.
        Then it may be stalled, and needs no buffer."""
        layers = (each for each in self._designs.values() if isinstance(each, LayerDesign))
        if not all(each.pads_early for each in layers):  # rows of zeros may begin at any time
            return False
        rows, times = join.live[0], self._paced_times
        ends = [times[other][rows - 1] for other in join.inputs]
        if times[source][rows - 1] < max(ends) or not self._waits_for_whole_rows(source):
            return False
        return all(
            (needs[other][:rows] <= needs[source][:rows]).all()
            for needs in self._needs.values()
            if needs[source].any()
            for other in join.inputs
        )

    def _waits_for_whole_rows(self, name: str) -> bool:
        """Whether a row buffer stands between it and every fork."""
        if name in self._forks or name == INPUT:
            return False
        if isinstance(self._designs[name], NeuronsDesign | JoinDesign):
            return all(map(self._waits_for_whole_rows, self._vertices[name].inputs))
        return isinstance(self._designs[name], LayerDesign | SlidingPoolDesign)
