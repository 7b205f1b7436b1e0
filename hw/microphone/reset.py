"""The reset of a device that stands alone."""

from amaranth.hdl import Module, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from pyrospike.hw.blocks.logic import registered

# An iCE40's block RAM reads as zero for some microseconds after the chip is configured.
HOLD_CYCLES = 1 << 10


class ResetButton(wiring.Component):
    """Holds `reset` high from power-up, and while `pressed` is, and for `cycles` cycles more.

    `pressed` may change at any time. `rst` has no effect here.
    """

    def __init__(self) -> None:
        self._cycles = HOLD_CYCLES
        super().__init__({"pressed": In(1), "reset": Out(1, init=1)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        waited = Signal(range(self._cycles + 1), reset_less=True)
        is_holding = Signal(init=1, reset_less=True)
        with m.If(registered(m, self.pressed, 2, name="pressed")):
            m.d.sync += waited.eq(0)
        with m.Elif(~waited[-1]):
            m.d.sync += waited.eq(waited + 1)
        m.d.sync += is_holding.eq(~waited[-1])
        m.d.comb += self.reset.eq(is_holding)
        return m
