"""Integer neurons for any decays."""

from math import ceil, log2

import numpy as np
from msgspec.structs import replace

from pyrospike.common.arrays import Floats, Ints
from pyrospike.graph.spiking.neuron import MAX_LEAK_SHIFT, Decay, Neuron
from pyrospike.model.spiking.layer import FloatLayer

LEAST_BITS = 8  # coarser weights can be made up for, and a coarser decay cannot
_MOST_FRACTION = 8


def integer_neuron(layer: FloatLayer, threshold: Floats | Ints, steps: int, bits: int) -> Neuron:
    """The shortest decays and fewest fraction bits that keep a membrane as precise as `bits`."""
    given, allowed = layer.neurons, 0.5 ** max(bits, LEAST_BITS)
    in_turn = [given.beta] if given.alpha is None else [given.beta, given.alpha]
    beside = [given.adaptation.decay] if given.adaptation else []
    decays = np.array(in_turn + beside, float)
    memory = 1 / np.maximum(1 - decays, 1 / steps)  # in steps

    def close(shift: int) -> bool:
        error = np.abs(whole_decays(decays, shift) / (1 << shift) - decays)
        return bool((error * memory <= allowed).all())

    shift = next(filter(close, range(MAX_LEAK_SHIFT)), MAX_LEAK_SHIFT)
    leak = _decay(given.beta, shift)
    synapse = None if given.alpha is None else _decay(given.alpha, shift)
    neuron = Neuron(leak, shift, 0, given.reset, given.fire, given.reset_delay, synapse)
    shows_rounding = layer.readout != "spikes" or given.levels is not None or given.adaptation
    if shift == 0 or (neuron.exact and not shows_rounding):
        return neuron
    longest = np.max([memory[: len(in_turn)].prod(axis=0), memory[-1]], axis=0)
    drift = (longest / threshold).max()  # up to a unit at each step
    return replace(neuron, fraction=min(max(ceil(log2(drift / allowed)), 0), _MOST_FRACTION))


def whole_decays(factors: Floats, shift: int) -> Ints:
    return np.rint(factors * (1 << shift)).astype(np.int64)


def _decay(factors: Floats, shift: int) -> Decay:
    values: list[int] = whole_decays(factors, shift).tolist()
    return values[0] if len(set(values)) == 1 else tuple(values)
