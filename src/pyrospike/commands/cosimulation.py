"""A data set through the Verilog, the integer model, snnTorch and the float model."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from tqdm import tqdm

from pyrospike.commands.engines import in_batches, with_faults
from pyrospike.common.arrays import Floats, Ints
from pyrospike.common.cache import cached
from pyrospike.common.files import write_folder
from pyrospike.data.samples import Samples
from pyrospike.families import family_of
from pyrospike.families.answers import Answers
from pyrospike.graph import integer
from pyrospike.graph.decision import NO_ALARM, Flag, Results, decide
from pyrospike.graph.operations import Tally, count_operations
from pyrospike.hw.manifest import MANIFEST, MODEL, RTL, Design, load_design
from pyrospike.report.findings import Comparison
from pyrospike.report.judgement import judgement
from pyrospike.report.operations import operation_rows
from pyrospike.report.results import Findings
from pyrospike.sim.bulk import BrokenCore, BulkSimulator
from pyrospike.sim.compare import Mismatch
from pyrospike.sim.reference import trace_snntorch
from pyrospike.workers import spread

BATCHES_A_TASK = 8  # on a cluster, where each task carries the design
LISTED_MISMATCHES = 20


@dataclass(frozen=True)
class SimulatedBatch:
    hardware: Results
    floating: Results
    mismatches: list[Mismatch]
    latency_cycles: int | None
    comparisons: dict[str, Comparison]
    operations: dict[str, Tally]


def cosimulate(
    design: Design, x: Floats, codes: Ints, jobs: int | None, scheduler: str | None
) -> list[SimulatedBatch]:
    """In the order of the samples. A Dask `scheduler`'s workers need none of our files."""
    if not scheduler:
        return _here(design, x, codes, 0, jobs)
    files = {f"{RTL}/{name}": text for name, text in design.verilog().items()}
    files |= {name: (design.folder / name).read_bytes() for name in (MANIFEST, MODEL)}
    size = BATCHES_A_TASK * _batch_size(design)
    calls = [(files, x[at : at + size], codes[at : at + size], at) for at in range(0, len(x), size)]
    finished = spread(_on_worker, calls, None, scheduler)
    tasks = dict(tqdm(finished, total=len(calls), unit="task", disable=None, leave=False))
    return [batch for first in sorted(tasks) for batch in tasks[first]]


def summarize(
    design: Design, samples: Samples, codes: Ints, batches: list[SimulatedBatch]
) -> Findings:
    network, trained = design.network.whole, design.trained
    totals = {name: Comparison() for name in ("verilog", "snntorch", "float")}
    for batch in batches:
        for name, comparison in batch.comparisons.items():
            totals[name].add(comparison)
    alarm = network.alarm if trained.is_detector else NO_ALARM
    hardware, floating = (
        with_faults(Results.joined(parts), samples, alarm)
        for parts in ([each.hardware for each in batches], [each.floating for each in batches])
    )
    form = network.input
    # Zero is no limit where it stands for a true zero, as with counts; nor is a spike.
    limits = [end for end in form.range if (end or form.offset) and form.bits > 1]
    mismatches = [mismatch for batch in batches for mismatch in batch.mismatches]
    answers = Answers.of(trained, None, floating), Answers.of(trained, network, hardware)
    return {
        "data": samples.source,
        "samples": len(samples),
        "trained_on": len(samples.trained_on),
        "mismatches": len(mismatches),
        "first_mismatches": [
            {
                "sample": each.sample,
                "trace": each.trace,
                "detail": each.detail,
                "name": samples.names[each.sample],
            }
            for each in mismatches[:LISTED_MISMATCHES]
        ],
        "latency_cycles": batches[0].latency_cycles,
        "planned_latency_cycles": design.manifest.latency_cycles,
        "snntorch_exact": network.equals_snntorch if network.spiking else None,
        "snntorch_differences": totals["snntorch"].differing if totals["snntorch"].traces else None,
        "first_divergence": totals["float"].first_divergence,
        "input_saturation": float(np.isin(codes, limits).mean()),
        "layers": {name: comparison.rows() for name, comparison in totals.items()},
        "operations": operation_rows((each.operations for each in batches), len(samples)),
        **judgement(samples, *answers),
    }


def _batch_size(design: Design) -> int:
    return max(2, integer.batch_size(design.network.whole))


def _on_worker(
    files: dict[str, bytes], x: Floats, codes: Ints, first: int
) -> tuple[int, list[SimulatedBatch]]:
    def write(folder: Path) -> None:
        write_folder(folder, files)

    design = load_design(cached("designs", [*files, *files.values()], write))
    if design.network.keeps_state:
        design = design.for_steps(x.shape[3])
    return first, _here(design, x, codes, first, jobs=1)


def _here(
    design: Design, x: Floats, codes: Ints, first: int, jobs: int | None
) -> list[SimulatedBatch]:
    """`first` is the first sample's number in the whole set."""
    simulator = BulkSimulator(design)

    def check(at: slice) -> SimulatedBatch:
        batch, start = _check(design, simulator, x[at], codes[at]), first + at.start
        numbered = [replace(each, sample=each.sample + start) for each in batch.mismatches]
        return replace(batch, mismatches=numbered)

    return list(in_batches(check, len(x), _batch_size(design), jobs))


def _check(design: Design, simulator: BulkSimulator, x: Floats, codes: Ints) -> SimulatedBatch:
    network, family = design.network.whole, family_of(design.trained)
    results, traces = integer.trace(network, codes)
    floating, float_traces = family.trace_float(design.trained, network, x)
    comparisons = {
        "snntorch": Comparison.of(traces, trace_snntorch(network, codes)),
        "float": Comparison.of(traces, float_traces),
    }
    operations = count_operations(network, codes)
    try:
        run = simulator.run_samples(codes)
    except BrokenCore as error:
        broken = [Mismatch(at, "core", str(error)) for at in range(len(x))]
        nothing = decide(0 * results.scores, results.flags | Flag.NO_MODEL, network.alarm)
        return SimulatedBatch(nothing, floating, broken, None, comparisons, operations)
    comparisons["verilog"] = Comparison.of(traces, run.traces)
    mismatches = run.mismatches(results, traces, network.alarm)
    return SimulatedBatch(
        run.results, floating, mismatches, run.latency_cycles, comparisons, operations
    )
