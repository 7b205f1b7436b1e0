"""The node that turns a last layer's spikes or membranes into scores."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyrospike.common.arrays import Ints
from pyrospike.graph.decision import NO_ALARM, read_out, silence_flags
from pyrospike.graph.node import Edge, Node, Record, Runner, Values, Vertex
from pyrospike.model.outputs import UNUSED, summed
from pyrospike.model.spiking.layer import Readout
from pyrospike.model.trained import FloatModel

READ_OUT = "read_out"  # a name that no layer can have


def alarm_of(model: FloatModel) -> int:
    """The `alarm` of its integer network. That of class 0 gives the first best score."""
    if model.outputs.task == "regression" or model.outputs.each_step:
        return NO_ALARM
    return model.classes.index(model.alarm)


class ReadOutNode(Node, frozen=True, tag="read_out"):
    """`members` and `each_step` mean what they do in a float model's `Outputs`."""

    scoring: Readout
    members: tuple[int, ...] = ()
    each_step: bool = False
    decides: bool = True  # silence is a fault in class scores, and a true zero in values

    @property
    def population(self) -> int:
        """The most neurons in one output."""
        used = [each for each in self.members if each != UNUSED]
        return int(np.bincount(used).max()) if used else 1

    def terms(self, steps: int) -> int:
        """The most values that add up in one score."""
        is_total = self.scoring != "last membrane" and not self.each_step
        return self.population * (steps if is_total else 1)

    def output_edge(self, sources: Sequence[Edge], steps: int) -> Edge:
        (source,) = sources
        rows, columns, count = source.shape
        if self.members:
            if len(self.members) != count or self.each_step:
                raise ValueError(f"the sums do not fit a last layer of {count} neurons")
            count = max(self.members) + 1
            if set(self.members) - {UNUSED} != set(range(count)):
                raise ValueError("each sum of outputs needs a neuron")
        terms, given = self.terms(source.steps), source.steps if self.each_step else 1
        return Edge(
            "scores", (rows, columns, count), given, source.low * terms, source.high * terms
        )

    def read(self, values: NDArray[Any]) -> tuple[NDArray[Any], Ints]:
        """Scores [sample, word] and flags, from spikes or membranes [sample, step, neuron]."""
        flags: Ints = np.zeros(len(values), np.int64)
        if self.each_step:
            wide = np.int64 if self.scoring == "spikes" else values.dtype
            return values.reshape(len(values), -1).astype(wide), flags
        scores = summed(read_out(values, self.scoring)[0], self.members)
        if self.decides and self.scoring == "spikes":
            flags = silence_flags(scores)
        return scores, flags

    def runner(self, vertex: Vertex) -> Runner:
        def run(sources: Sequence[Values], record: Record) -> Values:
            scores, flags = self.read(sources[0][:, 0, 0])
            record.flags |= flags
            return scores.reshape(len(scores), 1, 1, vertex.output.steps, -1)

        return run
