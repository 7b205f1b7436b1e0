"""What `verify` adds for a design with a microphone."""

import logging
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from msgspec import structs

from pyrospike.commands.scenes import bench_job, expected_of, play, recorded_scenes, usual_scenes
from pyrospike.common.arrays import Floats
from pyrospike.data.audio import synthetic
from pyrospike.data.audio.dataset import find_part
from pyrospike.data.audio.fixed_mel import FixedMel, clip_features
from pyrospike.data.audio.mixtures import LEVEL_DB
from pyrospike.detection.fabric import listener_design
from pyrospike.frontends import front_end_of
from pyrospike.graph import integer
from pyrospike.hw.emit import top_module
from pyrospike.hw.manifest import Design
from pyrospike.hw.microphone.top import listener_module
from pyrospike.report.results import FrontEndComparison, MicrophoneFindings
from pyrospike.sim.listening import ListenerSimulator
from pyrospike.sim.regression import run_listener_bench

log = logging.getLogger(__name__)

BENCH_CYCLES = 5_000_000  # of sound under cocotb, unless the whole scene is asked for
SYNTHETIC_CLIPS = 4


def check_microphone(
    design: Design,
    data: Path | None,
    split: str | None,
    limit: int | None,
    files: Sequence[Path],
    cocotb: bool | None,
    jobs: int | None,
) -> MicrophoneFindings:
    """`files` are played in place of the usual scenes."""
    manifest, trained, network = design.manifest, design.trained, design.network
    assert manifest.microphone
    board, module = manifest.board, listener_module(manifest.prefix)
    gain_db = manifest.microphone.gain_db
    listener = listener_design(trained, network, board.fabric, board.clock_mhz, gain_db)
    scenes = recorded_scenes(listener, files) or usual_scenes(listener, trained, data, split)
    simulator = ListenerSimulator(listener, design.verilog(), top_module(manifest.prefix), board)
    findings: MicrophoneFindings = {
        "against_librosa": _against_librosa(design, listener.frontend, data, split, limit),
        "scenes": play(listener, trained, network, simulator, scenes, jobs),
        "cocotb": [],
    }
    if cocotb is not False:
        log.info("Running the listener under cocotb")
        sound, frontend = scenes[0].sound, listener.frontend
        frames = max(BENCH_CYCLES // listener.frame_cycles, listener.form.shape[0])
        if not cocotb:
            sound = sound[: frames * frontend.hop + frontend.window // 2]
        job = bench_job(listener, expected_of(listener, trained, network, sound))
        findings["cocotb"] = run_listener_bench(design, module, job)
    return findings


def _unclipped_crackle(fixed: FixedMel, rng: np.random.Generator) -> Floats:
    """The fabric clips what is too loud, and librosa does not."""
    sound = synthetic.crackle(rng, fixed.clip_samples, fixed.rate)
    gain: float = min(10 ** (max(LEVEL_DB) / 20), 1 / np.abs(sound).max())
    return gain * sound


def _against_librosa(
    design: Design, fixed: FixedMel, data: Path | None, split: str | None, limit: int | None
) -> FrontEndComparison:
    """The integer model of the front end, which the scenes hold the Verilog to."""
    trained, network = design.trained, design.network.whole
    if data and all(each.features is None for each in find_part(fixed, data, split).recordings):
        models = structs.replace(trained, frontend=fixed), trained
        read = [
            front_end_of(each).read_labelled(each, data, split).spread(limit) for each in models
        ]
        source, features = read[0].source, [each.x for each in read]
    else:
        rng = np.random.default_rng(0)
        sounds = [_unclipped_crackle(fixed, rng) for _ in range(SYNTHETIC_CLIPS)]
        source = "synthetic clips"
        features = [
            np.array([clip_features(frontend, sound) for sound in sounds])
            for frontend in (fixed, trained.mel)
        ]
    ours, theirs = (network.input.encode(each) for each in features)
    differences = np.abs(ours.astype(np.int32) - theirs)
    our_labels, their_labels = (integer.run(network, each).labels for each in (ours, theirs))
    return {
        "data": source,
        "samples": len(ours),
        "equal_codes": float(np.mean(differences == 0)),
        "codes_within_one": float(np.mean(differences <= 1)),
        "equal_decisions": float(np.mean(our_labels == their_labels)),
    }
