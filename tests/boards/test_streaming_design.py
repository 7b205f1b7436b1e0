"""What surrounds a streaming core, alone and beside a core with a DMA. Vivado is never run."""

import re
import shutil
import subprocess
from collections import Counter
from types import SimpleNamespace

import pytest
from detectors import build_design, small_listener
from prerequisites import need
from small_cores import codes_for
from vivado_stand_in import calls as calls

import pyrospike
from pyrospike.boards.catalog import DMA_ALLOWANCE, board_file
from pyrospike.commands import verification
from pyrospike.detection.rules import SPARE_TIME


def test_a_streaming_design_has_no_dma(stream_design, calls, tmp_path):
    folder = shutil.copytree(stream_design.folder, tmp_path / "copy")
    pyrospike.synth(folder, vivado=True)
    cells = {words[-1] for words in calls("create_bd_cell")}
    assert cells == {"ps", "reset", "control", "pyrospike"}
    properties = " ".join(words[1] for words in calls("set_property"))
    assert "HP0 0" in properties and "HP0 1" not in properties and "NUM_MI 1" in properties
    assert "HP0" not in str(calls("connect_bd_net", "connect_bd_intf_net"))
    for name in "README.md", "linux/pyrospike.dts", "pynq/pyrospike.ipynb":
        assert "dma" not in (folder / name).read_text().lower()


def test_only_the_core_beside_it_has_a_dma_and_a_buffer(calls, tmp_path):
    options = {"goal": "small", "stream": True, "beside": [tmp_path / "model.safetensors"]}
    folder = build_design(small_listener(), tmp_path, "kv260", **options).folder
    pyrospike.synth(folder, vivado=True)
    assert [words[-1] for words in calls("create_bd_cell") if "dma" in words[-1]] == [
        "pyrospike1_dma"
    ]
    ends = Counter(end for link in calls("connect_bd_intf_net") for end in link)
    ports = {end for end in ends if re.match("control/M|memory/S", end)}
    expected = "control/M00", "control/M01", "control/M02", "memory/S00", "memory/S01"
    assert ports == {f"{port}_AXI" for port in expected} and max(ends.values()) == 1
    assert "CONFIG.PSU__USE__S_AXI_GP2 1" in str(calls("set_property"))

    need("dtc")
    overlay = tmp_path / "overlay.dtbo"
    dtc = subprocess.run(["dtc", "-@", "-o", overlay, folder / "linux/pyrospike.dts"], stderr=-1)
    assert (dtc.returncode, dtc.stderr) == (0, b"")
    assert set(re.findall(rb"\w+-buffer", overlay.read_bytes())) == {b"pyrospike1-buffer"}
    for node, maps in ("pyrospike@a0000000", 1), ("pyrospike1@a0020000", 2):
        command = ["fdtget", overlay, f"/fragment@1/__overlay__/{node}", "reg"]
        assert len(subprocess.check_output(command).split()) == 4 * maps


def test_the_planner_keeps_no_room_for_a_dma(stream_design, tmp_path):
    model, lut = stream_design.folder / "model.safetensors", (DMA_ALLOWANCE.lut + 100) / 0.75
    device = f"device = {{ lut = {lut:.0f}, ff = 100000, bram36 = 50, dsp = 50 }}\n"
    (board := tmp_path / "tiny.toml").write_text(device + board_file("pynq-z2").read_text())
    assert pyrospike.plan(model, board=board, goal="small", stream=True)["lut"] > 100
    with pytest.raises(pyrospike.InputError, match="does not fit"):
        pyrospike.plan(model, board=board, goal="small")


def test_a_plan_leaves_the_driver_time():
    options = {"board": "zybo-z7-10", "goal": "small", "stream": True}
    assert pyrospike.plan("csnn", clock_mhz=7.5, **options)["latency_ms"] < 160 / SPARE_TIME


@pytest.mark.parametrize(("cycles", "unfilled"), [(1, True), (10**9, False)])
def test_a_regression_says_if_it_never_filled(stream_design, monkeypatch, cycles, unfilled):
    monkeypatch.setattr(verification, "COCOTB_CYCLES", cycles)
    monkeypatch.setattr(verification, "run_or_reuse", lambda *_: ([], False))
    codes = codes_for(stream_design.network.whole, 3)
    options = SimpleNamespace(cocotb=None, waves=False, stages=False)
    found = verification._cocotb(stream_design, codes, [], options, None)
    assert found["cocotb_unfilled"] == unfilled
