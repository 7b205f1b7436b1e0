"""Keeping a value in its bits, and telling which result was the first to suffer from that."""

from amaranth.hdl import Cat, Module, Mux, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from pyrospike.hw.blocks.logic import named
from pyrospike.hw.bus.registers import SEQUENCE

# Once it has `happened`, `step` holds the low bits of the count of steps before the first that did.
SATURATION = wiring.Signature({"happened": Out(1), "step": Out(SEQUENCE.width)})


def saturated(value: Value, bits: int) -> tuple[Value, Value]:
    """The nearest signed number of `bits` to the signed `value`, and whether that is another."""
    top, sign = value[bits - 1 :], value[-1]
    overflows = top.any() & ~top.all()
    end = Cat((~sign).replicate(bits - 1), sign)
    return Mux(overflows, end, value[:bits]).as_signed(), overflows


class FirstSaturation(wiring.Component):
    """Counts steps until a state is `clipped`. `stepped` ends a step, in the cycle of its last
    chance to clip."""

    def __init__(self) -> None:
        super().__init__({"clipped": In(1), "stepped": In(1), "o": Out(SATURATION)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        is_clean = named(m, ~self.clipped & ~self.o.happened, "is_clean")
        m.d.sync += self.o.happened.eq(~is_clean)
        with m.If(self.stepped & is_clean):
            m.d.sync += self.o.step.eq(self.o.step + 1)
        return m


class SaturationFlag(wiring.Component):
    """`flag` rises when result number `sequence` is that of the first step in which any of `count`
    stages saturated, and stays until a reset. Stages are ahead of the results by few steps."""

    def __init__(self, count: int) -> None:
        self._count = count
        ports = {f"stage{at}": In(SATURATION) for at in range(count)}
        super().__init__(ports | {"sequence": In(SEQUENCE.width), "flag": Out(1)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        stages = [getattr(self, f"stage{at}") for at in range(self._count)]
        reached = Cat(each.happened & (each.step == self.sequence) for each in stages)
        earlier = Signal()
        m.d.sync += earlier.eq(self.flag)
        m.d.comb += self.flag.eq(earlier | reached.any())
        return m
