"""`pyrospike alarms`: what `listen` would do on whole recordings, with each rule."""

import logging
from dataclasses import dataclass
from itertools import groupby, takewhile
from operator import itemgetter
from pathlib import Path
from statistics import median

import numpy as np
from scipy.stats import chi2
from tqdm import tqdm

from pyrospike.commands.listen import check_timing, judge
from pyrospike.commands.models import PathArgument, fed_network, open_detector, through_microphone
from pyrospike.common.errors import InputError
from pyrospike.data.audio.clips import label_of
from pyrospike.data.audio.dataset import find_part, left_out_note
from pyrospike.data.audio.recording import TooShortError, clip_fingerprints
from pyrospike.data.classes import seen_before
from pyrospike.data.folders import split_folders
from pyrospike.data.npz import DataArgument, data_path
from pyrospike.detection import rules
from pyrospike.detection.alarm import Alarm, Rule, rule_of
from pyrospike.detection.follower import Follower, usual_hop
from pyrospike.detection.rules import State, Verdict
from pyrospike.detection.window import UNWATCHED
from pyrospike.frontends import StreamOptions, mel
from pyrospike.graph.network import Network
from pyrospike.model.trained import FloatModel
from pyrospike.report.plot_files import require_plot_path
from pyrospike.report.tradeoff import plot_tradeoff
from pyrospike.results import AlarmCounts, AtMargin

log = logging.getLogger(__name__)

MOST_MARGINS = 64
CONFIRMS = (0.0, 2.5, 5.0, 10.0, 20.0)  # seconds
LONG_ALARM_SECONDS = 60  # after which a false alarm that has not cleared counts again


@dataclass(frozen=True)
class Heard:
    """One recording's windows."""

    name: str
    ends: list[float]  # seconds
    leads: list[int | None]  # None without a valid result
    seconds: float  # without the windows that have a fault

    def alarms(self, rule: Rule) -> list[tuple[float, float]]:
        """When each starts and ends, as if someone reset it once its sound was over."""
        alarm = Alarm(rule, self_clearing=True)
        states = [alarm.update(_verdict(by, rule.margin), by) for by in self.leads]
        timed = zip(states, self.ends, strict=True)
        runs = (list(run) for state, run in groupby(timed, itemgetter(0)) if state == State.ALARM)
        return [(run[0][1], run[-1][1]) for run in runs]

    def false_alarms(self, rule: Rule) -> int:
        return sum(1 + int((end - start) / LONG_ALARM_SECONDS) for start, end in self.alarms(rule))

    def would_alarm_later(self, rule: Rule) -> bool:
        """It raises no alarm, but only because it ends: its evidence grows each time it plays."""
        growth = sum(rule.step(by) for by in self.leads if by is not None)
        return growth > 0 and not self.alarms(rule)


def _verdict(by: int | None, margin: int) -> Verdict:
    if by is None:
        return Verdict.FAULT
    return Verdict.FIRE if by + margin >= 0 else Verdict.NO_FIRE


def alarms(
    model: PathArgument,
    data: DataArgument,
    *,
    output: PathArgument = "out/alarms.png",
    per_hour: float | None = None,
    split: str | None = None,
    hop: float | None = None,
    confirm: float = rules.CONFIRM["audio"],
    microphone: str | None = None,
    gain_db: int | None = None,
) -> AlarmCounts:
    """Count false alarms and detected fires in class folders of long recordings, and plot them.

    With `per_hour`, choose the most sensitive margin that raises no more false alarms than that,
    on the `val` split if there is one. Otherwise the figures are those of the model's own margin.
    `microphone` and `gain_db` are those of `listen`.
    """
    check_timing(hop, confirm)
    if per_hour is not None and not per_hour >= 0:
        raise InputError(f"--per-hour must not be negative, not {per_hour}.")
    require_plot_path(Path(output), "alarms")
    if per_hour is not None and not split and (splits := split_folders(data_path(data))):
        split = "val" if "val" in splits else "train"
    opened = through_microphone(open_detector(model), model, microphone, gain_db)
    trained, network = opened.trained, fed_network(opened, model)
    hop = hop or usual_hop(trained, network)
    own = rule_of(trained, hop, confirm)
    fires, others, source = _hear_all(trained, network, data_path(data), split, hop, own)

    def row(margin: int, seconds: float = confirm) -> AtMargin:
        return _row(fires, others, rule_of(trained, hop, seconds, margin), seconds)

    def keeps_to(rate: float, found: AtMargin) -> bool:
        rule = rule_of(trained, hop, confirm, found["margin"])
        later = sum(each.would_alarm_later(rule) for each in others)
        return (found["false_alarms"] + later) / (_seconds(others) / 3600) <= rate

    leads = [by for each in fires + others for by in each.leads if by is not None]
    margins = np.linspace(-max(leads) - 1, -min(leads), MOST_MARGINS).round().astype(int)
    rows = {margin: row(margin) for margin in sorted({own.margin, *margins.tolist()})}
    chosen = rows[own.margin]
    if per_hour is not None:
        # Alarms run together at large margins, where the rate can fall again.
        *_, chosen = takewhile(lambda each: keeps_to(per_hour, each), rows.values())
    if fires and not chosen["fires_detected"]:
        log.warning("At margin %d none of the fires raises an alarm.", chosen["margin"])
    rule = rule_of(trained, hop, confirm, chosen["margin"])
    lasted = sum(each.ends[-1] for each in fires + others)
    counts: AlarmCounts = {
        "data": source,
        "margins": list(rows.values()),
        "confirms": [row(rule.margin, seconds) for seconds in sorted({confirm, *CONFIRMS})],
        "scenes_without_fire": len(others),
        "minutes_without_fire": _seconds(others) / 60,
        "minutes_of_faults": (lasted - _seconds(fires + others)) / 60,
        "fires": len(fires),
        **chosen,
        "false_alarms_in": [each.name for each in others if each.alarms(rule)],
        "plot": str(output),
    }
    plot_tradeoff(counts, trained.mel.clip_samples / trained.mel.rate, Path(output))
    return counts


def hear(trained: FloatModel, network: Network, name: str, hop: float) -> Heard:
    """A recording that is too short has no windows."""
    stream = mel.windows(trained, name, StreamOptions(hop, None, rules.FROZEN_ROWS), UNWATCHED)
    try:
        judged = list(judge(Follower(trained, network, hop), stream, Alarm(rule_of(trained, hop))))
    except TooShortError:
        judged = []
    ends = [each.position for each in judged]
    steps = np.diff([0, *ends]).tolist()
    seconds = sum(step for step, each in zip(steps, judged, strict=True) if not each.fault)
    return Heard(name, ends, [each.lead for each in judged], seconds)


def _hear_all(
    trained: FloatModel, network: Network, data: Path, split: str | None, hop: float, rule: Rule
) -> tuple[list[Heard], list[Heard], str]:
    """The recordings of fire, the others, and in words what they are."""
    part = find_part(trained.mel, data, split)
    fires, others, short = list[Heard](), list[Heard](), []
    for recording in tqdm(part.recordings, unit="file", disable=None, leave=False):
        if not isinstance(recording.sound, Path):
            raise InputError(f"{data}: holds clips. Give class folders of long recordings.")
        is_fire = label_of(recording, trained.classes, trained.merged) == network.alarm
        heard = hear(trained, network, recording.name, hop)
        if len(heard.ends) < rule.windows:
            short.append(recording.name)
        else:
            (fires if is_fire else others).append(heard)
    source = part.source + left_out_note(short, "too short to raise an alarm")
    if not _seconds(others):
        raise InputError(
            f"{source}: has no long recording without fire, or only silent ones. Add some."
        )
    prints = [clip_fingerprints(trained.mel, recording) for recording in part.recordings]
    if seen := sum(bool(seen_before(each, trained.trained_on)) for each in prints):
        log.warning("The model was trained on %d of these files, so the figures flatter it.", seen)
    return fires, others, source


def _row(fires: list[Heard], others: list[Heard], rule: Rule, confirm: float) -> AtMargin:
    by_scene = [each.false_alarms(rule) for each in others]
    waits = [raised[0][0] for each in fires if (raised := each.alarms(rule))]
    false, hours = sum(by_scene), _seconds(others) / 3600
    return {
        "margin": rule.margin,
        "confirm": confirm,
        "false_alarms": false,
        "scenes_with_alarm": sum(count > 0 for count in by_scene),
        "per_hour": false / hours,
        "per_hour_at_most": float(chi2.ppf(0.95, 2 * false + 2)) / 2 / hours,  # Poisson's bound
        "fires_detected": len(waits),
        "median_seconds_to_alarm": median(waits) if waits else None,
        "most_seconds_to_alarm": max(waits, default=None),
    }


def _seconds(recordings: list[Heard]) -> float:
    return sum(each.seconds for each in recordings)
