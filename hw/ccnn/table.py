"""Tables of constants: weights, biases and the sigmoid."""

import numpy as np
from amaranth.hdl import Cat, Const, Module, Signal, Value

from pyrospike.boards.device import Device
from pyrospike.boards.resources import Resources
from pyrospike.common.arrays import Ints
from pyrospike.hw.blocks.logic import OWN_COPY, registered, shape_of
from pyrospike.hw.blocks.loops import Loop
from pyrospike.hw.blocks.storage import Storage

SHALLOW = 16  # words


class ConstantTable:
    """A ROM of values [address, column], read in one cycle.

    A bit that never changes is a constant, and bits that always agree are stored once: a table of
    eight rows has at most 254 bits a word, however many columns it has. If the columns' users
    lie `far_apart`, `follow` gives each column a register of its own.
    """

    def __init__(self, values: Ints, device: Device, *, far_apart: bool = False) -> None:
        self.depth, self._first = len(values), values[0].tolist()
        self._shapes = [shape_of(int(column.min()), int(column.max())) for column in values.T]
        self._bits = [
            [(column >> bit & 1).astype(np.uint8).tobytes() for bit in range(shape.width)]
            for column, shape in zip(values.T, self._shapes, strict=True)
        ]
        changing = [bit for bits in self._bits for bit in bits if 0 in bit and 1 in bit]
        # Yosys needs two to four times the ideal number of LUTs for a deep, wide ROM.
        self._storage = (
            Storage(device) if self.depth <= SHALLOW else Storage(device, luts_per_bram=56)
        )
        self._stored = list(dict.fromkeys(changing))
        self._copies = far_apart and bool(changing)

    @property
    def cost(self) -> Resources:
        rom = self._storage.cost(self.depth, len(self._stored), rom=True)
        return rom + Resources(ff=sum(map(len, self._bits))) if self._copies else rom

    def follow(self, m: Module, loop: Loop, name: str, column_names: list[str]) -> list[Value]:
        """Like `read` at the loop's index, but always from registers: block RAM is too slow to feed
        a multiplier or an adder, so it is read a cycle early."""
        if not (self.cost.bram36 or self._copies):
            return self.read(m, loop.index, name, column_names)
        early = self.read(m, loop.upcoming, name, [f"{label}_early" for label in column_names])
        named = zip(early, column_names, strict=True)
        attrs = OWN_COPY if self._copies else None
        return [registered(m, value, name=label, attrs=attrs) for value, label in named]

    def read(self, m: Module, address: Value, name: str, column_names: list[str]) -> list[Value]:
        wires: dict[bytes, Value] = {}
        if self._stored:
            rows = zip(*self._stored, strict=True)
            words = [sum(bit << at for at, bit in enumerate(row)) for row in rows]
            word = self._storage.rom(m, name, len(self._stored), words, address)
            wires = dict(zip(self._stored, word, strict=True))
        columns = []
        for at, (bits, label) in enumerate(zip(self._bits, column_names, strict=True)):
            column = Signal(self._shapes[at], name=label, init=self._first[at], reset_less=True)
            # Amaranth writes a product with a negative constant as a wide unsigned one, which takes
            # two DSP slices. Synthesis turns this register back into the constant.
            domain = "comb" if any(bit in wires for bit in bits) else "sync"
            m.d[domain] += column.eq(Cat(wires.get(bit, Const(bit[0], 1)) for bit in bits))
            columns.append(column)
        return columns
