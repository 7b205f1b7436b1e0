"""Layers that take all steps at once, for devices with room to spare."""

import numpy as np
from networks import lively_network, plan_with, random_codes, write_design
from small_cores import failures

from pyrospike.boards.device import SERIES_7
from pyrospike.boards.resources import Resources
from pyrospike.graph.inputs import InputFormat
from pyrospike.hw.plan.planner import candidates, choose
from pyrospike.hw.spiking.design import Choice, Unrolled
from pyrospike.sim.bench.job import Job
from pyrospike.sim.bulk import BulkSimulator
from pyrospike.sim.regression import run_regression

FORM, STEPS = InputFormat((12, 8, 1), 4, False, 1.0), 6
SHAPES = [(2, (2, 2), 3, {}), (2, (2, 2), 3, {"pool": (2, 2)}), (2, None, 5, {"tied": True})]
NETWORK = lively_network(np.random.default_rng(0), FORM, STEPS, SHAPES)
ROOMY = Resources(50_000, 100_000, 100, 0, 10_000)


def test_trains_odd_lanes_and_one_kernel_for_all_rows_give_the_same_spikes(tmp_path):
    choices = [
        Choice(Unrolled(2), keeps_trains=True),
        Choice(Unrolled(3), train_lanes=3),
        Choice(Unrolled(chains=False)),
    ]
    plan = plan_with(NETWORK, choices)
    design, codes = write_design(plan, tmp_path), random_codes(FORM, 5, np.random.default_rng(0))
    assert BulkSimulator(design).run(codes).latency_cycles == plan.latency
    outcomes = run_regression(Job(design, codes, {}), tmp_path / "log", only="gaps_and_stalls")
    assert outcomes and not failures(outcomes)


def test_the_planner_is_not_bound_by_a_cycle_for_each_row_and_step():
    fastest = choose(candidates(NETWORK, ROOMY, SERIES_7), ROOMY, "fast")
    assert fastest.designs["layer1"].steps_at_once == STEPS
    assert fastest.bottleneck.busy_cycles < 11 * STEPS
