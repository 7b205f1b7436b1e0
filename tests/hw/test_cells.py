"""Cells: their mapped twins equal the portable ones, and take the sites that were planned."""

import re
from functools import cache

import numpy as np
import pytest
from amaranth.hdl import Module
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from pyrospike.boards.device import ECP5, SERIES_7, ULTRASCALE_PLUS
from pyrospike.hw.cells.accumulator import Accumulator
from pyrospike.hw.cells.adder import Adder, Operand
from pyrospike.hw.cells.cell import place
from pyrospike.hw.cells.counters import Counters, FullAdder, TableCounter
from pyrospike.hw.cells.multiplier import MultiplyAdd
from pyrospike.hw.emit import to_verilog
from pyrospike.hw.spiking.kernel import LONGEST_CASCADE, Kernel, KernelDesign
from pyrospike.synthesis.equivalence import differences
from pyrospike.synthesis.yosys import synthesize

CELLS = [
    FullAdder(2),
    TableCounter(6),
    Counters(((5,),)),
    Counters(((0, 3),)),
    Adder(11, (Operand(0x3FF, 0x21), Operand(0x1F7), Operand(0x0C3, 0x80)), (0x408,)),
    Adder(6, (Operand(0xF), Operand(0x9))),
    Adder(9, (Operand(0x1FF), Operand(0x3F)), (3, 3, 500, 77), has_carry=True),
    Accumulator(10),
    MultiplyAdd(-(1 << 24) + 1, 9, from_cascade=False, to_cascade=True),
    MultiplyAdd(70_001, 18, from_cascade=True, to_cascade=False),
]
PRIMITIVES = re.compile(r"^  (LUT6_2|CARRY\d|DSP48E\d) ", re.MULTILINE)


class Holder(wiring.Component):
    """Holds cells, with a port for each of theirs."""

    def __init__(self, cells):
        self._cells, members = cells, {}
        for at, cell in enumerate(cells):
            members |= {f"{port}_{at}": In(width) for port, width in cell.inputs.items()}
            members[f"sum_{at}"] = Out(cell.sum_bits)
        super().__init__(members)

    def elaborate(self, platform):
        m = Module()
        for at, cell in enumerate(self._cells):
            ports = {port: getattr(self, f"{port}_{at}") for port in cell.inputs}
            m.d.comb += getattr(self, f"sum_{at}").eq(place(m, f"cell{at}", cell, ports))
        return m


def cells_for(device):
    return CELLS + ([Counters(((1,), (4, 5)))] if device is ULTRASCALE_PLUS else [])


@cache
def twins(device):
    parts = {"holder": Holder(cells_for(device))}
    return [to_verilog(parts, each)["holder.v"] for each in (None, device)]


def compared(portable, mapped):
    return differences({"holder.v": portable.encode()}, {"holder.v": mapped.encode()})


@pytest.mark.parametrize(
    ("device", "primitives"),
    [(SERIES_7, "CARRY4 DSP48E1 LUT6_2"), (ULTRASCALE_PLUS, "CARRY8 DSP48E2 LUT6_2")],
)
def test_the_twins_are_equal_and_cost_what_was_planned(device, primitives):
    portable, mapped = twins(device)
    assert not PRIMITIVES.search(portable)
    assert set(PRIMITIVES.findall(mapped)) == set(primitives.split())
    assert compared(portable, mapped) == []
    synthesized = synthesize({"holder.v": mapped.encode()}, device)
    assert synthesized.lut_levels("holder") == 2  # no path ripples through an adder's LUTs
    counted = synthesized.resources("holder")
    planned = [cell.cost(device) for cell in cells_for(device)]
    assert counted == sum(planned[1:], planned[0])


def test_a_lattice_part_gets_the_portable_verilog():
    portable, given = twins(ECP5)
    assert given == portable


@pytest.mark.parametrize(
    ("device", "pattern", "replacement", "complaint"),
    [
        (SERIES_7, "9669699669969669", "9669699669969668", "count7_0 does not equal"),
        (SERIES_7, r"\.CEM\(1'h1", ".CEM(1'h0", "multiply_add_0 does not equal"),
        (SERIES_7, r"\.ones\(ones_1\)", ".ones()", "holder has no primitive, yet differs"),
        (SERIES_7, r"\.CYINIT", ".CIN", "could not be checked"),
        (SERIES_7, r"\Z", "module more; endmodule", "does not hold the modules of its"),
        (ULTRASCALE_PLUS, "DUAL_CY4", "SINGLE_CY8", "count7and13_0 does not equal"),
        (ULTRASCALE_PLUS, "9'h015", "9'h195", "multiply_add_1 does not equal"),
    ],
)
def test_a_seeded_fault_is_found(device, pattern, replacement, complaint):
    portable, mapped = twins(device)
    faulty, count = re.subn(pattern, replacement, mapped, count=1)
    assert count
    (found,) = compared(portable, faulty)
    assert complaint in found


def test_a_file_that_the_synthesizer_would_lack_is_found():
    (found,) = differences({"a.v": b"", "b.v": b""}, {"a.v": b""})
    assert found.startswith("b.v is not given")


def test_a_carry_input_without_a_lut_takes_a_site():
    verilog = b"""module top(input [3:0] a, b, output [2:0] o);
        wire [3:0] sums;
        wire both = a[0] ^ b[0];
        CARRY4 chain (.CI(1'b0), .CYINIT(a[1]), .DI(b), .S({a[3:2], both, both}), .O(sums));
        assign o = sums[2:0];
    endmodule"""
    # One LUT, which can reach only one of its two pins; nothing reads the fourth position.
    assert synthesize({"top.v": verilog}, SERIES_7).resources("top").lut == 3


def test_no_cascade_outgrows_a_column_of_dsps():
    design = KernelDesign(np.ones((1, 2 * LONGEST_CASCADE + 1), int), 8, False, 99, SERIES_7)
    verilog = to_verilog({"kernel": Kernel(design)}, SERIES_7)["kernel.v"]
    modules = verilog.split("endmodule")
    starts = [re.search(r"module (\S+)", each)[1] for each in modules if ".C(so_far)" in each]
    assert sum(modules[0].count(f"{name} ") for name in starts) == 3
