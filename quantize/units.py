"""What a score is worth in the float model's own units."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyrospike.common.arrays import Floats
from pyrospike.graph.ccnn.layer import FRACTION, CcnnLayer
from pyrospike.graph.network import Network
from pyrospike.graph.spiking.general import NeuronsNode
from pyrospike.graph.spiking.layer import SpikingLayer
from pyrospike.model.imported.spec import ImportedSpec
from pyrospike.model.trained import FloatModel


@dataclass(frozen=True)
class OutputScale:
    """A value is offset + step * score. Both have one number for each output."""

    step: Floats
    offset: Floats

    @property
    def is_plain(self) -> bool:
        """Whether the scores are the values, as spike counts are."""
        return bool((self.step == 1).all() and not self.offset.any())

    def values(self, scores: NDArray[Any]) -> Floats:
        """[sample, step or 1, output] from scores [sample, word]."""
        by_output = scores.reshape(len(scores), -1, len(self.step))
        values: Floats = self.offset + self.step * by_output
        return values


def output_scale(model: FloatModel, network: Network | None) -> OutputScale:
    """Of the integer `network`'s scores, or without one, of the float layers'."""
    ones, outputs = np.ones(len(model.classes)), model.outputs
    unit = _unit(model, network) if network else 1
    return OutputScale(ones * outputs.gain * unit, ones * outputs.shift)


def _unit(model: FloatModel, network: Network) -> Floats | float:
    """A membrane's integer threshold stands for its float one."""
    last = network.whole.layers[-1]
    if isinstance(last, CcnnLayer):
        return 0.5**FRACTION
    if not isinstance(last, SpikingLayer | NeuronsNode) or last.readout == "spikes":
        return 1
    if not isinstance(model.spec, ImportedSpec):
        return 1
    threshold = model.spec.layers[-1].neurons.threshold.astype(float)
    units: Floats = threshold / last.neuron.fine_threshold(last.threshold)
    # All share one unit. Smaller thresholds were rounded in it, and the largest was not.
    return float(units[np.argmax(last.threshold)])
