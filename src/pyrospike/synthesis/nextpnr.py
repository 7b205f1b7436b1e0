"""Placing and routing cores for a Lattice part, with Yosys and nextpnr."""

import logging
import re
import shutil
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import msgspec
from amaranth.back import rtlil
from amaranth.lib.wiring import In, Member, Out
from msgspec import Struct, structs

from pyrospike.boards.catalog import Board
from pyrospike.boards.device import Device
from pyrospike.boards.resources import Resources
from pyrospike.boards.system import ECP5_PART, ICE40_PART
from pyrospike.common.cache import cached
from pyrospike.common.drafts import draft_folder
from pyrospike.common.errors import InputError
from pyrospike.common.tools import require_tool
from pyrospike.hw.emit import top_module
from pyrospike.hw.surroundings import Surroundings
from pyrospike.synthesis.netlist import Module, Net, read_modules
from pyrospike.synthesis.paths import Step, slowest_paths

log = logging.getLogger(__name__)

_TOP, _NETLIST = "chip", "netlist.json"
_REGISTER = "pyrospike_register"  # an attribute of the wires that the Verilog declares as such
_PACKAGES = {"bg": "CABGA", "mg": "CSFBGA", "tg": "TQFP"}
_MISCOMPILED = "Driver-driver conflict"  # Yosys only warns, and drops the logic
_CONFIGURATION, _BITSTREAM = "configuration.txt", "bitstream"


class _Flow(NamedTuple):
    """How nextpnr's programs differ."""

    lut: str  # in its report
    pins_option: str
    output_option: str
    packer: tuple[str, ...]


_FLOWS = {
    "ecp5": _Flow("TRELLIS_COMB", "--lpf", "--textcfg", ("ecppack", "--compress")),
    "ice40": _Flow("ICESTORM_LC", "--pcf", "--asc", ("icepack",)),
}


class _Clock(Struct):
    achieved: float


class _Usage(Struct):
    used: int


class _Report(Struct):
    fmax: dict[str, _Clock]
    utilization: dict[str, _Usage]


@dataclass(frozen=True)
class Routed:
    mhz: float
    resources: Resources
    paths: list[list[Step]]  # the slowest into each register or memory, the slowest first
    bitstream: bytes | None  # if it has pins, and timing is met


def place_and_route(
    sources: Mapping[str, bytes],
    tops: Sequence[str],
    board: Board,
    seed: int,
    log_file: Path,
    pins: bytes | None = None,
) -> Routed:
    """The cores named `tops`, within `Surroundings`, or one top on the constraint file `pins`.

    A missed clock is no error.
    """
    assert board.fabric.nextpnr
    nextpnr = require_tool(board.fabric.nextpnr)
    flow = _FLOWS[board.family.name]
    netlist = _synthesize(sources, tops, board.fabric, surrounded=pins is None)
    log.info("Placing and routing, which can take many minutes. The log is %s", log_file)
    # YoWASP's programs have a /tmp of their own, so every path is relative.
    with draft_folder(log_file.parent) as scratch:
        shutil.copy(netlist, scratch)
        options = _part_options(board.part)
        if pins is not None:
            (scratch / "pins").write_bytes(pins)
            options += [flow.pins_option, "pins", flow.output_option, _CONFIGURATION]
        nextpnr.run(
            *options,
            *("--json", _NETLIST, "--report", "report.json", "--sdf", "delays.sdf"),
            *("--freq", f"{board.clock_mhz:g}", "--timing-allow-fail", "--seed", str(seed)),
            *("--quiet", "--log", f"../{log_file.name}"),
            cwd=scratch,
        )
        report = msgspec.json.decode((scratch / "report.json").read_bytes(), type=_Report)
        delays = (scratch / "delays.sdf").read_text()
        mhz, bitstream = min(clock.achieved for clock in report.fmax.values()), None
        if pins is not None and mhz >= board.clock_mhz:
            packer, *flags = flow.packer
            nextpnr.companion(packer).run(*flags, _CONFIGURATION, _BITSTREAM, cwd=scratch)
            bitstream = (scratch / _BITSTREAM).read_bytes()
    top, known = read_modules(netlist)[_TOP], board.fabric.primitives
    cells = (known[cell.type].cost for cell in top.cells.values() if cell.type in known)
    resources = structs.replace(sum(cells, Resources()), lut=report.utilization[flow.lut].used)
    return Routed(mhz, resources, slowest_paths(delays, _names(top)), bitstream)


def _part_options(part: str) -> list[str]:
    if found := re.match(ICE40_PART, part.lower()):
        return [f"--{found[1]}", "--package", found[2]]
    found = re.match(ECP5_PART, part.lower())
    assert found
    variant, size, speed, package, pins = found.groups()
    device = f"--u{variant}-{size}k" if variant else f"--{size}k"
    return [device, "--speed", speed, "--package", _PACKAGES[package] + pins]


def _synthesize(
    sources: Mapping[str, bytes], tops: Sequence[str], device: Device, *, surrounded: bool
) -> Path:
    yosys = require_tool("yosys")
    script = [
        "read_rtlil surroundings.il" if surrounded else f"rename {tops[0]} {_TOP}",
        f"hierarchy -top {_TOP}",
        "proc",
        f"setattr -set {_REGISTER} 1 t:$dff %x:+[Q] w:* %i",
        # Kept apart, no register of a core is merged with one of the surroundings.
        *(f"setattr -set keep_hierarchy 1 t:{top}" for top in tops if surrounded),
        f"{device.yosys_pass} -top {_TOP} -run :check",
        "setattr -unset keep_hierarchy",
        "flatten",
        "blackbox =A:whitebox",
        "rename -enumerate t:*",
        f"write_json {_NETLIST}",
    ]

    with draft_folder() as scratch:
        for name, text in sources.items():
            (scratch / name).write_bytes(text)
        files = [f"./{name}" for name in sources]
        yosys.run("-q", "-f", "verilog -lib", "-p", "write_json ports.json", *files, cwd=scratch)
        modules = read_modules(scratch / "ports.json")
        if missing := set(tops) - modules.keys():
            raise InputError(f"the Verilog has no module {min(missing)}. Build the design again.")
        surroundings = ""
        if surrounded:
            around = Surroundings({top: _members(modules[top]) for top in tops})
            surroundings = rtlil.convert(around, _TOP, emit_src=False)

        def run(result: Path) -> None:
            log.info("Synthesizing with Yosys")
            (scratch / "surroundings.il").write_text(surroundings)
            flags = "-q", "-e", _MISCOMPILED, "-f", "verilog"
            yosys.run(*flags, "-p", "; ".join(script), *files, cwd=scratch)
            shutil.move(scratch / _NETLIST, result)

        key: list[bytes | str] = [yosys.version, *script, surroundings, *sources.values()]
        return cached("netlists", key, run) / _NETLIST


def _members(module: Module) -> dict[str, Member]:
    flows = {"input": In, "output": Out}
    return {name: flows[port.direction](len(port.bits)) for name, port in module.ports.items()}


def _names(top: Module) -> dict[str, str]:
    """For each cell, the signal of the Verilog that it drives. A register is named as declared."""
    best: dict[Net, tuple[bool, bool, int, str]] = {}
    for name, wire in top.netnames.items():
        if not wire.hide_name:
            rank = "$" in name, _REGISTER not in wire.attributes, len(name), name
            for net in wire.bits:
                best[net] = min(best.get(net, rank), rank)
    names = {}
    for name, cell in top.cells.items():
        outputs = (pin for pin, way in cell.port_directions.items() if way == "output")
        driven = [best[net] for pin in outputs for net in cell.connections[pin] if net in best]
        if memory := re.fullmatch(r"(.+)\.\d+\.\d+", name):
            names[name] = memory[1]
        elif driven:
            names[name] = min(driven)[-1]
    # nextpnr packs an iCE40's register into the cell of the LUT before it.
    luts = {
        cell.connections["O"][0]: at for at, cell in top.cells.items() if cell.type == "SB_LUT4"
    }
    loads = Counter(
        net for cell in top.cells.values() for nets in cell.connections.values() for net in nets
    )
    for name, cell in top.cells.items():
        if cell.type.startswith("SB_DFF") and name in names:
            (net,) = cell.connections["D"]
            if net in luts and loads[net] == 2:
                names[luts[net]] = names[name]
    return {cell: name.removeprefix(f"{top_module()}.core.") for cell, name in names.items()}
