"""The regression of the whole core."""

import random
from typing import Any

import cocotb
import numpy as np
from cocotb.simtime import get_sim_time
from cocotb.triggers import First, Timer

from pyrospike.graph.decision import Flag
from pyrospike.graph.node import StreamState
from pyrospike.hw.bus import registers
from pyrospike.hw.bus.axi import BUS_BYTES
from pyrospike.hw.layout import BUS_BITS, input_layout
from pyrospike.modelfile import network_hash
from pyrospike.sim.bench.driver import Driver
from pyrospike.sim.bench.pacing import CLOCK_NS, all_high, pass_cycles

MOST_SAMPLES_HELD = 100
EVENTS = {field.name: field.mask for field in registers.EVENT_FIELDS}


@cocotb.test()
async def identity(dut: Any) -> None:
    """The Verilog belongs to the model beside it, and starts idle."""
    core = await Driver.start(dut)
    assert await core.read("ID") == registers.MAGIC
    assert await core.model_hash() == network_hash(core.network), (
        "the Verilog was built from another model"
    )
    assert await core.read("INPUT_WORDS") == input_layout(core.network.input).beats
    assert await core.status() == {"loaded"}
    for name in ("ERRORS", "MARGIN", "IRQ_ENABLE", "IRQ_STATUS", "RESULT", "SAMPLES"):
        assert await core.read(name) == 0, f"{name} is not zero after reset"


@cocotb.test()
async def register_access(dut: Any) -> None:
    """Many transfers at once, with stalls. A write changes its own bytes and nothing else."""
    core = await Driver.start(dut)
    core.stall()
    span, named = 1 << registers.ADDRESS_BITS, registers.REGISTERS
    expected = bytearray(await core.read_bytes(0, span))
    writable = {"MARGIN": (1 << BUS_BITS) - 1, "IRQ_ENABLE": sum(EVENTS.values())}
    masks = sum(mask << 8 * named[name].offset for name, mask in writable.items())
    commands = ["CONTROL", "DATA"] if core.network.streaming else ["CONTROL"]
    places = [at for at in range(span) if at not in [named[name].offset for name in commands]]
    for flip in (0xFF, 0x00, 0xA5):
        values = {at: flip ^ at for at in random.sample(places, len(places))}
        for write in [cocotb.start_soon(core.write_byte(*each)) for each in values.items()]:
            await write
        for at, value in values.items():
            mask = masks >> 8 * at & 0xFF
            expected[at] = expected[at] & ~mask | value & mask
        assert await core.read_bytes(0, span) == expected, "the registers hold the wrong bytes"


@cocotb.test()
async def back_to_back(dut: Any) -> None:
    core = await Driver.start(dut)
    packets = await core.check(core.job.codes)
    assert await core.read("SAMPLES") == len(packets)
    assert await core.read("RESULT") == packets[-1, 0]


@cocotb.test()
async def gaps_and_stalls(dut: Any) -> None:
    """The output is also held until the back-pressure reaches the input."""
    core = await Driver.start(dut)
    core.sink.pause = True
    codes, sent = core.job.codes, 1
    core.send(codes[:1])
    await core.watched(all_high(dut.aclk, dut.m_axis_tvalid), "result")
    assert "busy" in await core.status(), "the core is not busy while a result waits"
    patience = 2 * core.job.design.manifest.interval_cycles * CLOCK_NS
    while core.source.idle():
        assert sent < MOST_SAMPLES_HELD, "the input never stalls"
        core.send(codes[sent % len(codes)][np.newaxis])
        sent += 1
        await First(cocotb.start_soon(core.source.wait()), Timer(patience, "ns"))
    core.stall()
    core.send(codes)
    await core.expect(np.concatenate([codes[np.arange(sent) % len(codes)], codes]))


@cocotb.test()
async def silence_and_full_scale(dut: Any) -> None:
    core = await Driver.start(dut)
    form = core.network.input
    noise = np.random.default_rng(random.getrandbits(32)).choice(form.range, form.sample_shape)
    packets = np.stack([*(np.full(form.sample_shape, end) for end in form.range), noise])
    await core.check(packets.repeat(len(core.job.window), axis=0))


@cocotb.test()
async def reset_in_mid_sample(dut: Any) -> None:
    core = await Driver.start(dut)
    sample = core.job.window
    core.send(sample)
    await pass_cycles(dut.aclk, random.randint(2, core.job.design.manifest.interval_cycles))
    await core.reset()
    await core.check(sample)

    core.sink.pause = True
    core.send(sample[:1])
    await core.watched(core.source.wait(), "room for input")
    await core.command("reset")
    core.sink.pause = False
    assert await core.read("SAMPLES") == await core.read("RESULT") == 0
    await core.check(sample)


@cocotb.test()
async def bad_packets(dut: Any) -> None:
    """Each gives one flagged result with the alarm class, and the next sample is right."""
    core = await Driver.start(dut)
    core.stall()
    if core.network.streaming:
        await core.check(core.job.window)
    (whole,) = core.packets(core.job.codes[:1])
    words = len(whole) // BUS_BYTES
    cases = [(whole[:-1], Flag.SHORT_PACKET)]
    cases += [(whole + bytes(BUS_BYTES * random.choice([1, 9])), Flag.LONG_PACKET)]
    bus = core.job.design.bus
    if bus.last_words < bus.beat_words:  # one byte more is no beat more
        cases += [(whole + bytes(1), Flag.LONG_PACKET)]
    if words > 1:
        cases += [(whole[: BUS_BYTES * random.randrange(1, words)], Flag.SHORT_PACKET)]
    for packet, _ in cases:
        core.source.send_nowait(packet)
    framing = Flag.SHORT_PACKET | Flag.LONG_PACKET
    headers = (await core.receive(len(cases)))[:, 0].tolist()
    for header, (_, flag) in zip(headers, cases, strict=True):
        assert registers.FLAGS.of(header) & framing == flag
        core.assert_flagged(header)
    assert await core.read("ERRORS") & framing == framing
    unraised = 0 if core.network.decides else EVENTS["alarm"]
    assert await core.read("IRQ_STATUS") == sum(EVENTS.values()) - unraised
    await core.write("ERRORS", Flag.SHORT_PACKET)
    assert await core.read("ERRORS") & framing == Flag.LONG_PACKET
    for name, bits in (("ERRORS", framing), ("IRQ_STATUS", EVENTS["error"])):
        await core.write(name, bits)
        assert not await core.read(name) & bits
        core.source.send_nowait(whole[:-1])
        await core.receive(1)
        assert await core.read(name) & bits, f"{name} stays clear after it was cleared"
    core.watcher.forget()
    core.state = StreamState()
    if core.network.keeps_state:
        await core.command("reset")
    await core.check(core.job.window)


@cocotb.test()
async def margin_latency_and_interrupt(dut: Any) -> None:
    """A tie decides for the alarm, and one less does not."""
    core = await Driver.start(dut)
    results, _ = core.job.expected(core.job.codes)
    at = int(np.argmin(results.flags))
    sample, scores, alarm = core.job.codes[at : at + 1], results.scores[at], core.network.alarm
    earlier_hops = core.job.codes[max(at + 1 - core.network.hops_to_fill, 0) : at]
    tie = int(np.delete(scores, alarm).max() - scores[alarm]) if core.network.decides else 0
    await core.write("IRQ_ENABLE", EVENTS["alarm"])
    for margin in (tie, tie - 1):
        await core.write("MARGIN", margin)
        if len(earlier_hops):
            await core.check(earlier_hops, margin)
            await core.write("IRQ_STATUS", sum(EVENTS.values()))
        timing = cocotb.start_soon(_latency(dut, core.network.streaming))
        header = int((await core.check(sample, margin))[0, 0])
        assert await core.read("LATENCY") == await timing
        assert dut.irq.value == registers.ALARM.of(header)
        assert await core.read("IRQ_STATUS") & EVENTS["result"]
        await core.write("IRQ_STATUS", sum(EVENTS.values()))
        assert await core.read("IRQ_STATUS") == 0 and dut.irq.value == 0


async def _latency(dut: Any, from_last_beat: bool) -> int:
    times, which_beat = [], [dut.s_axis_tlast] if from_last_beat else []
    for ends in (
        (dut.s_axis_tvalid, dut.s_axis_tready, *which_beat),
        (dut.m_axis_tvalid, dut.m_axis_tready, dut.m_axis_tlast),
    ):
        await all_high(dut.aclk, *ends)
        times.append(get_sim_time("ns"))
    return round((times[1] - times[0]) / CLOCK_NS)
