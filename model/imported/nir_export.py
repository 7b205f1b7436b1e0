"""An imported network as a NIR graph, where NIR can express it."""

import io
from math import prod
from typing import Any

import msgspec
import nir
import numpy as np

from pyrospike.common.arrays import Floats
from pyrospike.common.errors import InputError
from pyrospike.model.imported.nir_graph import METADATA_KEY
from pyrospike.model.imported.tracing.operations import as_map, slid
from pyrospike.model.spiking.graph import INPUT
from pyrospike.model.spiking.layer import NO_PADDING, Branch, FloatLayer, Pooling
from pyrospike.model.spiking.links import FloatPool
from pyrospike.model.trained import FloatModel

Shape = tuple[int, ...]
Ends = tuple[list[str], Shape]  # the nodes whose sum is a map, and its shape


def nir_file(model: FloatModel, dt: float) -> tuple[bytes, dict[str, Any]]:
    """The file, and what it leaves to its reader. That is in its metadata too."""
    spec, outputs = model.imported, model.outputs
    is_scaled = outputs.task == "regression" and (outputs.gain, outputs.shift) != ((1,), (0,))
    if spec.offset or spec.grid:
        raise _refusal(spec.layers[0].name, "a rounded input, or padding with a value other than 0")
    if outputs.members or is_scaled:
        raise _refusal(spec.layers[-1].name, "sums or scales of the outputs")
    rows, columns, channels = spec.order.shape
    shape: Shape = (channels,) if rows == columns == 1 else (channels, rows, columns)
    graph = _Graph(shape, dt)
    for node in spec.graph.nodes:
        if isinstance(node, FloatLayer):
            graph.add_layer(node)
        elif isinstance(node, FloatPool):
            graph.ends[node.name] = graph.pooled(
                node.name, graph.ends[node.inputs[0]], node.pooling
            )
        elif node.kind == "add":
            parts = [graph.ends[name] for name in node.inputs]
            graph.ends[node.name] = [name for names, _ in parts for name in names], parts[0][1]
        else:
            raise _refusal(node.name, "a concatenation")
    last, (count,) = graph.flat("scores", graph.ends[spec.layers[-1].name])
    graph.add("output", nir.Output(np.array([count])), last)

    choices: dict[str, Any] = {"dt": dt, "steps": spec.steps, "input": spec.timing}
    choices["readout"] = spec.layers[-1].readout
    for layer in spec.layers:
        if layer.readout == "spikes":
            neurons = layer.neurons
            own = {
                "reset": neurons.reset,
                "fire": neurons.fire,
                "most_spikes": neurons.most_spikes or 0,
            }
            for choice, value in own.items():
                if choices.setdefault(choice, value) != value:
                    raise _refusal(layer.name, f"a {choice} that differs from the other layers'")
    if choices.get("most_spikes") == 1:
        del choices["most_spikes"]
    stated: dict[str, Any] = {"input_shape": shape, "integrate": "dt", "classes": model.classes}
    stated |= {"task": outputs.task, "each_step": outputs.each_step}
    stated |= {"alarm": model.alarm} if model.is_detector else {}
    metadata = {METADATA_KEY: msgspec.json.encode(stated | choices).decode()}
    nir.write(file := io.BytesIO(), nir.NIRGraph(graph.nodes, graph.edges, metadata))
    return file.getvalue(), {"input_shape": list(shape)} | choices


def _refusal(name: str, what: str) -> InputError:
    return InputError(f"{name}: NIR cannot express {what}. Share the model file instead.")


class _Graph:
    def __init__(self, shape: Shape, dt: float) -> None:
        self.nodes: dict[str, Any] = {"input": nir.Input(np.array(shape))}
        self.edges: list[tuple[str, str]] = []
        self.ends: dict[str, Ends] = {INPUT: (["input"], shape)}
        self._dt = dt

    def add(self, name: str, node: Any, sources: list[str]) -> list[str]:
        if len(set(sources)) < len(sources):
            raise _refusal(name, "a map that is added twice")
        self.nodes[name] = node
        self.edges += [(source, name) for source in sources]
        return [name]

    def flat(self, name: str, ends: Ends) -> Ends:
        sources, shape = ends
        if len(shape) == 1:
            return ends
        return self.add(name, nir.Flatten({"input": np.array(shape)}, 0), sources), (prod(shape),)

    def pooled(self, name: str, ends: Ends, pooling: Pooling) -> Ends:
        if pooling.does_nothing:
            return ends
        if pooling.kind == "max" or pooling.padding != NO_PADDING:
            raise _refusal(name, "a max-pool, or a padded one")
        (sources, shape), window = ends, (pooling.size, pooling.stride)
        node = nir.SumPool2d(*map(np.array, (*window, (0, 0))))
        return self.add(f"{name}_pool", node, sources), (shape[0], *slid(as_map(shape), *window))

    def add_layer(self, layer: FloatLayer) -> None:
        name, (own, *others) = layer.name, layer.synapses
        sources, shape = self._weigh(name, own, layer.bias)
        for at, branch in enumerate(others, 1):
            sources = sources + self._weigh(f"{name}_branch{at}", branch, 0 * layer.bias)[0]
        if layer.pool_currents:
            sources, shape = self.pooled(name, (sources, shape), layer.pooling)
        fired = self.add(f"{name}_neurons", _neurons(layer, shape, self._dt), sources)
        if (feedback := layer.neurons.feedback) is not None:
            matrix = np.diag(feedback) if feedback.ndim == 1 else feedback
            self.ends[name] = fired, shape
            back = Branch(name, matrix[:, None, None])
            (loop,), _ = self._weigh(f"{name}_feedback", back, 0 * layer.neurons.threshold)
            self.edges.append((loop, fired[0]))
        ends = fired, shape
        self.ends[name] = ends if layer.pool_currents else self.pooled(name, ends, layer.pooling)

    def _weigh(self, name: str, branch: Branch, bias: Floats) -> Ends:
        weights = np.ascontiguousarray(branch.weights.transpose(0, 3, 1, 2))
        sources, shape = ends = self.ends[branch.source]
        if weights.shape[1:] == as_map(shape) and branch.padding == NO_PADDING:
            node = nir.Affine(weights.reshape(len(weights), -1), bias)
            return self.add(name, node, self.flat(f"{name}_flatten", ends)[0]), (len(weights),)
        (top, bottom), (left, right) = branch.padding
        if (top, left) != (bottom, right) or len(shape) == 1:
            raise _refusal(name, "uneven padding, or a convolution of a flat input")
        node = nir.Conv2d(shape[1:], weights, branch.stride, (top, left), 1, 1, bias)
        places = slid(as_map(shape), branch.weights.shape[1:3], branch.stride, branch.padding)
        return self.add(name, node, sources), (len(weights), *places)


def _neurons(layer: FloatLayer, shape: Shape, dt: float) -> Any:
    neurons, fires = layer.neurons, layer.readout == "spikes"
    beta, alpha, reset = neurons.beta, neurons.alpha, neurons.reset
    integrates = alpha is None and (beta == 1).all()
    lasts = (beta == 1).any() or (alpha is not None and (alpha == 1).any())
    obstacles = {
        "spikes without a reset": fires and reset == "none",
        "reading membranes that reset": not fires and reset != "none",
        "subtraction with reset_delay=False": reset == "subtract" and not neurons.reset_delay,
        "this reset to zero with reset_delay=True": neurons.drops_input,
        "an adaptive threshold": neurons.adaptation,
        "state_quant": neurons.levels is not None,
        "a floor or a first membrane": neurons.voltages.keys() & {"floor", "start"},
        "a decay of 1 beside others": lasts and not (integrates and neurons.drift is None),
        "feedback from membranes that are read": not fires and neurons.feedback is not None,
    }
    for what, applies in obstacles.items():
        if applies:
            raise _refusal(layer.name, what)

    def spread(values: Floats | None) -> Floats:
        return np.broadcast_to(np.float64(0 if values is None else values), shape[::-1]).T.copy()

    firing = {"v_threshold": spread(neurons.threshold), "v_reset": spread(neurons.reset_to)}
    firing = firing if fires else {}
    if integrates:
        return (nir.IF if fires else nir.I)(r=np.full(shape, 1 / dt), **firing)
    memory = 1 / (1 - spread(beta))  # in steps
    leaky = {"r": memory, "v_leak": memory * spread(neurons.drift), **firing}
    if alpha is None:
        return (nir.LIF if fires else nir.LI)(tau=dt * memory, **leaky)
    synapse = 1 / (1 - spread(alpha))
    kind = nir.CubaLIF if fires else nir.CubaLI
    return kind(tau_syn=dt * synapse, tau_mem=dt * memory, w_in=synapse, **leaky)
