"""Small detectors, built as a user would build them, and input for them."""

import subprocess

import numpy as np
import pytest
from msgspec import structs
from networks import as_model, lively_network
from prerequisites import need

import pyrospike
from pyrospike.boards.system import FAMILIES, CoreSite
from pyrospike.commands.handoff import golden_codes
from pyrospike.common.files import write_folder
from pyrospike.data.audio import synthetic
from pyrospike.data.audio.spec import MelFrontEnd
from pyrospike.firmware.generate import firmware_files
from pyrospike.graph.inputs import InputFormat
from pyrospike.hw.manifest import load_design
from pyrospike.modelfile import Model, save_model
from pyrospike.sim.streams import read_rows, to_pcm

# A window of 0.32 s, and rows that need padding to whole words.
FRONTEND = MelFrontEnd(clip_samples=16 * 320, bands=14)
SANITIZERS = "-fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all"
SANITIZED = f"CFLAGS=-O1 -Werror {SANITIZERS}"
CROSS_COMPILERS = {
    "TARGET=a9": "arm-linux-gnueabihf-gcc",
    "TARGET=a53": "aarch64-linux-gnu-gcc",
    "TARGET=a9-standalone": "arm-none-eabi-gcc",
    "CROSS=aarch64-linux-gnu-": "aarch64-linux-gnu-gcc",
}
SEED = 27  # gives a network that decides both ways on `changing_sound`, and always spikes


def small_listener(frontend=FRONTEND, **changes):
    """The CSNN's structure on a small spectrogram. Its decisions mean nothing, but they vary."""
    form = InputFormat((frontend.frames, frontend.bands, 1), 8, False, 0.5, -100.0)
    shapes = [(4, (3, 3), 4, {"pool": (2, 2)}), (6, None, 3, {}), (2, None, 6, {})]
    model = as_model(lively_network(np.random.default_rng(SEED), form, 5, shapes))
    return Model(structs.replace(model.trained, frontend=frontend, **changes), model.integer)


def build_design(model, folder, board="pynq-z2", **options):
    if isinstance(model, Model):
        save_model(model, folder / "model.safetensors")
        model = folder / "model.safetensors"
    pyrospike.build(model, folder / "design", board=board, **options)
    return load_design(folder / "design")


@pytest.fixture(scope="session")
def audio_design(tmp_path_factory):
    return build_design(small_listener(), tmp_path_factory.mktemp("audio"), goal="small")


@pytest.fixture(scope="session")
def stream_design(tmp_path_factory):
    """The model of `audio_design`, and so its results. A hop is two frames."""
    folder = tmp_path_factory.mktemp("stream")
    return build_design(small_listener(), folder, goal="small", stream=True, loadable=True)


@pytest.fixture(scope="session")
def sensor_design(tmp_path_factory):
    return build_design("mlccnn", tmp_path_factory.mktemp("sensors"), goal="small")


def write_firmware(model, folder, interval_cycles=1):
    """The firmware alone, for tests that need no Verilog."""
    golden, slot = golden_codes(model.trained, model.integer), CoreSite(FAMILIES[0], 0)
    timing = {"latency_cycles": 1, "interval_cycles": interval_cycles, "clock_mhz": 1}
    write_folder(folder, firmware_files(model.trained, model.integer, golden, slot=slot, **timing))
    return folder


def make(firmware, *arguments):
    """Skips the test if the target's compiler is missing."""
    targets = [word for word in arguments if word in CROSS_COMPILERS]
    need(CROSS_COMPILERS[targets[0]] if targets else "cc")
    done = subprocess.run(
        ["make", "-s", "-C", firmware, *arguments], capture_output=True, text=True
    )
    assert (done.returncode, done.stderr) == (0, "")


def changing_sound(pieces, seed=0, rate=FRONTEND.rate):
    """Synthetic 16-bit sound that changes its kind and level every second."""
    rng, makers = np.random.default_rng(seed), (synthetic.crackle, synthetic.near_miss)
    sounds = (makers[at % 2](rng, rate, rate) * 10 ** rng.uniform(-3, -1) for at in range(pieces))
    return to_pcm(np.concatenate(list(sounds)))


def sensor_lines(frontend, count):
    """A header and synthetic rows, with a column that is no feature."""
    rows = read_rows(frontend, None, count).inputs
    lines = [",".join(f"{value:.4f}" for value in (at, *row)) for at, row in enumerate(rows)]
    return [",".join(["time", *frontend.features]), *lines]
