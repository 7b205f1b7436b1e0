"""Seeded synthetic networks as cores that take a step at a time, with limits that they meet."""

from unittest.mock import patch

import numpy as np
from graphs import QUICK_LUTS, random_graph
from msgspec import structs
from networks import random_codes, random_plan, write_design

from pyrospike.graph import integer, steps
from pyrospike.graph.decision import Flag
from pyrospike.sim.bulk import BulkSimulator

LENGTH = 300  # steps; enough to wrap the count of them


def random_sequence_model(rng):
    while (network := random_graph(rng)).input.steps == 1:
        pass
    return network


def tight_limits():
    return patch.multiple(steps, HORIZON=1, TOTAL_BITS=16)


def check_sequence(network, rng, folder):
    """Whole samples and a long stream, through the Verilog. Returns the first saturated step."""
    with tight_limits():
        stream = steps.in_steps(network)
        plans = [random_plan(stream, rng) for _ in range(8)]
        quick = (plan for plan in plans if plan.resources.lut < QUICK_LUTS)
        design = write_design(next(quick, min(plans, key=lambda plan: plan.area)), folder)
    simulator, samples = BulkSimulator(design), random_codes(network.input, 3, rng)
    run = simulator.run_samples(samples)
    assert not run.mismatches(*integer.trace(network, samples), network.alarm)

    codes = random_codes(structs.replace(network.input, steps=1), LENGTH, rng)
    codes[LENGTH // 3 :] = rng.choice(network.input.range, codes.shape[1:])
    results, traces = integer.trace(stream, codes)
    wrong = simulator.run(codes).mismatches(results, traces, network.alarm)
    assert not wrong, wrong[0]
    return next(iter(np.flatnonzero(results.flags & Flag.SATURATED).tolist()), None)
