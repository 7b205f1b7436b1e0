import io
import json
import logging
import os
import signal
import subprocess
import sys
import threading
import tracemalloc
from itertools import groupby

import numpy as np
import pytest
import soundfile
import soxr
from detectors import FRONTEND, changing_sound, sensor_lines
from sounds import crackle, noise, save

import pyrospike
from pyrospike.cli.main import main
from pyrospike.commands.listen import judge
from pyrospike.data.audio import decoder
from pyrospike.data.audio.spec import (
    CUT_OFF,
    MORE_FOLLOWS,
    OVERDRIVEN,
    SIZE_LIMIT,
    STEADY,
    MelFrontEnd,
)
from pyrospike.detection.alarm import Alarm, rule_of
from pyrospike.detection.follower import Follower
from pyrospike.detection.rows import row_windows
from pyrospike.detection.rules import HOP_SECONDS, State, Verdict
from pyrospike.detection.sound import sound_windows
from pyrospike.detection.window import Watch
from pyrospike.report import timeline
from pyrospike.sim.system import SystemSimulator


def heard(design, stream, self_clearing=False, **rule):
    alarm = Alarm(rule_of(design.trained, **rule), self_clearing)
    follower = Follower(design.trained, design.network, rule.get("hop", HOP_SECONDS))
    return list(judge(follower, stream, alarm))


def assert_same(lines, judged):
    def facts(windows):
        return [(round(w.position, 2), w.verdict, w.state, w.scores, w.fault) for w in windows]

    assert facts(lines) == facts(judged)
    assert [w.level for w in lines] == pytest.approx(
        [w.level for w in judged], abs=0.06, nan_ok=True
    )


@pytest.mark.parametrize("self_clearing", [False, True])
def test_it_agrees_with_the_detector_on_sound(audio_design, self_clearing, tmp_path):
    pcm = changing_sound(20)[:-777]
    pcm[100_000:120_000] = 900 + np.arange(20_000) % 3  # a dead microphone's offset and noise
    soundfile.write(path := tmp_path / "sound.wav", pcm, 16_000)
    options = ["--hop", "0.13", "--confirm", "0.3"]
    if self_clearing:
        options.append("--self-clearing")
    lines = SystemSimulator(audio_design).detect(path, *options)
    stream = sound_windows(FRONTEND, str(path), 0.13, 16_000)
    assert_same(lines, heard(audio_design, stream, self_clearing, hop=0.13, confirm=0.3))
    states = [line.state for line in lines]
    afterwards = set(states[states.index("alarm") :])
    assert afterwards == (set(State) if self_clearing else {State.ALARM})
    dead = [line.position for line in lines if "microphone" in line.fault]
    assert (dead[0], dead[-1]) == pytest.approx((6.25 + 0.5, 7.5 + 0.32), abs=0.14)


@pytest.mark.parametrize("rate", [16_000, 48_000])
def test_faint_noise_is_a_dead_microphone_here_and_in_the_detector(audio_design, rate, tmp_path):
    hiss = np.random.default_rng(0).standard_normal(rate)
    faint, quiet = (np.rint(steps * hiss - 300).astype("<i2") for steps in (4, 15))
    np.concatenate([changing_sound(1, rate=rate), faint, quiet]).tofile(path := tmp_path / "a.raw")
    lines = SystemSimulator(audio_design).detect(path, "--hop", "0.1", "--rate", str(rate))
    judged = heard(audio_design, sound_windows(FRONTEND, str(path), 0.1, rate), hop=0.1)
    for windows in lines, judged:
        dead = [window.position for window in windows if "microphone" in window.fault]
        assert dead == pytest.approx(np.arange(1.42, 2.33, 0.1))


@pytest.mark.parametrize(
    "spoil",
    [np.ndarray.byteswap, lambda pcm: (1000.0 * pcm).clip(-32768, 32767).astype("<i2")],
    ids=["bytes swapped", "clipped"],
)
def test_overdriven_sound_is_never_no_fire_but_may_be_fire(audio_design, spoil, tmp_path):
    spoil(np.rint(32768 * noise(2)).astype("<i2")).tofile(path := tmp_path / "a.raw")
    simulator = SystemSimulator(audio_design)
    for margin, expected in (-100, (Verdict.FAULT, OVERDRIVEN)), (100, (Verdict.FIRE, "")):
        lines = simulator.detect(path, "--rate", "16000", "--margin", str(margin))
        stream = sound_windows(FRONTEND, str(path), HOP_SECONDS, 16_000)
        assert_same(lines, heard(audio_design, stream, margin=margin))
        assert {(line.verdict, line.fault) for line in lines} == {expected}


def test_it_agrees_with_the_detector_on_a_missing_band_and_steady_noise(audio_design, tmp_path):
    simulator = SystemSimulator(audio_design)
    narrow = soxr.resample(crackle(4, rate=8000), 8000, 16_000)
    failing = np.r_[narrow, crackle(6), noise(58)]
    for sound, margin in (failing, -100), (np.r_[crackle(1), noise(4)], -100), (narrow, 100):
        path = save(tmp_path / "sound.wav", sound)
        lines = simulator.detect(path, "--hop", "1", "--margin", str(margin))
        stream = sound_windows(FRONTEND, str(path), 1)
        assert_same(lines, heard(audio_design, stream, hop=1, margin=margin))
        causes = [cause[:19] for cause, _ in groupby(line.fault for line in lines)]
        if sound is failing:
            assert causes == ["", "the sound lacks the", "", STEADY[:19]]
        else:  # a fire that is heard counts, even without the band
            assert causes == (["", STEADY[:19]] if margin < 0 else [""])


def test_it_agrees_with_the_detector_on_cut_and_joined_files(audio_design, tmp_path):
    whole = encoded(changing_sound(2))
    for content, cause in (whole[:-3000], CUT_OFF), (whole + whole, MORE_FOLLOWS):
        (path := tmp_path / "sound.wav").write_bytes(content)
        lines = SystemSimulator(audio_design).detect(path)
        stream = sound_windows(FRONTEND, str(path), HOP_SECONDS)
        assert_same(lines, heard(audio_design, stream))
        assert lines[-1].fault == cause


def test_real_quiet_scenes_are_no_dead_microphone(data):
    for name in (
        "audio/train/nofire/birds-bird_clark_s_nutcracker",
        "audio/train/nofire/birds-bird_common_loon",
        "audio/train/nofire/birds-warbling_vireo",
        "audio-long/val/fire/fire-amether_189237_1",
    ):
        windows = sound_windows(MelFrontEnd(), f"{data}/{name}.ogg", 0.5, 16_000)
        assert {window.fault for window in windows} == {""}


@pytest.mark.parametrize("source", ["audio", "sensor"])
def test_a_pipe_that_stalls_is_a_fault_at_once(source, request, tmp_path, monkeypatch):
    design = request.getfixturevalue(f"{source}_design")
    if source == "audio":
        before = after = changing_sound(1).tobytes()
    else:
        header, *rows = (f"{line}\n".encode() for line in sensor_lines(design.trained.frontend, 9))
        before, after = header + b"".join(rows), b"".join(rows)
    os.mkfifo(pipe := tmp_path / "pipe")
    seen, reported = [], threading.Event()

    def add(self, judged, add=timeline.Timeline.add):
        seen.append(judged)
        if "no input is arriving" in judged.fault and judged.position:
            reported.set()
        return add(self, judged)

    def record():
        with pipe.open("wb", buffering=0) as file:
            file.write(before)
            reported.wait(60)
            file.write(after)

    monkeypatch.setattr(timeline.Timeline, "add", add)
    (recorder := threading.Thread(target=record)).start()
    options = {"hop": 0.1, "confirm": 0, "margin": -(1 << 30), "patience": 0.05, "rate": 16_000}
    model = design.folder / "model.safetensors"
    summary = pyrospike.listen(model, pipe, output=tmp_path / "plot.png", **options)
    recorder.join()
    assert [span["state"] for span in summary["spans"]][-3:] == ["clear", "fault", "clear"]
    assert "no input is arriving" in summary["spans"][-2]["fault"]
    if source == "audio":
        assert {each.state for each in seen if 1 < each.position < 1.2} == {State.FAULT}


def test_it_agrees_with_the_detector_on_rows(sensor_design, tmp_path):
    frontend = sensor_design.trained.frontend
    header, *rows = sensor_lines(frontend, 40)
    cells = rows[0].split(",")
    bad = [",".join([*cells[:3], cell, *cells[4:]]) for cell in ("", "nan", "0x10", "1 2", "1e99")]
    bad += [rows[0].rsplit(",", 1)[0], rows[0] + ",1", rows[0] + " " * 70_000, rows[0][:-1] + "\0"]
    text = ["A title", header, *rows[:20], *bad, "", header, *[rows[1]] * 5, *rows[20:]]
    (path := tmp_path / "rows.csv").write_text("\r\n".join(text))
    lines = SystemSimulator(sensor_design).detect(path, "--frozen", "4", "--confirm", "1")
    stream = row_windows(frontend, str(path), 4)
    assert_same(lines, heard(sensor_design, stream, confirm=1))
    assert [line.position for line in lines if line.fault] == [*range(23, 32), 37, 38]


def test_joined_logs_and_spreadsheet_errors_here_and_in_the_detector(sensor_design, tmp_path):
    frontend = sensor_design.trained.frontend
    table = [line.split(",")[1:] for line in sensor_lines(frontend, 3)]
    turned = [cells[::-1] for cells in table]
    rows = [*table, *turned, ["#N/A", *turned[1][1:]], ["#Note", "a comment"]]
    (path := tmp_path / "rows.csv").write_text("\n".join(map(",".join, rows)))
    lines = SystemSimulator(sensor_design).detect(path)
    assert_same(lines, heard(sensor_design, row_windows(frontend, str(path), 0)))
    assert [line.scores for line in lines[3:6]] == [line.scores for line in lines[:3]]
    assert [line.position for line in lines if line.fault] == [9] == [lines[-1].position]


def test_blank_rows_are_no_sign_of_life(sensor_design, tmp_path):
    frontend = sensor_design.trained.frontend
    # Each blank row comes well within the patience, and after the last the pipe ends.
    script = 'echo "$0"; for row in $(seq 100); do echo ,,,; sleep 0.02; done'
    logger = ["sh", "-c", script, "\n".join(sensor_lines(frontend, 1))]
    stalls = []
    with subprocess.Popen(logger, stdout=subprocess.PIPE) as piped:
        name = f"/dev/fd/{piped.stdout.fileno()}"
        assert len(list(row_windows(frontend, name, 0, Watch(0.5, stalls.append)))) == 1
    detector = [SystemSimulator(sensor_design).program, "detector", "--patience", "0.5"]
    with subprocess.Popen(logger, stdout=subprocess.PIPE) as piped:
        shown = subprocess.run(detector, stdin=piped.stdout, capture_output=True).stdout
    assert stalls and b"no input is arriving" in shown


def test_a_real_fire_raises_the_alarm_and_birds_do_not(data, tmp_path):
    found = {}
    for name in "fire/fire-moxobna_145774", "nofire/birds-bird_savannah_sparrow":
        sound, rate = soundfile.read(data / f"audio-long/val/{name}.ogg", frames=16_000 * 12)
        soundfile.write(tmp_path / "sound.flac", sound, rate)
        summary = pyrospike.listen("csnn", tmp_path / "sound.flac", output=tmp_path / "plot.png")
        found[name.split("/")[0]] = summary["windows"], summary["state"]
    assert found == {"fire": (16, "alarm"), "nofire": (16, "clear")}


@pytest.fixture
def run(audio_design, tmp_path, monkeypatch, capsys):
    for name in "handlers", "propagate":  # the command line sets these for good
        monkeypatch.setattr(log := logging.getLogger("pyrospike"), name, getattr(log, name))

    def listen(content, *words):
        (tmp_path / "input").write_bytes(content)
        model, plot = audio_design.folder / "model.safetensors", tmp_path / "plot.png"
        with (tmp_path / "input").open() as standard_input:
            monkeypatch.setattr(sys, "stdin", standard_input)
            status = main(["listen", str(model), "-o", str(plot), "--json", *map(str, words)])
        out, err = capsys.readouterr()
        return (status, err) if status == 2 else json.loads(out) | {"status": status}

    return listen


def encoded(pcm, rate=16_000, form="WAV"):
    soundfile.write(content := io.BytesIO(), pcm, rate, format=form)
    return content.getvalue()


def as_from_arecord(wav):
    return b"RIFF\x24\0\0\x80" + wav[8:40] + b"\0\0\0\x80" + wav[44:]


def test_it_exits_as_the_detector_does_and_a_cut_off_file_keeps_its_alarm(run, tmp_path):
    whole = encoded(changing_sound(2))
    quiet, loud = (["-", "--confirm", 0, "--margin", margin] for margin in (-100, 100))
    assert [run(whole, *words)["status"] for words in (quiet, loud)] == [0, 1]
    (tmp_path / "plot.png").unlink()
    for words, outcome in (quiet, (3, "fault")), (loud, (1, "alarm")):
        found = run(whole[:-3000], *words)
        assert (found["status"], found["state"]) == outcome
        assert found["faults"] == [{"from": 1.9, "to": 1.9, "cause": CUT_OFF, "windows": 1}]
    assert (tmp_path / "plot.png").exists()


def test_sound_after_damage_is_heard_and_the_end_is_a_fault(tmp_path):
    content = bytearray(save(path := tmp_path / "a.flac", changing_sound(6)).read_bytes())
    content[30_000:30_100] = bytes(100)
    path.write_bytes(content)
    causes = groupby(window.fault for window in sound_windows(FRONTEND, str(path), 0.1))
    assert [cause for cause, _ in causes][:4] == ["", decoder.HOLE, "", decoder.HOLE]


def test_a_recorder_that_stops_at_the_size_limit_is_a_fault(run, monkeypatch):
    wav = as_from_arecord(encoded(changing_sound(2)))
    # It stands in for 18 hours of sound.
    monkeypatch.setattr(decoder.Container, "finish", lambda _: 44 + (1 << 31))
    assert run(wav, "-")["faults"][-1]["cause"] == SIZE_LIMIT


def test_a_live_alarm_shows_faults_and_a_signal_resets_it(audio_design, tmp_path):
    model, plot = audio_design.folder / "model.safetensors", tmp_path / "plot.png"
    # A shell's background job inherits a SIGINT that is ignored.
    program = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler); "
    program += "import sys; from pyrospike.cli.main import main; sys.exit(main())"
    options = "--margin", "100", "--confirm", "0", "--patience", "0.1"
    words = "listen", model, "-", "-o", plot, *options
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([sys.executable, "-c", program, *words], bufsize=0, **pipes) as process:
        process.stdin.write(as_from_arecord(encoded(changing_sound(3))))
        (watchdog := threading.Timer(40, process.kill)).start()
        assert any(b"alarm no input is arriving" in line for line in process.stderr)
        process.send_signal(signal.SIGUSR1)
        assert b"fault no input is arriving" in process.stderr.readline()
        process.send_signal(signal.SIGINT)
        assert process.wait() == 1 and plot.exists()
        watchdog.cancel()


@pytest.mark.parametrize("rate", [16_000, 48_000])
def test_a_pipe_gives_what_the_file_gives(run, rate, tmp_path):
    pcm = changing_sound(6, rate=rate)
    (tmp_path / "sound.wav").write_bytes(wav := encoded(pcm, rate))
    endless = as_from_arecord(wav)
    expected = run(b"", tmp_path / "sound.wav")
    assert expected["windows"] == 13 == sum(span["windows"] for span in expected["spans"])
    assert run(endless, "-") == run(pcm.tobytes(), "-", "--rate", rate) == expected
    assert (tmp_path / "plot.png").read_bytes().startswith(b"\x89PNG")


def test_silence_and_overload_are_faults(run, tmp_path):
    assert run(bytes(64_000), "-", "--rate", 16_000, "--hop", 1)["state"] == "fault"
    soundfile.write(tmp_path / "loud.wav", changing_sound(2) * 9.0, 16_000, subtype="FLOAT")
    assert "beyond full scale" in run(b"", tmp_path / "loud.wav")["spans"][0]["fault"]


@pytest.mark.parametrize(
    ("content", "words", "message"),
    [
        (b"", ["-"], "standard input: not a whole audio file"),
        (bytes(100), ["-", "--rate", 16_000], "standard input: too short"),
        (changing_sound(2).tobytes(), ["-"], "if you give their --rate"),
        (np.float32(crackle(2)).tobytes(), ["-"], "if you give their --rate"),
        (encoded(changing_sound(1))[:1000], ["-"], "cut off"),
        (b"RIFF", ["-"], "standard input: not a whole audio file"),
        (b"", ["missing.raw"], "missing.raw: No such file"),
        (bytes(100), ["-", "--rate", 0], "0 Hz is no rate"),
        (b"", ["-", "--confirm", "nan"], "--confirm must be 0 to 3600"),
        (b"", ["-", "--hop", "nan"], "--hop must be above 0"),
        (b"", ["-", "--patience", 0], "--patience must be 0.01 to 86400"),
        (b"", ["-", "-o", "plot.wav"], "cannot hold a plot"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input(run, content, words, message, tmp_path):
    status, error = run(content, *words)
    assert status == 2 and message in error
    assert not (tmp_path / "plot.png").exists()


def test_memory_does_not_grow_with_the_recording(tmp_path):
    def peak(seconds):
        np.tile(changing_sound(2), seconds // 2).tofile(path := tmp_path / "sound.raw")
        tracemalloc.start()
        assert sum(1 for _ in sound_windows(FRONTEND, str(path), 0.5, 16_000)) > seconds
        size = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return size

    assert peak(10) * 1.2 > peak(100)


def test_a_long_timeline_is_bounded_and_keeps_its_one_alarm(tmp_path):
    course = timeline.Timeline("row", "level")
    for at in range(10_000):
        state = State.ALARM if at == 7001 else (State.CLEAR, State.UNSURE)[at % 2]
        course.add(timeline.Judged(at, 0, Verdict.NO_FIRE, state, [], ""))
    assert (len(course.spans), course.spans_not_listed, course.alarms) == (1000, 9000, 1)
    assert course.spans[-1].to == 9999
    assert [end for end, state in course.states() if state == State.ALARM] == [7007]
