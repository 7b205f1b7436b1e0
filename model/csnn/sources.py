"""The sounds that training clips are made of, as Mel powers [frame, band].

Sound goes through the front end once for each speed. All else can work on the powers, which add
as the powers of unrelated sounds do.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np
import soxr
from numpy.random import Generator

from pyrospike.common.arrays import Floats
from pyrospike.common.errors import InputError
from pyrospike.data.audio import synthetic
from pyrospike.data.audio.mel import band_shares, mel_power
from pyrospike.data.audio.recording import Recording
from pyrospike.data.audio.spec import FAINT_POWER, MelFrontEnd

SPEEDS = (1.0, 0.8, 0.9, 1.12, 1.27, 1.45)
_SHORTEST_SECONDS = 0.5
_PAUSE = 1e-5  # of the mean power


@dataclass(frozen=True)
class Source:
    """A recording as it is, and then at other speeds."""

    speeds: list[Floats]
    label: int

    def is_silent(self, frontend: MelFrontEnd) -> bool:
        return bool((self.speeds[0] @ band_shares(frontend)).max() < FAINT_POWER)

    def without_pauses(self) -> "Source":
        """Without the silence that pads some recordings, in which no class can be heard."""
        levels = [power.sum(1) for power in self.speeds]
        pairs = zip(self.speeds, levels, strict=True)
        return Source([power[each >= _PAUSE * each.mean()] for power, each in pairs], self.label)


def load_source(frontend: MelFrontEnd, recording: Recording, label: int) -> Source:
    if (features := recording.features) is not None:
        return Source([10 ** (features / 10)], label)
    sound = recording.whole(frontend.rate)
    if len(sound) < _SHORTEST_SECONDS * frontend.rate:
        raise InputError(
            f"{recording.name}: too short to train on, at {len(sound) / frontend.rate:.2f} s. "
            f"Remove it, or give at least {_SHORTEST_SECONDS} s."
        )
    sounds = (sound if speed == 1 else soxr.resample(sound, speed, 1) for speed in SPEEDS)
    return Source([_whole_frames(frontend, sound) for sound in sounds], label)


@cache
def synthetic_sounds(frontend: MelFrontEnd) -> tuple[list[Floats], list[Floats]]:
    """Crackles, and near misses."""
    rng = np.random.default_rng(0)
    shape = frontend.clip_samples, frontend.rate

    def made(maker: Callable[[Generator, int, int], Floats], count: int) -> list[Floats]:
        return [_whole_frames(frontend, maker(rng, *shape)) for _ in range(count)]

    near_misses = made(synthetic.near_miss, 160) + made(synthetic.lookalike, 240)
    return made(synthetic.crackle, 400), near_misses


def white_noise(frontend: MelFrontEnd) -> Floats:
    sound = np.random.default_rng(0).standard_normal(8 * frontend.clip_samples)
    return _whole_frames(frontend, sound)


def _whole_frames(frontend: MelFrontEnd, sound: Floats) -> Floats:
    """Without the frames that hold padding."""
    edge = frontend.window // 2 // frontend.hop + 1
    return mel_power(frontend, sound)[edge:-edge]
