"""Short sounds cut from recordings without fire, to be scattered as irregularly as crackle is.

A few steps, keys or drips so make endless scenes, which only their timbre tells from fire.
"""

from collections.abc import Sequence

import numpy as np
from numpy.random import Generator

from pyrospike.common.arrays import Floats
from pyrospike.model.csnn.sources import Source

_FADE = np.array([1, 1, 1, 1, 1, 1, 1, 1, 0.5, 0.2, 0.05, 0.01], np.float32)  # over its frames
_ONSET_DB, _DECAY_DB, _DECAY_FRAMES = 9, 6, 8
_FEWEST, _MOST = 3, 20  # from a recording, and from each of its speeds
_PER_FRAME = np.geomspace(0.02, 0.2, 100)


class Events:
    def __init__(self, sources: Sequence[Source], lowest_band: int) -> None:
        found = (
            np.concatenate([_cut(power, lowest_band) for power in source.speeds[::2]])
            for source in sources
        )
        self._recordings = [events for events in found if len(events) >= _FEWEST]

    def __len__(self) -> int:
        return len(self._recordings)

    def scene(self, rng: Generator, frames: int) -> Floats:
        """Power [frame, band] of one recording's events, which adds up to 1."""
        events = self._recordings[rng.integers(len(self))]
        count = max(1, int(rng.choice(_PER_FRAME) * frames))
        scene = np.zeros((frames + len(_FADE), events.shape[2]), np.float32)
        for start in rng.integers(frames, size=count):
            event = events[rng.integers(len(events))]
            scene[start : start + len(_FADE)] += rng.lognormal(0, 1) * event
        unit: Floats = scene[:frames] / scene.sum()
        return unit


def _cut(power: Floats, lowest_band: int) -> Floats:
    """[event, frame, band] of the sharpest peaks, less the sound before them, at unit energy."""
    level = 10 * np.log10(power[:, lowest_band:].sum(1) + 1e-12)
    at = np.arange(3, len(level) - len(_FADE))
    onsets = level[at] - np.maximum(level[at - 3], level[at - 2])
    is_peak = (level[at] >= level[at - 1]) & (level[at] > level[at + 1])
    is_short = level[at] > level[at + _DECAY_FRAMES] + _DECAY_DB
    found = np.flatnonzero(is_peak & is_short & (onsets > _ONSET_DB))
    before = at[found[np.argsort(-onsets[found])[:_MOST]], np.newaxis] - 3
    events = (power[before + 1 + np.arange(len(_FADE))] - power[before]).clip(0) * _FADE[:, None]
    unit: Floats = events / events.sum((1, 2), keepdims=True)
    return unit
