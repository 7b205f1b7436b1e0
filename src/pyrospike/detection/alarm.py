"""How scores add up to an alarm: two saturating counters. `detection/alarm.c` is the same in C."""

from dataclasses import dataclass
from functools import cached_property

from msgspec import structs

from pyrospike.data.audio.spec import MelFrontEnd
from pyrospike.detection import rules
from pyrospike.detection.rules import State, Verdict
from pyrospike.model.trained import Calibration, FloatModel


@dataclass(frozen=True)
class Rule:
    """A window's lead is its alarm score less the best other. It says fire from `-margin` up."""

    margin: int
    rise: int  # the most evidence that one window adds
    windows: int  # this many that add the most raise the alarm

    @cached_property
    def fall(self) -> int:
        """The most that one takes away."""
        return rules.FALL_PER_RISE * self.rise

    @cached_property
    def limit(self) -> int:
        """The evidence that raises the alarm."""
        return self.windows * self.rise

    @cached_property
    def calm_windows(self) -> int:
        return min(self.windows, rules.CALM_WINDOWS)

    def step(self, lead: int) -> int:
        """Never 0, so that no lasting answer leaves the evidence where it is."""
        excess = lead + self.margin
        if excess >= 0:
            return min(excess + 1, self.rise)
        return max(excess, -self.fall)


def rule_of(
    model: FloatModel,
    hop: float = rules.HOP_SECONDS,
    confirm: float | None = None,
    margin: int | None = None,
) -> Rule:
    """The model's own, but for what is given. A sure fire alarms as soon at any `hop`."""
    if isinstance(mel := model.frontend, MelFrontEnd):
        spacing = rules.frames_in(hop, mel.rate, mel.hop) * mel.hop / mel.rate
        usual = rules.CONFIRM["audio"]
    else:
        spacing, usual = 1.0, rules.CONFIRM["sensors"]
    later = int((usual if confirm is None else confirm) / spacing + 0.5)
    own = model.calibration
    margin = own.margin if margin is None else margin
    # A stricter margin leaves less room below a sure lead, which must still count in full.
    rise = max(1, own.sure + min(margin, own.margin) + 1)
    return Rule(margin, rise, 1 + later)


def with_margin(model: FloatModel, margin: int) -> FloatModel:
    """A model whose own rule is that of `model` at this `margin`."""
    sure = rule_of(model, margin=margin).rise - 1 - margin
    return structs.replace(model, calibration=Calibration(margin, sure))


class Alarm:
    """Raised when the evidence reaches the limit, and held until it is reset.

    One that is `self_clearing` also ends when it would otherwise say `clear`.
    """

    def __init__(self, rule: Rule, self_clearing: bool = False) -> None:
        self.rule, self._holds = rule, not self_clearing
        self.reset()

    def reset(self) -> None:
        """Empties the counters too, so that only new windows can say `clear`, or alarm again."""
        self._evidence = self._calm = 0
        self.state = State.UNSURE

    def update(self, verdict: Verdict, lead: int | None) -> State:
        """A window without a valid result has no `lead`, and leaves the evidence alone."""
        rule = self.rule
        if lead is not None:
            self._evidence = min(max(self._evidence + rule.step(lead), 0), rule.limit)
        if verdict == Verdict.NO_FIRE:
            self._calm = min(self._calm + 1, rule.calm_windows)
        else:
            self._calm = max(self._calm - 1, 0)
        self.state = rules.next_state(
            self._holds,
            self.state == State.ALARM,
            self._evidence == rule.limit,
            self._evidence == 0 and self._calm == rule.calm_windows,
            verdict == Verdict.FAULT,
        )
        return self.state
