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
from pyrospike.firmware.generate import why_no_c_front_end
from pyrospike.model.csnn.spec import CsnnSpec
from pyrospike.model.imported.frontend import Features
from pyrospike.model.imported.importer import Imported, import_network
from pyrospike.model.imported.nir_export import nir_file
from pyrospike.model.imported.nir_graph import METADATA_KEY
from pyrospike.model.imported.options import ImportOptions
from pyrospike.model.imported.spec import ImportedSpec
from pyrospike.model.spiking.layer import FloatLayer
from pyrospike.modelfile import Model, save_model
from pyrospike.results import Exported, ImportResult, TableRow

log = logging.getLogger(__name__)

USUAL_DT = 1e-4  # what snnTorch assumes of a NIR graph
_HDF5_START = b"\x89HDF"


def import_model(
    source: Any,
    output: PathArgument,
    *,
    frontend: PathArgument | Mapping[str, Any] | None = None,
    features: Features | None = None,
    **options: Any,
) -> ImportResult:
    """Import a module, a NIR graph, a NIR file or `file.py:Class`, and prove that it is the same.

    `options` are the command's flags. An audio model states its `frontend`, which is checked
    against `features`: a function of one clip's samples, `file.py:function`, or an `.npz`.
    """
    chosen, path = (
        checked_options({"import": ImportOptions}, "import", options),
        model_destination(output),
    )
    stated = fspath(frontend) if isinstance(frontend, PathLike) else frontend
    try:
        imported = import_network(source, chosen, stated, features)
    except InputError as error:
        name = source if isinstance(source, str | PathLike) else type(source).__name__
        raise InputError(f"{name}: {error}") from None
    save_model(Model(imported.model), path)
    _warn(imported)
    model, spec, proof = imported.model, imported.spec, imported.proof
    checked: TableRow | None = None
    if features_check := imported.features:
        checked = {"clips": features_check.clips, "largest_error_db": features_check.error_db}
    return {
        "input": spec.timing,
        "input_shape": list(spec.input_shape),
        "steps": spec.steps,
        "network": [_row(layer, proof.spikes.get(layer.name)) for layer in spec.layers],
        "readout": spec.layers[-1].readout,
        "classes": list(model.classes),
        "alarm": model.alarm,
        "proof": {"input": imported.proved_on, "samples": proof.samples, "ties": proof.ties},
        "front_end": checked,
        "c_front_end": _why_no_c_front_end(imported) is None,
        "caveat": model.caveat or None,
        "model": str(path),
    }


def _row(layer: FloatLayer, spikes: int | None) -> TableRow:
    neurons, (channels, rows, columns, inputs) = layer.neurons, layer.weights.shape
    where = "before" if layer.pool_currents else "after"
    low, high = neurons.beta.min(), neurons.beta.max()
    return {
        "layer": layer.name,
        "weights": f"{rows} x {columns} x {inputs} to {channels}",
        "neurons": "Leaky" if neurons.alpha is None else "Synaptic",
        "beta": f"{low:.4g}" if low == high else f"{low:.4g} to {high:.4g}",
        "reset": neurons.reset,
        "pool": None
        if layer.pool == (1, 1)
        else "{} {} x {}, {}".format(layer.pool_kind, *layer.pool, where),
        "equal_spikes": spikes,
    }


def _why_no_c_front_end(imported: Imported) -> str | None:
    return why_no_c_front_end(imported.model.frontend, imported.spec.sample_shape)


def _warn(imported: Imported) -> None:
    firing = [layer.name for layer in imported.spec.layers if layer.readout == "spikes"]
    if silent := [name for name in firing if not imported.proof.spikes[name]]:
        log.warning(
            "%s never fired, so what follows is not proved. Give typical input with --data.",
            silent[0],
        )
    if imported.features and (why := _why_no_c_front_end(imported)):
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
        content, stated = nir_file(spec, dt, {"classes": trained.classes, "alarm": trained.alarm})
    except InputError as error:
        raise InputError(f"{model}: {error}") from None
    if stated.get("reset") == "subtract":
        log.warning("NIR has no field for a reset by subtraction. Tell the graph's reader.")
    if trained.frontend:
        log.warning("NIR has no front end. The graph takes decibels, frame by frame.")
    write_whole(path, content)
    return cast(Exported, {**stated, "graph": str(path)})
