"""Integer arithmetic of the coupled-neuron layer."""

from pyrospike.model.arrays import Ints, Traces
from pyrospike.quantize.ccnn.layer import CcnnLayer


def run_ccnn(layer: CcnnLayer, codes: Ints, steps: int, traces: Traces) -> tuple[Ints, Ints]:
    """Scores [sample, class] and `Flag` bits [sample] for codes [sample, 1, feature, 1]."""
    raise NotImplementedError
