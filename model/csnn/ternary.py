"""Weights of -1, 0 and 1, which cost the hardware least, learnt so that quantizing keeps them."""

from dataclasses import replace

import torch
from torch import Tensor

from pyrospike.model.csnn.layers import Layer

_ZEROS = 0.7  # of each channel's weights; a zero needs no logic
_MOST_UNITS = 1000  # in a threshold, for a channel with next to no weights
# In units. A membrane often equals its threshold, and rounding errors must not decide the spike.
_TIE_BREAK = 0.001


def ternary(weight: Tensor) -> Tensor:
    """Each channel's largest weights at their mean size. The gradient passes straight through."""
    sizes = weight.detach().abs().flatten(1)
    kept = sizes >= sizes.quantile(_ZEROS, 1, keepdim=True)
    unit = (sizes * kept).sum(1, keepdim=True) / kept.sum(1, keepdim=True)
    rounded = (unit * kept).view(weight.shape) * weight.detach().sign()
    return rounded + (weight - weight.detach())


def is_ternary(weight: Tensor) -> bool:
    sizes = weight.detach().abs().flatten(1)
    return bool(((sizes == 0) | (sizes == sizes.amax(1, keepdim=True))).all())


def in_whole_units(layer: Layer, usual: Tensor) -> Layer:
    """The nearest layer whose thresholds and biases are whole multiples of its ternary weights.

    `usual` is the mean current that each channel's weights give, which the bias keeps.
    """
    spec = layer.neurons.spec
    size = layer.weight.abs().amax((1, 2, 3)).clamp(min=1e-12)
    unit = spec.threshold / (spec.threshold / size).round().clamp(1, _MOST_UNITS)
    bias = ((layer.bias + usual * (1 - unit / size)) / unit).round()
    bias += -_TIE_BREAK if spec.fire == ">" else _TIE_BREAK
    weight = torch.sign(layer.weight) * unit[:, None, None, None]
    return replace(layer, weight=weight, bias=bias * unit)
