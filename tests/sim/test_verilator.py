from small_cores import codes_for, edited

from pyrospike.graph import integer
from pyrospike.sim import verilator
from pyrospike.sim.bulk import BulkSimulator


def mismatches(design):
    codes = codes_for(design.network, 8)
    expected = integer.trace(design.network, codes)
    return BulkSimulator(design).run(codes).mismatches(*expected, design.network.alarm)


def test_a_kernel_that_its_lanes_share_is_still_the_folders_own(small_core, tmp_path, monkeypatch):
    monkeypatch.setattr(verilator, "LIBRARY_BYTES", 0)
    design, kernel = small_core("csnn"), "pyrospike_core_layer1_kernel"
    assert kernel in verilator._libraries(design.verilog())
    assert not mismatches(design)
    broken = edited(design, tmp_path, f"{kernel}.v", r"= ~ ones", "= ones")
    assert {each.trace for each in mismatches(broken)} == {"layer1.currents"}
