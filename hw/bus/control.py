"""The AXI4-Lite registers and the interrupt."""

from amaranth.hdl import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from pyrospike.hw.blocks.logic import flow, select
from pyrospike.hw.bus.axi import AXI_LITE, BUS_BYTES, addresses
from pyrospike.hw.bus.data_register import DATA_PORT
from pyrospike.hw.bus.decision import HEADER
from pyrospike.hw.bus.registers import ADDRESS_BITS, EVENT_FIELDS, FLAG_FIELDS, MAGIC, REGISTERS
from pyrospike.hw.checks import at_least
from pyrospike.hw.layout import BUS_BITS


class Control(wiring.Component):
    """The AXI4-Lite registers and the interrupt. The top module's header lists the registers.

    It serves one read and one write at a time, each answered OKAY two cycles after it is offered.
    Other addresses read as zero and ignore writes. `sent` strobes with a result's last beat.
    `soft_reset`, `load` and `gap` are one-cycle strobes; they leave MARGIN and IRQ_ENABLE alone.
    `irq` is a level. An event that meets a write which clears it stays set.

    `load` and `image` stay low without `image_words`, and `gap` and `data` unless `streaming`.
    """

    def __init__(self, input_words: int, image_words: int, *, streaming: bool) -> None:
        at_least(1, input_words=input_words)
        at_least(0, image_words=image_words)
        self._input_words, self._image_words = input_words, image_words
        self._streaming = streaming
        super().__init__(
            {
                "bus": In(AXI_LITE),
                "busy": In(1),
                "loaded": In(1),
                "model_hash": In(2 * BUS_BITS),
                "sent": In(1),
                "header": In(HEADER),
                "started": In(BUS_BITS),
                "now": Out(BUS_BITS),
                "margin": Out(BUS_BITS),
                "samples": Out(BUS_BITS),
                "soft_reset": Out(1),
                "load": Out(1),
                "image": Out(flow(BUS_BITS)),
                "gap": Out(1),
                "data": Out(DATA_PORT),
                "irq": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        bus = self.bus
        m.d.comb += bus.wready.eq(bus.awready)
        m.d.sync += [
            bus.awready.eq(bus.awvalid & bus.wvalid & ~bus.awready & ~bus.bvalid),
            bus.bvalid.eq(bus.awready | (bus.bvalid & ~bus.bready)),
        ]

        def writes(name: str, byte: int = 0) -> Value:
            return bus.awready & addresses(bus.awaddr, name) & bus.wstrb[byte]

        if self._image_words:
            m.d.comb += [self.image.valid.eq(writes("IMAGE")), self.image.p.eq(bus.wdata)]
            m.d.sync += self.load.eq(writes("CONTROL") & bus.wdata[1])
        if self._streaming:
            m.d.comb += [
                self.data.written.valid.eq(writes("DATA")),
                self.data.written.p.eq(bus.wdata),
                self.data.read.eq(bus.arready & addresses(bus.araddr, "DATA")),
            ]
            m.d.sync += self.gap.eq(writes("CONTROL") & bus.wdata[2])
        for byte in range(BUS_BYTES):
            with m.If(writes("MARGIN", byte)):
                m.d.sync += self.margin.word_select(byte, 8).eq(bus.wdata.word_select(byte, 8))
        errors = Signal(len(FLAG_FIELDS))
        enabled, events = (Signal(len(EVENT_FIELDS), name=n) for n in ("irq_enable", "irq_status"))
        with m.If(writes("IRQ_ENABLE")):
            m.d.sync += enabled.eq(bus.wdata)
        happened = {
            "result": self.sent | self.data.waiting,
            "alarm": self.sent & self.header.alarm,
            "error": self.sent & ~self.header.valid,
        }
        for name, sticky, new in (
            ("ERRORS", errors, Mux(self.sent, self.header.flags, 0)),
            ("IRQ_STATUS", events, Cat(happened[field.name] for field in EVENT_FIELDS)),
        ):
            m.d.sync += sticky.eq(sticky & ~Mux(writes(name), bus.wdata, 0) | new)

        result, latency = Signal(BUS_BITS, name="result"), Signal(BUS_BITS, name="latency")
        m.d.sync += [
            self.now.eq(self.now + 1),
            self.soft_reset.eq(writes("CONTROL") & bus.wdata[:2].any()),
            self.irq.eq((events & enabled).any()),
        ]
        with m.If(self.sent):
            m.d.sync += [
                result.eq(self.header),
                latency.eq(self.now - self.started),
                self.samples.eq(self.samples + 1),
            ]
        with m.If(self.soft_reset):
            m.d.sync += Cat(errors, events, result, latency, self.samples).eq(0)

        contents = {
            "ID": MAGIC,
            "HASH_LOW": self.model_hash[:BUS_BITS],
            "HASH_HIGH": self.model_hash[BUS_BITS:],
            "INPUT_WORDS": self._input_words,
            "CONTROL": 0,
            "STATUS": Cat(self.busy, self.loaded, self.data.full, self.data.waiting),
            "ERRORS": errors,
            "MARGIN": self.margin,
            "IRQ_ENABLE": enabled,
            "IRQ_STATUS": events,
            "RESULT": result,
            "LATENCY": latency,
            "SAMPLES": self.samples,
            "IMAGE_WORDS": self._image_words,
            "IMAGE": 0,
            "DATA": self.data.word,
        }
        words = [Const(0)] * (1 << ADDRESS_BITS - 2)
        for register in REGISTERS.values():
            words[register.offset // BUS_BYTES] = Value.cast(contents[register.name])
        m.d.sync += [
            bus.arready.eq(bus.arvalid & ~bus.arready & ~bus.rvalid),
            bus.rvalid.eq(bus.arready | (bus.rvalid & ~bus.rready)),
        ]
        with m.If(bus.arready):
            m.d.sync += bus.rdata.eq(select(words, bus.araddr[2:]))
        return m
