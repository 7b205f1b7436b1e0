"""The weights of a bank of multipliers, a row for each cycle."""

import numpy as np
from amaranth.hdl import Cat, Const, Module, Value

from pyrospike.boards.resources import Resources
from pyrospike.hw.blocks.logic import shape_of
from pyrospike.hw.blocks.storage import Storage
from pyrospike.model.arrays import Ints


class WeightTable:
    """A ROM of values [address, column], read in one cycle.

    A bit that never changes is a constant, and bits that always agree are stored once: a table of
    eight rows has at most 254 bits a word, however many columns it has.
    """

    def __init__(self, values: Ints) -> None:
        self._depth = len(values)
        self._shapes = [shape_of(int(column.min()), int(column.max())) for column in values.T]
        self._bits = [
            [(column >> bit & 1).astype(np.uint8).tobytes() for bit in range(shape.width)]
            for column, shape in zip(values.T, self._shapes, strict=True)
        ]
        changing = (bit for bits in self._bits for bit in bits if 0 in bit and 1 in bit)
        self._stored = list(dict.fromkeys(changing))

    @property
    def cost(self) -> Resources:
        return Storage().cost(self._depth, len(self._stored), rom=True)

    def read(self, m: Module, address: Value) -> list[Value]:
        wires: dict[bytes, Value] = {}
        if self._stored:
            rows = zip(*self._stored, strict=True)
            words = [sum(bit << at for at, bit in enumerate(row)) for row in rows]
            m.submodules += (rom := Storage().rom(self._depth, len(self._stored), words))
            port = rom.read_port()
            m.d.comb += port.addr.eq(address)
            wires = dict(zip(self._stored, port.data, strict=True))
        columns = (Cat(wires.get(bit, Const(bit[0], 1)) for bit in bits) for bits in self._bits)
        return [
            column.as_signed() if shape.signed else column
            for column, shape in zip(columns, self._shapes, strict=True)
        ]
