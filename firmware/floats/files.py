"""The files that this folder adds to a core's firmware."""

from dataclasses import replace
from math import prod
from pathlib import Path

import numpy as np

from pyrospike.common.templates import render
from pyrospike.graph.network import Network
from pyrospike.hw.layout import input_layout
from pyrospike.model.trained import FloatModel
from pyrospike.quantize.spiking.inputs import input_limits

_HERE = Path(__file__).parent


def float_files(trained: FloatModel, network: Network) -> dict[str, str]:
    spec, form, outputs = trained.imported, network.whole.input, trained.outputs
    # Counted from 1, so that the zeros which fill up a word stand for no float.
    numbered = spec.order[np.newaxis, :, :, np.newaxis] + 1
    values = {
        "spec": spec,
        "step_floats": prod(spec.input_shape),
        "limits": input_limits(form),
        "order": (replace(input_layout(form), steps=1).pack(numbered) - 1).tolist(),
        "label_from_scores": outputs.task == "classification" and outputs.each_step,
    }
    files = {f"lib/{path.name}": path.read_text() for path in _HERE.glob("*.[ch]")}
    return files | {
        f"lib/{n}": render(_HERE / f"{n}.j2", **values) for n in ("scales.h", "scales.c")
    }
