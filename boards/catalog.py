"""Boards, each described by one TOML file."""

from math import floor
from pathlib import Path
from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from pyrospike.boards.resources import Resources
from pyrospike.model.errors import InputError

FOLDER = Path(__file__).parent / "data"
MAX_FILE_BYTES = 1 << 16


class Board(Struct, frozen=True, forbid_unknown_fields=True):
    title: str
    part: str
    device: Resources
    clock_mhz: Annotated[float, Meta(gt=0, le=1000)] = 100

    @property
    def budget(self) -> Resources:
        """What a core may take: the device, less a margin for routing, less the DMA."""
        device = self.device
        return Resources(
            lut=floor(device.lut * 0.75) - 3000,
            ff=floor(device.ff * 0.6) - 4000,
            bram36=floor(device.bram36 * 0.92) - 3,
            dsp=floor(device.dsp * 0.945),
        )


def board_names() -> list[str]:
    return sorted(path.stem for path in FOLDER.glob("*.toml"))


def board_file(name: str | Path) -> Path:
    """The file of a listed board, or the user's own."""
    path = FOLDER / f"{name}.toml" if name in board_names() else Path(name)
    if not path.is_file():
        known = ", ".join(board_names())
        raise InputError(f"{name}: no such board. Give one of {known}, or a board's TOML file.")
    return path


def load_board(name: str | Path) -> Board:
    path = board_file(name)
    if path.stat().st_size > MAX_FILE_BYTES:
        raise InputError(f"{path}: larger than {MAX_FILE_BYTES >> 10} KiB, the limit for a board.")
    try:
        return msgspec.toml.decode(path.read_text("utf-8-sig"), type=Board)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise InputError(
            f"{path}: not a board file ({error}). Start from a copy of one in {FOLDER}."
        ) from None
