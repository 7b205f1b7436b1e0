"""Adapting to recordings without fire."""

import numpy as np
import pytest
from lively import SMALL, lively_network
from msgspec import structs
from sounds import RATE, crackle, filtered, noise, save

import pyrospike
from pyrospike import InputError
from pyrospike.bundled import model_path
from pyrospike.data.audio.mel import log_mel, mel_power
from pyrospike.graph import integer
from pyrospike.model.csnn import augment, site
from pyrospike.model.trained import FloatModel
from pyrospike.modelfile import Model, load_model, save_model


@pytest.fixture(autouse=True)
def few_clips(monkeypatch):
    def few_sounds(frontend):
        crackles = [mel_power(frontend, crackle(5, seed))[4:-4] for seed in range(100, 132)]
        return crackles, [mel_power(frontend, noise(5))[4:-4]]

    monkeypatch.setattr(site, "CLIPS", 240)
    monkeypatch.setattr(site, "_CHECKED", 16)
    for module in (site, augment):
        monkeypatch.setattr(module, "synthetic_sounds", few_sounds)


def machine(seed, seconds=5):
    """It crackles, but always in its own way."""
    pieces = crackle(5, 3).reshape(20, -1)
    sound = np.random.default_rng(seed).choice(pieces, 4 * seconds).ravel()
    whine = np.sin(2 * np.pi * 900 * np.arange(len(sound)) / RATE)
    return filtered(sound, 1, 4000) + 0.01 * whine


@pytest.fixture
def folder(tmp_path):
    for seed in range(2):
        save(tmp_path / f"site/nofire/{seed}.wav", machine(seed, 30))
    return tmp_path / "site"


def fire_share(model, sounds):
    x = np.stack([log_mel(model.trained.mel, sound) for sound in sounds])[..., np.newaxis]
    labels = integer.run(model.integer, model.integer.input.encode(x)).labels
    return (labels == model.integer.alarm).mean()


def test_it_learns_a_site_and_keeps_its_ear_as_integers(folder, tmp_path):
    path = tmp_path / "adapted"
    pyrospike.train("csnn", folder, path, init="csnn")
    pyrospike.quantize_model(path, path, data=folder, clips=192)
    before, after = load_model(model_path("csnn")), load_model(path)
    later, fires = [machine(seed) for seed in range(10, 20)], [crackle(5, n) for n in range(10, 40)]
    assert fire_share(before, later) >= 0.8 and fire_share(after, later) <= 0.4
    assert fire_share(after, fires) >= fire_share(before, fires) - 0.1
    assert after.trained.calibration.margin >= before.trained.calibration.margin
    assert after.trained.spec == before.trained.spec
    assert len(after.trained.trained_on) == len(before.trained.trained_on) + 12
    fc1 = after.integer.layers[3].weights
    assert (fc1 == fc1[:, :1]).all()


def test_a_site_that_raises_nothing_leaves_the_model_alone(tmp_path):
    tone = np.sin(2 * np.pi * 700 * np.arange(2 * RATE) / RATE)
    save(tmp_path / "site/nofire/hum.wav", 0.05 * tone + noise(2) / 50)
    pyrospike.train("csnn", tmp_path / "site", tmp_path / "adapted", init="csnn")
    before, after = (
        load_model(path).trained for path in (model_path("csnn"), tmp_path / "adapted")
    )
    assert all(np.array_equal(before.weights[name], after.weights[name]) for name in before.weights)


@pytest.mark.parametrize(("hidden", "cause"), [(0, "no hidden layer"), (16, "takes only")])
def test_a_model_whose_ear_cannot_be_kept_is_refused(folder, tmp_path, hidden, cause):
    network = lively_network(hidden=hidden)
    network.synapses[-1].bias.data[1] = -100
    model = FloatModel(("nofire", "fire"), "fire", SMALL, network.spec, {}, np.zeros(0, np.int64))
    save_model(Model(structs.replace(model, weights=network.weights())), tmp_path / "deaf")
    with pytest.raises(InputError, match=cause):
        pyrospike.train("csnn", folder, tmp_path / "adapted", init=tmp_path / "deaf")
    assert not (tmp_path / "adapted").exists()


def test_only_an_adapted_model_is_quantized_without_fire(folder, tmp_path):
    with pytest.raises(InputError, match="has no sound of the class 'fire'"):
        pyrospike.quantize_model("csnn", tmp_path / "again", data=folder, clips=16)


def test_a_site_from_a_dead_recorder_is_refused(tmp_path):
    save(tmp_path / "site/nofire/nothing.wav", np.zeros(6 * RATE))
    with pytest.raises(InputError, match="check the microphone"):
        pyrospike.train("csnn", tmp_path / "site", tmp_path / "adapted", init="csnn")
