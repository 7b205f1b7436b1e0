"""Targets without a processor, and the open tools' route."""

import json
import re

import pytest
from ccnn_networks import random_ccnn
from detectors import build_design
from networks import as_model
from prerequisites import need

import pyrospike
from pyrospike.boards.catalog import load_board
from pyrospike.boards.device import ECP5, ICE40
from pyrospike.cli.main import main
from pyrospike.commands.system import check_system
from pyrospike.common.tools import require_tool, run_program
from pyrospike.graph.ccnn.layer import FRACTION
from pyrospike.hw.ccnn.matrix import Matrix
from pyrospike.hw.ccnn.stage import CcnnDesign
from pyrospike.hw.emit import to_verilog
from pyrospike.synthesis.nextpnr import place_and_route
from pyrospike.synthesis.yosys import synthesize

SMALL_ECP5 = "LFE5U-25F-8BG381C"
# Its one long path runs from an input to an output, through no register of its own.
THROUGH = b"""
module through (input aclk, input [47:0] a, input [47:0] b, output carry, output reg seen);
  wire [48:0] sum = a + b;
  assign carry = sum[48];
  always @(posedge aclk) seen <= a[0];
endmodule
"""
# `synth_ice40 -dsp` gets this wrong.
PRODUCT = """
module product (input clock, input [7:0] a, input signed [4:0] b, output reg [13:0] sum = 0);
  reg [13:0] early = 0, late = 0;
  always @(posedge clock) begin
    early <= $signed({1'b0, a}) * b; late <= early; sum <= sum + late;
  end
endmodule
"""
PRODUCT_BENCH = """
module bench;
  reg clock = 0;
  product dut (.clock(clock), .a(8'd200), .b(-5'sd11));
  initial begin repeat (8) #1 clock = ~clock; $display($signed(dut.sum)); end
endmodule
"""


def build_tiny(folder, board, **options):
    model = as_model(random_ccnn(0, features=1, steps=1, hidden=1))
    return build_design(model, folder, board, goal="small", **options)


@pytest.fixture(scope="module")
def lattice(tmp_path_factory):
    return build_tiny(tmp_path_factory.mktemp("a [b] $c"), SMALL_ECP5, clock_mhz=900)


@pytest.fixture(scope="module")
def artix(tmp_path_factory):
    return build_tiny(tmp_path_factory.mktemp("artix"), "arty-a7-100t")


def test_a_core_is_routed_and_its_slowest_paths_have_the_verilogs_names(lattice, capsys):
    assert main(["synth", str(lattice.folder), "--route", "--seed", "2", "--json"]) == 0
    routed = json.loads(capsys.readouterr().out)
    assert 20 < routed["mhz"] < routed["requested_clock_mhz"] and not routed["timing_met"]
    assert routed["lut"] > 200 and routed["ff"] > 200
    paths = routed["slowest_paths"]
    # nextpnr works out `mhz`, and we the paths.
    assert paths[0]["ns"] == pytest.approx(1000 / routed["mhz"], abs=0.002)
    assert [path["ns"] for path in paths] == sorted((path["ns"] for path in paths), reverse=True)
    assert len({path["end"] for path in paths}) == 5
    first, *_, last = routed["critical_path"]
    assert (first, last) == (paths[0]["start"], paths[0]["end"])
    declared = set(re.findall(r"\w+", b"".join(lattice.verilog().values()).decode()))
    for path in paths:
        assert path["end"].removeprefix("pyrospike_top_").split(".")[-1] in declared
    reports = lattice.folder / "out/seed2"
    assert {path.name for path in reports.iterdir()} == {"nextpnr.log", "paths.txt"}
    assert f"from {first} to {last}\n" in (reports / "paths.txt").read_text()


def test_the_ports_are_timed_between_registers(tmp_path):
    board = load_board(SMALL_ECP5)
    routed = place_and_route({"through.v": THROUGH}, ["through"], board, 1, tmp_path / "log")
    first, *logic, last = routed.paths[0]
    assert (first.cell, last.cell) == ("FF", "FF") and "CARRY" in [step.cell for step in logic]
    assert first.signal in ("through_a", "through_b") and last.signal == "through_carry"


def test_each_of_many_multipliers_keeps_its_own_copy_of_a_shared_factor():
    layer = random_ccnn(0, features=1, steps=1, hidden=24).layers[0]
    linear = CcnnDesign(layer, ECP5, 1, 1).linear
    (text,) = to_verilog({"sums": Matrix(linear.hidden)}).values()
    merged = text.replace("(* keep *)", "")
    kept, shared = (
        synthesize({"sums.v": each.encode()}, ECP5).resources("sums").ff for each in (text, merged)
    )
    assert kept - shared >= (linear.hidden.multipliers - 1) * FRACTION > 0


def test_an_ice40s_mapped_multiplier_gives_the_product(tmp_path):
    need("iverilog")
    (tmp_path / "product.v").write_text(PRODUCT)
    (tmp_path / "bench.v").write_text(PRODUCT_BENCH)
    yosys, script = require_tool("yosys"), f"{ICE40.yosys_pass} -top product"
    script += "; write_verilog mapped.v; write_file cells.v +/ice40/cells_sim.v"
    yosys.run("-q", "-f", "verilog", "-p", script, "product.v", cwd=tmp_path)
    assert "SB_MAC16" in (tmp_path / "mapped.v").read_text()
    flags = "-g2012", "-DNO_ICE40_DEFAULT_ASSIGNMENTS", "-s", "bench"
    run_program(["iverilog", *flags, "bench.v", "mapped.v", "cells.v"], tmp_path)
    assert run_program(["vvp", "a.out"], tmp_path).split()[0] == str(2 * 200 * -11)


def test_the_folder_holds_nothing_for_a_processor(lattice, artix):
    for design, scripts in (lattice, set()), (artix, {"vivado"}):
        folders = {path.name for path in design.folder.iterdir() if path.is_dir()}
        assert folders & {"vivado", "pynq", "linux"} == scripts
        readme = (design.folder / "README.md").read_text()
        assert "PYNQ" not in readme and ("Vivado" in readme) == bool(scripts)
        assert ("--route" in readme) != bool(scripts)


def test_the_driver_works_and_takes_its_addresses_from_the_user(artix, pytestconfig):
    need("cc")
    found = check_system(artix, None, None, None)
    assert (found["failures"], found["site"]) == ([], "pyrospike")
    firmware, support = artix.folder / "firmware", pytestconfig.rootpath / "tests/firmware/bsp"
    command = ["cc", "-fsyntax-only", "-Ilib", f"-I{support}", "ports/standalone.c"]
    with pytest.raises(pyrospike.ToolError, match="PYRO_CORE_BASE"):
        run_program(command, firmware)
    run_program([*command, "-DPYRO_CORE_BASE=0x44A00000", "-DPYRO_DMA_BASE=0x41E00000"], firmware)


@pytest.mark.parametrize(
    ("target", "options", "message"),
    [
        ("artix", {"route": True}, "--route is for Lattice parts"),
        ("artix", {"vivado": True, "board_files": "."}, "is for a whole design"),
        ("lattice", {"vivado": True}, "which Vivado does not know"),
        ("lattice", {"vivado": True, "route": True}, "Give one of them"),
        ("lattice", {"seed": 1}, "Add --route"),
        ("lattice", {"route": True, "seed": -1}, "--seed must be from 0"),
    ],
)
def test_what_cannot_apply_is_refused(target, options, message, request):
    with pytest.raises(pyrospike.InputError, match=message):
        pyrospike.synth(request.getfixturevalue(target).folder, **options)
