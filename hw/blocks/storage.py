"""Memories: where one goes, and what it costs there."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from math import ceil

from amaranth.lib.memory import Memory

from pyrospike.boards.resources import Resources
from pyrospike.hw.blocks.logic import mux_luts

SHALLOWEST_RAM = 32  # words; LUT RAM costs the same for fewer
# Depth and width of half a block RAM. The widest needs one port to read and one to write.
BRAM18_SHAPES = ((16384, 1), (8192, 2), (4096, 4), (2048, 9), (1024, 18), (512, 36))
BYTE_BITS = 9  # that one write enable covers
YOSYS_LUTS_PER_BRAM = 245  # of multiplexers, which it will spend to save a block


def block_rams(depth: int, width: int, *, two_readers: bool = False) -> float:
    shapes = BRAM18_SHAPES[:-1] if two_readers else BRAM18_SHAPES
    return min(ceil(depth / words) * ceil(width / bits) for words, bits in shapes) / 2


@cache
def _packed_blocks(depth: int, width: int, *, rom: bool) -> Resources:
    """As Yosys packs: slices of the depth lie side by side, in a RAM on separate bytes."""
    options = []
    for words, bits in BRAM18_SHAPES:
        for halves in (1, 2):
            slices, grain = ceil(depth / words / halves), 1 if rom else min(bits, BYTE_BITS)
            blocks = ceil(slices * ceil(width / grain) * grain / bits) * halves / 2
            options.append(Resources(lut=mux_luts((slices - 1) * width), bram36=blocks))
    return min(options, key=lambda each: each.bram36 * YOSYS_LUTS_PER_BRAM + each.lut)


@dataclass(frozen=True)
class Storage:
    """A memory goes to block RAM if LUTs would cost more than `luts_per_bram` for each BRAM36.

    Every port is synchronous and none is transparent, which Vivado is known to get wrong.
    """

    luts_per_bram: int = 150

    def cost(self, depth: int, width: int, *, rom: bool = False) -> Resources:
        banks = ceil(depth / 64)
        if rom:
            luts = width * banks * (1.1 if banks > 4 else 1) if depth > 2 else 0
            luts = min(luts, 2**depth) if depth < 16 else luts
        else:
            cells = ceil(width / 6) if depth <= SHALLOWEST_RAM else banks * ceil(width / 3)
            luts = 4 * cells + width * ceil((banks - 1) / 3)
        blocks = _packed_blocks(depth, width, rom=rom)
        if luts > blocks.bram36 * self.luts_per_bram + blocks.lut:
            return blocks
        return Resources(lut=luts, ff=width)

    def ram(self, depth: int, width: int, words: Sequence[int] = ()) -> Memory:
        style = "block" if self.cost(depth, width).bram36 else "distributed"
        return Memory(shape=width, depth=depth, init=words, attrs={"ram_style": style})

    def rom(self, depth: int, width: int, words: Sequence[int]) -> Memory:
        in_blocks = self.cost(depth, width, rom=True).bram36
        # Yosys would take Vivado's "distributed" for LUT RAM, but it reads `rom_block` first.
        in_luts = {"rom_style": "distributed", "rom_block": "logic"}
        attrs = {"rom_style": "block"} if in_blocks else in_luts
        return Memory(shape=width, depth=depth, init=words, attrs=attrs)
