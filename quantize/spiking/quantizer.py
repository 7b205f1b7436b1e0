"""From a trained CSNN and some recordings to its integer network."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from pyrospike.model.audio.augment import Variety
from pyrospike.model.audio.clips import labelled_samples
from pyrospike.model.audio.splits import split_recordings
from pyrospike.model.csnn.material import sampler_for
from pyrospike.model.csnn.network import network_of, shape_of
from pyrospike.model.samples import Samples
from pyrospike.model.trained import FloatModel
from pyrospike.quantize.network import Network
from pyrospike.quantize.spiking.calibration import calibrate, input_format
from pyrospike.quantize.spiking.distillation import distil
from pyrospike.quantize.spiking.options import QuantizeOptions

_CALIBRATION_CLIPS = 512


class Quantized(NamedTuple):
    network: Network
    tuned: bool  # whether quantization-aware training improved on the calibration, and was kept
    validation: Samples  # clips that played no part in either


def quantize_csnn(model: FloatModel, data: Path, options: QuantizeOptions) -> Quantized:
    spec, frontend = shape_of(model)
    widths = options.per_layer(spec.layers)
    # The training's seed holds out the same recordings again.
    train, held = split_recordings(frontend, data, None, int(model.recipe.get("seed") or 0))
    validation = labelled_samples(frontend, held, model.classes, model.trained_on)
    variety = Variety(synthetic=float(model.recipe.get("synthetic") or 0))
    sampler = sampler_for(frontend, train, model.classes, model.alarm, variety)
    rng = np.random.default_rng([options.seed, 1 << 32])  # apart from the training's streams
    x, _ = sampler.draw(rng, options.clips)

    teacher, inputs = network_of(model), input_format(frontend)
    student = calibrate(teacher, inputs, x[:_CALIBRATION_CLIPS], widths)
    tuned = distil(student, teacher, inputs, x, options.epochs, options.learning_rate, rng)
    alarm = model.classes.index(model.alarm)
    network = Network(inputs, spec.steps, student.export(), len(model.classes), alarm)
    return Quantized(network, tuned, validation)
