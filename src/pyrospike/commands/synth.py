"""`pyrospike synth`."""

from pathlib import Path

from pyrospike.commands.handoff import other_cores
from pyrospike.commands.models import PathArgument
from pyrospike.commands.nextpnr import route_with_nextpnr
from pyrospike.commands.vivado import route as route_with_vivado
from pyrospike.common.errors import InputError
from pyrospike.common.tools import require_tool
from pyrospike.hw.emit import core_module, top_module
from pyrospike.hw.manifest import load_design
from pyrospike.results import OpenRouting, Routing, Synthesis
from pyrospike.synthesis.yosys import synthesize


def synth(
    folder: PathArgument,
    *,
    route: bool = False,
    seed: int | None = None,
    vivado: bool = False,
    core_only: bool = False,
    board_files: PathArgument | None = None,
) -> Synthesis | OpenRouting | Routing:
    """Count the cells of a built design with Yosys, stage by stage.

    With `route`, place and route it for a Lattice part instead, from nextpnr's `seed`.
    With `vivado`, make the bitstream, or with `core_only` too, route just the cores.
    `board_files` is a folder of Vivado's files for the board, if they are not from its Store.
    """
    if core_only and not vivado:
        raise InputError("--core-only is a way to run Vivado. Add --vivado.")
    if board_files is not None and not vivado:
        raise InputError("--board-files is for Vivado. Add --vivado.")
    if route and vivado:
        raise InputError("--route is for Lattice parts and --vivado for AMD's. Give one of them.")
    if seed is not None and not route:
        raise InputError("--seed is for nextpnr. Add --route.")
    design = load_design(Path(folder))
    if route:
        return route_with_nextpnr(design, 1 if seed is None else seed)
    if vivado:
        files = None if board_files is None else Path(board_files)
        return route_with_vivado(design, core_only, files)
    others = other_cores(design)
    sources = design.synthesis_sources()
    for other in others:
        sources |= other.synthesis_sources()
    manifest, board = design.manifest, design.manifest.board
    mapped = synthesize(sources, board.fabric)
    core = core_module(manifest.prefix)
    total = mapped.resources(top_module(manifest.prefix))
    stages = {name: mapped.resources(f"{core}_{name}") for name in manifest.probes}
    stages["shell"] = mapped.resources(core, without=core)
    if manifest.microphone:
        stages = {"listener": total + mapped.resources(core) * -1} | stages
    for other in others:
        stages[other.folder.name] = mapped.resources(top_module(other.manifest.prefix))
        total += stages[other.folder.name]
    return {
        "board": board.title,
        "stages": [{"stage": name, **used.rounded()} for name, used in stages.items()],
        "method": f"Yosys {require_tool('yosys').version} counts, not Vivado's; LUTs are "
        "sites, with RAM, shift registers and route-throughs; slices are the fewest that hold it",
        **total.rounded(),
        "slices": board.fabric.slices(total),
        "lut_levels": mapped.lut_levels(top_module(manifest.prefix)),
        "control_fanout": mapped.control_fanout,
        "fits": (total + board.dma * (len(others) - int(design.network.streaming))).fits(
            board.budget
        ),
    }
