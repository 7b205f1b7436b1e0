"""Endless varied training clips from a few recordings.

Sound goes through the front end once for each speed. Cropping, filtering, echo, mixing and gain
then work on Mel powers, which add as the powers of unrelated sounds do.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import soxr
from numpy.random import Generator

from pyrospike.model.arrays import Floats, Ints
from pyrospike.model.audio import synthetic
from pyrospike.model.audio.mel import band_shares, decibels, mel_power
from pyrospike.model.audio.recording import Recording
from pyrospike.model.audio.spec import MelFrontEnd
from pyrospike.model.errors import InputError

SPEEDS = (1.0, 0.8, 0.9, 1.12, 1.27, 1.45)
_SYNTHETIC_SOUNDS = 200  # of crackle, and of near misses
_SHORTEST_SECONDS = 0.5


@dataclass(frozen=True)
class Variety:
    """How far clips stray from the recordings. Shares are probabilities for each clip."""

    synthetic: float = 0.15
    mixed: float = 0.6
    snr_db: tuple[float, float] = (-2, 18)
    layered: float = 0.25  # two sounds of the same class
    filtered: float = 0.75
    filter_db: float = 4.0
    echo: float = 0.12
    noisy: float = 0.3
    level_db: tuple[float, float] = (-52, -24)
    extreme_level: float = 0.08


@dataclass(frozen=True)
class Source:
    """A recording as Mel powers [frame, band], first as it is and then at other speeds."""

    speeds: list[Floats]
    label: int


def load_source(frontend: MelFrontEnd, recording: Recording, label: int) -> Source:
    if (features := recording.features) is not None:
        return Source([10 ** (features / 10)], label)
    sound = np.concatenate(list(recording.blocks(frontend.rate)))
    if len(sound) < _SHORTEST_SECONDS * frontend.rate:
        raise InputError(
            f"{recording.name}: too short to train on, at {len(sound) / frontend.rate:.2f} s. "
            f"Remove it, or give at least {_SHORTEST_SECONDS} s."
        )
    sounds = (sound if speed == 1 else soxr.resample(sound, speed, 1) for speed in SPEEDS)
    return Source([_whole_frames(frontend, sound) for sound in sounds], label)


def _whole_frames(frontend: MelFrontEnd, sound: Floats) -> Floats:
    """Without the frames that hold padding."""
    edge = frontend.window // 2 // frontend.hop + 1
    return mel_power(frontend, sound)[edge:-edge]


class ClipSampler:
    """Draws clips evenly from the classes. Only sound that is no alarm is mixed into others."""

    def __init__(
        self, frontend: MelFrontEnd, sources: Sequence[Source], alarm: int, variety: Variety
    ) -> None:
        self.frontend, self.sources, self.alarm, self.variety = frontend, sources, alarm, variety
        labels = np.array([source.label for source in sources])
        self._members = {int(label): np.flatnonzero(labels == label) for label in set(labels)}
        self._others = np.flatnonzero(labels != alarm)
        # A long recording holds more than a short one, but far from in proportion.
        self._weights = np.array([len(source.speeds[0]) for source in sources]) ** 0.35
        rng = np.random.default_rng(0)
        length, rate = frontend.clip_samples, frontend.rate
        count = _SYNTHETIC_SOUNDS if variety.synthetic else 0
        self._crackles, self._near_misses = (
            [_whole_frames(frontend, make(rng, length, rate)) for _ in range(count)]
            for make in (synthetic.crackle, synthetic.near_miss)
        )
        self._white = _whole_frames(frontend, rng.standard_normal(8 * length))

    def draw(self, rng: Generator, count: int) -> tuple[Floats, Ints]:
        """Decibels [clip, frame, band, 1] and labels."""
        labels = np.resize(rng.permutation(list(self._members)), count)
        clips = np.stack([self._clip(rng, label) for label in labels])
        return clips[..., np.newaxis], labels

    def _clip(self, rng: Generator, label: int) -> Floats:
        variety = self.variety
        power = self._sound(rng, self._members[label], label == self.alarm)
        if rng.random() < variety.layered:
            second = self._sound(rng, self._members[label], label == self.alarm)
            power += second * _ratio(-rng.uniform(0, 12))
        if rng.random() < variety.mixed:
            power += self._sound(rng, self._others, False) * _ratio(-rng.uniform(*variety.snr_db))
        if rng.random() < variety.noisy:
            noise = self._unit(self._crop(rng, self._white) * self._filter(rng, 8, -15))
            power += noise * _ratio(-rng.uniform(10, 45))
        level = rng.uniform(
            *(-70, -10) if rng.random() < variety.extreme_level else variety.level_db
        )
        return decibels(self.frontend, self._unit(power) * _ratio(level))

    def _sound(self, rng: Generator, members: Ints, alarm: bool) -> Floats:
        """One crop of one sound, at unit level."""
        variety = self.variety
        # With several other classes, a near miss would belong to none of them.
        if rng.random() < variety.synthetic and (alarm or len(members) == len(self._others)):
            choices = self._crackles if alarm else self._near_misses
        else:
            weights = self._weights[members].cumsum()
            chosen = members[weights.searchsorted(rng.random() * weights[-1])]
            choices = self.sources[chosen].speeds
            if rng.random() < 0.3:
                choices = choices[:1]
        power = self._crop(rng, choices[rng.integers(len(choices))])
        if rng.random() < variety.filtered:
            power *= self._filter(rng, variety.filter_db, 0)
        if rng.random() < variety.echo:
            power += self._echo(rng, power)
        return self._unit(power)

    def _crop(self, rng: Generator, power: Floats) -> Floats:
        """A clip's worth of frames. A recording that is too short for that repeats."""
        frames = self.frontend.frames
        starts = len(power) - frames if len(power) > 2 * frames else len(power)
        return power.take(np.arange(frames) + rng.integers(starts), axis=0, mode="wrap")

    def _filter(self, rng: Generator, spread_db: float, tilt_db: float) -> Floats:
        """Smooth random gains for the bands, sometimes without the bass or the treble."""
        place = np.linspace(0, 1, self.frontend.bands)
        gains = np.interp(place**0.6, np.linspace(0, 1, 7), rng.normal(0, spread_db, 7))
        gains += rng.normal(tilt_db, 1.5 * spread_db) * place**0.6
        if rng.random() < 0.2:
            gains -= rng.uniform(5, 30) * np.exp(-place / rng.uniform(0.01, 0.06))
        if rng.random() < 0.1:
            gains -= rng.uniform(10, 80) * np.maximum(place - rng.uniform(0.6, 0.95), 0)
        return (10 ** (gains / 10)).astype(np.float32)

    def _echo(self, rng: Generator, power: Floats) -> Floats:
        """A room's exponential tail."""
        from scipy.signal import lfilter

        seconds_to_fade = rng.uniform(0.15, 0.8)  # by 60 dB
        kept = _ratio(-60 * self.frontend.hop / self.frontend.rate / seconds_to_fade)
        tail: Floats = lfilter([0, 1 - kept], [1, -kept], power, axis=0)
        return tail * _ratio(rng.uniform(-15, -2))

    def _unit(self, power: Floats) -> Floats:
        level = float((power @ band_shares(self.frontend)).mean())
        return power / (level + 1e-12)


def _ratio(db: float) -> float:
    return float(10 ** (db / 10))
