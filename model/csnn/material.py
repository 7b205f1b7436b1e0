"""What a CSNN learns from and is checked on, under each protocol."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
from numpy.random import Generator

from pyrospike.common.arrays import Floats, Ints
from pyrospike.common.errors import InputError
from pyrospike.data.audio.clips import label_of, labelled_samples
from pyrospike.data.audio.dataset import Part
from pyrospike.data.audio.recording import clip_fingerprints, fitted_to
from pyrospike.data.audio.spec import DEAD, MelFrontEnd
from pyrospike.data.classes import ClassNames, merge_alarms
from pyrospike.data.samples import Samples
from pyrospike.model.csnn.augment import ClipSampler, Variety
from pyrospike.model.csnn.network import best_device
from pyrospike.model.csnn.options import EPOCH_CLIPS
from pyrospike.model.csnn.sources import load_source
from pyrospike.model.trained import FloatModel

log = logging.getLogger(__name__)

_NOTHING = np.zeros(0, np.int64)
_PAPER_SPLIT = (0.7, 0.8)  # where training and validation end


@dataclass(frozen=True)
class Task:
    frontend: MelFrontEnd
    classes: tuple[str, ...]
    alarm: str
    merged: dict[str, str] = field(default_factory=dict)

    @classmethod
    def of(cls, model: FloatModel) -> "Task":
        return cls(model.mel, model.classes, model.alarm, model.merged)

    def samples(self, part: Part, trained_on: Ints) -> Samples:
        return labelled_samples(self.frontend, part, self.classes, trained_on, self.merged)


@dataclass(frozen=True)
class Material:
    task: Task
    # An epoch's clips and their labels. Varied clips may be cut to a number of frames.
    epoch: Callable[[Generator, int | None], tuple[Floats, Ints]]
    trained_on: Ints
    checks: dict[str, Samples]  # "validation", and "test" where the protocol holds one out
    sampler: ClipSampler | None = None  # of varied clips


def task_of(frontend: MelFrontEnd, part: Part, alarm: ClassNames | None, data: Path) -> Task:
    """The alarm is the last class, as in the paper."""
    names = sorted({recording.label for recording in part.recordings})
    if len(names) < 2:
        raise InputError(f"{data}: has only the class {names[0]!r}. Add sounds of another class.")
    alarm, merged = merge_alarms(names, alarm, data)
    others = [name for name in names if name != alarm and name not in merged]
    return Task(frontend, (*others, alarm), alarm, merged)


def with_band_of(task: Task, part: Part) -> Task:
    """The task with a front end that asks for no more of the band than the part's fires have."""
    alarm = task.classes.index(task.alarm)
    fires = [each for each in part.recordings if label_of(each, task.classes, task.merged) == alarm]
    frontend = fitted_to(task.frontend, fires)
    if frontend != task.frontend:
        log.warning(
            "Many recordings of fire lack the top of the band, so the model will accept such "
            "sound. Recordings with the whole band make a better detector."
        )
    return replace(task, frontend=frontend)


def sampler_for(task: Task, part: Part, synthetic: float) -> ClipSampler:
    labels = [label_of(recording, task.classes, task.merged) for recording in part.recordings]
    if missing := [name for index, name in enumerate(task.classes) if index not in labels]:
        raise InputError(f"{part.source}: has no sound of the class {missing[0]!r}. Add some.")
    pairs = zip(part.recordings, labels, strict=True)
    sources = [load_source(task.frontend, recording, label) for recording, label in pairs]
    alarm, variety = task.classes.index(task.alarm), Variety(synthetic=synthetic)
    for recording, source in zip(part.recordings, sources, strict=True):
        # Mixed with other sound, it would teach that the other sound is a fire.
        if source.label == alarm and source.is_silent(task.frontend):
            raise InputError(f"{recording.name}: {DEAD}. Remove it from {task.alarm!r}.")
    sources = [each.without_pauses() if each.label == alarm else each for each in sources]
    return ClipSampler(task.frontend, sources, alarm, variety, best_device())


def augmented_material(task: Task, train: Part, validation: Part, synthetic: float) -> Material:
    sampler, prints = sampler_for(task, train, synthetic), _fingerprints(task, train)
    checks = {"validation": task.samples(validation, prints)}
    return Material(
        task, lambda rng, cut: sampler.draw(rng, EPOCH_CLIPS, cut), prints, checks, sampler
    )


def paper_split(count: int, seed: int) -> Sequence[Ints]:
    """The clips for training, validation and testing."""
    order = np.random.default_rng(seed).permutation(count)
    return np.split(order, [int(count * end) for end in _PAPER_SPLIT])


def paper_material(task: Task, train: Part, validation: Part | None, seed: int) -> Material:
    """Plain clips, split at random unless the data comes split."""
    clips = task.samples(train, _NOTHING)
    prints = _fingerprints(task, train)
    if validation:
        order: Ints = np.arange(len(clips))
        checks = {"validation": task.samples(validation, prints)}
    else:
        order, held, test = paper_split(len(clips), seed)
        checks = {"validation": _chosen(clips, held), "test": _chosen(clips, test)}
    if not len(order):
        raise InputError(f"{train.source}: has too few clips to train on. Add recordings.")

    def epoch(rng: Generator, _: int | None) -> tuple[Floats, Ints]:
        shuffled = rng.permutation(order)
        assert clips.y is not None
        return clips.x[shuffled], clips.y[shuffled]

    return Material(task, epoch, prints[order], checks)


def _fingerprints(task: Task, part: Part) -> Ints:
    return np.concatenate([clip_fingerprints(task.frontend, each) for each in part.recordings])


def _chosen(clips: Samples, indices: Ints) -> Samples:
    return replace(clips.at(indices.tolist()), source=f"{clips.source}, at random")
