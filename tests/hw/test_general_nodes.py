"""Nodes of neurons, pools and joins. `benchmarks/random_networks.py` draws many more."""

import numpy as np
import pytest
from amaranth.sim import Simulator
from graphs import KINDS, Drawing, check_random_graph, random_graph
from msgspec import structs
from networks import plan_with, random_codes

from pyrospike.boards.catalog import load_board
from pyrospike.common.errors import InputError
from pyrospike.graph import integer
from pyrospike.graph.inputs import InputFormat
from pyrospike.graph.network import INPUT
from pyrospike.graph.spiking.apart import as_general
from pyrospike.hw.layout import input_layout
from pyrospike.hw.plan.menus import menus_of
from pyrospike.hw.plan.planner import candidates, choose
from pyrospike.hw.spiking.design import Choice, Unrolled
from pyrospike.hw.spiking.general import FeedbackChoice
from pyrospike.sim.compare import first_mismatches
from pyrospike.sim.reference import trace_snntorch

BOARD = load_board("pynq-z2")


def test_the_integer_model_equals_snntorch_and_its_layers_taken_apart():
    exact = 0
    for seed in range(40):
        rng = np.random.default_rng(seed)
        network = random_graph(rng)
        codes = random_codes(network.input, 4, rng)
        results, traces = integer.trace(network, codes)
        assert np.array_equal(integer.run(as_general(network), codes).scores, results.scores)
        if network.equals_snntorch:
            assert not first_mismatches(traces, trace_snntorch(network, codes)), seed
            exact += 1
    assert exact > 10


def simulated(stage, layout, values, count):
    """The first `count` beats that it gives, and the cycle of each."""
    beats, cycles = [], []

    async def send(ctx):
        await ctx.tick()  # a queue has room from the cycle after a reset
        for beat in layout.pack(values).tolist():
            ctx.set(stage.i.p, [beat])
            ctx.set(stage.i.valid, 1)
            await ctx.tick().until(stage.i.ready)
        ctx.set(stage.i.valid, 0)

    async def receive(ctx):
        ctx.set(stage.o.ready, 1)
        for cycle in range(60 * count):
            if ctx.get(stage.o.valid):
                beats.append(list(ctx.get(stage.o.p[0])))
                cycles.append(cycle)
            if len(beats) == count:
                return
            await ctx.tick()

    simulator = Simulator(stage)
    simulator.add_clock(1e-8)
    simulator.add_testbench(send, background=True)
    simulator.add_testbench(receive)
    simulator.run()
    return beats, cycles


@pytest.mark.parametrize("seed", range(len(KINDS)), ids=list(KINDS))
def test_each_kind_of_neuron_has_the_integer_model_s_membranes_at_the_planned_time(seed):
    rng, kind, steps = np.random.default_rng(seed), list(KINDS)[seed], 12
    form = InputFormat((1, 1, 2), 16, True, 1.0, steps=steps)
    draw = Drawing(rng, form, steps)
    name = draw.neurons(INPUT, [kind], "last membrane")
    network, source = draw.network(), input_layout(form)
    design = plan_with(network, [FeedbackChoice(1, 1) if kind == "all to all" else None]).designs[
        name
    ]
    codes = random_codes(form, 3, rng)
    codes[1], codes[2] = form.range
    beats, cycles = simulated(design.build(), source, codes, 3 * steps)
    expected = integer.trace(network, codes)[1][f"{name}.membranes"]
    assert beats == design.result.pack(expected).tolist()
    assert [cycles[steps - 1]] == design.row_times(np.array([steps])).tolist()


@pytest.mark.parametrize("seed", [1])
def test_a_random_graph_s_verilog_agrees(seed, tmp_path):
    check_random_graph(seed, tmp_path)


def residual():
    form = InputFormat((12, 8, 2), 1, False, 1.0, steps=3)
    draw, same = Drawing(np.random.default_rng(0), form, 3), ((3, 3), (1, 1), ((1, 1), (1, 1)))
    main = draw.layer(draw.layer(INPUT, 2, *same), 2, *same)
    join = draw.join("add", main, INPUT)
    draw.layer(join, 2)
    return draw.network(), join


def test_only_the_skip_waits_and_only_for_the_rows_that_the_kernels_need():
    network, join = residual()
    plan = plan_with(network, [Choice(Unrolled())] * 2 + [None, Choice(Unrolled())])
    main, skip = plan.designs[join].buffered_rows
    assert main == 0 and 3 <= skip < network.input.shape[0]


def test_the_planner_trades_a_loop_s_cycles_for_area():
    form = InputFormat((1, 1, 12), 1, False, 1.0, steps=40)
    draw = Drawing(np.random.default_rng(0), form, 40)
    draw.layer(draw.neurons(draw.currents(INPUT, 12), ["all to all"]), 3)
    plans = candidates(draw.network(), BOARD.budget, BOARD.fabric)
    fast, small = (choose(plans, BOARD.budget, goal) for goal in ("fast", "small"))
    assert fast.latency < small.latency and small.area < fast.area
    with pytest.raises(InputError, match="neurons2: its constants are built into the logic"):
        menus_of(draw.network(), loadable=True)


def test_maps_of_different_shapes_cannot_be_joined():
    network, _ = residual()
    first, second, *rest = network.layers
    with pytest.raises(ValueError, match=r"join3: cannot join \(6, 8, 2\)"):
        structs.replace(network, layers=(first, structs.replace(second, stride=(2, 1)), *rest))
