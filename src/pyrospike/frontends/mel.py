"""Sound, as clips of Mel decibels."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from pyrospike.boards.handoff import CoreFacts
from pyrospike.common.arrays import Floats
from pyrospike.common.errors import InputError
from pyrospike.data.audio import synthetic
from pyrospike.data.audio.clips import as_samples, labelled_samples
from pyrospike.data.audio.dataset import find_part, read_arrays
from pyrospike.data.audio.fixed_mel import FixedMel
from pyrospike.data.audio.mel import log_mel
from pyrospike.data.audio.mixtures import LEVEL_DB
from pyrospike.data.audio.recording import Recording, clips_of
from pyrospike.data.npz import is_arrays
from pyrospike.data.samples import Samples
from pyrospike.detection.sound import sound_windows, windows_of
from pyrospike.detection.window import Watch, Window
from pyrospike.frontends import StreamOptions
from pyrospike.model.imported.spec import ImportedSpec
from pyrospike.model.trained import FloatModel

if TYPE_CHECKING:
    from matplotlib.axes import Axes

SOURCE, UNIT, LEVEL = "audio", "seconds", "level, dBFS"


def read_labelled(model: FloatModel, data: Path, split: str | None) -> Samples:
    frontend = model.mel
    part = find_part(frontend, data, split)
    samples = labelled_samples(frontend, part, model.classes, model.trained_on, model.merged)
    if not len(samples):
        seconds = frontend.clip_samples / frontend.rate
        raise InputError(
            f"{samples.source}: nothing is left. Give at least {seconds:g} s of sound."
        )
    return as_steps(model, samples)


def read_unlabelled(model: FloatModel, files: Sequence[Path]) -> Samples:
    frontend = model.mel
    recordings = []
    for path in files:
        arrays = read_arrays(frontend, path, labelled=False) if is_arrays(path) else None
        recordings += arrays or [Recording(str(path), path)]
    clips = [clip for recording in recordings for clip in clips_of(frontend, recording)]
    source = ", ".join(map(str, files))
    return as_steps(model, as_samples(frontend, clips, None, source, model.trained_on))


def synthesize(model: FloatModel, count: int) -> Samples:
    frontend = model.mel
    rng = np.random.default_rng(1)  # training makes its own from seed 0
    makers = {"crackle": synthetic.crackle, "near miss": synthetic.near_miss}
    x = np.empty((count, frontend.frames, frontend.bands, 1), np.float32)
    names = []
    for at in range(count):
        kind = list(makers)[at % len(makers)]
        sound = makers[kind](rng, frontend.clip_samples, frontend.rate)
        x[at, ..., 0] = log_mel(frontend, sound * 10 ** (rng.uniform(*LEVEL_DB) / 20))
        names.append(f"synthetic {kind} {at // len(makers) + 1}")
    return as_steps(model, Samples(x, names, source="synthetic clips"))


def as_steps(model: FloatModel, clips: Samples) -> Samples:
    """Clips as the core takes them, which differs where each frame is a step."""
    if not isinstance(model.spec, ImportedSpec):
        return clips
    return replace(clips, x=clips.x.reshape(len(clips), *model.spec.sample_shape))


def windows(model: FloatModel, name: str, options: StreamOptions, watch: Watch) -> Iterator[Window]:
    if isinstance(model.mel, FixedMel):
        # The hardware's modules are slow to import, and other sound does without them.
        from pyrospike.detection.fabric_windows import FabricWindows

        return windows_of(FabricWindows(model.mel, options.hop), name, options.rate, watch)
    return sound_windows(model.mel, name, options.hop, options.rate, watch)


def add_facts(model: FloatModel, facts: CoreFacts) -> CoreFacts:
    mel = model.mel
    return replace(facts, rate=mel.rate, clip_samples=mel.clip_samples, hop_samples=mel.hop)


def draw(model: FloatModel, x: Floats, axes: "Axes") -> None:
    mel = model.mel
    extent = 0, mel.clip_samples / mel.rate, 0, mel.bands
    decibels = x.reshape(mel.frames, mel.bands).T
    image = axes.imshow(decibels, origin="lower", aspect="auto", cmap="magma", extent=extent)
    axes.set(xlabel="seconds", ylabel="Mel band")
    axes.figure.colorbar(image, label="dB")
