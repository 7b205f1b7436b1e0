"""Model files: safetensors arrays, described by versioned JSON. Nothing is unpickled."""

import hashlib
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import safetensors.numpy
from msgspec import Struct
from numpy.typing import NDArray

from pyrospike.model.errors import InputError
from pyrospike.model.files import write_whole
from pyrospike.model.trained import FloatModel
from pyrospike.quantize.network import Network

FORMAT_VERSION = 1
MAX_FILE_BYTES = 256 << 20
_METADATA_KEY = "pyrospike"


class Model(Struct, frozen=True, forbid_unknown_fields=True):
    """The float model as trained and, once quantized, its integers."""

    trained: FloatModel
    integer: Network | None = None

    def __post_init__(self) -> None:
        classes = self.trained.classes
        expected = len(classes), classes.index(self.trained.alarm)
        if self.integer and (self.integer.classes, self.integer.alarm) != expected:
            raise ValueError("the integer network and the float model differ in their classes")


class _Envelope(Struct):
    version: int
    model: msgspec.Raw


def _serialize(content: object) -> bytes:
    tensors: dict[str, NDArray[Any]] = {}

    def store(array: NDArray[Any]) -> str:
        if array.dtype.kind == "i" and array.size:
            array = array.astype(np.min_scalar_type(min(int(array.min()), ~int(array.max()), -1)))
        tensors[name := f"t{len(tensors)}"] = np.array(array, order="C")
        return name

    text = msgspec.json.encode({"version": FORMAT_VERSION, "model": content}, enc_hook=store)
    return safetensors.numpy.save(tensors, {_METADATA_KEY: text.decode()})


def network_hash(network: Network) -> int:
    """64 bits that identify the integer network, in hardware and firmware alike."""
    return int.from_bytes(hashlib.sha256(_serialize(network)).digest()[:8])


def model_bytes(model: Model) -> bytes:
    return _serialize(model)


def save_model(model: Model, path: Path) -> None:
    write_whole(path, model_bytes(model))


def load_model(path: Path) -> Model:
    if not path.is_file():
        raise InputError(f"{path}: no such model file. Give a file, or `csnn` or `mlccnn`.")
    if path.stat().st_size > MAX_FILE_BYTES:
        raise InputError(f"{path}: larger than {MAX_FILE_BYTES >> 20} MiB, the limit for a model.")
    try:
        with safetensors.safe_open(path, "numpy") as file:

            def fetch(_type: type, name: str) -> NDArray[Any]:
                array: NDArray[Any] = file.get_tensor(name)
                if not np.isfinite(array).all():
                    raise ValueError("an array holds NaN or infinity")
                return array.astype(np.int64) if array.dtype.kind in "iu" else array

            text = (file.metadata() or {}).get(_METADATA_KEY, "{}")
            envelope = msgspec.json.decode(text, type=_Envelope)
            if envelope.version != FORMAT_VERSION:
                raise InputError(
                    f"{path}: has format version {envelope.version}, and this release reads "
                    f"version {FORMAT_VERSION}. Upgrade pyrospike."
                )
            return msgspec.json.decode(envelope.model, type=Model, dec_hook=fetch)
    except (safetensors.SafetensorError, msgspec.DecodeError) as error:
        raise InputError(
            f"{path}: not a whole pyrospike model file ({error}). Copy it again, or make one "
            "with `pyrospike train`."
        ) from None
