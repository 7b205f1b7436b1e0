"""The integer model: what the hardware must equal, bit for bit."""

import numpy as np

from pyrospike.model.arrays import Ints, Traces
from pyrospike.quantize.ccnn.integer import run_ccnn
from pyrospike.quantize.ccnn.layer import CcnnLayer
from pyrospike.quantize.decision import Results, decide, silence_flags
from pyrospike.quantize.network import Network
from pyrospike.quantize.spiking.integer import run_spiking


def batch_size(network: Network) -> int:
    """How many samples to trace at once, so that their traces stay small."""
    rows, columns, _ = network.input.shape
    return max(1, (1 << 18) // (rows * columns * network.steps))


def trace(network: Network, codes: Ints, margin: int = 0) -> tuple[Results, Traces]:
    """Results and every layer's live values for codes [sample, row, column, channel]."""
    traces: Traces = {}
    rows, columns, _ = network.live_shapes()[0]
    x = codes[:, :rows, :columns, np.newaxis]
    for layer in network.layers:
        if isinstance(layer, CcnnLayer):
            scores, flags = run_ccnn(layer, codes, network.steps, traces)
            return decide(scores, flags, network.alarm, margin), traces
        x = run_spiking(layer, x, network.steps, traces)
    counts = x[:, 0, 0].sum(axis=1, dtype=np.int64)
    return decide(counts, silence_flags(counts), network.alarm, margin), traces


def run(network: Network, codes: Ints, margin: int = 0) -> Results:
    """Results for any number of samples."""
    size = batch_size(network)
    batches = (codes[at : at + size] for at in range(0, len(codes), size))
    return Results.joined([trace(network, batch, margin)[0] for batch in batches])
