"""The rows that a node keeps from one hop of a stream to the next."""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache

import numpy as np
from msgspec import structs

from pyrospike.graph.node import Node, Record, Runner, Values, Vertex
from pyrospike.graph.spiking.lanes import narrowest
from pyrospike.graph.spiking.layer import SpikingLayer


class WindowNode(Node, frozen=True, tag="window"):
    """Gives the kept rows and the new ones, for nodes that cannot keep rows themselves."""

    def runner(self, vertex: Vertex) -> Runner:
        def run(sources: Sequence[Values], record: Record) -> Values:
            (record.traces[f"{self.name}.output"],) = sources
            return sources[0]

        return run


def on_each_window(vertex: Vertex) -> Runner:
    """Runs the node once for each hop, on the kept rows and the new."""
    layer = vertex.node
    if isinstance(layer, SpikingLayer) and layer.tied:
        return _on_summed_rows(layer, vertex)
    run_node = layer.runner(vertex)

    def run(sources: Sequence[Values], record: Record) -> Values:
        (new,) = sources
        hops, rows = new.shape[:2]
        stream = _after_kept_rows(vertex, new, record)
        windows = np.arange(hops)[:, np.newaxis] * rows + np.arange(vertex.kept + rows)
        return run_node([stream[windows]], record)

    return run


def _on_summed_rows(layer: SpikingLayer, vertex: Vertex) -> Runner:
    """A layer whose rows have the same weights needs only the sum of each window's rows."""
    run_node = structs.replace(layer, weights=layer.weights[:, :1]).runner(vertex)
    (source,) = vertex.sources
    sum_type = narrowest(layer.kernel[0] * max(source.high, -source.low))

    def run(sources: Sequence[Values], record: Record) -> Values:
        (new,) = sources
        hops, rows = new.shape[:2]
        stream = _after_kept_rows(vertex, new, record).astype(sum_type, order="C")
        sums = np.zeros((hops, *stream.shape[1:]), sum_type)
        for row in range(vertex.kept + rows):
            sums += stream[row::rows][:hops]
        return run_node([sums[:, np.newaxis]], record)

    return run


def on_all_rows(vertex: Vertex) -> Runner:
    """Runs a convolution once, down the rows of all the hops."""
    rows, columns, channels = vertex.live

    @lru_cache(maxsize=1)
    def runner_for(hops: int) -> Runner:
        return vertex.node.runner(replace(vertex, live=(hops * rows, columns, channels)))

    def run(sources: Sequence[Values], record: Record) -> Values:
        (new,) = sources
        hops = len(new)
        stream, noted = _after_kept_rows(vertex, new, record), Record(record.flags)
        output = runner_for(hops)([stream[np.newaxis]], noted)
        for name, values in noted.traces.items():
            record.traces[name] = values.reshape(hops, -1, *values.shape[2:])
        return output.reshape(hops, -1, *output.shape[2:])

    return run


def _after_kept_rows(vertex: Vertex, new: Values, record: Record) -> Values:
    """One map [row, column, step, channel]. Before a stream's start, the rows are zeros."""
    kept, shape = record.state.kept, new.shape[2:]
    if vertex.name not in kept:
        kept[vertex.name] = np.zeros((vertex.kept, *shape), new.dtype)
    rows = new.reshape(-1, *shape)
    # In the memory order of the new rows, which is the quickest for the node.
    stream = np.empty_like(rows, shape=(vertex.kept + len(rows), *shape))
    stream[: vertex.kept], stream[vertex.kept :] = kept[vertex.name], rows
    kept[vertex.name] = stream[len(stream) - vertex.kept :].copy()
    return stream
