"""The integer model: what the hardware must equal, bit for bit."""

import os
from concurrent.futures import ThreadPoolExecutor
from math import prod

from pyrospike.model.arrays import Ints, Traces
from pyrospike.quantize.ccnn.integer import run_ccnn
from pyrospike.quantize.ccnn.layer import CcnnLayer
from pyrospike.quantize.decision import Results, decide, read_out
from pyrospike.quantize.network import Network
from pyrospike.quantize.spiking.integer import run_spiking


def batch_size(network: Network) -> int:
    """How many samples to trace at once, so that their traces stay small."""
    return max(1, (1 << 20) // (max(map(prod, network.shapes())) * network.steps))


def trace(network: Network, codes: Ints, margin: int = 0) -> tuple[Results, Traces]:
    """Results and every layer's live values for codes as `InputFormat` shapes them."""
    traces: Traces = {}
    (rows, columns, _), *outputs = network.live_shapes()
    x = network.input.applied(codes, network.steps)[:, :rows, :columns]
    for layer, output in zip(network.layers, outputs, strict=True):
        if isinstance(layer, CcnnLayer):
            scores, flags = run_ccnn(layer, codes, network.steps, traces)
            return decide(scores, flags, network.alarm, margin), traces
        x = run_spiking(layer, x, output, network.steps, traces)
        readout = layer.readout
    return decide(*read_out(x[:, 0, 0], readout), network.alarm, margin), traces


def run(network: Network, codes: Ints, margin: int = 0) -> Results:
    """Results for any number of samples."""
    size = batch_size(network)
    batches = (codes[at : at + size] for at in range(0, len(codes), size))
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return Results.joined(list(pool.map(lambda b: trace(network, b, margin)[0], batches)))
