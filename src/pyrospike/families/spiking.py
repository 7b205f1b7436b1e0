"""What `quantize` reports of any spiking network."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyrospike.data.samples import Samples
from pyrospike.families.answers import Answers
from pyrospike.graph import integer
from pyrospike.graph.decision import Results
from pyrospike.graph.network import Network
from pyrospike.graph.spiking.layer import signed_bits
from pyrospike.model.trained import FloatModel
from pyrospike.results import Quantization


def share(truths: NDArray[Any]) -> float:
    return round(float(np.mean(truths)), 4)


def describe(network: Network) -> Quantization:
    return {
        "method": "post-training quantization",
        "bits": {name: signed_bits(weights) for name, weights in network.weights.items()},
        "zeros": {name: share(weights == 0) for name, weights in network.weights.items()},
        "snntorch_exact": network.equals_snntorch,
    }


def compare(model: FloatModel, network: Network, floats: Results, held: Samples) -> Quantization:
    floating = Answers.of(model, None, floats)
    quantized = Answers.of(model, network, integer.run(network, network.input.encode(held.x)))
    summary: Quantization = {}
    if not quantized.decides:
        if held.y is not None:
            summary["float_error"] = floating.errors(held.y)
            summary["integer_error"] = quantized.errors(held.y)
        summary["against_float"] = quantized.errors(floating.values)
        return summary
    if held.y is not None:
        summary["float_accuracy"] = round(floating.accuracy(held.y), 4)
        summary["integer_accuracy"] = round(quantized.accuracy(held.y), 4)
    summary["agreement"] = share(floating.labels == quantized.labels)
    return summary
