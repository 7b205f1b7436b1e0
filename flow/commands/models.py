"""Opening the MODEL argument of a command."""

import logging
from os import PathLike

from pyrospike.bundled import model_path
from pyrospike.model.errors import InputError
from pyrospike.model.trained import FloatModel
from pyrospike.quantize.modelfile import Model, load_model
from pyrospike.quantize.network import Network

log = logging.getLogger(__name__)

PathArgument = str | PathLike[str]


def show_caveat(trained: FloatModel) -> None:
    if trained.caveat:
        log.warning("Note: %s", trained.caveat)


def open_model(name: PathArgument) -> Model:
    """A file, or a bundled model by its name."""
    model = load_model(model_path(name))
    show_caveat(model.trained)
    return model


def integer_network(model: Model, name: PathArgument) -> Network:
    if model.integer is None:
        raise InputError(f"{name}: is not quantized. Run `pyrospike quantize` on it first.")
    return model.integer
