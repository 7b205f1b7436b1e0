"""`pyrospike listen`: on the host, what the detector program does on the board."""

import logging
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import asdict
from itertools import islice
from pathlib import Path

from pyrospike.commands.models import PathArgument, fed_network, open_detector, through_microphone
from pyrospike.common.errors import InputError
from pyrospike.detection import rules
from pyrospike.detection.alarm import Alarm, rule_of
from pyrospike.detection.follower import Follower, usual_hop
from pyrospike.detection.rules import Verdict
from pyrospike.detection.window import Watch, Window, is_stream, shown_name
from pyrospike.frontends import StreamOptions, streaming_front_end_of
from pyrospike.graph import integer
from pyrospike.graph.decision import Flag
from pyrospike.model.metrics import lead
from pyrospike.report.plot_files import require_plot_path
from pyrospike.report.timeline import FaultRecord, Judged, Span, Timeline
from pyrospike.results import Listening, TableRow

log = logging.getLogger(__name__)

_LEAST_BATCH, _MOST_BATCH = 384, 1024  # windows, which share rows or the cost of a call


def listen(
    model: PathArgument,
    file: PathArgument,
    *,
    output: PathArgument = "out/timeline.png",
    hop: float | None = None,
    confirm: float | None = None,
    margin: int | None = None,
    rate: int | None = None,
    frozen: int = rules.FROZEN_ROWS,
    patience: float | None = None,
    self_clearing: bool = False,
    microphone: str | None = None,
    gain_db: int | None = None,
) -> Listening:
    """Follow a recording or a table of any length, in constant memory, and plot it to `output`.

    The file `-` is standard input; there and on a pipe each change is logged as it happens,
    SIGUSR1 resets the alarm, and Ctrl-C ends the stream. A sure fire raises the alarm `confirm`
    seconds or rows after its first window, and the alarm holds unless it is `self_clearing`.
    `margin` replaces the model's own. `hop` is in seconds, and by default about half of one. With
    a `rate`, a pipe or a .raw file holds bare 16-bit mono samples. `frozen` equal rows count as a
    fault, as do `patience` seconds without input. With the `microphone` "i2s", the front end and
    its checks are those that `build` puts in the fabric.
    """
    check_timing(hop, confirm)
    _check_options(margin or 0, frozen, patience)
    require_plot_path(Path(output), "listen")
    opened = through_microphone(open_detector(model), model, microphone, gain_db)
    network, name = fed_network(opened, model), str(file)
    hop = hop or usual_hop(opened.trained, network)
    follower = Follower(opened.trained, network, hop)
    alarm = Alarm(rule_of(opened.trained, hop, confirm, margin), self_clearing)
    live = is_stream(name)

    def follow(stream: Iterator[Window]) -> None:
        for judged in judge(follower, stream, alarm, live):
            if timeline.add(judged) and live:
                log.info("%s %g: %s %s", timeline.unit, judged.position, judged.state, judged.fault)

    front_end = streaming_front_end_of(opened.trained)
    if front_end is None:
        raise InputError(f"{model}: has no front end for a stream. Use `pyrospike predict`.")
    seconds = patience or rules.PATIENCE_SECONDS[front_end.SOURCE]
    watch = Watch(seconds, lambda stall: follow(iter([stall])))
    stream = front_end.windows(opened.trained, name, StreamOptions(hop, rate, frozen), watch)
    timeline = Timeline(front_end.UNIT, front_end.LEVEL)
    with _controlled_by_signals(alarm) if live else nullcontext():
        follow(stream)
    if not timeline.spans:
        raise InputError(f"{shown_name(name)}: stopped before the first window. Let it run longer.")
    timeline.plot(Path(output))
    return {
        "unit": timeline.unit,
        "spans": list(map(_as_row, timeline.spans)),
        "spans_not_listed": timeline.spans_not_listed or None,
        "faults": list(map(_as_row, timeline.faults.values())),
        "windows": timeline.verdicts.total(),
        "fire_windows": timeline.verdicts[Verdict.FIRE],
        "fault_windows": timeline.verdicts[Verdict.FAULT],
        "alarms": timeline.alarms,
        "state": timeline.spans[-1].state,
        "plot": str(output),
    }


@contextmanager
def _controlled_by_signals(alarm: Alarm) -> Iterator[None]:
    """Python lets only its main thread take signals."""
    is_main = threading.current_thread() is threading.main_thread()
    if is_main:
        earlier = signal.signal(signal.SIGUSR1, lambda *_: alarm.reset())
    try:
        with suppress(KeyboardInterrupt):
            yield
    finally:
        if is_main:
            signal.signal(signal.SIGUSR1, earlier)


def _as_row(record: Span | FaultRecord) -> TableRow:
    return {key.rstrip("_"): value for key, value in asdict(record).items()}


def judge(
    follower: Follower, stream: Iterator[Window], alarm: Alarm, live: bool = False
) -> Iterator[Judged]:
    """A window with a fault never reaches the network."""
    network, margin = follower.network, alarm.rule.margin
    # One at a time when live, so that a stall is reported after all that came before it.
    batch = 1 if live else min(max(_LEAST_BATCH, integer.batch_size(network)), _MOST_BATCH)
    while windows := list(islice(stream, batch)):
        usable = [window for window in windows if window.features is not None]
        answers: Iterator[tuple[int, int, list[int], int]] = iter(())
        if usable:
            results = follower.run(usable, margin)
            leads = lead(results.scores, network.alarm)
            columns = results.labels, results.flags, results.scores, leads
            answers = zip(*(column.tolist() for column in columns), strict=True)
        for window in windows:
            label, flags, scores, by = (0, 0, [], 0) if window.features is None else next(answers)
            flagged = Flag(flags).describe() if flags else ""
            verdict, fault = window.verdict(label == network.alarm, flagged)
            valid_lead = None if window.fault or flags else by
            state = alarm.update(verdict, valid_lead)
            yield Judged(window.position, window.level, verdict, state, scores, fault, valid_lead)


def check_timing(hop: float | None, confirm: float | None) -> None:
    if hop is not None and not 0 < hop <= rules.MAX_HOP_SECONDS:
        raise InputError(
            f"--hop must be above 0 and at most {rules.MAX_HOP_SECONDS} seconds, not {hop}."
        )
    if confirm is not None and not 0 <= confirm <= rules.MAX_CONFIRM:
        raise InputError(f"--confirm must be 0 to {rules.MAX_CONFIRM}, not {confirm}.")


def _check_options(margin: int, frozen: int, patience: float | None) -> None:
    shortest, longest_wait = rules.MIN_PATIENCE_SECONDS, rules.MAX_PATIENCE_SECONDS
    if patience is not None and not shortest <= patience <= longest_wait:
        raise InputError(
            f"--patience must be {shortest} to {longest_wait} seconds, not {patience}."
        )
    if frozen < 0 or not -(1 << 31) <= margin < 1 << 31:
        raise InputError("--frozen must not be negative, and --margin must fit 32 bits.")
