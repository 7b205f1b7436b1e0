"""False alarms and detected fires, on synthetic sound and a network whose decisions vary."""

import numpy as np
import pytest
import soundfile
from detectors import changing_sound, small_listener

import pyrospike
from pyrospike.cli.main import main
from pyrospike.commands.alarms import Heard, hear
from pyrospike.commands.models import open_model
from pyrospike.common.errors import InputError
from pyrospike.data.audio.spec import MelFrontEnd
from pyrospike.detection.alarm import Rule
from pyrospike.modelfile import save_model

TIMING = {"hop": 0.1, "confirm": 0.2}


@pytest.fixture(autouse=True)
def plots_go_elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder, model = tmp_path_factory.mktemp("site"), small_listener()
    save_model(model, folder / "model")
    other = next(name for name in model.trained.classes if name != model.trained.alarm)
    names = f"val/{model.trained.alarm}/a", f"val/{other}/b", f"test/{other}/c", f"val/{other}/d"
    for seed, (name, length) in enumerate(zip(names, (None, None, None, 6000), strict=True)):
        (path := folder / "data" / f"{name}.wav").parent.mkdir(parents=True, exist_ok=True)
        soundfile.write(path, changing_sound(12, seed)[:length], 16_000)
    return folder


def test_every_margin_gives_what_listen_gives(site, tmp_path):
    found = pyrospike.alarms(site / "model", site / "data", split="val", **TIMING)
    assert found["margin"] == 0 and "d.wav: too short" in found["data"]
    assert found["minutes_without_fire"] == pytest.approx(0.2)
    assert len({row["false_alarms"] for row in found["margins"]}) > 2
    for row in found["margins"][::2]:
        fire, other = (
            pyrospike.listen(
                site / "model",
                file,
                output=tmp_path / "a.svg",
                margin=row["margin"],
                self_clearing=True,
                **TIMING,
            )
            for name in "ab"
            for file in site.glob(f"data/val/*/{name}.wav")
        )
        starts = [span["from"] for span in fire["spans"] if span["state"] == "alarm"]
        assert row["false_alarms"] == other["alarms"]
        assert row["scenes_with_alarm"] == min(other["alarms"], 1)
        assert row["median_seconds_to_alarm"] == min(starts, default=None)


def test_the_margin_is_chosen_on_val_and_an_endless_alarm_does_not_pass(site):
    found = pyrospike.alarms(site / "model", site / "data", per_hour=301, **TIMING)
    rates = {row["margin"]: row["per_hour"] for row in found["margins"]}
    assert "/val" in found["data"] and rates[max(rates)] == pytest.approx(300)
    assert found["per_hour"] <= 301 < rates[found["margin"] + 1]
    assert found["per_hour_at_most"] >= 3 * 300 * 0.99


def test_it_plots_and_a_longer_wait_gives_fewer_false_alarms(site, tmp_path):
    for split in "val", "test":  # with a fire and without
        found = pyrospike.alarms(site / "model", site / "data", split=split, **TIMING)
        assert (tmp_path / found["plot"]).read_bytes().startswith(b"\x89PNG")
        at_once, *_, longest = found["confirms"]
        assert at_once["false_alarms"] > longest["false_alarms"] == 0


def test_an_alarm_counts_again_each_minute():
    night = Heard("night", [5.0 + at for at in range(600)], [-3] * 300 + [None] * 300, 304)
    assert [night.false_alarms(Rule(margin, 1, 1)) for margin in (2, 3)] == [0, 10]


def test_a_fault_is_no_listening(tmp_path):
    soundfile.write(path := tmp_path / "a.wav", np.pad(changing_sound(2), (0, 32_000)), 16_000)
    model = small_listener()
    assert hear(model.trained, model.integer, str(path), 0.1).seconds == pytest.approx(2.1, abs=0.1)


def test_bad_requests_are_refused(site, capsys):
    assert main(["alarms", str(site / "model"), str(site / "data"), "--per-hour", "-1"]) == 2
    assert "--per-hour" in capsys.readouterr().err
    with pytest.raises(InputError, match="no long recording without fire"):
        pyrospike.alarms(site / "model", site / "data", confirm=60)


def test_no_margin_is_chosen_that_only_a_scenes_end_keeps_from_an_alarm(site):
    slow = {"hop": 0.1, "confirm": 11}
    found = pyrospike.alarms(site / "model", site / "data", per_hour=0, **slow)
    quiet = [row["margin"] for row in found["margins"] if not row["false_alarms"]]
    assert min(quiet) < found["margin"] < max(quiet)


def test_it_counts_through_a_microphone(site, tmp_path):
    model = small_listener(MelFrontEnd(clip_samples=16 * 256, bands=14, window=256, hop=256))
    save_model(model, tmp_path / "model")
    rows = [
        pyrospike.alarms(tmp_path / "model", site / "data", confirm=0.2, **device)["margins"]
        for device in ({}, {"microphone": "i2s", "gain_db": 0})
    ]
    assert rows[0] != rows[1] and any(row["false_alarms"] for row in rows[1])


def test_a_hop_that_outlasts_the_sound_gives_its_first_and_last_windows(tmp_path):
    model, name = open_model("csnn"), str(tmp_path / "room.wav")
    soundfile.write(name, changing_sound(12), 16_000)
    usual, long = (hear(model.trained, model.integer, name, hop) for hop in (0.48, 3600))
    assert long.leads == [usual.leads[0], usual.leads[-1]]
