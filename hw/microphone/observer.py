"""What a processor sees of a listener."""

from amaranth.hdl import Cat, Module, Mux, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from pyrospike.hw.blocks.logic import named
from pyrospike.hw.bus.axi import AXI_LITE, addresses
from pyrospike.hw.bus.registers import LISTENER_MAGIC, MAGIC, PIN_EVENTS, PIN_LEVELS, REGISTERS

_HARMLESS = "IRQ_ENABLE", "IRQ_STATUS", "ERRORS"


class Observer(wiring.Component):
    """Lets a processor on `bus` watch the `core`, but not disturb it.

    Writes reach only IRQ_ENABLE, IRQ_STATUS and ERRORS, and CONTROL's reset strobes `restart`.
    ID is a listener's own, so that the drivers of cores refuse it. STATUS gains the levels of
    `alarm` and `fault`, and a change of either is an event. `irq` is high for those events, and
    with `core_irq`.

    It answers by the core's fixed timing and never waits for it, since a button may reset the core
    in the middle of an access, and the processor would hang.
    """

    def __init__(self) -> None:
        inputs = {name: In(1) for name in ("alarm", "fault", "core_irq")}
        outputs = {"irq": Out(1), "restart": Out(1)}
        super().__init__({"bus": In(AXI_LITE), "core": Out(AXI_LITE), **inputs, **outputs})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        bus, pins = self.bus, Cat(self.alarm, self.fault)
        self._pass_writes(m)

        def written(name: str, first: int, bits: int) -> Value:
            return Mux(self._writes(name), bus.wdata[first : first + bits], 0)

        first_event, reset = PIN_EVENTS[0].shift, REGISTERS["CONTROL"].field("reset")
        before, enabled, events = (Signal(2, name=n) for n in ("earlier", "enabled", "events"))
        with m.If(self._writes("IRQ_ENABLE")):
            m.d.sync += enabled.eq(bus.wdata[first_event:])
        m.d.sync += [
            before.eq(pins),
            events.eq(events & ~written("IRQ_STATUS", first_event, len(pins)) | pins ^ before),
            self.irq.eq(self.core_irq | (events & enabled).any()),
            self.restart.eq(written("CONTROL", reset.shift, 1)),
        ]

        flipped = Signal.like(bus.rdata, name="flipped")
        m.d.sync += flipped.eq(0)
        for name, bits in (
            ("ID", MAGIC ^ LISTENER_MAGIC),
            ("STATUS", pins << PIN_LEVELS[0].shift),
            ("IRQ_ENABLE", enabled << first_event),
            ("IRQ_STATUS", events << first_event),
        ):
            with m.If(addresses(bus.araddr, name)):
                m.d.sync += flipped.eq(bits)
        self._pass_reads(m, flipped)
        return m

    def _writes(self, name: str) -> Value:
        return self.bus.awready & self.bus.wstrb[0] & addresses(self.bus.awaddr, name)

    def _pass_writes(self, m: Module) -> None:
        bus, core = self.bus, self.core
        starts = named(m, bus.awvalid & bus.wvalid & ~bus.awready & ~bus.bvalid, "write_starts")
        is_harmless = Cat(addresses(bus.awaddr, name) for name in _HARMLESS).any()
        m.d.sync += [bus.awready.eq(starts), bus.bvalid.eq(bus.awready | bus.bvalid & ~bus.bready)]
        m.d.comb += [
            bus.wready.eq(bus.awready),
            core.awvalid.eq(starts & is_harmless),
            core.wvalid.eq(core.awvalid),
            core.awaddr.eq(bus.awaddr),
            core.wdata.eq(bus.wdata),
            core.wstrb.eq(bus.wstrb),
            core.bready.eq(1),
        ]

    def _pass_reads(self, m: Module, flipped: Value) -> None:
        """`flipped` has the bits that differ from the core's, at the address of a cycle ago."""
        bus, core, is_due = self.bus, self.core, Signal(name="is_due")
        m.d.comb += [
            core.arvalid.eq(bus.arvalid & ~bus.arready & ~is_due & ~bus.rvalid),
            core.araddr.eq(bus.araddr),
            core.rready.eq(1),
        ]
        m.d.sync += [
            bus.arready.eq(core.arvalid),
            is_due.eq(bus.arready),
            bus.rvalid.eq(is_due | bus.rvalid & ~bus.rready),
        ]
        with m.If(is_due):
            m.d.sync += bus.rdata.eq(Mux(core.rvalid, core.rdata, 0) ^ flipped)
