"""Sparing a cocotb regression that has passed on the very same inputs.

The benches are seeded, so the same run would pass again. A failure is never kept.
"""

import os
import shutil
import sys
from importlib.metadata import version
from pathlib import Path

from pyrospike.common.cache import cached, source_digest
from pyrospike.common.tools import require_tool
from pyrospike.hw.manifest import MANIFEST, MODEL
from pyrospike.sim.bench.job import Job
from pyrospike.sim.outputs import JUNIT, LOG
from pyrospike.sim.regression import outcomes_in, run_regression
from pyrospike.sim.results import BenchResult

_PACKAGES = ("amaranth", "cocotb", "cocotbext-axi", "msgspec", "numba", "numpy")


class _NotPassed(Exception):
    pass


def _inputs(job: Job) -> list[bytes | str]:
    """All that a regression reads: the design, the samples, our code, the tools and settings."""
    design, verilator = job.design, require_tool("verilator")
    inputs: list[bytes | str] = [source_digest(), sys.version, *map(version, _PACKAGES)]
    inputs += [str(verilator.path), verilator.version]
    inputs += sorted(ascii(each) for each in os.environ.items() if "COCOTB" in each[0])
    inputs += [(design.folder / name).read_bytes() for name in (MANIFEST, MODEL)]
    for name, text in design.verilog().items():
        inputs += [name, text]
    for name, values in {"codes": job.codes, **job.reference}.items():
        inputs += [f"{name} {values.dtype} {values.shape}", values.tobytes()]
    return inputs


def run_or_reuse(job: Job, output: Path, only: str | None) -> tuple[list[BenchResult], bool]:
    """As `run_regression`, and whether the results are those of an earlier run."""
    inputs, reused = _inputs(job), True

    def run(kept: Path) -> None:
        nonlocal reused
        reused, outcomes = False, run_regression(job, output, only=only)
        changed = _inputs(job) != inputs
        if changed or not outcomes or any(each["failure"] for each in outcomes):
            raise _NotPassed
        for name in (JUNIT, LOG):
            shutil.copy(output / name, kept)

    try:
        kept = cached("regressions", [*inputs, only or ""], run)
    except _NotPassed:
        return outcomes_in(output), False
    for name in (JUNIT, LOG):
        shutil.copy(kept / name, output)
    return outcomes_in(output), reused
