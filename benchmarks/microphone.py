"""How often good sound is called a fault, and how often a fire in bad sound is missed.

    python benchmarks/microphone.py DATA [--split val]

DATA holds audio/ and audio-long/. The checks for a missing band, overdriven sound and steady noise
may flag at most 2% of the time in audio-long; it exits 1 if they flag more. Their thresholds were
chosen without the test split.
"""

import argparse
import sys
from collections import Counter
from collections.abc import Callable
from math import ceil
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import soundfile
import soxr
from scipy import signal

import pyrospike
from pyrospike.common.arrays import Floats
from pyrospike.data.audio.spec import PCM_FULL_SCALE, STEADY, MelFrontEnd
from pyrospike.detection.rules import HOP_SECONDS
from pyrospike.detection.sound import sound_windows
from pyrospike.sim.streams import to_pcm

RATE, MOST_FLAGGED = 16_000, 0.02


def telephone(sound: Floats, rate: int) -> Floats:
    band = signal.butter(4, (300, 3400), "band", fs=rate, output="sos")
    return signal.sosfilt(band, soxr.resample(sound, RATE, rate))


def hiss(decibels: float, *shape: int) -> Floats:
    return np.random.default_rng(0).normal(0, 10 ** (decibels / 20), shape)


# Each gives samples, their rate, and the suffix of the file that holds them at 16 bits or coded.
CHANGES: dict[str, Callable[[Floats], tuple[Floats, int, str]]] = {
    "unchanged": lambda x: (x, RATE, "wav"),
    "11,025 Hz": lambda x: (soxr.resample(x, RATE, 11_025), 11_025, "wav"),
    "8 kHz": lambda x: (soxr.resample(x, RATE, 8000), 8000, "wav"),
    "4 kHz": lambda x: (soxr.resample(x, RATE, 4000), 4000, "wav"),
    "telephone, 8 kHz": lambda x: (telephone(x, 8000), 8000, "wav"),
    "telephone, 16 kHz": lambda x: (telephone(x, RATE), RATE, "wav"),
    "telephone, 48 kHz": lambda x: (telephone(x, 48_000), 48_000, "wav"),
    "telephone, MP3": lambda x: (telephone(x, RATE), RATE, "mp3"),
    "telephone, hiss at -80 dBFS": lambda x: (telephone(x, RATE) + hiss(-80, len(x)), RATE, "wav"),
    "telephone, hiss at -65 dBFS": lambda x: (telephone(x, RATE) + hiss(-65, len(x)), RATE, "wav"),
    "clipped, 40 dB too loud": lambda x: (100 * x, RATE, "wav"),
    "clipped, 60 dB too loud": lambda x: (1000 * x, RATE, "wav"),
    "bytes in the wrong order": lambda x: (to_pcm(x).byteswap() / PCM_FULL_SCALE, RATE, "wav"),
    "opposite polarity": lambda x: (np.c_[x, -x] + hiss(-80, len(x), 2), RATE, "wav"),
}


def flagged_share(folder: Path) -> float:
    """A window in doubt counts even where a fire that it hears would stand."""
    seconds: Counter[str] = Counter()
    minutes, flagged_minutes = set(), set()  # of each recording, counting one that is begun
    for path in sorted(folder.glob("*/*.ogg")):
        causes: Counter[str] = Counter()
        heard = 0.0
        for window in sound_windows(MelFrontEnd(), str(path), HOP_SECONDS):
            cause = "steady" if window.fault == STEADY else "doubt" if window.doubt else "neither"
            causes[cause] += max(window.position - heard, HOP_SECONDS)
            heard = window.position
            minutes.add(minute := (path, ceil(heard / 60)))
            if cause != "neither":
                flagged_minutes.add(minute)
        seconds += causes
        if causes["steady"] or causes["doubt"]:
            print(
                f"  {path.name}: steady {causes['steady']:.1f} s, in doubt {causes['doubt']:.1f} s"
            )
    share = 1 - seconds["neither"] / seconds.total()
    print(f"{folder}: {share:.2%} of {seconds.total() / 60:.1f} minutes are flagged")
    print(f"  {len(flagged_minutes)} of {len(minutes)} whole or begun minutes hold a flag")
    return share


def missed_fires(folder: Path, count: int) -> None:
    paths = sorted(folder.glob("*.ogg"))
    sounds = [soundfile.read(path)[0] for path in paths[:: max(1, len(paths) // count)]]
    print(f"{len(sounds)} clips of {folder}:")
    for name, change in CHANGES.items():
        with TemporaryDirectory() as scratch:
            for at, (samples, rate, suffix) in enumerate(map(change, sounds)):
                soundfile.write(Path(scratch, f"{at}.{suffix}"), samples.clip(-1, 1), rate)
            results = pyrospike.predict("csnn", *Path(scratch).iterdir())["results"]
        outcomes = Counter(each["label"] if each["valid"] else "fault" for each in results)
        print(f"  {name}: " + ", ".join(f"{outcomes[o]} {o}" for o in ("fire", "fault", "nofire")))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--split", default="test")
    parser.add_argument("--fires", type=int, default=100, help="clips to spoil in each way")
    given = parser.parse_args()
    flagged = flagged_share(given.data / "audio-long" / given.split)
    scored = pyrospike.evaluate("csnn", given.data / "audio", split=given.split)
    print(f"{scored['data']}: accuracy {scored['accuracy']:.2%}, {scored['invalid']} faults")
    missed_fires(given.data / "audio" / given.split / "fire", given.fires)
    sys.exit(flagged > MOST_FLAGGED)
