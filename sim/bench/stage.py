"""The regression of one spiking stage by itself, fed with the model's spikes of the one before."""

from typing import Any

import cocotb
import numpy as np
from cocotb.clock import Clock
from cocotb.triggers import ClockCycles, RisingEdge, with_timeout

from pyrospike.hw.layout import Layout, input_words
from pyrospike.model.arrays import Traces
from pyrospike.sim.bench.job import CLOCK_NS, Job, Watcher, assert_equal, pauses
from pyrospike.sim.bulk import watchdog_cycles


def _input_beats(job: Job, name: str, traces: Traces) -> list[int]:
    stages = job.design.manifest.probes
    before = list(stages).index(name) - 1
    if before < 0:
        return [int(word) for word in input_words(job.design.network.input, job.codes).flat]
    source = list(stages)[before]
    layout: Layout = stages[source][-1].layout
    elements = (
        layout.pack(traces[f"{source}.output"])[..., np.newaxis] >> np.arange(layout.bits) & 1
    )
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


@cocotb.test()
async def gaps_and_stalls(dut: Any) -> None:
    job = Job.load()
    name = dut._name.rpartition("_")[2]
    probes = job.design.manifest.probes[name]
    dut.rst.value, dut.i__valid.value, dut.o__ready.value = 1, 0, 0
    Clock(dut.clk, CLOCK_NS, "ns").start(start_high=False)
    await ClockCycles(dut.clk, 2)
    dut.rst.value = 0
    watcher = Watcher(dut.clk, {name: (dut, probes)})
    _, traces = job.expected(job.codes)
    cocotb.start_soon(_send(dut, _input_beats(job, name, traces)))
    patience = 20 * len(job.codes) * watchdog_cycles(job.design) * CLOCK_NS
    await with_timeout(_drain(dut, len(job.codes) * probes[-1].layout.beats), patience, "ns")
    await ClockCycles(dut.clk, 100)
    assert_equal(traces, watcher.take(len(job.codes)))
