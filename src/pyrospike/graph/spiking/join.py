"""The node at which branches meet."""

from collections.abc import Sequence

import numpy as np

from pyrospike.common.arrays import Ints
from pyrospike.graph.node import Edge, Node, Record, Runner, Shape, Values, Vertex
from pyrospike.graph.spiking.layer import MAX_CONSTANT
from pyrospike.model.spiking.links import JoinKind


class JoinNode(Node, frozen=True, tag="join"):
    """Adds its sources up, or puts their channels side by side.

    With `gains` and `bias`, a sum is a current: they bring its sources to one scale.
    """

    kind: JoinKind = "add"
    gains: Ints | None = None  # [source, channel]
    bias: Ints | None = None  # [channel]

    def __post_init__(self) -> None:
        if self.gains is None and self.bias is None:
            return
        if self.kind != "add" or self.gains is None or self.bias is None:
            raise ValueError(f"{self.name}: only a sum has gains, and then a bias too")
        for array in (self.gains, self.bias):
            if array.dtype != np.int64 or (abs(array.astype(float)) >= MAX_CONSTANT).any():
                raise ValueError(f"{self.name}: its constants must be int64, and within 2**40")

    def output_edge(self, sources: Sequence[Edge], steps: int) -> Edge:
        first, kinds = sources[0], {each.kind for each in sources}
        agreeing = 3 if self.kind == "add" else 2
        if len({(each.shape[:agreeing], each.steps) for each in sources}) > 1:
            shapes = " and ".join(f"{each.shape} in {each.steps} steps" for each in sources)
            raise ValueError(f"{self.name}: cannot join {shapes}")
        kind = first.kind if len(kinds) == 1 else "membranes" if "membranes" in kinds else "codes"
        lows, highs = [each.low for each in sources], [each.high for each in sources]
        if self.kind == "concatenate":
            shape = *first.shape[:2], sum(each.shape[2] for each in sources)
            return Edge(kind, shape, first.steps, min(lows), max(highs))
        if self.gains is None or self.bias is None:
            return Edge(kind, first.shape, first.steps, sum(lows), sum(highs))
        if (self.gains.shape, self.bias.shape) != ((len(sources), first.shape[2]), first.shape[2:]):
            raise ValueError(f"{self.name}: needs a gain for each source and channel, and a bias")
        ends = np.array([lows, highs], object)[..., np.newaxis] * self.gains.astype(object)
        low, high = (end.sum(axis=0) + self.bias for end in (ends.min(axis=0), ends.max(axis=0)))
        return Edge("membranes", first.shape, first.steps, min(*low, 0), max(*high, 0))

    def needed(self, source: Shape, live: Shape) -> Shape:
        return *live[:2], source[2]

    def runner(self, vertex: Vertex) -> Runner:
        rows, columns, _ = vertex.live

        def run(sources: Sequence[Values], record: Record) -> Values:
            maps = [each[:, :rows, :columns].astype(np.int64) for each in sources]
            if self.kind == "concatenate":
                joined = np.concatenate(maps, axis=-1)
            elif self.gains is None:
                joined = np.sum(maps, axis=0)
            else:
                joined = np.sum(list(map(np.multiply, maps, self.gains)), axis=0) + self.bias
            record.traces[f"{self.name}.{vertex.output.trace}"] = joined
            return joined

        return run
