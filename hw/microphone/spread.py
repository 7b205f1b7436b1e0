"""Figures of the samples before a frame's centre, which show a dead or overdriven microphone."""

import numpy as np
from amaranth.hdl import Module, Mux, Signal, signed
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from pyrospike.common.arrays import Ints
from pyrospike.data.audio.spec import LOUD_LEVEL, PCM_FULL_SCALE, REPEAT_STEPS, MelFrontEnd
from pyrospike.graph.program import NUMBER_BITS
from pyrospike.hw.blocks.logic import index_bits, named, registered, select, strobe_after
from pyrospike.hw.blocks.loops import Loop, started
from pyrospike.hw.microphone.frames import SAMPLE

# A deviation is a sample less the first, without its low bits. Any that is clipped is not faint.
DROPPED_BITS, DEVIATION_BITS = 3, 12
_LIMIT = 1 << DEVIATION_BITS - 1
_LEAST_CHANGE = round(REPEAT_STEPS * (1 << SAMPLE.width - 1) / PCM_FULL_SCALE)
_LOUD = round(LOUD_LEVEL * (1 << SAMPLE.width - 1))
FIGURES = 5


def measured_samples(frontend: MelFrontEnd) -> range:
    centre = frontend.window // 2
    return range(max(centre - frontend.hop, 0), centre)


def spread_of(samples: Ints) -> Ints:
    """The integer model: the figures [frame, figure] of the measured samples [frame, sample]."""
    deviations = (samples - samples[:, :1] >> DROPPED_BITS).clip(-_LIMIT, _LIMIT - 1)
    sums = deviations.sum(axis=1), np.square(deviations).sum(axis=1)
    repeats = np.count_nonzero(np.abs(np.diff(samples)) < _LEAST_CHANGE, axis=1)
    loud = np.count_nonzero((samples >= _LOUD) | (samples <= -_LOUD), axis=1)
    return np.stack([np.ptp(samples, axis=1), *sums, repeats, loud], axis=1)


class Spread(wiring.Component):
    """Passes frames from `i` to `o` with no latency. At the end of each it gives five `figures`
    of the hop before the frame's centre: the samples' span, their deviations' sum, the sum of those
    squared, how many nearly repeat the one before, and how many are loud. None can overflow.
    Samples stall until the figures have left.
    """

    def __init__(self, frontend: MelFrontEnd) -> None:
        self._window, self._measured = frontend.window, measured_samples(frontend)
        samples, figures = stream.Signature(SAMPLE), stream.Signature(signed(NUMBER_BITS))
        super().__init__({"i": In(samples), "o": Out(samples), "figures": Out(figures)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        measured, figures = self._measured, self.figures
        m.d.comb += [
            self.o.p.eq(self.i.p),
            self.o.valid.eq(self.i.valid & ~figures.valid),
            self.i.ready.eq(self.o.ready & ~figures.valid),
        ]
        take = named(m, self.i.valid & self.i.ready, "take")
        place = Loop(m, "place", self._window, take)
        has_begun = started(m, place, take, measured.start, name="has_begun")
        has_ended = started(m, place, take, measured.stop, name="has_ended")
        sample = registered(m, self.i.p, name="sample")
        is_first = strobe_after(m, take & (place.index == measured.start), 1, name="is_first")
        counts = strobe_after(m, take & has_begun & ~has_ended, 1, name="counts")

        first = registered(m, sample, name="first", enable=is_first)
        highest = Signal(SAMPLE, reset_less=True)
        lowest = Signal(SAMPLE, reset_less=True)
        with m.If(is_first | counts & (sample > highest)):
            m.d.sync += highest.eq(sample)
        with m.If(is_first | counts & (sample < lowest)):
            m.d.sync += lowest.eq(sample)

        apart = registered(m, (sample - first).shift_right(DROPPED_BITS), name="apart")
        clipped = Mux(apart >= _LIMIT, _LIMIT - 1, Mux(apart < -_LIMIT, -_LIMIT, apart))
        deviation = registered(m, clipped[:DEVIATION_BITS].as_signed(), name="deviation")
        total = Signal(signed(DEVIATION_BITS + index_bits(len(measured))), reset_less=True)
        squares = Signal(len(total) + DEVIATION_BITS - 1, reset_less=True)
        adds = strobe_after(m, counts & ~is_first, 2, name="adds")
        with m.If(is_first):
            m.d.sync += [total.eq(0), squares.eq(0)]
        with m.Elif(adds):
            m.d.sync += [total.eq(total + deviation), squares.eq(squares + deviation * deviation)]

        earlier = registered(m, sample, name="earlier", enable=counts)
        change = registered(m, sample - earlier, name="change")
        is_near = (change < _LEAST_CHANGE) & (change > -_LEAST_CHANGE)
        is_repeat = registered(m, is_near, name="is_repeat")
        repeats = Signal(range(len(measured)), reset_less=True)
        with m.If(is_first):
            m.d.sync += repeats.eq(0)
        with m.Elif(adds & is_repeat):
            m.d.sync += repeats.eq(repeats + 1)

        is_loud = named(m, (sample >= _LOUD) | (sample <= -_LOUD), "is_loud")
        loud = Signal(range(len(measured) + 1), reset_less=True)
        with m.If(is_first):
            m.d.sync += loud.eq(is_loud)
        with m.Elif(counts & is_loud):
            m.d.sync += loud.eq(loud + 1)

        figure = Loop(m, "figure", FIGURES, figures.valid & figures.ready)
        m.d.sync += figures.valid.eq(place.wraps | figures.valid & ~figure.wraps)
        found = [highest - lowest, total, squares, repeats, loud]
        m.d.comb += figures.p.eq(select(found, figure.index))
        return m
