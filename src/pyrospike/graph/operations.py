"""Spikes and synaptic operations as NeuroBench counts them, on the integer network.

These describe the network, not its core. They cover whole maps at every step, though the core skips
what pooling discards and convolves a constant input once.
"""

from dataclasses import dataclass, replace

import numpy as np
from msgspec import structs

from pyrospike.common.arrays import Ints
from pyrospike.graph.network import INPUT, Network
from pyrospike.graph.node import Record, Values, Vertex
from pyrospike.graph.spiking.general import NeuronsNode
from pyrospike.graph.spiking.layer import SpikingLayer
from pyrospike.graph.spiking.pooling import pool


@dataclass
class Tally:
    """One layer's counts, summed over samples."""

    chances: int = 0  # to fire: neurons times steps
    fired: int = 0
    dense: int = 0  # every weight with every input that it meets
    accumulates: int = 0  # of those, where neither is zero and the inputs are -1, 0 or 1
    products: int = 0  # the same for any other inputs

    def add(self, other: "Tally") -> None:
        for name, amount in vars(other).items():
            setattr(self, name, getattr(self, name) + amount)

    def add_effective(self, count: int, largest_input: int) -> None:
        if largest_input <= 1:
            self.accumulates += count
        else:
            self.products += count

    def add_spikes(self, spikes: Values) -> None:
        self.chances += spikes.size
        self.fired += int(np.count_nonzero(spikes))


def count_operations(network: Network, codes: Ints) -> dict[str, Tally]:
    """By layer. A network without spiking layers has none."""
    tallies: dict[str, Tally] = {}
    if not network.spiking:
        return tallies
    form = network.input
    values = {INPUT: codes.reshape(-1, *form.shape[:2], form.steps, form.shape[2])}
    for vertex in network.vertices:
        sources = [values[name] for name in vertex.inputs]
        if isinstance(vertex.node, SpikingLayer):
            tallies[vertex.name], values[vertex.name] = _layer(vertex.node, vertex, sources[0])
        elif isinstance(vertex.node, NeuronsNode):
            tallies[vertex.name], values[vertex.name] = _neurons(vertex.node, vertex, sources[0])
        else:
            values[vertex.name] = _run_whole(vertex, sources)
    return tallies


def _run_whole(vertex: Vertex, sources: list[Values]) -> Values:
    record = Record(np.zeros(len(sources[0]), np.int64))
    return vertex.node.runner(replace(vertex, live=vertex.output.shape))(sources, record)


def _layer(layer: SpikingLayer, vertex: Vertex, x: Values) -> tuple[Tally, Values]:
    (source,), bare = vertex.sources, structs.replace(layer, pool=(1, 1))
    rows, columns, _ = bare.output_shape(source.shape)
    tally, repeats = Tally(), vertex.steps // x.shape[3]
    down, across = (
        _visits(layer, axis, source.shape[axis], (rows, columns)[axis]) for axis in (0, 1)
    )
    meetings = int(down.sum() * across.sum()) * source.shape[2] * len(layer.bias)
    tally.dense = meetings * vertex.steps * len(x)
    active = np.not_equal(x, 0).view(np.uint8).sum(axis=(0, 3), dtype=np.uint32)
    by_tap = np.einsum("yr,rci,xc->yxi", down, active.astype(float), across, optimize=True)
    effective = round(float((by_tap * np.count_nonzero(layer.weights, axis=0)).sum()))
    tally.add_effective(effective * repeats, max(-source.low, source.high))

    if layer.pool_currents or layer.readout != "spikes":
        given = fired = _run_whole(vertex, [x])
    else:
        edge = bare.output_edge(vertex.sources, vertex.steps)
        fired = _run_whole(replace(vertex, node=bare, output=edge), [x])
        used = fired[:, : rows - rows % layer.pool[0], : columns - columns % layer.pool[1]]
        given = pool(used, layer.pool, layer.pool_kind, spikes=True)
    if layer.readout == "spikes":
        tally.add_spikes(fired)
    return tally, given


def _visits(
    layer: SpikingLayer, axis: int, size: int, outputs: int
) -> np.typing.NDArray[np.float64]:
    """[tap, place] along one axis: 1 where that tap of the kernel ever lies on that place."""
    taps = np.arange(layer.kernel[axis])[:, np.newaxis]
    position, beside = np.divmod(
        np.arange(size) + layer.padding[axis][0] - taps, layer.stride[axis]
    )
    return np.where((beside == 0) & (position >= 0) & (position < outputs), 1.0, 0.0)


def _neurons(node: NeuronsNode, vertex: Vertex, x: Values) -> tuple[Tally, Values]:
    """Feedback from a neuron to itself alone is no layer of connections."""
    tally, given = Tally(), _run_whole(vertex, [x])
    spikes = given
    if node.readout == "spikes":
        tally.add_spikes(spikes)
    if node.feedback is not None and node.is_all_to_all:
        if node.readout != "spikes":
            spikes = _run_whole(replace(vertex, node=structs.replace(node, readout="spikes")), [x])
        heard = np.count_nonzero(spikes[:, :, :, :-1], axis=(0, 1, 2, 3))
        tally.dense = spikes.size * len(node.feedback)
        tally.add_effective(int(heard @ np.count_nonzero(node.feedback, axis=0)), node.most_spikes)
    return tally, given
