"""A bank of neurons against the integer model, in Amaranth's own simulator."""

import numpy as np
import pytest
from amaranth.sim import Simulator

from pyrospike.graph.spiking.neuron import Neuron
from pyrospike.graph.spiking.neurons import fire, membranes
from pyrospike.hw.blocks.adders import signed_digits
from pyrospike.hw.layout import Layout
from pyrospike.hw.spiking.neurons import DIRECT_GROUPS, NeuronBank, NeuronDesign
from pyrospike.hw.spiking.step_chain import StepChain

STEPS, CHANNELS = 5, DIRECT_GROUPS + 2
EACH = tuple(range(3, 3 * CHANNELS + 1, 3))


def test_signed_digits_make_the_number_and_are_the_fewest():
    for number in range(1025):
        digits = signed_digits(number)
        assert sum(-(1 << at) if subtracts else 1 << at for at, subtracts in digits) == number
        assert len(digits) == (number ^ 3 * number).bit_count()


@pytest.mark.parametrize(
    "neuron",
    [
        Neuron(),
        Neuron(29, 5, 3),
        Neuron(31, 5, 1, "subtract", ">=", False),
        Neuron(EACH, 5, 2, "zero", ">", True, 21),
        Neuron(16, 5, 2, "none", ">", True, EACH),
    ],
    ids=str,
)
def test_membranes_are_exact_with_constants_from_a_table(neuron):
    rng, layout = np.random.default_rng(0), Layout(2, 1, CHANNELS, STEPS, bits=6)
    threshold, offset = rng.integers(5, 40, CHANNELS), rng.integers(-40, 0, CHANNELS)
    design = NeuronDesign(neuron, threshold, offset, np.full(CHANNELS, 63), STEPS, True)
    bank, entries, got = NeuronBank(design, layout), design.table(1).entries(), []
    inputs = rng.integers(0, 64, (1, 2, 1, STEPS, CHANNELS))

    async def cycle(ctx, value=None):
        ctx.set(bank.i.valid, value is not None)
        ctx.set(bank.i.p[0][0], value or 0)
        if ctx.get(bank.o.valid):
            got.append(ctx.get(bank.o.p[0][0]))
        address = ctx.get(bank.address)
        await ctx.tick()
        ctx.set(bank.entry, entries[address])

    async def bench(ctx):
        await cycle(ctx)
        for value in layout.pack(inputs).ravel().tolist():
            await cycle(ctx, value)
            if rng.random() < 0.2:
                await cycle(ctx)
        for _ in range(design.latency(1)):
            await cycle(ctx)

    simulator = Simulator(bank)
    simulator.add_clock(1e-8)
    simulator.add_testbench(bench)
    simulator.run()
    expected = membranes(neuron, threshold, inputs + offset, STEPS)
    assert got == layout.pack(expected).ravel().tolist()


@pytest.mark.parametrize(
    "neuron",
    [Neuron(), Neuron(1, 0, 0, "zero", ">=", False), Neuron(29, 5, 3, "subtract", ">", False)],
    ids=str,
)
def test_a_chain_gives_a_whole_train_in_every_cycle(neuron):
    rng, layout = np.random.default_rng(0), Layout(1, 40, 2, group=2, bits=6)
    threshold, offset = np.array([9, 30]), np.array([-28, -20])
    chain = StepChain(NeuronDesign(neuron, threshold, offset, np.full(2, 63), STEPS), layout)
    inputs, got = rng.integers(0, 64, (40, STEPS, 2)), []

    async def bench(ctx):
        for currents in [*inputs.tolist(), *[None] * STEPS]:
            ctx.set(chain.i.valid, currents is not None)
            if currents:
                ctx.set(chain.i.p, [[step] for step in currents])
            if ctx.get(chain.o.valid):
                got.append(list(ctx.get(chain.o.p[0])))
            await ctx.tick()

    simulator = Simulator(chain)
    simulator.add_clock(1e-8)
    simulator.add_testbench(bench)
    simulator.run()
    spikes = fire(neuron, threshold, (inputs + offset).reshape(1, 1, 40, STEPS, 2), STEPS)[0, 0]
    assert got == (spikes << np.arange(STEPS)[:, np.newaxis]).sum(axis=1).tolist()
