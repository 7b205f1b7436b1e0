"""A whole listener, with a model of the microphone on its I2S wires and a terminal on its UART."""

import os
from pathlib import Path
from typing import Any

import cocotb
import msgspec
import numpy as np
from cocotb.simtime import get_sim_time
from cocotb.triggers import ClockCycles, FallingEdge, RisingEdge, Timer

from pyrospike.data.audio.fixed_mel import WORD_BITS
from pyrospike.hw.microphone.i2s import FRAME_CLOCKS, SLOT_CLOCKS, START_UP_WORDS
from pyrospike.sim.bench.job import JOB_VARIABLE
from pyrospike.sim.bench.pacing import CLOCK_NS, start_clock
from pyrospike.sim.bench.watcher import Watcher
from pyrospike.sim.listening import PROBE_PLACE, Line, ListenerJob

LOUD_WORDS = 8  # the last that the listener must ignore


def _job() -> ListenerJob:
    return msgspec.json.decode(Path(os.environ[JOB_VARIABLE]).read_bytes(), type=ListenerJob)


async def _reset(dut: Any) -> None:
    start_clock(dut.clk)
    dut.rst.value, dut.sd.value = 1, 0
    await ClockCycles(dut.clk, 2)
    dut.rst.value = 0


async def _send_word(dut: Any, word: int, divider: int) -> None:
    """From the fall of `ws`. Each bit comes as late as it may, just before `sck` rises."""
    bits = [word >> at & 1 for at in reversed(range(WORD_BITS))]
    now, level = 0, None
    for clock, bit in enumerate([*bits, 1 - bits[-1]], 1):
        if bit != level:
            due = (clock * divider + divider // 2) * CLOCK_NS - 1
            await Timer(due - now, "ns")
            dut.sd.value = level = bit
            now = due


async def _be_the_microphone(dut: Any, job: ListenerJob) -> None:
    loud = [1 << WORD_BITS - 2] * LOUD_WORDS
    frame_ns = FRAME_CLOCKS * job.divider * CLOCK_NS
    await Timer((job.ignored_words - LOUD_WORDS) * frame_ns - frame_ns // 4, "ns")
    for word in loud + job.words:
        await FallingEdge(dut.ws)
        await _send_word(dut, word, job.divider)


async def _be_the_terminal(dut: Any, divider: int, lines: list[Line]) -> None:
    text = ""
    while True:
        await FallingEdge(dut.uart)
        await Timer(divider * CLOCK_NS // 2 + 1, "ns")
        bits = []
        for _ in range(9):
            await Timer(divider * CLOCK_NS, "ns")
            bits.append(int(dut.uart.value))
        assert bits.pop(), "a letter has no stop bit"
        text += chr(sum(bit << at for at, bit in enumerate(bits)))
        if text.endswith("\r\n"):
            pins = (bool(pin.value) for pin in (dut.alarm, dut.fault, dut.heartbeat))
            lines.append(Line(text.rstrip(), *pins))
            text = ""


@cocotb.test()
async def microphone_clocks(dut: Any) -> None:
    """A slot is 32 even clocks, `ws` changes as `sck` falls, and the pins start as a fault."""
    job = _job()
    assert job.ignored_words >= START_UP_WORDS
    await _reset(dut)
    await FallingEdge(dut.ws)
    start = get_sim_time("ns")
    for clock in range(2 * FRAME_CLOCKS):
        await RisingEdge(dut.sck)
        assert dut.ws.value == clock // SLOT_CLOCKS % 2
        await FallingEdge(dut.sck)
        assert get_sim_time("ns") - start == (clock + 1) * job.divider * CLOCK_NS
    assert (dut.alarm.value, dut.fault.value, dut.uart.value) == (0, 1, 1)


@cocotb.test()
async def from_bits_to_pins(dut: Any) -> None:
    job, lines = _job(), list[Line]()
    await _reset(dut)
    outer, inner = PROBE_PLACE
    watcher = Watcher(dut.clk, {"packets": (dut[outer][inner], [job.probe])})
    cocotb.start_soon(_be_the_terminal(dut, job.baud_divider, lines))
    await _be_the_microphone(dut, job)
    await Timer(job.answer_cycles * CLOCK_NS, "ns")

    rows = job.probe.layout.rows
    (codes,) = watcher.first(len(job.codes) // rows).values()
    assert np.array_equal(codes.reshape(len(job.codes), -1), job.codes), "the codes differ"
    assert lines[: len(job.lines)] == job.lines
    await _reset(dut)
    await RisingEdge(dut.clk)
    assert (dut.alarm.value, dut.fault.value) == (0, 1), "a reset does not end the alarm"
