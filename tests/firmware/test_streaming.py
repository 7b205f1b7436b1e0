"""A streaming core under the C driver, the PYNQ driver and the Linux port."""

import ast
import json
import mmap
import subprocess
from pathlib import Path

import numpy as np
import pytest
from detectors import changing_sound, make, small_listener, write_firmware
from msgspec import structs
from simulated_pynq import on_pynq
from sounds import save

import pyrospike
from pyrospike.commands.system import check_system
from pyrospike.common.files import write_whole
from pyrospike.graph import integer
from pyrospike.graph.hops import in_hops
from pyrospike.hw.bus.registers import MAGIC, REGISTERS
from pyrospike.hw.layout import input_layout
from pyrospike.modelfile import Model, network_hash, save_model
from pyrospike.sim.system import STREAM_FAULTS, SystemSimulator, fault_schedule


@pytest.fixture(scope="module")
def sound(tmp_path_factory):
    pcm = changing_sound(4)[:-777]
    pcm[24_000:36_000] = 0
    return save(tmp_path_factory.mktemp("sound") / "sound.wav", pcm)


@pytest.fixture(scope="module")
def other(stream_design, tmp_path_factory):
    """The model with its scores swapped, beside its image."""
    path, network = tmp_path_factory.mktemp("other") / "other", stream_design.network.whole
    *hidden, last = network.layers
    swapped = {key: getattr(last, key)[::-1] for key in ("weights", "bias", "threshold")}
    network = structs.replace(network, layers=(*hidden, structs.replace(last, **swapped)))
    save_model(Model(stream_design.trained, network), path)
    pyrospike.pack(path, stream_design.folder, path.with_suffix(".image"))
    return path


def test_the_system_check_passes_with_both_models(stream_design, other):
    found = check_system(stream_design, None, None, 2, other)
    assert (found["failures"], found["site"]) == ([], "pyrospike at 0x40000000")
    assert found["detector"]["windows"] > 6 < found["loaded_model"]["windows"]
    assert {each["fault"] for each in found["faults"] if each["recovered"]} == {*STREAM_FAULTS}


@pytest.mark.parametrize("hop", ["0.04", "0.12", "0.1"])
def test_the_detector_says_what_it_says_on_whole_samples(stream_design, audio_design, sound, hop):
    streamed, whole = (
        SystemSimulator(design).detect(sound, "--hop", hop)
        for design in (stream_design, audio_design)
    )
    assert streamed == whole
    assert {line.verdict for line in whole} == {"fire", "no fire", "fault"}


def test_each_fault_costs_one_window_and_the_image_comes_back(stream_design, other, tmp_path):
    path, simulator = save(tmp_path / "a.wav", changing_sound(3)), SystemSimulator(stream_design)
    options = "--hop", "0.12", "--image", other.with_suffix(".image")
    clean = simulator.detect(path, *options)
    struck = simulator.detect(path, *options, faults=fault_schedule(list(STREAM_FAULTS)))
    for line, words in zip(struck[::2], STREAM_FAULTS.values(), strict=False):
        assert (line.verdict, line.scores) == ("fault", []) and words in line.fault
    assert [line.scores for line in struck[1::2]] == [line.scores for line in clean[1::2]]


def test_the_notebook_sends_only_new_hops_and_a_gap_is_a_fault(stream_design, tmp_path):
    network, folder = stream_design.network, stream_design.folder
    make(folder / "firmware", "python", "CFLAGS=-O0 -Werror")
    cells = json.loads((folder / "pynq/pyrospike.ipynb").read_text())["cells"]
    code = [cell["source"] for cell in cells if cell["cell_type"] == "code"]
    fill = network.hops_to_fill
    codes = np.random.default_rng(0).integers(60, 140, (fill + 1, network.hop, 16), np.uint8)
    np.save(tmp_path / "hops.npy", codes)
    code.append(f"""if True:
        import pynq
        hops_sent = lambda: pynq.MMIO(0x4000_0000, 64).read({REGISTERS["SAMPLES"].offset})
        before = hops_sent()
        windows = pyrospike.classify_sound(pcm[: 5120 + 4 * 1280], 16_000, hop=0.08)
        print(len(windows), hops_sent() - before)
        def bad_packet():
            try:
                pyrospike.feed(b"too short")
            except ValueError:
                pass
        for interrupt in (pyrospike.gap, bad_packet, pyrospike.gap):
            results = map(pyrospike.feed, np.load({str(tmp_path / "hops.npy")!r}))
            print([each.fault and each.alarm or list(each.scores) for each in results])
            interrupt()
    """)
    printed = on_pynq(stream_design, "\n".join(code))
    _, replayed, *_, sent, first, after_a_gap, after_a_bad_packet = printed
    assert replayed == "8 golden vectors give the simulation's results"
    assert sent == f"5 {fill + 4 * 2}"
    scores = integer.run(network, codes[..., :14, np.newaxis]).scores[-2:].tolist()
    assert ast.literal_eval(first) == [True] * (fill - 1) + scores
    assert first == after_a_gap == after_a_bad_packet


@pytest.fixture(scope="module")
def linux(tmp_path_factory):
    """The programs for a core that takes 20 ms a hop, with plain files for devices."""
    root, model = tmp_path_factory.mktemp("root"), small_listener()
    network = in_hops(model.integer)
    write_firmware(Model(model.trained, network), root / "firmware", interval_cycles=20_000)
    make(root / "firmware", "CFLAGS=-O0 -Werror", f"CPPFLAGS='-DPYRO_ROOT=\"{root}\"'")
    return root, network


def test_linux_needs_only_the_cores_registers_and_knows_a_core_for_whole_samples(linux):
    root, network = linux
    model_hash, status = network_hash(network), REGISTERS["STATUS"]
    write_whole(root / "sys/class/uio/uio0/name", "pyrospike\n")
    for taken, message in (network, "no whole answer came"), (network.whole, "another model"):
        words = np.zeros(mmap.PAGESIZE // 4, "<u4")
        words[:4] = MAGIC, model_hash % 2**32, model_hash >> 32, input_layout(taken.input).beats
        words[status.offset // 4] = status.field("loaded").mask
        write_whole(root / "dev/uio0", words.tobytes())
        done = subprocess.run(root / "firmware/build/native/replay", capture_output=True, text=True)
        assert done.returncode == 1 and message in done.stdout


def test_a_live_hop_that_the_core_cannot_keep_up_with_is_refused(linux, sound):
    def run(hop, *file):
        command = [linux[0] / "firmware/build/native/features", "--hop", hop, *file]
        return subprocess.run(command, input=sound.read_bytes(), capture_output=True)

    refused = run("0.1")
    assert refused.returncode == 2 and b"Give a multiple of 0.04" in refused.stderr
    assert [run("0.1", sound).returncode, run("0.08").returncode, run("0.22").returncode] == [0] * 3


def test_the_driver_compiles_for_bare_metal_without_a_cache(linux):
    firmware, built = linux[0] / "firmware", linux[0] / "firmware/build/a9-standalone"
    bsp = Path(__file__).with_name("bsp")
    make(firmware, "TARGET=a9-standalone", "CFLAGS=-O0 -Werror", f"BSP={bsp}")
    symbols = subprocess.check_output(["arm-none-eabi-nm", built / "libpyrospike.a"], text=True)
    assert " T pyro_core_feed" in symbols and "pyro_port_flush" not in symbols
