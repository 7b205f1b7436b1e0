"""The CSNN on sound. Importing it loads neither torch nor librosa."""

from pathlib import Path

import numpy as np
from msgspec import structs

from pyrospike.bundled import model_path
from pyrospike.common.arrays import Floats, Ints, Traces
from pyrospike.data.audio.clips import labelled_samples
from pyrospike.data.audio.dataset import Part
from pyrospike.data.audio.splits import split_recordings, training_parts
from pyrospike.data.samples import Samples
from pyrospike.families import spiking
from pyrospike.families.calibration import calibrate
from pyrospike.graph.decision import Results, decide, silence_flags
from pyrospike.graph.network import Network
from pyrospike.model.csnn.options import CsnnTrainOptions
from pyrospike.model.trained import FloatModel
from pyrospike.modelfile import load_model
from pyrospike.quantize.spiking.inputs import decibel_format
from pyrospike.quantize.spiking.options import CsnnQuantizeOptions
from pyrospike.results import CsnnTraining, Quantization


def train(
    data: Path, checkpoint: Path, options: CsnnTrainOptions
) -> tuple[FloatModel, CsnnTraining]:
    from pyrospike.model.csnn.training import train_csnn

    start = load_model(model_path(options.init)).trained if options.init else None
    model, checks = train_csnn(data, checkpoint, options, start)
    if start:  # for `quantize`, whose data may have no fire either
        model = structs.replace(model, calibration=start.calibration)
    summary: CsnnTraining = {
        "classes": list(model.classes),
        "alarm": model.alarm,
        "parameters": sum(w.size for name, w in model.weights.items() if "running" not in name),
        "kept_epoch": int(model.recipe["kept_epoch"] or 0),
    }
    validation, test = checks["validation"], checks.get("test")
    summary["validation"] = _describe(validation)
    if validation:
        summary["validation_accuracy"] = _accuracy(model, validation)
    if test is not None:
        summary["test"] = _describe(test)
    if test:
        summary["test_accuracy"] = _accuracy(model, test)
    return model, summary


def quantize(
    model: FloatModel, data: Path, options: CsnnQuantizeOptions
) -> tuple[Network, Quantization]:
    # The training's seed holds out the same recordings again.
    train, held = split_recordings(model.mel, data, None, int(model.recipe.get("seed") or 0))
    validation = labelled_samples(model.mel, held, model.classes, model.trained_on, model.merged)
    if _is_site_alone(model, train):  # which it learnt from every recording
        train, _ = training_parts(model.mel, data)
    network = quantize_on(model, train, options)
    summary = spiking.describe(network)
    summary["validation"] = _describe(validation)
    if len(validation):
        summary |= spiking.compare(model, network, run_float(model, validation.x), validation)
    calibration, summary["margin_from"] = calibrate(model, network, validation, train)
    summary["margin"], summary["sure_lead"] = calibration.margin, calibration.sure
    return network, summary


def quantize_on(model: FloatModel, train: Part, options: CsnnQuantizeOptions) -> Network:
    """On clips that vary as those of training do."""
    from pyrospike.model.csnn.lowering import hidden_spikes, lower_csnn
    from pyrospike.model.csnn.material import Task, sampler_for
    from pyrospike.model.csnn.site import site_clips
    from pyrospike.quantize.spiking.quantizer import quantize_graph

    graph = lower_csnn(model)
    options.per_layer(tuple(layer.name for layer in graph.layers))  # refuses before a long wait
    rng = np.random.default_rng([options.seed, 1 << 32])  # apart from the training's streams
    if _is_site_alone(model, train):
        x = np.concatenate(site_clips(model, train, rng, options.clips))
    else:
        sampler = sampler_for(Task.of(model), train, float(model.recipe.get("synthetic") or 0))
        x, _ = sampler.draw(rng, options.clips)
    form, alarm = decibel_format(model.mel), model.classes.index(model.alarm)
    return quantize_graph(graph, form, alarm, x, options, hidden_spikes(model))


def _is_site_alone(model: FloatModel, train: Part) -> bool:
    from pyrospike.model.csnn import site

    return model.recipe.get("protocol") == site.PROTOCOL and site.lacks_fire(model, train)


def run_float(model: FloatModel, x: Floats) -> Results:
    from pyrospike.model.csnn.network import network_of

    return decide_by_rates(model, network_of(model).rates(x))


def decide_by_rates(model: FloatModel, rates: Floats) -> Results:
    return _decide(model, np.rint(rates * model.spec.steps).astype(np.int64))


def trace_float(model: FloatModel, network: Network, x: Floats) -> tuple[Results, Traces]:
    from pyrospike.families.float_traces import trace_csnn
    from pyrospike.model.csnn.network import network_of

    traces = trace_csnn(network_of(model), network, x)
    spikes = traces[f"{network.layers[-1].name}.output"]
    return _decide(model, spikes[:, 0, 0].sum(axis=1, dtype=np.int64)), traces


def _decide(model: FloatModel, counts: Ints) -> Results:
    return decide(counts, silence_flags(counts), model.classes.index(model.alarm))


def _accuracy(model: FloatModel, samples: Samples) -> float:
    return spiking.share(run_float(model, samples.x).labels == samples.y)


def _describe(samples: Samples) -> str:
    if not samples:
        return "none: no whole clips were held out"
    seen = f", {len(samples.trained_on)} of them trained on" if samples.trained_on else ""
    return f"{len(samples)} clips of {samples.source}{seen}"
