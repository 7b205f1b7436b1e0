"""The regression of one stage by itself, where a stall can fall between any two beats."""

import random
from typing import Any

import cocotb
import numpy as np
from cocotb.triggers import ClockCycles, RisingEdge, with_timeout

from pyrospike.common.arrays import Ints, Traces
from pyrospike.graph.network import INPUT
from pyrospike.graph.node import Record, Vertex
from pyrospike.hw.layout import Layout
from pyrospike.hw.manifest import Design
from pyrospike.hw.stage import input_port
from pyrospike.sim.bench.job import Job, assert_equal
from pyrospike.sim.bench.pacing import CLOCK_NS, all_high, doze, pauses, start_clock
from pyrospike.sim.bench.watcher import Watcher
from pyrospike.sim.bulk import watchdog_cycles
from pyrospike.sim.stimulus import stress_codes

NOISE_CYCLES = 3000


def _stage_name(dut: Any) -> str:
    return str(dut._name.rpartition("_")[2])


def _vertex(design: Design, name: str) -> Vertex:
    return next(each for each in design.network.vertices if each.name == name)


def _output_trace(design: Design, stage: str) -> str:
    return f"{stage}.{design.manifest.probes[stage][-1].name}"


def _input_beats(design: Design, source: str, codes: Ints, traces: Traces) -> list[int]:
    if source == INPUT:
        layout: Layout = design.bus.layout
        values = codes.reshape(-1, layout.rows, layout.columns, layout.steps, layout.channels)
    else:
        probe = design.manifest.probes[source][-1]
        layout, values = probe.layout, traces[_output_trace(design, source)]
        if probe.train:
            places = np.arange(layout.bits)[:, np.newaxis]
            values = (values.astype(np.int64) << places).sum(axis=3, keepdims=True)
    elements = layout.pack(values)[..., np.newaxis] >> np.arange(layout.bits) & 1
    bits = np.packbits(elements.reshape(len(elements), -1), axis=1, bitorder="little")
    return [int.from_bytes(beat.tobytes(), "little") for beat in bits]


async def _send(dut: Any, port: str, beats: list[int]) -> None:
    valid, payload, ready = (dut[f"{port}__{wire}"] for wire in ("valid", "payload", "ready"))
    gaps = pauses(50)
    for beat in beats:
        while next(gaps):
            valid.value = 0
            await RisingEdge(dut.clk)
        valid.value, payload.value = 1, beat
        await all_high(dut.clk, ready)
    valid.value = 0


async def _drain(dut: Any, count: int, latency: int) -> None:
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
        await doze(dut.o__valid, latency)


async def _check(dut: Any, job: Job, codes: Ints, expected: Traces) -> None:
    name, samples = _stage_name(dut), len(codes)
    probes = job.design.manifest.probes[name]
    sources = {input_port(at): each for at, each in enumerate(_vertex(job.design, name).inputs)}
    dut.rst.value, dut.o__ready.value = 1, 0
    for port in sources:
        dut[f"{port}__valid"].value = 0
    start_clock(dut.clk)
    await ClockCycles(dut.clk, 2)
    dut.rst.value = 0
    watcher = Watcher(dut.clk, {name: (dut, probes)})
    for port, source in sources.items():
        cocotb.start_soon(_send(dut, port, _input_beats(job.design, source, codes, expected)))
    patience = 20 * samples * watchdog_cycles(job.design) * CLOCK_NS
    drained = _drain(dut, samples * probes[-1].layout.beats, job.design.manifest.interval_cycles)
    await with_timeout(drained, patience, "ns")
    await ClockCycles(dut.clk, 100)
    assert_equal(expected, watcher.take(samples))


@cocotb.test()
async def gaps_and_stalls(dut: Any) -> None:
    job = Job.load()
    _, traces = job.expected(job.codes)
    await _check(dut, job, job.codes, traces)


@cocotb.test()
async def noise(dut: Any) -> None:
    """Spikes of any density reach sums and membranes that the layer before seldom causes."""
    job, name = Job.load(), _stage_name(dut)
    network, rng = job.design.network, np.random.default_rng(random.getrandbits(32))
    busy = next(each.busy_cycles for each in job.design.manifest.stages if each.name == name)
    count = max(NOISE_CYCLES // busy, len(job.window))
    codes = stress_codes(network.input, count, rng)
    _, traces = job.expected(codes)
    vertex = _vertex(job.design, name)
    if INPUT not in vertex.inputs and all(edge.kind == "spikes" for edge in vertex.sources):
        names = [_output_trace(job.design, source) for source in vertex.inputs]
        for trace, edge in zip(names, vertex.sources, strict=True):
            usual, density = traces[trace], rng.random((count, 1, 1, edge.steps, 1))
            traces[trace] = rng.binomial(edge.high, density, usual.shape).astype(usual.dtype)
        record = Record(np.zeros(count, np.int64), traces)
        network.runner(vertex)([traces[trace] for trace in names], record)
    await _check(dut, job, codes, traces)
