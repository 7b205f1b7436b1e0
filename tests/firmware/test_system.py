"""The compiled firmware, the DMA model and the Verilog together."""

import shutil
from collections import Counter
from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from detectors import SANITIZERS, build_design, changing_sound
from sounds import save

import pyrospike
from pyrospike.commands.system import check_system
from pyrospike.data.audio.monitor import monitor_plan
from pyrospike.data.audio.spec import DEAD, OVERDRIVEN, STEADY, MelFrontEnd
from pyrospike.data.sensors.spec import Experience, SensorFrontEnd
from pyrospike.detection import rules
from pyrospike.detection.readings import COLUMN_FAULTS, ReadingsJudge
from pyrospike.detection.sound import sound_windows
from pyrospike.sim.drills import drill_alarm
from pyrospike.sim.faulty_input import faulty_sound, readings_at_the_limits, readings_that_stop
from pyrospike.sim.streams import Rows, read_rows, to_pcm
from pyrospike.sim.system import FAULTS, START_FAULTS, SystemSimulator, fault_schedule


def assert_sound(found, windows):
    assert found["failures"] == []
    assert found["golden_vectors_equal"] == 8
    assert found["detector"] == {"windows": windows, "mismatches": 0, "first_mismatch": None}
    outcomes = [(each["reported"], each["recovered"]) for each in found["faults"]]
    assert outcomes == [(True, True)] * len(FAULTS) + [(True, None)] * len(START_FAULTS)


def test_real_recordings_through_the_bundled_csnn(data, tmp_path):
    found = check_system(build_design("csnn", tmp_path), data / "audio", None, 4)
    assert_sound(found, 4)
    assert found["front_end"]["data"].endswith("audio/test")


def test_real_rows_through_the_bundled_mlccnn(sensor_design, data):
    table = data / "sensors/smoke_detection_iot.csv"
    found = pyrospike.verify(sensor_design.folder, data=table, limit=50, system=True, cocotb=False)
    assert found["passed"]
    assert_sound(found["system"], 50)
    page = (sensor_design.folder / "report/report.html").read_text()
    assert "Decisions changed" in page and "lost result tlast" in page


def test_rows_with_a_failed_sensor_are_expected_to_fault(sensor_design, tmp_path):
    frontend = sensor_design.trained.frontend
    rows = read_rows(frontend, None, 40).inputs
    rows[:10, 2], rows[10:, 0] = -999, 68
    Rows(frontend, rows, "").write(tmp_path / "run.csv", range(40))
    assert_sound(check_system(sensor_design, tmp_path, None, None), 40)


def test_the_detector_reports_each_fault_and_goes_on_under_sanitizers(audio_design, tmp_path):
    save(tmp_path / "sound.wav", changing_sound(8))
    simulator = SystemSimulator(audio_design, f"-Wall -Wextra -Werror {SANITIZERS}")
    clean = simulator.detect(tmp_path / "sound.wav")
    struck = simulator.detect(tmp_path / "sound.wav", faults=fault_schedule(list(FAULTS)))
    for line, words in zip(struck[::2], FAULTS.values(), strict=False):
        assert (line.verdict, line.scores) == ("fault", []) and words in line.fault
        assert line.state in ("fault", "alarm")
    assert [line.scores for line in struck[1::2]] == [line.scores for line in clean[1::2]]
    assert len({tuple(line.scores) for line in clean}) > 2


def test_a_core_that_stays_broken_never_gives_no_fire(audio_design, tmp_path):
    save(tmp_path / "sound.wav", changing_sound(3))
    faults = "none no_answer" + " wrong_score" * 10
    lines = SystemSimulator(audio_design).detect(tmp_path / "sound.wav", faults=faults)
    assert {(line.verdict, line.state) for line in lines} == {("fault", "fault")}
    assert "self-test" in lines[-1].fault


def edited(design, folder, name, old, new):
    shutil.copytree(design.folder, folder, dirs_exist_ok=True)
    path = folder / "firmware" / name
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))
    return replace(design, folder=folder)


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("dma.c", "!pyro_port_flush()", "0"),
        ("dma.c", "!pyro_port_invalidate()", "0"),
        ("core.c", "set(PYRO_REG_CONTROL, PYRO_CONTROL_RESET_MASK);", ""),
        ("core.c", "return pyro_transport_reset();", "return PYRO_OK;"),
        ("core.c", "header != get(PYRO_REG_RESULT)", "0"),
        ("core.c", "holds(PYRO_MODEL_HASH)", "1"),
        ("dma.c", "PYRO_DMA_HALTED, 0,", "0, 0,"),
        ("registers.h", "PYRO_DMA_LENGTH_BITS 26", "PYRO_DMA_LENGTH_BITS 8"),
    ],
)
def test_a_driver_that_falls_into_a_trap_fails(audio_design, tmp_path, name, old, new):
    simulator = SystemSimulator(edited(audio_design, tmp_path, f"lib/{name}", old, new))
    outcomes = simulator.inject_faults()
    assert not all(each["reported"] and each["recovered"] is not False for each in outcomes)


@pytest.mark.parametrize(
    ("name", "old", "new", "failure"),
    [
        ("lib/mel.c", "4.342944819032518", "4.33", "the C front end differs"),
        ("programs/detector.c", "label ==", "label !=", "the detector differs"),
        ("lib/core.c", "sequence = 0;", "sequence = ", "make failed"),
        ("programs/detector.c", "int answered = 0,", 'int answered = !puts("here"),', "no window"),
    ],
)
def test_the_check_reads_the_c_in_the_folder(audio_design, tmp_path, name, old, new, failure):
    found = check_system(edited(audio_design, tmp_path, name, old, new), None, None, 2)
    assert failure in found["failures"][0]


@pytest.mark.parametrize(
    ("source", "name", "old", "new", "failure"),
    [
        (
            "sensor",
            "lib/detection.h",
            "    PYRO_STATE_ALARM, \\",
            "    PYRO_STATE_CLEAR, \\",
            "state",
        ),
        ("sensor", "lib/alarm.c", "excess >= 0", "excess > 0", "state"),
        ("sensor", "lib/detection.h", "FALL_PER_RISE 2", "FALL_PER_RISE 3", "state"),
        ("sensor", "lib/model.h", "MODEL_MARGIN (", "MODEL_MARGIN (-1 + ", "verdict"),
        ("sensor", "programs/detector.c", "status = PYRO_EXIT_ALARM", "status = 0", "exited with"),
        ("sensor", "lib/core.c", "decision_margin = margin", "decision_margin = 0", "at a tie"),
        ("sensor", "lib/scaling.c", "> limits->ceiling", ">= limits->ceiling", "on faulty input"),
        ("sensor", "lib/scaling.c", "<= feature->reach", "< feature->reach", "ends of the ranges"),
        ("sensor", "lib/readings.c", "changes > 1", "changes > 9", "not 'unsure'"),
        ("sensor", "lib/model.h", "DMA_BASE 0x4001", "DMA_BASE 0x4002", "DMA at 0x40020000"),
        ("audio", "lib/frontend.h", "FAINT_POWER ", "FAINT_POWER 0 * ", "on faulty input"),
        ("audio", "lib/frontend.h", "STUCK_SHARE ", "STUCK_SHARE 2 * ", "on faulty input"),
        ("audio", "lib/frontend.h", "LOUD_SHARE ", "LOUD_SHARE 2 * ", "on faulty input"),
    ],
)
def test_each_rule_is_checked_by_what_it_does(request, tmp_path, source, name, old, new, failure):
    """On one sample, which can raise no alarm by itself, and without the digests."""
    design = edited(request.getfixturevalue(f"{source}_design"), tmp_path, name, old, new)
    assert failure in check_system(design, None, None, 1)["failures"][-1]


def test_the_faulty_rows_hold_every_fault_of_every_column(sensor_design):
    scales = sensor_design.trained.frontend.scales[:3]
    seen = [Experience(s.centre, s.centre + 20, s.centre, True, (), (5, 2, 9)) for s in scales]
    frontend = SensorFrontEnd(("a", "b", "c"), scales, "", tuple(seen))
    ranges = ReadingsJudge(frontend, 0).judge(readings_at_the_limits(frontend))
    for name, cause in product("abc", ("SENTINEL", "RANGE")):
        assert f"{name} {COLUMN_FAULTS[cause]}" in ranges.faults.values()
    assert len(set(ranges.doubts.values())) == 3
    stops = Counter(ReadingsJudge(frontend).judge(readings_that_stop(frontend)).faults.values())
    assert min(stops[f"{name} {COLUMN_FAULTS['STUCK']}"] for name in "abc") >= 3
    assert stops[rules.FAULTS["FROZEN"]]


def test_the_faulty_sound_holds_every_fault(tmp_path):
    frontend, path = MelFrontEnd(), tmp_path / "sound.raw"
    to_pcm(faulty_sound(frontend)).tofile(path)
    windows = sound_windows(frontend, str(path), rules.HOP_SECONDS, frontend.rate)
    causes = {window.fault or window.doubt for window in windows}
    assert causes == {"", DEAD, OVERDRIVEN, STEADY, monitor_plan(frontend).band_fault}


def test_the_scripts_reach_every_entry_of_the_state_table(sensor_design, monkeypatch):
    reached, next_state = set(), rules.next_state
    monkeypatch.setattr(rules, "next_state", lambda *bits: reached.add(bits) or next_state(*bits))
    assert drill_alarm(SystemSimulator(sensor_design), sensor_design.trained)["mismatches"] == 0
    # A fault neither completes the evidence nor is calm, and no evidence is both full and none.
    assert reached == {
        (holds, was_alarm, fire, safe, fault)
        for holds, was_alarm, fire, safe, fault in product((False, True), repeat=5)
        if not (safe and (fire or fault)) and not (fire and fault and not was_alarm)
    }


def test_the_margin_reaches_the_core_but_not_the_self_test(audio_design, tmp_path):
    save(tmp_path / "sound.wav", changing_sound(3))
    simulator = SystemSimulator(audio_design)
    for margin, verdict in ("100", "fire"), ("-100", "no fire"):
        lines = simulator.detect(tmp_path / "sound.wav", "--margin", margin)
        assert {line.verdict for line in lines if np.any(line.scores)} == {verdict}
