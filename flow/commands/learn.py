"""`pyrospike train` and `pyrospike quantize`."""

import os
from pathlib import Path
from typing import Any

import msgspec

from pyrospike.commands.models import PathArgument, open_model
from pyrospike.kinds import Summary, kind_named, kind_of, name_of
from pyrospike.kinds.options import QUANTIZE_OPTIONS, TRAIN_OPTIONS
from pyrospike.model.errors import InputError
from pyrospike.quantize.modelfile import Model, load_model, save_model


def _options(table: dict[str, type], network: str, given: dict[str, Any]) -> Any:
    if network not in table:
        raise InputError(f"the network must be {' or '.join(table)}, not {network!r}.")
    plain = {k: os.fspath(v) if isinstance(v, os.PathLike) else v for k, v in given.items()}
    try:
        return msgspec.convert(plain, table[network])
    except msgspec.ValidationError as error:
        raise InputError(f"bad option for {network}: {error}. See the command's --help.") from None


def model_destination(output: PathArgument) -> Path:
    """Checked before the work starts: only a model file may be replaced."""
    path = Path(output)
    if path.exists():
        try:
            load_model(path)
        except InputError:
            raise InputError(
                f"{path}: exists and is not a pyrospike model. Remove it, or choose another name."
            ) from None
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


def train(network: str, data: PathArgument, output: PathArgument, **options: Any) -> Summary:
    """Train a `csnn` on audio or an `mlccnn` on a table. `options` are the command's flags."""
    chosen, path = _options(TRAIN_OPTIONS, network, options), model_destination(output)
    checkpoint = path.with_name(f"{path.name}.checkpoint")
    trained, summary = kind_named(network).train(Path(data), checkpoint, chosen)
    save_model(Model(trained), path)
    checkpoint.unlink(missing_ok=True)
    return {**summary, "model": str(path)}


def quantize_model(
    model: PathArgument, output: PathArgument, *, data: PathArgument, **options: Any
) -> Summary:
    """Add integers to a trained model, calibrated and tuned on `data`."""
    trained, path = open_model(model).trained, model_destination(output)
    chosen = _options(QUANTIZE_OPTIONS, name_of(trained), options)
    network, summary = kind_of(trained).quantize(trained, Path(data), chosen)
    save_model(Model(trained, network), path)
    return {**summary, "model": str(path)}
