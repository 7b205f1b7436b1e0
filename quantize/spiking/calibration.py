"""One set of float weights as integers: its own if it was trained as such, or else the nearest."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from pyrospike.common.arrays import Floats, Ints
from pyrospike.graph.spiking.layer import MAX_WEIGHT_BITS
from pyrospike.model.spiking.layer import Branch
from pyrospike.quantize.spiking.grid import grid_scales
from pyrospike.quantize.spiking.options import USUAL_WEIGHT_BITS, Width
from pyrospike.quantize.spiking.rounding import Scales, round_layer

_MAX_JOINT_INPUTS = 4096  # wider layers are rounded in parts, as moments grow with the square
_STEP_NOISE = 0.05  # of a step: what single precision leaves of the widest integers


class Worth(NamedTuple):
    """An integer on an edge stands for `zero` plus so many times `step`."""

    step: float = 1.0
    zero: float = 0.0


@dataclass(frozen=True)
class Sums:
    """The float sums are those of the integer `weights`, times `step`, plus `bias`."""

    weights: Ints | None  # None passes each channel on as it is
    step: Floats  # [channel]
    bias: Floats
    is_given: bool = False  # then its step is not ours to choose


def as_given(branch: Branch, bias: Floats, source: Worth, width: Width) -> Sums | None:
    """The integers that it states. Only pruning, or a width below the usual, replaces them."""
    if branch.weight_step is None or not (branch.weight_step > 0).all():
        return None
    step = branch.weight_step.astype(float)
    scaled = branch.weights / step[:, None, None, None]
    whole = np.rint(scaled)
    half = 1 << (MAX_WEIGHT_BITS if width.bits >= USUAL_WEIGHT_BITS else width.bits) - 1
    if np.abs(scaled - whole).max() > _STEP_NOISE or np.mean(whole == 0) < width.prune:
        return None
    if np.abs(whole).max() > half or whole.max() >= 1 << MAX_WEIGHT_BITS - 1:
        return None
    shifted = bias + step * whole.sum(axis=(1, 2, 3)) * source.zero
    return Sums(whole.astype(np.int64), step * source.step, shifted, is_given=True)


def as_passed_on(branch: Branch, bias: Floats, source: Worth) -> Sums | None:
    """A skip connection without a projection, which at most scales each channel."""
    channels, *others = branch.weights.shape
    if others != [1, 1, channels] or branch.stride != (1, 1) or np.any(branch.padding):
        return None
    gains = np.diagonal(branch.weights[:, 0, 0]).astype(float)
    if np.count_nonzero(gains) < np.count_nonzero(branch.weights):
        return None
    return Sums(None, gains * source.step, bias + gains * source.zero, is_given=True)


def as_recognised(branch: Branch, bias: Floats, threshold: Floats, width: Width) -> Sums | None:
    """Its own integers, if its weights, its bias and its threshold are all whole in some step."""
    weights, offset = _in_units(branch, bias, threshold)
    scale = grid_scales(weights, offset, width)
    if scale is None:
        return None
    return _sums(branch, (weights * scale[:, None]).round(), offset * scale, scale, threshold)


def fitted(
    branch: Branch,
    bias: Floats,
    unit: Floats,
    examples: tuple[Tensor, Tensor],
    source: Worth,
    width: Width,
    scales: Scales,
) -> Sums:
    """The integers whose sums on the second `examples` are nearest the float sums on the first.

    `scales` are the integers that may stand for each channel's `unit`.
    """
    (wanted, given), (weights, offset) = examples, _in_units(branch, bias, unit)
    if weights.shape[1] > _MAX_JOINT_INPUTS:
        scales = scales.fixed_for(weights * source.step, width.bits)
    parts = []
    for part in torch.split(torch.arange(weights.shape[1]), _MAX_JOINT_INPUTS):
        currents = wanted[:, part].double() @ weights[:, part].T + offset
        inputs = given[:, part].double()
        parts.append(round_layer(weights[:, part] * source.step, inputs, currents, width, scales))
    scale = parts[0].scale
    whole = torch.cat([part.whole for part in parts], 1)

    # The bias takes up the mean of the errors that are left.
    mean_current = weights @ wanted.mean(0, dtype=torch.float64) + offset
    offset = scale * mean_current - whole @ given.mean(0, dtype=torch.float64)
    return _sums(branch, whole, offset, scale, unit)


def _in_units(branch: Branch, bias: Floats, unit: Floats) -> tuple[Tensor, Tensor]:
    """The distinct weights [channel, input] and the biases, over each channel's `unit`."""
    kernel = torch.tensor(branch.weights, dtype=torch.float64).permute(0, 3, 1, 2)
    distinct, units = kernel[:, :, : kernel.shape[2] // branch.copies], torch.tensor(unit).double()
    return distinct.flatten(1) / units[:, None], torch.tensor(bias) / units


def _sums(branch: Branch, whole: Tensor, bias: Tensor, scale: Tensor, unit: Floats) -> Sums:
    """`whole` holds the distinct weights [channel, input]. The bias becomes whole too."""
    outputs, rows, columns, inputs = branch.weights.shape
    kernel = whole.long().view(outputs, inputs, -1, columns).expand(-1, -1, rows, -1)
    step = unit / scale.numpy()
    return Sums(kernel.permute(0, 2, 3, 1).contiguous().numpy(), step, bias.round().numpy() * step)
