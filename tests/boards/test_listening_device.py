"""`build --microphone`, from the options to the bitstream. Vivado is never run."""

import json
import re
import runpy
import shutil
import subprocess
from types import SimpleNamespace

import pytest
from detectors import build_design, small_listener
from prerequisites import need
from vivado_stand_in import calls as calls

import pyrospike
from pyrospike.boards.catalog import board_file, load_board
from pyrospike.boards.pins import WIRED
from pyrospike.boards.resources import Resources
from pyrospike.commands import build
from pyrospike.commands.microphone import _against_librosa
from pyrospike.commands.models import open_model
from pyrospike.data.audio.spec import MelFrontEnd
from pyrospike.detection.alarm import rule_of
from pyrospike.detection.fabric import fixed_front_end, listener_design
from pyrospike.graph.hops import in_hops
from pyrospike.hw.bus.registers import REGISTERS
from pyrospike.hw.manifest import load_design
from pyrospike.hw.microphone import top
from pyrospike.hw.plan.planner import Plan
from pyrospike.modelfile import save_model
from pyrospike.sim.lint import lint_warnings
from pyrospike.synthesis.nextpnr import Routed

FRONTEND = MelFrontEnd(clip_samples=16 * 256, bands=14, window=256, hop=256)
ARTIX = 'title = "mine"\npart = "xc7a35tcpg236-1"\n[pins]\nclock = { at = "W5" }\n'
ARTIX += "".join(f'{role} = {{ at = "J{at}" }}\n' for at, role in enumerate(WIRED))
# Whether the microphone is clocked, and the pins: after power-up, later, and with the button down.
BENCH = """
module bench;
  reg clock = 0, button = 1, clocked;
  pyrospike_top top (.clock(clock), .button(button), .sd(1'b0));
  always #1 clock = ~clock;
  always @(posedge top.sck) clocked = 1;
  task show; begin
    #20 clocked = 0;
    #400 $display("%b %b", clocked, {top.fault, top.alarm, top.alarm_led, top.uart});
  end endtask
  initial begin show; #2048 show; button = 0; show; $finish; end
endmodule
"""


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    path = tmp_path_factory.mktemp("a [b] $c") / "model.safetensors"
    save_model(small_listener(FRONTEND), path)
    return path


@pytest.fixture(scope="module")
def built(model):
    """Only the top module is for the board in hand, since the others take most of the time."""
    kept = {}

    def once(function):
        def remembered(*arguments, **options):
            if function not in kept:
                kept[function] = function(*arguments, **options)
            return kept[function]

        return remembered

    slow = [(Plan, "build"), (build, "emit")]
    slow += [(top, name) for name in ("Listener", "ResetButton", "to_verilog")]

    def built(folder, board, **options):
        with pytest.MonkeyPatch.context() as patch:
            for owner, name in slow:
                patch.setattr(owner, name, once(getattr(owner, name)))
            return build_design(model, folder, board, microphone="i2s", **options)

    return built


@pytest.fixture(scope="module", autouse=True)
def zynq(built, model):
    """The first to be built, since it has every module."""
    return built(model.parent, "pynq-z2", gain_db=12)


def ports(design):
    text = (design.folder / "rtl/pyrospike_top.v").read_text()
    return {name: way for way, name in re.findall(r"(in|out)put wire (\w+)", text)}


def test_the_plan_counts_the_listener_and_keeps_up_at_its_lowest_clock(model, zynq):
    planned = pyrospike.plan(model, board="pynq-z2", microphone="i2s")
    listener, *core = planned["stages"]
    assert listener["stage"] == "listener" and planned["microphone"]["gain_db"] == 24
    assert planned["dsp"] == listener["dsp"] + sum(stage["dsp"] for stage in core)
    assert zynq.manifest.stream and zynq.manifest.microphone.gain_db == 12
    lowest = planned["microphone"]["lowest_clock_mhz"]
    pyrospike.plan(model, board="pynq-z2", microphone="i2s", clock_mhz=lowest)
    with pytest.raises(pyrospike.InputError, match="Raise --clock"):
        pyrospike.plan(model, board="pynq-z2", microphone="i2s", clock_mhz=lowest - 1.024)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"board": "ultra96-v2"}, "has no pins for a microphone. Choose one of .*ulx3s-25f"),
        ({"microphone": "pdm"}, "must be i2s"),
        ({"microphone": None, "gain_db": 0}, "Add --microphone"),
        ({"gain_db": 5}, "--gain must be"),
        ({"clock_mhz": 50}, "25 MHz oscillator"),
        ({"loadable": True}, "Leave out --loadable"),
        ({"beside": ["mlccnn"]}, "Leave out --with"),
        ({"model": "mlccnn"}, "needs a detector of sound"),
    ],
)
def test_what_cannot_listen_is_refused(model, options, message):
    with pytest.raises(pyrospike.InputError, match=message):
        pyrospike.plan(**{"model": model, "board": "ulx3s-25f", "microphone": "i2s"} | options)


def test_a_device_that_is_too_large_is_told_by_how_much(model, tmp_path):
    device = "device = { lut = 3000, ff = 9000, bram36 = 20, dsp = 20 }\n"
    (board := tmp_path / "tiny.toml").write_text(device + board_file("ulx3s-25f").read_text())
    assert pyrospike.plan(model, board=board, goal="small", stream=True)["lut"] < 2250
    with pytest.raises(pyrospike.InputError, match=r"LUT where it may take 2,250 \(.* network"):
        pyrospike.plan(model, board=board, microphone="i2s")


def test_both_tops_are_clean(zynq):
    assert zynq.manifest.axi_top == "pyrospike_axi" and lint_warnings(zynq) == []


def test_beside_a_processor_every_pin_leaves_the_block_design(zynq, calls, tmp_path):
    folder = shutil.copytree(zynq.folder, tmp_path / "copy")
    assert pyrospike.synth(folder, vivado=True)["bitstream"]
    pins = {name: way for name, way in ports(zynq).items() if name in zynq.manifest.board.pins}
    made = {name: way for _, way, name in calls("create_bd_port")}
    assert made == {name: way[0].upper() for name, way in pins.items()} and len(made) == 11
    links = calls("connect_bd_net")
    assert all([name, f"pyrospike/{name}"] in links for name in made)
    assert ["pyrospike/irq", "ps/IRQ_F2P"] in links
    assert [words[1] for words in calls("ipx::associate_bus_interfaces")] == ["s_axi"]
    constraints = (folder / "vivado/system.xdc").read_text()
    assert set(re.findall(r"PACKAGE_PIN .*ports (\w+)", constraints)) == made.keys()
    assert "PULLDOWN} [get_ports sd]" in constraints

    need("dtc")
    overlay, node = tmp_path / "overlay.dtbo", "/fragment@1/__overlay__/pyrospike@40000000"
    subprocess.run(["dtc", "-@", "-o", overlay, folder / "linux/pyrospike.dts"], check=True)
    assert subprocess.check_output(["fdtget", overlay, node, "interrupts"]) == b"0 29 4\n"


def test_the_watcher_reads_the_pins_after_each_sleep(zynq):
    status, words = REGISTERS["STATUS"], [0] * 16

    def sleep():
        assert words[REGISTERS["IRQ_ENABLE"].offset // 4] == 0b11000
        words[status.offset // 4] = status.field("alarm_pin").mask

    lines = runpy.run_path(zynq.folder / "linux/watch.py")["watch"](words, sleep)
    assert [next(lines), next(lines)] == ["alarm 0, fault 0", "alarm 1, fault 0"]


def test_a_users_amd_board_has_a_bitstream_only_if_timing_is_met(
    built, calls, tmp_path, monkeypatch
):
    (board := tmp_path / "mine.toml").write_text(ARTIX)
    design = built(tmp_path, board)
    assert ports(design).keys() == {"clock", *WIRED}
    bitstream = design.folder / "out/pyrospike.bit"
    assert pyrospike.synth(design.folder, vivado=True)["bitstream"] == str(bitstream)
    assert bitstream.is_file() and not calls("create_bd_cell")
    monkeypatch.setenv("SETUP", "-1")
    with pytest.raises(pyrospike.ToolError, match="Timing is not met"):
        pyrospike.synth(design.folder, vivado=True)
    assert not bitstream.exists()


def test_the_top_starts_by_itself_and_has_the_boards_polarities(built, tmp_path):
    need("iverilog")
    design = built(tmp_path, roomy("icebreaker", tmp_path))
    (tmp_path / "bench.v").write_text(BENCH)
    sources = design.folder.glob("rtl/*.v")
    subprocess.run(
        ["iverilog", "-g2012", "-s", "bench", "bench.v", *sources], cwd=tmp_path, check=True
    )
    printed = subprocess.check_output(["vvp", "a.out"], cwd=tmp_path, text=True)
    assert printed.splitlines()[:3] == ["0 1011", "1 1011", "0 1011"]


def roomy(board, folder):
    device = "device = { lut = 24000, ff = 24000, bram36 = 28, dsp = 28 }\n"
    (path := folder / "board.toml").write_text(device + board_file(board).read_text())
    return path


def as_a_counter(design, clock_mhz):
    """Leaves only the top module's ports, since a whole device takes a minute to route."""
    path, manifest = design.folder / "rtl/pyrospike_top.v", design.folder / "design.json"
    outputs = ", ".join(name for name, way in ports(design).items() if way == "out")
    body = f"reg [8:0] n; always @(posedge clock) n <= n + (sd ^ button); assign {{{outputs}}} = n;"
    path.write_text(path.read_text().partition("\n);")[0] + f"\n); {body} endmodule")
    fields = json.loads(manifest.read_text()) | {"synthesis_sources": ["rtl/pyrospike_top.v"]}
    fields["board"]["clock_mhz"] = clock_mhz
    manifest.write_text(json.dumps(fields))


@pytest.mark.parametrize(
    ("board", "preamble"), [("ulx3s-25f", "ffffbdb3"), ("icebreaker", "7eaa997e")]
)
def test_the_open_tools_make_a_bitstream_if_timing_is_met(built, board, preamble, tmp_path):
    design = built(tmp_path, roomy(board, tmp_path))
    pins = design.manifest.board.pins
    assert ports(design).keys() == pins.keys()
    as_a_counter(design, 12)
    routed = pyrospike.synth(design.folder, route=True)
    (bitstream,) = design.folder.glob("out/pyrospike.*")
    assert routed["timing_met"] and routed["bitstream"] == str(bitstream)
    assert routed["ff"] == list(ports(design).values()).count("out")
    assert bytes.fromhex(preamble) in bitstream.read_bytes()[:200]
    assert f" out/{bitstream.name}\n" in (design.folder / "README.md").read_text()
    assert routed["slowest_paths"][0]["ns"] == pytest.approx(1000 / routed["mhz"], abs=0.002)
    assert routed["critical_path"][0] == "n" or routed["critical_path"][0] in pins
    if board == "icebreaker":
        as_a_counter(design, 900)
        routed = pyrospike.synth(design.folder, route=True)
        assert not (routed["timing_met"] or routed["bitstream"] or bitstream.exists())


def test_another_design_removes_the_bitstream(built, tmp_path):
    bitstream = built(tmp_path, "ulx3s-25f").folder / "out/pyrospike.bit"
    bitstream.parent.mkdir()
    bitstream.touch()
    built(tmp_path, "ulx3s-25f")
    assert bitstream.exists()
    built(tmp_path, "ulx3s-25f", gain_db=6)
    assert not bitstream.exists()


def test_a_design_that_changes_while_it_is_routed_gets_no_bitstream(built, tmp_path, monkeypatch):
    folder = built(tmp_path, "ulx3s-25f").folder

    def edited_meanwhile(*arguments):
        (folder / "pins.lpf").write_text("")
        return Routed(100, Resources(), [], b"bits")

    monkeypatch.setattr("pyrospike.commands.nextpnr.place_and_route", edited_meanwhile)
    with pytest.raises(pyrospike.InputError, match="changed while it was routed"):
        pyrospike.synth(folder, route=True)
    assert not list(folder.glob("out/pyrospike.*"))


def test_the_bundled_front_end_is_near_librosas_on_the_synthetic_clips():
    model = open_model("csnn")
    design = SimpleNamespace(trained=model.trained, network=model.integer)
    fixed = fixed_front_end(model.trained, model.integer)
    assert _against_librosa(design, fixed, None, None, None)["codes_within_one"] > 0.999


@pytest.mark.parametrize("margin", [-11, -3])
def test_a_sites_margin_reaches_the_device(margin):
    own, board = open_model("csnn"), load_board("ulx3s-25f")
    model = build._at_margin("csnn", margin)
    judging = listener_design(model.trained, in_hops(own.integer), board.fabric, 25).judging
    rule = rule_of(own.trained, margin=margin)
    assert (judging.margin, judging.rise, judging.limit) == (margin, rule.rise, rule.limit)


def test_build_stores_a_margin_unless_no_sure_fire_would_reach_it(model, tmp_path):
    pyrospike.build(model, tmp_path, board="pynq-z2", microphone="i2s", margin=2)
    assert load_design(tmp_path).trained.calibration.margin == 2
    with pytest.raises(pyrospike.InputError, match="--margin must be from -15"):
        pyrospike.build("csnn", tmp_path, board="pynq-z2", margin=-16)
