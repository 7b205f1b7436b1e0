import pytest

from pyrospike.boards.catalog import board_file, board_names, load_board
from pyrospike.boards.device import ECP5, ICE40, SERIES_7, ULTRASCALE_PLUS
from pyrospike.boards.pins import platform_class
from pyrospike.boards.resources import Resources
from pyrospike.common.errors import InputError

WHOLE, PINS = board_file("pynq-z2").read_text().split("[pins]")
WHOLE += "device = { lut = 53200, ff = 106400, bram36 = 140, dsp = 220 }\n"
WIRED = f"{WHOLE}[pins]{PINS}"
ULX3S = board_file("ulx3s-25f").read_text()


def test_the_listed_boards():
    families = {name: load_board(name).family.name for name in board_names()}
    assert len(families) == 12
    assert {name for name in families if families[name] == "zynqmp"} == {"kv260", "ultra96-v2"}


@pytest.mark.parametrize(
    ("part", "fabric", "luts"),
    [
        ("xc7a35ticsg324-1L", SERIES_7, 20_800),
        ("xc7s15ftgb196-1", SERIES_7, 8000),
        ("xc7z020clg400-1", SERIES_7, 53_200),
        ("xcku5p-ffvb676-2-e", ULTRASCALE_PLUS, 216_960),
        ("xczu7ev-ffvc1156-2-e", ULTRASCALE_PLUS, 230_400),
        ("xqk26-sfvc784-2LV-i", ULTRASCALE_PLUS, 117_120),
        ("LFE5U-25F-6BG381C", ECP5, 24_288),
        ("iCE40UP5K-SG48", ICE40, 5280),
    ],
)
def test_a_part_is_a_target_without_a_processor(part, fabric, luts):
    board = load_board(part)
    assert (board.part, board.fabric, board.device.lut) == (part, fabric, luts)
    assert board.family.processor is None and board.dma == Resources()


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("pynq", "no such board"),
        ("xc7a35t; exit", "no such board"),
        ("xc7a35t", "with its package and speed"),
        ("LFE5U-25F", "with its package and speed"),
        ("xczu49dr-ffvf1760-2-e", "size of this part is not known"),
        ("xcku040-ffva1156-2-e", "size of this part is not known"),
    ],
)
def test_a_bad_name_is_refused(name, message):
    with pytest.raises(InputError, match=message):
        load_board(name)


@pytest.mark.parametrize("name", ["ulx3s-25f", "icebreaker"])
def test_the_part_and_the_clock_are_the_platforms(name):
    board = load_board(name)
    platform = platform_class(board.platform)()
    assert board.part.startswith(platform.device) and platform.package in board.part
    assert board.clock_mhz * 1e6 == platform.default_clk_frequency


def test_pins_come_from_the_platform_with_their_polarity():
    pins = load_board("icebreaker").pins
    found = [(pins[role].at, pins[role].inverted) for role in ("sd", "uart", "button", "alarm_led")]
    assert found == [("47", False), ("9", False), ("10", True), ("11", True)]


def test_a_file_from_windows(tmp_path):
    (path := tmp_path / "board.toml").write_text(WIRED, "utf-8-sig", newline="\r\n")
    assert load_board(path) == load_board("pynq-z2")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "missing required field `title`"),
        (WHOLE[:70], "not a board file"),
        (WHOLE + "clock = 50", "unknown field `clock`"),
        (WHOLE + "clock_mhz = 1e8", "clock_mhz"),
        (WHOLE + "clock_mhz = nan", "clock_mhz"),
        (WHOLE.replace("xc7z020", "xc6slx9"), "must be of the 7 series"),
        (WHOLE.replace("400-1", "400-1\\n"), "part"),
        (WHOLE.replace("lut = 53200, ", ""), "needs `lut` and `ff` above 0"),
        (WHOLE.replace("220", "-1"), "no amount below 0"),
        (WHOLE.replace("140", "2"), "too little `bram36` even for the DMA"),
        (WHOLE.replace("53200", "inf"), "needs `lut`"),
        (WHOLE + "[processing_system]\nDDR = 1", "processing_system"),
        (WHOLE.replace("xc7z020", "xc7a35t"), "are for a Zynq's processor"),
        ('title = "mine"\npart = "xcvu19p-fsva3824-1-e"', "is not known. Add `device ="),
        (WHOLE + "#" * 70_000, "larger than 64 KiB"),
        (WHOLE + "a = " + "[" * 9000, "not a board file"),
        (WIRED.replace("\nfault =", "\n#"), "lacks `fault`"),
        (WIRED.replace("W14", "Y14"), "uses Y14 more than once"),
        (WIRED.replace("W14", "W14]; exit"), "pins"),
        (WIRED.replace('"W16"', '"W16", inverted = true'), "can be inverted, not `fault`"),
        (WIRED.replace("W14", "led_0"), "needs a `platform`"),
        (WIRED + 'clock = { at = "H16" }', "needs no `clock`"),
        (ULX3S.replace("\nclock =", "\n#"), "lacks `clock`"),
        (ULX3S.replace("led_0", "led_9"), "has no pin led_9"),
        (ULX3S.replace("led_0", "C2"), "uses C2 more than once"),
        (ULX3S.replace("ulx3s.", "ulx4s."), "has no platform"),
    ],
    ids=lambda text: text[-20:],
)
def test_a_bad_file_is_refused(text, message, tmp_path):
    (path := tmp_path / "board.toml").write_text(text)
    with pytest.raises(InputError, match=message) as raised:
        load_board(path)
    assert str(raised.value).startswith(str(path))
