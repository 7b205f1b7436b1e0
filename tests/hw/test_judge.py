"""The alarm in the fabric follows `Alarm`, and its pins fail safe."""

import numpy as np
from amaranth.sim import Simulator
from detectors import small_listener
from msgspec import structs

from pyrospike.boards.device import SERIES_7
from pyrospike.data.audio.spec import MelFrontEnd
from pyrospike.detection.alarm import Alarm, rule_of
from pyrospike.detection.fabric import listener_design
from pyrospike.detection.window import Window
from pyrospike.graph.hops import in_hops
from pyrospike.hw.blocks.storage import Storage
from pyrospike.hw.bus.registers import VALID
from pyrospike.hw.microphone.frames import SAMPLE, FrameBuffer
from pyrospike.hw.microphone.judge import Finding, Judge
from pyrospike.hw.microphone.signals import Signals
from pyrospike.hw.microphone.spread import FIGURES, Spread, measured_samples, spread_of


def simulate(dut, bench):
    simulator = Simulator(dut)
    simulator.add_clock(1e-6)
    simulator.add_testbench(bench)
    simulator.run()


def detector():
    model = small_listener()
    calibration = structs.replace(model.trained.calibration, margin=-1, sure=4)
    trained = structs.replace(model.trained, calibration=calibration)
    return trained, listener_design(trained, in_hops(model.integer), SERIES_7, 25).judging


async def send(ctx, port, payload):
    ctx.set(port.p, payload)
    ctx.set(port.valid, 1)
    (is_ready,) = (await ctx.tick().sample(port.ready))[2:]
    assert is_ready
    ctx.set(port.valid, 0)


def test_the_judge_follows_the_rule():
    (trained, judging), rng, seen = detector(), np.random.default_rng(0), set()
    dut, alarm = Judge(judging), Alarm(rule_of(trained))

    async def answer(ctx, header, own, other):
        scores = [other, own] if judging.alarm_class else [own, other]
        for at, word in enumerate([header, *scores]):
            await send(ctx, dut.results, {"data": int(word), "last": at == 2})

    async def bench(ctx):
        for _ in range(judging.skipped):
            await answer(ctx, 0, 5, 0)
        for at, strength in enumerate([0] * 15 + [3] * 25 + [0] * 25 + [5] * 25 + [0] * 20):
            own = rng.integers(max(strength - 1, 0), min(strength + 2, 6))
            other = rng.integers(0, 7 - strength - (strength > 0))
            flagged, dead, steady, loud, lacks_band = (rng.random(5) < 0.04).tolist()
            checks = {"ends_window": 1, "dead": dead, "steady": steady, "lacks_band": lacks_band}
            checks["overdriven"] = loud
            header = 0 if flagged else VALID.mask
            # Whichever part comes first must wait without holding up what is of no window.
            if at % 2:
                await send(ctx, dut.checks, checks)
                await send(ctx, dut.checks, {"ends_window": 0, "dead": 1})
            await answer(ctx, header, own, other)
            if at % 2:
                (found,) = await ctx.tick().sample(dut.o.p).until(dut.o.valid)
            for _ in range(judging.every - 1):
                await answer(ctx, 0, 5, 0)
            if not at % 2:
                await send(ctx, dut.checks, checks)
                (found,) = await ctx.tick().sample(dut.o.p).until(dut.o.valid)

            lead, is_void = int(own - other), flagged or dead or steady
            window = Window(0, fault="fault" * is_void, doubt="doubt" * (loud or lacks_band))
            verdict, _ = window.verdict(lead + judging.margin >= 0)
            state = alarm.update(verdict, None if is_void else lead)
            assert (judging.states[found.state], found.lead) == (state, lead)
            assert ["no fire", "fire", "fault"][min(found.finding, 2)] == verdict
            seen.update([state, Finding(found.finding)])

    simulate(dut, bench)
    assert seen == {*judging.states, *Finding} - {Finding.OVERRUN}


def test_the_pins_show_a_fault_whenever_good_verdicts_stop():
    dut, patience = Signals(detector()[1], 20), 20

    async def bench(ctx):
        async def pins_after(finding):
            await ctx.tick()
            ctx.set(dut.i.p, {"state": 2, "finding": finding})
            ctx.set(dut.i.valid, 1)
            await ctx.tick()
            ctx.set(dut.i.valid, 0)
            return ctx.get(dut.fault), ctx.get(dut.heartbeat)

        assert ctx.get(dut.fault)
        assert await pins_after(Finding.NO_FIRE) == (0, 1)
        await ctx.tick().repeat(patience)
        assert not ctx.get(dut.fault)
        for _ in range(3 * patience):
            await ctx.tick()
            assert ctx.get(dut.fault)
        assert await pins_after(Finding.FIRE) == (0, 0)
        assert await pins_after(Finding.LACKS_BAND) == (1, 0)
        ctx.set(dut.overrun, 1)
        assert await pins_after(Finding.NO_FIRE) == (1, 0)

    simulate(dut, bench)


def test_the_spread_equals_its_model_at_every_level():
    frontend, rng = MelFrontEnd(window=64, hop=24), np.random.default_rng(0)
    dut, half = Spread(frontend), 1 << SAMPLE.width - 2
    at_the_limit = rng.choice([-half - 1, -half, 1 - half, half - 1, half], (4, frontend.window))
    levels = [rng.integers(-most, most, frontend.window) for most in (9, 999, half, 2 * half)]
    frames = np.vstack([at_the_limit, np.full(frontend.window, -2 * half), *levels])

    async def bench(ctx):
        ctx.set(dut.o.ready, 1)
        ctx.set(dut.figures.ready, 1)
        expected = spread_of(frames[:, measured_samples(frontend)])
        for frame, figures in zip(frames.tolist(), expected.tolist(), strict=True):
            for sample in frame:
                await send(ctx, dut.i, sample)
            for at in range(FIGURES):
                (found,) = await ctx.tick().sample(dut.figures.p).until(dut.figures.valid)
                assert found == figures[at]

    simulate(dut, bench)


def test_a_frame_that_cannot_leave_is_an_overrun():
    dut = FrameBuffer(8, 4, Storage(SERIES_7))

    async def bench(ctx):
        ctx.set(dut.i.valid, 1)
        await ctx.tick().repeat(11)
        assert not ctx.get(dut.overrun)
        await ctx.tick()
        assert ctx.get(dut.overrun)

    simulate(dut, bench)
