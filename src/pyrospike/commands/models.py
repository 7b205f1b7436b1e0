"""Opening the MODEL argument of a command."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from math import prod
from os import PathLike

from msgspec import structs

from pyrospike.bundled import model_path
from pyrospike.common.errors import InputError
from pyrospike.graph.network import Network
from pyrospike.model.trained import FloatModel
from pyrospike.modelfile import Model, load_model

log = logging.getLogger(__name__)

PathArgument = str | PathLike[str]


def show_caveat(trained: FloatModel) -> None:
    if trained.caveat:
        log.warning("Note: %s", trained.caveat)


@contextmanager
def without_caveats() -> Iterator[None]:
    """For a later step of a command that has shown them."""
    earlier, log.disabled = log.disabled, True
    try:
        yield
    finally:
        log.disabled = earlier


def open_model(name: PathArgument) -> Model:
    """A file, or a bundled model by its name."""
    model = load_model(model_path(name))
    show_caveat(model.trained)
    return model


def through_microphone(
    model: Model, name: PathArgument, microphone: str | None, gain_db: int | None
) -> Model:
    """With a `microphone`, the model has the front end that `build --microphone` gives it."""
    if microphone is None and gain_db is None:
        return model
    if microphone != "i2s":
        raise InputError("--gain needs --microphone, and the only microphone is i2s.")
    from pyrospike.detection.fabric import fixed_front_end  # it imports the hardware, slowly

    frontend = fixed_front_end(model.trained, integer_network(model, name), gain_db)
    return Model(structs.replace(model.trained, frontend=frontend), model.integer)


def open_detector(name: PathArgument) -> Model:
    model = open_model(name)
    if not model.trained.is_detector:
        raise InputError(
            f"{name}: is no detector, so it raises no alarm. Use `pyrospike predict`, or import it "
            "with --alarm."
        )
    return model


def integer_network(model: Model, name: PathArgument) -> Network:
    if model.integer is None:
        raise InputError(f"{name}: is not quantized. Run `pyrospike quantize` on it first.")
    return model.integer


def fed_network(model: Model, name: PathArgument) -> Network:
    """The integer network, for features from the model's own front end."""
    network, frontend = integer_network(model, name), model.trained.frontend
    if frontend and frontend.values != prod(network.input.sample_shape):
        raise InputError(f"{name}: its front end does not fit its network. Quantize it again.")
    return network
