"""The sigmoid, as a table."""

import numpy as np
from amaranth.hdl import Cat, Module, Mux, Signal, Value, signed

from pyrospike.boards.resources import Resources
from pyrospike.hw.blocks.logic import index_bits
from pyrospike.hw.blocks.storage import Storage
from pyrospike.quantize.ccnn.layer import FRACTION, SIGMOID_SPAN_BITS, CcnnLayer

LATENCY = 1


def sigmoid(m: Module, layer: CcnnLayer, drive: Value) -> Value:
    """Y, a cycle after `drive`. Drives beyond the table take its outermost entries."""
    wide = Signal(signed(max(len(drive) + (not drive.shape().signed), SIGMOID_SPAN_BITS)))
    m.d.comb += wide.eq(drive)
    negative, top = wide[-1], wide[SIGMOID_SPAN_BITS - 1 :]
    inside = wide[layer.sigmoid_shift : SIGMOID_SPAN_BITS - 1]
    clamped = Mux(top.all() | ~top.any(), inside, (~negative).replicate(len(inside)))
    by_twos_complement = np.roll(layer.sigmoid, len(layer.sigmoid) // 2)
    m.submodules += (
        table := Storage().rom(len(layer.sigmoid), FRACTION, by_twos_complement.tolist())
    )
    port = table.read_port()
    m.d.comb += port.addr.eq(Cat(clamped, negative))
    return port.data


def sigmoid_cost(layer: CcnnLayer) -> Resources:
    entries = len(layer.sigmoid)
    return Storage().cost(entries, FRACTION, rom=True) + Resources(lut=index_bits(entries) + 2)
