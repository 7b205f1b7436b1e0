"""One recording, and how it is cut into the clips that the network judges."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from math import ceil
from pathlib import Path

import numpy as np
from msgspec import structs
from numpy.lib.stride_tricks import sliding_window_view

from pyrospike.common.arrays import Floats, Ints
from pyrospike.common.errors import InputError
from pyrospike.data.audio.files import read_blocks
from pyrospike.data.audio.fixed_mel import FixedMel, clip_features
from pyrospike.data.audio.mel import band_shares
from pyrospike.data.audio.monitor import Monitor, is_overdriven, is_stuck, monitor_plan
from pyrospike.data.audio.spec import DEAD, FAINT_POWER, LOUD_LEVEL, OVERDRIVEN, STEADY, MelFrontEnd
from pyrospike.data.classes import fingerprints
from pyrospike.data.samples import evenly_spaced

OVERLOAD = 8.0  # times full scale; lossy codecs overshoot a little
_SLACK = 0.01  # the share of a clip that a codec or a resampler may have lost
_NARROWER = (0.625, 0.5, 0.375, 0.25, 0)  # of a front end's band, for data that has no more
_FIRES_TO_TRY, _MOST_LACKING = 24, 0.25
OVERLOADED = "the sound is far beyond full scale: scale its samples to between -1 and 1"


class TooShortError(InputError):
    """A recording holds less than one clip."""


@dataclass(frozen=True, eq=False)
class Recording:
    name: str
    sound: Path | Floats  # a file, samples at the front end's rate, or decibels [frame, band]
    label: str = ""

    @property
    def features(self) -> Floats | None:
        """The decibels, if the recording has been through the front end already."""
        return None if isinstance(self.sound, Path) or self.sound.ndim == 1 else self.sound

    def blocks(self, rate: int) -> Iterable[Floats]:
        return read_blocks(self.sound, rate) if isinstance(self.sound, Path) else [self.sound]

    def whole(self, rate: int) -> Floats:
        return np.concatenate(list(self.blocks(rate)))


@dataclass(frozen=True)
class Clip:
    name: str
    features: Floats  # decibels [frame, band]
    fingerprint: int
    fault: str | None
    doubt: str  # the fault of any answer but fire


def clips_of(frontend: MelFrontEnd, recording: Recording) -> list[Clip]:
    """Consecutive clips, and a last one that ends where the recording does."""
    monitor = Monitor(frontend)
    edge = monitor_plan(frontend).edge_frames

    def monitored(
        name: str, features: Floats, fingerprint: int, fault: str | None, is_loud: bool
    ) -> Clip:
        monitor.add(features[edge:-edge])
        if not fault and monitor.is_steady:
            fault = STEADY
        doubt = monitor.band_fault or (OVERDRIVEN if is_loud else "")
        return Clip(name, features, fingerprint, fault, doubt)

    if (features := recording.features) is not None:
        if isinstance(frontend, FixedMel):
            raise InputError(f"{recording.name}: holds decibels, and a microphone needs sound.")
        fault, is_loud = _check_features(frontend, features)
        fingerprint = int(fingerprints([features])[0])
        return [monitored(recording.name, features, fingerprint, fault, is_loud)]
    clips = []
    for start, sound in _windows(frontend, recording):
        name = f"{recording.name} at {start / frontend.rate:.1f} s"
        features, fault = clip_features(frontend, sound), fault_of(frontend, sound)
        is_loud = bool(is_overdriven(sound))
        clips.append(monitored(name, features, _fingerprint(sound), fault, is_loud))
    # One clip is too short to tell hiss from rain or a fan.
    if len(clips) > 1 and monitor.is_mostly_steady:
        first = ceil(len(clips) * (1 - monitor.steady_share))
        clips[first:] = [replace(clip, fault=clip.fault or STEADY) for clip in clips[first:]]
    return clips


def fitted_to(frontend: MelFrontEnd, fires: Sequence[Recording]) -> MelFrontEnd:
    """A model that learns fire from sound of a narrower band does not need the rest."""
    starts = [first_clip(frontend, fires[at]) for at in evenly_spaced(len(fires), _FIRES_TO_TRY)]
    clips = [Recording("", start) for start in starts if start is not None]
    widest = frontend.top_hz if frontend.needed_hz is None else frontend.needed_hz
    narrower = [share * frontend.top_hz for share in _NARROWER if share * frontend.top_hz < widest]
    for needed_hz in frontend.needed_hz, *narrower:
        tried = structs.replace(frontend, needed_hz=needed_hz)
        doubts = [clips_of(tried, clip)[0].doubt for clip in clips]
        lacking = sum(doubt not in ("", OVERDRIVEN) for doubt in doubts)
        if lacking <= _MOST_LACKING * len(clips):
            break
    return tried


def first_clip(frontend: MelFrontEnd, recording: Recording) -> Floats | None:
    """Its samples or features, unless the recording is too short."""
    if recording.features is not None:
        return recording.features
    try:
        return next(_windows(frontend, recording))[1]
    except TooShortError:
        return None


def clip_fingerprints(frontend: MelFrontEnd, recording: Recording) -> Ints:
    """The fingerprints of `clips_of`; none for a recording too short to be judged."""
    if (features := recording.features) is not None:
        return fingerprints([features])
    try:
        return np.array([_fingerprint(sound) for _, sound in _windows(frontend, recording)])
    except TooShortError:
        return np.zeros(0, np.int64)


def fault_of(frontend: MelFrontEnd, sound: Floats) -> str | None:
    """Why no verdict of safety may rest on this clip, if there is a reason."""
    edge = frontend.window // 2  # where a resampler rings
    hops = sliding_window_view(sound[edge:-edge], min(frontend.hop, edge))[:: frontend.hop]
    if np.all((hops.var(axis=1) < FAINT_POWER) | is_stuck(hops)):
        return DEAD
    if np.abs(sound).max() > OVERLOAD:
        return OVERLOADED
    return None


def _check_features(frontend: MelFrontEnd, features: Floats) -> tuple[str | None, bool]:
    """The fault, and whether the sound is overdriven. Without samples, power stands for both."""
    edge = frontend.window // frontend.hop
    inner = features[edge:-edge]
    powers = 10 ** (inner / 10) @ band_shares(frontend)
    if powers.max() > OVERLOAD**2:
        return OVERLOADED, True
    if powers.max() < FAINT_POWER or not np.ptp(inner, axis=0).any():
        return DEAD, False
    return None, bool(powers.mean() > LOUD_LEVEL**2)


def _fingerprint(sound: Floats) -> int:
    return int(fingerprints([sound[::7]])[0])


def _windows(frontend: MelFrontEnd, recording: Recording) -> Iterator[tuple[int, Floats]]:
    size = frontend.clip_samples
    start = 0
    last = waiting = np.zeros(0, np.float32)
    for block in recording.blocks(frontend.rate):
        waiting = np.concatenate([waiting, block])
        while len(waiting) >= size:
            last, waiting = waiting[:size], waiting[size:]
            yield start, last
            start += size
    if start and len(waiting) > size * _SLACK:
        yield start + len(waiting) - size, np.concatenate([last[len(waiting) :], waiting])
    elif not start and len(waiting) >= size * (1 - _SLACK):
        yield 0, np.pad(waiting, (0, size - len(waiting)))
    elif not start:
        raise TooShortError(
            f"{recording.name}: too short, at {len(waiting) / frontend.rate:.2f} s. Give at least "
            f"{size / frontend.rate:g} s of sound."
        )
