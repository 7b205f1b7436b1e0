"""The equations of neurons that snnTorch lacks: equal to it where it has them, and by hand."""

from itertools import product

import numpy as np
import pytest
import torch
from snntorch.functional.quant import state_quant

from pyrospike.model.spiking import engine
from pyrospike.model.spiking.dynamics import Equations, nearest
from pyrospike.model.spiking.graph import INPUT, FloatGraph
from pyrospike.model.spiking.layer import Branch, FloatLayer, Pooling
from pyrospike.model.spiking.links import FloatJoin, FloatPool
from pyrospike.model.spiking.neurons import FloatAdaptation, FloatNeurons

ONE = np.ones(1)


def test_the_equations_equal_snntorch_for_every_neuron_that_it_has():
    rng = np.random.default_rng(0)
    currents = torch.tensor(rng.normal(0.5, 1.5, (12, 4, 3, 2, 1)))
    feedbacks = None, rng.normal(size=3), rng.normal(size=(3, 3))
    kinds = product(
        (None, np.full(3, 0.4)),
        ("subtract", "zero", "none"),
        (True, False),
        feedbacks,
        (None, np.linspace(-1, 3, 8)),
    )
    compared = 0
    for alpha, reset, delay, feedback, levels in kinds:
        neurons = FloatNeurons(
            np.ones(3), np.full(3, 0.8), alpha, reset, delay, feedback=feedback, levels=levels
        )
        if neurons.in_snntorch:
            equations = Equations(neurons, currents[0])
            ours = map(torch.stack, zip(*map(equations.step, currents), strict=True))
            torch.testing.assert_close(tuple(ours), engine.fire(neurons, currents, 12))
            compared += 1
    assert compared == 60


@pytest.mark.parametrize("uniform", [True, False])
def test_the_nearest_level_is_that_of_state_quant(uniform):
    snap, values = state_quant(4, uniform), torch.linspace(-2, 2, 4001)
    assert torch.equal(nearest(snap(values).unique(), values), snap(values))


@pytest.mark.parametrize(
    ("options", "currents", "spikes", "membranes"),
    [
        ({"drift": ONE, "start": -2 * ONE, "reset": "none"}, [0, 0, 0], [0, 0, 1], [0, 1, 1.5]),
        ({"reset": "subtract now", "floor": -ONE}, [3, 0, -4], [1, 0, 0], [2, 1, -1]),
        ({"reset": "zero", "reset_delay": False, "reset_to": -ONE}, [2, 1], [1, 0], [-1, 0.5]),
        ({"reset": "subtract now", "most_spikes": 3}, [2.5, 9], [2, 3], [0.5, 6.25]),
        ({"reset": "subtract now", "most_spikes": None, "fire": ">="}, [9], [9], [0]),
        ({"adaptation": FloatAdaptation(ONE / 2, 2 * ONE)}, [2, 3, 1], [1, 0, 1], [2, 3, 2.5]),
        ({"adaptation": FloatAdaptation(ONE, ONE, True, True)}, [2, 3], [1, 0], [2, 2]),
    ],
)
def test_neurons_that_snntorch_lacks(options, currents, spikes, membranes):
    given = torch.tensor(currents, dtype=torch.float64).view(-1, 1, 1, 1, 1)
    found = engine.fire(FloatNeurons(ONE, ONE / 2, **options), given, len(given))
    assert [each.flatten().tolist() for each in found] == [spikes, membranes]


def test_links_and_branches_reach_their_layer():
    passing, weight = FloatNeurons(ONE / 2, 0 * ONE, reset="none"), np.ones((1, 1, 1, 1))
    first = FloatLayer("first", weight, 0 * ONE, passing)
    last = FloatLayer(
        "last", weight, 0 * ONE, passing, source="both", branches=(Branch(INPUT, 10 * weight),)
    )
    widened = FloatPool("wide", ("first",), Pooling("max", (1, 2), (1, 1), ((0, 0), (1, 0))))
    links = FloatJoin("both", ("first", "wide"), "add"), widened
    graph = FloatGraph((1, 3, 1), 1, 1, (first, last), links=links)
    *_, found = engine.run_graph(graph, torch.tensor([1.0, 0, 0]).view(1, 1, 1, 1, 3))
    assert found.currents.flatten().tolist() == [12, 1, 0]
