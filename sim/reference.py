"""Unmodified snnTorch in double precision, loaded with the integers: an independent check."""

from collections.abc import Iterable

import numpy as np
import torch

from pyrospike.common.arrays import Floats, Ints, Traces
from pyrospike.graph.network import Network
from pyrospike.graph.spiking.layer import SpikingLayer
from pyrospike.graph.spiking.neuron import Decay
from pyrospike.model.spiking.engine import Activity, by_position, from_positions, run_layers
from pyrospike.model.spiking.layer import GEOMETRY, FloatLayer, FloatNeurons


def trace_snntorch(network: Network, codes: Ints) -> Traces:
    """Spikes and outputs, or a readout's membranes, like the integer model's traces."""
    if not network.spiking:
        return {}
    layers = [in_real_numbers(layer) for layer, _ in network.spiking]
    x = from_positions(network.input.applied(codes, network.steps), _type_of_sums(network))
    return live_traces(network, run_layers(layers, x, network.steps, precise=True), currents=False)


def _type_of_sums(network: Network) -> torch.dtype:
    """Single precision is far faster, and holds whole numbers exactly up to 24 bits. Without
    oneDNN, PyTorch may convolve those by a transform, which rounds."""
    for layer, vertex in network.spiking:
        largest_input = max(max(-edge.low, edge.high) for edge in vertex.sources)
        largest_weights = np.abs(layer.weights.astype(np.int64)).sum(axis=(1, 2, 3)).max()
        largest = largest_input * int(largest_weights) + int(np.abs(layer.bias).max())
        if largest * layer.pool_gain(currents=True) >= 1 << 24:
            return torch.float64
    return torch.float32 if torch.backends.mkldnn.is_available() else torch.float64


def in_real_numbers(layer: SpikingLayer) -> FloatLayer:
    """The same weights, thresholds and decays, without the integers' rounding."""
    neuron = layer.neuron

    def decays(decay: Decay) -> Floats:
        return np.full(layer.bias.shape, np.divide(decay, 1 << neuron.leak_shift), float)

    neurons = FloatNeurons(
        layer.threshold.astype(float),
        decays(neuron.leak),
        None if neuron.synapse is None else decays(neuron.synapse),
        neuron.reset,
        neuron.reset_delay,
        neuron.fire,
    )
    geometry = {name: getattr(layer, name) for name in GEOMETRY}
    weights, bias = layer.weights.astype(float), layer.bias.astype(float)
    return FloatLayer(weights=weights, bias=bias, neurons=neurons, **geometry)


def live_traces(network: Network, activities: Iterable[Activity], *, currents: bool) -> Traces:
    """What reaches the scores, from activities whose currents are in the integers' units."""
    traces: Traces = {}
    for (layer, vertex), activity in zip(network.spiking, activities, strict=True):
        rows, columns, _ = vertex.live
        pooled = np.s_[..., :rows, :columns]
        whole = np.s_[..., : rows * layer.pool[0], : columns * layer.pool[1]]
        found = {"currents": activity.currents[whole]} if currents else {}
        if layer.readout == "spikes":
            counts = torch.uint8 if layer.pool_gain(currents=False) < 256 else torch.int64
            found["spikes"] = activity.spikes[pooled if layer.pool_currents else whole].byte()
            found["output"] = activity.output[pooled].to(counts)
        else:
            found["membranes"] = activity.membranes[pooled] * (1 << layer.neuron.fraction)
        traces |= {f"{layer.name}.{name}": by_position(value) for name, value in found.items()}
    return traces
