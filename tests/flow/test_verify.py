"""`verify` as a user's CI meets it: the exit status, the JSON and the JUnit file agree."""

import json
import shutil
from xml.etree import ElementTree

import pytest
from detectors import sensor_lines
from small_cores import edited

import pyrospike
from pyrospike.cli.main import main
from pyrospike.hw.manifest import MODEL, load_design
from pyrospike.sim.provenance import verilog_edits

SHELL = "pyrospike_core.v"


@pytest.fixture
def failed_checks(capsys):
    def verify(folder, *options):
        status = main(["verify", str(folder), "--no-cocotb", "--json", *map(str, options)])
        found = json.loads(capsys.readouterr().out)
        failed = {name: " ".join(each) for name, each in found["checks"].items() if each}
        cases = ElementTree.parse(found["junit"]).findall("*[@name='verify']/testcase")
        assert {case.get("name") for case in cases if len(case)} == failed.keys()
        assert status == bool(failed) == (not found["passed"])
        return failed

    return verify


@pytest.fixture
def copy(sensor_design, tmp_path):
    return shutil.copytree(sensor_design.folder, tmp_path / "a copy")


@pytest.fixture(scope="module")
def table(sensor_design, tmp_path_factory):
    """Labelled as the float model decides."""
    path, trained = tmp_path_factory.mktemp("table") / "rows.csv", sensor_design.trained
    lines = sensor_lines(trained.frontend, 40)
    path.write_text("\n".join(lines))
    labels = [
        each["label"] for each in pyrospike.predict("mlccnn", path, engine="float")["results"]
    ]
    assert len(set(labels)) == 2
    path.write_text(
        "\n".join(map(",".join, zip(lines, [trained.frontend.label, *labels], strict=True)))
    )
    return path


def test_the_gates_pass_at_their_limit_and_fail_past_it(failed_checks, copy, table):
    cycles = load_design(copy).manifest.latency_cycles
    options = "--data", table, "--max-accuracy-loss", 5, "--max-latency"
    assert not failed_checks(copy, *options, cycles, "--lint", "--soak", 20)
    assert failed_checks(copy, *options, cycles - 1) == {
        "latency": f"the latency is {cycles} cycles, over {cycles - 1}"
    }


def test_a_core_that_always_alarms_fails_the_accuracy_gate(
    failed_checks, sensor_design, table, tmp_path
):
    edited(sensor_design, tmp_path, SHELL, r"\bsafe <= .*;", "safe <= 0;")
    failed = failed_checks(tmp_path, "--data", table, "--max-accuracy-loss", 5)
    assert failed.keys() == {"as_built", "equal", "accuracy"}


def test_verilog_that_does_not_compile_fails_as_an_edit(failed_checks, sensor_design, tmp_path):
    edited(sensor_design, tmp_path, SHELL, "endmodule", "")
    assert f"rtl/{SHELL} was edited" in failed_checks(tmp_path)["as_built"]


def test_the_verilog_of_another_model_fails(failed_checks, copy, small_core):
    shutil.rmtree(copy / "rtl")
    shutil.copytree(small_core("mlccnn").folder / "rtl", copy / "rtl")
    failed = failed_checks(copy)
    assert failed.keys() == {"as_built", "equal", "cocotb"} and "another model" in failed["cocotb"]


def test_another_model_beside_the_verilog_fails(failed_checks, copy, small_core):
    shutil.copy(small_core("csnn").folder / MODEL, copy)
    assert "but the design was built from" in failed_checks(copy)["as_built"]


def test_every_edit_counts_but_for_line_ends(copy):
    design, rtl = load_design(copy), copy / "rtl"
    (rtl / SHELL).write_bytes((rtl / SHELL).read_bytes().replace(b"\n", b"\r\n"))
    assert verilog_edits(design) == []
    (rtl / SHELL).write_bytes((rtl / SHELL).read_bytes() + b"// harmless\n")
    (rtl / "pyrospike_top.v").rename(rtl / "renamed.v")
    assert verilog_edits(design) == [
        f"rtl/{SHELL} was edited, or belongs to another design",
        "rtl/pyrospike_top.v is missing",
        "rtl/renamed.v was not built with this design",
    ]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"soak": 0}, "at least 1"),
        ({"max_accuracy_loss": 1}, "needs labelled samples"),
        ({"max_accuracy_loss": float("nan"), "data": "rows.csv"}, "must be a number"),
    ],
)
def test_a_gate_that_could_never_fail_is_refused(options, message, tmp_path):
    with pytest.raises(pyrospike.InputError, match=message):
        pyrospike.verify(tmp_path, **options)
