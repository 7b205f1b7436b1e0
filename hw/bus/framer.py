"""Turns any packet into exactly one sample."""

from amaranth.hdl import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from pyrospike.boards.device import Device
from pyrospike.boards.resources import Resources
from pyrospike.graph.decision import Flag
from pyrospike.hw.blocks.logic import registered
from pyrospike.hw.blocks.loops import Loop
from pyrospike.hw.blocks.queue import Queue
from pyrospike.hw.blocks.storage import Storage
from pyrospike.hw.bus.axi import BUS_BYTES, axi_stream
from pyrospike.hw.bus.filling import Filling
from pyrospike.hw.bus.width import InputBus
from pyrospike.hw.checks import at_most
from pyrospike.hw.layout import BUS_BITS

RECEIPT = data.StructLayout({"flags": len(Flag), "started": BUS_BITS})
SAMPLES_UNDER_WAY = 24


class Framer(wiring.Component):
    """Pads a short packet and cuts a long one to `bus.beats` beats, so that the stages never lose
    their place.

    After each packet's TLAST, `receipts` gives its flags and the time `now` of its first beat.
    `loaded` counts at that beat, and may fall only with a reset. A beat is at `o` one cycle after
    `i`, at one beat a cycle. `i.ready` depends on registers alone.

    If `hops_to_fill`, packets are hops, and the time is that of the last beat. A receipt is flagged
    unless it ends `hops_to_fill` good packets in a row, with no `gap` among them.

    If `lasting`, every receipt after a bad packet or a gap is flagged, until a reset.
    """

    LATENCY = 1
    RECEIPT_LATENCY = 1 + Queue.LATENCY
    WIDER_COST = Resources(lut=33, ff=64)  # for each further word in a beat

    def __init__(
        self,
        bus: InputBus,
        device: Device,
        hops_to_fill: int | None = None,
        *,
        lasting: bool = False,
    ) -> None:
        at_most(BUS_BITS, width=bus.words.width)
        self._bus, self._hops_to_fill, self._lasting = bus, hops_to_fill, lasting
        # A receipt goes on into an adder and the decision, for which block RAM is too slow.
        self._storage = Storage(device, luts_per_bram=1000)
        super().__init__(
            {
                "i": In(axi_stream(bus.bits)),
                "now": In(BUS_BITS),
                "loaded": In(1, init=1),
                "gap": In(1),
                "o": Out(stream.Signature(bus.payload)),
                "receipts": Out(stream.Signature(RECEIPT)),
                "busy": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.queue = queue = Queue(RECEIPT, 1, SAMPLES_UNDER_WAY, self._storage)
        wiring.connect(m, queue.o, wiring.flipped(self.receipts))
        padding, cutting, holed = (Signal(name=name) for name in ("pad", "cut", "hole"))
        inside = Signal(name="in_packet")
        spare_valid = Signal()
        began_loaded = Signal(init=1)
        take, push = Signal(name="take"), Signal(name="push")
        word = Loop(m, "word", self._bus.beats, push)
        m.d.comb += [
            self.i.ready.eq(~spare_valid & ~padding & queue.room),
            take.eq(self.i.valid & self.i.ready),
            push.eq(Mux(padding, ~spare_valid, take & ~cutting)),
            self.busy.eq(inside | queue.i.valid | queue.filled | queue.o.valid),
        ]

        flags = Signal(len(Flag))
        lacking, surplus = self._wrong_bytes(word.last)
        last, hole = self.i.p.last, holed | lacking
        with m.If(padding & word.wraps):
            m.d.sync += padding.eq(0)
        m.d.sync += queue.i.valid.eq(take & last)
        with m.If(take):
            early = last & ~cutting & ~word.last
            unloaded = Mux(Mux(inside, began_loaded, self.loaded), 0, Flag.NO_MODEL.value)
            short = Mux(early | hole, Flag.SHORT_PACKET.value, 0)
            m.d.sync += [
                inside.eq(~last),
                holed.eq(hole & ~last),
                padding.eq(early),
                cutting.eq(~last & (cutting | word.last)),
                flags.eq(Mux(cutting | surplus, Flag.LONG_PACKET.value, short) | unloaded),
            ]
        with m.If(~inside):
            m.d.sync += began_loaded.eq(self.loaded)
        timed = None if self._hops_to_fill else ~inside
        started = registered(m, self.now, name="started", enable=timed)
        unfilled = self._unfilled(m, inside | take, queue.i.valid, flags.any())
        m.d.comb += [queue.i.p.started.eq(started), queue.i.p.flags.eq(flags | unfilled)]

        # A skid buffer. Padding repeats the spare beat, as a flagged result's scores mean nothing.
        starts = range(0, self._bus.bits, BUS_BITS)
        codes = Cat(self.i.p.data[at : at + self._bus.words.width] for at in starts)
        sending = Signal(len(codes), reset_less=True)
        spare = registered(m, codes, name="spare", enable=take)
        with m.If(~self.o.valid | self.o.ready):
            m.d.sync += [
                sending.eq(Mux(spare_valid | padding, spare, codes)),
                self.o.valid.eq(spare_valid | push),
                spare_valid.eq(0),
            ]
        with m.Elif(push):
            m.d.sync += spare_valid.eq(1)
        m.d.comb += self.o.p.eq(sending)
        return m

    def _wrong_bytes(self, final: Value) -> tuple[Value, Value]:
        """Whether this beat lacks bytes, and whether it has too many. A sample's `final` beat may
        be a partial one."""
        keep, needed = self.i.p.keep, self._bus.last_words * BUS_BYTES
        if needed == len(keep):
            return ~keep.all(), Const(0)
        return ~(keep[:needed].all() & (final | keep[needed:].all())), final & keep[needed:].any()

    def _unfilled(self, m: Module, under_way: Value, ends: Value, bad: Value) -> Value:
        """The flag for a packet that ends."""
        if not self._hops_to_fill:
            return Const(0)
        m.submodules.filling = filling = Filling(self._hops_to_fill, lasting=self._lasting)
        m.d.comb += [
            filling.under_way.eq(under_way),
            filling.ends.eq(ends),
            filling.bad.eq(bad),
            filling.gap.eq(self.gap),
        ]
        return Mux(filling.filled, 0, Flag.NOT_FILLED.value)
