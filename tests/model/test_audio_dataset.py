from pathlib import Path

import numpy as np
import pytest
import torch
from sounds import noise, save, write_classes

from pyrospike.common.errors import InputError
from pyrospike.data.audio.clips import labelled_samples
from pyrospike.data.audio.dataset import find_part
from pyrospike.data.audio.mel import band_shares, log_mel
from pyrospike.data.audio.recording import Recording
from pyrospike.data.audio.spec import MelFrontEnd
from pyrospike.data.audio.splits import split_recordings
from pyrospike.model.csnn.augment import ClipSampler, Variety
from pyrospike.model.csnn.sources import Source, load_source

FRONTEND = MelFrontEnd()


def read(data, split=None):
    part = find_part(FRONTEND, data, split)
    return labelled_samples(FRONTEND, part, ("nofire", "fire"), np.zeros(0, int))


def touch(folder, count=10):
    for name in ("fire", "nofire"):
        (folder / name).mkdir(parents=True)
        for at in range(count):
            (folder / name / f"{name}{at}.wav").touch()
    return folder


def stems(part):
    return {Path(recording.name).stem for recording in part.recordings}


def test_classes_go_by_name_and_stray_files_do_no_harm(tmp_path):
    write_classes(tmp_path, 1, names=("Fire", "No Fire"))
    for stray in (".DS_Store", "Fire/._Fire0.wav", "Fire/notes.txt", "README"):
        (tmp_path / stray).write_text("stray")
    save(tmp_path / "Fire/day 2/brief.WAV", noise(1))
    samples = read(tmp_path)
    assert samples.y.tolist() == [1, 0] and samples.x.shape == (2, 251, 64, 1)
    assert "notes.txt" in samples.source and "brief.WAV: shorter" in samples.source


def test_an_unknown_class_is_refused(tmp_path):
    with pytest.raises(InputError, match="has no class 'rain'"):
        read(write_classes(tmp_path, 1, names=("fire", "rain")))


def test_test_is_the_default_split_and_training_never_lists_it(tmp_path):
    for split, count in (("train", 3), ("Validation", 2), ("test", 1)):
        touch(tmp_path / split, count)
    sizes = [len(find_part(FRONTEND, tmp_path, s).recordings) for s in (None, "val", "all")]
    assert sizes == [2, 4, 12]
    parts = split_recordings(FRONTEND, tmp_path, None, 0)
    assert [len(part.recordings) for part in parts] == [6, 4]
    with pytest.raises(InputError, match="no split 'dev'"):
        find_part(FRONTEND, tmp_path, "dev")


def test_a_plain_folder_is_split_by_recording(tmp_path):
    train, held = split_recordings(FRONTEND, touch(tmp_path), None, 0)
    assert len(stems(train) | stems(held)) == 20 and not stems(train) & stems(held)
    assert sorted(each.label for each in held.recordings) == ["fire"] * 2 + ["nofire"] * 2


def test_the_only_recording_of_a_class_is_trained_on(tmp_path):
    train, held = split_recordings(FRONTEND, touch(tmp_path, 1), None, 0)
    assert len(train.recordings) == 2 and not held.recordings


@pytest.mark.parametrize("row", ["{0}{1}.wav,site {2}", "{0}\\{0}{1}.WAV; Site {2}", "{0}{1}\t{2}"])
def test_groups_stay_whole(tmp_path, row):
    data, groups = touch(tmp_path / "data"), tmp_path / "groups.csv"
    rows = [row.format(name, at, at // 5) for name in ("fire", "nofire") for at in range(10)]
    groups.write_text("\r\n".join(["file,group", *rows]), "utf-8-sig")
    _, held = split_recordings(FRONTEND, data, groups, 0)
    assert len(held.recordings) == 10 and len({int(stem[-1]) // 5 for stem in stems(held)}) == 1
    groups.write_text("\n".join(rows[1:]))
    with pytest.raises(InputError, match=r"gives 0 groups for .*fire0\.wav"):
        split_recordings(FRONTEND, data, groups, 0)


def test_arrays_hold_sound_or_features(tmp_path):
    sound = np.stack([noise(5), np.zeros(80_000)])
    features = np.stack([log_mel(FRONTEND, each) for each in sound])
    np.savez(tmp_path / "a.npz", x=(sound * 32768).round().astype(np.int16), y=[1.0, 0.0])
    np.savez(tmp_path / "b.npz", x=features, y=["Fire", "nofire"])
    for name in ("a.npz", "b.npz"):
        samples = read(tmp_path / name)
        np.testing.assert_allclose(samples.x[..., 0], features, atol=0.05)
        assert samples.y.tolist() == [1, 0] and set(samples.faults) == {1}


@pytest.mark.parametrize(
    ("arrays", "cause"),
    [
        ({"x": np.array([{}]), "y": [0]}, "plain arrays"),
        ({"x": np.zeros((1, 64, 251)), "y": [0]}, "shape"),
        ({"x": np.full((1, 80_000), np.nan), "y": [0]}, "NaN"),
        ({"x": np.zeros((1, 80_000))}, "has no array 'y'"),
    ],
)
def test_bad_arrays_are_refused(tmp_path, arrays, cause):
    np.savez(tmp_path / "bad.npz", **arrays)
    with pytest.raises(InputError, match=rf"bad\.npz: .*{cause}"):
        read(tmp_path / "bad.npz")


def test_only_the_bass_of_fire_is_ever_mixed_into_other_clips():
    low, high = (np.tile(np.arange(64) // 32 == half, (300, 1)).astype("f") for half in (0, 1))
    variety = Variety(synthetic=0, noisy=0, mixed=1, extreme_level=0, jitter_db=0, other_bass=0)
    sampler = ClipSampler(
        FRONTEND, [Source([low], 0), Source([high], 1)], 1, variety, torch.device("cpu")
    )
    x, y = sampler.draw(np.random.default_rng(0), 40)
    assert y.sum() == 20
    assert ((x[:, :, 32:] > -99).any(axis=(1, 2, 3)) == y).all()
    assert (x[:, :, :32] > -99).any(axis=(1, 2, 3)).all()


@pytest.mark.parametrize("share", [0, 1])
def test_some_microphones_cut_the_bass(share):
    sources = [Source([np.ones((300, 64), "f")], label) for label in (0, 1)]
    variety = Variety(synthetic=0, filtered=0, noisy=0, jitter_db=0, bass_cut=share)
    sampler = ClipSampler(FRONTEND, sources, 1, variety, torch.device("cpu"))
    spectra = sampler.draw(np.random.default_rng(0), 40)[0].mean((1, 3))
    assert np.median(spectra[:, 40] - spectra[:, 0]) == pytest.approx(40 * share, abs=15)
    assert np.abs(spectra[:, 40] - spectra[:, 63]).max() < 0.5


def test_a_recording_that_stays_wrong_is_drawn_more_often_within_its_class():
    tones = [Source([np.tile(np.eye(64, dtype="f")[at], (300, 1))], at // 10) for at in range(11)]
    variety = Variety(
        synthetic=0, mixed=0, layered=0, noisy=0, bass_cut=0, other_bass=0, scattered=0
    )
    sampler = ClipSampler(FRONTEND, tones, 1, variety, torch.device("cpu"))
    rng, shares = np.random.default_rng(0), []
    for _ in range(2):
        x, y = sampler.draw(rng, 1000, frames=8)
        drawn = x.mean((1, 3)).argmax(1)
        assert ((drawn == 10) == y).all() and y.sum() == 500
        shares.append((drawn[y == 0] == 3).mean())
        sampler.review(np.where(drawn == 3, 15.0, 0))
    assert shares == pytest.approx([0.1, 0.5], abs=0.07)


def test_clips_come_at_the_levels_asked_for():
    sources = [load_source(FRONTEND, Recording("", noise(2)), label) for label in (0, 1)]
    assert sources[0].speeds[0].mean(0) @ band_shares(FRONTEND) == pytest.approx(0.05**2, rel=0.05)
    variety = Variety(synthetic=0, level_db=(-40, -30), extreme_level=0, bass_cut=0, jitter_db=0)
    x, _ = ClipSampler(FRONTEND, sources, 1, variety, torch.device("cpu")).draw(
        np.random.default_rng(0), 40
    )
    levels = 10 * np.log10((10 ** (x[..., 0] / 10)).mean(1) @ band_shares(FRONTEND))
    assert -40.1 < levels.min() < -38 and -32 < levels.max() < -29.9
