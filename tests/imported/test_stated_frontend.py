"""Audio models with a front end of their own, computed here by librosa."""

import librosa
import numpy as np
import pytest
import soundfile
from detectors import make
from snntorch_models import STEPS, chain, leaky, stepped
from torch import nn

import pyrospike
from pyrospike import InputError
from pyrospike.model.imported.features import sample_sounds
from pyrospike.model.imported.frontend import read_statement

FRAMES, BANDS = 16, 10
STATED = {
    "rate": 8000,
    "seconds": 0.3,
    "window": 256,
    "hop": 160,
    "bands": BANDS,
    "filters": "htk",
    "low_hz": 100,
    "high_hz": 3500,
    "taper": 200,
    "log": "ln",
    "floor": 1e-6,
    "floor_added": True,
    "mean": -5,
    "std": 4,
}


def power(sound, **changes):
    settings = {"n_fft": 256, "win_length": 200, "hop_length": 160, "n_mels": BANDS, "htk": True}
    settings |= {"norm": None, "fmin": 100, "fmax": 3500} | changes
    return librosa.feature.melspectrogram(y=sound, sr=8000, **settings)


def features(sound, **changes):
    """[band, frame]"""
    return (np.log(power(sound, **changes) + 1e-6) + 5) / 4


def tail(inputs):
    return leaky(), nn.Flatten(), nn.Linear(inputs, 2)


def convolutional():
    return chain(nn.Conv2d(1, 2, (3, 2), (1, 2), (1, 0)), nn.MaxPool2d((2, 1)), *tail(80))


def bring(tmp_path, module, given=features, stated=None, **options):
    options = {"steps": STEPS, "classes": ["quiet", "fire"]} | options
    frontend = STATED | (stated or {})
    return pyrospike.import_model(
        module, tmp_path / "m", frontend=frontend, features=given, **options
    )


def recordings(folder, count):
    sounds = sample_sounds(read_statement(STATED).mel, count)[:, ::-1].copy()
    paths = [folder / ("quiet", "fire")[at % 2] / f"{at}.wav" for at in range(count)]
    for path, sound in zip(paths, sounds, strict=True):
        path.parent.mkdir(parents=True, exist_ok=True)
        soundfile.write(path, sound, 8000, "FLOAT")
    return sounds, paths


@pytest.mark.parametrize(
    ("make", "shape"),
    [
        (convolutional, (1, BANDS, FRAMES)),
        (lambda: chain(nn.Conv1d(BANDS, 3, 3, padding=1), *tail(48)), (BANDS, FRAMES)),
        (lambda: chain(nn.Linear(BANDS * FRAMES, 9), *tail(9)), (BANDS * FRAMES,)),
        (lambda: chain(nn.Linear(BANDS, 9), *tail(9)), (BANDS,)),
    ],
)
def test_recordings_score_as_with_the_owners_features(tmp_path, make, shape):
    module, by_step = make(), shape == (BANDS,)
    summary = bring(tmp_path, module, input_shape=shape, steps=None if by_step else STEPS)
    assert summary["c_front_end"]
    sounds, paths = recordings(tmp_path / "data", 6)
    x = np.array([features(sound) for sound in sounds])
    frames = x.transpose(2, 0, 1) if by_step else [x.reshape(-1, *shape)] * STEPS
    scores = [each["scores"] for each in pyrospike.predict(tmp_path / "m", *paths)["results"]]
    np.testing.assert_allclose(scores, stepped(module, frames)[0].sum(0), atol=1e-3)

    pyrospike.quantize_model(tmp_path / "m", tmp_path / "m", data=tmp_path / "data")
    assert pyrospike.listen(tmp_path / "m", paths[1], output=tmp_path / "t.png")["windows"] == 1


@pytest.mark.parametrize("by_step", [False, True])
def test_the_c_front_end_follows_the_statement(tmp_path, by_step):
    model, design = tmp_path / "m", tmp_path / "design"
    if by_step:
        bring(tmp_path, chain(nn.Linear(BANDS, 4), *tail(4)), input_shape=(BANDS,), steps=None)
    else:
        bring(tmp_path, convolutional(), input_shape=(1, BANDS, FRAMES))
    recordings(tmp_path / "data", 8)
    pyrospike.quantize_model(model, model, data=tmp_path / "data", bits=(4,))
    pyrospike.build(model, design, board="pynq-z2", goal="small")
    found = pyrospike.verify(design, data=tmp_path / "data", system=True, cocotb=False)
    assert found["failures"] == [] and found["system"]["front_end"]["samples"] == 8
    if by_step:
        pyrospike.build(model, tmp_path / "stream", board="pynq-z2", goal="small", stream=True)
        make(tmp_path / "stream/firmware", "CFLAGS=-Werror")


def test_a_window_that_the_c_cannot_transform_is_said(tmp_path, caplog):
    def given(sound):
        return features(sound, n_fft=240)

    shape = 1, BANDS, FRAMES
    summary = bring(tmp_path, convolutional(), given, {"window": 240}, input_shape=shape)
    assert not summary["c_front_end"] and "a power of two" in caplog.text


def by_clip(sound):
    return (features(sound) - features(sound).mean()) / features(sound).std()


@pytest.mark.parametrize(
    ("given", "stated", "message"),
    [
        (lambda s: features(s, htk=False, norm="slaney"), {}, "match with filters = slaney"),
        (lambda s: features(s, pad_mode="reflect"), {}, "match with padding = reflect"),
        (lambda s: features(s) + 0.01, {}, "dB from the stated front end"),
        (lambda s: features(s, center=False), {}, "centred"),
        (by_clip, {}, "cannot stream"),
        (lambda s: librosa.power_to_db(power(s), ref=np.max), {}, "cannot stream"),
        (features, {"top_db": 80}, "top_db = 80 depends on the whole clip"),
        (features, {"normalisation": "clip"}, "normalisation = 'clip' depends"),
        (features, {"hop": 999}, "window must be"),
        (None, {}, "--features"),
    ],
)
def test_front_ends_that_are_refused(tmp_path, given, stated, message):
    with pytest.raises(InputError, match=message):
        bring(tmp_path, convolutional(), given, stated, input_shape=(1, BANDS, FRAMES))


def test_reflected_edges_are_a_caveat_and_saved_features_will_do(tmp_path):
    sounds = sample_sounds(read_statement(STATED).mel, 2)
    theirs = [features(sound, pad_mode="reflect")[None] for sound in sounds]
    np.savez(tmp_path / "f.npz", sound=sounds, features=theirs)
    summary = bring(tmp_path, convolutional(), tmp_path / "f.npz", {"padding": "reflect"})
    assert "reflected" in summary["caveat"]


def test_an_audio_model_must_name_its_alarm(tmp_path):
    with pytest.raises(InputError, match="--alarm"):
        bring(tmp_path, convolutional(), input_shape=(1, BANDS, FRAMES), classes=["a", "b"])
