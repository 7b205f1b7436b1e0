"""The Mel front end's tables, laid out as the C reads them."""

from dataclasses import dataclass

import numpy as np
import soxr

from pyrospike.common.arrays import Floats
from pyrospike.data.audio import monitor, spec
from pyrospike.data.audio.mel import hann_window, mel_filters
from pyrospike.data.audio.spec import MelFrontEnd
from pyrospike.detection import rules

LANES = 4  # floats in a NEON register
DECIMATION = 3
_TAP_REACH = 287  # beyond this, soxr's taps are below 1e-7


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

    taps = _soxr_taps()
    return MelTables(
        window=hann_window(frontend),
        twiddles=np.concatenate(twiddles),
        untangle=np.concatenate([np.cos(angles), np.sin(angles)]),
        band_starts=starts,
        band_sizes=list(map(len, bands)),
        band_weights=np.concatenate(bands),
        taps=np.pad(taps, (-len(taps) % LANES, 0)),
        tap_reach=_TAP_REACH,
    )


def template_values(frontend: MelFrontEnd) -> dict[str, object]:
    mel, plan = mel_tables(frontend), monitor.monitor_plan(frontend)
    arrays = [
        ("float", "hann", mel.window),
        ("float", "twiddles", mel.twiddles),
        ("float", "untangle", mel.untangle),
        ("uint32_t", "band_starts", mel.band_starts),
        ("uint32_t", "band_sizes", mel.band_sizes),
        ("float", "band_weights", mel.band_weights),
        ("float", "taps", mel.taps),
        ("uint32_t", "region_starts", plan.weights.argmax(axis=0)),
        ("uint32_t", "region_sizes", np.count_nonzero(plan.weights, axis=0)),
        ("float", "region_offsets", plan.offsets_db),
    ]
    return {
        "frontend": frontend,
        "rules": rules,
        "mel": mel,
        "monitor": monitor,
        "band_limits": {
            name: value for name, value in vars(monitor.Band).items() if name.isupper()
        },
        "plan": plan,
        "spec": spec,
        "arrays": arrays,
        "lanes": LANES,
        "decimation": DECIMATION,
    }


def _soxr_taps() -> Floats:
    """The filter that resamples files for training, so that the board hears the same top band.

    It is read off the responses to an impulse at each phase.
    """
    centre = DECIMATION * _TAP_REACH
    impulses = np.eye(2 * centre, DECIMATION, -centre)
    response = soxr.resample(impulses, DECIMATION, 1)[:, ::-1].ravel()[DECIMATION - 1 :]
    taps: Floats = response[centre - _TAP_REACH : centre + _TAP_REACH + 1]
    return taps
