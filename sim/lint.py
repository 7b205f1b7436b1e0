"""Verilator's lint, with every warning on but for the design's own waivers."""

from pyrospike.common.tools import require_tool
from pyrospike.hw.emit import WAIVERS, top_module
from pyrospike.hw.manifest import RTL, Design


def lint_warnings(design: Design) -> list[str]:
    folder = design.folder / RTL
    if not (folder / WAIVERS).is_file():
        return [f"cannot run without {RTL}/{WAIVERS}"]
    printed = ""
    for top in sorted({top_module(design.manifest.prefix), design.manifest.axi_top}):
        flags = "--lint-only", "-Wall", "-Wno-fatal", "--top-module", top
        printed += require_tool("verilator").run(*flags, WAIVERS, *design.verilog(), cwd=folder)
    return [line[1:] for line in printed.splitlines() if line.startswith("%")]
