"""Model files: safetensors arrays, described by versioned JSON. Nothing is unpickled."""

import hashlib
import zlib
from collections.abc import Iterable
from functools import reduce
from math import prod
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import safetensors.numpy
from msgspec import Struct
from numpy.typing import NDArray

from pyrospike.common.errors import InputError
from pyrospike.common.files import write_whole
from pyrospike.graph.network import Network
from pyrospike.graph.read_out import alarm_of
from pyrospike.model.outputs import Outputs
from pyrospike.model.trained import FloatModel

FORMAT_VERSION = 2  # later versions only add fields, whose defaults read the earlier ones
_HASHED_VERSION = 1  # a model's hash is in bitstreams, so it outlasts the format
MAX_FILE_BYTES = 256 << 20
MAX_HEADER_BYTES = 4 << 20
MAX_VALUES = 1 << 26
_NUMBER_TYPES = {"I8", "I16", "I32", "I64", "U8", "U16", "U32", "U64", "F32", "F64"}
_DAMAGE = (
    safetensors.SafetensorError,
    msgspec.DecodeError,
    ValueError,
    ArithmeticError,
    RecursionError,
)
_METADATA_KEY = "pyrospike"


class Model(Struct, frozen=True, forbid_unknown_fields=True):
    """The float model as trained and, once quantized, its integers."""

    trained: FloatModel
    integer: Network | None = None

    def __post_init__(self) -> None:
        trained, ours = self.trained, self.integer
        ending = trained.outputs.each_step, trained.outputs.members
        expected = len(trained.classes), alarm_of(trained), *ending
        if ours and (ours.classes, ours.alarm, ours.each_step, ours.members) != expected:
            raise ValueError("the integer network and the float model differ in their classes")

    def for_steps(self, steps: int) -> "Model":
        """An imported sequence model, for samples of that length."""
        change, network = msgspec.structs.replace, self.integer
        trained = change(self.trained, spec=change(self.trained.imported, steps=steps))
        try:
            if network:
                network = change(network, steps=steps, input=change(network.input, steps=steps))
        except ValueError as error:
            raise InputError(f"{steps:,} steps are too many: {error}. Cut the sample.") from None
        return Model(trained, network)


class _Versioned(Struct):
    version: int


class _Envelope(_Versioned, omit_defaults=True):
    model: msgspec.Raw
    checksum: int | None = None  # CRC-32 of the arrays, in the order of their names


def _serialize(content: object, version: int, *, checked: bool = False) -> bytes:
    tensors: dict[str, NDArray[Any]] = {}

    def store(array: NDArray[Any]) -> str:
        if array.dtype.kind == "i" and array.size:
            array = array.astype(np.min_scalar_type(min(int(array.min()), ~int(array.max()), -1)))
        tensors[name := f"t{len(tensors)}"] = np.array(array, order="C")
        return name

    described = msgspec.Raw(msgspec.json.encode(content, enc_hook=store))
    checksum = _checksum(tensors[name] for name in sorted(tensors)) if checked else None
    text = msgspec.json.encode(_Envelope(version, described, checksum))
    return safetensors.numpy.save(tensors, {_METADATA_KEY: text.decode()})


def _checksum(arrays: Iterable[NDArray[Any]]) -> int:
    return reduce(lambda crc, array: zlib.crc32(array.tobytes(), crc), arrays, 0)


def network_hash(network: Network) -> int:
    """64 bits that identify the integer network, in hardware and firmware alike."""
    stored = _serialize(network.whole, _HASHED_VERSION)
    return int.from_bytes(hashlib.sha256(stored).digest()[:8])


def model_bytes(model: Model) -> bytes:
    return _serialize(model, FORMAT_VERSION, checked=True)


def save_model(model: Model, path: Path) -> None:
    write_whole(path, model_bytes(model))


def load_model(path: Path) -> Model:
    if not path.is_file():
        raise InputError(f"{path}: no such model file. Give a file, or `csnn` or `mlccnn`.")
    if path.stat().st_size > MAX_FILE_BYTES:
        raise InputError(f"{path}: larger than {MAX_FILE_BYTES >> 20} MiB, the limit for a model.")
    try:
        with path.open("rb") as raw:
            if int.from_bytes(raw.read(8), "little") > MAX_HEADER_BYTES:
                raise ValueError(f"no safetensors header of at most {MAX_HEADER_BYTES >> 20} MiB")
        with safetensors.safe_open(path, "numpy") as file:
            text = (file.metadata() or {}).get(_METADATA_KEY, "{}")
            version = msgspec.json.decode(text, type=_Versioned).version
            if not 1 <= version <= FORMAT_VERSION:
                raise InputError(
                    f"{path}: has format version {version}, and this release reads "
                    f"versions 1 to {FORMAT_VERSION}. Upgrade pyrospike."
                )
            return _decode(file, msgspec.json.decode(text, type=_Envelope))
    except _DAMAGE as error:
        raise InputError(
            f"{path}: not a whole pyrospike model file ({error}). Copy it again, or make one "
            "with `pyrospike train`."
        ) from None


def _decode(file: Any, envelope: _Envelope) -> Model:
    parts = {name: file.get_slice(name) for name in sorted(file.keys())}
    if others := {part.get_dtype() for part in parts.values()} - _NUMBER_TYPES:
        raise ValueError(f"an array is of type {min(others)}")
    if sum(prod(part.get_shape()) for part in parts.values()) > MAX_VALUES:
        raise ValueError(f"its arrays hold more than {MAX_VALUES:,} values, the limit")
    unused = set(parts)

    def fetch(_type: type, name: str) -> NDArray[Any]:
        if name not in unused:
            raise ValueError(f"the array {name!r:.40} is missing, or used twice")
        unused.remove(name)
        array: NDArray[Any] = file.get_tensor(name)
        if not np.isfinite(array).all():
            raise ValueError("an array holds NaN or infinity")
        return array.astype(np.int64) if array.dtype.kind in "iu" else array

    model = msgspec.json.decode(envelope.model, type=Model, dec_hook=fetch)
    if envelope.checksum not in (None, _checksum(map(file.get_tensor, parts))):
        raise ValueError("its arrays are damaged")
    return _with_task(model) if envelope.version == 1 else model


def _with_task(model: Model) -> Model:
    """Format 1 calls every model a detector. One whose classes are only numbers from 0, with 0 for
    the alarm, is a plain classifier and decides alike."""
    trained = model.trained
    numbers = tuple(map(str, range(max(len(trained.classes), 3))))
    if trained.frontend or not trained.is_imported or trained.classes != numbers:
        return model
    if trained.alarm != numbers[0]:
        return model
    return Model(msgspec.structs.replace(trained, outputs=Outputs("classification")), model.integer)
