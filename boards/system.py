"""What surrounds the cores in a design: the families of parts, the address map and AXI DMA."""

import re
from dataclasses import dataclass
from pathlib import PurePosixPath

from pyrospike.boards.device import ECP5, ICE40, SERIES_7, ULTRASCALE_PLUS, Device

MAX_CORES = 8  # the interrupt lines of one port of the processing system
REGISTER_SPAN = 0x1000  # the least that an interconnect decodes
_DEVICE_STRIDE = 0x1_0000

# AXI DMA in direct-register mode, as AMD's PG021 and xaxidma_hw.h give it.
DMA_CHANNELS = {"SEND": 0x00, "RECEIVE": 0x30}  # MM2S and S2MM
DMA_REGISTERS = {"CONTROL": 0x00, "STATUS": 0x04, "ADDRESS": 0x18, "LENGTH": 0x28}
DMA_BITS = {
    "RUN": 0x01,
    "RESET": 0x04,
    "HALTED": 0x01,
    "IDLE": 0x02,
    "SCATTER_GATHER": 0x08,
    "INTERNAL_ERROR": 0x10,
    "SLAVE_ERROR": 0x20,
    "DECODE_ERROR": 0x40,
}
DMA_LENGTH_BITS = 26  # Vivado's default of 14 would cut packets at 16,383 bytes
CACHE_LINE_BYTES = 64  # the Cortex-A53's, and a multiple of the A9's


@dataclass(frozen=True)
class Processor:
    """A Zynq's processing system."""

    name: str  # as the firmware's Makefile knows it
    control_base: int
    first_interrupt: int  # as a shared peripheral interrupt
    memory_port_bits: int  # of HP0, through which the DMA reads
    # The rest is for the device tree.
    address_cells: int
    fabric_clock: str


@dataclass(frozen=True)
class ChipFamily:
    """Parts with one kind of fabric, and one kind of processor or none.

    The names of a processor's pins in Vivado are in `vivado/<name>.tcl`.
    """

    name: str
    parts: str  # a pattern for the start of a part's name
    fabric: Device
    processor: Processor | None = None

    @property
    def sites(self) -> list["CoreSite"]:
        return [CoreSite(self, index) for index in range(MAX_CORES)]


_CORTEX_A9 = Processor("a9", 0x4000_0000, 29, 64, 1, "clkc 15")
_CORTEX_A53 = Processor("a53", 0xA000_0000, 89, 128, 2, "zynqmp_clk 71")
ECP5_PART = r"lfe5u(m|m5g)?-(12|25|45|85)f-([678])(bg|mg|tg)(\d+)[ci]?\Z"
ICE40_PART = r"ice40(up5k)-(sg48|uwg30)i?\Z"
FAMILIES = (
    ChipFamily("zynq7", "x[caq]7z", SERIES_7, _CORTEX_A9),
    ChipFamily("zynqmp", "x[caq](zu|k2)", ULTRASCALE_PLUS, _CORTEX_A53),
    ChipFamily("series7", "x[caq]7[aksv]", SERIES_7),
    ChipFamily("ultrascale_plus", r"x[caq][akv]u\d+p|xcsu\d+p|xcu\d\d", ULTRASCALE_PLUS),
    ChipFamily("ecp5", ECP5_PART, ECP5),
    ChipFamily("ice40", ICE40_PART, ICE40),
)


def family_of(part: str) -> ChipFamily:
    for family in FAMILIES:
        if re.match(family.parts, part, re.IGNORECASE):
            return family
    raise ValueError(
        "`part` must be of the 7 series or UltraScale+, or a Lattice part in full such as "
        f"LFE5U-25F-6BG381C or iCE40UP5K-SG48, not {part!r}"
    )


@dataclass(frozen=True)
class CoreSite:
    """One core's place in a design. Beside a processor, it has its own DMA and interrupt."""

    family: ChipFamily
    index: int

    @property
    def name(self) -> str:
        """Of its cell, its Linux devices and its IP, and the prefix of its Verilog modules."""
        return f"pyrospike{self.index or ''}"

    @property
    def folder(self) -> str:
        """Within the design's folder."""
        return f"core{self.index}" if self.index else "."

    def path(self, name: str) -> str:
        """Of one of this core's files, within the design's folder."""
        return str(PurePosixPath(self.folder, name))

    @property
    def core_address(self) -> int:
        return self._processor.control_base + 2 * self.index * _DEVICE_STRIDE

    @property
    def dma_address(self) -> int:
        return self.core_address + _DEVICE_STRIDE

    @property
    def interrupt(self) -> int:
        return self._processor.first_interrupt + self.index

    @property
    def _processor(self) -> Processor:
        assert self.family.processor, "a core alone has no address and no interrupt"
        return self.family.processor
