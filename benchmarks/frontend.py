"""The C front end's codes, decisions and speed beside librosa's, and its FFT beside KissFFT.

    python benchmarks/frontend.py DATA [--model MODEL] [--arm]

It needs make, a C compiler and KissFFT (Debian's libkissfft-dev), and for --arm, qemu-arm and
arm-linux-gnueabihf-gcc. Times are CPU time on one thread, the least of several rounds. It exits 1
if a target is missed.
"""

import argparse
import os
import resource
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"

import librosa
import numpy as np

from pyrospike.boards.system import FAMILIES, CoreSite
from pyrospike.commands.handoff import golden_codes
from pyrospike.commands.models import integer_network, open_model
from pyrospike.common.arrays import Floats, Ints
from pyrospike.common.files import write_folder
from pyrospike.data.audio.spec import PCM_FULL_SCALE, MelFrontEnd
from pyrospike.firmware.generate import firmware_files
from pyrospike.graph.inputs import InputFormat
from pyrospike.sim.codes import codes_are_close, compare_codes
from pyrospike.sim.streams import packet_codes, read_clips

ROUNDS, LEAST_SPEEDUP = 3, 2


def librosa_codes(frontend: MelFrontEnd, form: InputFormat, sound: Floats) -> Ints:
    power = librosa.feature.melspectrogram(
        y=sound,
        sr=frontend.rate,
        n_fft=frontend.window,
        hop_length=frontend.hop,
        n_mels=frontend.bands,
    )
    decibels = librosa.power_to_db(power, amin=10 ** (frontend.floor_db / 10), top_db=None)
    return form.encode(decibels.T[..., np.newaxis])


def cpu_seconds() -> float:
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def least_seconds(work: Callable[[], object]) -> float:
    times = []
    for _ in range(ROUNDS):
        start = cpu_seconds()
        work()
        times.append(cpu_seconds() - start)
    return min(times)


def output_of(*command: str | Path) -> bytes:
    """Warnings are hidden, since the silence in the joined clips gives hundreds."""
    done = subprocess.run(command, capture_output=True, check=False)
    if done.returncode:
        sys.exit(f"{command[0]} failed:\n{done.stderr.decode()}")
    return done.stdout


def measure(folder: Path, name: str, data: Path, arm: bool) -> bool:
    model = open_model(name)
    network, frontend = integer_network(model, name), model.trained.mel
    form, golden = network.input, golden_codes(model.trained, network)
    slot = CoreSite(FAMILIES[0], 0)
    unused_timing = {"latency_cycles": 1, "interval_cycles": 1, "clock_mhz": 1}
    files = firmware_files(model.trained, network, golden, slot=slot, **unused_timing)
    write_folder(folder, files)
    clips = read_clips(frontend, data)
    count, stream = len(clips.inputs), folder / "clips.raw"
    arguments = [*clips.write(stream, range(count)), stream]
    sounds = clips.inputs / np.float32(PCM_FULL_SCALE)
    reference = np.array([librosa_codes(frontend, form, sound) for sound in sounds])

    passed = True
    runners = {"native": []} | ({"a9": ["qemu-arm", "-cpu", "cortex-a9"]} if arm else {})
    for target, runner in runners.items():
        linking = "LDFLAGS=-static" if runner else "LDFLAGS="
        output_of("make", "-C", folder, f"TARGET={target}", linking)
        packets = output_of(*runner, folder / "build" / target / "features", *arguments)
        codes = packet_codes(np.frombuffer(packets, "<u4").reshape(count, -1), form)
        found = compare_codes(network, codes, reference)
        print(f"{target} against librosa, on {clips.source} at 16 bits: {found}")
        passed &= codes_are_close(found)

    ours = least_seconds(lambda: output_of(folder / "build/native/features", *arguments))
    theirs = least_seconds(lambda: [librosa_codes(frontend, form, sound) for sound in sounds])
    print(f"ms a clip: C {1e3 * ours / count:.2f}, librosa {1e3 * theirs / count:.2f}")
    print(f"C is {theirs / ours:.1f} times as fast, with reading its file and writing the codes")

    timer, library = folder / "fft", folder / "build/native/libpyrospike.a"
    flags = "-O3", f"-I{folder}/lib", "-o", timer
    output_of("cc", *flags, Path(__file__).with_name("fft.c"), library, "-lkissfft-float", "-lm")
    print(output_of(timer).decode(), end="")
    return passed and theirs / ours >= LEAST_SPEEDUP


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--model", default="csnn")
    parser.add_argument("--arm", action="store_true")
    given = parser.parse_args()
    with TemporaryDirectory() as scratch:
        sys.exit(not measure(Path(scratch), given.model, given.data, given.arm))
