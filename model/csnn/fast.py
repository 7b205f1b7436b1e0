"""The twin's convolutions, arranged for speed. With so few channels, PyTorch's own are slow."""

from functools import cache
from math import gcd
from typing import Any

import numba
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from pyrospike.model.csnn.layers import Layer


@cache
def fast_type(device: torch.device) -> torch.dtype:
    """bfloat16 on a CPU that has instructions for it."""
    native = device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()
    return torch.bfloat16 if native else torch.float32


def pooled_convolution(x: Tensor, weight: Tensor) -> Tensor:
    """Convolution and 2 x 2 max-pooling, for an odd kernel and an input of even sides.

    The four places of a pool become channels, in the input and in the output.
    """
    places = [(row, column) for row in (0, 1) for column in (0, 1)]
    shifted = [functional.pad(weight, (at, 1 - at, row, 1 - row)) for row, at in places]
    x, weight = (each.to(fast_type(x.device)) for each in (x, torch.cat(shifted)))
    x, weight = (functional.pixel_unshuffle(each.contiguous(), 2) for each in (x, weight))
    currents = torch.unflatten(functional.conv2d(x, weight), 1, (len(places), -1))
    largest: Tensor = _Largest.apply(currents)  # type: ignore[no-untyped-call]
    return largest


class _Largest(torch.autograd.Function):
    """`amax` over the second dimension. Equal winners each take the whole gradient."""

    @staticmethod
    def forward(ctx: Any, values: Tensor) -> Tensor:
        largest = values.amax(1)
        ctx.save_for_backward(values, largest)
        return largest

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> Tensor:
        values, largest = ctx.saved_tensors
        won = torch.eq(values, largest[:, None], out=torch.empty_like(values))
        return won.mul_(gradients[0][:, None])


@torch.no_grad()
def fast_spikes(layer: Layer, x: Tensor) -> Tensor:
    """`layer(x)`, which is in bytes where a CPU pools a convolution's spikes.

    Ternary weights give exact currents. Others are rounded to `fast_type`, unless `x` is constant.
    """
    if not x.is_cpu or layer.pool == 1 or layer.pool_currents:
        return layer(x.float())
    spec, dtype = layer.neurons.spec, fast_type(x.device) if len(x) > 1 else torch.float32
    unit = layer.weight.abs().amax((1, 2, 3)).clamp(min=1e-30)
    weight = (layer.weight / unit[:, None, None, None]).to(dtype)
    weight = weight.contiguous(memory_format=torch.channels_last)
    rows, columns = (x.shape[at] - weight.shape[at] + 1 for at in (-2, -1))
    units, biases = unit.repeat(columns).numpy(), layer.bias.repeat(columns).numpy()
    threshold = np.float32(spec.threshold)
    level = threshold if spec.fire == ">" else np.nextafter(threshold, np.float32(0))
    constants = np.float32(spec.beta), threshold, level, spec.reset == "zero"
    spikes = np.zeros((x.shape[1], spec.steps, rows // 2, len(units)), np.uint8)
    for at, clip in enumerate(x.unbind(1)):  # one clip's maps stay in the cache
        sums = functional.conv2d(clip.to(dtype), weight).float().permute(0, 2, 3, 1)
        _fire_rows(sums.contiguous().flatten(2).numpy(), units, biases, *constants, spikes[at])
    words = spikes.reshape(*spikes.shape[:3], columns, -1).view(f"u{gcd(len(weight), 8)}")
    pooled = (words[..., :-1:2, :] | words[..., 1::2, :]).view(np.uint8)
    return torch.from_numpy(pooled).permute(1, 0, 4, 2, 3)


@numba.njit(cache=True)
def _fire_rows(
    sums: Any, unit: Any, bias: Any, beta: Any, threshold: Any, level: Any, zeroes: bool, out: Any
) -> None:
    """`Neurons.run` on `sums` [step, row, column and channel], with each two rows pooled."""
    nothing, membrane = np.float32(0), np.empty_like(unit)
    kept = nothing if zeroes else beta
    owed = nothing if zeroes else threshold
    for row in range(2 * out.shape[1]):
        membrane[:] = nothing
        for step in range(len(out)):
            inputs, spikes = sums[step % len(sums), row], out[step, row // 2]
            for i in range(len(membrane)):
                before = membrane[i]
                left = kept * before - owed if before > level else beta * before
                membrane[i] = left + (inputs[i] * unit[i] + bias[i])
                spikes[i] |= membrane[i] > level
