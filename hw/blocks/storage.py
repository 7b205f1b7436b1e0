"""Memories: where one goes, how it is cut up, and what it costs there."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from math import ceil
from typing import NamedTuple

from amaranth.hdl import Cat, Module, Signal, Value
from amaranth.lib.memory import Memory, ReadPort, WritePort

from pyrospike.boards.device import Device
from pyrospike.boards.resources import Resources
from pyrospike.hw.blocks.logic import index_bits, named, registered, select
from pyrospike.hw.checks import at_least

LARGEST_ARRAY = 8 * 36 * 1024  # bits; Vivado refuses a variable of over 1,000,000
DEEPEST_ARRAY = 8192  # words; Yosys reads their contents in worse than linear time


class RamPort(NamedTuple):
    """To write or read a memory that is several arrays."""

    addr: Signal
    en: Signal
    data: Signal


class _Tiling(NamedTuple):
    """A memory as banks of a power of two of words, which any tool packs into the same blocks."""

    words: int
    banks: int
    array_bits: int  # the widest that one array may be
    cost: Resources


def named_port(port: ReadPort | WritePort, name: str) -> ReadPort | WritePort:
    for member in port.signature.members:
        getattr(port, member).name = f"{name}_{member}"
    return port


@cache
def _in_blocks(depth: int, width: int, device: Device, *, rom: bool) -> _Tiling:
    """A ROM's banks lie side by side in one word, so they may share a block."""
    options = []
    for halves in range(1, device.joined_block_rams + 1):
        for half_words, bits in device.block_ram_shapes:
            if (words := half_words * halves) > DEEPEST_ARRAY:
                continue
            banks = ceil(depth / words)
            blocks = ceil(banks * width / bits) if rom else banks * ceil(width / bits)
            luts = device.mux_luts((banks - 1) * width) + (0 if rom or banks == 1 else banks)
            cost = Resources(lut=luts, bram36=blocks * halves * device.block_ram_size)
            options.append(_Tiling(words, banks, LARGEST_ARRAY // (words * bits) * bits, cost))
    price = device.luts_to_save_a_block
    return min(options, key=lambda each: (each.cost.bram36 * price + each.cost.lut, each.words))


def _array_name(name: str, bank: int, banks: int, first_bit: int, columns: range) -> str:
    name += f"_bank{bank}" if banks > 1 else ""
    return name + (f"_from_bit{first_bit}" if len(columns) > 1 else "")


@dataclass(frozen=True)
class Storage:
    """A memory goes to block RAM if LUTs would cost more than `luts_per_bram` for each BRAM36.

    Every port is synchronous and none is transparent, which Vivado is known to get wrong. A word
    that is read in the cycle in which it is written may be anything.
    """

    device: Device
    luts_per_bram: int = 150

    def _rom_luts(self, depth: int, width: int) -> float:
        if depth <= 2:
            return 0
        if depth < 16:
            return min(width, 1 << depth)  # so few entries make only so many different columns
        banks = ceil(depth / (1 << self.device.lut_inputs))
        return width * banks * (1.1 if banks > self.device.joined_luts else 1)

    def _ram_luts(self, depth: int, width: int) -> int:
        device, shapes = self.device, self.device.lut_ram_shapes
        if not shapes:  # a register takes a LUT's place, and then each word needs choosing
            return 2 * depth * width
        words, bits = next((shape for shape in shapes if depth <= shape.words), shapes[-1])
        banks = ceil(depth / words)
        choice = width * ceil((banks - 1) / device.choices_per_lut)
        return device.lut_ram_luts * banks * ceil(width / bits) + choice

    def _tiling(self, depth: int, width: int, *, rom: bool) -> _Tiling:
        luts = self._rom_luts(depth, width) if rom else self._ram_luts(depth, width)
        blocks = _in_blocks(depth, width, self.device, rom=rom)
        if luts > blocks.cost.bram36 * self.luts_per_bram + blocks.cost.lut:
            return blocks
        words = min(1 << index_bits(depth), DEEPEST_ARRAY)
        cost = Resources(lut=luts, ff=width)
        return _Tiling(words, ceil(depth / words), LARGEST_ARRAY // words, cost)

    def cost(self, depth: int, width: int, *, rom: bool = False) -> Resources:
        return self._tiling(depth, width, rom=rom).cost

    def in_blocks(self, depth: int, width: int, *, rom: bool = False) -> bool:
        """Block RAM answers late in the cycle, so little logic may follow it."""
        return self.cost(depth, width, rom=rom).bram36 > 0

    def ram(
        self, m: Module, name: str, depth: int, width: int, words: Sequence[int] = ()
    ) -> tuple[RamPort, RamPort]:
        """Its write port and its read port."""
        at_least(1, depth=depth, width=width)
        tiling = self._tiling(depth, width, rom=False)
        in_luts = "distributed" if self.device.lut_ram_shapes else "registers"
        attrs = {"ram_style": "block" if tiling.cost.bram36 else in_luts, "no_rw_check": 1}
        write, read = (
            RamPort(
                Signal(range(depth), name=f"{name}_{job}_addr"),
                Signal(name=f"{name}_{job}_en", init=enabled),
                Signal(width, name=f"{name}_{job}_data"),
            )
            for job, enabled in (("write", 0), ("read", 1))
        )
        row_bits, columns = index_bits(tiling.words), range(0, width, tiling.array_bits)
        banks = []
        for bank, first in enumerate(range(0, depth, tiling.words)):
            rows, pieces = min(tiling.words, depth - first), []
            writes = write.en & (write.addr[row_bits:] == bank) if tiling.banks > 1 else write.en
            for at in columns:
                data = write.data[at : at + tiling.array_bits]
                init = [word >> at & (1 << len(data)) - 1 for word in words[first : first + rows]]
                array = Memory(shape=len(data), depth=rows, init=init, attrs=attrs)
                label = _array_name(name, bank, tiling.banks, at, columns)
                m.submodules[label] = array
                into = named_port(array.write_port(), f"{label}_in")
                out = named_port(array.read_port(), f"{label}_out")
                m.d.comb += [into.addr.eq(write.addr), into.en.eq(writes), into.data.eq(data)]
                m.d.comb += [out.addr.eq(read.addr), out.en.eq(read.en)]
                pieces.append(out.data)
            banks.append(Cat(pieces))
        m.d.comb += read.data.eq(_chosen(m, name, banks, read.addr[row_bits:], read.en))
        return write, read

    def rom(self, m: Module, name: str, width: int, words: Sequence[int], address: Value) -> Value:
        """The word at the `address` of a cycle ago."""
        tiling = self._tiling(len(words), width, rom=True)
        # Yosys would take Vivado's "distributed" for LUT RAM, but it reads `rom_block` first.
        in_luts = {"rom_style": "distributed", "rom_block": "logic"}
        attrs = {"rom_style": "block"} if tiling.cost.bram36 else in_luts
        rows = [
            sum(word << bank * width for bank, word in enumerate(words[row :: tiling.words]))
            for row in range(min(tiling.words, len(words)))
        ]
        pieces, columns = [], range(0, width * tiling.banks, tiling.array_bits)
        for at in columns:
            bits = min(tiling.array_bits, columns.stop - at)
            init = [row >> at & (1 << bits) - 1 for row in rows]
            array = Memory(shape=bits, depth=len(rows), init=init, attrs=attrs)
            label = _array_name(name, 0, 1, at, columns)
            m.submodules[label] = array
            out = named_port(array.read_port(), f"{label}_out")
            m.d.comb += out.addr.eq(address)
            pieces.append(out.data)
        row = named(m, Cat(pieces), f"{name}_row")
        banks = [row.word_select(bank, width) for bank in range(tiling.banks)]
        return _chosen(m, name, banks, address[index_bits(tiling.words) :], None)


def _chosen(m: Module, name: str, banks: list[Value], bank: Value, enable: Value | None) -> Value:
    if len(banks) == 1:
        return banks[0]
    return select(banks, registered(m, bank, name=f"{name}_bank", enable=enable))
