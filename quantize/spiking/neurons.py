"""Integer arithmetic of the neurons. Arrays are [..., step, channel]."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyrospike.model.arrays import Ints
from pyrospike.quantize.spiking.layer import Neuron


def narrowest(size: int) -> np.dtype[Any]:
    """A type for values up to `size` either way. Narrow types fill more vector lanes."""
    return np.promote_types(np.min_scalar_type(-size - 1), np.int16)


def _dynamics(
    neuron: Neuron, threshold: Ints, currents: Ints, steps: int
) -> Iterator[tuple[NDArray[np.bool_], Ints]]:
    """Each step's spikes and membranes, as snnTorch returns them. The arrays are reused."""
    largest = max(int(currents.max()), -int(currents.min()))
    largest = largest * (1 if neuron.synapse is None else steps) + int(threshold.max()) + 1
    memory = min(steps, 1 / max(1 - neuron.beta.max(), 1e-9)) + 1
    scaled = int(largest * memory) * max(int(np.max(neuron.leak)), int(np.max(neuron.synapse or 1)))
    dtype = narrowest((scaled << neuron.fraction) + (1 << neuron.leak_shift))
    currents = currents.astype(dtype, copy=False)
    currents = currents << neuron.fraction if neuron.fraction else currents
    threshold = (threshold << neuron.fraction).astype(dtype)
    leak, above = (
        np.asarray(neuron.leak, dtype),
        np.greater if neuron.fire == ">" else np.greater_equal,
    )

    membrane = np.zeros_like(currents[..., 0, :])
    current, owed = np.zeros_like(membrane), np.zeros_like(membrane)
    fired = np.zeros_like(membrane, bool)
    for step in range(steps):
        arriving = currents[..., step % currents.shape[-2], :]
        if neuron.synapse is not None:
            current = current * np.asarray(neuron.synapse, dtype) + neuron.synapse_rounding
            arriving = current = (current >> neuron.leak_shift) + arriving
        if neuron.reset == "zero":
            membrane *= ~fired
        if neuron.leak != 1:
            membrane *= leak
        membrane += neuron.rounding
        membrane >>= neuron.leak_shift
        membrane += arriving
        if neuron.drops_input:
            membrane *= ~fired
        if neuron.subtracts_at_once:
            above(membrane - owed, threshold, out=fired)
            membrane -= fired * threshold
            np.multiply(above(membrane, threshold), threshold, out=owed)
        elif neuron.reset == "subtract":
            membrane -= np.multiply(fired, threshold, out=owed)
            above(membrane, threshold, out=fired)
        else:
            above(membrane, threshold, out=fired)
            if neuron.reset == "zero" and not neuron.reset_delay:
                membrane *= ~fired
        yield fired, membrane


def _for_each_step(currents: Ints, steps: int, dtype: type) -> NDArray[Any]:
    """Room for a value at each step, with each step of each channel in one piece."""
    *places, _, channels = currents.shape
    return np.moveaxis(np.empty((channels, steps, *places), dtype), (0, 1), (-1, -2))


def fire(neuron: Neuron, threshold: Ints, currents: Ints, steps: int) -> NDArray[np.uint8]:
    """Spikes. Currents with a single step are the same at every step."""
    spikes = _for_each_step(currents, steps, np.uint8)
    for step, (fired, _) in enumerate(_dynamics(neuron, threshold, currents, steps)):
        spikes[..., step, :] = fired.view(np.uint8)
    return spikes


def membranes(neuron: Neuron, threshold: Ints, currents: Ints, steps: int) -> Ints:
    values = _for_each_step(currents, steps, np.int64)
    for step, (_, membrane) in enumerate(_dynamics(neuron, threshold, currents, steps)):
        values[..., step, :] = membrane
    return values
