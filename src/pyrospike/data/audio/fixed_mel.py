"""The Mel front end in whole numbers: the integer model of `hw/microphone/`, which equals it."""

from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from pyrospike.common.arrays import Floats, Ints
from pyrospike.data.audio.mel import hann_window, log_mel, mel_filters
from pyrospike.data.audio.spec import MelFrontEnd

WORD_BITS = 24  # from the microphone
SAMPLE_BITS = 22  # after the gain
DB_A_BIT, USUAL_GAIN_DB, MOST_GAIN_DB = 6, 24, 48
FACTOR_FRACTION = 16  # of the window, the cosines and the filters
ROOT_FRACTION = 12  # the bits that a filter's table stores
MANTISSA_BITS = 10  # of a power, which index the table of logarithms
FINE_BITS = 3  # after those; with as many of the first, they index a table of corrections
LEVEL_FRACTION = 14  # a level is a code with so many further bits
LONGEST_WINDOW = 1024  # beyond it, powers outgrow 64 bits, so the samples lose their lowest


class FixedMel(MelFrontEnd, frozen=True, kw_only=True):
    """A model's front end as the fabric runs it. A recording stands for the sound after the gain.

    A code is worth `code_offset + code_step * code` decibels.
    """

    gain_db: int
    code_step: float
    code_offset: float

    @property
    def gain_bits(self) -> int:
        return self.gain_db // DB_A_BIT

    @property
    def stages(self) -> int:
        """Of the FFT."""
        return self.window.bit_length() - 1

    @property
    def lost_bits(self) -> int:
        """Of each sample, as it is multiplied by the window."""
        return max(self.window // LONGEST_WINDOW, 1).bit_length() - 1

    @property
    def spectrum_bits(self) -> int:
        """The window sums to half its length, which leaves one bit spare."""
        return SAMPLE_BITS - self.lost_bits + self.stages

    @property
    def power_bits(self) -> int:
        """By Parseval's theorem, no band holds more."""
        return 2 * self.spectrum_bits - 2


@dataclass(frozen=True)
class FixedTables:
    window: Ints
    cosines: Ints  # over three quarters of a turn; a quarter further on is minus the sine
    bins: Ints  # those of each band in turn
    roots: Ints  # for each of `bins`, the square root of its share of the filter's height
    is_last: Ints  # for each of `bins`, whether it ends its band
    least_powers: Ints  # by band: what its sum starts from
    top_levels: Ints  # by band: the level of a power's top bit
    logarithms: Ints  # what each mantissa adds to a level
    corrections: Ints  # [the mantissa's first bits, the fine bits]: what they add to that
    halving: int  # what each leading zero takes from it
    floor: int


@cache
def fixed_tables(frontend: FixedMel) -> FixedTables:
    def rounded(values: Any, fraction: int = 0) -> Ints:
        whole: Ints = np.rint(np.ldexp(np.asarray(values, np.float64), fraction)).astype(np.int64)
        return whole

    def rise(ratio: Any) -> Ints:
        return rounded(10 * np.log10(ratio) / frontend.code_step, LEVEL_FRACTION)

    filters = mel_filters(frontend).astype(np.float64)
    heights = np.where(filters.any(axis=1), filters.max(axis=1), filters.max())
    roots = rounded(np.sqrt(filters / heights[:, np.newaxis]), ROOT_FRACTION)
    used = roots > 0
    used[:, 0] |= ~used.any(axis=1)  # an empty filter still gives its band
    bands, bins = used.nonzero()

    worths = heights / 4.0 ** (SAMPLE_BITS - 1 - frontend.lost_bits)  # of a unit of power
    floor = 10 ** (frontend.floor_db / 10)
    added = np.minimum(floor / worths, 2.0 ** (frontend.power_bits - 2)) * frontend.floor_added
    code_zero = 10 ** (frontend.code_offset / 10)
    mantissas, coarse = 1 + _middles(MANTISSA_BITS), 1 + _middles(FINE_BITS)
    fine = (_middles(FINE_BITS) - 0.5) / (1 << MANTISSA_BITS)
    turns = np.arange(frontend.window * 3 // 4) / frontend.window
    return FixedTables(
        window=rounded(hann_window(frontend), FACTOR_FRACTION - frontend.lost_bits),
        cosines=rounded(np.cos(2 * np.pi * turns), FACTOR_FRACTION),
        bins=bins,
        roots=roots[used],
        is_last=np.diff(bands, append=-1).astype(bool).astype(np.int64),
        least_powers=np.maximum(rounded(added), 1),
        top_levels=rise(worths * 2.0 ** (frontend.power_bits - 1) / code_zero),
        logarithms=rise(mantissas),
        corrections=rise(1 + fine / coarse[:, np.newaxis]),
        halving=int(rise(2)),
        floor=int(rise(floor / code_zero)),
    )


def _middles(bits: int) -> Floats:
    """Of the fractions that begin with each pattern of so many bits."""
    return (np.arange(1 << bits) + 0.5) / (1 << bits)


def microphone_words(frontend: FixedMel, sound: Floats) -> Ints:
    """What a microphone would send, for the gain to make this sound of it."""
    full_scale = 1 << WORD_BITS - 1
    words: Floats = np.rint(sound.astype(np.float64) * (full_scale >> frontend.gain_bits))
    return words.clip(-full_scale, full_scale - 1).astype(np.int64)


def amplified(frontend: FixedMel, words: Ints) -> Ints:
    """The samples for a microphone's words. A sound that is too loud is clipped."""
    full_scale = 1 << SAMPLE_BITS - 1
    samples: Ints = words << frontend.gain_bits >> WORD_BITS - SAMPLE_BITS
    return samples.clip(-full_scale, full_scale - 1)


def band_levels(frontend: FixedMel, samples: Ints) -> Ints:
    """Levels [frame, band] of the frames that lie within `samples`, the first at their start."""
    tables = fixed_tables(frontend)
    frames = max((len(samples) - frontend.window) // frontend.hop + 1, 0)
    powers = np.tile(tables.least_powers, (frames, 1))
    places = np.arange(frontend.window).reshape([2] * frontend.stages).T.ravel()  # bits reversed
    factors = tables.roots << FACTOR_FRACTION - ROOT_FRACTION
    arrays = tables.window, places, tables.cosines, tables.bins, factors, tables.is_last
    _compiled_powers()(np.ascontiguousarray(samples, np.int64), frontend.hop, *arrays, powers)

    lengths = np.searchsorted(1 << np.arange(frontend.power_bits), powers, side="right")
    zeros = frontend.power_bits - lengths
    leading = powers << zeros >> frontend.power_bits - 1 - MANTISSA_BITS - FINE_BITS
    mantissas, fine = np.divmod(leading % (1 << MANTISSA_BITS + FINE_BITS), 1 << FINE_BITS)
    corrections = tables.corrections[mantissas >> MANTISSA_BITS - FINE_BITS, fine]
    logarithms = tables.logarithms[mantissas] + corrections
    levels: Ints = np.maximum(tables.top_levels - zeros * tables.halving + logarithms, tables.floor)
    return levels


def decibels_of(frontend: FixedMel, levels: Ints) -> Floats:
    """Each is kept clear of the middle between two codes, so that it rounds as its level does."""
    codes = (levels + (1 << LEVEL_FRACTION - 1)) >> LEVEL_FRACTION
    rest = (np.ldexp(levels, -LEVEL_FRACTION) - codes).clip(-0.45, 0.45)
    decibels: Floats = frontend.code_offset + frontend.code_step * (codes + rest)
    return decibels.astype(np.float32)


def clip_features(frontend: MelFrontEnd, sound: Floats) -> Floats:
    """`log_mel`, or what the fabric makes of the same sound."""
    if not isinstance(frontend, FixedMel):
        return log_mel(frontend, sound)
    samples = amplified(frontend, microphone_words(frontend, sound))
    return decibels_of(frontend, band_levels(frontend, np.pad(samples, frontend.window // 2)))


@cache
def _compiled_powers() -> Any:
    import numba  # slow to import

    return numba.njit(cache=True, nogil=True)(_add_powers)


def _add_powers(
    samples: Any,
    hop: int,
    window: Any,
    places: Any,
    cosines: Any,
    bins: Any,
    factors: Any,
    is_last: Any,
    powers: Any,
) -> None:
    """A radix-2 FFT that rounds once for each product of a number and a twiddle factor."""
    size, half = len(window), 1 << FACTOR_FRACTION - 1
    real, imaginary = np.empty(size, np.int64), np.empty(size, np.int64)
    for frame in range(len(powers)):
        for at in range(size):
            real[places[at]] = (samples[frame * hop + at] * window[at] + half) >> FACTOR_FRACTION
        imaginary[:] = 0
        span = 1
        while span < size:
            for offset in range(span):
                turn = offset * (size // 2 // span)
                cosine, minus_sine = cosines[turn], cosines[turn + size // 4]
                for a in range(offset, size, 2 * span):
                    b = a + span
                    x = (real[b] * cosine - imaginary[b] * minus_sine + half) >> FACTOR_FRACTION
                    y = (imaginary[b] * cosine + real[b] * minus_sine + half) >> FACTOR_FRACTION
                    real[a], real[b] = real[a] + x, real[a] - x
                    imaginary[a], imaginary[b] = imaginary[a] + y, imaginary[a] - y
            span *= 2
        band = 0
        for at in range(len(bins)):
            x = (real[bins[at]] * factors[at] + half) >> FACTOR_FRACTION
            y = (imaginary[bins[at]] * factors[at] + half) >> FACTOR_FRACTION
            powers[frame, band] += x * x + y * y
            band += is_last[at]
