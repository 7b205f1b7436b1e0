"""What lies between a listener and the board: its reset, and a processor's view of it."""

from amaranth.hdl import Module, ResetInserter, Signal
from amaranth.lib import wiring
from amaranth.sim import Simulator

from pyrospike.hw.bus.control import Control
from pyrospike.hw.bus.registers import LISTENER_MAGIC, REGISTERS
from pyrospike.hw.microphone.observer import Observer
from pyrospike.hw.microphone.reset import HOLD_CYCLES, ResetButton

ALARM_CHANGED, FAULT_CHANGED = (
    REGISTERS["IRQ_STATUS"].field(name).mask for name in ("alarm_pin", "fault_pin")
)
FAULT_HIGH = REGISTERS["STATUS"].field("fault_pin").mask


def simulate(module, bench):
    simulator = Simulator(module)
    simulator.add_clock(1e-6)
    simulator.add_testbench(bench)
    simulator.run()


class Watched:
    """An observer on a core's registers, with a processor that is slow to take answers."""

    def __init__(self):
        self.m, self.core_reset, self.disturbed = Module(), Signal(), Signal()
        self.observer, self.core = Observer(), Control(1, 1, streaming=True)
        self.restarts, core = Signal(4), self.core
        self.m.submodules += self.observer, ResetInserter(self.core_reset)(core)
        wiring.connect(self.m, self.observer.core, core.bus)
        self.m.d.comb += self.observer.core_irq.eq(core.irq)
        strobes = core.soft_reset | core.gap | core.data.written.valid | core.image.valid
        self.m.d.sync += [
            self.disturbed.eq(self.disturbed | strobes | core.margin.any()),
            self.restarts.eq(self.restarts + self.observer.restart),
        ]

    async def _until(self, ctx, flag):
        for _ in range(4):
            if ctx.get(flag):
                return await ctx.tick()
            await ctx.tick()
        raise AssertionError("the bus hangs")

    async def _answer(self, ctx, valid, ready):
        await self._until(ctx, valid)
        first = ctx.get(self.observer.bus.rdata)
        await ctx.tick().repeat(3)
        assert ctx.get(valid) and ctx.get(self.observer.bus.rdata) == first
        ctx.set(ready, 1)
        await ctx.tick()
        ctx.set(ready, 0)
        return first

    async def read(self, ctx, name, reset_core=False):
        bus = self.observer.bus
        ctx.set(bus.araddr, REGISTERS[name].offset)
        ctx.set(bus.arvalid, 1)
        await self._until(ctx, bus.arready)
        ctx.set(bus.arvalid, 0)
        ctx.set(bus.araddr, 0)
        ctx.set(self.core_reset, reset_core)
        return await self._answer(ctx, bus.rvalid, bus.rready)

    async def write(self, ctx, name, word):
        bus = self.observer.bus
        offer = {bus.awaddr.name: REGISTERS[name].offset, bus.wdata.name: word, bus.wstrb.name: 15}
        signals = bus.awaddr, bus.wdata, bus.wstrb, bus.awvalid, bus.wvalid
        for signal in signals:
            ctx.set(signal, offer.get(signal.name, 1))
        await self._until(ctx, bus.awready)
        for signal in signals:
            ctx.set(signal, 0)
        await self._answer(ctx, bus.bvalid, bus.bready)


def test_a_change_of_a_pin_is_an_event_beside_the_cores():
    watched = Watched()
    observer = watched.observer

    async def bench(ctx):
        await watched.write(ctx, "IRQ_ENABLE", ALARM_CHANGED | 1)
        assert await watched.read(ctx, "IRQ_ENABLE") == ALARM_CHANGED | 1
        ctx.set(observer.fault, 1)
        assert await watched.read(ctx, "STATUS") == FAULT_HIGH
        assert await watched.read(ctx, "ID") == LISTENER_MAGIC and not ctx.get(observer.irq)
        for level in 1, 0:
            ctx.set(observer.alarm, level)
            assert await watched.read(ctx, "IRQ_STATUS") == ALARM_CHANGED | FAULT_CHANGED
            assert ctx.get(observer.irq)
            await watched.write(ctx, "IRQ_STATUS", ALARM_CHANGED)
            assert not ctx.get(observer.irq)
        ctx.set(watched.core.sent, 1)
        await ctx.tick().repeat(3)
        assert ctx.get(observer.irq)

    simulate(watched.m, bench)


def test_a_processor_can_only_restart_it_and_never_hangs():
    watched = Watched()

    async def bench(ctx):
        for name in REGISTERS:
            await watched.write(ctx, name, 0xFFFF_FFFF)
        assert (ctx.get(watched.disturbed), ctx.get(watched.restarts)) == (0, 1)
        ctx.set(watched.observer.fault, 1)
        await watched.read(ctx, "ID", reset_core=True)
        await watched.write(ctx, "ERRORS", 1)
        assert await watched.read(ctx, "STATUS", reset_core=True) == FAULT_HIGH

    simulate(watched.m, bench)


def test_the_reset_comes_at_power_up_and_after_the_shortest_press():
    button = ResetButton()

    async def bench(ctx):
        for _ in "power-up", "press":
            for _ in range(HOLD_CYCLES):
                assert ctx.get(button.reset)
                await ctx.tick()
            await ctx.tick().repeat(4)
            assert not ctx.get(button.reset)
            ctx.set(button.pressed, 1)
            await ctx.tick()
            ctx.set(button.pressed, 0)
            await ctx.tick().repeat(3)

    simulate(button, bench)
