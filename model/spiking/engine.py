"""Running layers, on unmodified snnTorch neurons wherever it has them.

Tensors are [step, sample, channel, row, column]. A single step stands for every step.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Any

import snntorch
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from pyrospike.model.spiking.dynamics import Equations, nearest
from pyrospike.model.spiking.graph import INPUT, FloatGraph, inputs_of
from pyrospike.model.spiking.layer import NO_PADDING, Branch, FloatLayer, Pooling
from pyrospike.model.spiking.links import FloatPool, JoinKind, Link
from pyrospike.model.spiking.neurons import FloatNeurons

_BATCH_VALUES = 1 << 22


@dataclass(frozen=True)
class Activity:
    currents: Tensor  # before any pool
    spikes: Tensor
    membranes: Tensor
    output: Tensor  # what the next layer or the readout takes


def from_positions(x: NDArray[Any], dtype: torch.dtype = torch.float32) -> Tensor:
    """From the integer model's order, [sample, row, column, step, channel]."""
    return torch.tensor(x.transpose(3, 0, 4, 1, 2), dtype=dtype)


def by_position(x: Tensor) -> NDArray[Any]:
    return x.permute(1, 3, 4, 0, 2).numpy()


def padded(layer: FloatLayer | Branch, x: Tensor) -> Tensor:
    rows, columns = layer.padding
    return x if layer.padding == NO_PADDING else functional.pad(x, (*columns, *rows))


def convolve(layer: FloatLayer | Branch, x: Tensor) -> Tensor:
    """With a layer's own weights and its bias, or with a branch's weights."""
    weights = torch.tensor(layer.weights.transpose(0, 3, 1, 2), dtype=x.dtype)
    bias = torch.tensor(layer.bias, dtype=x.dtype) if isinstance(layer, FloatLayer) else None
    flat = padded(layer, x).flatten(0, 1)
    if flat.shape[1:] == weights.shape[1:]:
        currents = functional.linear(flat.flatten(1), weights.flatten(1), bias)[..., None, None]
    else:
        if layer.stride != (1, 1):  # with channels last, oneDNN's AVX-512 code gets some wrong
            plain = torch.contiguous_format
            flat, weights = flat.clone(memory_format=plain), weights.clone(memory_format=plain)
        currents = functional.conv2d(flat, weights, bias, layer.stride)
    return torch.unflatten(currents, 0, x.shape[:2])


def pooled(pooling: Pooling, x: Tensor) -> Tensor:
    if pooling.does_nothing:
        return x
    if pooling.channels > 1:
        x = torch.unflatten(x, 2, (-1, pooling.channels))
        x = x.amax(3) if pooling.kind == "max" else x.sum(3)
    flat, (rows, columns) = x.flatten(0, 1), pooling.padding
    if pooling.padding != NO_PADDING:
        nothing = -torch.inf if pooling.kind == "max" else 0
        flat = functional.pad(flat, (*columns, *rows), value=nothing)
    if pooling.kind == "max":
        # Many times faster than `max_pool2d`, which records where each maximum was.
        for axis, size, stride in zip((2, 3), pooling.size, pooling.stride, strict=True):
            flat = reduce(torch.maximum, flat.unfold(axis, size, stride).unbind(-1))
    else:
        flat = functional.avg_pool2d(flat, pooling.size, pooling.stride, divisor_override=1)
    return torch.unflatten(flat, 0, x.shape[:2])


def pool(layer: FloatLayer, x: Tensor) -> Tensor:
    return pooled(layer.pooling, x)


def joined(kind: JoinKind, sources: Sequence[Tensor]) -> Tensor:
    steps = max(map(len, sources))
    maps = [each.expand(steps, -1, -1, -1, -1) for each in sources]
    return reduce(torch.add, maps) if kind == "add" else torch.cat(maps, 2)


def _snntorch_cell(neurons: FloatNeurons, like: Tensor) -> Any:
    constants = {"threshold": neurons.threshold, "beta": neurons.beta, "alpha": neurons.alpha}
    options: dict[str, Any] = {
        name: like.new_tensor(values)[:, None, None]
        for name, values in constants.items()
        if values is not None
    }
    if neurons.levels is not None:
        options["state_quant"] = partial(nearest, like.new_tensor(neurons.levels))
    kind = snntorch.Leaky if neurons.alpha is None else snntorch.Synaptic
    if neurons.feedback is not None:
        kind = snntorch.RLeaky if neurons.alpha is None else snntorch.RSynaptic
        feedback = like.new_tensor(neurons.feedback)[..., None, None]
        one_to_one = {"all_to_all": False, "V": feedback}
        all_to_all = {"conv2d_channels": len(feedback), "kernel_size": 1}
        options |= one_to_one if neurons.feedback.ndim == 1 else all_to_all
    cell = kind(
        **options,
        reset_mechanism=neurons.reset,
        reset_delay=neurons.reset_delay,
        spike_grad=lambda excess: excess.gt_(0) if neurons.fire == ">" else excess.ge_(0),
    )
    snntorch.SpikingNeuron.instances.remove(cell)  # or snnTorch would keep it for ever
    if "kernel_size" in options:
        cell.recurrent.weight.data, cell.recurrent.bias = feedback, None
    return cell


@torch.no_grad()
def fire(
    neurons: FloatNeurons,
    currents: Tensor,
    steps: int,
    heard: Tensor | None = None,
    *,
    precise: bool = False,
) -> tuple[Tensor, Tensor]:
    """Spikes, and membranes as snnTorch returns them. Any feedback takes the spikes `heard`, if
    they are given, so that one neuron's tie does not spread to the others.

    If `precise`, the neurons work in double precision, and no membranes are kept.
    """
    dtype = torch.float64 if precise else currents.dtype
    first = currents[0].to(dtype)
    spikes = currents.new_empty((steps, *first.shape))
    membranes = first.new_empty((0 if precise else steps, *first.shape))
    in_snntorch = neurons.in_snntorch and (heard is None or neurons.feedback is None)
    cell = _snntorch_cell(neurons, first) if in_snntorch else Equations(neurons, first)
    for step in range(steps):
        current = currents[step].to(dtype) if len(currents) > 1 else first
        if isinstance(cell, Equations):
            before = heard[step - 1] if heard is not None and step else None
            spikes[step], membrane = cell.step(current, before)
        else:
            spikes[step], *_, membrane = cell(current)
        if not precise:
            membranes[step] = membrane
    return spikes, membranes


@torch.no_grad()
def run_layer(
    layer: FloatLayer,
    x: Tensor,
    steps: int,
    branches: Sequence[Tensor] = (),
    heard: Tensor | None = None,
    *,
    precise: bool = False,
) -> Activity:
    """`branches` has the input of each of the layer's. If `precise`, only the sums are in the
    precision of `x`, and only a readout's membranes are kept."""
    currents = convolve(layer, x)
    for branch, source in zip(layer.branches, branches, strict=True):
        currents = currents + convolve(branch, source)
    arriving = pool(layer, currents) if layer.pool_currents else currents
    if layer.readout != "spikes":
        arriving = arriving.double() if precise else arriving
        spikes, membranes = fire(layer.neurons, arriving, steps, heard)
        return Activity(currents, spikes, membranes, membranes)
    spikes, membranes = fire(layer.neurons, arriving, steps, heard, precise=precise)
    return Activity(
        currents, spikes, membranes, spikes if layer.pool_currents else pool(layer, spikes)
    )


def run_link(link: Link, sources: Sequence[Tensor]) -> Tensor:
    if isinstance(link, FloatPool):
        return pooled(link.pooling, sources[0])
    return joined(link.kind, sources)


def run_graph(
    graph: FloatGraph, x: Tensor, outputs: dict[str, Tensor] | None = None
) -> Iterator[Activity]:
    """Each layer's activity. `outputs` is filled with what the input and every node give."""
    outputs = {} if outputs is None else outputs
    outputs[INPUT] = x
    for node in graph.nodes:
        sources = [outputs[name] for name in inputs_of(node)]
        if isinstance(node, FloatLayer):
            activity = run_layer(node, sources[0], graph.steps, sources[1:])
            outputs[node.name] = activity.output
            yield activity
        else:
            outputs[node.name] = run_link(node, sources)


def largest_map(graph: FloatGraph) -> int:
    """The most values that one sample has in any layer, over all steps."""
    rows, columns, channels = graph.shape
    x = torch.zeros(1, 1, channels, rows, columns)
    sizes = [each.currents.numel() for each in run_graph(replace(graph, steps=1), x)]
    return max(x.numel(), *sizes) * graph.steps


def batches(graph: FloatGraph, count: int) -> list[slice]:
    size = max(1, _BATCH_VALUES // largest_map(graph))
    return [slice(at, at + size) for at in range(0, count, size)]
