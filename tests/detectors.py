"""Small synthetic detectors, built as a user would build them."""

import subprocess

import numpy as np
from msgspec import structs
from networks import as_model, lively_network

import pyrospike
from pyrospike.hw.manifest import load_design
from pyrospike.model.audio.spec import MelFrontEnd
from pyrospike.quantize.inputs import InputFormat
from pyrospike.quantize.modelfile import Model, save_model

# A window of 0.32 s, and rows that need padding to whole words.
FRONTEND = MelFrontEnd(clip_samples=16 * 320, bands=14)
SANITIZED = "CFLAGS=-O1 -g -Werror -fsanitize=address,undefined -fno-sanitize-recover=all"


def small_listener(frontend=FRONTEND, **changes):
    """The CSNN's structure on a small spectrogram. Its decisions mean nothing, but they vary."""
    form = InputFormat((frontend.frames, frontend.bands, 1), 8, False, 0.5, -100.0)
    shapes = [(4, (3, 3), 4, {"pool": (2, 2)}), (6, None, 3, {}), (2, None, 6, {})]
    model = as_model(lively_network(np.random.default_rng(SEED), form, 5, shapes))
    return Model(structs.replace(model.trained, frontend=frontend, **changes), model.integer)


SEED = 0


def build_design(model, folder, board="pynq-z2", **options):
    if isinstance(model, Model):
        save_model(model, folder / "model.safetensors")
        model = folder / "model.safetensors"
    pyrospike.build(model, folder / "design", board=board, goal="small", **options)
    return load_design(folder / "design")


def make(firmware, *arguments):
    done = subprocess.run(["make", "-s", "-C", firmware, *arguments], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
