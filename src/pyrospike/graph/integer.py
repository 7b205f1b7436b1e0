"""The integer model: what the hardware must equal, bit for bit."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from pyrospike.common.arrays import Ints, Traces
from pyrospike.common.threads import one_blas_thread
from pyrospike.graph.decision import Results, decide
from pyrospike.graph.network import INPUT, Network
from pyrospike.graph.node import Record, StreamState

_MOST_AT_ONCE = 1024  # samples; the values of more leave the cache, however small the network


def batch_size(network: Network) -> int:
    """How many samples to trace at once, so that their traces stay small."""
    return max(1, (1 << 20) // network.largest_map)


def _tracer(
    network: Network, margin: int, state: StreamState, *, keep: bool
) -> Callable[[Ints], tuple[Results, Traces]]:
    """Does once whatever does not depend on the samples. Traces that it does not `keep` leave their
    memory to the next layer."""
    runners = [(vertex, network.runner(vertex)) for vertex in network.vertices]
    form = network.input

    def traced(codes: Ints) -> tuple[Results, Traces]:
        values = {INPUT: codes.reshape(-1, *form.shape[:2], form.steps, form.shape[2])}
        record = Record(flags=np.zeros(len(values[INPUT]), np.int64), state=state)
        for vertex, run_node in runners:
            values[vertex.name] = run_node([values[name] for name in vertex.inputs], record)
            if not keep:
                record.traces.clear()
        state.hops += len(record.flags)
        scores = values[vertex.name][:, 0, 0].reshape(len(record.flags), -1)
        return decide(scores, record.flags, network.alarm, margin), record.traces

    return traced


def trace(
    network: Network, codes: Ints, margin: int = 0, state: StreamState | None = None
) -> tuple[Results, Traces]:
    """Results and every layer's live values for codes as `InputFormat` shapes them.

    A streaming network takes them as the hops that follow `state`, and moves that on. Values that
    depend on rows from before the stream's start are masked.
    """
    return _tracer(network, margin, state or StreamState(), keep=True)(codes)


def run(
    network: Network, codes: Ints, margin: int = 0, state: StreamState | None = None
) -> Results:
    """The results of `trace`, for any number of samples."""
    size = min(2 * batch_size(network), _MOST_AT_ONCE)
    traced = _tracer(network, margin, state or StreamState(), keep=False)
    batches = (codes[at : at + size] for at in range(0, len(codes), size))
    threads = 1 if network.streaming else os.cpu_count()
    with one_blas_thread(), ThreadPoolExecutor(threads) as pool:
        if len(codes) <= size:
            return traced(codes)[0]
        return Results.joined(list(pool.map(lambda batch: traced(batch)[0], batches)))
