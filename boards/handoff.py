"""The files that take a design to Vivado, Linux and PYNQ."""

import json
import re
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from pyrospike.boards import system
from pyrospike.boards.catalog import Board
from pyrospike.common.templates import render

VIVADO, VIVADO_OUTPUT = "vivado", "out"  # within the design's folder
_HERE = Path(__file__).parent


@dataclass(frozen=True)
class UnitFacts:
    """In the float model's units, an input or output is its offset plus its step times the core's
    integer."""

    input_bits: int
    input_signed: bool
    input_step: float
    input_offset: float
    output_steps: list[float]
    output_offsets: list[float]
    output_shape: tuple[int, ...]
    input_shape: tuple[int, ...] = ()  # of a sample, if the firmware takes floats


@dataclass(frozen=True)
class CoreFacts:
    """What the scripts and the PYNQ driver know of one core."""

    site: system.CoreSite
    top: str
    firmware: str  # its folder, within the design's
    model_hash: str
    classes: tuple[str, ...]
    task: str
    alarm: int | None
    units: UnitFacts
    caveat: str
    latency_cycles: int
    latency_limit: int  # for the regression's gate
    bus_bits: int  # of its input stream
    packet_bytes: int
    buffer_bytes: int
    golden_vectors: int
    source: str | None  # "audio" or "sensors", where it has a C front end
    hop_bytes: int = 0  # of a streaming core's packet
    hop_seconds: float = 0  # between windows of sound, by default
    rate: int = 0
    clip_samples: int = 0
    hop_samples: int = 0
    features: tuple[str, ...] = ()
    usual_readings: tuple[float, ...] = ()

    @property
    def has_dma(self) -> bool:
        """A streaming core takes its few words through a register."""
        return not self.hop_bytes


def handoff_files(board: Board, cores: Sequence[CoreFacts]) -> dict[str, str]:
    def filled(name: str) -> str:
        return render(
            _HERE / f"templates/{name}.j2",
            board=board,
            cores=cores,
            any_detector=any(core.task == "detection" for core in cores),
            any_dma=any(core.has_dma for core in cores),
            dma_length_bits=system.DMA_LENGTH_BITS,
            register_span=system.REGISTER_SPAN,
        )

    family = board.family
    files = {
        "README.md": filled("README.md" if family.processor else "core_only.md"),
        "test_design.py": filled("test_design.py"),
    }
    if board.fabric.nextpnr:
        return files
    scripts, settings = ["common", "core_only"], ["settings.tcl", "core_only.xdc"]
    if family.processor:
        scripts += ["build", "package_ip", "block_design", family.name]
        settings.append("system.xdc")
        described = {core.site.name: _for_driver(core) for core in cores}
        files |= {f"pynq/{p.name}": p.read_text() for p in sorted(_HERE.glob("pynq/[!_]*.py"))}
        files["pynq/cores.json"] = json.dumps(described, indent=1) + "\n"
        files["pynq/pyrospike.ipynb"] = _notebook(filled("notebook.py"))
        files["linux/pyrospike.dts"] = filled("pyrospike.dts")
    for name in scripts:
        files[f"{VIVADO}/{name}.tcl"] = (_HERE / VIVADO / f"{name}.tcl").read_text()
    return files | {f"{VIVADO}/{name}": filled(name) for name in settings}


def _for_driver(core: CoreFacts) -> dict[str, object]:
    addresses = [core.site.core_address]
    if core.has_dma:
        addresses.append(core.site.dma_address)
    facts = {name: value for name, value in asdict(core).items() if name != "site"}
    return facts | {"addresses": addresses, "register_span": system.REGISTER_SPAN}


def _notebook(script: str) -> str:
    """From cells that each start with `# %%`, or `# %% [markdown]`."""
    _, *parts = re.split(r"^# %%( \[markdown\])?\n", script, flags=re.MULTILINE)
    code: dict[str, object] = {"cell_type": "code", "execution_count": None, "outputs": []}
    cells = [
        {**({"cell_type": "markdown"} if prose else code), "metadata": {}, "source": text.strip()}
        for prose, text in zip(parts[::2], parts[1::2], strict=True)
    ]
    kernel = {"kernelspec": {"name": "python3", "display_name": "Python 3", "language": "python"}}
    notebook = {"cells": cells, "metadata": kernel, "nbformat": 4, "nbformat_minor": 4}
    return json.dumps(notebook, indent=1) + "\n"
