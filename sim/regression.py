"""Running the cocotb benches on a design's Verilog."""

import contextlib
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import cocotb_tools.config
import msgspec
from cocotb_tools.runner import get_runner

from pyrospike.common.drafts import draft_folder
from pyrospike.common.errors import ToolError
from pyrospike.common.files import write_whole
from pyrospike.common.processes import mortal_group
from pyrospike.common.tools import run_program
from pyrospike.graph.inputs import POISSON_ENCODER
from pyrospike.hw.emit import core_module
from pyrospike.hw.manifest import Design
from pyrospike.sim.bench import GROUP_VARIABLE
from pyrospike.sim.bench.job import JOB_VARIABLE, Job
from pyrospike.sim.bench.pacing import CLOCK_NS
from pyrospike.sim.listening import ListenerJob
from pyrospike.sim.outputs import JUNIT, LOG, WAVEFORM
from pyrospike.sim.results import BenchResult
from pyrospike.sim.verilator import COVERAGE_FLAGS, harness, verilate

COVERAGE = "coverage.dat"  # as cocotb names it
_JOB = "job.npz"  # NumPy would add that ending to any other name


def _compile_verilator(design: Design, top: str, clock: str, *options: str) -> Path:
    sources = harness("cocotb.cpp", "probes.h")
    settings = f"#define CLOCK {clock}\n#define HALF_PERIOD {CLOCK_NS * 1000 // 2}\n"
    sources["cocotb.cpp"] = settings.encode() + sources["cocotb.cpp"]
    libraries = cocotb_tools.config.libs_dir
    program = verilate(design.verilog(), top, *options).program(
        sources,
        libraries=f'-rdynamic "-Wl,-rpath,{libraries}" "-L{libraries}" -lcocotbvpi_verilator',
    )
    return program.parent


def _compile_icarus(design: Design, top: str, folder: Path) -> Path:
    """cocotb's own build would read the files as SystemVerilog."""
    sources = design.verilog()
    for name, content in {**sources, "options": b"+timescale+1ns/1ps\n"}.items():
        write_whole(folder / name, content)
    run_program(
        ["iverilog", "-g2001", "-f", "options", "-s", top, "-o", "sim.vvp", *sources], folder
    )
    return folder


def _run_benches(
    simulator: str,
    built: Path,
    top: str,
    benches: list[str],
    scratch: Path,
    output: Path,
    **options: Any,
) -> None:
    """The job is in `scratch`."""
    # These are how the runner reports a failed test, and a simulator that died.
    with contextlib.suppress(SystemExit, RuntimeError), mortal_group() as group:
        get_runner(simulator).test(
            test_module=[f"pyrospike.sim.bench.{bench}" for bench in benches],
            hdl_toplevel=top,
            hdl_toplevel_lang="verilog",
            build_dir=built,
            test_dir=scratch,
            results_xml=str(scratch / JUNIT),
            log_file=scratch / LOG,
            extra_env={
                JOB_VARIABLE: str(scratch / _JOB),
                GROUP_VARIABLE: str(group),
                "PYTHONWARNINGS": "ignore::DeprecationWarning",  # from cocotbext-axi
                "COCOTB_REWRITE_ASSERTION_FILES": "*/sim/bench/*.py",
            },
            **options,
        )
    write_whole(output / LOG, (scratch / LOG).read_bytes())
    if not (scratch / JUNIT).exists():
        tail = (scratch / LOG).read_text(errors="replace").splitlines()[-20:]
        raise ToolError("\n".join(["cocotb gave no results:", *tail]))
    write_whole(output / JUNIT, (scratch / JUNIT).read_bytes())


def run_regression(
    job: Job,
    output: Path,
    *,
    stage: str | None = None,
    only: str | None = None,
    waves: bool = False,
    coverage: bool = False,
    icarus: bool = False,
    seed: int = 0,
) -> list[BenchResult]:
    """Tests the whole core, or one `stage`. Leaves JUnit XML, the log and any waveform in `output`.

    `only` is a pattern for the names of the tests to run. `icarus` simulates with four states, and
    gives neither a waveform nor coverage.
    """
    prefix = job.design.manifest.prefix
    top = f"{core_module(prefix)}_{stage}" if stage else job.design.manifest.axi_top
    benches = ["stage" if stage else "core"]
    if job.design.manifest.slots and not stage:
        benches.append("loading")
    if job.design.network.streaming and not stage:
        benches.append("stream")
    if job.design.network.keeps_state and not stage:
        benches.append("sequence")
    options, kept = [], []
    if waves:
        options.append("--trace")
        kept.append(WAVEFORM)
    if coverage:
        options += COVERAGE_FLAGS
        kept.append(COVERAGE)
    with draft_folder() as scratch:
        if icarus:
            built = _compile_icarus(job.design, top, scratch)
        else:
            built = _compile_verilator(job.design, top, "clk" if stage else "aclk", *options)
        job.save(scratch / _JOB)
        simulator, arguments = "icarus" if icarus else "verilator", [WAVEFORM] if waves else []
        _run_benches(
            simulator,
            built,
            top,
            benches,
            scratch,
            output,
            test_args=arguments,
            test_filter=only,
            seed=seed,
        )
        for name in kept:
            shutil.move(scratch / name, output / name)
    return outcomes_in(output)


def outcomes_in(output: Path) -> list[BenchResult]:
    outcomes = []
    for case in ElementTree.parse(output / JUNIT).iter("testcase"):
        faults = [*case.iter("failure"), *case.iter("error")]
        failure = faults[0].get("message") or "failed" if faults else None
        outcomes.append(BenchResult(test=case.attrib["name"], failure=failure))
    return outcomes


def run_listener_bench(design: Design, module: str, job: ListenerJob) -> list[BenchResult]:
    built = _compile_verilator(design, module, "clk")
    with draft_folder() as scratch, draft_folder() as output:
        write_whole(scratch / _JOB, msgspec.json.encode(job))
        _run_benches("verilator", built, module, ["listener"], scratch, output, seed=0)
        return outcomes_in(output)


def run_stages(job: Job) -> Iterator[BenchResult]:
    """Each stage of a spiking network alone, but not behind the encoder, which has no probe."""
    network = job.design.network
    unprobed = {each.name for each in network.vertices if POISSON_ENCODER in each.inputs}
    for layer in network.layers if network.spiking else ():
        if layer.name in unprobed:
            continue
        with draft_folder() as scratch:
            for each in run_regression(job, scratch, stage=layer.name):
                yield BenchResult(test=f"{layer.name} {each['test']}", failure=each["failure"])
