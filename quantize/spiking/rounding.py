"""Rounding one layer's weights so that its currents change least on typical inputs.

Each weight's rounding error is made up for by the weights not yet rounded, as in GPTQ (Frantar et
al., 2022). Neighbouring inputs are much alike, which is what makes two bits enough.
"""

from dataclasses import dataclass

import torch
from torch import Tensor

_CLIPPINGS = (1.15, 1.0, 0.88, 0.77, 0.67, 0.58, 0.5, 0.42)  # of a channel's largest weight
_DAMPING = 0.02  # of the inputs' mean variance; stands for the noise of spike timing
_MAX_THRESHOLD_PER_LEVEL = 100  # bounds the hardware's membranes and tables


@dataclass(frozen=True)
class Moments:
    """Means over typical inputs x, whose first element is the constant 1 that the bias weighs."""

    inputs: Tensor  # x x', [input, input]
    targets: Tensor  # wanted current times x', in thresholds, [channel, input]


@dataclass(frozen=True)
class Rounded:
    latent: Tensor  # [channel, input], the bias first; rounds and clips to the integers
    kept: Tensor  # False where pruned
    threshold: Tensor  # [channel]


def top_level(bits: int) -> int:
    """Weights are symmetric: two bits hold -1, 0 and 1."""
    return (1 << bits - 1) - 1


def round_layer(weights: Tensor, moments: Moments, bits: int, prune: float) -> Rounded:
    """Integers for float weights [channel, input] in thresholds, with the bias first."""
    mean = moments.inputs[0]
    damping = _DAMPING * (moments.inputs.diagonal() - mean.square()).mean() + 1e-9
    ridge = torch.diag(damping * (torch.arange(len(mean)) > 0))
    factor = torch.linalg.cholesky(moments.inputs + ridge)
    # First undo what the layers before have changed, staying close to the trained weights.
    wanted = torch.cholesky_solve((moments.targets + weights @ ridge).T, factor).T
    spread = torch.linalg.cholesky(torch.cholesky_inverse(factor), upper=True)

    size = wanted[:, 1:].abs()
    kept = torch.ones_like(wanted, dtype=torch.bool)
    kept[:, 1:] = size.argsort(1).argsort(1) >= prune * size.shape[1]
    # Every clipping is tried at once, as further channels.
    clips = torch.tensor(_CLIPPINGS)[:, None] * size.amax(1)
    largest = _MAX_THRESHOLD_PER_LEVEL * top_level(max(bits, 5))
    thresholds = (top_level(bits) / clips).round().clamp(1, largest)
    scaled = (wanted * thresholds[..., None]).flatten(0, 1)
    latent, error = _round_in_turn(scaled, spread, kept.repeat(len(clips), 1) * top_level(bits))
    best = (error.view_as(thresholds) / thresholds.square()).argmin(0), torch.arange(len(wanted))
    return Rounded(torch.unflatten(latent, 0, thresholds.shape)[best], kept, thresholds[best])


def _round_in_turn(weights: Tensor, spread: Tensor, limits: Tensor) -> tuple[Tensor, Tensor]:
    """The values that were rounded, and each row's mean squared error of current."""
    latent, limits = weights.T.contiguous(), limits.T.double()
    limits[0] = torch.inf
    errors = torch.zeros_like(latent)
    block = 64
    for start in range(0, len(latent), block):
        latent[start : start + block] -= spread[:start, start : start + block].T @ errors[:start]
        for at in range(start, min(start + block, len(latent))):
            latent[at] -= spread[start:at, at] @ errors[start:at]
            rounded = latent[at].round().clamp(-limits[at], limits[at])
            errors[at] = (latent[at] - rounded) / spread[at, at]
    return latent.T, errors.square().sum(0)
