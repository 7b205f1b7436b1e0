"""The Tcl under tclsh. Vivado itself is never run."""

import re
import subprocess
from collections import Counter
from pathlib import Path

import msgspec
import pytest
from detectors import build_design, small_listener
from prerequisites import need
from vivado_stand_in import ZYNQ_BOARDS
from vivado_stand_in import calls as calls

import pyrospike
from pyrospike.boards.catalog import board_file
from pyrospike.cli.main import main
from pyrospike.commands.build import design_files
from pyrospike.common.files import write_whole
from pyrospike.hw.manifest import MANIFEST

CORES = {"pyrospike": ".", "pyrospike1": "core1"}
# What has to be connected on each core's DMA, from PG021.
DMA_PINS = {"s_axi_lite_aclk", "m_axi_mm2s_aclk", "m_axi_s2mm_aclk", "axi_resetn", "S_AXI_LITE"}
DMA_PINS |= {"M_AXI_MM2S", "M_AXI_S2MM", "M_AXIS_MM2S", "S_AXIS_S2MM"}


@pytest.fixture(autouse=True)
def emit_once(monkeypatch, emitted={}):  # noqa: B006
    """Every design here has the same model, and its Verilog takes longer than all the rest."""

    def remembered(planned, board, prefix):
        if prefix not in emitted:
            emitted[prefix] = design_files(planned, board, prefix)
        manifest = msgspec.json.decode(emitted[prefix][MANIFEST]) | {"board": board}
        return emitted[prefix] | {MANIFEST: msgspec.json.encode(manifest)}

    monkeypatch.setattr("pyrospike.commands.build.design_files", remembered)


@pytest.fixture
def design(tmp_path):
    return build_design(small_listener(), tmp_path / "a [b] $c", goal="small")


def wrapper_pins(path):
    """Its plain ports, and the interfaces that Vivado infers from the others' names."""
    ports = re.findall(r"(?:input|output) wire (?:\[\d+:0\] )?(\w+)", path.read_text())
    return {re.sub(r"(?<=axi)(s?)_\w+", r"\1", port) for port in ports}


def firmware_addresses(folder):
    header = (folder / "firmware/lib/model.h").read_text()
    return re.findall(r"PYRO_(?:CORE|DMA)_BASE (\w+)u", header)


@pytest.mark.parametrize("name", ZYNQ_BOARDS)
def test_every_board_with_two_cores(name, calls, tmp_path):
    design = build_design(
        small_listener(), tmp_path, name, goal="small", beside=[tmp_path / "model.safetensors"]
    )
    board, folder = design.manifest.board, design.folder
    pyrospike.synth(folder, vivado=True)
    assert {path.suffix for path in folder.glob("out/pyrospike.*")} == {".bit", ".hwh"}
    assert (folder / "out/vitis/pyrospike.xsa").is_file()
    assert {words[2] for words in calls("create_project")} == {board.part}
    assert ["board_part", f"{board.vivado_boards[-1]}:part0:1.0", ""] in calls("set_property")
    assert any("FREQMHZ 100" in words[1] for words in calls("set_property"))
    assert sum("c_sg_length_width 26" in words[1] for words in calls("set_property")) == 2

    cells = {words[-1]: words[-2] for words in calls("create_bd_cell")}
    assert cells["ps"].endswith(":3.10")
    links = calls("connect_bd_net", "connect_bd_intf_net")
    assert max(Counter(sink for _, sink in links).values()) == 1
    pins = {cell: set() for cell in cells}
    for cell, pin in (end.split("/") for link in links for end in link):
        pins[cell].add(pin)
    assert len(pins["control"]) == len(pins["memory"]) == 2 + 1 + 4

    mapped = {words[-1].split("/")[0]: words[-2] for words in calls("assign_bd_address") if words}
    for index, (core, place) in enumerate(CORES.items()):
        assert pins[core] == wrapper_pins(folder / place / f"rtl/{core}_top.v")
        assert pins[f"{core}_dma"] == DMA_PINS
        assert [f"{core}/irq", f"interrupts/In{index}"] in links
        assert firmware_addresses(folder / place) == [mapped[core], mapped[f"{core}_dma"]]


@pytest.mark.parametrize("name", ["pynq-z2", "kv260"])
def test_the_overlay_has_the_firmwares_addresses_and_no_interrupt(name, tmp_path):
    need("dtc")
    beside = [tmp_path / "model.safetensors"]
    folder = build_design(small_listener(), tmp_path, name, goal="small", beside=beside).folder
    commands = re.findall(r"^    (\S.*)", (folder / "README.md").read_text(), re.MULTILINE)
    (compile_it,) = (line.split() for line in commands if line.startswith("dtc "))
    (folder / "out").mkdir()
    dtc = subprocess.run(compile_it, cwd=folder, capture_output=True)
    assert (dtc.returncode, dtc.stderr) == (0, b"")
    (overlay,) = folder.glob("out/*.dtbo")
    assert overlay.stem != "pyrospike"  # PYNQ would apply it along with pyrospike.bit
    assert b"interrupt" not in overlay.read_bytes()

    load = commands.index(f"fpgautil -b out/pyrospike.bit.bin -o out/{overlay.name}")
    assert "fpgautil -R" in commands[:load]
    assert ("xmutil unloadapp" in commands[:load]) == (name == "kv260")
    for core, place in CORES.items():
        addresses = [int(address, 16) for address in firmware_addresses(folder / place)]
        node = f"/fragment@1/__overlay__/{core}@{addresses[0]:x}"
        cells = subprocess.check_output(["fdtget", "-tu", overlay, node, "reg"], text=True).split()
        assert [int(cell) for cell in cells if cell != "0"][::2] == addresses


def test_one_core_needs_no_concatenation(design, calls, monkeypatch):
    monkeypatch.setenv("LACKS", "xlconcat ilconcat")
    pyrospike.synth(design.folder, vivado=True)
    assert ["pyrospike/irq", "ps/IRQ_F2P"] in calls("connect_bd_net")


def test_two_cores_take_the_successor_of_xlconcat(calls, monkeypatch, tmp_path):
    monkeypatch.setenv("LACKS", "xlconcat")
    beside = [tmp_path / "model.safetensors"]
    design = build_design(small_listener(), tmp_path, goal="small", beside=beside)
    pyrospike.synth(design.folder, vivado=True)
    successor = "-type inline_hdl -vlnv xilinx.com:inline_hdl:ilconcat:1.0 interrupts"
    assert successor.split() in calls("create_bd_cell")
    assert ["-dict", "CONFIG.NUM_PORTS 2", "interrupts"] in calls("set_property")
    assert ["pyrospike1/irq", "interrupts/In1"] in calls("connect_bd_net")
    assert ["interrupts/dout", "ps/IRQ_F2P"] in calls("connect_bd_net")


def test_board_files_in_a_folder_of_their_own(design, calls, monkeypatch, tmp_path):
    (folder := tmp_path / "my [boards] $x").mkdir()
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("BOARDS_FOLDER", str(folder))
    monkeypatch.setenv("LACKS", "xhub")
    with pytest.raises(pyrospike.ToolError, match="--board-files"):
        pyrospike.synth(design.folder, vivado=True)
    assert main(["synth", str(design.folder), "--vivado", "--board-files", folder.name]) == 0
    assert "/from/Vivado_init.tcl" in calls("set_param")[0][1]
    with pytest.raises(pyrospike.InputError, match="absent: no such folder"):
        pyrospike.synth(design.folder, vivado=True, board_files="absent")
    with pytest.raises(pyrospike.InputError, match="Add --vivado"):
        pyrospike.synth(design.folder, board_files=folder)


def test_an_earlier_xsa_beside_the_bitstream_is_removed(design, calls):
    write_whole(stale := design.folder / "out/pyrospike.xsa", "")
    pyrospike.synth(design.folder, vivado=True)
    assert not stale.exists()


def test_synth_reads_vivados_reports(design, calls):
    found = pyrospike.synth(design.folder, vivado=True)
    figures = [found[key] for key in ("lut", "ff", "bram36", "dsp", "setup_slack_ns")]
    assert figures == [1234, 567, 6.5, 2, 0.25]
    assert Path(found["bitstream"]).is_file()


@pytest.mark.parametrize("board", ["arty-a7-100t", "xcku5p-ffvb676-2-e", "xc7z020clg400-1"])
def test_a_target_without_a_processor_is_routed_out_of_context(board, calls, tmp_path):
    design = build_design(small_listener(), tmp_path, board, goal="small")
    assert pyrospike.synth(design.folder, vivado=True)["bitstream"] is None
    ((*_, part),) = calls("synth_design")
    assert part == design.manifest.board.part and not calls("create_bd_cell")
    assert not (design.folder / "vivado/build.tcl").exists()


def test_the_core_alone_needs_no_board_files(design, calls, monkeypatch):
    monkeypatch.setenv("BOARDS", "")
    assert pyrospike.synth(design.folder, vivado=True, core_only=True)["lut"] == 1234
    assert calls("synth_design")[0][:4] == ["-mode", "out_of_context", "-top", "pyrospike_top"]
    assert "-period 10.000" in (design.folder / "vivado/core_only.xdc").read_text()
    monkeypatch.setenv("SETUP", "-1")
    with pytest.raises(pyrospike.ToolError, match="Timing is not met"):
        pyrospike.synth(design.folder, vivado=True, core_only=True)


@pytest.mark.parametrize(
    ("variable", "value", "message"),
    [
        ("SETUP", "-0.001", "the setup slack is -0.001 ns at 100 MHz"),
        ("HOLD", "-0.1", "the hold slack is -0.1 ns"),
        ("SETUP", " ", "No path has a setup constraint"),
        ("PROGRESS", "40%", "implementation failed"),
        ("BOARDS", "other:board:part0:1.0", "no board files for PYNQ-Z2"),
        ("PATH", "", "vivado was not found"),
    ],
)
def test_a_failed_run_gives_no_bitstream(design, calls, monkeypatch, variable, value, message):
    monkeypatch.setenv(variable, value)
    with pytest.raises(pyrospike.ToolError, match=message):
        pyrospike.synth(design.folder, vivado=True)
    assert not list(design.folder.glob("out/pyrospike.*"))


def test_a_users_board_keeps_its_text_and_its_settings(calls, tmp_path):
    title = 'Mine [exit 7] $x "{\\ <b>é'
    text = re.sub("title.*|vivado_boards.*", "", board_file("pynq-z2").read_text())
    (board := tmp_path / "mine.toml").write_text(f"title = '{title}'\nclock_mhz = 125\n{text}")
    design = build_design(small_listener(), tmp_path, board, goal="small")
    with pytest.raises(pyrospike.ToolError, match=re.escape(f"no board files for {title[:-1]}")):
        pyrospike.synth(design.folder, vivado=True)
    assert "<b>" not in (design.folder / "README.md").read_text()

    board.write_text(board.read_text() + "[processing_system]\nPCW_UIPARAM_DDR_PARTNO = 'A [b]'\n")
    pyrospike.synth(
        build_design(small_listener(), tmp_path, board, goal="small").folder, vivado=True
    )
    properties = " ".join(words[1] for words in calls("set_property"))
    assert "CONFIG.PCW_UIPARAM_DDR_PARTNO {A [b]}" in properties and "FREQMHZ 125" in properties
    assert "apply_board_preset 0" in calls("apply_bd_automation")[0][3]
