"""Watching the Mel frames for sound that cannot show a fire: it lacks the top band, or is steady.

`firmware/audio/monitor.c` does the same, with these constants. Both see only the mean decibels of
six regions of the spectrum, in blocks of frames.
"""

from dataclasses import dataclass
from enum import IntEnum
from functools import cache
from math import ceil, sqrt

import numpy as np
from numpy.typing import NDArray

from pyrospike.common.arrays import Floats
from pyrospike.data.audio.mel import mel_filters
from pyrospike.data.audio.spec import (
    LOUD_LEVEL,
    LOUD_SHARE,
    PCM_FULL_SCALE,
    REPEAT_STEPS,
    STUCK_SHARE,
    MelFrontEnd,
)


class Region(IntEnum):
    BASS = 0
    LOW = 1
    MIDDLE = 2
    UPPER = 3  # the last that a telephone passes
    HIGH = 4
    TOP = 5


# For a model that needs sound up to 8 kHz. Other models get them in proportion.
_REFERENCE_HZ = 8000
_REGIONS_HZ = ((0, 120), (300, 1000), (1000, 1800), (2050, 3400), (3400, 6000), (6000, 7400))
_BLOCK_SECONDS = 0.5
_STEP_SECONDS = 0.04  # a region's movement is the RMS of its changes over this time

# Sound is steady while no block is this much louder, in any region from LOW up, than the quietest
# before it. Noise varies by about 1 dB.
CHANGE_DB = 2.0
LEAKAGE_DB = 45.0  # below the loudest region, a hum's leakage beats and a codec's noise varies
STEADY_SECONDS = 55
# At the end of a recording less time is enough, if it is this share of the whole.
STEADY_SHARE, FEWEST_BLOCKS = 0.65, 6


class Band:
    """The limits of `Monitor._lacks_band`, which judges running means of the blocks."""

    KEPT = 0.95  # of the means, from one block to the next
    LEAST_MOVEMENT_DB = 0.1
    # The top's loss is how far it lies below UPPER, and this much for each time that its own
    # movement fits again into UPPER's: a floor of hiss fills the band, but it does not move.
    STILL_DB = 11.0
    # A low sample rate leaves this loss, with the top this far below. It is a fault in any sound.
    EMPTY_DB = 60.0
    EMPTY_BELOW_DB = 25.0
    # Smaller losses count only in sound that is broadband, as crackling is. Distant sound falls
    # off from LOW to MIDDLE already, and in calls and music the regions do not move together.
    TILT_DB = 13.0
    CORRELATION = 0.15
    LOSS_DB = 36.0
    CLIFF_DB = 25.0  # from MIDDLE to UPPER, where the band ends sooner still
    # A telephone takes the bass away too, and is flat from MIDDLE to UPPER. Less loss shows it.
    NO_BASS_DB = 8.0
    FLAT_DB = 10.0
    TELEPHONE_STILL_DB = 22.0
    TELEPHONE_LOSS_DB = 20.0


@dataclass(frozen=True)
class MonitorPlan:
    """What depends on the front end."""

    weights: Floats  # [band, region], which take each region's mean
    offsets_db: Floats  # with these, white noise has one level in every region
    edge_frames: int  # at each end of a recording, which hold padding
    step_frames: int
    block_frames: int
    steady_blocks: int
    band_fault: str  # empty if the model needs no band


@cache
def monitor_plan(frontend: MelFrontEnd) -> MonitorPlan:
    scale = (frontend.needed_hz or frontend.top_hz) / _REFERENCE_HZ
    filters = mel_filters(frontend)
    centres = filters.argmax(axis=1) * frontend.rate / frontend.window
    areas = filters.sum(axis=1, dtype=np.float64)
    gains = np.where(areas > 0, areas, areas.max())  # a narrow filter may be empty
    weights = np.zeros((frontend.bands, len(Region)))
    for region, (low, high) in enumerate(scale * np.array(_REGIONS_HZ)):
        inside = np.flatnonzero((low <= centres) & (centres < high))
        if not len(inside):
            inside = np.abs(centres - (low + high) / 2).argmin(keepdims=True)
        weights[inside, region] = 1 / len(inside)

    frame_rate = frontend.rate / frontend.hop
    edge = ceil(frontend.window / 2 / frontend.hop)
    step = max(edge, round(_STEP_SECONDS * frame_rate))
    # Narrower regions need longer to average their noise out.
    block = max(2 * step, ceil(_BLOCK_SECONDS * frame_rate / min(scale, 1)))
    low, high = (round(scale * hertz) for hertz in _REGIONS_HZ[Region.TOP])
    fault = (
        f"the sound lacks the band from {low} to {high} Hz, as by telephone or at a low sample "
        f"rate: record all of it, at {round(2 * scale * _REFERENCE_HZ)} Hz or more"
    )
    return MonitorPlan(
        weights=weights,
        offsets_db=-10 * np.log10(gains) @ weights,
        edge_frames=edge,
        step_frames=step,
        block_frames=block,
        steady_blocks=ceil(STEADY_SECONDS * frame_rate / block),
        band_fault="" if frontend.needed_hz == 0 else fault,
    )


def is_stuck(hops: Floats) -> NDArray[np.bool_]:
    """For each of the `hops` [hop, sample], whether most samples repeat the one before."""
    repeats = np.abs(np.diff(hops)) < REPEAT_STEPS / PCM_FULL_SCALE
    stuck: NDArray[np.bool_] = np.count_nonzero(repeats, axis=1) > STUCK_SHARE * hops.shape[1]
    return stuck


def is_overdriven(sounds: Floats) -> NDArray[np.bool_]:
    """For each of the `sounds` [..., sample], whether too many samples are loud."""
    loud = np.count_nonzero(np.abs(sounds) >= LOUD_LEVEL, axis=-1)
    overdriven: NDArray[np.bool_] = loud > LOUD_SHARE * sounds.shape[-1]
    return overdriven


class Monitor:
    """Takes each band's decibels, of every frame that holds no padding."""

    def __init__(self, frontend: MelFrontEnd) -> None:
        self._plan = monitor_plan(frontend)
        self._block = np.zeros((self._plan.block_frames, frontend.bands))
        self._quietest: Floats = np.zeros(len(Region))
        self._frames = self._blocks = self._steady_blocks = 0
        # Of each region: its level, its squared change, and its change times that of LOW.
        self._means = np.zeros((3, len(Region)))
        self._weight = 0.0

    @property
    def is_steady(self) -> bool:
        return self._steady_blocks >= self._plan.steady_blocks

    @property
    def steady_share(self) -> float:
        """How much of the sound so far has been steady, counted back from now."""
        return self._steady_blocks / max(self._blocks, 1)

    @property
    def is_mostly_steady(self) -> bool:
        return self._steady_blocks >= FEWEST_BLOCKS and self.steady_share > STEADY_SHARE

    @property
    def band_fault(self) -> str:
        return self._plan.band_fault if self._lacks_band() else ""

    def add(self, decibels: Floats) -> None:
        """Any number of frames [frame, band]."""
        size = len(self._block)
        while len(decibels):
            filled = self._frames % size
            taken, decibels = decibels[: size - filled], decibels[size - filled :]
            self._block[filled : filled + len(taken)] = taken
            self._frames += len(taken)
            if self._frames % size == 0:
                self._add_block(self._block @ self._plan.weights + self._plan.offsets_db)

    def _add_block(self, frames: Floats) -> None:
        step = self._plan.step_frames
        levels = frames.mean(axis=0)
        changes = frames[step:] - frames[:-step]
        products = changes.T @ changes / len(changes)
        # The second block starts afresh: recorders and codecs begin with a moment of silence.
        self._blocks += 1
        is_starting = self._blocks <= 2
        self._weight = 1 if is_starting else Band.KEPT * self._weight + 1
        found = np.array([levels, products.diagonal(), products[Region.LOW]])
        self._means += (found - self._means) / self._weight

        if is_starting:
            self._quietest = levels
        changed = (levels - self._quietest > CHANGE_DB) & (levels.max() - levels < LEAKAGE_DB)
        if changed[Region.LOW :].any():
            self._quietest = levels
            self._steady_blocks = 0
        else:
            self._quietest = np.minimum(levels, self._quietest)
            self._steady_blocks += 1

    def _lacks_band(self) -> bool:
        levels, squares, with_low = self._means.tolist()
        bass, low, middle, upper, _, top = levels
        movements = list(map(sqrt, squares))
        moves_with_low = [
            product > Band.CORRELATION * movement * movements[Region.LOW]
            for product, movement in zip(with_low, movements, strict=True)
        ]
        top_movement = max(movements[Region.TOP], Band.LEAST_MOVEMENT_DB)
        stillness = max(movements[Region.UPPER] / top_movement - 1, 0)
        loss = upper - top + Band.STILL_DB * stillness
        if loss > Band.EMPTY_DB and upper - top > Band.EMPTY_BELOW_DB:
            return True
        if low - middle >= Band.TILT_DB or not moves_with_low[Region.MIDDLE]:
            return False
        if middle - upper > Band.CLIFF_DB:
            return True
        if loss > Band.LOSS_DB and moves_with_low[Region.UPPER]:
            return True
        is_telephone = low - bass > Band.NO_BASS_DB and middle - upper < Band.FLAT_DB
        telephone_loss = upper - top + Band.TELEPHONE_STILL_DB * stillness
        return bool(is_telephone and telephone_loss > Band.TELEPHONE_LOSS_DB)
