"""The detector's rules in C against those in Python, on input that is made to reach them all.

No data can be trusted to raise an alarm, so `harness/drill.c` stands in for the core's answers.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from pyrospike.detection import rules
from pyrospike.detection.alarm import Alarm, Rule, rule_of
from pyrospike.detection.rows import row_windows
from pyrospike.detection.sound import sound_windows
from pyrospike.detection.window import Window
from pyrospike.model.trained import FloatModel
from pyrospike.sim.detector_output import DetectorLine, compare_run, joined
from pyrospike.sim.faulty_input import faulty_sound, readings_at_the_limits, readings_that_stop
from pyrospike.sim.results import WindowComparison
from pyrospike.sim.streams import Rows, to_pcm
from pyrospike.sim.system import SystemSimulator

Script = list[tuple[str, int]]  # for each window, a letter and the core's lead
ANSWER, RESET = "a", "r"
# The letters but RESET: the window, and what the driver objects.
_LETTERS = {
    ANSWER: (Window(0), ""),
    "u": (Window(0, unproved=True), ""),
    "d": (Window(0, doubt="a doubt"), ""),
    "w": (Window(0, fault="a fault"), ""),
    "x": (Window(0), "a flagged result"),
    "e": (Window(0), "a failure of the driver"),
}
_MOST_LEAST_STEPS = 64
_LOWEST_LEAD = -(1 << 31)  # of every answer without a script


def drill_alarm(simulator: SystemSimulator, model: FloatModel) -> WindowComparison:
    """Every state, step of the evidence and exit status, with the alarm held and self-clearing."""
    own = rule_of(model, simulator.hop)
    quiet = [(ANSWER, -own.margin - 1)] * own.calm_windows
    drills: list[tuple[Script, Alarm, list[str]]]
    drills = [([*first, *quiet], Alarm(own), []) for first in ([], [("w", 0)], [("e", 0)])]
    # Beside the model's own rule: a single window, a wider margin, and two stricter ones.
    others = (
        (0, own.margin),
        (2, own.margin + 9),
        (3, own.margin - 1),
        (9, -3 - model.calibration.sure),
    )
    for self_clearing in (False, True):
        flags = ["--self-clearing"] if self_clearing else []
        drills.append((_script(own), Alarm(own, self_clearing), flags))
        for confirm, margin in others:
            rule = rule_of(model, simulator.hop, confirm, margin)
            options = [*flags, "--confirm", str(confirm), "--margin", str(margin)]
            drills.append((_script(rule), Alarm(rule, self_clearing), options))
    return joined(_drill_script(simulator, *drill) for drill in drills)


def drill_calibration(
    simulator: SystemSimulator, model: FloatModel, *options: str
) -> WindowComparison:
    """With `options`, the detector must follow this model's rule."""
    own = rule_of(model, simulator.hop)
    return _drill_script(simulator, _script(own), Alarm(own), list(options))


def _script(rule: Rule) -> Script:
    """Leads at each end of the steps' range, in runs that fill and drain, then mixed."""
    excesses = {0, 1, rule.rise - 2, rule.rise - 1, rule.rise, -1, -2, -rule.fall, -2 * rule.fall}
    leads = [excess - rule.margin for excess in sorted(excesses)]
    script: Script = []
    for lead in leads:
        script += [(RESET, 0), *[(ANSWER, lead)] * 2 * rule.windows]
        script += [*[(ANSWER, leads[-1])] * rule.windows, *[(ANSWER, lead)] * 2 * rule.windows]
        # From near the limit, the least steps count out what one window of this lead did.
        script += [(RESET, 0), *[(ANSWER, leads[-1])] * (rule.windows - 1), (ANSWER, lead)]
        script += [(ANSWER, -rule.margin)] * min(2 * rule.fall + 1, _MOST_LEAST_STEPS)
    rng, letters = np.random.default_rng(0), [*_LETTERS, *ANSWER * 6, RESET]
    for _ in range(100):
        mixed = [(str(rng.choice(letters)), int(rng.choice(leads))) for _ in range(2)]
        chosen = rng.integers(rng.integers(1, 3), size=rng.integers(1, rule.windows + 3))
        script += [mixed[at] for at in chosen]
    return script


def _drill_script(
    simulator: SystemSimulator, script: Script, alarm: Alarm, options: list[str]
) -> WindowComparison:
    text = "".join(f"{letter}{lead}" for letter, lead in script)
    return compare_run(simulator.drill(*options, script=text), list(_played(script, alarm)))


def _played(script: Script, alarm: Alarm) -> Iterator[DetectorLine]:
    for letter, lead in script:
        if letter == RESET:
            alarm.reset()
            continue
        window, flagged = _LETTERS[letter]
        verdict, _ = window.verdict(lead + alarm.rule.margin >= 0, flagged)
        state = alarm.update(verdict, None if window.fault or flagged else lead)
        yield DetectorLine(0, 0, verdict, state, [], "")


def drill_sound(simulator: SystemSimulator, model: FloatModel, path: Path) -> WindowComparison:
    frontend = model.mel
    to_pcm(faulty_sound(frontend)).tofile(path)
    windows = sound_windows(frontend, str(path), simulator.hop, frontend.rate)
    return _drill_file(simulator, model, path, ["--rate", str(frontend.rate)], windows)


def drill_rows(simulator: SystemSimulator, model: FloatModel, path: Path) -> WindowComparison:
    frontend = model.sensors
    at_limits = Rows(frontend, readings_at_the_limits(frontend), "")
    options = at_limits.write(path, range(len(at_limits.inputs)))
    ranges = _drill_file(simulator, model, path, options, at_limits.windows(path))
    stopping = Rows(frontend, readings_that_stop(frontend), "")
    stopping.write(path, range(len(stopping.inputs)))
    windows = row_windows(frontend, str(path), rules.FROZEN_ROWS)
    return joined([ranges, _drill_file(simulator, model, path, [], windows)])


def _drill_file(
    simulator: SystemSimulator,
    model: FloatModel,
    path: Path,
    options: list[str],
    windows: Iterable[Window],
) -> WindowComparison:
    """`windows` are Python's of the same file. The core says no fire, so that doubts show too.

    The file goes through a pipe, whose end is one more fault.
    """
    alarm, expected = Alarm(rule_of(model, simulator.hop)), []
    windows = list(windows)
    for window in [*windows, Window(windows[-1].position, fault="ended")]:
        verdict, fault = window.verdict(fire=False)
        state = alarm.update(verdict, None if window.fault else _LOWEST_LEAD)
        expected.append(DetectorLine(window.position, 0, verdict, state, [], fault))
    expected[-1] = replace(expected[-1], fault="")  # only the C has words for it
    patience = "--patience", str(rules.MAX_PATIENCE_SECONDS)  # this machine may be busy
    return compare_run(simulator.drill(*options, *patience, piped=path.read_bytes()), expected)
