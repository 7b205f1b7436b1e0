"""Rounding one layer's weights so that its currents change least on typical inputs.

Each weight's rounding error is made up for by the weights not yet rounded, as in GPTQ (Frantar et
al., 2022). Neighbouring inputs are much alike, which is what makes two bits enough.
"""

from dataclasses import dataclass, replace

import torch
from torch import Tensor
from torch.nn import functional

from pyrospike.quantize.spiking.options import Width

_CLIPPINGS = (1.15, 1.0, 0.88, 0.77, 0.67, 0.58, 0.5, 0.42)  # of a channel's largest weight
_DAMPING = 0.02  # of the inputs' mean variance; stands for the noise of spike timing
_MAX_THRESHOLD_PER_LEVEL = 100  # bounds the hardware's membranes and tables
_MAX_THRESHOLD = 1 << 34  # leaves a layer room for a bias of many thresholds


@dataclass(frozen=True)
class Rounded:
    whole: Tensor  # [channel, input]
    scale: Tensor  # [channel]: the integer that stands for a threshold


def top_level(bits: int) -> int:
    """Weights are symmetric: two bits hold -1, 0 and 1."""
    return (1 << bits - 1) - 1


@dataclass(frozen=True)
class Scales:
    """Which integer thresholds a layer may take. Each is its channel's scale."""

    largest_input: int = 1  # wide inputs have small weights, which need large thresholds
    shared: bool = False  # one for all channels
    fixed: Tensor | None = None
    octaves_of: Tensor | None = None  # each channel may take only this, times a power of two

    def candidates(self, weights: Tensor, bits: int) -> Tensor:
        """[clipping, channel], for weights [channel, input] in thresholds."""
        if self.fixed is not None:
            return self.fixed[None]
        size = weights.abs().amax(1)
        clips = torch.tensor(_CLIPPINGS)[:, None] * (size.max() if self.shared else size)
        wanted = (top_level(bits) / clips).round()
        # A channel with next to no weights gets no more than twice the usual one's scale.
        usual = _MAX_THRESHOLD_PER_LEVEL * top_level(max(bits, 5))
        largest = min(max(usual, 2 * wanted[1].median().item()), usual * self.largest_input)
        thresholds = wanted.clamp(1, min(largest, _MAX_THRESHOLD))
        thresholds = thresholds.double().expand(-1, len(weights))
        if self.octaves_of is None:
            return thresholds
        return self.octaves_of * (thresholds / self.octaves_of).log2().round().exp2()

    def fixed_for(self, weights: Tensor, bits: int) -> "Scales":
        """Those that suit plain rounding best, for a layer that is then rounded in parts."""
        options, top = self.candidates(weights, bits), top_level(bits)
        rounded = ((weights * each).round().clamp(-top, top) / each for each in options[..., None])
        errors = torch.stack([(each - weights).square().sum(1) for each in rounded])
        return replace(self, fixed=options[self.best(errors)])

    def best(self, errors: Tensor) -> tuple[Tensor, Tensor]:
        """The index into [clipping, channel] of each channel's choice."""
        judged = errors.sum(1, keepdim=True).expand_as(errors) if self.shared else errors
        return judged.argmin(0), torch.arange(errors.shape[1])


def round_layer(
    weights: Tensor, inputs: Tensor, currents: Tensor, width: Width, scales: Scales
) -> Rounded:
    """Integers that, with a whole bias, turn `inputs` [example, input] into `currents` [example,
    channel]. The currents and the trained `weights` [channel, input] are in thresholds."""
    # The bias weighs a first input of 1. At a small scale it is coarse, and is made up for too.
    rows = functional.pad(inputs - inputs.mean().round(), (1, 0), value=1)
    # The fewer the examples, the more the trained weights are trusted over them.
    trust = (
        _DAMPING * inputs.var(0, correction=0).mean()
        + rows[:, 1:].square().mean() / len(rows)
        + 1e-9
    )
    ridge = functional.pad(trust.expand(inputs.shape[1]), (1, 0))
    factor = torch.linalg.cholesky(rows.T @ rows / len(rows) + ridge.diag())
    # First undo what the layers before have changed, staying close to the trained weights.
    targets = currents.T @ rows / len(rows) + functional.pad(trust * weights, (1, 0))
    wanted = torch.cholesky_solve(targets.T, factor).T
    spread = torch.linalg.cholesky(torch.cholesky_inverse(factor), upper=True)

    size = wanted[:, 1:].abs()
    kept = size.argsort(1).argsort(1) >= width.prune * size.shape[1]
    kept &= weights != 0  # as after pruning, dilation or grouping
    limit = kept.double() * top_level(width.bits)
    # Every clipping is tried at once, as further channels.
    thresholds = scales.candidates(size, width.bits)
    scaled = (wanted * thresholds[..., None]).flatten(0, 1)
    limits = functional.pad(limit, (1, 0), value=torch.inf).repeat(len(thresholds), 1)
    whole, error = _round_in_turn(scaled, spread, limits)
    best = scales.best(error.view_as(thresholds) / thresholds.square())
    return Rounded(torch.unflatten(whole, 0, thresholds.shape)[best][:, 1:], thresholds[best])


def _round_in_turn(weights: Tensor, spread: Tensor, limits: Tensor) -> tuple[Tensor, Tensor]:
    """The integers, and each row's mean squared error of current."""
    latent, limits = weights.T.contiguous(), limits.T
    errors = torch.zeros_like(latent)
    block = 64
    for start in range(0, len(latent), block):
        latent[start : start + block] -= spread[:start, start : start + block].T @ errors[:start]
        for at in range(start, min(start + block, len(latent))):
            latent[at] -= spread[start:at, at] @ errors[start:at]
            rounded = latent[at].round().clamp(-limits[at], limits[at])
            errors[at] = (latent[at] - rounded) / spread[at, at]
            latent[at] = rounded
    return latent.T, errors.square().sum(0)
