"""What `synth --vivado` makes of Vivado's reports. The reports are made up; Vivado is never run."""

import re
import shutil
from dataclasses import replace

import pytest
from detectors import build_design, small_listener
from msgspec import structs
from vivado_stand_in import calls as calls
from vivado_stand_in import hierarchy, path, power, table, utilization, write_reports

import pyrospike
from pyrospike.boards.catalog import load_board
from pyrospike.boards.resources import Resources
from pyrospike.bundled import model_path
from pyrospike.commands.remedies import Measured, _plans_by_latency
from pyrospike.detection.rules import SPARE_TIME
from pyrospike.graph.hops import in_hops
from pyrospike.hw.manifest import MODEL
from pyrospike.modelfile import load_model
from pyrospike.synthesis import vivado_reports

TOP = "system_pyrospike_0_pyrospike_top"
DMA_LUTS = 2500
ROOM = 0.75 * 53_200
TOO_DENSE = (
    "ERROR: [Place 30-487] The packing of instances into the device could not be obeyed. The "
    "unplaced instances require 14000 slices. Please analyze your design."
)


@pytest.fixture(scope="module")
def design(tmp_path_factory):
    return build_design(small_listener(), tmp_path_factory.mktemp("vivado"), goal="fast")


def failure(design, **options):
    with pytest.raises(pyrospike.ToolError) as raised:
        pyrospike.synth(design.folder, vivado=True, **options)
    return str(raised.value)


def core_of(lut):
    write_reports(utilization=utilization(lut + DMA_LUTS), hierarchy=hierarchy({TOP: lut}))


def advised(design, message, core_luts):
    """The LUTs that Vivado would make of the advised plan, and of the next faster one."""
    latency = int(re.search(r"`--latency (\d+)`", message)[1])
    plans = [
        pyrospike.plan(design.folder / MODEL, board="pynq-z2", latency=cycles)
        for cycles in (latency, latency - 1)
    ]
    return [plan["lut"] * core_luts / design.manifest.resources.lut for plan in plans]


def test_an_ultrascale_report_of_an_earlier_release():
    report = table(
        ("Site Type", "Used", "Fixed", "Available", "Util%"),
        ("CLB LUTs", 900, 0, 70560, "1.28"),
        ("  LUT as Memory", 30000, 0, 28800, "104.17"),
        ("CLB Registers", 800, 0, 141120, "0.57"),
        ("CARRY8", 30, 0, 8820, "0.34"),
        ("CLB", 200, 0, 8820, "2.27"),
        ("Block RAM Tile", 0.5, 0, 216, "0.23"),
        ("DSPs", 360, 0, 360, "100.00"),
    )
    found = vivado_reports.read_utilization(report)
    assert found == (Resources(900, 800, 0.5, 360, 30), 200, ["30,000 LUT as Memory of 28,800"])
    assert vivado_reports.read_power(power("PS8")) == (0.15, 0.25, 1.5, "medium", 0)
    with pytest.raises(ValueError, match="no figure for 'DSPs'"):
        vivado_reports.read_utilization(report.replace("DSPs", "DSP Slices"))


def test_the_figures_stand_beside_the_plan(design, calls):
    stage = design.manifest.stages[0]
    hold = path(0.02, "held/C", sense="arrival time - required time")
    write_reports(
        hierarchy=hierarchy({TOP: 1000, f"system_pyrospike_0_pyrospike_core_{stage.name}": 321}),
        timing=path(40, "jtag/C", "50.000") + hold + path(0.25, "slowest/C", "10.250"),
    )
    found = pyrospike.synth(design.folder, vivado=True)
    planned = round(design.manifest.resources.lut) + 3000
    luts = {"resource": "lut", "planned": planned, "vivado": 1234, "device": 53200, "percent": 2.3}
    assert found["utilization"][0] == luts
    (row,) = found["stages"]
    assert (row["planned_lut"], row["lut"], row["bram36"]) == (round(stage.resources.lut), 321, 1.5)
    assert (found["slices"], found["carry4"], found["mhz"]) == (400, 77, 100)
    assert found["critical_path"] == "slowest/C to sum_reg[3]/D, with 7 levels of logic"
    assert (found["power"]["total_w"], found["power"]["fabric_w"]) == (1.9, 0.25)
    assert found["fits"] and found["advice"] is None


def test_a_side_report_of_an_unknown_form_does_not_cost_the_run(design, calls, caplog):
    write_reports(timing="new", power="new")
    found = pyrospike.synth(design.folder, vivado=True)
    assert (found["power"], found["critical_path"], found["setup_slack_ns"]) == (None, None, 0.25)
    assert "power.txt: is a report of an unknown form" in caplog.text


def test_too_many_luts_get_the_fastest_plan_that_would_fit(design, calls, monkeypatch):
    core_of(55_000)
    monkeypatch.setenv("PLACER", "ERROR: [DRC UTLZ-1] Resource utilization")
    message = failure(design)
    assert "does not fit PYNQ-Z2: it needs 57,500 Slice LUTs of 53,200" in message
    chosen, faster = advised(design, message, 55_000)
    assert chosen + DMA_LUTS <= ROOM < faster + DMA_LUTS
    assert f"`--board kv260 --latency {design.manifest.latency_cycles}`" in message


@pytest.mark.parametrize("core_only", [False, True])
def test_a_design_that_is_only_too_dense_must_shrink(design, calls, monkeypatch, core_only):
    core_of(35_000)
    monkeypatch.setenv("PLACER", TOO_DENSE)
    message = failure(design, core_only=core_only)
    assert "require 14000 slices." in message and "Please" not in message
    assert advised(design, message, 35_000)[0] < 0.85 * 35_000


def test_where_no_plan_would_fit_none_is_offered(design, calls, monkeypatch):
    core_of(5_000_000)
    monkeypatch.setenv("PLACER", TOO_DENSE)
    message = failure(design)
    assert "No plan is expected to fit" in message and "--latency" not in message


def test_only_plans_that_keep_up_with_the_sound_are_offered(design, tmp_path):
    shutil.copy(model_path("csnn"), tmp_path / MODEL)
    board, network = load_board("zybo-z7-10", 4), in_hops(load_model(tmp_path / MODEL).integer)
    manifest = structs.replace(design.manifest, stream=True, board=board)
    streaming = replace(design, folder=tmp_path, manifest=manifest, network=network)
    offered = _plans_by_latency(Measured([streaming], Resources(), Resources()), board)
    hop_cycles = 0.16 * 4e6 / SPARE_TIME
    assert hop_cycles / 2 < max(plan.interval for plan in offered.values()) <= hop_cycles


def test_a_core_that_leaves_no_room_for_its_dma(design, calls):
    write_reports(utilization=utilization(52_000))
    found = pyrospike.synth(design.folder, vivado=True, core_only=True)
    assert not found["fits"] and advised(design, found["advice"], 52_000)[0] < ROOM


def test_another_failure_is_not_put_down_to_size_or_to_an_earlier_run(design, calls, monkeypatch):
    monkeypatch.setenv("SETUP", "-1")
    assert "--clock" in failure(design)
    monkeypatch.setenv("PLACER", "ERROR: [Common 17-345] A valid license was not found")
    message = failure(design)
    assert "implementation failed" in message and "--" not in message.replace("--board-files", "")


def test_missed_timing_gets_a_clock_that_the_pll_can_make(design, calls, monkeypatch, tmp_path):
    monkeypatch.setenv("SETUP", "-1.5")
    message = failure(design)
    assert "reached 87.0 MHz" in message and "`--clock 83.333`" in message
    assert "The slowest path is a/C" in message and "--latency" not in message
    core_of(35_000)
    assert "crowded, so the present clock may be met with `--latency" in failure(design)
    monkeypatch.setenv("SETUP", "1")
    monkeypatch.setenv("HOLD", "-0.1")
    assert "--clock" not in failure(design)


def test_the_clock_option_reaches_the_scripts(design, tmp_path):
    slower = build_design(design.folder / MODEL, tmp_path, goal="small", clock_mhz=83.333)
    assert "set clock_mhz 83.333\n" in (slower.folder / "vivado/settings.tcl").read_text()
    for wrong in 0, 1e8, float("nan"):
        with pytest.raises(pyrospike.InputError, match="--clock must be from 1 to 1000 MHz"):
            pyrospike.plan(design.folder / MODEL, board="pynq-z2", clock_mhz=wrong)


def test_a_part_without_a_processor_has_no_dma_and_any_clock(calls, monkeypatch, tmp_path):
    alone = build_design(small_listener(), tmp_path, "arty-a7-100t", goal="small")
    luts = pyrospike.synth(alone.folder, vivado=True)["utilization"][0]
    assert luts["planned"] == round(alone.manifest.resources.lut)
    monkeypatch.setenv("SETUP", "-1.5")
    assert "`--clock 84`" in failure(alone)
