"""What `verify` and `demo` return. At run time each is a plain `dict`, as `--json` prints it."""

from typing import TypedDict

from pyrospike.model.metrics import Errors, Metrics
from pyrospike.report.operations import LayerOperations
from pyrospike.sim.results import (
    BenchResult,
    CodeComparison,
    FaultResult,
    SceneResult,
    SoakResult,
    WindowComparison,
)

Checks = dict[str, list[str]]  # the failures of each check that ran


class TraceRow(TypedDict):
    """How one trace of the integer model differs from another model's."""

    trace: str
    values: int
    differing: int
    samples_differing: int
    share: float
    relative_rms_error: float | None
    largest_error: float | None


class NamedMismatch(TypedDict):
    sample: int
    trace: str
    detail: str
    name: str


class Disagreement(TypedDict):
    sample: str
    truth: str | None
    float_scores: list[float]
    hardware_scores: list[int]
    float_values: list[float]  # these two are the scores in the float model's units
    hardware_values: list[float]
    float: str
    hardware: str


class ValueGap(TypedDict):
    sample: str
    output: str
    float_value: float
    hardware_value: float


class SystemFindings(TypedDict, total=False):
    """A step that fails leaves out those after it."""

    front_end: CodeComparison | None
    detector: WindowComparison | None
    site: str  # the name and addresses at which the firmware looks for the core
    golden_vectors_equal: int
    loaded_model: WindowComparison
    margin: WindowComparison  # one window through the core, at the margins where it turns
    alarm_rules: WindowComparison  # scripted answers, through every state
    faulty_input: WindowComparison
    limits: CodeComparison  # of readings at the ends of their ranges
    faults: list[FaultResult]
    failures: list[str]


class FrontEndComparison(TypedDict):
    """Shares, of the fabric's front end against librosa's."""

    data: str
    samples: int
    equal_codes: float
    codes_within_one: float
    equal_decisions: float


class MicrophoneFindings(TypedDict):
    against_librosa: FrontEndComparison
    scenes: list[SceneResult]
    cocotb: list[BenchResult]


class Findings(TypedDict, total=False):
    """Of a design that could not be simulated, only the samples, mismatches and latency."""

    data: str
    samples: int
    trained_on: int
    mismatches: int | None
    first_mismatches: list[NamedMismatch]
    latency_cycles: int | None
    planned_latency_cycles: int
    snntorch_exact: bool | None
    snntorch_differences: int | None
    first_divergence: str | None
    input_saturation: float
    layers: dict[str, list[TraceRow]]
    operations: list[LayerOperations]
    # Of a model that decides:
    agreement: float
    classes: list[str]
    metrics: dict[str, Metrics]  # by engine, if the samples have labels
    disagreements: list[Disagreement]
    # Of one that gives values:
    against_float: Errors
    errors: dict[str, Errors]  # by engine, if the samples have true values
    largest_gaps: list[ValueGap]
    cocotb: list[BenchResult]
    cocotb_reused: bool  # those are the results of an earlier run, on the same inputs
    cocotb_unfilled: bool  # they were given too few hops to fill a streaming core's window
    waveform: str
    activity: str
    soak: SoakResult | None
    system: SystemFindings | None
    microphone: MicrophoneFindings
    report: str
    report_json: str


class Verification(Findings):
    passed: bool
    failures: list[str]
    checks: Checks
    design_digest: str  # of the files that were verified
    junit: str


class DemoDesign(TypedDict):
    model: str
    synthetic_samples: int
    mismatches: int | None
    latency_cycles: int | None
    verilog: str
    report: str


class DemoResult(TypedDict):
    designs: list[DemoDesign]
    passed: bool
    failures: list[str]
