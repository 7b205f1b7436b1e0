"""From the core's results and the checks of the sound to the alarm's state."""

import enum
from dataclasses import dataclass

from amaranth.hdl import Cat, Module, Mux, Signal, signed
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from pyrospike.hw.blocks.logic import flow, index_bits, lookup, named, registered
from pyrospike.hw.bus.axi import AXI_STREAM
from pyrospike.hw.bus.decision import HEADER
from pyrospike.hw.checks import at_least

# What the checks say of each frame.
CHECKS = data.StructLayout(
    {"ends_window": 1, "dead": 1, "steady": 1, "overdriven": 1, "lacks_band": 1}
)


class Finding(enum.IntEnum):
    """What one window says. All but the first two are faults."""

    NO_FIRE = 0
    FIRE = 1
    OVERDRIVEN = 2
    LACKS_BAND = 3  # the last that has a lead
    DEAD = 4
    STEADY = 5
    FLAGGED = 6
    OVERRUN = 7


@dataclass(frozen=True)
class Judging:
    """The alarm's rule, as `detection.alarm.Rule` has it, and which results it takes."""

    skipped: int  # results, before the first window's
    every: int  # then one result in so many
    classes: int
    alarm_class: int
    score_bits: int
    margin: int
    rise: int
    fall: int
    limit: int
    calm_windows: int
    states: tuple[str, ...]  # their names; the first is the alarm
    next_states: tuple[int, ...]  # by the bits: was alarm, enough fire, enough safe, fault

    @property
    def verdict(self) -> data.StructLayout:
        state, finding = index_bits(len(self.states)), index_bits(len(Finding))
        lead = signed(self.score_bits + 1)
        return data.StructLayout({"state": state, "finding": finding, "lead": lead})


class Judge(wiring.Component):
    """Joins each window's result with the checks of its last frame, and gives a verdict.

    It drops the first `judging.skipped` results, and then takes one in `judging.every`. A window's
    lead is its alarm score less the best other. Leads add up to evidence, which raises the alarm at
    `judging.limit`, and only a reset ends it. A window with a fault adds nothing. Either part of a
    verdict may wait for the other until the next window's comes, which then stalls.
    """

    def __init__(self, judging: Judging) -> None:
        at_least(1, every=judging.every, limit=judging.limit, calm_windows=judging.calm_windows)
        at_least(2, classes=judging.classes)
        self._judging = judging
        super().__init__(
            {
                "results": In(AXI_STREAM),
                "checks": In(stream.Signature(CHECKS)),
                "overrun": In(1),
                "o": Out(flow(judging.verdict)),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        judging, verdict = self._judging, self.o.p
        joins = Signal()
        has_result, is_flagged, lead = self._take_result(m, joins)
        has_checks = Signal()
        checks = CHECKS(registered(m, self.checks.p, name="found", enable=~has_checks))
        m.d.comb += [
            self.checks.ready.eq(~has_checks | ~self.checks.p.ends_window),
            joins.eq(has_result & has_checks),
        ]
        arrives = self.checks.valid & self.checks.p.ends_window
        m.d.sync += has_checks.eq(Mux(has_checks, ~joins, arrives))

        finding = Mux(checks.overdriven, Finding.OVERDRIVEN, Finding.NO_FIRE)
        for holds, stronger in (
            (checks.lacks_band, Finding.LACKS_BAND),
            (lead >= -judging.margin, Finding.FIRE),
            (is_flagged, Finding.FLAGGED),
            (checks.steady, Finding.STEADY),
            (checks.dead, Finding.DEAD),
            (self.overrun, Finding.OVERRUN),
        ):
            finding = Mux(holds, stronger, finding)
        with m.If(joins):
            m.d.sync += [verdict.finding.eq(finding), verdict.lead.eq(lead)]
        self._weigh(m, joins)
        return m

    def _take_result(self, m: Module, joins: Signal) -> tuple[Signal, Signal, Signal]:
        """Whether a window's result is at hand, whether it is flagged, and its lead."""
        judging, results = self._judging, self.results
        has_result, is_flagged = Signal(name="has_result"), Signal(name="is_flagged")
        to_drop = Signal(range(max(judging.skipped + 1, judging.every)), init=judging.skipped)
        place = Signal(range(judging.classes + 1))
        score = results.p.data[: judging.score_bits].as_signed()
        own = Signal.like(score, name="alarm_score", reset_less=True)
        best = Signal.like(score, name="best_other", reset_less=True)
        is_wanted = named(m, to_drop == 0, "is_wanted")
        m.d.comb += results.ready.eq(~has_result | ~is_wanted)
        with m.If(joins):
            m.d.sync += has_result.eq(0)
        with m.If(results.valid & results.ready):
            m.d.sync += place.eq(Mux(results.p.last, 0, place + 1))
            with m.If(results.p.last):
                m.d.sync += to_drop.eq(Mux(is_wanted, judging.every - 1, to_drop - 1))
        with m.If(results.valid & results.ready & is_wanted):
            m.d.sync += has_result.eq(results.p.last)
            with m.If(place == 0):
                m.d.sync += is_flagged.eq(~HEADER(results.p.data).valid)
                m.d.sync += best.eq(-(1 << judging.score_bits - 1))
            with m.Elif(place == 1 + judging.alarm_class):
                m.d.sync += own.eq(score)
            with m.Elif(score > best):
                m.d.sync += best.eq(score)
        return has_result, is_flagged, named(m, own - best, "lead")

    def _weigh(self, m: Module, joins: Signal) -> None:
        """The rule's step, its two counters and its state, a cycle each."""
        judging, verdict = self._judging, self.o.p
        progress = Signal(4)
        m.d.sync += [progress.eq(Cat(joins, progress)), self.o.valid.eq(progress[3])]
        excess = verdict.lead + judging.margin
        step = registered(m, Mux(excess < 0, excess, excess + 1), name="unlimited_step")
        step = Mux(
            step > judging.rise, judging.rise, Mux(step < -judging.fall, -judging.fall, step)
        )
        evidence = Signal(range(judging.limit + 1))
        calm = Signal(range(judging.calm_windows + 1))
        total = registered(m, evidence + step, name="total")
        with m.If(progress[2] & (verdict.finding <= Finding.LACKS_BAND)):
            m.d.sync += evidence.eq(
                Mux(total < 0, 0, Mux(total > judging.limit, judging.limit, total))
            )
        is_calm = calm == judging.calm_windows
        with m.If(progress[2] & (verdict.finding == Finding.NO_FIRE)):
            m.d.sync += calm.eq(calm + ~is_calm)
        with m.Elif(progress[2]):
            m.d.sync += calm.eq(calm - calm.any())

        was_alarm = Signal()
        facts = was_alarm, evidence == judging.limit, (evidence == 0) & is_calm
        facts = Cat(*facts, verdict.finding > Finding.FIRE)
        state = named(m, lookup(judging.next_states, facts, len(verdict.state)), "state")
        with m.If(progress[3]):
            m.d.sync += [verdict.state.eq(state), was_alarm.eq(state == 0)]
