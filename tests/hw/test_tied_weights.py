"""A layer whose rows all have the same weights."""

import numpy as np
import pytest
from networks import lively_network, plan_with, random_codes, write_design
from small_cores import failures

from pyrospike.boards.catalog import load_board
from pyrospike.graph.inputs import InputFormat
from pyrospike.hw.plan.planner import candidates, choose
from pyrospike.hw.spiking.design import Choice, Folded
from pyrospike.sim.bench.job import Job
from pyrospike.sim.regression import run_regression

TIED = {"tied": True}
FORM = InputFormat((8, 5, 1), 8, True, 1.0)
SHAPES = [(2, (3, 2), 4, TIED), (4, None, 3, TIED), (2, None, 4, {})]
NETWORK = lively_network(np.random.default_rng(0), FORM, 3, SHAPES)
PLAIN, SUM_FIRST = Choice(Folded()), Choice(Folded(1, 2, 2), summed_rows=3)


def stored_weights(plan):
    return [plan.designs[layer.name].tables[0].values.size for layer in plan.network.layers]


@pytest.mark.parametrize("linear", [PLAIN, SUM_FIRST], ids=["row by row", "three at a time"])
def test_tied_weights_are_stored_once_and_give_the_same_spikes(linear, tmp_path):
    plan = plan_with(NETWORK, [PLAIN, linear, PLAIN])
    assert stored_weights(plan) == [2 * 2, 4 * 4 * 2, 2 * 4]
    codes = random_codes(FORM, 5, np.random.default_rng(0))
    job = Job(write_design(plan, tmp_path), codes, {})
    outcomes = run_regression(job, tmp_path / "log", only="back_to_back|gaps_and_stalls")
    assert len(outcomes) == 2 and not failures(outcomes)


def test_a_loadable_core_keeps_room_for_untied_weights():
    plan = plan_with(NETWORK, [PLAIN] * 3, loadable=True)
    assert stored_weights(plan) == [layer.weights.size for layer in NETWORK.layers]


def test_rows_that_differ_cannot_be_summed_first():
    with pytest.raises(ValueError, match="rows have the same weights"):
        plan_with(NETWORK, [PLAIN, PLAIN, SUM_FIRST])


def test_the_planner_sums_first_where_the_linear_layer_is_most_of_the_work():
    form = InputFormat((200, 8, 1), 1, False, 1.0, steps=4)
    shapes = [(64, None, 4, TIED), (2, None, 4, {})]
    network, board = lively_network(np.random.default_rng(0), form, 4, shapes), load_board("kv260")
    plan = choose(candidates(network, board.budget, board.fabric), board.budget, "fast", 10_000)
    assert plan.designs["layer0"].choice.summed_rows == 200
