import json
import subprocess
import sys

import numpy as np
import pytest
import safetensors.numpy
from networks import as_model, random_network, small_network

from pyrospike import InputError
from pyrospike.modelfile import MAX_FILE_BYTES, load_model, model_bytes, save_model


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
        (lambda text: text.update(version=3), "format version 3.*Upgrade"),
        (lambda text: text["model"]["integer"].update(steps=10**9), "values over all steps"),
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


def test_damaged_weights_are_refused_and_a_file_without_a_checksum_is_read(path):
    tensors = safetensors.numpy.load(whole := path.read_bytes())
    at = whole.rindex(max(tensors.values(), key=np.size).tobytes())
    path.write_bytes(whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :])
    with pytest.raises(InputError, match="its arrays are damaged"):
        load_model(path)
    rewrite(path, lambda text: text.pop("checksum"))
    assert load_model(path).integer.classes == 2


CAPPED = """
import resource, sys
from pathlib import Path
from pyrospike import InputError
from pyrospike.modelfile import load_model

used = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + (400 << 20),) * 2)
for name in sys.argv[1:]:
    try:
        load_model(Path(name))
    except InputError as error:
        print(error)
"""


def test_absurd_files_are_refused_within_400_mib(path):
    header = json.loads((whole := path.read_bytes())[8 : 8 + int.from_bytes(whole[:8], "little")])
    text = json.loads(header["__metadata__"]["pyrospike"])

    def sparse(name, size, dtype="I8", width=1, **trained):
        text["model"]["trained"] |= trained
        array = {"dtype": dtype, "shape": [size], "data_offsets": [0, size * width]}
        described = json.dumps(text).replace('"deep"', "[" * 100_000)
        head = json.dumps({"__metadata__": {"pyrospike": described}, "t0": array}).encode()
        with path.with_name(name).open("wb") as file:
            file.write(len(head).to_bytes(8, "little") + head)
            file.truncate(file.tell() + size * width)
        return file.name

    files = {
        "values, the limit": sparse("wide", 200 << 20),
        "of type BF16": sparse("half", 4, "BF16", 2),
        "used twice": sparse("echo", 1 << 20, weights=dict.fromkeys(range(9999), "t0")),
        "recursion": sparse("deep", 1, weights="deep"),
        "header of at most 4 MiB": sparse("long", 1, caveat="x" * (5 << 20)),
    }
    command = [sys.executable, "-c", CAPPED, *files.values()]
    messages = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    for cause, message in zip(files, messages.splitlines(), strict=True):
        assert cause in message


def test_foreign_and_huge_files_are_refused(path):
    safetensors.numpy.save_file({"weight": np.zeros(3)}, path)
    with pytest.raises(InputError, match="not a whole pyrospike model"):
        load_model(path)
    with path.open("wb") as file:
        file.truncate(MAX_FILE_BYTES + 1)
    with pytest.raises(InputError, match="the limit"):
        load_model(path)
