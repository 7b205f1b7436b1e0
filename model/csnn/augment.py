"""Endless varied training clips from a few recordings, made a batch at a time on any device."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

from pyrospike.common.arrays import Floats, Ints
from pyrospike.data.audio.mel import band_shares, mel_filters
from pyrospike.data.audio.spec import MelFrontEnd
from pyrospike.model.csnn.difficulty import Difficulty
from pyrospike.model.csnn.events import Events
from pyrospike.model.csnn.sources import Source, synthetic_sounds, white_noise

_CPU_CLIPS = 64  # at once, which stay in the cache
_SEAM_HZ = (400, 780)


@dataclass(frozen=True)
class Variety:
    """How far clips stray from the recordings. Shares are probabilities for each clip."""

    synthetic: float = 0.2
    hard: float = 0.5  # of other sound, drawn by its recording's loss once training reports it
    other_speed: float = 0.7
    backwards: float = 0.3
    mixed: float = 0.8
    snr_db: tuple[float, float] = (-3, 16)
    layered: float = 0.3  # two sounds of the same class
    filtered: float = 0.75
    filter_db: float = 3.0
    echo: float = 0.12
    noisy: float = 0.3
    other_bass: float = 0.3  # from a sound of any class, so that a rumble proves nothing
    scattered: float = 0.2  # other sound gets a scene of short sounds
    other_peaks: float = 0.5
    bass_cut: float = 0.5  # by the microphone
    level_db: tuple[float, float] = (-52, -24)
    extreme_level: float = 0.08
    jitter_db: float = 2.5


class ClipSampler:
    """Draws clips evenly from the classes. Only sound that is no alarm is mixed into others."""

    def __init__(
        self,
        frontend: MelFrontEnd,
        sources: Sequence[Source],
        alarm: int,
        variety: Variety,
        device: torch.device,
    ) -> None:
        self.frontend, self.variety, self.device = frontend, variety, device
        labels = np.array([source.label for source in sources])
        self._classes = np.unique(labels)
        # A long recording holds more than a short one, but far from in proportion.
        weights = np.array([len(source.speeds[0]) for source in sources]) ** 0.35
        # A row for each class, and last one for the sound that is mixed in.
        members = np.array([*(labels == label for label in self._classes), labels != alarm])
        self._chances = members * weights / (members @ weights)[:, None]
        self._is_alarm = np.append(self._classes == alarm, False)
        versions = [source.speeds for source in sources]
        if variety.synthetic:
            # With several other classes, a near miss would belong to none of them.
            near_misses = (members == members[-1]).all(axis=1)
            shares = variety.synthetic * np.column_stack([self._is_alarm, near_misses])
            self._chances = np.hstack([self._chances * (1 - shares.sum(1))[:, None], shares])
            versions += synthetic_sounds(frontend)
        self._recordings = len(sources)
        self.difficulty = Difficulty(len(sources))
        self._drawn: Ints = np.zeros(0, np.int64)
        self._versions = np.array([len(each) for each in versions])
        sounds = [*(sound for each in versions for sound in each), white_noise(frontend)]
        self._lengths = np.array([len(sound) for sound in sounds])
        self._frames = self._tensor(np.concatenate(sounds))
        self._shares = self._tensor(band_shares(frontend))
        filters = mel_filters(frontend)
        self._hz = filters @ np.fft.rfftfreq(frontend.window, 1 / frontend.rate) / filters.sum(1)
        # Where a sound and another's bass are made equally loud.
        low, high = np.searchsorted(self._hz, _SEAM_HZ)
        self._seam = slice(low, max(high, low + 1))
        self._others = np.flatnonzero(labels != alarm)
        self._events = Events([each for each in sources if each.label != alarm], low)

    def draw(self, rng: Generator, count: int, frames: int | None = None) -> tuple[Floats, Ints]:
        """Decibels [clip, frame, band, 1] and labels. Clips are whole unless `frames` are given."""
        rows = np.resize(rng.permutation(len(self._classes)), count)
        size = _CPU_CLIPS if self.device.type == "cpu" else count
        self._drawn = self._sources(rng, rows, self.variety.hard)
        pieces = (slice(at, at + size) for at in range(0, count, size))
        frames = frames or self.frontend.frames
        clips = [self._clips(rng, rows[piece], self._drawn[piece], frames) for piece in pieces]
        return torch.cat(clips).cpu().numpy()[..., np.newaxis], self._classes[rows]

    def review(self, losses: Floats) -> None:
        """Learn which recordings are hard, from the losses of the clips that were drawn last."""
        drawn = self._drawn[: len(losses)]
        recorded = drawn < self._recordings
        self.difficulty.note(drawn[recorded], losses[recorded])

    def _sources(self, rng: Generator, rows: Ints, hard: float = 0) -> Ints:
        """A recording, or a kind of synthetic sound, for each of `rows`."""
        chances = self._chances.copy()
        recorded = chances[:, : self._recordings]
        # The hardest fires only rumble, and would teach that thunder is a fire.
        shares = np.where(self._is_alarm, 0, hard)[:, None]
        recorded += shares * (self.difficulty.weighted(recorded) - recorded)
        bounds = chances.cumsum(axis=1)[rows]
        sources: Ints = (bounds < rng.random((len(rows), 1)) * bounds[:, -1:]).sum(axis=1)
        return sources

    def _clips(self, rng: Generator, rows: Ints, sources: Ints, frames: int) -> Tensor:
        variety, count = self.variety, len(rows)
        power = self._sounds(rng, sources, frames)

        def add(sounds: Tensor, where: Ints, weaker_db: tuple[float, float]) -> None:
            gains = self._gains(-rng.uniform(*weaker_db, (len(where), 1)))
            power.index_add_(0, self._tensor(where), sounds.mul_(gains))

        some = _some(rng, count, variety.layered)
        add(self._sounds(rng, self._sources(rng, rows[some]), frames), some, (0, 12))
        some = _some(rng, count, variety.mixed)
        others = self._sources(rng, np.full(len(some), -1))
        add(self._sounds(rng, others, frames), some, variety.snr_db)
        some = _some(rng, count, variety.noisy)
        noise = self._crops(rng, np.full(len(some), -1), frames)
        add(self._unit(noise, self._filters(rng, len(some), 8, -15)), some, (10, 45))

        levels = rng.uniform(*variety.level_db, (count, 1))
        some = _some(rng, count, variety.extreme_level)
        levels[some] = rng.uniform(-70, -10, (len(some), 1))
        cuts = self._bass_cuts(rng, count)
        made_up = self._gains(cuts * (rng.random((count, 1)) < 0.5))  # by turning the gain up
        power.mul_(self._gains(levels + cuts) / self._level(power.mean(1, keepdim=True) * made_up))
        decibels = power.log10_().mul_(10)
        seeded = torch.Generator(self.device).manual_seed(int(rng.integers(1 << 62)))
        spreads = self._tensor(rng.uniform(0, variety.jitter_db, (count, 1, 1)))
        decibels.addcmul_(torch.empty_like(decibels).normal_(generator=seeded), spreads)
        return decibels.clamp_(min=self.frontend.floor_db)

    def _sounds(self, rng: Generator, sources: Ints, frames: int) -> Tensor:
        """A crop of each of `sources` at unit level, some of them rebuilt in part."""
        variety, count = self.variety, len(sources)
        power = self._varied(rng, sources, frames)
        some = self._tensor(_some(rng, count, variety.other_bass))
        power[some] = self._with_other_bass(rng, power[some])
        for at in _some(rng, count, variety.scattered):
            if self._events and sources[at] in self._others:
                scene = self._events.scene(rng, frames) * 10 ** rng.uniform(-0.5, 1.5)
                power[at] += self._tensor(scene) * power[at, :, self._seam.start :].sum()
        some = self._tensor(_some(rng, count, variety.other_peaks))
        power[some] = self._with_other_peaks(rng, power[some])
        return self._unit(power, np.zeros((count, 1)))

    def _with_other_bass(self, rng: Generator, power: Tensor) -> Tensor:
        count, frames, _ = power.shape
        rows = rng.integers(len(self._classes), size=count)
        other = self._varied(rng, self._sources(rng, rows), frames)
        seams = [(each[:, :, self._seam] + 1e-26).log().mean((1, 2)) for each in (power, other)]
        other *= (seams[0] - seams[1]).clamp(-4, 2).exp()[:, None, None]
        bass = self._tensor(1 / (1 + (self._hz / rng.uniform(150, 600, (count, 1, 1))) ** 6))
        return power * (1 - bass) + other * bass

    def _with_other_peaks(self, rng: Generator, power: Tensor) -> Tensor:
        """What stands out of each band's floor becomes louder or softer."""
        floor = (power + 1e-12).log_().mean(1, keepdim=True).exp()
        peaks = (power - 3 * floor).clamp_(min=0)
        return power + peaks * (self._gains(rng.normal(0, 5, (len(power), 1))) - 1)

    def _varied(self, rng: Generator, sources: Ints, frames: int) -> Tensor:
        """A crop of each of `sources` at unit level, at any speed, in a room and filtered."""
        variety, count = self.variety, len(sources)
        varied = (rng.random(count) < variety.other_speed) | (sources >= self._recordings)
        first = (self._versions.cumsum() - self._versions)[sources]
        power = self._crops(rng, first + varied * rng.integers(self._versions[sources]), frames)
        some = self._tensor(_some(rng, count, variety.echo))
        power.index_add_(0, some, self._echoes(rng, power[some]))
        filtered = rng.random((count, 1)) < variety.filtered
        return self._unit(power, self._filters(rng, count, variety.filter_db, 0) * filtered)

    def _crops(self, rng: Generator, sounds: Ints, frames: int) -> Tensor:
        """Each has a cut, after which it goes on from elsewhere. A short sound repeats."""
        count, lengths = len(sounds), self._lengths[sounds, None]
        time = np.arange(frames)
        time = np.where(rng.random((count, 1)) < self.variety.backwards, time[::-1], time)
        start, jump = rng.integers(lengths), rng.integers(lengths)
        time = (start + time + jump * (time > rng.integers(frames, size=(count, 1)))) % lengths
        index = self._lengths.cumsum()[sounds, None] - lengths + time
        crops = self._frames.index_select(0, self._tensor(index.ravel()))
        return crops.view(count, frames, self.frontend.bands)

    def _filters(self, rng: Generator, count: int, spread_db: float, tilt_db: float) -> Floats:
        """Smooth random decibels [clip, band], sometimes without the bass or the treble."""

        def uniform(low: float, high: float, share: float = 1) -> Floats:
            return rng.uniform(low, high, (count, 1)) * (rng.random((count, 1)) < share)

        place = np.linspace(0, 1, self.frontend.bands)
        bumps = [np.interp(place**0.6, np.linspace(0, 1, 7), knot) for knot in np.eye(7)]
        gains: Floats = rng.normal(0, spread_db, (count, 7)) @ np.array(bumps)
        gains += rng.normal(tilt_db, 1.5 * spread_db, (count, 1)) * place**0.6
        gains -= uniform(5, 30, 0.2) * np.exp(-place / uniform(0.01, 0.06))
        gains -= uniform(10, 80, 0.1) * np.maximum(place - uniform(0.6, 0.95), 0)
        return gains

    def _bass_cuts(self, rng: Generator, count: int) -> Floats:
        """Decibels [clip, band] of the Butterworth high-pass that some microphones have."""
        corner_hz = np.geomspace(80, 600, 100)[rng.integers(100, size=(count, 1))]
        order, leak_db = rng.uniform(1, 6, (count, 1)), rng.uniform(-70, -40, (count, 1))
        passed = 1 / (1 + (corner_hz / self._hz) ** (2 * order)) + 10 ** (leak_db / 10)
        cuts: Floats = 10 * np.log10(passed) * (rng.random((count, 1)) < self.variety.bass_cut)
        return cuts

    def _echoes(self, rng: Generator, power: Tensor) -> Tensor:
        """A room's exponential tail."""
        seconds_to_fade = rng.uniform(0.15, 0.8, (len(power), 1))  # by 60 dB
        kept = self._gains(-60 * self.frontend.hop / self.frontend.rate / seconds_to_fade)
        tail = power.roll(1, 1).mul_((1 - kept) * self._gains(rng.uniform(-15, -2, kept.shape[:2])))
        tail[:, 0] = 0
        for delay in (1, 2, 4, 8, 16):  # each doubles the tail's length
            tail[:, delay:] += tail[:, :-delay] * kept**delay
        return tail

    def _unit(self, power: Tensor, filters_db: Floats) -> Tensor:
        gains = self._gains(filters_db)
        return power.mul_(gains / self._level(power.mean(1, keepdim=True) * gains))

    def _level(self, spectra: Tensor) -> Tensor:
        return (spectra * self._shares).sum(2, keepdim=True) + 1e-12

    def _gains(self, decibels: Floats) -> Tensor:
        """[clip, 1, band] for [clip, band]."""
        return self._tensor(10 ** (decibels[:, np.newaxis] / 10))

    def _tensor(self, values: Floats | Ints) -> Tensor:
        dtype = torch.float32 if values.dtype.kind == "f" else torch.int64
        return torch.as_tensor(values, dtype=dtype).to(self.device, non_blocking=True)


def _some(rng: Generator, count: int, share: float) -> Ints:
    return np.flatnonzero(rng.random(count) < share)
