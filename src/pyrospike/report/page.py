"""Writing the report: its JSON, and one HTML page that needs no other file."""

import json
from dataclasses import dataclass
from pathlib import Path

import jinja2

from pyrospike.common.arrays import Floats, Traces
from pyrospike.common.files import write_whole
from pyrospike.hw.manifest import Design
from pyrospike.report import plots
from pyrospike.report.results import Verification
from pyrospike.sim.outputs import FINDINGS, PAGE


@dataclass(frozen=True)
class DrawnSample:
    """The one sample that the page draws."""

    name: str
    x: Floats
    integer: Traces
    floating: Traces
    values: dict[str, Floats]  # its outputs by engine, and any true ones, if it gives values


def write_report(
    design: Design, findings: Verification, example: DrawnSample, folder: Path
) -> None:
    manifest, trained, metrics = design.manifest, design.trained, findings.get("metrics")
    chosen = manifest.latency_cycles, manifest.resources
    board = manifest.board
    budget = board.budget + board.dma if manifest.stream else board.budget
    pictures = {
        "features": plots.features(example.x, trained),
        "rasters": plots.rasters(example.integer, example.floating),
        "errors": plots.layer_errors(findings["layers"]["float"]),
        "confusions": plots.confusions(metrics, trained.classes) if metrics else None,
        "values": plots.values(example.values, trained.classes) if example.values else None,
        "trade_off": plots.trade_off(manifest.alternatives, chosen, budget),
    }
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
    )
    templates.filters |= {"count": "{:,.0f}".format, "percent": "{:.2%}".format}
    templates.filters["figure"] = "{:.4g}".format
    page = templates.get_template("report.html.j2").render(
        findings, manifest=manifest, caveat=trained.caveat, example=example.name, pictures=pictures
    )
    write_whole(folder / PAGE, page)
    write_whole(folder / FINDINGS, json.dumps(findings, indent=2))
