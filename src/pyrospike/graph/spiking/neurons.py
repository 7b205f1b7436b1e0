"""Integer arithmetic of the neurons. Arrays are [sample, row, column, step, channel]."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyrospike.common.arrays import Ints
from pyrospike.graph.spiking.lanes import (
    AXIS_ORDER,
    BLOCK,
    MEMORY_ORDER,
    add,
    ashr,
    compiled,
    mul,
    narrowest,
    numba_is_loaded,
    sub,
)
from pyrospike.graph.spiking.neuron import Neuron

_WORTH_COMPILING = 2000  # steps of neurons; fewer are done before Numba has loaded


def fire(neuron: Neuron, threshold: Ints, currents: Ints, steps: int) -> NDArray[np.uint8]:
    """Spikes. Currents with a single step are the same at every step."""
    return _run(neuron, threshold, currents, steps, keep_membranes=False)


def membranes(neuron: Neuron, threshold: Ints, currents: Ints, steps: int) -> Ints:
    """The membranes after each step, as snnTorch returns them."""
    return _run(neuron, threshold, currents, steps, keep_membranes=True)


def _run(
    neuron: Neuron, threshold: Ints, currents: Ints, steps: int, *, keep_membranes: bool
) -> NDArray[Any]:
    planes = currents.transpose(MEMORY_ORDER)
    largest = max(int(planes.max()), -int(planes.min())) + neuron.spare_units
    largest = largest * (1 if neuron.synapse is None else steps) + int(threshold.max()) + 1
    leak, synapse = (np.array(each or 0).max().item() for each in (neuron.leak, neuron.synapse))
    memory = min(steps, 1 / max(1 - leak / (1 << neuron.leak_shift), 1e-9)) + 1
    decay = max(1, leak, synapse)
    reach = (int(largest * memory) * decay << neuron.fraction) + (1 << neuron.leak_shift)
    dtype = np.promote_types(narrowest(reach), np.int16)

    flat = np.ascontiguousarray(planes, dtype).reshape(*planes.shape[:2], -1)
    flat = flat << neuron.fraction if neuron.fraction else flat
    if neuron.bias_fraction:
        flat = flat + np.array(neuron.bias_fraction, dtype)[:, np.newaxis, np.newaxis]
    theta = neuron.fine_threshold(threshold)
    settings = (
        theta,
        theta - 1 if neuron.fire == ">=" else theta,
        theta if neuron.reset == "subtract" and neuron.reset_delay else 0,
        neuron.leak,
        -1 if neuron.synapse is None else neuron.synapse,
        neuron.leak_shift,
        neuron.rounding,
        neuron.synapse_rounding,
    )
    by_channel = np.empty((len(flat), len(settings)), dtype)
    for at, values in enumerate(settings):
        by_channel[:, at] = values
    spikes = np.empty((len(flat), steps, flat.shape[2]), np.uint8)
    kept = np.empty(spikes.shape if keep_membranes else (0, 0, 0), np.int64)
    empties = neuron.reset == "zero" and not neuron.reset_delay
    kind = neuron.reset == "zero", empties, neuron.drops_input, neuron.subtracts_at_once
    worth_it = spikes.size > _WORTH_COMPILING or numba_is_loaded()
    kernel = compiled(_step_all) if worth_it else _step_all
    kernel(flat, by_channel, kind, spikes, kept)
    result = (kept if keep_membranes else spikes).reshape(len(flat), steps, *planes.shape[2:])
    return result.transpose(AXIS_ORDER)


def _step_all(
    currents: Any, constants: Any, kind: tuple[bool, bool, bool, bool], spikes: Any, kept: Any
) -> None:
    """Each loop over a block vectorises."""
    zeroes, empties, drops_input, subtracts_at_once = kind
    size = currents.shape[2]
    for channel in range(len(currents)):
        theta, level, owed, leak, synapse, shift, rounding, nearest = constants[channel]
        for start in range(0, size, BLOCK):
            end = min(start + BLOCK, size)
            membrane = np.zeros(end - start, currents.dtype)
            filtered = np.zeros_like(membrane)
            before = np.zeros(end - start, np.uint8)
            for step in range(spikes.shape[1]):
                current = currents[channel, step % currents.shape[1], start:end]
                fired = spikes[channel, step, start:end]
                if synapse >= 0:
                    for i in range(len(fired)):
                        filtered[i] = ((filtered[i] * synapse + nearest) >> shift) + current[i]
                    current = filtered
                if zeroes:
                    for i in range(len(fired)):
                        membrane[i] = 0 if before[i] else membrane[i]
                for i in range(len(fired)):
                    leaked = ashr(add(mul(membrane[i], leak), rounding), shift)
                    value = sub(add(leaked, current[i]), mul(owed, before[i]))
                    membrane[i], fired[i] = value, value > level
                if drops_input:
                    for i in range(len(fired)):
                        if before[i]:
                            membrane[i], fired[i] = 0, 0
                if subtracts_at_once:
                    for i in range(len(fired)):
                        fired[i] = membrane[i] - theta * before[i] > level
                        membrane[i] -= theta * fired[i]
                        before[i] = membrane[i] > level
                else:
                    before = fired
                if len(kept):
                    for i in range(len(fired)):
                        kept[channel, step, start + i] = 0 if empties and fired[i] else membrane[i]
