"""Sound that cannot show a fire, in clips and in streams. All of it is synthetic."""

import os

import numpy as np
import pytest
import soxr
from sounds import RATE, by_telephone, crackle, dull_sounds, noise, save

from pyrospike.data.audio.monitor import Band
from pyrospike.data.audio.recording import Recording, clips_of, fitted_to
from pyrospike.data.audio.spec import STEADY, MelFrontEnd
from pyrospike.detection.sound import sound_windows

FRONTEND = MelFrontEnd()


def clips(path, frontend=FRONTEND):
    return clips_of(frontend, Recording("", path))


def windows(path, frontend=FRONTEND):
    return list(sound_windows(frontend, str(path), 0.5))


def hiss(seconds, slope):
    """White, or `slope` times 3 dB brighter in each octave."""
    spectrum = np.fft.rfft(noise(seconds))
    sound = np.fft.irfft(spectrum * np.arange(1, len(spectrum) + 1) ** (slope / 2))
    return sound / sound.std()


def hum(seconds, hertz, harmonics):
    phase = 2 * np.pi * hertz * np.arange(seconds * RATE) / RATE
    return sum(np.sin(each * phase) / each for each in range(1, harmonics + 1))


@pytest.mark.parametrize(
    ("name", "rate", "telephone", "floor"),
    [
        ("a.wav", 4000, False, 0),
        ("a.wav", 8000, False, 0),
        ("a.wav", 8000, True, 0),
        ("a.wav", 16_000, True, 0),
        ("a.flac", 44_100, True, 0),
        ("a.mp3", 16_000, True, 0),
        ("a.wav", 16_000, True, 0.005),
    ],
)
def test_a_missing_band_is_named(tmp_path, name, rate, telephone, floor):
    sound = by_telephone(crackle(7), rate) if telephone else soxr.resample(crackle(7), RATE, rate)
    path = save(tmp_path / name, sound + floor * noise(7, rate=rate), rate)
    for each in *clips(path), *windows(path)[:5]:
        assert "lacks the band from 6000 to 7400 Hz" in each.doubt


@pytest.mark.parametrize("limit", dull_sounds())
def test_each_limit_decides_its_kind_of_dull_sound(tmp_path, monkeypatch, limit):
    sound, lacks_band = dull_sounds()[limit]
    path = save(tmp_path / "a.wav", sound)
    assert bool(clips(path)[-1].doubt) == lacks_band
    monkeypatch.setattr(Band, limit, -2 if limit in ("CORRELATION", "EMPTY_BELOW_DB") else np.inf)
    assert bool(clips(path)[-1].doubt) != lacks_band


def test_a_band_that_is_lost_on_the_way_is_named_within_half_a_minute(tmp_path):
    found = windows(save(tmp_path / "a.wav", np.r_[crackle(20), by_telephone(crackle(30))]))
    assert not found[25].doubt and found[-1].doubt


@pytest.mark.parametrize(
    ("frontend", "enough"),
    [
        (FRONTEND, 16_000),
        (MelFrontEnd(8000, 40_000, 256, 128, 40), 8000),
        (MelFrontEnd(high_hz=4000, htk=True, equal_area=False), 8000),
        (MelFrontEnd(32_000, 160_000, 2048, 640), 32_000),
    ],
)
def test_the_band_is_the_front_ends(tmp_path, frontend, enough):
    whole, half = (
        clips(save(tmp_path / "a.wav", crackle(5, rate=rate), rate), frontend)[0]
        for rate in (enough, enough // 2)
    )
    assert not whole.doubt and f"at {enough} Hz or more" in half.doubt


def test_training_on_a_narrow_band_asks_for_no_more_of_it(tmp_path):
    wide, narrow, narrower = (
        [Recording("", save(tmp_path / f"{rate}.wav", crackle(5, rate=rate), rate))]
        for rate in (16_000, 8000, 4000)
    )
    assert fitted_to(FRONTEND, wide * 9 + narrow) == FRONTEND
    fitted = fitted_to(FRONTEND, wide + narrow)
    assert fitted.needed_hz == 4000 and fitted_to(fitted, wide) == fitted
    doubts = [bool(clips_of(fitted, each)[0].doubt) for each in wide + narrow + narrower]
    assert doubts == [False, False, True]


def test_overdriven_fires_do_not_narrow_the_band():
    overdriven = Recording("", (100 * noise(5)).clip(-1, 1))
    assert clips_of(FRONTEND, overdriven)[0].doubt
    assert fitted_to(FRONTEND, [overdriven]) == FRONTEND


@pytest.mark.parametrize(
    "make",
    [
        lambda seconds: 0.2 * hiss(seconds, 0),
        lambda seconds: 0.0003 * hiss(seconds, 1),
        lambda seconds: 0.03 * hiss(seconds, -2),
        lambda seconds: 0.01 * hum(seconds, 50.02, 7),
        lambda seconds: 0.05 * hum(seconds, 60, 12) + 0.002 * hiss(seconds, -1),
        lambda seconds: 0.05 * hum(seconds, 50.1, 3),
    ],
    ids=["loud white", "faint blue", "brown", "hum", "hum and pink", "hum that beats"],
)
def test_steady_noise_is_a_fault_within_a_minute_and_at_the_end_of_a_recording(tmp_path, make):
    path = save(tmp_path / "failed.wav", np.r_[crackle(6), make(60)])
    for judged in windows(path), clips(path):
        assert not judged[0].fault and judged[-1].fault == STEADY
    path = save(tmp_path / "alone.wav", np.r_[np.zeros(2000), make(8)])
    assert windows(path)[-1].fault == STEADY == clips(path)[0].fault


@pytest.mark.parametrize(
    ("name", "sound"),
    [
        ("fades in.wav", noise(15) * np.linspace(0, 10, 15 * RATE).clip(0, 1)),
        ("starts late.wav", np.r_[np.zeros(RATE), noise(15)]),
        ("fails soon.wav", np.r_[crackle(5), noise(15)]),
        ("coded.ogg", 0.02 * hum(20, 59.97, 19) + 0.004 * noise(20)),
    ],
    ids=["fades in", "starts late", "fails soon", "coded hum"],
)
def test_a_recording_that_is_mostly_steady_ends_on_the_fault(tmp_path, name, sound):
    path = save(tmp_path / name, sound)
    assert windows(path)[-1].fault == STEADY == clips(path)[-1].fault
    assert (clips(path)[0].fault == STEADY) == (name == "coded.ogg")


def test_any_other_sound_shows_that_the_microphone_lives(tmp_path):
    sound = 0.001 * hiss(70, 0)
    sound[30 * RATE : 31 * RATE] += crackle(1)
    found = windows(save(tmp_path / "a.wav", sound))
    assert {(window.fault, window.doubt) for window in found} == {("", "")}


def test_a_live_stream_of_hiss_that_is_interrupted_ends_on_the_fault(monkeypatch):
    def until_ctrl_c(*_):
        yield noise(9)
        raise KeyboardInterrupt

    monkeypatch.setattr("pyrospike.detection.sound.stream_blocks", until_ctrl_c)
    assert windows(os.devnull)[-1].fault == STEADY
