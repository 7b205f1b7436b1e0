"""Unmodified snnTorch in double precision, loaded with the integers: an independent check.

Neurons that snnTorch lacks run on the float model's equations instead.
"""

import numpy as np
import torch
from msgspec import structs
from torch import Tensor

from pyrospike.common.arrays import Floats, Ints, Traces
from pyrospike.graph.inputs import POISSON_ENCODER
from pyrospike.graph.network import INPUT, Network
from pyrospike.graph.node import Vertex
from pyrospike.graph.spiking.general import NeuronsNode
from pyrospike.graph.spiking.join import JoinNode
from pyrospike.graph.spiking.layer import SpikingLayer
from pyrospike.graph.spiking.neuron import Decay, Neuron
from pyrospike.graph.spiking.pooling import PoolNode
from pyrospike.model.spiking import engine
from pyrospike.model.spiking.engine import Activity, by_position, from_positions
from pyrospike.model.spiking.layer import GEOMETRY, FloatLayer
from pyrospike.model.spiking.neurons import FloatAdaptation, FloatNeurons


def trace_snntorch(network: Network, codes: Ints) -> Traces:
    """Spikes and outputs, or membranes and currents, like the integer model's traces."""
    if not network.spiking:
        return {}
    x = from_positions(network.input.applied(codes, network.steps), _type_of_sums(network))
    outputs, traces = {INPUT: x, POISSON_ENCODER: x}, Traces()
    for vertex in network.vertices:
        node, sources = vertex.node, [outputs[name] for name in vertex.inputs]
        if isinstance(node, SpikingLayer | NeuronsNode):
            activity = _fired(node, sources[0], network.steps)
            outputs[node.name] = activity.output
            traces |= live_traces(vertex, activity, currents=False)
        elif isinstance(node, JoinNode | PoolNode):
            outputs[node.name] = output = _linked(node, sources)
            live = output[..., : vertex.live[0], : vertex.live[1]]
            traces[f"{node.name}.{vertex.output.trace}"] = by_position(live.long())
    return traces


def _type_of_sums(network: Network) -> torch.dtype:
    """Single precision is far faster, and holds whole numbers exactly up to 24 bits. Without
    oneDNN, PyTorch may convolve those by a transform, which rounds."""
    if len(network.spiking) < len(network.layers):
        return torch.float64
    for layer, vertex in network.spiking:
        largest_input = max(max(-edge.low, edge.high) for edge in vertex.sources)
        largest_weights = np.abs(layer.weights.astype(np.int64)).sum(axis=(1, 2, 3)).max()
        largest = largest_input * int(largest_weights) + int(np.abs(layer.bias).max())
        if largest * layer.pool_gain(currents=True) >= 1 << 24 or layer.neuron.bias_fraction:
            return torch.float64
    has_onednn = torch.backends.mkldnn.is_available()  # type: ignore[no-untyped-call]
    return torch.float32 if has_onednn else torch.float64


def _fired(node: SpikingLayer | NeuronsNode, x: Tensor, steps: int) -> Activity:
    if isinstance(node, SpikingLayer):
        return engine.run_layer(in_real_numbers(node), x, steps, precise=True)
    currents = x * (1 << node.shift)
    spikes, membranes = engine.fire(_general_neurons(node), currents, steps)
    return Activity(currents, spikes, membranes, spikes if node.readout == "spikes" else membranes)


def _linked(node: JoinNode | PoolNode, sources: list[Tensor]) -> Tensor:
    if isinstance(node, PoolNode):
        return engine.pooled(node.pooling, sources[0])
    if node.gains is None:
        return engine.joined(node.kind, sources)
    gains, bias = (torch.tensor(each)[..., None, None] for each in (node.gains, node.bias))
    return engine.joined("add", list(map(torch.mul, sources, gains))) + bias


def in_real_numbers(layer: SpikingLayer) -> FloatLayer:
    """The same weights, thresholds and decays, without the integers' rounding."""
    neuron, unit = layer.neuron, 1 << layer.neuron.fraction
    neurons = _neurons(neuron, neuron.fine_threshold(layer.threshold) / unit)
    geometry = {name: getattr(layer, name) for name in GEOMETRY}
    weights, bias = layer.weights.astype(float), neuron.fine_current(layer.bias) / unit
    return FloatLayer(weights=weights, bias=bias, neurons=neurons, **geometry)


def _neurons(neuron: Neuron, threshold: Floats) -> FloatNeurons:
    def decays(decay: Decay) -> Floats:
        return np.full(threshold.shape, np.divide(decay, neuron.no_decay), float)

    beta, alpha = decays(neuron.leak), None if neuron.synapse is None else decays(neuron.synapse)
    return FloatNeurons(threshold, beta, alpha, neuron.reset, neuron.reset_delay, neuron.fire)


def _general_neurons(node: NeuronsNode) -> FloatNeurons:
    arrays = {name: values.astype(float) for name, values in node.voltages.items()}
    if node.feedback is not None:
        arrays["feedback"] = (node.feedback.T * node.gains).T.astype(float)
    if node.levels is not None:
        arrays["levels"] = node.levels.astype(float)
    adaptation = None
    if given := node.adaptation:
        decay = given.decay / node.neuron.no_decay
        adaptation = FloatAdaptation(decay, given.rise.astype(float), *structs.astuple(given)[2:])
    plain = _neurons(node.neuron, node.threshold.astype(float))
    return structs.replace(plain, adaptation=adaptation, most_spikes=node.most_spikes, **arrays)


def live_traces(vertex: Vertex, activity: Activity, *, currents: bool) -> Traces:
    """What reaches the scores, from an activity whose currents are in the integers' units."""
    node, (rows, columns, _) = vertex.node, vertex.live
    assert isinstance(node, SpikingLayer | NeuronsNode)
    pooled = whole = firing = np.s_[..., :rows, :columns]
    found = {}
    if isinstance(node, SpikingLayer):
        whole = np.s_[..., : rows * node.pool[0], : columns * node.pool[1]]
        firing = pooled if node.pool_currents else whole
        found = {"currents": activity.currents[whole]} if currents else {}
    if node.readout == "spikes":
        counts = torch.uint8 if vertex.output.high < 256 else torch.int64
        found["spikes"] = activity.spikes[firing].to(counts)
        found["output"] = activity.output[pooled].to(counts)
    else:
        found["membranes"] = activity.membranes[pooled] * (1 << node.neuron.fraction)
    return {f"{node.name}.{name}": by_position(value) for name, value in found.items()}
