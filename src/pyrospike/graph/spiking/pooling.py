"""Pooling of currents or spikes."""

from collections.abc import Sequence
from functools import reduce
from math import prod

import numpy as np

from pyrospike.graph.node import Edge, Node, Record, Runner, Shape, Values, Vertex
from pyrospike.graph.spiking.lanes import AXIS_ORDER, MEMORY_ORDER
from pyrospike.model.spiking.layer import Pair, Pooling


def pool(x: Values, size: tuple[int, int], kind: str, *, spikes: bool = False) -> Values:
    height, width = size
    combine = np.maximum if kind == "max" else np.add
    x = x.transpose(MEMORY_ORDER)
    x = x.astype(np.int64) if kind == "sum" else x
    x = reduce(combine, (x[..., at::width, :] for at in range(width)))
    if spikes and kind == "max" and height in (2, 4, 8):
        # Read as one word, neighbours need no strided pass.
        x = (x.view(f"u{height}") != 0).view(np.uint8)
    else:
        x = reduce(combine, (x[..., at::height] for at in range(height)))
    return x.transpose(AXIS_ORDER)


class PoolNode(Node, frozen=True, tag="pool"):
    """Any pool, as a node of its own. A spiking layer holds only one whose windows tile."""

    pooling: Pooling

    def output_edge(self, sources: Sequence[Edge], steps: int) -> Edge:
        pooling, source = self.pooling, sources[0]
        rows, columns = (
            (source.shape[i] + sum(pooling.padding[i]) - pooling.size[i]) // pooling.stride[i] + 1
            for i in (0, 1)
        )
        channels, left_over = divmod(source.shape[2], pooling.channels)
        if len(sources) > 1 or left_over or min(rows, columns) < 1:
            raise ValueError(f"{self.name}: a pool of {pooling.size} does not fit {source.shape}")
        terms = prod(pooling.size) * pooling.channels if pooling.kind == "sum" else 1
        low, high = min(source.low, 0) * terms, max(source.high, 0) * terms
        return Edge(source.kind, (rows, columns, channels), source.steps, low, high)

    def padded_extent(self, output: Shape) -> Pair:
        """The rows and columns of the padded input that the windows cover for `output`."""
        size, stride = self.pooling.size, self.pooling.stride
        rows, columns = ((output[i] - 1) * stride[i] + size[i] for i in (0, 1))
        return rows, columns

    def needed(self, source: Shape, live: Shape) -> Shape:
        rows, columns = (self.padded_extent(live)[i] - self.pooling.padding[i][0] for i in (0, 1))
        return min(rows, source[0]), min(columns, source[1]), source[2]

    def runner(self, vertex: Vertex) -> Runner:
        pooling, (rows, columns, _) = self.pooling, vertex.live
        (height, width), (down, across) = pooling.size, pooling.stride
        combine = np.maximum if pooling.kind == "max" else np.add
        nothing = vertex.sources[0].low if pooling.kind == "max" else 0

        def run(sources: Sequence[Values], record: Record) -> Values:
            sides = (0, 0), *pooling.padding, (0, 0), (0, 0)
            x = np.pad(sources[0].astype(np.int64), sides, constant_values=nothing)
            x = reduce(combine, (x[:, at::down][:, :rows] for at in range(height)))
            x = reduce(combine, (x[:, :, at::across][:, :, :columns] for at in range(width)))
            x = reduce(combine, (x[..., at :: pooling.channels] for at in range(pooling.channels)))
            record.traces[f"{self.name}.{vertex.output.trace}"] = x
            return x

        return run
