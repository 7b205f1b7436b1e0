"""Synthetic sound and readings with each fault that a front end must notice."""

from collections.abc import Iterator
from math import isfinite

import numpy as np

from pyrospike.common.arrays import Floats
from pyrospike.data.audio import synthetic
from pyrospike.data.audio.monitor import STEADY_SECONDS
from pyrospike.data.audio.spec import FAINT_POWER, MelFrontEnd
from pyrospike.data.sensors.spec import SENTINELS, SensorFrontEnd
from pyrospike.detection import rules
from pyrospike.detection.limits import AS_FROZEN, limits_of

LONGEST_STAY = 2000  # rows; a column that may stay the same for longer is not waited for
_HISS_POWER = 1e-5
_DULL_SECONDS = 20
_NUDGE = 1e-9  # of a limit, to get just past it


def faulty_sound(frontend: MelFrontEnd) -> Floats:
    """Each fault, and a near miss of it, between stretches of lively sound."""
    rng, rate = np.random.default_rng(0), frontend.rate
    lively = 0.01 * synthetic.crackle(rng, frontend.clip_samples + rate, rate)

    def noise(seconds: float, power: float) -> Floats:
        return rng.normal(0, np.sqrt(power), round(seconds * rate))

    stretches = [
        noise(0.8 * rules.DEAD_SECONDS, 0),
        noise(1.2 * rules.DEAD_SECONDS, 0),
        loose_wire(round(1.2 * rules.DEAD_SECONDS * rate)),
        noise(0.8 * rules.FAINT_SECONDS, FAINT_POWER / 2),
        noise(1.2 * rules.FAINT_SECONDS, FAINT_POWER / 2),
        noise(1.2 * rules.FAINT_SECONDS, FAINT_POWER * 2),
        garbled(round(0.8 * rules.LOUD_SECONDS * rate)),
        garbled(round(1.2 * rules.LOUD_SECONDS * rate)),
        garbled(round(1.2 * rules.LOUD_SECONDS * rate)) * 0.6,
        noise(1.1 * STEADY_SECONDS, _HISS_POWER),
        _below(frontend.top_hz / 2.5, np.resize(lively, _DULL_SECONDS * rate), rate),
    ]
    return np.concatenate([part for stretch in stretches for part in (lively, stretch)] + [lively])


def loose_wire(length: int) -> Floats:
    """Silence, with a click of any size in every hundred samples."""
    sound = np.zeros(length)
    sound[::100] = 0.5 ** np.random.default_rng(0).integers(1, 9, len(sound[::100]))
    return sound


def garbled(length: int) -> Floats:
    """Random words, as from a noisy data line or from bytes in the wrong order."""
    return np.random.default_rng(0).uniform(-1, 1, length)


def _below(hertz: float, sound: Floats, rate: int) -> Floats:
    spectrum = np.fft.rfft(sound)
    spectrum[np.fft.rfftfreq(len(sound), 1 / rate) > hertz] = 0
    return np.fft.irfft(spectrum)


def readings_at_the_limits(frontend: SensorFrontEnd) -> Floats:
    """Rows in which one column is at, just below or just above an end of one of its ranges."""
    limits, rows = limits_of(frontend), []
    usual = [each.most for each in limits]
    for column, (scale, own) in enumerate(zip(frontend.scales, limits, strict=True)):
        ends = [each for each in vars(own).values() if isinstance(each, int | float)]
        values = [*SENTINELS, own.whole_below - 0.5]
        for end in filter(isfinite, {scale.low, scale.high, *ends}):
            nudge = _NUDGE * max(abs(end), 1)
            values += [end - nudge, end, end + nudge]
        rows += [[*usual[:column], value, *usual[column + 1 :]] for value in values]
    return np.array(rows)


def readings_that_stop(frontend: SensorFrontEnd) -> Floats:
    """Columns that stick, then a row with a gap, then frozen rows."""
    usual = np.array([each.most for each in limits_of(frontend)])
    with_gap = np.append(np.nan, usual[1:])
    frozen = np.tile(usual, (rules.FROZEN_ROWS + 1, 1))
    return np.vstack([*_stuck_columns(frontend), with_gap, frozen])


def _stuck_columns(frontend: SensorFrontEnd) -> Iterator[Floats]:
    """Every other column reaches its limit on a row of its own, while the rest keep changing."""
    limits = limits_of(frontend)
    ends = np.array([(each.least, each.most) for each in limits]).T
    late = ends[np.arange(4) % 2]
    late[:3, 0] = ends[:, 0].mean()  # but first, one that is slow to start
    yield late
    held = ends[0], np.rint(ends.mean(axis=0)), ends[1]
    for place, values in enumerate(held):
        stays = [each.stuck_rows[place] for each in limits]
        stays = [rules.FROZEN_ROWS if rows == AS_FROZEN else rows for rows in stays]
        for first in (0, 1):
            columns = [at for at in range(first, len(limits), 2) if stays[at] <= LONGEST_STAY]
            longest = max((stays[at] for at in columns), default=0)
            rows = ends[np.arange(longest + len(limits)) % 2]
            for at in columns:
                rows[longest + at - stays[at] : longest + at, at] = values[at]
            yield rows
