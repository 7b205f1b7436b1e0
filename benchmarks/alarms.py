"""False alarms in long scenes, and how long a fire must be heard, with `listen`'s defaults.

    python benchmarks/alarms.py AUDIO-LONG [--split val] [--model csnn]

It exits 1 unless at most 2% of the scenes without fire raise an alarm, and at least 95% of the
fires do within 30 s. There are few fires, so it also starts each at other places, mixes it with
the scenes as `audio/test` is mixed, and lets it break out in the middle of a scene.
"""

import argparse
import sys
from collections.abc import Iterator
from math import inf
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import soundfile
from scipy.stats import binomtest
from tabulate import tabulate

from pyrospike.commands.alarms import Heard, hear
from pyrospike.commands.models import fed_network, open_model
from pyrospike.common.arrays import Floats
from pyrospike.data.audio.clips import label_of
from pyrospike.data.audio.dataset import find_part
from pyrospike.data.audio.mixtures import LEVEL_DB, SNR_DB
from pyrospike.detection.alarm import Rule, rule_of
from pyrospike.detection.rules import HOP_SECONDS

MOST_FALSE, FEWEST_FOUND, IN_TIME = 0.02, 0.95, 30
LONG_SCENE, DRAWS, BEFORE_OUTBREAK = 45, 16, 10
WAITS = (10, 12, 15, 20, IN_TIME)


def draws(
    fire: Floats, scenes: list[Floats], rate: int, count: int, rng: np.random.Generator
) -> Iterator[tuple[str, Floats]]:
    """Up to IN_TIME seconds of the fire each. One that breaks out does so after BEFORE_OUTBREAK."""
    before = BEFORE_OUTBREAK * rate
    for _ in range(count):
        start = rng.integers(max(len(fire) - IN_TIME * rate, 0) + 1)
        part = fire[start : start + IN_TIME * rate]
        level = 10 ** (rng.uniform(*LEVEL_DB) / 20)
        part = part * level / part.std()
        scene = np.resize(scenes[rng.integers(len(scenes))], before + len(part))
        scene *= level * 10 ** (-rng.uniform(*SNR_DB) / 20) / scene.std()
        yield "alone", part
        yield "mixed", part + scene[before:]
        yield "breaking out", np.pad(part, (before, 0)) + scene


def first_alarm(heard: Heard, rule: Rule) -> float:
    return min((start for start, _ in heard.alarms(rule)), default=inf)


def share(count: int, total: int) -> str:
    if not total:
        return "none"
    low, high = binomtest(count, total).proportion_ci()
    return f"{count} of {total} ({low:.1%} to {high:.1%})"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--split", default="test")
    parser.add_argument("--model", default="csnn")
    arguments = parser.parse_args()
    model = open_model(arguments.model)
    trained, network = model.trained, fed_network(model, arguments.model)
    rule, rate = rule_of(trained), trained.mel.rate
    recordings = find_part(trained.mel, arguments.data, arguments.split).recordings
    fires = [each for each in recordings if label_of(each, trained.classes) == network.alarm]
    others = [each for each in recordings if each not in fires]

    def heard(name: object) -> Heard:
        return hear(trained, network, str(name), HOP_SECONDS)

    scenes = [heard(each.name) for each in others]
    long_scenes = [each for each in scenes if each.ends and each.ends[-1] >= LONG_SCENE]
    false = [each.name for each in scenes if each.alarms(rule)]
    print(f"{rule}, on {sum(each.seconds for each in scenes) / 60:.1f} minutes without fire")
    print("Scenes with an alarm:", share(len(false), len(scenes)), *false)
    long_false = sum(each.name in false for each in long_scenes)
    print(f"Of those of {LONG_SCENE} s or more:", share(long_false, len(long_scenes)))

    waits = {"as recorded": [first_alarm(heard(each.name), rule) for each in fires]}
    sounds = [each.whole(rate) for each in others]
    with TemporaryDirectory() as scratch:
        for fire in fires:
            for kind, sound in draws(
                fire.whole(rate), sounds, rate, DRAWS, np.random.default_rng(0)
            ):
                soundfile.write(path := Path(scratch, "fire.wav"), sound, rate, "FLOAT")
                wait = first_alarm(heard(path), rule)
                if kind == "breaking out":  # an alarm before the fire is none for it
                    wait = wait - BEFORE_OUTBREAK if wait > BEFORE_OUTBREAK else inf
                waits.setdefault(kind, []).append(wait)
    rows = [
        [
            kind,
            len(each),
            np.median(each),
            *(f"{np.mean(np.array(each) <= at):.0%}" for at in WAITS),
        ]
        for kind, each in waits.items()
    ]
    print(tabulate(rows, ["fires", "count", "median s", *(f"within {at} s" for at in WAITS)]))
    found = np.mean(np.array(waits["as recorded"]) <= IN_TIME)
    return int(len(false) > MOST_FALSE * len(scenes) or found < FEWEST_FOUND)


if __name__ == "__main__":
    sys.exit(main())
