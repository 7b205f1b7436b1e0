"""One stream for several readers."""

from amaranth.hdl import Cat, Module, Signal
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from pyrospike.hw.checks import at_least


class Fork(wiring.Component):
    """Offers each beat to `count` readers, with no latency. Each takes it once, when it likes, and
    the beat leaves `i` when the last of them has."""

    def __init__(self, payload: object, count: int) -> None:
        at_least(2, count=count)
        self._count, beats = count, stream.Signature(payload)
        super().__init__({"i": In(beats)} | {f"o{at}": Out(beats) for at in range(count)})

    @property
    def outputs(self) -> list[stream.Interface]:
        return [getattr(self, f"o{at}") for at in range(self._count)]

    def elaborate(self, platform: object) -> Module:
        m = Module()
        taken = Signal(self._count)
        served = taken | Cat(each.ready for each in self.outputs)
        for at, output in enumerate(self.outputs):
            m.d.comb += [output.valid.eq(self.i.valid & ~taken[at]), output.p.eq(self.i.p)]
        m.d.comb += self.i.ready.eq(served.all())
        with m.If(self.i.valid):
            m.d.sync += taken.eq(served)
        with m.If(self.i.ready):
            m.d.sync += taken.eq(0)
        return m
