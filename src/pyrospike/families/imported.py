"""A spiking network that was trained elsewhere, on arrays or on sound."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from msgspec import structs

from pyrospike.common.arrays import Floats, Traces
from pyrospike.common.errors import InputError
from pyrospike.data.audio.clips import labelled_samples
from pyrospike.data.audio.mel import full_scale_db
from pyrospike.data.audio.spec import MelFrontEnd
from pyrospike.data.audio.splits import split_recordings
from pyrospike.data.samples import Samples, evenly_spaced
from pyrospike.families import spiking
from pyrospike.frontends.mel import as_steps
from pyrospike.graph.decision import NO_ALARM, Results
from pyrospike.graph.inputs import InputFormat
from pyrospike.graph.network import Network
from pyrospike.graph.read_out import alarm_of
from pyrospike.model.imported.dataset import read_samples
from pyrospike.model.trained import FloatModel
from pyrospike.quantize.spiking import inputs
from pyrospike.quantize.spiking.options import ImportedQuantizeOptions
from pyrospike.results import Quantization

_CALIBRATION_VALUES = 1 << 27  # of the largest layer, over all samples
_FEWEST_SAMPLES, _MOST_SAMPLES = 32, 2048
_REGRESSION_INPUT_BITS: inputs.CodeBits = 16


def quantize(
    model: FloatModel, data: Path, options: ImportedQuantizeOptions
) -> tuple[Network, Quantization]:
    """Calibration sees no labels, and the figures come from samples that it did not see."""
    from pyrospike.model.spiking.engine import largest_map
    from pyrospike.quantize.spiking.quantizer import quantize_graph

    graph, outputs = model.imported.graph, model.outputs
    affordable = min(max(_CALIBRATION_VALUES // largest_map(graph), _FEWEST_SAMPLES), _MOST_SAMPLES)
    typical, held = _calibration_samples(model, data, options.samples, affordable)
    form = _input_format(model, [each.x for each in (typical, held) if len(each)], options)
    by_neuron = quantize_graph(graph, form, NO_ALARM, typical.x, options)
    ending = {"each_step": outputs.each_step, "members": outputs.members}
    try:
        network = structs.replace(
            by_neuron, classes=len(model.classes), alarm=alarm_of(model), **ending
        )
    except ValueError as error:
        raise InputError(f"the core cannot hold this network: {error}. Make it smaller.") from None
    validation = f"{len(held)} samples of {held.source}"
    if not len(held):
        held, validation = typical, "the same samples, as no others are left"
    return network, {
        "input": _describe(form),
        **spiking.describe(network),
        "calibration": f"{len(typical)} samples of {typical.source}",
        "validation": validation,
        **spiking.compare(model, network, run_float(model, held.x), held),
    }


def _calibration_samples(
    model: FloatModel, data: Path, wanted: int | None, affordable: int
) -> tuple[Samples, Samples]:
    """Samples to calibrate on, and others to measure on."""
    if isinstance(frontend := model.frontend, MelFrontEnd):
        typical, held = (
            _faultless(
                as_steps(model, labelled_samples(frontend, part, model.classes, model.trained_on))
            )
            for part in split_recordings(frontend, data, None, 0)
        )
        typical = typical.spread(wanted or affordable)
    else:
        limit = (wanted or affordable) + affordable
        samples = _faultless(read_samples(model, data, labelled=True, limit=limit))
        half = list(range(0, len(samples), 2))
        chosen = evenly_spaced(len(samples), wanted) if wanted else half
        others = sorted(set(range(len(samples))) - set(chosen))
        typical = replace(samples.at(chosen), source=f"{data}, evenly spaced")
        held = replace(samples.at(others), source=f"{data}, between those")
    if not len(typical):
        raise InputError(f"{data}: has no whole sample without a fault. Give typical input.")
    return typical, held


def _faultless(samples: Samples) -> Samples:
    faults = samples.faults
    return samples.at([at for at in range(len(samples)) if at not in faults]) if faults else samples


def _input_format(
    model: FloatModel, parts: list[Floats], options: ImportedQuantizeOptions
) -> InputFormat:
    spec, bits = model.imported, options.input_bits
    low, high = float(min(map(np.min, parts))), float(max(map(np.max, parts)))
    if spec.timing == "poisson" or options.poisson:
        if spec.timing == "sequence" or spec.offset or model.frontend or low < 0 or high > 1:
            raise InputError(
                "the Poisson encoder takes a static input from 0 to 1, padded with 0; this one is "
                f"{spec.timing}, from {low:g} to {high:g}. Scale the data, or do not rate-code it."
            )
        return inputs.poisson_format(spec.graph, bits, options.seed)
    if trained := inputs.trained_format(spec.graph, bits):
        return trained
    if isinstance(frontend := model.frontend, MelFrontEnd):
        return inputs.range_format(spec.graph, frontend.floor_db, full_scale_db(frontend), bits)
    whole = all((sample == np.rint(sample)).all() for part in parts for sample in part)
    form = inputs.whole_format(spec.graph, low, high, bits) if whole else None
    if model.outputs.task == "regression":  # a decision survives a spike out of place; a value less
        bits = bits or _REGRESSION_INPUT_BITS
    return form or inputs.range_format(spec.graph, low, high, bits)


def _describe(form: InputFormat) -> str:
    if form.poisson:
        return f"{form.bits}-bit chances for the Poisson encoder"
    low, high = (form.offset + form.step * code for code in form.range)
    timing = "new at every step" if form.steps > 1 else "static"
    return f"{form.bits}-bit codes from {low:.5g} to {high:.5g}, {timing}"


def run_float(model: FloatModel, x: Floats) -> Results:
    from pyrospike.families import float_traces

    return float_traces.run_imported(model, x)


def trace_float(model: FloatModel, network: Network, x: Floats) -> tuple[Results, Traces]:
    from pyrospike.families import float_traces

    return float_traces.trace_imported(model, network, x)
