"""`pyrospike train` and `pyrospike quantize`."""

import logging
import os
from pathlib import Path
from typing import Any, Literal

import msgspec
import numpy as np

from pyrospike.commands.models import PathArgument, open_model
from pyrospike.common.errors import InputError
from pyrospike.common.files import require_replaceable, require_writable
from pyrospike.data.npz import DataArgument, data_path
from pyrospike.families import family_named, family_of, name_of
from pyrospike.families.options import QUANTIZE_OPTIONS, TRAIN_OPTIONS
from pyrospike.graph.network import Network
from pyrospike.model.trained import Calibration
from pyrospike.modelfile import Model, load_model, save_model
from pyrospike.results import Quantization, Trained

log = logging.getLogger(__name__)

# Beyond these, `quantize` says that the integers are another model than the float one.
LEAST_AGREEMENT, MOST_ACCURACY_LOST, MOST_RELATIVE_ERROR = 0.95, 0.02, 0.05


def checked_options(table: dict[str, type], network: str, given: dict[str, Any]) -> Any:
    if network not in table:
        raise InputError(f"the network must be {' or '.join(table)}, not {network!r}.")
    fields = msgspec.structs.fields(table[network])
    several = {field.name for field in fields if isinstance(field.default, tuple)}
    plain = {name: _plain(value, name in several) for name, value in given.items()}
    try:
        return msgspec.convert(plain, table[network])
    except msgspec.ValidationError as error:
        raise InputError(f"bad option for {network}: {error}. See the command's --help.") from None


def _plain(value: Any, takes_several: bool) -> Any:
    """As msgspec takes it. One number stands for a tuple of one, as in `bits=4`."""
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, np.generic | np.ndarray):
        value = value.tolist()
    return (value,) if takes_several and isinstance(value, int | float) else value


def model_destination(output: PathArgument) -> Path:
    """Checked before the work starts: only a model file may be replaced."""
    path = Path(output)
    require_writable(path)
    if path.exists():
        try:
            load_model(path)
        except InputError:
            raise InputError(
                f"{path}: exists and is not a pyrospike model. Remove it, or choose another name."
            ) from None
    return path


def train(network: str, data: DataArgument, output: PathArgument, **options: Any) -> Trained:
    """Train a `csnn` on audio or an `mlccnn` on a table. `options` are the command's flags."""
    chosen, path = checked_options(TRAIN_OPTIONS, network, options), model_destination(output)
    checkpoint = path.with_name(f"{path.name}.checkpoint")
    require_replaceable(checkpoint, lambda old: old[8:].startswith(b'{"__metadata__":{"progress"'))
    trained, summary = family_named(network).train(data_path(data), checkpoint, chosen)
    save_model(Model(trained), path)
    checkpoint.unlink(missing_ok=True)
    return {**summary, "model": str(path)}


def quantize_model(
    model: PathArgument,
    output: PathArgument,
    *,
    data: DataArgument,
    board: PathArgument | None = None,
    goal: Literal["fast", "small"] | None = None,
    max_loss: float | None = None,
    **options: Any,
) -> Quantization:
    """Add integers to a trained model, calibrated on `data`.

    With a `board`, search for the widths and pruning that best meet `goal` (fast) there, and
    lose at most `max_loss` (1) points of accuracy on the validation samples.
    """
    trained, path = open_model(model).trained, model_destination(output)
    typical = data_path(data)
    fields = {field.name for field in msgspec.structs.fields(QUANTIZE_OPTIONS[name_of(trained)])}

    def quantize(**more: Any) -> tuple[Network, Quantization]:
        chosen = checked_options(QUANTIZE_OPTIONS, name_of(trained), more | options)
        return family_of(trained).quantize(trained, typical, chosen)

    if board is None:
        if goal or max_loss is not None:
            raise InputError("--goal and --max-loss steer a search. Add --board.")
        network, summary = quantize()
    elif {"bits", "prune"} <= fields - options.keys():
        from pyrospike.boards.catalog import load_board
        from pyrospike.commands.search import search

        network, summary = search(
            lambda bits, prune: quantize(bits=bits, prune=prune),
            load_board(str(board)),
            goal or "fast",
            1.0 if max_loss is None else max_loss,
        )
    else:
        raise InputError("--board chooses --bits and --prune for a spiking network. Leave one out.")
    calibration = Calibration(summary.get("margin", 0), summary.get("sure_lead", 0))
    save_model(Model(msgspec.structs.replace(trained, calibration=calibration), network), path)
    if gap := _gap_to_float(summary):
        cure = "Give more --bits, less --prune or more typical data"
        if "input" in summary:
            cure = "Give more --bits or --input-bits, less --prune, or more typical data"
        if not network.spiking:
            cure = "Give more --weight-bits or --sigmoid-bits"
        summary["warning"] = f"the integers disagree with the float model: {gap}. {cure}."
        log.warning("Warning: %s", summary["warning"])
    return {**summary, "model": str(path)}


def _gap_to_float(summary: Quantization) -> str | None:
    if "against_float" in summary:
        error = summary["against_float"]["relative_error"]
        if error > MOST_RELATIVE_ERROR:
            return f"their values are off by {error:.1%} of its values' standard deviation"
        return None
    before, after = summary.get("float_accuracy", 0), summary.get("integer_accuracy", 0)
    if round(before - after, 4) > MOST_ACCURACY_LOST:
        return f"their accuracy is {after:.1%}, and its own {before:.1%}"
    if (agreement := summary.get("agreement", 1)) < LEAST_AGREEMENT:
        return f"{1 - agreement:.1%} of their decisions differ from it"
    return None
