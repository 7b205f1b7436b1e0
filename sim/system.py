"""The firmware of a design, run against its Verilog and, unless it streams, a model of a DMA."""

import os
from collections.abc import Mapping
from pathlib import Path
from subprocess import CompletedProcess

import numpy as np
from numpy.typing import NDArray

from pyrospike.common.errors import ToolError
from pyrospike.common.processes import run_child
from pyrospike.detection.follower import usual_hop
from pyrospike.detection.rules import EXIT_ALARM, EXIT_FAULT
from pyrospike.firmware.generate import FIRMWARE
from pyrospike.hw.layout import input_layout
from pyrospike.hw.manifest import Design
from pyrospike.sim.detector_output import DetectorLine, DetectorRun, parse_detector
from pyrospike.sim.results import FaultResult
from pyrospike.sim.verilator import HARNESS, verilate

# Each fault that the harness can inject, and words of the driver's report that must follow.
FAULTS = {
    "no_answer": "no whole answer came in time",
    "dma_error": "the DMA reported an error",
    "lost_input_tlast": "no whole answer came in time",
    "lost_result_tlast": "no whole answer came in time",
    "lost_byte": "a packet of the wrong length",
    "damaged_answer": "the answer is damaged",
    "wrong_hash": "the bitstream holds another model",
}
# The same for a streaming core. A reset shows only in a core that has worked, so it is the first.
STREAM_FAULTS = {
    "core_reset": "the answer is damaged or stale",
    "no_room": "no whole answer came in time",
    "no_answer": "no whole answer came in time",
    "lost_word": "no whole answer came in time",
    "repeated_word": "a packet of the wrong length",
    "damaged_answer": "the answer is damaged",
    "false_gap": "the core lost count of its window",
}
# These strike at the start, which must then be refused.
START_FAULTS = {"wrong_hash": FAULTS["wrong_hash"], "wrong_score": "the self-test failed"}
_MAINS = ("detector", "drilled_detector", "features", "replay", "site")
_USUAL_STATUSES = (0, EXIT_ALARM, EXIT_FAULT)
_NO_LINE = ["", "", "the driver did not start"]
_STAND_INS = b"""\
#define pyro_core_start drill_start
#define pyro_core_classify drill_classify
#define source_run drill_source
"""


def fault_schedule(faults: list[str]) -> str:
    """After the self-test, each fault strikes one sample, and the next sample is left alone."""
    return " ".join(["none", *(f"{fault} none none" for fault in faults)])


def _as_one_program(sources: dict[str, bytes], mains: list[str]) -> dict[str, bytes]:
    """Its first argument says which `main` runs. Compiling each apart would take thrice as long."""
    renamed = {f"{n}.c": f"#define main {n}_main\n".encode() + sources[f"{n}.c"] for n in mains}
    lines = [
        "#include <string.h>",
        *(f"int {name}_main(int, char **);" for name in mains),
        "int main(int argc, char **argv) {",
        *(f'if (!strcmp(argv[1], "{n}")) return {n}_main(argc - 1, argv + 1);' for n in mains),
        "return 2; }",
    ]
    return sources | renamed | {"main.c": "\n".join(lines).encode()}


class SystemSimulator:
    """Compiles the C that is in the design's folder, edited or not.

    `extra` holds the source of more programs for the same port, by name.
    """

    def __init__(
        self, design: Design, compiler_flags: str = "", extra: Mapping[str, bytes] | None = None
    ) -> None:
        folder, extra = design.folder / FIRMWARE, extra or {}
        paths = sorted([*folder.glob("lib/[!.]*.[ch]"), *folder.glob("programs/[!.]*.[ch]")])
        if not paths:
            raise ToolError(f"{folder}: holds no firmware. Run `pyrospike build` again.")
        paths += [HARNESS / name for name in ("system.cpp", "axi_dma.h", "data_faults.h", "site.c")]
        sources = {path.name: path.read_bytes() for path in paths}
        if "detector.c" in sources:
            sources["drilled_detector.c"] = _STAND_INS + sources["detector.c"]
            sources["drill.c"] = (HARNESS / "drill.c").read_bytes()
        sources |= {f"{name}.c": text for name, text in extra.items()}
        mains = [name for name in (*_MAINS, *extra) if f"{name}.c" in sources]
        model = verilate(design.verilog(), design.manifest.axi_top)
        libraries = f"{compiler_flags} -lm"
        self.program = model.program(_as_one_program(sources, mains), compiler_flags, libraries)
        self.hop = usual_hop(design.trained, design.network)  # the detector's, in seconds
        self._words = input_layout(design.network.whole.input).beats
        self._streaming = design.network.streaming

    def run(
        self,
        main: str,
        *arguments: str | Path,
        faults: str = "",
        script: str = "",
        piped: bytes = b"",
    ) -> CompletedProcess[bytes]:
        environment = os.environ | {"PYROSPIKE_FAULTS": faults, "PYROSPIKE_SCRIPT": script}
        done = run_child([self.program, main, *arguments], piped, env=environment)
        if done.returncode not in _USUAL_STATUSES:
            cause = done.stderr.decode(errors="replace").strip()
            raise ToolError(f"the firmware's {main} failed with status {done.returncode}: {cause}")
        return done

    def packets(self, stream: Path, *options: str) -> NDArray[np.uint32]:
        """What the C front end makes of a file: [window, word]."""
        printed = self.run("features", *options, stream).stdout
        if len(printed) % (4 * self._words):
            raise ToolError(f"the firmware's features gave {len(printed)} bytes: no whole packets")
        return np.frombuffer(printed, "<u4").reshape(-1, self._words)

    def detect(self, stream: Path, *options: str, faults: str = "") -> list[DetectorLine]:
        return self.detector(*options, stream, faults=faults).lines

    def detector(self, *arguments: str | Path, faults: str = "") -> DetectorRun:
        done = self.run("detector", *arguments, faults=faults)
        return DetectorRun(parse_detector(done.stdout), done.returncode)

    def drill(self, *arguments: str, script: str = "", piped: bytes = b"") -> DetectorRun:
        """The detector without the core; see `harness/drill.c`."""
        done = self.run("drilled_detector", *arguments, script=script, piped=piped)
        return DetectorRun(parse_detector(done.stdout), done.returncode)

    def replay(self, rounds: int = 1, faults: str = "") -> list[list[str]]:
        """For each vector its number, `equal`, `DIFFERENT` or `fault`, and a remark."""
        printed = self.run("replay", str(rounds), faults=faults).stdout.decode(errors="replace")
        return [line.split("\t") for line in printed.splitlines() if line.count("\t") == 2]

    def inject_faults(self) -> list[FaultResult]:
        """A streaming core is slow to fill, so there each fault strikes the recovery from the one
        before, and the driver must recover from them all."""
        faults = STREAM_FAULTS if self._streaming else FAULTS
        missing = [_NO_LINE] * 2 * len(faults)
        if self._streaming:
            reports = self.replay(1, " ".join(["none", *faults])) + missing
            afterwards = [reports[len(faults)]] * len(faults)
        else:
            lines = self.replay(2, fault_schedule(list(faults))) + missing
            reports, afterwards = lines[::2], lines[1::2]
        outcomes = [
            FaultResult(
                fault=fault,
                report=struck[2],
                reported=words in struck[2],
                recovered=following[1] == "equal",
            )
            for (fault, words), struck, following in zip(
                faults.items(), reports, afterwards, strict=False
            )
        ]
        for fault, words in START_FAULTS.items():
            when, _, report = next(iter(self.replay(1, fault)), _NO_LINE)
            refused = when == "start" and words in report
            outcomes.append(
                FaultResult(
                    fault=f"{fault}_at_start", report=report, reported=refused, recovered=None
                )
            )
        return outcomes
