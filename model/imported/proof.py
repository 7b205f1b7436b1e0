"""Proof of an import: the imported layers must do what the source was seen to do.

Spiking is chaotic, so one rounding error at a threshold would spoil all that follows it. Each layer
is therefore given the source's own spikes, and a neuron may part from the source only at a tie.
"""

from dataclasses import dataclass

import numpy as np
import torch
from msgspec.structs import replace
from torch import Tensor

from pyrospike.common.arrays import Floats
from pyrospike.common.errors import InputError
from pyrospike.model.imported.lowering.assembly import Assembled
from pyrospike.model.imported.lowering.readout import Returned
from pyrospike.model.imported.tracing.calling import Run
from pyrospike.model.imported.tracing.cells import TracedNeurons
from pyrospike.model.outputs import summed
from pyrospike.model.spiking.engine import Activity, from_positions, pool, run_layer, run_link
from pyrospike.model.spiking.graph import INPUT, inputs_of
from pyrospike.model.spiking.layer import FloatLayer

TOLERANCE = 5e-5  # of a neuron's largest values: what single precision may lose
MAX_TIES = 0.02  # the share of a layer's neurons that may part at one
_CURE = (
    "Membranes must start at zero, and pass unchanged from each step to the next; a `forward` that "
    "does one step must not reset them."
)


@dataclass(frozen=True)
class Proof:
    samples: int
    spikes: dict[str, int]  # that both fired alike, by layer
    ties: int


def prove(imported: Assembled, run: Run, result: Returned) -> Proof:
    spec, counts, ties = imported.spec, {}, 0
    # Spikes that stand for chances are a sequence here.
    fed = spec if len(run.x) == 1 else replace(spec, timing="sequence")
    graph, features = fed.graph, fed.by_position(run.x.transpose(0, 1).numpy())
    given = {INPUT: from_positions(graph.first_input(features))}
    for node in graph.nodes:
        x, *others = sources = [given[name] for name in inputs_of(node)]
        if not isinstance(node, FloatLayer):
            given[node.name] = run_link(node, sources)
        elif (traced := imported.traced.get(node.name)) is None:
            given[node.name] = run_layer(node, x, spec.steps, others).output
        else:
            spikes, membranes = (
                torch.stack(each).float().view(spec.steps, -1, *traced.fired.shape)
                for each in (traced.spikes, traced.membranes)
            )
            ours = run_layer(node, x, spec.steps, others, heard=spikes)
            ties += _compare(node, traced, ours, spikes, membranes)
            counts[node.name] = int(torch.minimum(spikes, ours.spikes).sum(dtype=torch.float64))
            fired = spikes if node.pool_currents else pool(node, spikes)
            given[node.name] = fired if node.readout == "spikes" else membranes
    _compare_results(imported, given[spec.layers[-1].name], result)
    return Proof(run.x.shape[1], counts, ties)


def values_of(imported: Assembled, last: Tensor) -> tuple[Floats, float]:
    """The model's results [step or 1, sample, output] for its last layer's output, and what single
    precision may lose of them."""
    outputs, numbers = imported.outputs, last.flatten(2).double().numpy()
    scores, sizes = (summed(each, outputs.members) for each in (numbers, np.abs(numbers)))
    if not outputs.each_step and imported.spec.layers[-1].readout == "last membrane":
        scores = scores[-1:]
    elif not outputs.each_step:
        scores, sizes = (each.sum(0, keepdims=True) for each in (scores, sizes))
    largest = sizes.max() * np.abs(outputs.gain).max() + np.abs(outputs.shift).max()
    return outputs.values(scores), TOLERANCE * float(largest)


def _compare_results(imported: Assembled, last: Tensor, result: Returned) -> None:
    (values, allowed), theirs = values_of(imported, last), result.values
    ours = torch.tensor(values)
    if result.route.summed or imported.spec.layers[-1].readout == "last membrane":
        theirs = theirs[-len(ours) :]
    elif not imported.outputs.each_step:
        theirs = theirs.sum(0, keepdim=True)
    if result.squash:
        function = getattr(torch, result.squash.function)
        ours = function(ours) if function is torch.sigmoid else function(ours, -1)
        allowed += TOLERANCE
    if not (error := (ours - theirs).abs().max()) <= allowed:
        raise InputError(
            f"the import differs from the source: their scores are up to {error:.3g} apart. Return "
            "the last layer's output at every step, or its sum over all of them."
        )


def _compare(
    layer: FloatLayer, traced: TracedNeurons, ours: Activity, spikes: Tensor, membranes: Tensor
) -> int:
    """How many neurons parted at a tie."""
    neurons = layer.neurons
    threshold = torch.tensor(neurons.threshold)[:, None, None]
    largest_current = ours.currents.abs().amax((0, 2, 3, 4))[:, None, None, None]
    allowed = TOLERANCE * (largest_current + ours.membranes.abs().amax(0) + threshold)
    gap, wrong = (ours.membranes - membranes).abs(), ours.spikes != spikes
    if layer.readout != "spikes":
        wrong = ~(gap <= allowed)
    elif not traced.compared:
        wrong |= ~(gap <= allowed) & (spikes == 0)  # some show a membrane before its reset
    if not (parted := wrong.any(0)).any():
        return 0
    step = wrong.byte().argmax(0, keepdim=True)
    excesses = (
        [membranes] if traced.compared else [ours.membranes - threshold, membranes - threshold]
    )
    if neurons.reset == "subtract" and not neurons.reset_delay:
        # snnTorch then compares with a second threshold, and shows it a step on.
        excesses += [each - threshold for each in excesses]
    tied = torch.zeros_like(parted)
    for excess in excesses:
        for at in (step, (step - 1).clamp(min=0)):
            tied |= excess.gather(0, at)[0].abs() <= allowed
    if neurons.levels is not None:
        # Half way between two levels is a tie too, for the synapse as for the membrane.
        tied |= gap.gather(0, step)[0] <= 2 * float(np.diff(neurons.levels).max()) + allowed
    if (unexplained := parted & ~tied).any() or parted.sum() > 1 + MAX_TIES * parted.numel():
        place = tuple((unexplained if unexplained.any() else parted).nonzero()[0].tolist())
        first = (int(step[0][place]), *place)
        what = f"a membrane is {membranes[first]:.6g} there and {ours.membranes[first]:.6g} here"
        raise InputError(
            f"the import differs from the source at {traced.name}, step {first[0] + 1}: "
            f"{'a neuron fires in only one of them' if traced.compared else what}. {_CURE}"
        )
    return int(parted.sum())
