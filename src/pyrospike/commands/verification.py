"""The steps of `pyrospike verify`, from a design's folder to its report."""

import logging
import math
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from pyrospike.commands.classify import evaluate
from pyrospike.commands.cosimulation import cosimulate, summarize
from pyrospike.commands.engines import Engine, mark_misfits
from pyrospike.commands.microphone import check_microphone
from pyrospike.commands.models import PathArgument, show_caveat
from pyrospike.commands.system import check_system
from pyrospike.common.arrays import Ints, Traces
from pyrospike.common.errors import InputError, PyrospikeError
from pyrospike.data.samples import Samples, evenly_spaced
from pyrospike.families import family_of
from pyrospike.families.answers import Answers
from pyrospike.frontends import front_end_of
from pyrospike.graph import integer
from pyrospike.hw.manifest import MANIFEST, MODEL, Design, load_design
from pyrospike.model.imported.dataset import steps_in
from pyrospike.modelfile import network_hash
from pyrospike.report.checks import checks_of
from pyrospike.report.page import DrawnSample, write_report
from pyrospike.report.results import Checks, Findings, Verification
from pyrospike.sim.activity import write_activity
from pyrospike.sim.bench.job import Job
from pyrospike.sim.bulk import BulkSimulator
from pyrospike.sim.junit import add_suite
from pyrospike.sim.lint import lint_warnings
from pyrospike.sim.outputs import ACTIVITY, FINDINGS, JUNIT, PAGE, REPORT, WAVEFORM, drafting_report
from pyrospike.sim.provenance import examine
from pyrospike.sim.reference import trace_snntorch
from pyrospike.sim.regression import run_regression, run_stages
from pyrospike.sim.reuse import run_or_reuse
from pyrospike.sim.soak import run_soak, usual_samples
from pyrospike.synthesis.equivalence import differences

log = logging.getLogger(__name__)

SYNTHETIC_SAMPLES = 4
STREAM_CYCLES, FEWEST_STREAM_SAMPLES = 2_000_000, 4
COCOTB_SAMPLES = 3
COCOTB_STEPS = 16  # of a sequence
COCOTB_CYCLES = 2_500_000  # for the hops of one test
ACTIVITY_SAMPLES = 4
LISTED_WARNINGS = 20


@dataclass(frozen=True, kw_only=True)
class VerifyOptions:
    data: Path | None
    split: str | None
    limit: int | None
    cocotb: bool | None
    waves: bool
    activity: bool
    stages: bool
    lint: bool
    soak: int | bool
    system: bool
    load: PathArgument | None
    play: list[Path]
    max_latency: int | None
    max_accuracy_loss: float | None
    jobs: int | None
    scheduler: str | None

    def __post_init__(self) -> None:
        for count in (self.limit, self.jobs, self.soak):
            if count is not None and count is not False and count < 1:
                raise InputError("--limit, --jobs and --soak must be at least 1.")
        if self.max_accuracy_loss is not None and math.isnan(self.max_accuracy_loss):
            raise InputError("--max-accuracy-loss must be a number of points.")
        if self.max_accuracy_loss is not None and self.data is None:
            raise InputError("--max-accuracy-loss needs real samples. Add --data.")
        if self.load is not None and not self.system:
            raise InputError("--load goes through the firmware. Add --system.")


def run_verification(folder: Path, options: VerifyOptions) -> Verification:
    provenance = examine(folder)
    with drafting_report(folder) as drafts:
        try:
            design = _matching_design(folder)
            with ThreadPoolExecutor(1) as pool:
                compared = pool.submit(_mapping_failures, design)
                BulkSimulator(design)  # edited Verilog may not compile
            mapped = compared.result()
        except PyrospikeError as error:
            if not provenance.edits:
                raise
            nothing = Findings(samples=0, mismatches=None, latency_cycles=None)
            checks = {"as_built": [*provenance.edits, str(error)]}
            return _conclude(folder, provenance.digest, checks, nothing, drafts)

        if options.play and not design.manifest.microphone:
            raise InputError(f"{folder}: has no microphone for --play. Build it with --microphone.")
        if options.data and design.network.keeps_state and not design.trained.frontend:
            design = design.for_steps(steps_in(design.trained, options.data))
        samples = _samples(design, options)
        findings = _simulate(design, samples, options, drafts)
        checks = {"as_built": provenance.edits}
        checks |= checks_of(
            _for_gates(design, findings, options), options.max_latency, options.max_accuracy_loss
        )
        if mapped is not None:
            checks["mapped"] = mapped
        if options.lint:
            checks["lint"] = [f"lint: {each}" for each in lint_warnings(design)[:LISTED_WARNINGS]]
        result = _conclude(folder, provenance.digest, checks, findings, drafts)
        write_report(design, result, _drawn_sample(design, samples, findings), drafts)
    result["report"] = str(folder / REPORT / PAGE)
    result["report_json"] = str(folder / REPORT / FINDINGS)
    return result


def _matching_design(folder: Path) -> Design:
    design = load_design(folder)
    found, built = f"{network_hash(design.network):016x}", design.manifest.model_hash
    if found != built:
        raise InputError(f"{folder}: holds model {found}, but the design was built from {built}")
    show_caveat(design.trained)
    return design


def _mapping_failures(design: Design) -> list[str] | None:
    """None if the synthesizer is given the very files that are simulated."""
    portable, given = design.verilog(), design.synthesis_sources()
    if given == portable:
        return None
    log.info("Comparing the mapped Verilog with the portable")
    found = differences(portable, given)
    return [f"mapped: {each}" for each in found[:LISTED_WARNINGS]]


def _samples(design: Design, options: VerifyOptions) -> Samples:
    trained, front_end = design.trained, front_end_of(design.trained)
    if options.data is None:
        samples = front_end.synthesize(trained, options.limit or SYNTHETIC_SAMPLES)
    else:
        samples = front_end.read_labelled(trained, options.data, options.split)
        samples = samples.spread(options.limit or _usual_limit(design, samples, options))
    mark_misfits(samples, trained, design.network.whole)
    return samples


def _usual_limit(design: Design, samples: Samples, options: VerifyOptions) -> int | None:
    """A sample is many hops, each a whole window's test. Only accuracy can be gated on a few."""
    hops, has_labels = design.network.hops_to_fill, design.network.decides and samples.y is not None
    if hops == 1 or (options.max_accuracy_loss is not None and not has_labels):
        return None
    return max(STREAM_CYCLES // (hops * design.manifest.interval_cycles), FEWEST_STREAM_SAMPLES)


def _for_gates(design: Design, findings: Findings, options: VerifyOptions) -> Findings:
    """Where few samples were streamed, the integer model gives the accuracy on all of them."""
    is_few = design.network.hops_to_fill > 1 and not options.limit and "metrics" in findings
    if not (is_few and options.data and options.max_accuracy_loss is not None):
        return findings
    engines: dict[str, Engine] = {"float": "float", "hardware": "integer"}
    metrics = {name: each.copy() for name, each in findings["metrics"].items()}
    for name, engine in engines.items():
        found = evaluate(design.folder / MODEL, options.data, engine=engine, split=options.split)
        metrics[name]["accuracy"] = found["accuracy"]
    return findings | {"metrics": metrics}


def _simulate(design: Design, samples: Samples, options: VerifyOptions, drafts: Path) -> Findings:
    log.info("Simulating %d samples: %s", len(samples), samples.source)
    codes = design.network.whole.input.encode(samples.x)
    findings = _samples_and_regression(design, samples, codes, options, drafts)
    if options.activity and not findings["mismatches"]:
        log.info("Recording the switching activity")
        write_activity(design, codes[evenly_spaced(len(codes), ACTIVITY_SAMPLES)], drafts)
        findings["activity"] = str(design.folder / REPORT / ACTIVITY)
    if options.waves:
        findings["waveform"] = str(design.folder / REPORT / WAVEFORM)
    built = load_design(design.folder)  # for samples of the model's own length
    findings["soak"] = findings["system"] = None
    if options.soak:
        count = usual_samples(design) if options.soak is True else options.soak
        log.info("Soaking the core with %d samples", count)
        findings["soak"] = run_soak(built, count)
    source = options.data, options.split, options.limit
    if options.system:
        findings["system"] = check_system(built, *source, options.load)
    if design.manifest.microphone:
        findings["microphone"] = check_microphone(
            design, *source, options.play, options.cocotb, options.jobs
        )
    for other in design.folder.glob(f"*/{MANIFEST}"):
        log.info("Not simulated here: %s. Run `pyrospike verify` on it too.", other.parent)
    return findings


def _samples_and_regression(
    design: Design, samples: Samples, codes: Ints, options: VerifyOptions, drafts: Path
) -> Findings:
    """The regression needs only one core, so it runs beside the samples. But a waveform must wait
    to learn which of them mismatch."""

    def compare_samples() -> Findings:
        batches = cosimulate(design, samples.x, codes, options.jobs, options.scheduler)
        return summarize(design, samples, codes, batches)

    if options.waves or options.jobs == 1:
        findings = compare_samples()
        suspects = _suspects(findings) if options.waves else []
        return findings | _cocotb(design, codes, suspects, options, drafts)
    with ThreadPoolExecutor(1) as pool:
        regression = pool.submit(_cocotb, design, codes, [], options, drafts)
        return compare_samples() | regression.result()


def _suspects(findings: Findings) -> list[int]:
    return [each["sample"] for each in findings["first_mismatches"]]


def _cocotb(
    design: Design, codes: Ints, suspects: list[int], options: VerifyOptions, drafts: Path
) -> Findings:
    """Samples that mismatched come first, so that a waveform shows them."""
    wanted = options.cocotb is not False
    log.info("Running the cocotb regression" if wanted else "Checking the registers")
    only, count = None if wanted else "identity", COCOTB_SAMPLES
    if options.waves:
        only, count = "back_to_back", 1
    order = dict.fromkeys(suspects + evenly_spaced(len(codes), COCOTB_SAMPLES))
    chosen = codes[list(order)[:count]]
    reference: Traces = {}
    network = design.network
    if wanted and network.equals_snntorch and not network.streaming:
        reference = trace_snntorch(network, chosen)
    packets = affordable(design, network.packets_of(chosen), must_fill=bool(options.cocotb))
    job = Job(design, packets, reference)
    # Edited Verilog could read files that we do not know of.
    if options.cocotb or options.waves or examine(design.folder).edits:
        results, reused = run_regression(job, drafts, only=only, waves=options.waves), False
    else:
        results, reused = run_or_reuse(job, drafts, only)
    if reused:
        log.info("That passed before, and nothing has changed since; --cocotb runs it again")
    if options.stages:
        results += run_stages(job)
    unfilled = wanted and len(packets) < network.hops_to_fill and not network.keeps_state
    if unfilled:
        log.warning("This core is slow, so the regression never filled a window; --cocotb does.")
    return {"cocotb": results, "cocotb_reused": reused, "cocotb_unfilled": unfilled}


def affordable(design: Design, packets: Ints, *, must_fill: bool = False) -> Ints:
    """A slow streaming core takes minutes to fill its window in every test."""
    wanted = design.network.hops_to_fill + COCOTB_SAMPLES - 1
    if design.network.keeps_state:
        wanted = COCOTB_STEPS
    possible = max(COCOTB_CYCLES // design.manifest.interval_cycles, COCOTB_SAMPLES)
    if must_fill:
        possible = max(possible, design.network.hops_to_fill)
    return packets[: min(wanted, possible)]


def _drawn_sample(design: Design, samples: Samples, findings: Findings) -> DrawnSample:
    trained, network = design.trained, design.network.whole
    at = next(iter(_suspects(findings)), 0)
    x = samples.x[at : at + 1]
    exact, floating = family_of(trained).trace_float(trained, network, x)
    rounded, traces = integer.trace(network, network.input.encode(x))
    values = {}
    if trained.outputs.task == "regression":
        values = {} if samples.y is None else {"true": samples.y[at]}
        values["float"] = Answers.of(trained, None, exact).values[0]
        values["hardware"] = Answers.of(trained, network, rounded).values[0]
    return DrawnSample(samples.names[at], x[0], traces, floating, values)


def _conclude(
    folder: Path, digest: str, checks: Checks, findings: Findings, drafts: Path
) -> Verification:
    if examine(folder).digest != digest:
        checks["as_built"].append("the design changed while it was being verified")
    add_suite(drafts / JUNIT, "verify", checks, digest)
    failures = [failure for each in checks.values() for failure in each]
    return {
        "passed": not failures,
        "failures": failures,
        "checks": checks,
        "design_digest": digest,
        "junit": str(folder / REPORT / JUNIT),
        **findings,
    }
