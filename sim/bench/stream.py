"""What only a streaming core does."""

from typing import Any

import cocotb
import numpy as np

from pyrospike.common.arrays import Ints
from pyrospike.graph.decision import Flag
from pyrospike.graph.node import StreamState
from pyrospike.hw.bus import registers
from pyrospike.hw.layout import input_words
from pyrospike.sim.bench.core import EVENTS
from pyrospike.sim.bench.driver import Driver
from pyrospike.sim.bench.pacing import all_high, pass_cycles

GAP = registers.REGISTERS["CONTROL"].field("gap").mask
POLLS = 200  # in the time that a hop may take


@cocotb.test()
async def gaps_in_the_input(dut: Any) -> None:
    """The window fills anew after a gap. A hop in which the gap fell does not count."""
    core = await Driver.start(dut)
    window = core.job.window
    if core.network.keeps_state:  # which no later input mends
        await _check_by_register(core, core.job.codes)
        return
    await core.check(window)
    await core.write("CONTROL", GAP)
    core.state = StreamState()
    await core.check(window)

    first, *others = input_words(core.network.input, window[:1])[0]
    if others:
        await _write_words(core, [first])
        await core.write("CONTROL", GAP)
        await _write_words(core, others)
        assert registers.FLAGS.of(int((await _read_result(core))[0])) == Flag.NOT_FILLED
        await _until(core, "busy", is_set=False)
        core.watcher.forget()
        core.state = StreamState()
        await _check_by_register(core, window)


@cocotb.test()
async def data_register(dut: Any) -> None:
    """It takes the place of both streams until a reset, and interrupts while a result waits."""
    core = await Driver.start(dut)
    hop = core.job.window[:1]
    assert await core.read("DATA") == 0
    await core.write("IRQ_ENABLE", EVENTS["result"])
    await _write_words(core, input_words(core.network.input, hop)[0])
    await core.watched(all_high(dut.aclk, dut.irq), "interrupt")
    assert "waiting" in await core.status(), "the interrupt came before the result"
    assert dut.s_axis_tready.value == dut.m_axis_tvalid.value == 0
    await _read_result(core)
    await core.write("IRQ_STATUS", EVENTS["result"])
    assert await core.read("DATA") == 0 and dut.irq.value == 0
    await core.command("reset")
    await core.check(hop)


async def _until(core: Driver, name: str, *, is_set: bool) -> None:
    async def poll() -> None:
        while (name in await core.status()) != is_set:
            pause = core.job.design.manifest.interval_cycles // POLLS
            await pass_cycles(core.dut.aclk, max(pause, 1))

    await core.watched(poll(), f"change of {name}")


async def _write_words(core: Driver, words: Any) -> None:
    for word in words:
        await _until(core, "full", is_set=False)
        await core.write("DATA", int(word))


async def _read_result(core: Driver) -> Ints:
    await _until(core, "waiting", is_set=True)
    core.sequence += 1
    return np.array([await core.read("DATA") for _ in range(1 + core.network.score_count)], "<u4")


async def _check_by_register(core: Driver, hops: Ints) -> None:
    first_sequence, packets = core.sequence, []
    for words in input_words(core.network.input, hops):
        await _write_words(core, words)
        packets.append(await _read_result(core))
    await core.judge(hops, np.stack(packets), first_sequence)
