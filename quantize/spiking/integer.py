"""Integer arithmetic of spiking layers. Arrays are [sample, row, column, step, channel]."""

from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from pyrospike.model.arrays import Ints, Traces
from pyrospike.quantize.spiking.layer import Neuron, SpikingLayer


def convolve(layer: SpikingLayer, x: NDArray[Any]) -> Ints:
    # BLAS is exact on integers while every partial sum fits the mantissa.
    reach = np.abs(layer.weights).sum(axis=(1, 2, 3)).max() * max(int(x.max()), -int(x.min()))
    exact = np.float32 if reach < 1 << 24 else np.float64
    windows = sliding_window_view(x, layer.kernel, axis=(1, 2)).transpose(0, 1, 2, 3, 5, 6, 4)
    weights = layer.weights.reshape(len(layer.weights), -1).T.astype(exact)
    sums = windows.astype(exact, order="C").reshape(-1, len(weights)) @ weights
    currents: Ints = sums.astype(np.int64).reshape(*windows.shape[:4], -1) + layer.bias
    return currents


def fire(neuron: Neuron, threshold: Ints, currents: Ints, steps: int) -> NDArray[np.uint8]:
    """Spikes for currents [..., step, channel]; a single step stands for a constant current."""
    shape = (*currents.shape[:-2], steps, currents.shape[-1])
    currents = np.broadcast_to(currents << neuron.fraction, shape)
    threshold = threshold << neuron.fraction
    spikes = np.empty(shape, np.uint8)
    membrane = np.zeros_like(currents[..., 0, :])
    fired = np.zeros(membrane.shape, bool)
    for step in range(steps):
        kept = (membrane * neuron.leak + neuron.rounding) >> neuron.leak_shift
        kept -= fired * (threshold if neuron.reset == "subtract" else kept)
        membrane = kept + currents[..., step, :]
        fired = membrane > threshold if neuron.fire == ">" else membrane >= threshold
        spikes[..., step, :] = fired
    return spikes


def max_pool(x: NDArray[Any], size: tuple[int, int]) -> NDArray[Any]:
    samples, rows, columns, *rest = x.shape
    blocks = x.reshape(samples, rows // size[0], size[0], columns // size[1], size[1], *rest)
    pooled: NDArray[Any] = blocks.max(axis=(2, 4))
    return pooled


def run_spiking(layer: SpikingLayer, x: NDArray[Any], steps: int, traces: Traces) -> NDArray[Any]:
    """The layer's output for an input cut to its live shape."""
    currents = traces[f"{layer.name}.currents"] = convolve(layer, x)
    if layer.pool_currents:
        currents = max_pool(currents, layer.pool)
    spikes = traces[f"{layer.name}.spikes"] = fire(layer.neuron, layer.threshold, currents, steps)
    output = spikes if layer.pool_currents else max_pool(spikes, layer.pool)
    traces[f"{layer.name}.output"] = output
    return output
