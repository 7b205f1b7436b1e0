"""A network's spiking layers taken apart, so that nodes of neurons hold all of its state."""

from collections.abc import Iterator

import numpy as np
from msgspec import structs

from pyrospike.graph.network import Layer, Network
from pyrospike.graph.spiking.general import NeuronsNode, currents_layer
from pyrospike.graph.spiking.join import JoinNode
from pyrospike.graph.spiking.layer import SpikingLayer
from pyrospike.graph.spiking.pooling import PoolNode
from pyrospike.model.spiking.layer import Pooling


def as_general(network: Network) -> Network:
    """It gives the same scores. Each node of neurons has the name of its layer."""
    inputs = {vertex.name: vertex.inputs for vertex in network.vertices}
    layers, renamed = list[Layer](), dict[str, str]()
    for layer in network.layers:
        sources = tuple(renamed.get(name, name) for name in inputs[layer.name])
        has_state = isinstance(layer, SpikingLayer) and not layer.gives_currents
        first, *others = _parts(layer) if isinstance(layer, SpikingLayer) and has_state else [layer]
        layers += [structs.replace(first, inputs=sources), *others]
        renamed[layer.name] = layers[-1].name
    return structs.replace(network, layers=tuple(layers))


def _parts(layer: SpikingLayer) -> Iterator[Layer]:
    name, neuron, shift = layer.name, layer.neuron, layer.neuron.fraction
    yield currents_layer(f"{name}weights", layer.weights, layer.bias, layer.stride, layer.padding)
    pools = [PoolNode(f"{name}pool", Pooling(layer.pool_kind, layer.pool, layer.pool))]
    pools = [each for each in pools if not each.pooling.does_nothing]
    if layer.pool_currents:
        yield from pools
    if neuron.bias_fraction:
        gains, shift = np.full((1, len(layer.bias)), 1 << shift), 0
        yield JoinNode(f"{name}sum", "add", gains, np.array(neuron.bias_fraction))
    whole = structs.replace(neuron, fraction=0, threshold_fraction=(), bias_fraction=())
    threshold = neuron.fine_threshold(layer.threshold)
    yield NeuronsNode(name, threshold, whole, shift, readout=layer.readout)
    if not layer.pool_currents:
        yield from pools
