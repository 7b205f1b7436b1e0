"""`verify` as a user's CI meets it: the exit status, the JSON and the JUnit file agree."""

import json
import shutil
import subprocess
from xml.etree import ElementTree

import pytest
from detectors import make, sensor_lines
from prerequisites import need
from small_cores import edited

import pyrospike
from pyrospike.cli.main import main
from pyrospike.common.files import LISTING, write_whole
from pyrospike.hw.manifest import MANIFEST, MODEL, load_design
from pyrospike.sim.provenance import examine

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
    assert failed.keys() == {"as_built", "mapped", "equal", "cocotb"}
    assert "another model" in failed["cocotb"]


def test_another_model_beside_the_verilog_fails(failed_checks, copy, small_core):
    shutil.copy(small_core("csnn").folder / MODEL, copy)
    assert "but the design was built from" in failed_checks(copy)["as_built"]


def test_an_edited_scaling_table_fails(failed_checks, copy):
    path = copy / "firmware/lib/frontend.c"
    path.write_text(path.read_text().replace(", ", ", 1", 1))
    assert failed_checks(copy) == {
        "as_built": "firmware/lib/frontend.c was edited, or belongs to another design"
    }


def test_every_built_file_counts_but_those_meant_for_editing(copy):
    names = [line.split()[1] for line in (copy / LISTING).read_text().splitlines()]
    ignored = set()
    for name in set(names) - {MANIFEST}:
        built = (copy / name).read_bytes()
        (copy / name).write_bytes(built + b" ")
        if edits := examine(copy).edits:
            assert edits == [f"{name} was edited, or belongs to another design"]
            (copy / name).unlink()
            assert examine(copy).edits == [f"{name} is missing"]
        else:
            ignored.add(name)
        (copy / name).write_bytes(built)
    assert ignored == {
        "README.md",
        "core.svg",
        "test_design.py",
        "vivado/system.xdc",
        "pynq/pyrospike.ipynb",
    }


def test_an_edited_manifest_counts(copy):
    fields = json.loads((copy / MANIFEST).read_text())
    fields["board"]["clock_mhz"] *= 2
    (copy / MANIFEST).write_text(json.dumps(fields))
    assert examine(copy).edits == [f"{MANIFEST} was edited, or belongs to another design"]


def test_vivado_is_given_the_synthesis_sources(copy):
    need("tclsh")
    script = """
        set here [file normalize vivado]; source vivado/common.tcl
        foreach path [verilog_of [lindex $cores 0]] {puts [file normalize $path]}
    """
    given = subprocess.check_output(["tclsh"], input=script, cwd=copy, text=True).splitlines()
    listed = json.loads((copy / MANIFEST).read_text())["synthesis_sources"]
    assert given == [str((copy / name).resolve()) for name in listed]
    assert {name.partition("/")[0] for name in listed} == {"rtl", "mapped"}


def test_a_fault_in_a_mapped_file_fails(failed_checks, copy):
    path = min((copy / "mapped").glob("*.v"))
    path.write_text(path.read_text().replace(".CI(1'h0)", ".CI(1'h1)", 1))
    failed = failed_checks(copy)
    assert failed.keys() == {"as_built", "mapped"}
    assert "does not equal its portable twin" in failed["mapped"]


def test_an_added_file_counts_if_a_tool_would_read_it(copy):
    for name in ("rtl/a.v.orig", "firmware/build/a.c", "firmware/mine.c", "out/a.bit", "pynq/a.py"):
        write_whole(copy / name, "mine")
    assert examine(copy).edits == []
    read = "firmware/GNUmakefile", "firmware/lib/math.h", "firmware/ports/model.h", "rtl/a.v"
    for name in read:
        write_whole(copy / name, "mine")
    assert examine(copy).edits == [f"{name} was not built with this design" for name in read]


@pytest.mark.parametrize("lost", ["rtl", "mapped", MODEL])
def test_a_design_that_lost_too_much_to_simulate_fails(failed_checks, copy, tmp_path, lost):
    (copy / lost).rename(tmp_path / "lost")
    assert "is missing" in failed_checks(copy)["as_built"]


def test_an_edit_during_the_run_fails(failed_checks, copy, monkeypatch):
    def edit(design):
        (copy / "rtl/late.v").touch()
        return []

    monkeypatch.setattr("pyrospike.commands.verification.lint_warnings", edit)
    assert "changed while" in failed_checks(copy, "--lint")["as_built"]


def test_a_design_through_git_with_autocrlf_and_through_a_mac(failed_checks, copy, tmp_path):
    clone = tmp_path / "clone"
    need("git")
    git = ["git", "-c", "core.autocrlf=true", "-c", "user.name=a", "-c", "user.email=a@example.org"]
    for words in (["init"], ["add", "."], ["commit", "-m", "design"], ["clone", ".", clone]):
        subprocess.run([*git, *words], cwd=copy, check=True, capture_output=True)
    assert b"\r\n" in (clone / "firmware/Makefile").read_bytes()
    for line in (clone / LISTING).read_text().splitlines():
        path = clone / line.split()[1]
        path.with_name(f"._{path.name}").write_bytes(b"\0\5\26\7\0\2\0\0Mac OS X")
    assert not failed_checks(clone, "--system", "--lint")
    make(clone / "firmware", "CFLAGS=-O0 -Werror")
    pyrospike.build("mlccnn", clone, board="pynq-z2", goal="small")
    assert examine(clone) == examine(copy)


@pytest.mark.parametrize(("version", "age"), [({}, "an earlier"), ({"version": 99}, "a later")])
def test_a_design_of_another_version_is_told_to_be_rebuilt(copy, version, age):
    (copy / MANIFEST).write_text(json.dumps({"prefix": "pyrospike", **version}))
    for command in (pyrospike.verify, pyrospike.synth):
        with pytest.raises(pyrospike.InputError, match=f"by {age} version.*Rebuild it"):
            command(copy)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"soak": 0}, "at least 1"),
        ({"max_accuracy_loss": 1}, "needs real samples"),
        ({"max_accuracy_loss": float("nan"), "data": "rows.csv"}, "must be a number"),
    ],
)
def test_a_gate_that_could_never_fail_is_refused(options, message, tmp_path):
    with pytest.raises(pyrospike.InputError, match=message):
        pyrospike.verify(tmp_path, **options)
