"""Targets: boards, each described by one TOML file, and bare parts."""

import re
import tomllib
from dataclasses import replace
from math import floor
from pathlib import Path
from typing import Annotated, Literal, get_args

import msgspec
from msgspec import Meta, Struct, structs

from pyrospike.boards.device import Device
from pyrospike.boards.pins import BoardPin, Role, check_pins, on_the_package
from pyrospike.boards.resources import Resources
from pyrospike.boards.system import ECP5_PART, ICE40_PART, ChipFamily, family_of
from pyrospike.common.errors import InputError
from pyrospike.common.toml import read_toml

FOLDER = Path(__file__).parent / "data"
PARTS = Path(__file__).with_name("parts.toml")
# An allowance for one AXI DMA and its share of the interconnects. Vivado has not confirmed it.
DMA_ALLOWANCE = Resources(lut=3000, ff=4000, bram36=3)
MAX_MHZ = 1000
BusBits = Literal[32, 64, 128]
BUS_WIDTHS: tuple[BusBits, ...] = get_args(BusBits)

_AMD_PART = r"x[caq][a-z0-9]+-?[a-z]{2,}\d{3,}-\d"
_EXAMPLE_PARTS = "xc7a35tcpg236-1 or LFE5U-25F-6BG381C"
_DEVICE_LINE = "`device = { lut = ..., ff = ..., bram36 = ..., dsp = ... }`"
_Property = Annotated[str, Meta(pattern=r"^(PCW|PSU)_\w+\Z")]


class Board(Struct, frozen=True, forbid_unknown_fields=True):
    title: Annotated[str, Meta(min_length=1, max_length=200)]
    part: Annotated[str, Meta(pattern=r"^[A-Za-z0-9-]+\Z")]
    device: Resources  # a file may leave it out if parts.toml has the part
    clock_mhz: Annotated[float, Meta(ge=1, le=MAX_MHZ)] = 100
    core_only: bool = False  # on a Zynq too, leave the design around the cores to the user
    max_bus_bits: BusBits = 128  # of a core's input stream
    # Vivado's names for the board, as vendor:name. The first that is installed gives the preset.
    vivado_boards: tuple[str, ...] = ()
    # Properties of the processing system, set after the preset or in place of one.
    processing_system: dict[_Property, str | int | float] = {}
    pins: dict[Role, BoardPin] = {}  # for `--microphone`
    platform: Annotated[str, Meta(pattern=r"^[a-z]\w*\.[A-Z]\w*\Z")] | None = None  # for `pins`
    # Shown in the design's README, before the bitstream's path. It is never run.
    load_command: Annotated[str, Meta(pattern=r"^[\w ./=-]{1,200}\Z")] = "openFPGALoader"

    def __post_init__(self) -> None:
        family_of(self.part)
        sensible = all(0 <= amount < 1e8 for amount in structs.astuple(self.device))
        if not sensible or self.device.lut == 0 or self.device.ff == 0:
            raise ValueError("`device` needs `lut` and `ff` above 0, and no amount below 0")
        if not self.family.processor and (self.vivado_boards or self.processing_system):
            raise ValueError("`vivado_boards` and `processing_system` are for a Zynq's processor")
        if self.pins:
            check_pins(self.pins, processor=bool(self.family.processor))

    @property
    def family(self) -> ChipFamily:
        family = family_of(self.part)
        return replace(family, processor=None) if self.core_only else family

    @property
    def fabric(self) -> Device:
        """What kind of parts the board's FPGA has; `device` says how many."""
        return self.family.fabric

    @property
    def dma(self) -> Resources:
        """What the design adds to each core. Without a processor that is left to the user."""
        return DMA_ALLOWANCE if self.family.processor else Resources()

    @property
    def widest_bus(self) -> int:
        """A stream wider than the processor's port to its memory could not be kept full."""
        processor = self.family.processor
        return (
            min(self.max_bus_bits, processor.memory_port_bits) if processor else self.max_bus_bits
        )

    @property
    def budget(self) -> Resources:
        """What a core may take: the device, less a margin for routing, less the DMA."""
        device, share = self.device, self.fabric.usable
        pair = 2 * self.fabric.block_ram_size
        usable = Resources(
            lut=floor(device.lut * share.lut),
            ff=floor(device.ff * share.ff),
            bram36=floor(device.bram36 * share.bram36 / pair) * pair,
            dsp=floor(device.dsp * share.dsp),
            carry4=floor(device.lut / self.fabric.carry_bits * share.carry4),
        )
        return usable + self.dma * -1


def board_names() -> list[str]:
    return sorted(path.stem for path in FOLDER.glob("*.toml"))


def board_file(name: str | Path) -> Path:
    """The file of a listed board, or the user's own."""
    return FOLDER / f"{name}.toml" if name in board_names() else Path(name)


def load_board(
    name: str | Path, clock_mhz: float | None = None, max_bus_bits: int | None = None
) -> Board:
    """`name` is a listed board, a file, or a part. The others take the place of the file's."""
    if max_bus_bits not in (None, *BUS_WIDTHS):
        raise InputError(f"--max-bus must be 32, 64 or 128 bits, not {max_bus_bits}.")
    if clock_mhz is not None and not 1 <= clock_mhz <= MAX_MHZ:
        raise InputError(f"--clock must be from 1 to {MAX_MHZ} MHz, not {clock_mhz:g}.")
    path = board_file(name)
    board = _read_board(path) if path.is_file() else _bare_part(str(name))
    return structs.replace(
        board,
        clock_mhz=clock_mhz or board.clock_mhz,
        max_bus_bits=max_bus_bits or board.max_bus_bits,
    )


def _read_board(path: Path) -> Board:
    cure = f"Start from a copy of one in {FOLDER}."
    fields = read_toml(path, "board", cure)
    if "device" not in fields and isinstance(part := fields.get("part"), str):
        fields["device"] = _size_of(part)
        if not fields["device"]:
            raise InputError(f"{path}: the size of {part!r} is not known. Add {_DEVICE_LINE}.")
    try:
        board = msgspec.convert(fields, Board)
        board = structs.replace(board, pins=on_the_package(board.pins, board.platform))
    except (msgspec.ValidationError, ValueError, OverflowError) as error:
        raise InputError(f"{path}: not a board file ({error}). {cure}") from None
    if short := [name for name, left in structs.asdict(board.budget).items() if left < 0]:
        raise InputError(f"{path}: has too little `{short[0]}` even for the DMA. Check `device`.")
    return board


def _bare_part(name: str) -> Board:
    part = name.lower()
    if not re.fullmatch(r"(x[caq]|lfe5u|ice40)[a-z0-9-]{1,60}", part):
        known = ", ".join(board_names())
        raise InputError(
            f"{name}: no such board. Give one of {known}, a part such as {_EXAMPLE_PARTS}, or a "
            "board's TOML file."
        )
    size = _size_of(part)
    if size and not any(re.match(each, part) for each in (_AMD_PART, ECP5_PART, ICE40_PART)):
        raise InputError(f"{name}: give the part with its package and speed, as {_EXAMPLE_PARTS}.")
    if not size:
        raise InputError(
            f"{name}: the size of this part is not known. If it is of the 7 series or UltraScale+, "
            f"give a board file with `title`, `part` and {_DEVICE_LINE}."
        )
    return Board(name, name, Resources(**size), core_only=True)


def _size_of(part: str) -> dict[str, float] | None:
    for chip, amounts in tomllib.loads(PARTS.read_text()).items():
        if re.match(rf"(x[caq])?{chip}(?!\d)", part, re.IGNORECASE):
            return dict(zip(("lut", "ff", "bram36", "dsp"), amounts, strict=True))
    return None
