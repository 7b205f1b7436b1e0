"""The part of `design.json` that gives its version and the digests of the files as built."""

import json
from pathlib import Path
from typing import TypeVar

import msgspec
from msgspec import Struct

from pyrospike.common.errors import InputError
from pyrospike.common.files import content_digest

MANIFEST = "design.json"
MODEL = "model.safetensors"
# Raise it when the simulators, the firmware's checks or `synth` would misread an earlier folder.
DESIGN_VERSION = 3

Decoded = TypeVar("Decoded")


class DesignRecord(Struct, frozen=True):
    version: int = 1
    files: dict[str, str] = {}  # of all but those meant for editing, by path within the folder


def file_digest(name: str, content: bytes | str) -> str:
    """The manifest's own leaves out the entry that holds it."""
    if name == MANIFEST:
        fields = json.loads(content)
        fields.get("files", {}).pop(MANIFEST, None)
        content = json.dumps(fields)
    return content_digest(content)


def read_record(folder: Path) -> DesignRecord:
    record = decode_manifest(folder, DesignRecord)
    if record.version != DESIGN_VERSION:
        age = "an earlier" if record.version < DESIGN_VERSION else "a later"
        raise InputError(
            f"{folder}: was built by {age} version of pyrospike. Rebuild it with `pyrospike "
            f"build` and the same options; its model is {folder / MODEL}."
        )
    return record


def decode_manifest(folder: Path, kind: type[Decoded]) -> Decoded:
    try:
        return msgspec.json.decode((folder / MANIFEST).read_bytes(), type=kind)
    except (OSError, msgspec.DecodeError) as error:
        raise InputError(
            f"{folder}: not a built design ({error}). Make one with `pyrospike build`."
        ) from None


def has_microphone(manifest: bytes | str) -> bool:
    """False of one that cannot be read."""
    try:
        return bool(msgspec.json.decode(manifest, type=dict[str, object]).get("microphone"))
    except msgspec.DecodeError:
        return False
