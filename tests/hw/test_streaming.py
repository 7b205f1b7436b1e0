"""Streaming cores, against the integer model on whole windows."""

import numpy as np
import pytest
from networks import random_codes, random_plan, write_design
from small_cores import codes_for, edited, failures
from streams import random_stream_network

from pyrospike.commands.build import plan
from pyrospike.common.errors import InputError
from pyrospike.graph import integer
from pyrospike.graph.hops import in_hops
from pyrospike.sim.bench.job import Job
from pyrospike.sim.bulk import BulkSimulator
from pyrospike.sim.regression import run_regression
from pyrospike.sim.soak import run_soak


def test_the_regression_passes(small_core, tmp_path):
    design = small_core("csnn-stream")
    hops = codes_for(design.network, design.network.hops_to_fill + 2)
    outcomes = run_regression(Job(design, hops, {}), tmp_path)
    assert {"gaps_in_the_input", "data_register"} < {each["test"] for each in outcomes}
    assert not failures(outcomes)


def test_the_soak_finds_a_core_that_forgets_a_bad_packet(small_core, tmp_path):
    design = small_core("csnn-stream")
    trusting = edited(design, tmp_path, "pyrospike_core.v", r"(assign good = ).*;", r"\g<1>1;")
    assert "result." in run_soak(trusting, 300)["failure"]


@pytest.mark.parametrize("seed", [3, 5])
def test_a_random_core_equals_the_integer_model_in_the_planned_time(seed, tmp_path):
    rng = np.random.default_rng(seed)
    whole = random_stream_network(rng)
    chosen = random_plan(in_hops(whole), rng)
    codes = random_codes(whole.input, 3, rng)
    run = BulkSimulator(write_design(chosen, tmp_path)).run_samples(codes)
    assert not run.mismatches(*integer.trace(whole, codes), whole.alarm)
    assert 0 < run.latency_cycles <= chosen.latency


def test_a_small_plan_keeps_up_with_the_sound_at_a_slow_clock():
    planned = plan("csnn", board="zybo-z7-10", goal="small", stream=True, clock_mhz=1)
    assert planned["stream"]["cycles_a_hop"] <= 160_000


def test_a_network_without_rows_of_time_is_refused():
    with pytest.raises(InputError, match="--stream needs"):
        plan("mlccnn", board="pynq-z2", stream=True)
