"""`pyrospike verify --system`: from samples through the firmware to the Verilog."""

import logging
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from itertools import zip_longest
from pathlib import Path

import numpy as np

from pyrospike.commands.handoff import GOLDEN_VECTORS
from pyrospike.commands.listen import judge
from pyrospike.commands.models import PathArgument, integer_network, open_model
from pyrospike.commands.pack import image_for
from pyrospike.common.arrays import Ints
from pyrospike.common.drafts import draft_folder
from pyrospike.common.errors import ToolError
from pyrospike.data.audio.spec import MelFrontEnd
from pyrospike.data.npz import data_path
from pyrospike.data.samples import evenly_spaced
from pyrospike.data.sensors.spec import SensorFrontEnd
from pyrospike.detection.alarm import Alarm, rule_of
from pyrospike.detection.follower import Follower
from pyrospike.firmware.generate import source_of
from pyrospike.graph import integer
from pyrospike.graph.network import Network
from pyrospike.hw.manifest import Design
from pyrospike.model.metrics import lead
from pyrospike.model.trained import FloatModel
from pyrospike.report.checks import firmware_failures
from pyrospike.report.results import SystemFindings
from pyrospike.sim.codes import compare_codes
from pyrospike.sim.detector_output import DetectorLine, compare_run, joined
from pyrospike.sim.drills import drill_alarm, drill_calibration, drill_rows, drill_sound
from pyrospike.sim.faulty_input import readings_at_the_limits
from pyrospike.sim.results import CodeComparison, WindowComparison
from pyrospike.sim.streams import Clips, Rows, Scene, packet_codes, read_clips, read_rows
from pyrospike.sim.system import SystemSimulator

log = logging.getLogger(__name__)

# The front end takes every sample. The detector takes those that fit these cycles, within limits.
DETECTOR_CYCLES, FEWEST_WINDOWS, MOST_WINDOWS = 500_000, 4, 500
FEWEST_IN_A_SCENE = 2  # clips, each of which gives a streaming core several windows


def check_system(
    design: Design,
    data: PathArgument | None,
    split: str | None,
    limit: int | None,
    load: PathArgument | None = None,
) -> SystemFindings:
    """With `load`, the detector also loads that model into the core, and runs the stream again."""
    other = None
    if load is not None:
        model = open_model(load)
        other = model.trained, integer_network(model, load), image_for(design, model, load)
    stream = _read_stream(design, None if data is None else data_path(data), split, limit)
    log.info("Simulating the firmware and the core together")
    findings: SystemFindings = {"front_end": None, "detector": None}
    failures: list[str] = []
    try:
        simulator = SystemSimulator(design)
        findings["site"] = simulator.run("site").stdout.decode(errors="replace")
        if findings["site"] != (site := _site(design)):
            failures.append(f"the firmware looks for {findings['site']}, not for {site}")
        # Each run starts with a self-test, which is long in a small streaming core.
        with draft_folder() as scratch, ThreadPoolExecutor() as pool:
            replayed, faults = pool.submit(simulator.replay), pool.submit(simulator.inject_faults)
            detected = pool.submit(_check_detector, design, simulator, stream, other, scratch)
        wrong = [
            f"golden vector {at}: {outcome}, {remark}"
            for at, outcome, remark in replayed.result()
            if outcome != "equal"
        ]
        count = len(replayed.result())
        findings["golden_vectors_equal"] = count - len(wrong)
        if count != GOLDEN_VECTORS:
            wrong.append(f"replay ran {count} golden vectors, not {GOLDEN_VECTORS}")
        failures += wrong[:1]
        if not wrong:
            findings |= detected.result()
            findings["faults"] = faults.result()
    except ToolError as error:  # the C in the folder does not compile, or crashed
        failures.append(str(error))
    findings["failures"] = failures + firmware_failures(findings)
    return findings


def _site(design: Design) -> str:
    """In the words of `harness/site.c`. Vivado's address map and the overlay come from the same."""
    sites = design.manifest.board.family.sites
    site = next(each for each in sites if each.name == design.manifest.prefix)
    if not site.family.processor:
        return site.name
    dma = "" if design.network.streaming else f" with its DMA at 0x{site.dma_address:08X}"
    return f"{site.name} at 0x{site.core_address:08X}{dma}"


def _read_stream(
    design: Design, data: Path | None, split: str | None, limit: int | None
) -> Clips | Rows | None:
    """None if the design has no detector."""
    frontend = design.trained.frontend
    if not source_of(design.trained, design.network):
        return None
    if isinstance(frontend, MelFrontEnd):
        return read_clips(frontend, data, split, limit)
    assert isinstance(frontend, SensorFrontEnd)
    return read_rows(frontend, data, limit, split)


def _check_detector(
    design: Design,
    simulator: SystemSimulator,
    stream: Clips | Rows | None,
    other: tuple[FloatModel, Network, bytes] | None,
    scratch: Path,
) -> SystemFindings:
    if stream is None:
        return {}
    trained, network, path = design.trained, design.network.whole, scratch / "stream.raw"
    codes, front_end = _front_end(simulator, network, stream, path)
    affordable = DETECTOR_CYCLES // (design.manifest.interval_cycles * design.network.hops_to_fill)
    detector, fewest = _DetectorCheck(simulator, stream, path), FEWEST_WINDOWS
    at_the_tie = replace(detector, path=scratch / "tie.raw")
    if design.network.streaming and isinstance(stream, Clips):
        detector = replace(detector, stream=Scene(stream, simulator.hop))
        fewest = FEWEST_IN_A_SCENE
    chosen = evenly_spaced(len(codes), min(max(fewest, affordable), MOST_WINDOWS))
    with ThreadPoolExecutor() as pool:
        tied = pool.submit(at_the_tie.compare_at_the_tie, trained, network, chosen, codes)
        compared = detector.compare(trained, network, chosen)
    findings = SystemFindings(front_end=front_end, detector=compared, margin=tied.result())
    if other:
        (image := scratch / "other.image").write_bytes(other[2])
        compared = detector.compare(other[0], other[1], chosen, image=image)
        drilled = drill_calibration(simulator, other[0], "--image", str(image))
        findings["loaded_model"] = joined([compared, drilled])
    findings["alarm_rules"] = drill_alarm(simulator, trained)
    if isinstance(stream, Clips):
        findings["faulty_input"] = drill_sound(simulator, trained, path)
    else:
        findings["faulty_input"] = drill_rows(simulator, trained, path)
        readings = readings_at_the_limits(stream.frontend)
        at_limits = Rows(stream.frontend, readings, "synthetic readings at the ends of the ranges")
        findings["limits"] = _front_end(simulator, network, at_limits, path)[1]
    return findings


def _front_end(
    simulator: SystemSimulator, network: Network, stream: Clips | Rows, path: Path
) -> tuple[Ints, CodeComparison]:
    """The C front end's codes of every sample, and how they differ from Python's."""
    form, count = network.input, len(stream.inputs)
    words = simulator.packets(path, *stream.write(path, range(count)))
    if len(words) != count:
        raise ToolError(f"the firmware gave {len(words)} packets for {count} samples")
    codes = packet_codes(words, form)
    reference = np.array([form.encode(x) for x in stream.features()]).reshape(codes.shape)
    return codes, compare_codes(network, codes, reference, stream.source)


@dataclass(frozen=True)
class _DetectorCheck:
    """The detector and the Verilog against `listen`, which is given the C front end's codes."""

    simulator: SystemSimulator
    stream: Clips | Rows | Scene
    path: Path

    def compare(
        self,
        trained: FloatModel,
        network: Network,
        chosen: list[int],
        *,
        image: Path | None = None,
        margin: int | None = None,
    ) -> WindowComparison:
        """With a `margin`, one sure window is enough for the alarm."""
        options, confirm = self.stream.write(self.path, chosen), None
        form = network.input
        codes = packet_codes(self.simulator.packets(self.path, *options), form)
        if image:
            options += ["--image", str(image)]
        if margin is not None:
            options += ["--margin", str(margin), "--confirm", "0"]
            confirm = 0
        alarm = Alarm(rule_of(trained, self.stream.hop, confirm, margin))
        follower = Follower(trained, network, self.stream.hop)
        features = form.offset + form.step * codes.astype(float)
        # The end of a file may add a fault, which has no sample.
        windows = (
            window if window.features is None else replace(window, features=own)
            for window, own in zip_longest(self.stream.windows(self.path), features)
        )
        expected = [
            DetectorLine(
                each.position, each.level, each.verdict, each.state, each.scores, each.fault
            )
            for each in judge(follower, windows, alarm)
        ]
        if not any(each.scores for each in expected):
            raise ToolError(f"no window reaches the core, as each is a fault: {expected[0].fault}")
        return compare_run(self.simulator.detector(*options, self.path), expected)

    def compare_at_the_tie(
        self, trained: FloatModel, network: Network, chosen: list[int], codes: Ints
    ) -> WindowComparison:
        """The soundest window must say fire at one margin, and not at one less."""
        self.stream.write(self.path, chosen)
        results = integer.run(network, codes[chosen])
        objections = [
            (bool(window.fault), bool(flags), bool(window.doubt))
            for window, flags in zip(self.stream.windows(self.path), results.flags, strict=False)
        ]
        best = objections.index(min(objections))
        tie = -int(lead(results.scores, network.alarm)[best])
        return joined(
            self.compare(trained, network, [chosen[best]], margin=each) for each in (tie, tie - 1)
        )
