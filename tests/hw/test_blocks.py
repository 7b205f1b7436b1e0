"""The small blocks, in Amaranth's own simulator."""

import re

import numpy as np
import pytest
from amaranth.hdl import ClockDomain, Module, Signal
from amaranth.sim import Simulator

from pyrospike.boards.device import ECP5, SERIES_7, ULTRASCALE_PLUS
from pyrospike.hw.blocks.adders import WeightedSum
from pyrospike.hw.blocks.delay import Delay
from pyrospike.hw.blocks.loops import Loop
from pyrospike.hw.blocks.parameters import Parameters, ParameterTable
from pyrospike.hw.blocks.queue import Queue
from pyrospike.hw.blocks.storage import LARGEST_ARRAY, Storage
from pyrospike.hw.layout import Layout
from pyrospike.hw.netlist import netlists
from pyrospike.hw.spiking.kernel import Kernel, KernelDesign
from pyrospike.hw.spiking.readout import ScoreReadout


def simulate(design, bench):
    top = Module()
    top.domains.sync = ClockDomain()
    top.submodules.design = design
    simulator = Simulator(top)
    simulator.add_clock(1e-8)
    simulator.add_testbench(bench)
    simulator.run()


def through_pipeline(design, port, values, result, latency):
    """What `result` shows `latency` cycles after each value, with a new value every cycle."""
    seen = []

    async def bench(ctx):
        for value in [*values, *[0] * latency]:
            ctx.set(port, value)
            seen.append(ctx.get(result))
            await ctx.tick()

    simulate(design, bench)
    return seen[latency:]


def packed(values, bits):
    return sum((int(value) & (1 << bits) - 1) << bits * at for at, value in enumerate(values))


@pytest.mark.parametrize(
    ("device", "late", "chains"),
    [(SERIES_7, 0, True), (ULTRASCALE_PLUS, 1, True), (ECP5, 5, True), (SERIES_7, 0, False)],
)
@pytest.mark.parametrize(("count", "largest"), [(1, 1), (7, 0), (300, 1), (150, 3), (60, 30000)])
def test_weighted_sum_is_exact_up_to_its_worst_case(count, largest, device, late, chains):
    rng = np.random.default_rng(count)
    weights = rng.integers(-largest, largest + 1, count)
    inputs = np.vstack([weights > 0, weights < 0, rng.random((30, count)) < rng.random((30, 1))])
    total, m, port = WeightedSum(weights.tolist(), device, chains=chains), Module(), Signal(count)
    result = total.build(m, port, total.latency + late, "sum")
    got = through_pipeline(m, port, [packed(x, 1) for x in inputs], result, total.latency + late)
    assert [value + total.least for value in got] == (inputs @ weights).tolist()


@pytest.mark.parametrize(("dsps", "signed"), [(0, False), (9, True), (99, False), (99, True)])
def test_kernel_is_exact_in_dsps_and_in_luts(dsps, signed):
    rng = np.random.default_rng(dsps)
    weights = rng.integers(-16, 16, (5, 9))
    low, high = (-128, 127) if signed else (0, 255)
    worst = [np.where(weights > 0, *ends) for ends in ((low, high), (high, low))]
    inputs = np.vstack([*worst, rng.integers(low, high + 1, (10, 9))])
    design = KernelDesign(weights, 8, signed, dsps, SERIES_7)
    assert design.cost.dsp <= dsps and bool(design.cost.dsp) == bool(dsps)
    kernel = Kernel(design)
    windows = [packed(x, 8) for x in inputs]
    got = through_pipeline(kernel, kernel.window, windows, kernel.sums, design.latency)
    assert np.array_equal([list(sums) for sums in got] + design.least, inputs @ weights.T)


@pytest.mark.parametrize("depth", [1, 2, 3, 8, 13])
def test_delay_counts_shifts_not_cycles(depth):
    delay, rng = Delay(8, depth, Storage(SERIES_7)), np.random.default_rng(depth)

    async def bench(ctx):
        for value in range(60):
            ctx.set(delay.i, value)
            ctx.set(delay.shift, 0)
            for _ in range(rng.integers(3)):
                await ctx.tick()
            assert value < depth or ctx.get(delay.o) == value - depth
            ctx.set(delay.shift, 1)
            await ctx.tick()

    simulate(delay, bench)


@pytest.mark.parametrize("in_flight", [1, 5, 12, 13])
def test_queue_loses_nothing_that_was_started_while_there_was_room(in_flight):
    queue, rng, received = Queue(16, in_flight, 1, Storage(SERIES_7)), np.random.default_rng(0), []

    async def bench(ctx):
        pipeline, started = [None] * in_flight, 0
        for cycle in range(1500):
            room = ctx.get(queue.room) and started < 300
            pipeline.append(started if room else None)
            started += room
            arriving = pipeline.pop(0)
            ctx.set(queue.i.valid, arriving is not None)
            ctx.set(queue.i.p, arriving or 0)
            ctx.set(queue.o.ready, int(cycle % 100 > 60 and rng.random() < 0.9))
            if ctx.get(queue.o.valid & queue.o.ready):
                received.append(ctx.get(queue.o.p))
            await ctx.tick()

    simulate(queue, bench)
    assert received == list(range(300))


@pytest.mark.parametrize("steps", [1, 15, 16])
@pytest.mark.parametrize(("bits", "value"), [(1, 1), (4, 15), (6, 31), (6, -32)])
def test_scores_hold_the_largest_value_at_every_step(bits, value, steps):
    source = Layout(1, 1, 2, steps, group=2, bits=bits, signed=bits == 6)
    readout = ScoreReadout(source, "membrane sum" if source.signed else "spikes")

    async def bench(ctx):
        ctx.set(readout.i.p, [[0, value]])
        ctx.set(readout.i.valid, 1)
        await ctx.tick().repeat(steps)
        assert ctx.get(readout.o.valid) and list(ctx.get(readout.o.p.scores)) == [0, value * steps]

    simulate(readout, bench)


@pytest.mark.parametrize("loadable", [False, True])
@pytest.mark.parametrize(("depth", "fields"), [(1, 3), (5, 3), (2100, 3), (1100, 200)])
def test_a_table_gives_its_entries_however_it_is_cut_up(depth, fields, loadable):
    rng = np.random.default_rng(depth)
    values = rng.integers(-4, 4, (depth, fields))
    table = Parameters(ParameterTable(values, 3), Storage(SERIES_7, 1), loadable=loadable)
    addresses = [0, depth - 1, *rng.integers(depth, size=30).tolist()]
    got = through_pipeline(table, table.address, addresses, table.entry, 1)
    assert got == [packed(values[at], 3) for at in addresses]


def test_a_ram_of_several_banks_keeps_their_words_apart():
    m, rng = Module(), np.random.default_rng(0)
    write, read = Storage(SERIES_7, 1).ram(m, "ram", 1100, 600)
    words = {address: int.from_bytes(rng.bytes(75)) for address in (7, 519, 1031)}

    async def bench(ctx):
        ctx.set(write.en, 1)
        for address, word in words.items():
            ctx.set(write.addr, address)
            ctx.set(write.data, word)
            await ctx.tick()
        for address, word in words.items():
            for enabled, place in ((1, address), (0, 600)):
                ctx.set(read.en, enabled)
                ctx.set(read.addr, place)
                await ctx.tick()
                assert ctx.get(read.data) == word

    simulate(m, bench)


@pytest.mark.parametrize("luts_per_bram", [1, 10_000])
def test_a_large_table_is_arrays_that_vivado_takes(luts_per_bram):
    table = ParameterTable(np.ones((1100, 300), int), 4)
    part = Parameters(table, Storage(SERIES_7, luts_per_bram), loadable=False)
    (netlist,) = netlists("table", part)
    arrays = re.findall(r"memory width (\d+) size (\d+)", netlist.rtlil)
    bits = [int(width) * int(words) for width, words in arrays]
    assert max(bits) <= LARGEST_ARRAY < 1_000_000 < sum(bits)


@pytest.mark.parametrize("count", [17 * 64 - 1, 17 * 64, 2048])
def test_a_long_loop_carries_and_wraps(count):
    m, advance = Module(), Signal()
    loop = Loop(m, "loop", count, advance)
    steps = np.random.default_rng(0).random(count + 500) < 0.9
    seen = through_pipeline(m, advance, steps.tolist(), loop.index, 1)
    assert seen == (np.cumsum(steps) % count).tolist()
