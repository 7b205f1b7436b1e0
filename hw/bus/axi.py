"""The AXI ports, as Amaranth signatures."""

from amaranth.hdl import Value
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from pyrospike.hw.bus.registers import ADDRESS_BITS, REGISTERS
from pyrospike.hw.layout import BUS_BITS

BUS_BYTES = BUS_BITS // 8


def axi_stream(bits: int) -> stream.Signature:
    return stream.Signature(data.StructLayout({"data": bits, "keep": bits // 8, "last": 1}))


AXI_STREAM = axi_stream(BUS_BITS)

# As the manager sees it.
AXI_LITE = wiring.Signature(
    {
        "awaddr": Out(ADDRESS_BITS), "awvalid": Out(1), "awready": In(1),
        "wdata": Out(BUS_BITS), "wstrb": Out(BUS_BYTES), "wvalid": Out(1), "wready": In(1),
        "bresp": In(2), "bvalid": In(1), "bready": Out(1),
        "araddr": Out(ADDRESS_BITS), "arvalid": Out(1), "arready": In(1),
        "rdata": In(BUS_BITS), "rresp": In(2), "rvalid": In(1), "rready": Out(1),
    }
)  # fmt: skip


def addresses(address: Value, register: str) -> Value:
    return address[2:] == REGISTERS[register].offset // BUS_BYTES
