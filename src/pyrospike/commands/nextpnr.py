"""`pyrospike synth --route`."""

from pyrospike.boards.handoff import VIVADO_OUTPUT, bitstream_of, constraints_of
from pyrospike.commands.handoff import other_cores
from pyrospike.common.errors import InputError
from pyrospike.common.files import write_whole
from pyrospike.common.tools import require_tool
from pyrospike.hw.emit import top_module
from pyrospike.hw.manifest import Design, load_design
from pyrospike.results import DeviceRouting, OpenRouting, TimedPath
from pyrospike.synthesis.nextpnr import place_and_route
from pyrospike.synthesis.paths import Step

PATHS_SHOWN, PATHS_WRITTEN = 5, 100
_LARGEST_SEED = 2**31 - 1
_ALONE = "the counts include a register on each bit of the ports, which stands in for your design"
_WHOLE = "the whole device on its pins; no board has run it"


def route_with_nextpnr(design: Design, seed: int) -> OpenRouting:
    board = design.manifest.board
    if not board.fabric.nextpnr:
        raise InputError(
            f"{design.folder}: was built for the {board.part}, and --route is for Lattice parts. "
            "Use --vivado, or build for a board such as ecp5-evn."
        )
    if not 0 <= seed <= _LARGEST_SEED:
        raise InputError(f"--seed must be from 0 to {_LARGEST_SEED}, not {seed}.")
    folder = design.folder / VIVADO_OUTPUT / f"seed{seed}"
    folder.mkdir(parents=True, exist_ok=True)
    cores = design, *other_cores(design)
    sources = {name: text for each in cores for name, text in each.synthesis_sources().items()}
    tops = [top_module(each.manifest.prefix) for each in cores]
    paths_file, log_file = folder / "paths.txt", folder / "nextpnr.log"
    paths_file.unlink(missing_ok=True)
    microphone, bitstream = design.manifest.microphone, design.folder / bitstream_of(board)
    pins = _pins(design)
    if microphone:
        bitstream.unlink(missing_ok=True)
    routed = place_and_route(sources, tops, board, seed, log_file, pins)
    if routed.bitstream:
        now = load_design(design.folder)
        if (now.synthesis_sources(), _pins(now)) != (sources, pins):
            raise InputError(f"{design.folder}: changed while it was routed. Run `synth` again.")
        write_whole(bitstream, routed.bitstream)
    write_whole(paths_file, "\n".join(map(_described, routed.paths[:PATHS_WRITTEN])))
    versions = require_tool("yosys").version, require_tool(board.fabric.nextpnr).version
    device = DeviceRouting()
    if microphone:
        device["lowest_clock_mhz"] = microphone.lowest_clock_mhz
        device["bitstream"] = str(bitstream) if routed.bitstream else None
    return {
        "board": board.title,
        "method": "Yosys {} and nextpnr {}; {}".format(*versions, _WHOLE if microphone else _ALONE),
        "seed": seed,
        **routed.resources.rounded(),
        "requested_clock_mhz": board.clock_mhz,
        "mhz": routed.mhz,
        "timing_met": routed.mhz >= board.clock_mhz,
        "critical_path": [step.signal for step in routed.paths[0] if step.signal],
        "slowest_paths": [_ends(path) for path in routed.paths[:PATHS_SHOWN]],
        "reports": [str(paths_file), str(log_file)],
        **device,
    }


def _pins(design: Design) -> bytes | None:
    if not design.manifest.microphone:
        return None
    path = design.folder / constraints_of(design.manifest.board)
    if not path.is_file():
        raise InputError(f"{path}: is missing. Run `pyrospike build` again.")
    return path.read_bytes()


def _ends(path: list[Step]) -> TimedPath:
    first, *logic, last = path
    return {"ns": last.ns, "cells": len(logic), "start": first.signal, "end": last.signal}


def _described(path: list[Step]) -> str:
    heading = f"{path[-1].ns:.2f} ns from {path[0].signal} to {path[-1].signal}\n"
    steps = (f"  {step.ns:6.2f}  {step.cell:14}{step.signal}".rstrip() + "\n" for step in path)
    return heading + "".join(steps)
