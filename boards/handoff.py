"""The files that take a design to Vivado, Linux and PYNQ."""

import json
import re
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from pyrospike.boards import system
from pyrospike.boards.catalog import Board
from pyrospike.boards.pins import INPUTS, pulls_of
from pyrospike.common.templates import render

VIVADO, VIVADO_OUTPUT = "vivado", "out"  # within the design's folder
BITSTREAMS = tuple(f"{VIVADO_OUTPUT}/pyrospike.{kind}" for kind in ("bit", "bin", "bit.bin"))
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
class ListenerFacts:
    gain_db: int
    sample_rate_hz: float
    baud: int
    verdict_seconds: float  # from one to the next
    first_verdict_seconds: float
    registers: dict[str, int]  # the words and masks that `watch.py` needs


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
    keeps_state: bool = False  # a hop is a step of a sequence
    hop_seconds: float = 0  # between windows of sound, by default
    rate: int = 0
    clip_samples: int = 0
    hop_samples: int = 0
    features: tuple[str, ...] = ()
    usual_readings: tuple[float, ...] = ()
    listener: ListenerFacts | None = None

    @property
    def has_dma(self) -> bool:
        """A streaming core takes its few words through a register."""
        return not self.hop_bytes


def bitstream_of(board: Board) -> str:
    """Within the design's folder."""
    return f"{VIVADO_OUTPUT}/pyrospike.{'bin' if board.family.name == 'ice40' else 'bit'}"


def constraints_of(board: Board) -> str:
    """The file with a listening device's pins."""
    lattice = {"ecp5": "pins.lpf", "ice40": "pins.pcf"}
    return lattice.get(board.family.name, f"{VIVADO}/system.xdc")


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
            inputs=INPUTS,
            pulls=pulls_of(board.pins),
            bitstream=bitstream_of(board),
            constraints=constraints_of(board),
        )

    family, listening = board.family, cores[0].listener is not None
    readme = "README.md" if family.processor else "core_only.md"
    files = {
        "README.md": filled("microphone.md" if listening else readme),
        "test_design.py": filled("test_design.py"),
    }
    if listening:
        files[constraints_of(board)] = filled(f"pins{Path(constraints_of(board)).suffix}")
    if board.fabric.nextpnr:
        return files
    scripts, settings = ["common"], ["settings.tcl"]
    if family.processor:
        scripts += ["build", "package_ip", "block_design", family.name]
        files["linux/pyrospike.dts"] = filled("pyrospike.dts")
    if not listening:
        scripts.append("core_only")
        settings.append("core_only.xdc")
    if listening and family.processor:
        files["linux/watch.py"] = filled("watch.py")
    elif listening:
        scripts.append("device")
    elif family.processor:
        settings.append("system.xdc")
        described = {core.site.name: _for_driver(core) for core in cores}
        files |= {f"pynq/{p.name}": p.read_text() for p in sorted(_HERE.glob("pynq/[!_]*.py"))}
        files["pynq/cores.json"] = json.dumps(described, indent=1) + "\n"
        files["pynq/pyrospike.ipynb"] = _notebook(filled("notebook.py"))
    for name in scripts:
        files[f"{VIVADO}/{name}.tcl"] = (_HERE / VIVADO / f"{name}.tcl").read_text()
    return files | {f"{VIVADO}/{name}": filled(name) for name in settings}


def _for_driver(core: CoreFacts) -> dict[str, object]:
    addresses = [core.site.core_address]
    if core.has_dma:
        addresses.append(core.site.dma_address)
    facts = {
        name: value for name, value in asdict(core).items() if name not in ("site", "listener")
    }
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
