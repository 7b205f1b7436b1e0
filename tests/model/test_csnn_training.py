from functools import partial
from itertools import pairwise

import msgspec
import numpy as np
import pytest
from lively import SMALL as SECOND_LONG
from sounds import save, write_classes

from pyrospike.common.errors import InputError
from pyrospike.families import csnn
from pyrospike.frontends.mel import read_labelled
from pyrospike.model.csnn import loop, material, training
from pyrospike.model.csnn.options import CsnnTrainOptions
from pyrospike.modelfile import Model, save_model
from pyrospike.quantize.spiking.options import CsnnQuantizeOptions

SMALL = {"channels": (4, 8, 8), "hidden": 16, "steps": 8, "synthetic": 0.0, "batch": 8}


@pytest.fixture(autouse=True)
def short_epochs(monkeypatch):
    monkeypatch.setattr(material, "EPOCH_CLIPS", 32)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return write_classes(tmp_path_factory.mktemp("sounds"), 7)


def train(folder, tmp_path, **options):
    return csnn.train(folder, tmp_path / "checkpoint", CsnnTrainOptions(**SMALL | options))


def test_it_learns_and_knows_what_it_was_trained_on(folder, tmp_path, monkeypatch):
    monkeypatch.setattr(training, "MelFrontEnd", lambda: SECOND_LONG)
    # In crops this short, a louder hum would hide the few crackles.
    monkeypatch.setattr(material, "Variety", partial(material.Variety, snr_db=(10, 20)))
    model, summary = train(folder, tmp_path, epochs=100, twin_share=0.5, learning_rate=0.02)
    assert (model.classes, model.alarm) == (("nofire", "fire"), "fire")
    assert (
        summary["validation"].startswith("20 clips") and "trained on" not in summary["validation"]
    )
    assert len(read_labelled(model, folder, None).trained_on) == 50
    assert str(folder) not in str(model.recipe)
    fresh = read_labelled(model, write_classes(tmp_path / "fresh", 10, seed=1), None)
    assert not fresh.trained_on
    assert (csnn.run_float(model, fresh.x).labels == fresh.y).mean() >= 0.9


@pytest.mark.parametrize("changes", [{}, {"fire": ">=", "threshold": 0.5}])
def test_quantizing_keeps_the_ternary_layers_exactly(folder, tmp_path, monkeypatch, changes):
    monkeypatch.setattr(training, "MelFrontEnd", lambda: SECOND_LONG)
    model, _ = train(folder, tmp_path, epochs=4, **changes)
    network, _ = csnn.quantize(model, folder, CsnnQuantizeOptions(clips=16))
    for layer in network.layers[1:3]:
        signs = np.sign(model.weights[f"{layer.name}.weight"]).transpose(0, 2, 3, 1)
        np.testing.assert_array_equal(layer.weights, signs)
        assert (signs == 0).mean() == pytest.approx(0.7, abs=0.01)
    plain, _ = train(folder, tmp_path, epochs=4, ternary=False)
    assert plain.weights["conv2.weight"].all()


def test_the_convolutions_settle_in_turn_while_the_rest_learns(folder, tmp_path, monkeypatch):
    monkeypatch.setattr(training, "MelFrontEnd", lambda: SECOND_LONG)
    versions = []

    def keep(path, progress, modules, optimizer):
        versions.append(modules["network"].weights())

    monkeypatch.setattr(loop, "save_checkpoint", keep)
    train(folder, tmp_path, epochs=11, twin_share=0.1)

    def last_change(layer):
        names = f"{layer}.weight", f"{layer}.bias"
        pairs = enumerate(pairwise(versions))
        return max(at for at, (old, new) in pairs if any((old[n] != new[n]).any() for n in names))

    assert last_change("conv2") <= last_change("conv1") < last_change("conv3") < last_change("fc1")


def test_merged_alarms_read_the_same_folders_later(tmp_path, monkeypatch):
    monkeypatch.setattr(training, "MelFrontEnd", lambda: SECOND_LONG)
    data = write_classes(tmp_path / "data", 1, names=("smoke", "normal"))
    write_classes(data, 1, seed=1, names=("flaming", "normal"))
    with pytest.raises(InputError, match="Give --alarm"):
        train(data, tmp_path)
    model, _ = train(data, tmp_path, epochs=2, alarm="smoke,flaming")
    assert (model.classes, model.alarm) == (("normal", "flaming+smoke"), "flaming+smoke")
    assert read_labelled(model, data, None).y.tolist() == [1] * 5 + [0] * 5 + [1] * 5
    assert csnn.quantize(model, data, CsnnQuantizeOptions(clips=16))[0].alarm == 1
    save_model(Model(model), start := tmp_path / "start")
    tuned, _ = train(data, tmp_path, epochs=1, init=str(start), alarm="smoke,flaming")
    assert tuned.merged == model.merged
    with pytest.raises(InputError, match="keeps its alarm"):
        train(data, tmp_path, init=str(start), alarm="smoke")


@pytest.mark.parametrize(("stop", "surrogate"), [(1, None), (3, None), (2, "atan"), (3, "atan")])
def test_an_interrupted_run_resumes_to_the_same_weights(
    folder, tmp_path, monkeypatch, stop, surrogate
):
    monkeypatch.setattr(training, "MelFrontEnd", lambda: SECOND_LONG)
    options = {"epochs": 4, "twin_share": 0.5, "surrogate": surrogate}
    whole, _ = train(folder, tmp_path, **options)
    keep, saved = loop.save_checkpoint, []

    def interrupt(path, progress, *state):
        keep(path, progress, *state)
        saved.append(progress.epoch)
        if progress.epoch == stop:
            raise KeyboardInterrupt

    monkeypatch.setattr(loop, "save_checkpoint", interrupt)
    with pytest.raises(KeyboardInterrupt):
        train(folder, tmp_path, **options)
    resumed, _ = train(folder, tmp_path, **options, resume=True)
    assert saved == [1, 2, 3, 4]
    for name, weights in whole.weights.items():
        np.testing.assert_array_equal(resumed.weights[name], weights)


def test_resuming_needs_the_same_run(folder, tmp_path):
    with pytest.raises(InputError, match="no interrupted training"):
        train(folder, tmp_path, epochs=1, resume=True)
    train(folder, tmp_path, epochs=1, batch=31)  # which leaves a last batch of one
    for other in ({"seed": 1}, {"hidden": 8}, {"alarm": "nofire"}):
        with pytest.raises(InputError, match="other options or data"):
            train(folder, tmp_path, epochs=1, batch=31, resume=True, **other)


def test_a_silent_recording_of_fire_is_refused(tmp_path):
    data = write_classes(tmp_path / "data", 1)
    save(data / "fire/fire0.wav", np.zeros(16_000))
    with pytest.raises(InputError, match=r"fire0\.wav: the sound is silent"):
        train(data, tmp_path)


def test_the_papers_protocol_stops_early_and_keeps_the_best(folder, tmp_path, monkeypatch):
    losses = iter([3.0, 1.0, 2.0, 2.0, 0.0])
    monkeypatch.setattr(loop, "count_loss", lambda *_: np.float64(next(losses)))
    model, summary = train(folder, tmp_path, protocol="paper", patience=2)
    assert summary["kept_epoch"] == 2 and next(losses) == 0
    assert len(model.trained_on) == 9 and summary["test"].startswith("3 clips")
    monkeypatch.setattr(loop, "_keep_if_best", lambda *_: None)
    second, _ = train(folder, tmp_path, protocol="paper", epochs=2)
    np.testing.assert_array_equal(model.weights["conv1.weight"], second.weights["conv1.weight"])


def test_fine_tuning_starts_from_the_given_model(folder, tmp_path):
    first, _ = train(folder, tmp_path, epochs=2, twin_share=0.5)
    save_model(Model(first), tmp_path / "first")
    site = write_classes(tmp_path / "site", 1, seed=2)
    options = CsnnTrainOptions(init=str(tmp_path / "first"), epochs=1, synthetic=0)
    tuned, summary = csnn.train(site, tmp_path / "checkpoint", options)
    assert tuned.spec == first.spec and len(tuned.trained_on) == len(first.trained_on) + 2
    assert summary["validation"].startswith("none")
    changed = {name for name, old in first.weights.items() if (old != tuned.weights[name]).any()}
    assert {name.split(".")[0] for name in changed} == {"conv1", "fc1", "fc2"}
    freed = msgspec.structs.replace(options, ternary=False)
    tuned, _ = csnn.train(site, tmp_path / "checkpoint", freed)
    before, after = (model.weights["conv2.weight"] for model in (first, tuned))
    assert 0 < np.abs(after - before).max() < 0.1 * np.abs(before).max()
    with pytest.raises(InputError, match="keeps its shape"):
        csnn.train(site, tmp_path / "checkpoint", msgspec.structs.replace(options, steps=3))
    with pytest.raises(InputError, match="keeps its alarm"):
        csnn.train(site, tmp_path / "checkpoint", msgspec.structs.replace(options, alarm="nofire"))


@pytest.mark.parametrize(
    ("options", "cause"),
    [({"channels": (4, 4)}, "channels must be three"), ({"alarm": "smoke"}, "no class 'smoke'")],
)
def test_bad_options_are_refused(folder, tmp_path, options, cause):
    with pytest.raises(InputError, match=cause):
        train(folder, tmp_path, **options)
