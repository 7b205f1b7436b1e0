"""Whether a streaming core's window is full of good input."""

from amaranth.hdl import Module, Mux, Signal
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from pyrospike.graph.decision import Flag
from pyrospike.hw.blocks.logic import named
from pyrospike.hw.checks import at_least


class Filling(wiring.Component):
    """`filled` is high while a packet `ends`, if that is the last of `hops` good ones in a row.

    A packet is `under_way` from its first beat to its last, and ends a cycle later. It is good
    unless it is `bad` as it ends, or a `gap` fell while it was under way. A gap between two packets
    also breaks the row.

    If `lasting`, only a reset mends a broken row.
    """

    def __init__(self, hops: int, *, lasting: bool = False) -> None:
        at_least(1, hops=hops)
        self._hops, self._lasting = hops, lasting
        super().__init__(
            {"under_way": In(1), "ends": In(1), "bad": In(1), "gap": In(1), "filled": Out(1)}
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        missing = Signal(range(self._hops), init=self._hops - 1)
        broken = Signal()
        good = named(m, ~self.bad & ~broken, "good")
        m.d.comb += self.filled.eq(good & (missing == 0))
        if self._lasting:
            m.d.sync += broken.eq(broken | self.gap | self.ends & self.bad)
        else:
            m.d.sync += broken.eq(self.gap & self.under_way | broken & ~self.ends)
        with m.If(self.gap | self.ends & ~good):
            m.d.sync += missing.eq(missing.init)
        with m.Elif(self.ends & (missing != 0)):
            m.d.sync += missing.eq(missing - 1)
        return m


class Blanking(wiring.Component):
    """Passes scores on with no latency, as zeros while the receipt's `flags` say that the window
    has yet to fill. Until then, the stages work on whatever their memories held.

    Otherwise it adds the flag for a state that has `saturated`.
    """

    def __init__(self, scores: stream.Signature) -> None:
        super().__init__(
            {"i": In(scores), "flags": In(len(Flag)), "saturated": In(1), "o": Out(scores)}
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        is_unfilled = (self.flags & Flag.NOT_FILLED.value).any()
        flags = self.i.p.flags | Mux(self.saturated, Flag.SATURATED.value, 0)
        m.d.comb += [
            self.o.p.scores.eq(Mux(is_unfilled, 0, self.i.p.scores)),
            self.o.p.flags.eq(Mux(is_unfilled, 0, flags)),
            self.o.valid.eq(self.i.valid),
            self.i.ready.eq(self.o.ready),
        ]
        return m
