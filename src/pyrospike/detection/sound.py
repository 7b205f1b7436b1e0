"""Windows of a long recording or a pipe: the host's counterpart of `audio/listener.c`."""

from collections.abc import Iterator
from contextlib import nullcontext, suppress
from math import log10
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from pyrospike.common.arrays import Floats, Ints
from pyrospike.data.audio.blocks import Damage
from pyrospike.data.audio.files import stream_blocks
from pyrospike.data.audio.mel import log_mel
from pyrospike.data.audio.monitor import Monitor, is_overdriven, is_stuck, monitor_plan
from pyrospike.data.audio.recording import OVERLOAD, OVERLOADED, TooShortError
from pyrospike.data.audio.spec import (
    DEAD,
    FAINT_POWER,
    OVERDRIVEN,
    PCM_FULL_SCALE,
    STEADY,
    MelFrontEnd,
)
from pyrospike.detection import rules
from pyrospike.detection.rules import FAULTS, RAW_SUFFIXES, frames_in
from pyrospike.detection.window import UNWATCHED, Watch, Window, is_stream, open_bytes, shown_name


class SoundWindows:
    """Gives the first full window, one every `hop` seconds, and one for any frames left over."""

    def __init__(self, frontend: MelFrontEnd, hop: float) -> None:
        self.frontend = frontend
        self._every = frames_in(hop, frontend.rate, frontend.hop)
        self._dead_frames = frames_in(rules.DEAD_SECONDS, frontend.rate, frontend.hop)
        self._faint_frames = rules.faint_frames(frontend)
        self._loud_frames = rules.loud_frames(frontend)
        self._lead = monitor_plan(frontend).edge_frames
        self._held = np.zeros(self._lead * frontend.hop, np.float32)
        self._recent = np.zeros((frontend.frames, frontend.bands), np.float32)
        self._monitor = Monitor(frontend)
        self._judged = self._still = self._faint = self._spoilt_until = self.frames = 0
        self._loud = self._overdriven_until = 0
        self._energy, self._spoilt_by = 0.0, ""

    def feed(self, samples: Floats, is_padding: bool = False) -> Iterator[Window]:
        """The frames are taken in pieces that end where a window does."""
        decibels, hops = self._frames(samples)
        if not len(decibels):
            return
        rows, first = self.frontend.frames, self.frames
        self._recent = recent = np.concatenate([self._recent[-rows:], decibels])
        variances = hops.var(axis=1, dtype=np.float64)
        causes = self._causes(hops, variances)
        overdriven = self._overdriven(hops)
        while (start := self.frames - first) < len(decibels):
            due = max(rows, self.frames + 1 + (rows - self.frames - 1) % self._every)
            end = min(due - first, len(decibels))
            self.frames = first + end
            self._energy += float(variances[start:end].sum())
            if spoilt := [at for at in range(start, end) if at in causes]:
                self._spoilt_until = first + spoilt[-1] + 1 + rows
                self._spoilt_by = causes[spoilt[-1]]
            if loud := [at for at in range(start, end) if at in overdriven]:
                self._overdriven_until = first + loud[-1] + 1 + rows
            if not is_padding:
                self._monitor.add(decibels[max(start, self._lead - first) : end])
            if self.frames == due:
                yield self._window(recent[end : end + rows])

    def gap(self, cause: str) -> Window:
        """A fault now, and in each window that spans this moment."""
        self._spoilt_until, self._spoilt_by = self.frames + self.frontend.frames, cause
        return Window(self._position(), fault=cause)

    def finish(self) -> Iterator[Window]:
        yield from self.feed(np.zeros(self.frontend.window // 2, np.float32), is_padding=True)
        rows = self.frontend.frames
        if self.frames <= rows:  # one window is too short to tell hiss from rain
            return
        if self.frames > self._judged:
            yield self._window(self._recent[-rows:])
        if self._monitor.is_mostly_steady and not self._fault():
            yield self.gap(STEADY)

    def _position(self) -> float:
        return max(self.frames - 1, 0) * self.frontend.hop / self.frontend.rate

    def _causes(self, hops: Floats, variances: Floats) -> dict[int, str]:
        """The frames that spoil every window that holds them."""
        highest, lowest = hops.max(axis=1), hops.min(axis=1)
        is_flat = (highest - lowest) * PCM_FULL_SCALE < rules.DEAD_STEPS
        still = _run_lengths(is_flat | is_stuck(hops), self._still)
        faint = _run_lengths(variances < FAINT_POWER, self._faint)
        self._still, self._faint = int(still[-1]), int(faint[-1])
        overloaded = np.flatnonzero(np.maximum(highest, -lowest) > OVERLOAD)
        dead = np.flatnonzero((still >= self._dead_frames) | (faint >= self._faint_frames))
        return dict.fromkeys(overloaded.tolist(), OVERLOADED) | dict.fromkeys(dead.tolist(), DEAD)

    def _overdriven(self, hops: Floats) -> set[int]:
        """The frames that put in doubt every window that holds them."""
        loud = _run_lengths(is_overdriven(hops), self._loud)
        self._loud = int(loud[-1])
        return set(np.flatnonzero(loud >= self._loud_frames).tolist())

    def _fault(self) -> str:
        if self.frames < self._spoilt_until:
            return self._spoilt_by
        return STEADY if self._monitor.is_steady else ""

    def _window(self, features: Floats) -> Window:
        power = self._energy / (self.frames - self._judged)
        level = 10 * log10(max(power, 10 ** (rules.LEVEL_FLOOR_DB / 10)))
        self._judged, self._energy = self.frames, 0.0
        if fault := self._fault():
            return Window(self._position(), level, fault=fault)
        is_loud = self.frames < self._overdriven_until
        doubt = self._monitor.band_fault or (OVERDRIVEN if is_loud else "")
        return Window(self._position(), level, features, doubt=doubt, frames=self.frames)

    def _frames(self, samples: Floats) -> tuple[Floats, Floats]:
        """The decibels of those that `samples` complete, and the hop before each one's centre."""
        hop, half, lead = self.frontend.hop, self.frontend.window // 2, self._lead
        self._held = held = np.concatenate([self._held, samples])
        count = (len(held) - half) // hop - lead + 1
        if count <= 0:
            return held[:0], held[:0]
        self._held = held[count * hop :]
        hops = held[(lead - 1) * hop :][: count * hop].reshape(count, hop)[:, -half:]
        return log_mel(self.frontend, held)[lead : lead + count], hops


def _run_lengths(found: NDArray[np.bool_], before: int) -> Ints:
    """How many in a row are found up to each, with `before` of them before the first."""
    counts = np.arange(1, len(found) + 1)
    lengths: Ints = counts - np.maximum.accumulate(np.where(found, -before, counts))
    return lengths


def sound_windows(
    frontend: MelFrontEnd, name: str, hop: float, rate: int | None = None, watch: Watch = UNWATCHED
) -> Iterator[Window]:
    return windows_of(SoundWindows(frontend, hop), name, rate, watch)


def windows_of(
    listener: SoundWindows, name: str, rate: int | None, watch: Watch
) -> Iterator[Window]:
    """`rate` is that of raw samples, in a pipe or a file whose name says that it holds them.

    Damage is a fault where it is met, and again at the end.
    """
    frontend, shown = listener.frontend, shown_name(name)
    damage = unreported = ""
    if not is_stream(name) and Path(name).suffix.lower() not in RAW_SUFFIXES:
        rate = None
    file = open_bytes(name, watch.patience, lambda: watch.report(listener.gap(FAULTS["STALLED"])))
    # Ctrl-C is how a live stream ends, so what was heard is still judged as a whole.
    with file, suppress(KeyboardInterrupt) if is_stream(name) else nullcontext():
        for block in stream_blocks(file, shown, frontend.rate, rate):
            if isinstance(block, Damage):
                damage = unreported = block
                continue
            if unreported:
                yield listener.gap(unreported)
                unreported = ""
            yield from listener.feed(block)
            file.waited = 0
    yield from listener.finish()
    if listener.frames < frontend.frames:
        seconds = (frontend.frames - 1) * frontend.hop / frontend.rate
        cause = damage or "too short"
        raise TooShortError(f"{shown}: {cause}. Give at least {seconds:g} s of sound.")
    if damage:
        yield listener.gap(damage)
