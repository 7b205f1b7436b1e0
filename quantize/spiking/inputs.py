"""Choosing the codes of a spiking network's input, and finding samples that they cannot hold."""

from math import ceil
from typing import Literal, NamedTuple

import numpy as np
from msgspec import structs

from pyrospike.common.arrays import Floats
from pyrospike.common.errors import InputError
from pyrospike.data.audio.mel import full_scale_db
from pyrospike.data.audio.spec import MelFrontEnd
from pyrospike.graph.inputs import InputFormat
from pyrospike.graph.node import Values
from pyrospike.model.spiking.graph import FloatGraph

CodeBits = Literal[1, 2, 4, 8, 16]
_WIDTHS: tuple[CodeBits, ...] = (1, 2, 4, 8, 16)
USUAL_BITS: CodeBits = 8


def decibel_format(frontend: MelFrontEnd) -> InputFormat:
    """A byte from the floor to a full-scale sine wave, in steps of a whole number of 1/32 dB."""
    step = max(16, ceil((full_scale_db(frontend) - frontend.floor_db) / 255 * 32)) / 32
    return InputFormat((frontend.frames, frontend.bands, 1), 8, False, step, frontend.floor_db)


def float_input(graph: FloatGraph, form: InputFormat | None, x: Floats) -> Values:
    """What the first float layer takes. With a Poisson `form`, that is its encoder's spikes."""
    if form and form.poisson:
        return form.applied(form.encode(x), graph.steps)
    return graph.first_input(x)


def poisson_format(graph: FloatGraph, bits: CodeBits | None = None, seed: int = 0) -> InputFormat:
    """Seed 0 stands for the usual one, as the generator cannot start from 0."""
    bits = bits or USUAL_BITS
    form = InputFormat(graph.shape, bits, False, 0.5**bits, poisson=True)
    return structs.replace(form, seed=seed) if seed else form


def trained_format(graph: FloatGraph, bits: CodeBits | None) -> InputFormat | None:
    """The codes of its own input quantizer, if it has one that fits."""
    if not (grid := graph.grid):
        return None
    for width in [bits] if bits else _WIDTHS:
        signed = grid.low < 0 and width > 1
        form = InputFormat(graph.shape, width, signed, grid.step, graph.offset, graph.input_steps)
        if form.range == (grid.low, grid.high):
            return form
        if form.range[0] <= grid.low and grid.high <= form.range[1]:
            return structs.replace(form, limits=(grid.low, grid.high))
    return None


def whole_format(
    graph: FloatGraph, low: float, high: float, bits: CodeBits | None
) -> InputFormat | None:
    """Spikes, event counts and other whole numbers as they are, if they fit."""
    if not float(graph.offset).is_integer():
        return None
    for width in [bits] if bits else _WIDTHS:
        signed = low < graph.offset and width > 1
        form = InputFormat(graph.shape, width, signed, 1.0, graph.offset, graph.input_steps)
        if form.range[0] <= low - graph.offset and high - graph.offset <= form.range[1]:
            return form
    if bits and graph.input_steps > 1:
        raise InputError(f"--input-bits {bits} cannot count from {low:g} to {high:g}. Give more.")
    return None


def range_format(graph: FloatGraph, low: float, high: float, bits: CodeBits | None) -> InputFormat:
    """Even steps over a range. Before a padded layer, code 0 must be the padding's value."""
    bits, zero = bits or USUAL_BITS, graph.offset if graph.pads_input else low
    signed = low < zero
    if signed and bits == 1:
        raise InputError("--input-bits 1 cannot hold values on both sides of 0. Give more.")
    size_bits = bits - 1 if signed else bits
    step = max(high - zero, zero - low) / ((1 << size_bits) - 1)
    return InputFormat(graph.shape, bits, signed, step or 1.0, zero, graph.input_steps)


class InputLimits(NamedTuple):
    """Slight saturation is no fault, so these lie beyond the codes' range."""

    lowest: float
    highest: float
    whole: bool  # the codes are counts


def _ends(form: InputFormat) -> list[float]:
    return [form.offset + form.step * code for code in form.range]


def input_limits(form: InputFormat) -> InputLimits:
    low, high = _ends(form)
    slack, counts = (high - low) / 2, form.step == 1 and form.bits < USUAL_BITS
    return InputLimits(low - slack, high + slack, counts and not form.offset % 1)


def misfits(form: InputFormat, x: Floats) -> dict[int, str]:
    """Samples whose codes would say something else than they do."""
    (low, high), limits = _ends(form), input_limits(form)
    found = {}
    for at, sample in enumerate(x):
        if sample.min() < limits.lowest or sample.max() > limits.highest:
            found[at] = f"has values far outside {low:.4g} to {high:.4g}, the quantized range"
        elif limits.whole and (sample != np.rint(sample)).any():
            found[at] = "has fractions, and the model was quantized for whole numbers"
    return found
