"""The listener in the fabric, against librosa, the firmware's checks and `listen`."""

from dataclasses import replace

import numpy as np
import pytest
import soundfile
import soxr
from detectors import build_design, small_listener
from msgspec import structs

from pyrospike.boards.catalog import load_board
from pyrospike.commands.build import plan_core
from pyrospike.commands.microphone import check_microphone
from pyrospike.commands.scenes import PlayedSound, differences, expected_of, play, usual_scenes
from pyrospike.common.errors import InputError
from pyrospike.data.audio import monitor, synthetic
from pyrospike.data.audio.fixed_mel import FixedMel, clip_features
from pyrospike.data.audio.mel import log_mel
from pyrospike.data.audio.spec import DEAD, OVERDRIVEN, STEADY, MelFrontEnd
from pyrospike.detection.fabric import listener_design
from pyrospike.detection.fabric_windows import FabricWindows
from pyrospike.detection.sound import SoundWindows
from pyrospike.graph.hops import in_hops
from pyrospike.hw.emit import to_verilog
from pyrospike.hw.microphone.top import device_verilog
from pyrospike.sim.faulty_input import garbled, loose_wire
from pyrospike.sim.listening import ListenerSimulator

RATE, STEP = 16_000, 0.4
SMALL = MelFrontEnd(clip_samples=16 * 320, bands=14, window=512)
CLOCK_MHZ = 4.096


def fixed(frontend, gain_db=24):
    return FixedMel(**structs.asdict(frontend), gain_db=gain_db, code_step=STEP, code_offset=-100.0)


def crackle(seconds, level=0.02):
    return level * synthetic.crackle(np.random.default_rng(1), int(seconds * RATE), RATE)


def hiss(seconds, level):
    return level * np.random.default_rng(2).standard_normal(int(seconds * RATE)).astype(np.float32)


def at_8_khz(sound):
    return soxr.resample(soxr.resample(sound, RATE, 8000), 8000, RATE)


@pytest.mark.parametrize("level", [0.002, 0.05])
@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"window": 256, "hop": 256, "bands": 80, "htk": True, "equal_area": False},
        {"window": 4096, "floor_db": -60.0, "floor_added": True},
        {"window": 512, "taper": 400, "hop": 160, "low_hz": 50.0, "high_hz": 7000.0},
    ],
)
@pytest.mark.filterwarnings("ignore:Empty filters")
def test_the_front_end_is_within_a_code_of_librosa(changes, level):
    frontend, sound = MelFrontEnd(**changes), crackle(1, level).clip(-1, 1)
    difference = np.abs(clip_features(fixed(frontend), sound) - log_mel(frontend, sound))
    assert np.mean(difference < STEP) > 0.995


@pytest.mark.parametrize(
    ("sound", "cause"),
    [
        (lambda: crackle(12), ""),
        (lambda: np.concatenate([crackle(6), np.zeros(RATE), crackle(7)]), DEAD),
        (lambda: np.concatenate([crackle(6), loose_wire(RATE), crackle(7)]), DEAD),
        (lambda: np.concatenate([crackle(6), hiss(3, 1e-4) + 0.1, crackle(7)]), DEAD),
        (lambda: np.concatenate([crackle(6), garbled(3 * RATE), crackle(7)]), OVERDRIVEN),
        (lambda: np.concatenate([crackle(3), hiss(60, 3e-3), crackle(3)]), STEADY),
        (lambda: np.concatenate([crackle(6), at_8_khz(crackle(30))]), "the sound lacks the band"),
    ],
    ids=["sound", "silent", "loose", "faint", "garbled", "steady", "narrow"],
)
def test_the_checks_find_what_the_firmwares_do(sound, cause):
    sound, frontend = sound().astype(np.float32), MelFrontEnd()
    ours, theirs = (
        [(each.position, each.fault or each.doubt) for each in windows.feed(sound)]
        for windows in (FabricWindows(fixed(frontend), 0.48), SoundWindows(frontend, 0.48))
    )
    assert ours == theirs
    assert {found[: len(cause) or None] for _, found in ours} == {"", cause}


@pytest.mark.parametrize(
    ("changes", "clock_mhz", "gain_db", "message"),
    [
        ({"window": 400}, 25, 24, "power of two"),
        ({"rate": 22_050}, 25, 24, "microphone runs at"),
        ({}, 3, 24, "needs a clock of"),
        ({}, 9.7, 24, "near to a multiple"),
        ({}, 25, 20, "multiple of 6"),
    ],
)
def test_what_it_cannot_do_is_refused(changes, clock_mhz, gain_db, message):
    model = small_listener(structs.replace(SMALL, **changes))
    fabric = load_board("pynq-z2").fabric
    with pytest.raises(InputError, match=message):
        listener_design(model.trained, in_hops(model.integer), fabric, clock_mhz, gain_db)


@pytest.fixture(scope="module")
def hasty():
    """A listener that alarms after two windows, and calls a second of hiss steady."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(monitor, "STEADY_SECONDS", 1)
        model, board = small_listener(SMALL), load_board("pynq-z2", CLOCK_MHZ)
        plan = plan_core(model, "model", board, "small", stream=True).chosen
        design = listener_design(model.trained, plan.network, board.fabric, CLOCK_MHZ, gain_db=18)
        design = replace(design, judging=replace(design.judging, margin=9, limit=2))
        core = plan.build()
        board = load_board("icebreaker")  # for its button, which is low when pressed
        files = to_verilog(dict(core.modules("hasty_core")))
        files |= device_verilog(design, core.signature, board, "hasty")
        verilog = {name: text.encode() for name, text in files.items()}
        simulator = ListenerSimulator(design, verilog, "hasty_top", board)
        yield design, model.trained, plan.network, simulator


def test_the_verilog_alarms_and_faults_as_listen_does(hasty):
    design, trained, network, simulator = hasty
    loud = crackle(0.5, 3)  # clipped
    sound = np.concatenate([loud, hiss(1.5, 3e-3), loose_wire(RATE * 8 // 10)]).astype(np.float32)
    expected = expected_of(design, trained, network, sound)
    texts = " ".join(line.text for line in expected.lines)
    assert all(each in texts for each in ("unsure,fire", "alarm,fire", "steady", "dead"))
    heard = simulator.run(expected.words)
    assert not list(differences(design, expected, heard))

    heard.codes[7, 3] += 1
    heard.lines[1] = heard.lines[1]._replace(alarm=False)
    assert len(list(differences(design, expected, heard))) == 2


def test_a_missing_microphone_never_lowers_the_fault_pin(hasty):
    (found,) = play(*hasty, [PlayedSound("nothing", np.zeros(RATE * 4 // 10, np.float32))])
    assert found["mismatches"] == 0 and found["fault_at"] < 0.4 and found["alarm_at"] is None


def test_verify_plays_a_recording_and_runs_the_listener_under_cocotb(tmp_path):
    design = build_design(small_listener(SMALL), tmp_path, microphone="i2s", clock_mhz=CLOCK_MHZ)
    soundfile.write(recording := tmp_path / "fire.wav", crackle(0.35), RATE)
    found = check_microphone(design, None, None, None, [recording], cocotb=None, jobs=1)
    (scene,) = found["scenes"]
    assert (scene["windows"], scene["mismatches"]) == (1, 0)
    assert [each["failure"] for each in found["cocotb"]] == [None, None]
    assert found["against_librosa"]["codes_within_one"] == 1


def test_the_usual_scenes_reach_an_alarm_and_a_dead_microphone(hasty):
    design, trained, network, _ = hasty
    fire, stuck = (
        expected_of(design, trained, network, each.sound).lines
        for each in usual_scenes(design, trained, None, None)
    )
    assert fire[-1].alarm and not stuck[0].fault and "dead" in stuck[-1].text
