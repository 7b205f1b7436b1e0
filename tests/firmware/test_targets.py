"""The firmware on each processor and port, as far as that goes without a board."""

import fcntl
import mmap
import re
import subprocess
from pathlib import Path

import numpy as np
import pytest
from detectors import SANITIZED, make, write_firmware
from prerequisites import need

from pyrospike.commands.models import open_model
from pyrospike.common.files import write_whole
from pyrospike.hw.bus.registers import MAGIC, REGISTERS
from pyrospike.modelfile import network_hash

BSP = Path(__file__).with_name("bsp")
STRINGS = {"strcat", "strlen", "strncat"}
LIBM = {"floor", "fmin", "asinh", "fmax", "log10", "logf", "lrint"}
STRICT = "CFLAGS=-O3 -Werror"


@pytest.fixture(scope="module", params=["csnn", "mlccnn"])
def firmware(request, tmp_path_factory):
    return write_firmware(open_model(request.param), tmp_path_factory.mktemp("firm ware"))


def output(*command):
    return subprocess.check_output(command, text=True)


@pytest.mark.parametrize(("target", "qemu"), [("a9", "qemu-arm"), ("a53", "qemu-aarch64")])
def test_the_detector_for_linux_reports_a_missing_device(firmware, target, qemu, tmp_path):
    need(qemu)
    root = f"CPPFLAGS='-DPYRO_ROOT=\"{tmp_path}\"'"
    make(firmware, f"TARGET={target}", STRICT, "LDFLAGS=-static", root)
    done = subprocess.run([qemu, firmware / f"build/{target}/detector"], capture_output=True)
    assert done.returncode == 3
    assert b"fault\tfault\t\tno UIO device is called pyrospike" in done.stdout


def test_it_links_for_bare_metal_and_needs_no_heap(firmware, tmp_path):
    make(firmware, "TARGET=a9-standalone", STRICT, f"BSP={BSP}")
    built = firmware / "build/a9-standalone"
    machine = "-mcpu=cortex-a9", "-mfpu=neon", "-mfloat-abi=hard", "--specs=rdimon.specs"
    parts = built / "programs/replay.o", built / "libpyrospike.a"
    output("arm-none-eabi-gcc", *machine, *parts, "-lm", "-o", tmp_path / "replay.elf")
    needed = set(re.findall(r" U (?!pyro_|__aeabi_)(\w+)", output("arm-none-eabi-nm", parts[1])))
    assert "memcmp" in needed
    assert {name for name in needed if not name.startswith("mem")} <= LIBM | STRINGS


def test_the_standalone_port_compiles_for_a53(firmware):
    make(firmware, "TARGET=a53-standalone", "CROSS=aarch64-linux-gnu-", STRICT, f"BSP={BSP}")
    symbols = output("aarch64-linux-gnu-nm", firmware / "build/a53-standalone/libpyrospike.a")
    assert " T pyro_port_open" in symbols


def test_the_fft_and_the_filters_use_neon(tmp_path):
    objects = [f"build/a9/lib/{name}.o" for name in ("fft", "mel", "decimator")]
    make(write_firmware(open_model("csnn"), tmp_path), "TARGET=a9", *objects)
    fft, *filters = (output("arm-linux-gnueabihf-objdump", "-d", tmp_path / o) for o in objects)
    vector, scalar = (len(re.findall(rf"v(mul|mla|mls|add|sub)\.f32\s+{r}", fft)) for r in "qs")
    assert vector > 10 * scalar
    assert all(re.search(r"vmla\.f32\s+q", each) for each in filters)


@pytest.fixture(scope="module")
def linux(tmp_path_factory):
    root, model = tmp_path_factory.mktemp("root"), open_model("mlccnn")
    folder = write_firmware(model, root / "firmware")
    make(folder, SANITIZED, f"CPPFLAGS='-DPYRO_ROOT=\"{root}\"'", "build/native/replay")
    return root, network_hash(model.integer)


INPUT_WORDS = 6  # twelve readings
BUFFER = "sys/class/u-dma-buf/pyrospike-buffer"


def replay_on_files(root, model_hash, changes=()):
    """Plain files stand in for the devices, so a reset of the DMA never ends."""
    words = np.zeros(mmap.PAGESIZE // 2, "<u4")
    words[:4] = MAGIC, model_hash % 2**32, model_hash >> 32, INPUT_WORDS
    status = REGISTERS["STATUS"]
    words[status.offset // 4] = sum(field.mask for field in status.fields if field.name == "loaded")
    files = {
        "sys/class/uio/uio0/name": "pyrospike1\n",
        "sys/class/uio/uio3/name": "pyrospike\n",
        "dev/uio3": words.tobytes(),
        "dev/pyrospike-buffer": bytes(4096),
        f"{BUFFER}/phys_addr": "0x1f100000\n",
        f"{BUFFER}/size": "4096\n",
        **{f"{BUFFER}/sync_{name}": "" for name in ("offset", "size", "direction")},
    }
    for name, content in (files | dict(changes)).items():
        write_whole(root / name, content)
    return replay(root)


def replay(root):
    done = subprocess.run(root / "firmware/build/native/replay", capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (1, "")
    return done.stdout


def test_the_linux_port_finds_its_devices_and_times_out(linux):
    root = linux[0]
    assert "the DMA does not reset" in replay_on_files(*linux)
    assert np.fromfile(root / "dev/uio3", "<u4")[mmap.PAGESIZE // 4] == 4  # the reset bit
    assert (root / BUFFER / "sync_size").read_text() == "4096"
    with (root / "dev/uio3").open() as device:
        fcntl.flock(device, fcntl.LOCK_EX)
        assert "Stop the program that uses it" in replay(root)


def test_the_linux_port_leaves_another_models_dma_alone(linux):
    root, model_hash = linux
    assert "holds another model" in replay_on_files(root, model_hash ^ 1 << 63)
    assert not np.fromfile(root / "dev/uio3", "<u4")[mmap.PAGESIZE // 4 :].any()
    assert not np.fromfile(root / "dev/uio3", "<u4")[REGISTERS["CONTROL"].offset // 4]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"dev/uio3": bytes(2 * mmap.PAGESIZE)}, "no core of this version"),
        ({f"{BUFFER}/phys_addr": "0x800000000\n"}, "too small or above 4 GiB"),
        ({f"{BUFFER}/size": "64\n"}, "too small or above 4 GiB"),
        ({f"{BUFFER}/size": ""}, "Load the u-dma-buf module"),
    ],
)
def test_the_linux_port_names_what_is_wrong(linux, changes, message):
    assert message in replay_on_files(*linux, changes)
