"""Scenes of sound for a listener, and what its Verilog must make of them."""

import logging
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import numpy as np
from msgspec import structs

from pyrospike.commands.listen import judge
from pyrospike.common.arrays import Floats, Ints
from pyrospike.common.errors import InputError
from pyrospike.data.audio import synthetic
from pyrospike.data.audio.dataset import find_part
from pyrospike.data.audio.fixed_mel import decibels_of, microphone_words
from pyrospike.data.audio.mixtures import LEVEL_DB
from pyrospike.data.audio.monitor import monitor_plan
from pyrospike.data.audio.recording import Recording
from pyrospike.data.audio.spec import DEAD, OVERDRIVEN, STEADY
from pyrospike.detection import rules
from pyrospike.detection.alarm import Alarm, Rule
from pyrospike.detection.fabric import HearingModel
from pyrospike.detection.fabric_windows import FabricWindows
from pyrospike.detection.follower import Follower
from pyrospike.detection.rules import State, Verdict
from pyrospike.graph.network import Network
from pyrospike.hw.microphone.design import ListenerDesign
from pyrospike.hw.microphone.judge import Finding
from pyrospike.hw.microphone.packets import packet_probe
from pyrospike.hw.microphone.reporter import line_of
from pyrospike.model.trained import FloatModel
from pyrospike.report.timeline import Judged
from pyrospike.sim.bulk import BrokenCore
from pyrospike.sim.listening import Line, ListenerJob, ListenerRun, ListenerSimulator, answer_cycles
from pyrospike.sim.results import SceneResult

log = logging.getLogger(__name__)

LONGEST_SECONDS = 600  # of one recording, which takes hours to simulate


@dataclass(frozen=True)
class PlayedSound:
    name: str
    sound: Floats


@dataclass(frozen=True)
class Expected:
    words: Ints
    codes: Ints  # [frame, band], of the whole hops
    lines: list[Line]
    seconds: list[float]  # of sound, when each line's window is complete


def expected_of(
    design: ListenerDesign, model: FloatModel, network: Network, sound: Floats
) -> Expected:
    """The lines are those of `listen --microphone`."""
    frontend, judging, rows = design.frontend, design.judging, design.form.shape[0]
    words = microphone_words(frontend, sound)
    levels, _ = HearingModel(frontend, design.lead_frames, 1).hear(words)
    codes = design.form.encode(decibels_of(frontend, levels[: len(levels) // rows * rows]))

    hop = judging.every * rows * frontend.hop / frontend.rate
    follower = Follower(structs.replace(model, frontend=frontend), network, hop)
    alarm = Alarm(Rule(judging.margin, judging.rise, judging.limit // judging.rise))
    lines, seconds, heartbeat = [], [], False
    for each in judge(follower, FabricWindows(frontend, hop).feed(sound), alarm):
        is_fault = each.verdict == Verdict.FAULT
        heartbeat ^= not is_fault
        text = line_of(each.state, _finding(design, each), each.lead or 0)
        lines.append(Line(text, each.state == State.ALARM, is_fault, heartbeat))
        seconds.append(each.position + frontend.window / 2 / frontend.rate)
    return Expected(words, codes, lines, seconds)


def _finding(design: ListenerDesign, judged: Judged) -> Finding:
    if judged.verdict != Verdict.FAULT:
        return Finding.FIRE if judged.verdict == Verdict.FIRE else Finding.NO_FIRE
    lacks_band = monitor_plan(design.frontend).band_fault
    causes = {
        DEAD: Finding.DEAD,
        STEADY: Finding.STEADY,
        OVERDRIVEN: Finding.OVERDRIVEN,
        lacks_band: Finding.LACKS_BAND,
    }
    return causes.get(judged.fault, Finding.FLAGGED)


def bench_job(design: ListenerDesign, expected: Expected) -> ListenerJob:
    return ListenerJob(
        ignored_words=design.ignored_words,
        divider=design.divider,
        baud_divider=design.baud_divider,
        answer_cycles=answer_cycles(design),
        probe=packet_probe(design.form),
        words=expected.words.tolist(),
        codes=expected.codes.tolist(),
        lines=expected.lines,
    )


def differences(design: ListenerDesign, expected: Expected, heard: ListenerRun) -> Iterator[str]:
    """The microphone's noise after a scene may add codes and lines, which do not count."""
    codes, frontend = heard.codes[: len(expected.codes)], design.frontend
    if codes.shape != expected.codes.shape:
        yield f"the front end gave {len(codes)} frames, not {len(expected.codes)}"
    else:
        for frame, band in np.argwhere(codes != expected.codes).tolist():
            wanted, got = expected.codes[frame, band], codes[frame, band]
            yield f"frame {frame - design.lead_frames}, band {band}: expected {wanted}, got {got}"
    if len(heard.lines) < len(expected.lines):
        yield f"{len(heard.lines)} lines came, not {len(expected.lines)}"
    patience = answer_cycles(design) / design.frame_cycles * frontend.hop / frontend.rate
    pairs = zip(expected.lines, expected.seconds, heard.lines, heard.seconds, strict=False)
    for line, due, found, came in pairs:
        if found != line:
            yield f"at {due:.2f} s: expected {line}, got {found}"
        elif not due <= came <= due + patience:
            yield f"the line for {due:.2f} s came at {came:.2f} s"
    faults = [True, *(line.fault for line in heard.lines)]
    if heard.fault_changes != sum(a != b for a, b in pairwise(faults)):
        yield "the fault pin changed without a line"


def play(
    design: ListenerDesign,
    model: FloatModel,
    network: Network,
    simulator: ListenerSimulator,
    scenes: Sequence[PlayedSound],
    jobs: int | None = None,
) -> list[SceneResult]:
    def result(scene: PlayedSound, expected: Expected) -> SceneResult:
        try:
            heard = simulator.run(expected.words)
            wrong = list(differences(design, expected, heard))
            timed = list(zip(heard.lines, heard.seconds, strict=True))[: len(expected.lines)]
        except BrokenCore as error:
            wrong, timed = [str(error)], []
        return {
            "scene": scene.name,
            "seconds": len(scene.sound) / design.frontend.rate,
            "codes": expected.codes.size,
            "windows": len(expected.lines),
            "alarm_at": next((seconds for line, seconds in timed if line.alarm), None),
            "fault_at": next((seconds for line, seconds in timed if line.fault), None),
            "mismatches": len(wrong),
            "first_mismatch": next(iter(wrong), None),
        }

    seconds = sum(len(scene.sound) for scene in scenes) / design.frontend.rate
    log.info("Playing %.0f s of sound to the microphone's pins, a clock cycle at a time", seconds)
    expectations = [expected_of(design, model, network, scene.sound) for scene in scenes]
    with ThreadPoolExecutor(jobs) as pool:
        return list(pool.map(result, scenes, expectations))


def recorded_scenes(design: ListenerDesign, files: Sequence[Path]) -> list[PlayedSound]:
    rate, scenes = design.frontend.rate, []
    for path in files:
        sound = _joined([Recording(str(path), path)], rate, LONGEST_SECONDS * rate + 1)
        if not _window_samples(design) <= len(sound) <= LONGEST_SECONDS * rate:
            shortest = _window_samples(design) / rate
            raise InputError(
                f"{path}: --play takes {shortest:.2f} to {LONGEST_SECONDS} s of sound."
            )
        scenes.append(PlayedSound(str(path), sound))
    return scenes


def usual_scenes(
    design: ListenerDesign, model: FloatModel, data: Path | None, split: str | None
) -> list[PlayedSound]:
    """Fire, for as long as a sure one takes to alarm, and a microphone that sticks in other sound.

    They are synthetic where DATA has too little sound.
    """
    frontend, judging = design.frontend, design.judging
    between = judging.every * design.form.shape[0] * frontend.hop
    window = _window_samples(design)
    recordings = find_part(frontend, data, split).recordings if data else []
    sounds = [each for each in recordings if each.features is None]

    def scene(is_fire: bool, length: int) -> PlayedSound:
        chosen = [each for each in sounds if (each.label == model.alarm) == is_fire]
        if len(sound := _joined(chosen, frontend.rate, length)) == length:
            return PlayedSound(f"sound from {chosen[0].name} on", sound)
        make = synthetic.crackle if is_fire else synthetic.near_miss
        sound = make(np.random.default_rng(0), length, frontend.rate) * 10 ** (max(LEVEL_DB) / 20)
        return PlayedSound(f"synthetic {'crackle' if is_fire else 'near miss'}", sound)

    other = scene(False, window)
    stuck = np.full(round(rules.DEAD_SECONDS * frontend.rate) + between + frontend.window, 0.01)
    return [
        scene(True, window + judging.limit // judging.rise * between),
        PlayedSound(f"{other.name}, then a stuck microphone", np.concatenate([other.sound, stuck])),
    ]


def _window_samples(design: ListenerDesign) -> int:
    frontend = design.frontend
    return (frontend.frames - 1) * frontend.hop + frontend.window // 2


def _joined(recordings: Sequence[Recording], rate: int, most: int) -> Floats:
    blocks, length = [np.zeros(0, np.float32)], 0
    for block in (each for recording in recordings for each in recording.blocks(rate)):
        blocks.append(block[: most - length])
        length += len(blocks[-1])
        if length == most:
            break
    return np.concatenate(blocks)
