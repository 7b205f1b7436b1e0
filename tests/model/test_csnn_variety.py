"""The clips that training draws."""

import numpy as np
import torch

from pyrospike.data.audio.spec import MelFrontEnd
from pyrospike.model.csnn.augment import ClipSampler, Variety
from pyrospike.model.csnn.events import Events
from pyrospike.model.csnn.sources import Source

FLOOR = np.ones((400, 64), np.float32)


def knocking(band):
    power = FLOOR.copy()
    power[20::40, band] = 1e4
    return Source([power], 0)


def sampler_of(sources, **variety):
    return ClipSampler(
        MelFrontEnd(), sources, 1, Variety(synthetic=0, **variety), torch.device("cpu")
    )


def test_a_scene_holds_a_recordings_events_without_its_floor():
    events = Events([Source([FLOOR], 0), knocking(30), Source([FLOOR[:5]], 0)], lowest_band=8)
    scene = events.scene(np.random.default_rng(0), 400)
    assert len(events) == 1
    assert np.flatnonzero(scene.sum(0)).tolist() == [30]
    assert len(set(np.diff(np.flatnonzero(scene[:, 30])))) > 3


def test_no_event_of_a_fire_is_scattered_into_other_sound():
    sources = [knocking(30), Source([FLOOR], 0), Source(knocking(50).speeds, 1)]
    sampler = sampler_of(sources, scattered=1, jitter_db=0, noisy=0)
    x, labels = sampler.draw(np.random.default_rng(0), 32)
    spreads = np.ptp(x[labels == 0, :, :, 0], axis=1)
    assert spreads[:, 30].min() > 10 and spreads[:, 50].max() < 3


def test_only_other_sound_is_drawn_by_its_loss():
    sampler = sampler_of([Source([FLOOR], label) for label in (0, 0, 1, 1)], hard=1)
    sampler.difficulty.note(np.tile(np.arange(4), 50), np.tile([1.0, 0, 1, 0], 50))
    sampler.draw(np.random.default_rng(0), 400, frames=20)
    hard_other, easy_other, hard_fire, easy_fire = np.bincount(sampler._drawn)
    assert hard_other > 10 * easy_other and hard_fire < 1.5 * easy_fire


def test_the_silence_that_pads_a_recording_is_left_out():
    padded = Source([np.concatenate([FLOOR, 0 * FLOOR, FLOOR / 1000])], 1)
    assert len(padded.without_pauses().speeds[0]) == 2 * len(FLOOR)
