"""What a kind of FPGA fabric has, and what its parts cost."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from math import ceil
from typing import Literal, NamedTuple

from pyrospike.boards.resources import Resources

_NEIGHBOURING_DSPS = 8  # that one register can reach in time
_USABLE = Resources(lut=0.75, ff=0.6, bram36=0.92, dsp=0.945, carry4=0.6)


class RamShape(NamedTuple):
    words: int
    bits: int


class Primitive(NamedTuple):
    """A cell of a mapped netlist. "free logic" passes a path on without adding a level of LUTs."""

    kind: Literal["lut", "lut memory", "free logic", "clocked"]
    cost: Resources


@dataclass(frozen=True, eq=False, kw_only=True)
class Device:
    """The facts from which the planner and the generators work. Amounts belong to a board."""

    lut_inputs: int
    joined_luts: int  # that a slice's own multiplexers join into one larger table
    choices_per_lut: int  # two-way choices of a bit that fit in one LUT
    mapped_choices_per_lut: float  # and how many Yosys gets in
    # For each bit of a term in a long sum, as Yosys maps it; and of one that a table switches.
    term_luts: float
    switched_term_luts: float
    carry_bits: int  # of the one carry chain in a slice
    chain_end_luts: int = 0  # that lead into a carry chain and out of it
    ffs_per_lut: int

    lut_ram_shapes: tuple[RamShape, ...]  # of one cell, the shallowest first; if it has any
    lut_ram_luts: int  # that such a cell takes
    shift_register_depth: int  # of one LUT; 0 if LUTs cannot shift
    shortest_shift_register: int  # from which synthesis puts registers in a row into a LUT

    block_ram_size: float = 0.5  # of one block, in `bram36`
    # Of one block. The last and widest needs one port to read and one to write.
    block_ram_shapes: tuple[RamShape, ...]
    block_ram_ports: int
    joined_block_rams: int  # blocks that make one deeper memory, with no multiplexer
    luts_to_save_a_block: int  # of multiplexers, that are worth spending for one `bram36`

    multiplier_bits: tuple[int, int]  # of a DSP's signed operands, the wider first
    dsp_absorbs: bool = True  # synthesis moves the registers and an adder beside a product into it
    shell_luts: int = 0  # that the bus shell takes more than on Xilinx's fabric
    shell_bram36: float = 0  # for its queue, where LUTs cannot be RAM
    # The share of each that a plan may take, which leaves room for routing.
    usable: Resources = _USABLE

    yosys_pass: str
    primitives: Mapping[str, Primitive]
    dsp_primitive: str | None = None  # where synthesis gets cells that are made of primitives
    nextpnr: str | None = None  # the open router's program, if there is one

    @property
    def maps_cells(self) -> bool:
        return self.dsp_primitive is not None

    def slices(self, used: Resources) -> int:
        """The fewest that hold it. A slice has a LUT for each bit of its carry chain."""
        luts = self.carry_bits
        return ceil(max(used.lut / luts, used.ff / (luts * self.ffs_per_lut), used.carry4))

    def mux_luts(self, choices: float) -> float:
        """LUTs for this many two-way choices of a bit."""
        return choices / self.mapped_choices_per_lut

    def chain_cost(self, width: int) -> Resources:
        """Of a carry chain with a LUT for each bit."""
        return Resources(lut=width + self.chain_end_luts, carry4=ceil(width / self.carry_bits))

    def adder_cost(self, width: int) -> Resources:
        """With the register after it. The narrowest are plain logic."""
        return (self.chain_cost(width) if width > 2 else Resources(lut=width)) + Resources(ff=width)

    def delay_cost(self, cycles: int) -> Resources:
        """Of one bit in a row of registers that nothing taps."""
        if self.shift_register_depth and cycles >= self.shortest_shift_register:
            return Resources(lut=ceil(cycles / self.shift_register_depth))
        return Resources(ff=cycles)

    def far_apart(self, multipliers: int) -> bool:
        """Whether so many DSPs each need copies of their factors in the fabric nearby."""
        return not self.dsp_absorbs and multipliers > _NEIGHBOURING_DSPS

    def multiplier_cost(self, one: int, other: int) -> Resources:
        """Of signed operands so wide. Wider than a DSP's, they take several, and adders."""
        narrow, wide = sorted((one, other))
        tile_bits = self.multiplier_bits[1] - 1  # a further tile has no sign
        tiles = 1
        for bits, most in zip((wide, narrow), self.multiplier_bits, strict=True):
            tiles *= 1 + ceil(max(bits - most, 0) / tile_bits)
        cost = Resources(dsp=tiles) + self.adder_cost(wide) * (tiles - 1)
        return cost if self.dsp_absorbs else cost + Resources(ff=one + other)


_XILINX_LUT_MEMORIES = {
    "SRL16E": 1, "SRLC32E": 1, "RAM32X1S": 1, "RAM64X1S": 1, "RAM128X1S": 2, "RAM256X1S": 4,
    "RAM512X1S": 8, "RAM32X1D": 2, "RAM64X1D": 2, "RAM128X1D": 4, "RAM256X1D": 8, "RAM32M": 4,
    "RAM64M": 4, "RAM32M16": 8, "RAM64M8": 8, "RAM32X16DR8": 8, "RAM64X8SW": 8,
}  # fmt: skip
_XILINX_PRIMITIVES = {
    **{name: Primitive("lut", Resources(lut=1)) for name in ("INV", "LUT6_2")},
    **{f"LUT{inputs}": Primitive("lut", Resources(lut=1)) for inputs in range(1, 7)},
    **{name: Primitive("lut memory", Resources(lut=n)) for name, n in _XILINX_LUT_MEMORIES.items()},
    **{f"MUXF{level}": Primitive("free logic", Resources()) for level in (7, 8, 9)},
    "CARRY4": Primitive("free logic", Resources(carry4=1)),
    "CARRY8": Primitive("free logic", Resources(carry4=1)),
    **{f"FD{kind}E": Primitive("clocked", Resources(ff=1)) for kind in "RSCP"},
    **{f"RAMB18E{series}": Primitive("clocked", Resources(bram36=0.5)) for series in (1, 2)},
    **{f"RAMB36E{series}": Primitive("clocked", Resources(bram36=1)) for series in (1, 2)},
    **{f"DSP48E{series}": Primitive("clocked", Resources(dsp=1)) for series in (1, 2)},
}

SERIES_7 = Device(
    lut_inputs=6,
    joined_luts=4,
    choices_per_lut=3,
    mapped_choices_per_lut=2.1,
    term_luts=1.65,
    switched_term_luts=2.3,
    carry_bits=4,
    ffs_per_lut=2,
    lut_ram_shapes=(RamShape(32, 6), RamShape(64, 3)),
    lut_ram_luts=4,
    shift_register_depth=32,
    shortest_shift_register=3,
    block_ram_shapes=(
        RamShape(16384, 1),
        RamShape(8192, 2),
        RamShape(4096, 4),
        RamShape(2048, 9),
        RamShape(1024, 18),
        RamShape(512, 36),
    ),
    block_ram_ports=2,
    joined_block_rams=2,
    luts_to_save_a_block=245,
    multiplier_bits=(25, 18),
    yosys_pass="synth_xilinx -family xc7 -flatten -abc9 -noiopad -noclkbuf",
    primitives=_XILINX_PRIMITIVES,
    dsp_primitive="DSP48E1",
)
ULTRASCALE_PLUS = replace(
    SERIES_7,
    joined_luts=8,
    carry_bits=8,
    lut_ram_shapes=(RamShape(32, 14), RamShape(64, 7)),
    lut_ram_luts=8,
    multiplier_bits=(27, 18),
    dsp_primitive="DSP48E2",
    yosys_pass=SERIES_7.yosys_pass.replace("xc7", "xcup"),
    # Yosys writes CARRY4s for this family too.
    primitives=_XILINX_PRIMITIVES | {"CARRY4": Primitive("free logic", Resources(carry4=0.5))},
)

_ECP5_PRIMITIVES = {
    "LUT4": Primitive("lut", Resources(lut=1)),
    "TRELLIS_DPR16X4": Primitive("lut memory", Resources(lut=6)),
    **{name: Primitive("free logic", Resources()) for name in ("PFUMX", "L6MUX21")},
    "CCU2C": Primitive("free logic", Resources(lut=2, carry4=1)),
    "TRELLIS_FF": Primitive("clocked", Resources(ff=1)),
    **{name: Primitive("clocked", Resources(bram36=0.5)) for name in ("DP16KD", "PDPW16KD")},
    "MULT18X18D": Primitive("free logic", Resources(dsp=1)),
}

# Lattice's. Its 18-kbit block RAM is half a `bram36`.
ECP5 = Device(
    lut_inputs=4,
    joined_luts=8,
    choices_per_lut=1,
    mapped_choices_per_lut=1,
    term_luts=2.5,
    switched_term_luts=4.85,
    carry_bits=2,
    chain_end_luts=4,
    ffs_per_lut=1,
    lut_ram_shapes=(RamShape(16, 4),),
    lut_ram_luts=6,  # four hold the words, and two more make the write port
    shift_register_depth=0,
    shortest_shift_register=0,
    block_ram_shapes=SERIES_7.block_ram_shapes,
    block_ram_ports=2,
    joined_block_rams=1,
    luts_to_save_a_block=245,
    multiplier_bits=(18, 18),
    dsp_absorbs=False,
    shell_luts=240,
    yosys_pass="synth_ecp5",
    primitives=_ECP5_PRIMITIVES,
    nextpnr="nextpnr-ecp5",
)

_ICE40_PRIMITIVES = {
    "SB_LUT4": Primitive("lut", Resources(lut=1)),
    "SB_CARRY": Primitive("free logic", Resources(carry4=1 / 8)),
    **{
        f"SB_DFF{enable}{reset}": Primitive("clocked", Resources(ff=1))
        for enable in ("", "E")
        for reset in ("", "R", "S", "SR", "SS")
    },
    "SB_RAM40_4K": Primitive("clocked", Resources(bram36=1 / 8)),
    "SB_MAC16": Primitive("free logic", Resources(dsp=1)),
}

# What `synth_ice40 -dsp` does, less its pass `ice40_dsp`. In Yosys 0.69 that crashes on a product
# with two registers after it, or makes it zero.
_ICE40_MULTIPLIERS = (
    "proc; opt_expr; wreduce; techmap -map +/mul2dsp.v -map +/ice40/dsp_map.v "
    "-D DSP_A_MAXWIDTH=16 -D DSP_B_MAXWIDTH=16 -D DSP_A_MINWIDTH=2 -D DSP_B_MINWIDTH=2 "
    "-D DSP_Y_MINWIDTH=11 -D DSP_NAME=$__MUL16X16; chtype -set $mul t:$__soft_mul"
)

# Lattice's iCE40 UltraPlus. A tile of eight cells, each a LUT and its register, counts as a slice.
ICE40 = Device(
    lut_inputs=4,
    joined_luts=1,
    choices_per_lut=1,
    mapped_choices_per_lut=1.2,
    term_luts=1.8,
    switched_term_luts=2.8,
    carry_bits=8,
    chain_end_luts=1,
    ffs_per_lut=1,
    lut_ram_shapes=(),
    lut_ram_luts=0,
    shift_register_depth=0,
    shortest_shift_register=0,
    block_ram_size=1 / 8,
    block_ram_shapes=(RamShape(2048, 2), RamShape(1024, 4), RamShape(512, 8), RamShape(256, 16)),
    block_ram_ports=1,
    joined_block_rams=1,
    luts_to_save_a_block=1400,
    multiplier_bits=(16, 16),
    dsp_absorbs=False,
    shell_luts=240,
    shell_bram36=3 / 8,
    usable=Resources(lut=0.9, ff=0.9, bram36=1, dsp=1, carry4=0.9),
    yosys_pass=f"{_ICE40_MULTIPLIERS}; synth_ice40",
    primitives=_ICE40_PRIMITIVES,
    nextpnr="nextpnr-ice40",
)
