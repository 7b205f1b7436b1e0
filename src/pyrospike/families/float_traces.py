"""Spiking networks as they were trained, with traces in the form of the integer model's."""

import numpy as np
import torch

from pyrospike.common.arrays import Floats, Traces
from pyrospike.graph.decision import NO_ALARM, Results, decide
from pyrospike.graph.network import Network
from pyrospike.graph.node import Node
from pyrospike.graph.read_out import READ_OUT, ReadOutNode, alarm_of
from pyrospike.graph.spiking.general import NeuronsNode
from pyrospike.graph.spiking.layer import SpikingLayer
from pyrospike.model.csnn.layers import live_part
from pyrospike.model.csnn.network import Csnn, as_batch
from pyrospike.model.imported.spec import ImportedSpec
from pyrospike.model.spiking.engine import (
    Activity,
    batches,
    by_position,
    from_positions,
    run_graph,
)
from pyrospike.model.spiking.layer import FloatLayer
from pyrospike.model.trained import FloatModel
from pyrospike.quantize.spiking.inputs import float_input, poisson_format
from pyrospike.sim.reference import live_traces


def _run(spec: ImportedSpec, network: Network | None, x: Floats) -> list[Activity]:
    """A rate-coded model gets the spikes of the core's own encoder."""
    form = None
    if spec.timing == "poisson":
        form = network.input if network else poisson_format(spec.graph)
    given = from_positions(float_input(spec.graph, form, x))
    return list(run_graph(spec.graph, given))


def _decide(model: FloatModel, last: Activity) -> Results:
    outputs, alarm, scoring = model.outputs, alarm_of(model), model.imported.layers[-1].readout
    node = ReadOutNode(READ_OUT, scoring, outputs.members, outputs.each_step, alarm != NO_ALARM)
    return decide(*node.read(by_position(last.output)[:, 0, 0]), alarm)


def run_imported(model: FloatModel, x: Floats) -> Results:
    spec = model.imported
    parts = (_run(spec, None, x[at])[-1] for at in batches(spec.graph, len(x)))
    return Results.joined([_decide(model, last) for last in parts])


def trace_imported(model: FloatModel, network: Network, x: Floats) -> tuple[Results, Traces]:
    """Currents and membranes are in the integers' units."""
    spec = model.imported
    activities, traces = _run(spec, network, x), Traces()
    vertices = {vertex.name: vertex for vertex in network.vertices}
    for trained, found in zip(spec.layers, activities, strict=True):
        vertex = vertices[trained.name]
        traces |= live_traces(vertex, _as_integers(trained, vertex.node, found), currents=True)
    return _decide(model, activities[-1]), traces


def _as_integers(trained: FloatLayer, node: Node, found: Activity) -> Activity:
    """In the units of the node that has the layer's neurons, and without a pool that it lacks."""
    assert isinstance(node, SpikingLayer | NeuronsNode)
    threshold = node.neuron.fine_threshold(node.threshold) / (1 << node.neuron.fraction)
    ratio = threshold / trained.neurons.threshold
    if node.readout != "spikes":
        ratio = ratio[[np.argmax(threshold)]]
    unit = torch.tensor(ratio, dtype=torch.float32)[:, None, None]
    membranes = found.membranes if node.readout == "spikes" else found.membranes * unit
    if isinstance(node, NeuronsNode):
        return Activity(found.currents, found.spikes, membranes, found.spikes)
    output = found.output if trained.pooling.tiles else found.spikes
    return Activity(found.currents * unit, found.spikes, membranes, output)


@torch.no_grad()
def trace_csnn(trained: Csnn, network: Network, x: Floats) -> Traces:
    """Currents, in the integers' units, spikes and outputs, for decibels `x`."""
    layers = trained.layers()
    found: dict[str, list[Floats]] = {}
    # One clip at a time, as `Csnn.rates` runs, so that sums round alike.
    for clip in torch.split(live_part(layers, trained.norm(as_batch(x, trained.device))), 1):
        output = clip[None]
        for layer, (integer, _) in zip(layers, network.spiking, strict=True):
            currents, spikes, output = layer.trace(output)
            unit = torch.tensor(integer.threshold / trained.spec.threshold).to(currents)
            values = {
                "currents": currents * unit[:, None, None],
                "spikes": spikes.to(torch.uint8),
                "output": output.to(torch.uint8),
            }
            for name, value in values.items():
                found.setdefault(f"{layer.name}.{name}", []).append(by_position(value.cpu()))
    return {name: np.concatenate(parts) for name, parts in found.items()}
