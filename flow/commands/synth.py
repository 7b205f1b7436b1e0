"""`pyrospike synth`."""

from pathlib import Path

from pyrospike.commands.models import PathArgument
from pyrospike.hw.emit import core_module, top_module
from pyrospike.hw.manifest import load_design
from pyrospike.kinds import Summary
from pyrospike.sim.tools import require_tool
from pyrospike.sim.yosys import synthesize


def synth(folder: PathArgument) -> Summary:
    """Count the cells of a built design with Yosys, stage by stage."""
    design = load_design(Path(folder))
    manifest, board = design.manifest, design.manifest.board
    mapped = synthesize(design.verilog(), "xc7" if board.part.startswith("xc7") else "xcup")
    core = core_module(manifest.prefix)
    total = mapped.resources(top_module(manifest.prefix))
    stages = {name: mapped.resources(f"{core}_{name}") for name in manifest.probes}
    stages["shell"] = mapped.resources(core, without=core)
    return {
        "board": board.title,
        "stages": [{"stage": name, **used.rounded()} for name, used in stages.items()],
        "method": f"Yosys {require_tool('yosys').version} counts, not Vivado's; LUT RAM and shift "
        "registers count as LUTs",
        **total.rounded(),
        "lut_levels": mapped.lut_levels,
        "control_fanout": mapped.control_fanout,
        "fits": total.fits(board.budget),
    }
