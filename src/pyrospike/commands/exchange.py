"""`pyrospike import` and `pyrospike export`."""

import logging
from collections.abc import Mapping
from math import inf
from os import PathLike, fspath
from pathlib import Path
from typing import Any, cast

from pyrospike.commands.learn import checked_options, model_destination
from pyrospike.commands.models import PathArgument, open_model
from pyrospike.common.errors import InputError
from pyrospike.common.files import require_replaceable, write_whole
from pyrospike.data.npz import DataArgument, data_path
from pyrospike.firmware.generate import why_no_c_front_end
from pyrospike.model.csnn.spec import CsnnSpec
from pyrospike.model.imported.frontend import Features
from pyrospike.model.imported.importer import Evidence, Imported, import_network
from pyrospike.model.imported.nir_export import nir_file
from pyrospike.model.imported.nir_graph import METADATA_KEY
from pyrospike.model.imported.options import ImportOptions
from pyrospike.model.imported.spec import ImportedSpec
from pyrospike.model.spiking.layer import FloatLayer
from pyrospike.model.trained import FloatModel
from pyrospike.modelfile import Model, save_model
from pyrospike.results import Exported, ImportResult, TableRow

log = logging.getLogger(__name__)

USUAL_DT = 1e-4  # what snnTorch assumes of a NIR graph
_HDF5_START = b"\x89HDF"


def import_model(
    source: Any,
    output: PathArgument,
    *,
    data: DataArgument | None = None,
    expect: DataArgument | None = None,
    frontend: PathArgument | Mapping[str, Any] | None = None,
    features: Features | None = None,
    **options: Any,
) -> ImportResult:
    """Import a module, a NIR graph, a NIR file or `file.py:Class`, and check that it is the same.

    `options` are the command's flags. `data` has typical input `x`, and `expect` has `x` and the
    source's `outputs`. An audio model states its `frontend`, which is checked against `features`:
    a function of one clip's samples, `file.py:function`, or an `.npz`.
    """
    chosen = checked_options({"import": ImportOptions}, "import", options)
    path = model_destination(output)
    typical, expected = (None if each is None else data_path(each) for each in (data, expect))
    stated = fspath(frontend) if isinstance(frontend, PathLike) else frontend
    try:
        imported = import_network(source, chosen, Evidence(typical, expected, stated, features))
    except InputError as error:
        name = source if isinstance(source, str | PathLike) else type(source).__name__
        raise InputError(f"{name}: {error}") from None
    model, spec, proof = imported.model, imported.model.imported, imported.proof
    save_model(Model(model), path)
    _warn(imported)
    checked: TableRow | None = None
    if features_check := imported.features:
        checked = {"clips": features_check.clips, "largest_error_db": features_check.error_db}
    followed: TableRow = {
        "input": imported.followed_on,
        "samples": proof.samples,
        "ties": proof.ties,
    }
    return {
        "input": spec.timing,
        "input_shape": list(spec.input_shape),
        "steps": spec.steps,
        "network": [_row(layer, proof.spikes.get(layer.name)) for layer in spec.layers],
        "task": model.outputs.task,
        "readout": spec.layers[-1].readout,
        "each_step": model.outputs.each_step,
        "classes": list(model.classes),
        "alarm": model.alarm if model.is_detector else None,
        "proof": {"result": imported.verdict, **followed},
        "front_end": checked,
        "c_front_end": _why_no_c_front_end(model) is None,
        "caveat": model.caveat or None,
        "model": str(path),
    }


def _row(layer: FloatLayer, spikes: int | None) -> TableRow:
    neurons, (channels, rows, columns, inputs) = layer.neurons, layer.weights.shape
    low, high, pooling = neurons.beta.min(), neurons.beta.max(), layer.pooling
    traits = {
        "Leaky" if neurons.alpha is None else "Synaptic": True,
        "recurrent": neurons.feedback is not None,
        "adaptive": neurons.adaptation,
        "several spikes": neurons.most_spikes != 1,
        "state_quant": neurons.levels is not None,
    }
    weights = f"{rows} x {columns} x {inputs} to {channels}"
    weights += "" if layer.weight_step is None else ", integers"
    weights += f", {len(layer.branches)} more added" if layer.branches else ""
    window = "{} x {}".format(*pooling.size) if pooling.channels == 1 else f"of {pooling.channels}"
    pool = f"{pooling.kind} {window}, {'before' if layer.pool_currents else 'after'}"
    return {
        "layer": layer.name,
        "weights": weights,
        "neurons": ", ".join(trait for trait, applies in traits.items() if applies),
        "beta": f"{low:.4g}" if low == high else f"{low:.4g} to {high:.4g}",
        "reset": neurons.reset,
        "pool": None if pooling.does_nothing else pool,
        "equal_spikes": spikes,
    }


def _why_no_c_front_end(model: FloatModel) -> str | None:
    if not model.is_detector:
        return "only a detector has one"
    return why_no_c_front_end(model.frontend, model.imported.sample_shape)


def _warn(imported: Imported) -> None:
    firing = [layer.name for layer in imported.model.imported.layers if layer.readout == "spikes"]
    if silent := [name for name in firing if not imported.proof.spikes[name]]:
        log.warning(
            "%s never fired, so what follows is not proved. Give typical input with --data.",
            silent[0],
        )
    if imported.features and (why := _why_no_c_front_end(imported.model)):
        log.warning("No C front end will be generated: %s.", why)


def _usual_dt(spec: ImportedSpec) -> float:
    """Without a time constant, steps of 1 give r = 1, on which all readers of NIR agree."""
    neurons = [layer.neurons for layer in spec.layers]
    if all(each.alpha is None and (each.beta == 1).all() for each in neurons):
        return 1
    return USUAL_DT


def export_model(model: PathArgument, output: PathArgument, *, dt: float | None = None) -> Exported:
    """Write an imported model's float network as a NIR graph with steps of `dt` seconds."""
    trained, path = open_model(model).trained, Path(output)
    if not isinstance(spec := trained.spec, ImportedSpec):
        what = "its max-pools" if isinstance(spec, CsnnSpec) else "its coupled neurons"
        raise InputError(f"{model}: NIR cannot express {what}. Share the model file instead.")
    if dt is None:
        dt = float(trained.recipe.get("dt") or _usual_dt(spec))
    if not 0 < dt < inf:
        raise InputError(f"--dt must be a positive number of seconds, not {dt}.")
    mark = METADATA_KEY.encode()
    require_replaceable(path, lambda old: old.startswith(_HDF5_START) and mark in old)
    try:
        content, stated = nir_file(trained, dt)
    except InputError as error:
        raise InputError(f"{model}: {error}") from None
    if "subtract" in stated.get("reset", ""):
        log.warning("NIR has no field for a reset by subtraction. Tell the graph's reader.")
    if trained.frontend:
        log.warning("NIR has no front end. The graph takes decibels, frame by frame.")
    write_whole(path, content)
    return cast(Exported, {**stated, "graph": str(path)})
