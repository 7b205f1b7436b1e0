import json

import numpy as np
import pytest
import safetensors.numpy
from networks import as_model, random_network, small_network

from pyrospike import InputError
from pyrospike.quantize.modelfile import MAX_FILE_BYTES, load_model, model_bytes, save_model


@pytest.fixture
def path(tmp_path):
    save_model(as_model(small_network()), tmp_path / "model")
    return tmp_path / "model"


def rewrite(path, change):
    with safetensors.safe_open(path, "numpy") as file:
        text, tensors = json.loads(file.metadata()["pyrospike"]), safetensors.numpy.load_file(path)
    change(text)
    safetensors.numpy.save_file(tensors, path, {"pyrospike": json.dumps(text)})


@pytest.mark.parametrize("seed", range(8))
def test_a_model_comes_back_whole(seed, tmp_path):
    model = as_model(random_network(np.random.default_rng(seed)))
    save_model(model, tmp_path / "model")
    loaded = load_model(tmp_path / "model")
    assert model_bytes(loaded) == model_bytes(model)
    for old, new in zip(model.integer.layers, loaded.integer.layers, strict=True):
        assert np.array_equal(old.weights, new.weights) and old.neuron == new.neuron


def test_a_file_cut_anywhere_is_refused(path):
    whole = path.read_bytes()
    for size in range(0, len(whole), 37):
        path.write_bytes(whole[:size])
        with pytest.raises(InputError, match="not a whole pyrospike model"):
            load_model(path)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda text: text.update(version=2), "format version 2.*Upgrade"),
        (lambda text: text["model"]["integer"].update(steps=10**9), "steps must be"),
        (lambda text: text["model"]["integer"]["layers"].pop(1), "not 2 class scores"),
        (lambda text: text["model"]["integer"]["layers"][0].update(name="a; b"), "layer names"),
        (lambda text: text["model"]["integer"]["layers"][0].update(bias="t99"), "not a whole"),
        (
            lambda text: text["model"]["integer"]["input"].update(shape=[10**6, 10**6, 1]),
            "fit|gives",
        ),
        (lambda text: text["model"]["trained"].update(alarm="smoke"), "alarm class 'smoke'"),
    ],
)
def test_a_description_that_makes_no_sense_is_refused(path, change, message):
    rewrite(path, change)
    with pytest.raises(InputError, match=message):
        load_model(path)


def test_foreign_and_huge_files_are_refused(path):
    safetensors.numpy.save_file({"weight": np.zeros(3)}, path)
    with pytest.raises(InputError, match="not a whole pyrospike model"):
        load_model(path)
    with path.open("wb") as file:
        file.truncate(MAX_FILE_BYTES + 1)
    with pytest.raises(InputError, match="the limit"):
        load_model(path)
