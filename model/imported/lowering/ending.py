"""From the last neurons to the module's result.

All that follows a sum over the steps is affine, so it may as well follow each step. The result is
then the mean over the steps, with the sum standing for a scale by their number.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch
from msgspec import structs
from torch import Tensor

from pyrospike.model.imported.lowering.drafts import Draft, Drafts, pool_fields
from pyrospike.model.imported.lowering.folding import Fold
from pyrospike.model.imported.lowering.purpose import Purpose
from pyrospike.model.imported.lowering.terms import Chain, Term, terms
from pyrospike.model.imported.tracing.cells import Dynamics
from pyrospike.model.imported.tracing.operations import (
    Origin,
    Pool,
    Rescale,
    Total,
    passing,
    scaling,
)
from pyrospike.model.imported.tracing.routes import Route
from pyrospike.model.outputs import UNUSED, Outputs


class _Sums(NamedTuple):
    """Each output is its gain times the sum of its members, plus its shift."""

    members: tuple[int, ...]
    gain: Tensor
    shift: Tensor

    def suit(self, purpose: Purpose) -> bool:
        is_even = len(_few(self.gain)) == len(_few(self.shift)) == 1 and float(self.gain[0]) > 0
        return (is_even or purpose.task == "regression") and not (
            purpose.each_step and self.members
        )


def read_out(drafts: Drafts, purpose: Purpose, steps: int) -> Outputs:
    """Sets the last layer's readout. Weights after it become further neurons, which do not fire."""
    result = purpose.result.route
    inner, decay, outer = _split_at_leak(result)
    parts = [
        replace(each, operations=_per_step(each.operations, steps))
        for each in terms(inner, max(drafts) + 1)
    ]
    readout, name = purpose.readout, result.operation.name
    sums = None if result.weighted or result.leaks else _own_sums(drafts.last, parts, purpose)
    if sums is None:
        whole = passing(result.shape[0], name)  # takes in any last pool
        parts = [replace(each, operations=(*each.operations, whole)) for each in parts]
        constants = {"threshold": torch.tensor(1.0), "beta": decay}
        drafts.add(parts, Dynamics(constants, {"reset": "none"}), name)
        is_last = purpose.each_step or readout == "last membrane"
        readout = "last membrane" if is_last else "membrane sum"
        after = Fold(inner, _per_step(outer, steps), bits=False, has_pool=True)
        sums = _Sums((), after.gain.flatten(), after.shift.flatten())
    if not sums.suit(purpose):
        raise result.operation.refuse("it scales or shifts class scores unevenly. Leave it out.")

    layer = drafts.last.layer
    drafts.last.change(readout=readout)
    if readout != "spikes" and layer.neurons.reset == "none" and layer.neurons.feedback is None:
        # The threshold does nothing here, so it is free to serve the quantizer as a unit.
        unit = np.full_like(layer.neurons.threshold, np.abs(layer.weights).max() or 1)
        drafts.last.change(neurons=structs.replace(layer.neurons, threshold=unit))
    members, gain, shift = sums
    if result.summed:
        gain = gain / steps
    elif not purpose.each_step and readout != "last membrane":
        shift = shift * steps
    return Outputs(purpose.task, purpose.each_step, members, _few(gain), _few(shift))


def _split_at_leak(result: Route) -> tuple[Route, Tensor, Chain]:
    """What goes into a last leaky sum, its decay, and what follows it."""
    route, outer = result, tuple[Rescale | Total, ...]()
    while route.leaks and isinstance(operation := route.operation, Rescale | Total):
        if isinstance(operation, Total) and operation.leaks:
            return route.inputs[0], operation.decay, outer
        route, outer = route.inputs[0], (operation, *outer)
    return result, torch.tensor(0.0), ()


def _own_sums(last: Draft, parts: list[Term], purpose: Purpose) -> _Sums | None:
    """If the result only pools, picks, adds and scales what the last neurons give."""
    source, origin = parts[0].source, parts[0].source.operation
    if len(parts) > 1 or not isinstance(origin, Origin) or parts[0].delay:
        return None
    takes_pool = origin.quantity == "spikes" and not last.layer.pool_currents
    fold = Fold(source, parts[0].operations, bits=False, has_pool=not takes_pool)
    is_own = fold.source is source or (takes_pool and fold.source.inputs == (source,))
    if not is_own or fold.source.shape[1:] != (1, 1) or fold.current_pool:
        return None
    sums = _Sums((), fold.gain.flatten(), fold.shift.flatten())
    if fold.convolution:
        matrix = fold.convolution.weight.flatten(1)
        gain, belongs = matrix.sum(1) / matrix.count_nonzero(1), matrix != 0
        if belongs.sum(0).max() > 1 or not matrix.allclose(gain[:, None].where(belongs, 0)):
            return None
        members = tuple(belongs.byte().argmax(0).where(belongs.any(0), UNUSED).tolist())
        sums = _Sums(() if members == tuple(range(len(members))) else members, gain, fold.bias)
    if not sums.suit(purpose):
        return None
    if isinstance(pool := fold.source.operation, Pool):
        last.change(**pool_fields(pool.pooling, currents=False))
    return sums


def _per_step(chain: Chain, steps: int) -> Chain:
    return tuple(
        scaling(steps, each.name) if isinstance(each, Total) and not each.leaks else each
        for each in chain
    )


def _few(values: Tensor) -> tuple[float, ...]:
    """One value, if they are all the same."""
    rounded = tuple(float(f"{each:.12g}") for each in values.tolist())
    return rounded[:1] if len(set(rounded)) == 1 else rounded
