"""The output layer's spike counters."""

from amaranth.hdl import Cat, Module, Mux, Signal

from pyrospike.boards.resources import Resources
from pyrospike.hw.blocks.loops import nest
from pyrospike.hw.layout import Layout
from pyrospike.hw.stage import Stage, scores_payload
from pyrospike.quantize.decision import Flag


class SpikeCounter(Stage):
    """Counts each class's spikes over a sample, and flags a sample without any.

    The counts are at `o` one cycle after the last beat; `i` stalls until they are taken. A
    counter holds every step's spike, so it cannot overflow.
    """

    NAME = "spike_counter"
    LATENCY = 1

    def __init__(self, source: Layout) -> None:
        self._source = source
        scores = scores_payload(source.channels, source.steps.bit_length() + 1)
        super().__init__(self.NAME, source.payload, scores, [])

    @staticmethod
    def cost(source: Layout) -> Resources:
        bits = source.steps.bit_length()
        return Resources(lut=2, ff=bits) * source.channels + Resources(lut=10, ff=8)

    def elaborate(self, platform: object) -> Module:
        m = Module()
        source = self._source
        take = self.i.valid & self.i.ready
        group, _ = nest(m, take, group=source.loops[2], step=source.steps)
        counts = [Signal(range(source.steps + 1), name="count") for _ in range(source.channels)]
        for channel, count in enumerate(counts):
            with m.If(take & (group.index == channel // source.group)):
                m.d.sync += count.eq(count + self.i.p[0][channel % source.group])
            m.d.comb += self.o.p.scores[channel].eq(count)
        with m.If(group.wraps):
            m.d.sync += self.o.valid.eq(1)
        with m.If(self.o.valid & self.o.ready):
            m.d.sync += [self.o.valid.eq(0), Cat(counts).eq(0)]
        m.d.comb += [
            self.i.ready.eq(~self.o.valid),
            self.o.p.flags.eq(Mux(Cat(counts).any(), 0, Flag.NO_SPIKES.value)),
        ]
        return m
