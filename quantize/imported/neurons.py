"""Integer neurons for any decays."""

from math import ceil, log2

import numpy as np
from msgspec.structs import replace

from pyrospike.model.arrays import Floats, Ints
from pyrospike.model.imported.layer import FloatLayer
from pyrospike.quantize.spiking.layer import MAX_FRACTION, MAX_LEAK_SHIFT, Decay, Neuron

DECAY_ERROR = 0.005  # the most that a rounded decay may change a steady membrane, as a share
LEAK_ERROR = 0.005  # the same for rounding the leak, in thresholds


def integer_neuron(layer: FloatLayer, threshold: Ints, steps: int) -> Neuron:
    """The shortest decays, and the fewest fraction bits, that stay within those errors."""
    given = layer.neurons
    decays = np.array([given.beta] if given.alpha is None else [given.beta, given.alpha], float)
    memory = 1 / np.maximum(1 - decays, 1 / steps)  # in steps

    def close(shift: int) -> bool:
        error = np.abs(np.rint(decays * (1 << shift)) / (1 << shift) - decays)
        return bool((error * memory <= DECAY_ERROR).all())

    shift = next(filter(close, range(MAX_LEAK_SHIFT)), MAX_LEAK_SHIFT)
    leak, synapse = (*(_decay(each * (1 << shift)) for each in decays), None)[:2]
    assert leak is not None
    neuron = Neuron(leak, shift, 0, given.reset, given.fire, given.reset_delay, synapse)
    if shift == 0 or (neuron.exact and layer.readout == "spikes"):
        return neuron
    drift = (memory.prod(axis=0) / 2 / threshold).max()  # half a unit at each step
    return replace(neuron, fraction=min(max(ceil(log2(drift / LEAK_ERROR)), 0), MAX_FRACTION))


def _decay(scaled: Floats) -> Decay:
    values: list[int] = np.rint(scaled).astype(int).tolist()
    return values[0] if len(set(values)) == 1 else tuple(values)
