"""Opening the MODEL argument of a command."""

import logging
from os import PathLike
from pathlib import Path

from pyrospike.model.errors import InputError
from pyrospike.model.trained import FloatModel
from pyrospike.quantize.modelfile import Model, load_model
from pyrospike.quantize.network import Network

log = logging.getLogger(__name__)

PathArgument = str | PathLike[str]
BUNDLED = Path(__file__).parent.parent / "bundled"


def bundled_models() -> dict[str, Path]:
    return {path.stem: path for path in sorted(BUNDLED.glob("*.safetensors"))}


def show_caveat(trained: FloatModel) -> None:
    if trained.caveat:
        log.warning("Note: %s", trained.caveat)


def open_model(name: PathArgument) -> Model:
    """The string `csnn` or `mlccnn` is a bundled model, unless a file of that name exists."""
    path = Path(name)
    model = load_model(path if path.is_file() else bundled_models().get(str(name), path))
    show_caveat(model.trained)
    return model


def integer_network(model: Model, name: PathArgument) -> Network:
    if model.integer is None:
        raise InputError(f"{name}: is not quantized. Run `pyrospike quantize` on it first.")
    return model.integer
