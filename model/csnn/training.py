"""Training a CSNN on a user's recordings."""

import hashlib
from pathlib import Path

import msgspec
import numpy as np
import torch

from pyrospike.model.audio.augment import Variety
from pyrospike.model.audio.spec import MelFrontEnd
from pyrospike.model.audio.splits import split_recordings, training_parts
from pyrospike.model.csnn.loop import fit
from pyrospike.model.csnn.material import (
    Material,
    augmented_material,
    classes_of,
    paper_material,
    sampler_for,
)
from pyrospike.model.csnn.network import Csnn, best_device, network_of, shape_of
from pyrospike.model.csnn.options import TrainOptions
from pyrospike.model.csnn.spec import CsnnSpec
from pyrospike.model.errors import InputError
from pyrospike.model.samples import Samples
from pyrospike.model.trained import FloatModel


def train_csnn(
    data: Path, checkpoint: Path, options: TrainOptions, start: FloatModel | None = None
) -> tuple[FloatModel, dict[str, Samples]]:
    """The model, from scratch or from `start`, and the clips that were held out to check it."""
    spec, frontend = shape_of(start) if start else (options.spec(), MelFrontEnd())
    if start and options.spec() not in (spec, CsnnSpec()):
        raise InputError(f"{options.init}: keeps its shape. Leave out the network's options.")
    classes, alarm, material = _prepare(frontend, data, options, start)
    schedule = options.schedule()
    validation = material.checks["validation"]
    if schedule.patience and not len(validation):
        raise InputError(f"{data}: has too little to validate on and stop early. Add recordings.")

    torch.manual_seed(options.seed)
    network = network_of(start) if start else Csnn(spec, frontend, len(classes)).to(best_device())
    if not start and not schedule.paper:
        network.measure_input(material.epoch(np.random.default_rng(options.seed))[0])
    recipe = _recipe(options)
    run = hashlib.sha256(msgspec.json.encode(recipe) + material.trained_on.tobytes()).hexdigest()
    recipe["kept_epoch"] = fit(
        network,
        material.epoch,
        validation,
        schedule,
        seed=options.seed,
        checkpoint=checkpoint,
        run=run,
        resume=options.resume,
    )
    weights = network.weights()
    if not all(np.isfinite(array).all() for array in weights.values()):
        raise InputError(f"{data}: training diverged. Lower --learning-rate.")
    seen = np.union1d(material.trained_on, start.trained_on if start else material.trained_on)
    return FloatModel(classes, alarm, frontend, spec, weights, seen, recipe), material.checks


def _prepare(
    frontend: MelFrontEnd, data: Path, options: TrainOptions, start: FloatModel | None
) -> tuple[tuple[str, ...], str, Material]:
    if options.protocol == "paper":
        if options.group:
            raise InputError(f"{options.group}: the paper splits at random. Leave out --group.")
        given = training_parts(frontend, data)
        classes, alarm = (
            (start.classes, start.alarm) if start else classes_of(given[0], options.alarm, data)
        )
        return classes, alarm, paper_material(frontend, given, classes, options.seed)
    group = Path(options.group) if options.group else None
    parts = split_recordings(frontend, data, group, options.seed)
    classes, alarm = (
        (start.classes, start.alarm) if start else classes_of(parts[0], options.alarm, data)
    )
    sampler = sampler_for(frontend, parts[0], classes, alarm, Variety(synthetic=options.synthetic))
    return classes, alarm, augmented_material(frontend, parts, classes, sampler)


def _recipe(options: TrainOptions) -> dict[str, str | int | float | bool | None]:
    """The options that the spec does not hold, with no path of this machine."""
    schedule = msgspec.structs.asdict(options.schedule())
    del schedule["paper"]
    return {
        "protocol": options.protocol,
        **schedule,
        "synthetic": 0 if options.protocol == "paper" else options.synthetic,
        "seed": options.seed,
        "group": options.group and Path(options.group).name,
        "init": options.init and Path(options.init).name,
    }
