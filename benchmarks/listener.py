"""The bundled CSNN as a listening device: its bitstream, whole recordings, and broken microphones.

    python benchmarks/listener.py DATA [route] [recordings] [faults]

The faults take minutes of sound, so they are played to the same board at the plan's lowest clock.
It exits 1 if a target is missed.
"""

import argparse
import re
import sys
from pathlib import Path
from typing import Any

import numpy as np
import soundfile
import soxr
from tabulate import tabulate

import pyrospike
from pyrospike.boards.catalog import board_file
from pyrospike.common.arrays import Floats
from pyrospike.data.audio.monitor import STEADY_SECONDS
from pyrospike.data.audio.recording import Recording
from pyrospike.data.audio.spec import MelFrontEnd
from pyrospike.report.results import MicrophoneFindings
from pyrospike.sim.faulty_input import garbled, loose_wire

BOARD, RATE = "ulx3s-25f", MelFrontEnd().rate
FIRE = "audio-long/val/fire/fire-amether_189237_1.ogg"
NO_FIRE = "audio-long/test/nofire/traffic-OrehRuoy_train_horn.ogg"
WINDOW_SECONDS = 5.1
LEAST_EQUAL, MOST_LOSS = 0.99, 0.005  # of decisions and accuracy, beside librosa's front end


def played(folder: Path, files: list[Path], **options: Any) -> MicrophoneFindings:
    checked = pyrospike.verify(folder, play=files, **options)
    print(tabulate(checked["microphone"]["scenes"], "keys"), *checked["failures"], sep="\n")
    if not checked["passed"]:
        sys.exit(1)
    return checked["microphone"]


def route(data: Path, output: Path) -> bool:
    built = pyrospike.build("csnn", output / "board", board=BOARD, microphone="i2s")
    routed = pyrospike.synth(output / "board", route=True)
    figures = {key: routed[key] for key in ("mhz", "lut", "ff", "bram36", "dsp")}
    print(tabulate([*figures.items(), *built["microphone"].items()]))
    return bool(routed["bitstream"])


def recordings(data: Path, output: Path) -> bool:
    pyrospike.build("csnn", output / "board", board=BOARD, microphone="i2s")
    found = played(output / "board", [data / FIRE, data / NO_FIRE], data=data / "audio")
    (fire, other), compared = found["scenes"], found["against_librosa"]
    exact, fabric = (
        pyrospike.evaluate("csnn", data / "audio", microphone=each)["accuracy"]
        for each in (None, "i2s")
    )
    print(tabulate([*compared.items(), ("accuracy", fabric), ("with librosa", exact)]))
    is_near = compared["equal_decisions"] >= LEAST_EQUAL and round(exact - fabric, 6) <= MOST_LOSS
    return is_near and fire["alarm_at"] is not None and other["alarm_at"] is None


def broken_sounds(good: Floats) -> dict[str, Floats]:
    def hiss(seconds: float, level: float) -> Floats:
        return level * np.random.default_rng(0).standard_normal(round(seconds * RATE))

    window = good[: round(WINDOW_SECONDS * RATE)]
    return {
        "missing": np.zeros_like(window),
        "stuck": np.concatenate([window, np.full(RATE, 0.01)]),
        "loose": np.concatenate([window, loose_wire(RATE)]),
        "faint": np.concatenate([window, hiss(2.5, 1e-4)]),
        "garbled": garbled(len(window)),
        "narrow": soxr.resample(soxr.resample(window, RATE, 8000), 8000, RATE),
        "steady": hiss(STEADY_SECONDS + 1, 3e-3),
    }


def faults(data: Path, output: Path) -> bool:
    lowest = pyrospike.plan("csnn", board=BOARD, microphone="i2s")["microphone"]["lowest_clock_mhz"]
    text = re.sub(r"clock_mhz = .*", f"clock_mhz = {lowest}", board_file(BOARD).read_text())
    (board := output / "slow.toml").write_text(text)
    pyrospike.build("csnn", output / "slow", board=board, microphone="i2s")
    files = []
    for name, sound in broken_sounds(Recording("", data / NO_FIRE).whole(RATE)).items():
        files.append(output / f"{name}.wav")
        soundfile.write(files[-1], sound, RATE, "FLOAT")
    scenes = played(output / "slow", files, limit=1, cocotb=False)["scenes"]
    return all(scene["fault_at"] is not None for scene in scenes)


def main() -> int:
    parts = {each.__name__: each for each in (route, recordings, faults)}
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--output", type=Path, default=Path("out/listener"))
    arguments = parser.parse_args()
    arguments.output.mkdir(parents=True, exist_ok=True)
    missed = [name for name in arguments.parts if not parts[name](arguments.data, arguments.output)]
    print(*(f"missed: {name}" for name in missed), sep="\n")
    return bool(missed)


if __name__ == "__main__":
    sys.exit(main())
