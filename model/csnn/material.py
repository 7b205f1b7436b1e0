"""What a CSNN learns from and is checked on, under each protocol."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.random import Generator

from pyrospike.model.arrays import Floats, Ints
from pyrospike.model.audio.augment import ClipSampler, Variety, load_source
from pyrospike.model.audio.clips import label_of, labelled_samples
from pyrospike.model.audio.dataset import Part
from pyrospike.model.audio.recording import clip_fingerprints
from pyrospike.model.audio.spec import MelFrontEnd
from pyrospike.model.classes import find_alarm
from pyrospike.model.csnn.options import EPOCH_CLIPS
from pyrospike.model.errors import InputError
from pyrospike.model.samples import Samples

_NOTHING = np.zeros(0, np.int64)
_PAPER_SPLIT = (0.7, 0.8)  # where training and validation end


@dataclass(frozen=True)
class Material:
    epoch: Callable[[Generator], tuple[Floats, Ints]]
    trained_on: Ints
    checks: dict[str, Samples]  # "validation", and "test" where the protocol holds one out


def classes_of(part: Part, alarm: str | None, data: Path) -> tuple[tuple[str, ...], str]:
    """The classes and the alarm, which comes last, as in the paper."""
    names = sorted({recording.label for recording in part.recordings})
    if len(names) < 2:
        raise InputError(f"{data}: has only the class {names[0]!r}. Add sounds of another class.")
    alarm = find_alarm(names, alarm, data)
    return (*(name for name in names if name != alarm), alarm), alarm


def sampler_for(
    frontend: MelFrontEnd, part: Part, classes: Sequence[str], alarm: str, variety: Variety
) -> ClipSampler:
    labels = [label_of(recording, classes) for recording in part.recordings]
    if missing := [name for index, name in enumerate(classes) if index not in labels]:
        raise InputError(f"{part.source}: has no sound of the class {missing[0]!r}. Add some.")
    pairs = zip(part.recordings, labels, strict=True)
    sources = [load_source(frontend, recording, label) for recording, label in pairs]
    return ClipSampler(frontend, sources, classes.index(alarm), variety)


def augmented_material(
    frontend: MelFrontEnd, parts: tuple[Part, Part], classes: Sequence[str], sampler: ClipSampler
) -> Material:
    train, validation = parts
    prints = np.concatenate([clip_fingerprints(frontend, each) for each in train.recordings])
    checks = {"validation": labelled_samples(frontend, validation, classes, prints)}
    return Material(lambda rng: sampler.draw(rng, EPOCH_CLIPS), prints, checks)


def paper_material(
    frontend: MelFrontEnd, parts: tuple[Part, Part | None], classes: Sequence[str], seed: int
) -> Material:
    """Plain clips, split at random unless the data comes split."""
    train, validation = parts
    clips = labelled_samples(frontend, train, classes, _NOTHING)
    prints = np.concatenate([clip_fingerprints(frontend, each) for each in train.recordings])
    order = np.random.default_rng(seed).permutation(len(clips))
    if validation:
        checks = {"validation": labelled_samples(frontend, validation, classes, prints)}
    else:
        order, held, test = np.split(order, [int(len(order) * end) for end in _PAPER_SPLIT])
        checks = {"validation": _chosen(clips, held), "test": _chosen(clips, test)}
    if not len(order):
        raise InputError(f"{train.source}: has too few clips to train on. Add recordings.")

    def epoch(rng: Generator) -> tuple[Floats, Ints]:
        shuffled = rng.permutation(order)
        assert clips.y is not None
        return clips.x[shuffled], clips.y[shuffled]

    return Material(epoch, prints[order], checks)


def _chosen(clips: Samples, indices: Ints) -> Samples:
    assert clips.y is not None
    names = [clips.names[index] for index in indices]
    return Samples(clips.x[indices], names, clips.y[indices], f"{clips.source}, at random")
