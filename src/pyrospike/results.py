"""What the commands return. At run time each is a plain `dict`, as `--json` prints it.

Those of `verify` and `demo` are in `report/results.py`.
"""

from typing import NotRequired, TypedDict

from pyrospike.boards.resources import Amounts
from pyrospike.model.metrics import Errors, Metrics

TableRow = dict[str, str | float | None]  # only ever printed


class Training(TypedDict):
    classes: list[str]
    alarm: str


class Trained(Training):
    """It also has the keys of its family's kind of `Training`."""

    model: str


class CsnnTraining(Training, total=False):
    parameters: int
    kept_epoch: int
    validation: str
    validation_accuracy: float
    test: str
    test_accuracy: float


class MlccnnTraining(Training, Metrics):
    features: list[str]
    left_out: list[str]
    label: str
    training_rows: int
    gamma: float
    held_out: str
    best_single_feature: str
    best_single_feature_accuracy: float


class Estimate(Amounts):
    latency_cycles: int


class Quantization(TypedDict, total=False):
    agreement: float
    warning: str  # if the integers are far from the float model
    model: str
    # Of a model that gives values:
    float_error: Errors  # these two against `y`
    integer_error: Errors
    against_float: Errors
    # Of a spiking network:
    input: str
    method: str
    bits: dict[str, int]
    zeros: dict[str, float]
    snntorch_exact: bool
    calibration: str
    margin: int  # this and `sure_lead` are the alarm's calibration
    sure_lead: int
    margin_from: str
    validation: str
    float_accuracy: float
    integer_accuracy: float
    # Of a search:
    prune: list[float]
    board: str
    estimate: Estimate
    # Of an ML-CCNN:
    weight_bits: int
    sigmoid_entries: int
    samples: int
    largest_score_error: float
    out_of_range: int


class ImportResult(TypedDict):
    input: str
    input_shape: list[int]
    steps: int
    network: list[TableRow]
    task: str
    readout: str
    each_step: bool
    classes: list[str]  # the outputs' names
    alarm: str | None
    proof: TableRow
    front_end: TableRow | None
    c_front_end: bool
    caveat: str | None
    model: str


class Exported(TypedDict):
    """What NIR leaves to the graph's reader."""

    input_shape: list[int]
    dt: float
    steps: int
    input: str
    readout: str
    reset: NotRequired[str]  # these two only where a layer fires
    fire: NotRequired[str]
    graph: str


class Evaluation(TypedDict, total=False):
    engine: str
    data: str
    samples: int
    # Of labelled samples, as in `Metrics`:
    accuracy: float
    precision: float
    recall: float
    f1: float
    confusion: list[list[int]]
    averaged: str
    classes: list[str]
    # Of samples with true values:
    error: Errors
    # Of samples without `y`, one of:
    agreement: float
    against_float: Errors
    invalid: int
    first_fault: str | None
    trained_on: int


class Prediction(TypedDict, total=False):
    """A model that answers at each step has a list of each answer, by step."""

    sample: str
    label: str | list[str]  # these two only of a model that decides
    scores: list[float] | list[list[float]]
    values: list[float] | list[list[float]]  # in the float model's units, unless the scores are
    valid: bool
    fault: str | None


class Predictions(TypedDict):
    engine: str
    classes: NotRequired[list[str]]
    outputs: NotRequired[list[str]]  # in place of `classes`, of a model that gives values
    results: list[Prediction]


class Listening(TypedDict):
    unit: str
    spans: list[TableRow]
    spans_not_listed: int | None
    faults: list[TableRow]
    windows: int
    fire_windows: int
    fault_windows: int
    alarms: int
    state: str
    plot: str


class AtMargin(TypedDict):
    margin: int
    confirm: float
    false_alarms: int
    scenes_with_alarm: int
    per_hour: float
    per_hour_at_most: float
    fires_detected: int
    median_seconds_to_alarm: float | None
    most_seconds_to_alarm: float | None


class AlarmCounts(AtMargin):
    data: str
    margins: list[AtMargin]
    confirms: list[AtMargin]  # at the chosen margin
    scenes_without_fire: int
    minutes_without_fire: float
    minutes_of_faults: float
    fires: int
    false_alarms_in: list[str]
    plot: str


class StageArea(Amounts):
    stage: str


class PlannedStage(StageArea):
    implementation: str
    busy_cycles: int


class OtherCore(Estimate):
    folder: str


class StreamingFacts(TypedDict, total=False):
    cycles_a_step: int  # of a core that takes a sequence a step at a time
    stream: "StreamFacts"
    microphone: "MicrophoneFacts"


class Planned(Estimate, StreamingFacts):
    board: str
    stages: list[PlannedStage]
    bottleneck: str
    method: str
    bus_bits: int  # of the input stream
    other_cores: list[OtherCore]
    slices: int
    assumed_clock_mhz: float
    latency_ms: float


class MicrophoneFacts(TypedDict):
    kind: str
    gain_db: int
    sample_rate_hz: int
    lowest_clock_mhz: float  # at which this plan would keep up with the sound


class StreamFacts(TypedDict):
    hop_rows: int
    hops_to_fill: int
    cycles_a_hop: int  # from a hop's first beat until the core is at rest


class Built(Planned):
    verilog: str
    next_steps: str


class Packed(TypedDict):
    image: str
    bytes: int
    model_hash: str


class Synthesis(Amounts):
    board: str
    stages: list[StageArea]
    method: str
    slices: int
    lut_levels: int
    control_fanout: int
    fits: bool


class PlanAndVivado(TypedDict):
    resource: str
    planned: float
    vivado: float
    device: float
    percent: float  # of the device, by Vivado


class StageInVivado(TypedDict):
    stage: str
    planned_lut: int
    lut: int
    planned_bram36: float
    bram36: float
    planned_dsp: int
    dsp: int


class PowerEstimate(TypedDict):
    total_w: float
    fabric_w: float
    processor_w: float
    static_w: float
    method: str


class Routing(Amounts):
    board: str
    method: str
    stages: list[StageInVivado]
    utilization: list[PlanAndVivado]
    slices: int | None
    fits: bool  # cores that were routed alone may leave no room for each other, or for the DMA
    requested_clock_mhz: float
    mhz: float  # at which the setup slack would be zero
    setup_slack_ns: float
    hold_slack_ns: float
    critical_path: str | None
    latency_ms: float
    power: PowerEstimate | None
    advice: str | None
    reports: list[str]
    bitstream: str | None


class TimedPath(TypedDict):
    ns: float
    cells: int  # of logic, between the two ends
    start: str
    end: str


class DeviceRouting(TypedDict, total=False):
    """Of a listening device."""

    lowest_clock_mhz: float
    bitstream: str | None  # None if timing is not met


class OpenRouting(Amounts, DeviceRouting):
    board: str
    method: str
    seed: int
    requested_clock_mhz: float
    mhz: float
    timing_met: bool
    critical_path: list[str]  # the named signals along it
    slowest_paths: list[TimedPath]
    reports: list[str]


class StudyResult(TypedDict):
    method: str
    paper: str | None
    percent: list[TableRow]
    by_run: list[TableRow]  # where each recorded run was left out in turn
    page: NotRequired[str]


class InstalledPart(TypedDict):
    name: str
    version: str
    where: str


class Installation(TypedDict):
    found: list[InstalledPart]
    cache: str
    models: list[str]
    boards: list[str]
