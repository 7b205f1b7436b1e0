"""The regression of one spiking stage by itself, where a stall can fall between any two beats."""

import random
from typing import Any

import cocotb
import numpy as np
from cocotb.clock import Clock
from cocotb.triggers import ClockCycles, RisingEdge, with_timeout

from pyrospike.common.arrays import Ints, Traces
from pyrospike.graph.network import INPUT
from pyrospike.graph.node import Record
from pyrospike.hw.layout import Layout
from pyrospike.hw.manifest import Design
from pyrospike.sim.bench.job import CLOCK_NS, Job, Watcher, assert_equal, pauses
from pyrospike.sim.bulk import watchdog_cycles
from pyrospike.sim.stimulus import stress_codes

NOISE_CYCLES = 3000


def _stage_name(dut: Any) -> str:
    return str(dut._name.rpartition("_")[2])


def _input_beats(design: Design, name: str, codes: Ints, traces: Traces) -> list[int]:
    stages = design.manifest.probes
    before = list(stages).index(name) - 1
    if before < 0:
        layout: Layout = design.bus.layout
        values = codes.reshape(-1, layout.rows, layout.columns, layout.steps, layout.channels)
    else:
        source = list(stages)[before]
        layout, values = stages[source][-1].layout, traces[f"{source}.output"]
        if stages[source][-1].train:
            places = np.arange(layout.bits)[:, np.newaxis]
            values = (values.astype(np.int64) << places).sum(axis=3, keepdims=True)
    elements = layout.pack(values)[..., np.newaxis] >> np.arange(layout.bits) & 1
    bits = np.packbits(elements.reshape(len(elements), -1), axis=1, bitorder="little")
    return [int.from_bytes(beat.tobytes(), "little") for beat in bits]


async def _send(dut: Any, beats: list[int]) -> None:
    gaps = pauses(50)
    for beat in beats:
        while next(gaps):
            dut.i__valid.value = 0
            await RisingEdge(dut.clk)
        dut.i__valid.value, dut.i__payload.value = 1, beat
        await RisingEdge(dut.clk)
        while not dut.i__ready.value:
            await RisingEdge(dut.clk)
    dut.i__valid.value = 0


async def _drain(dut: Any, count: int) -> None:
    """Also holds the stage to the rule that a stalled beat stays as it is."""
    stalled = None
    for paused in pauses(400):
        dut.o__ready.value = int(not paused)
        await RisingEdge(dut.clk)
        offered = dut.o__payload.value if dut.o__valid.value else None
        assert stalled is None or offered == stalled, "a stalled beat changed or was withdrawn"
        stalled = offered if paused else None
        count -= offered is not None and not paused
        if not count:
            return


async def _check(dut: Any, job: Job, beats: list[int], expected: Traces, samples: int) -> None:
    name = _stage_name(dut)
    probes = job.design.manifest.probes[name]
    dut.rst.value, dut.i__valid.value, dut.o__ready.value = 1, 0, 0
    Clock(dut.clk, CLOCK_NS, "ns").start(start_high=False)
    await ClockCycles(dut.clk, 2)
    dut.rst.value = 0
    watcher = Watcher(dut.clk, {name: (dut, probes)})
    cocotb.start_soon(_send(dut, beats))
    patience = 20 * samples * watchdog_cycles(job.design) * CLOCK_NS
    await with_timeout(_drain(dut, samples * probes[-1].layout.beats), patience, "ns")
    await ClockCycles(dut.clk, 100)
    assert_equal(expected, watcher.take(samples))


@cocotb.test()
async def gaps_and_stalls(dut: Any) -> None:
    job = Job.load()
    _, traces = job.expected(job.codes)
    beats = _input_beats(job.design, _stage_name(dut), job.codes, traces)
    await _check(dut, job, beats, traces, len(job.codes))


@cocotb.test()
async def noise(dut: Any) -> None:
    """Spikes of any density reach sums and membranes that the layer before seldom causes."""
    job, name = Job.load(), _stage_name(dut)
    network, rng = job.design.network, np.random.default_rng(random.getrandbits(32))
    busy = next(each.busy_cycles for each in job.design.manifest.stages if each.name == name)
    count = max(NOISE_CYCLES // busy, len(job.window))
    codes = stress_codes(network.input, count, rng)
    _, traces = job.expected(codes)
    vertex = next(each for each in network.vertices if each.name == name)
    if vertex.inputs != (INPUT,):
        spikes = []
        for source, edge in zip(vertex.inputs, vertex.sources, strict=True):
            usual = traces[f"{source}.output"]
            density = rng.random((count, 1, 1, network.steps, 1))
            spikes.append(rng.binomial(edge.high, density, usual.shape).astype(usual.dtype))
            traces[f"{source}.output"] = spikes[-1]
        network.runner(vertex)(spikes, Record(np.zeros(count, np.int64), traces))
    await _check(dut, job, _input_beats(job.design, name, codes, traces), traces, count)
