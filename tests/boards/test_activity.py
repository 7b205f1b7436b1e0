"""Switching activity from `verify` to the power estimate. Vivado is a stand-in."""

import re
import shutil
from pathlib import Path

from vivado_stand_in import calls as calls
from vivado_stand_in import power, table, write_reports

import pyrospike


def path_to(instance, saif):
    """The instances around the first of that name."""
    assert saif.count("(") == saif.count(")")
    before, around = saif.partition(f"(INSTANCE {instance}\n")[0], []
    for name, closed in re.findall(r"\((?:INSTANCE (\S+))?|(\))", before):
        around = around[:-1] if closed else [*around, name]
    return "/".join(filter(None, around))


def test_vivado_gets_the_activity_of_this_very_design(sensor_design, calls, tmp_path):
    folder = shutil.copytree(sensor_design.folder, tmp_path / "a design")
    assert "assumed activity" in pyrospike.synth(folder, vivado=True)["power"]["method"]
    assert not calls("read_saif")

    found = pyrospike.verify(folder, cocotb=False, activity=True)
    saif = Path(found["activity"]).read_text()
    assert saif.startswith("(SAIFILE") and path_to("core", saif) == "pyrospike_top"
    picoseconds = int(re.search(r"DURATION (\d+)", saif)[1])
    toggles = dict(re.findall(r"\((aclk|m_axis_tvalid) .*TC (\d+)", saif))
    assert picoseconds / int(toggles["aclk"]) == 500_000 / sensor_design.manifest.board.clock_mhz
    assert int(toggles["m_axis_tvalid"]) >= 2 * found["samples"] - 1

    write_reports(power=power() + table(("Design Nets Matched", "37%   (37/100)"), ("a", "b")))
    for core_only, above in (False, "bench/system_i/pyrospike/inst"), (True, "bench"):
        estimate = pyrospike.synth(folder, vivado=True, core_only=core_only)["power"]
        assert "simulated activity of 37%" in estimate["method"]
        ((*options, given),) = calls("read_saif")
        assert options == ["-strip_path", "bench"]
        assert path_to("core", Path(given).read_text()) == above

    pyrospike.build("mlccnn", folder, board="pynq-z2", goal="small", clock_mhz=50)
    assert not Path(found["activity"]).exists()
