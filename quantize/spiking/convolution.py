"""Exact integer convolution, fast on a CPU. Arrays are [sample, row, column, step, channel]."""

from typing import Any

import numba
import numpy as np
from numpy.typing import NDArray

from pyrospike.model.arrays import Ints
from pyrospike.quantize.spiking.layer import SpikingLayer
from pyrospike.quantize.spiking.neurons import narrowest

_BLOCK = 4096  # values of one plane that stay in the first-level cache
_TAPS_A_PASS = 8


def convolve(layer: SpikingLayer, x: NDArray[Any], rows: int, columns: int) -> Ints:
    """The top left `rows` x `columns` of the currents. In memory each channel is one plane."""
    weights = layer.weights.reshape(len(layer.weights), -1)
    largest = max(int(x.max()), -int(x.min()), 1)
    reach = int((np.abs(weights).sum(axis=1) * largest + np.abs(layer.bias)).max())
    (down, across), (height, width) = layer.stride, layer.kernel
    tall, wide = rows + (height - 1) // down, columns + (width - 1) // across
    (top, _), (left, _) = layer.padding
    x = x[:, : max(tall * down - top, 0), : max(wide * across - left, 0)]
    samples, _, _, steps, channels = x.shape
    dtype = narrowest(max(reach, largest))
    padded = np.zeros((channels, samples, steps, tall * down, wide * across), dtype)
    inside = padded[..., top : top + x.shape[1], left : left + x.shape[2]]
    inside[...] = x.transpose(4, 0, 3, 1, 2)

    if rows == columns == 1:
        # BLAS is exact on integers while every partial sum fits the mantissa.
        exact = np.float32 if reach < 1 << 24 else np.float64
        taps = padded[..., :height, :width].transpose(3, 4, 0, 1, 2).astype(exact, order="C")
        sums = weights.astype(exact) @ taps.reshape(-1, samples * steps)
        planes = sums.astype(dtype) + layer.bias.astype(dtype)[:, np.newaxis]
        return planes.reshape(-1, samples, steps, 1, 1).transpose(1, 3, 4, 2, 0)

    # With each phase of the stride as a plane of its own, a tap is a shift of one flat array.
    phases = padded.reshape(channels, -1, tall, down, wide, across).transpose(3, 5, 0, 1, 2, 4)
    size = samples * steps * tall * wide
    row, column, channel = np.indices(layer.weights.shape[1:]).reshape(3, -1)
    plane = (row % down * across + column % across) * channels + channel
    offsets = plane * size + row // down * wide + column // across
    planes = np.empty((len(weights), size), dtype)
    used = size - (tall - rows) * wide - (wide - columns)
    _accumulate(
        phases.ravel(), offsets, weights.astype(dtype), layer.bias.astype(dtype), planes, used
    )
    maps = planes.reshape(-1, samples, steps, tall, wide)[..., :rows, :columns]
    return np.ascontiguousarray(maps).transpose(1, 3, 4, 2, 0)


@numba.njit(cache=True, nogil=True)
def _accumulate(x: Ints, offsets: Ints, weights: Ints, bias: Ints, planes: Ints, used: int) -> None:
    for channel in range(len(weights)):
        kept = np.flatnonzero(weights[channel])
        at = np.zeros(len(kept) + _TAPS_A_PASS, np.int64)
        w = np.zeros(len(at), weights.dtype)
        at[: len(kept)], w[: len(kept)] = offsets[kept], weights[channel][kept]
        for start in range(0, used, _BLOCK):
            out = planes[channel, start : min(start + _BLOCK, used)]
            out[:] = bias[channel]
            for k in range(0, len(kept), _TAPS_A_PASS):
                x0, x1, x2, x3 = (
                    x[start + at[k] :],
                    x[start + at[k + 1] :],
                    x[start + at[k + 2] :],
                    x[start + at[k + 3] :],
                )
                x4, x5, x6, x7 = (
                    x[start + at[k + 4] :],
                    x[start + at[k + 5] :],
                    x[start + at[k + 6] :],
                    x[start + at[k + 7] :],
                )
                w0, w1, w2, w3, w4, w5, w6, w7 = w[k : k + _TAPS_A_PASS]
                for i in range(len(out)):
                    first = w0 * x0[i] + w1 * x1[i] + w2 * x2[i] + w3 * x3[i]
                    out[i] += first + w4 * x4[i] + w5 * x5[i] + w6 * x6[i] + w7 * x7[i]
