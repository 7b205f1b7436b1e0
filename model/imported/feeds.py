"""The sample input on which a source is followed and its import proved."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from pyrospike.common.errors import InputError
from pyrospike.data.audio.mel import log_mel
from pyrospike.data.samples import evenly_spaced
from pyrospike.model.imported.dataset import fits, read_x, with_steps
from pyrospike.model.imported.features import Checked, sample_sounds
from pyrospike.model.imported.frontend import Statement
from pyrospike.model.imported.options import ImportOptions
from pyrospike.model.imported.spec import Timing


@dataclass(frozen=True)
class Feed:
    source: str  # in words
    examples: Callable[[Timing], Tensor]  # static [sample, ...], or else [step, sample, ...]
    timing: Timing | None
    steps: int | None
    prepare: Callable[[Tensor], Tensor] = lambda x: x  # between the examples and the module


def plain_feed(options: ImportOptions, path: Path | None) -> Feed:
    shape, steps, batch = options.input_shape, options.steps, options.batch
    if path is None:
        if shape is None:
            raise InputError("the input's shape is unknown. Give --input-shape, or --data.")
        return Feed("random input", partial(_random, shape, steps, batch), options.input, steps)

    x, timing = read_x(path), options.input
    x = x[np.resize(evenly_spaced(len(x), batch), batch)]
    if not np.isfinite(x).all():
        raise InputError(f"{path}: x holds NaN or infinity. Give finite samples.")
    one_step = x.shape[2:] if timing == "sequence" else x.shape[1:]
    shape = shape or one_step or (1,)
    if not fits(x.shape[1:], shape) and fits(x.shape[2:], shape):
        timing, steps = timing or "sequence", steps or x.shape[1]

    varies = timing == "sequence"
    given = torch.tensor(with_steps(x, shape, (steps or 1) if varies else 1, path)).movedim(1, 0)

    def examples(wanted: Timing) -> Tensor:
        if wanted == "static":
            return given[0].contiguous()
        each_step = given.expand(steps or 1, -1, *shape).contiguous()
        return _drawn(each_step.clamp(0, 1)) if wanted == "poisson" else each_step

    return Feed(str(path), examples, timing, steps)


def _drawn(chances: Tensor) -> Tensor:
    return torch.bernoulli(chances, generator=torch.Generator().manual_seed(0))


def _random(shape: tuple[int, ...], steps: int | None, batch: int, timing: Timing) -> Tensor:
    """Of several sizes, so that some sample makes each layer fire, whatever it was trained on."""
    rng = np.random.default_rng(0)
    size = shape if timing == "static" else (steps or 1, *shape)
    makers = (
        lambda: rng.random(size),
        lambda: rng.random(size) < 0.3,
        lambda: rng.standard_normal(size),
        lambda: 8 * rng.standard_normal(size),
        lambda: rng.random(size) < 0.03,
        lambda: 16 * rng.random(size),
    )
    x = torch.tensor(np.array([makers[at % len(makers)]() for at in range(batch)], np.float32))
    x = x if timing == "static" else x.movedim(0, 1).contiguous()
    return _drawn(x.clamp(0, 1)) if timing == "poisson" else x


def audio_feed(options: ImportOptions, statement: Statement, checked: Checked) -> Feed:
    """Decibels [frame, band], which `prepare` turns into the module's own features."""
    mel, shape = statement.mel, options.input_shape
    by_step = options.input == "sequence" or (shape is not None and fits(shape, [mel.bands]))
    shape = shape or ((mel.bands,) if by_step else checked.shape)
    if not fits(shape, [mel.bands] if by_step else checked.shape):
        raise InputError(
            f"--input-shape is {shape}, and your features {checked.shape}. Match them."
        )
    if by_step and options.steps not in (None, mel.frames):
        raise InputError(f"each of the {mel.frames} frames is a step. Leave out --steps.")
    sounds = sample_sounds(mel, options.batch)
    x = torch.tensor(np.array([log_mel(mel, sound) for sound in sounds], np.float32))
    gain, shift = (torch.tensor(each, dtype=torch.float32) for each in statement.gain_and_shift)

    def prepare(decibels: Tensor) -> Tensor:
        features = decibels * gain + shift
        if by_step:
            return features.reshape(*features.shape[:-1], *shape)
        return (features.mT if checked.bands_first else features).reshape(-1, *shape)

    def examples(timing: Timing) -> Tensor:
        if timing == "sequence":
            return x.movedim(1, 0).contiguous()
        return x[:, 0] if by_step else x

    if by_step:
        return Feed("synthetic sound", examples, "sequence", mel.frames, prepare)
    return Feed("synthetic sound", examples, "static", options.steps, prepare)
