"""Cores that take a sequence a step at a time, and the integer model's state."""

import numpy as np
import pytest
from msgspec import structs
from networks import random_codes
from sequences import check_sequence, tight_limits

from pyrospike.graph import integer
from pyrospike.graph.decision import Flag
from pyrospike.graph.inputs import InputFormat
from pyrospike.graph.network import Network
from pyrospike.graph.node import StreamState
from pyrospike.graph.spiking.general import NeuronsNode, currents_layer
from pyrospike.graph.spiking.layer import SpikingLayer
from pyrospike.graph.spiking.neuron import Neuron
from pyrospike.graph.steps import in_steps
from pyrospike.model.spiking.layer import NO_PADDING

STEPS = 4


def recurrent_map():
    """Its first neurons feed back at each position, and never leak. One channel only sinks."""
    rng = np.random.default_rng(0)
    weights, feedback = rng.integers(-3, 4, (3, 2, 2, 1)), rng.integers(-4, 5, (3, 3))
    weights[0], feedback[0] = -3, 0
    last = rng.integers(-3, 5, (2, 2, 3, 3)), np.full(2, 6), np.full(2, 9)
    layers = (
        currents_layer("sums", weights, np.array([-2, 3, 4]), (1, 1), NO_PADDING),
        NeuronsNode("loop", np.full(3, 12), Neuron(1, 0), feedback=feedback),
        SpikingLayer("last", *last),
    )
    return Network(InputFormat((3, 4, 1), 2, False, 1.0, steps=STEPS), STEPS, layers, 2, 0)


def integrator(leak, readout="last membrane"):
    ones = np.ones(2, np.int64)
    neuron = Neuron(leak, 1, reset="none")
    layer = SpikingLayer("sum", ones.reshape(2, 1, 1, 1), 0 * ones, ones, neuron, readout=readout)
    return Network(InputFormat((1, 1, 1), 8, True, 1.0, steps=STEPS), STEPS, (layer,), 2, 0)


def test_a_state_carries_a_sequence_from_one_run_to_the_next():
    network = recurrent_map()
    long = structs.replace(network, steps=30, input=structs.replace(network.input, steps=30))
    codes, stream = random_codes(long.input, 1, np.random.default_rng(0)), in_steps(network)
    state, pieces = StreamState(), np.split(stream.packets_of(codes), [1, 12])
    *_, last = (integer.run(stream, piece, state=state) for piece in pieces)
    assert last.scores[-1].tolist() == integer.run(long, codes).scores[0].tolist()
    assert last.scores[-1].all() and not last.flags.any()


@pytest.mark.parametrize("code", [100, -100])
def test_a_membrane_without_a_bound_saturates_and_stays_flagged(code):
    with tight_limits():
        stream = in_steps(integrator(leak=2))
    state, codes = StreamState(), np.full((12, 1, 1, 1), code)
    found = integer.run(stream, codes, state=state)
    limit = 1023 if code > 0 else -1024
    assert found.scores[:, 0].tolist() == [*range(code, 12 * code, code), limit + code]
    assert found.flags.tolist() == [0] * 10 + [Flag.SATURATED] * 2
    assert integer.run(stream, -codes[:3], state=state).flags.tolist() == [Flag.SATURATED] * 3


def test_a_membrane_that_leaks_never_saturates_but_its_total_does():
    codes = np.full((300, 1, 1, 1), 127)
    with tight_limits():
        last, total = (in_steps(integrator(1, each)) for each in ("last membrane", "membrane sum"))
    assert not integer.run(last, codes).flags.any()
    found = integer.run(total, codes)
    assert found.scores[-1, 0] == (1 << 15) - 1 and found.flags[-1] == Flag.SATURATED


@pytest.mark.parametrize("network", [recurrent_map(), integrator(1, "membrane sum")])
def test_the_verilog_flags_the_same_step(network, tmp_path):
    assert check_sequence(network, np.random.default_rng(1), tmp_path) > STEPS
