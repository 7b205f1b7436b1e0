"""The windows of a detector in the fabric, whose own checks find the faults."""

from collections.abc import Iterator
from math import log10

import numpy as np

from pyrospike.common.arrays import Floats
from pyrospike.data.audio.fixed_mel import FixedMel, decibels_of, microphone_words
from pyrospike.data.audio.mel import band_shares
from pyrospike.data.audio.monitor import monitor_plan
from pyrospike.data.audio.spec import DEAD, OVERDRIVEN, STEADY
from pyrospike.detection import rules
from pyrospike.detection.fabric import HearingModel
from pyrospike.detection.sound import SoundWindows
from pyrospike.detection.window import Window
from pyrospike.hw.microphone.judge import CHECKS


class FabricWindows(SoundWindows):
    def __init__(self, frontend: FixedMel, hop: float) -> None:
        super().__init__(frontend, hop)
        self._fixed, self._hearing = frontend, HearingModel(frontend, 0, self._every)

    def feed(self, samples: Floats, is_padding: bool = False) -> Iterator[Window]:
        levels, checks = self._hearing.hear(microphone_words(self._fixed, samples))
        rows, first = self._fixed.frames, self.frames
        self._recent = np.concatenate([self._recent[-rows:], decibels_of(self._fixed, levels)])
        for end, word in enumerate(checks.tolist(), 1):
            self.frames = first + end
            if CHECKS.from_bits(word).ends_window:
                yield self._checked_window(self._recent[end : end + rows], word)

    def finish(self) -> Iterator[Window]:
        """A device hears no end, so there is no further window for frames that are left over."""
        yield from self.feed(np.zeros(self._fixed.window // 2, np.float32))

    def _checked_window(self, features: Floats, word: int) -> Window:
        found = CHECKS.from_bits(word)
        powers = 10 ** (features[-self._every :].astype(float) / 10) @ band_shares(self._fixed)
        level = max(10 * log10(powers.mean()), rules.LEVEL_FLOOR_DB)
        if found.dead or found.steady:
            return Window(self._position(), level, fault=DEAD if found.dead else STEADY)
        if damage := self._fault():
            return Window(self._position(), level, fault=damage)
        doubt = OVERDRIVEN if found.overdriven else ""
        if found.lacks_band:
            doubt = monitor_plan(self._fixed).band_fault
        return Window(self._position(), level, features, doubt=doubt, frames=self.frames)
