"""The Mel front end's tables, laid out as the C reads them."""

from dataclasses import dataclass

import numpy as np

from pyrospike.model.arrays import Floats
from pyrospike.model.audio.mel import hann_window, mel_filters
from pyrospike.model.audio.spec import MelFrontEnd

LANES = 4  # floats in a NEON register
DECIMATION = 3
# A low-pass filter with the edges of soxr's, which resamples files on the host.
_FILTER_REACH, _FILTER_CUTOFF, _KAISER_BETA = 255, 0.955, 10.0


@dataclass(frozen=True)
class MelTables:
    window: Floats
    twiddles: Floats  # for each radix-4 pass: w, w^2 and w^3, each as real then imaginary parts
    untangle: Floats  # cosines then sines that turn the half-size complex FFT into the real one
    band_starts: list[int]
    band_sizes: list[int]  # each a multiple of LANES
    band_weights: Floats
    taps: Floats  # zeros in front make their number a multiple of LANES
    tap_reach: int  # on each side of the centre


def has_c_front_end(frontend: MelFrontEnd) -> bool:
    window = frontend.window
    return window >= 64 and window.bit_count() == 1 and frontend.hop <= window


def mel_tables(frontend: MelFrontEnd) -> MelTables:
    half = frontend.window // 2
    twiddles = []
    for size in (half >> shift for shift in range(0, half.bit_length() - 2, 2)):
        for power in (1, 2, 3):
            turns = np.exp(-2j * np.pi * power * np.arange(size // 4) / size)
            twiddles += [turns.real, turns.imag]
    angles = -np.pi * np.arange(half // 2) / half

    starts, bands = [], []
    for weights in mel_filters(frontend):
        used = np.trim_zeros(weights)
        starts.append(int((weights > 0).argmax()))
        bands.append(np.pad(used, (0, -len(used) % LANES)))

    offsets = np.arange(-_FILTER_REACH, _FILTER_REACH + 1)
    taps = np.sinc(offsets * _FILTER_CUTOFF / DECIMATION) * np.kaiser(len(offsets), _KAISER_BETA)
    return MelTables(
        window=hann_window(frontend),
        twiddles=np.concatenate(twiddles),
        untangle=np.concatenate([np.cos(angles), np.sin(angles)]),
        band_starts=starts,
        band_sizes=list(map(len, bands)),
        band_weights=np.concatenate(bands),
        taps=np.pad(taps / taps.sum(), (-len(taps) % LANES, 0)),
        tap_reach=_FILTER_REACH,
    )
