"""The streaming model equals the integer model on each window."""

import numpy as np
import pytest
from networks import random_codes
from streams import random_stream_graph, random_stream_network

from pyrospike.bundled import model_path
from pyrospike.graph import integer
from pyrospike.graph.decision import Flag
from pyrospike.graph.hops import in_hops
from pyrospike.graph.node import StreamState
from pyrospike.modelfile import load_model, network_hash


def test_the_bundled_csnn_hops_by_eight_frames():
    whole = load_model(model_path("csnn")).integer
    network = in_hops(whole)
    assert (network.hop, network.reach, network.hops_to_fill) == (8, 244, 31)
    assert [vertex.kept for vertex in network.vertices] == [4, 4, 4, 26, 0, 0]
    assert network_hash(network) == network_hash(whole)


@pytest.mark.parametrize("draw", [random_stream_network, random_stream_graph])
@pytest.mark.parametrize("seed", range(20))
def test_each_hop_gives_the_result_of_its_window(draw, seed):
    rng = np.random.default_rng(seed)
    whole = draw(rng)
    network = in_hops(whole)
    fill, rows = network.hops_to_fill, whole.input.shape[0]
    hops = random_codes(network.input, fill + 5, rng)
    state, cut = StreamState(), rng.integers(1, len(hops))
    first, second = (integer.run(network, part, state=state) for part in np.split(hops, [cut]))
    got = first.joined([first, second])
    assert (got.flags[: fill - 1] == Flag.NOT_FILLED).all()
    assert (got.labels[: fill - 1] == whole.alarm).all() and not got.scores[: fill - 1].any()

    stream = np.concatenate([*hops, *random_codes(whole.input, 1, rng)])
    starts = np.arange(fill, len(hops) + 1) * network.hop - network.reach
    expected = integer.run(whole, stream[starts[:, np.newaxis] + np.arange(rows)])
    assert np.array_equal(got.scores[fill - 1 :], expected.scores)
    assert np.array_equal(got.flags[fill - 1 :], expected.flags)

    samples = random_codes(whole.input, 2, rng)
    traces = network.traces_of_samples(integer.trace(network, network.packets_of(samples))[1])
    for name, values in integer.trace(whole, samples)[1].items():
        assert not np.ma.is_masked(traces[name]) and np.array_equal(traces[name], values), name
