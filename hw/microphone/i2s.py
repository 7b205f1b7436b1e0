"""The I2S receiver. Its figures are from the data sheets of the INMP441 and the ICS-43434."""

from amaranth.hdl import Cat, Module, Mux, Signal, signed
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from pyrospike.data.audio.fixed_mel import SAMPLE_BITS, WORD_BITS
from pyrospike.hw.blocks.logic import flow, named, registered
from pyrospike.hw.blocks.loops import Loop, nest, started
from pyrospike.hw.checks import at_least

SLOT_CLOCKS = 32
FRAME_CLOCKS = 2 * SLOT_CLOCKS
START_UP_WORDS = (1 << 18) // FRAME_CLOCKS  # the INMP441's; the ICS-43434 is ready sooner
RATES_HZ = (7_800, 18_750), (23_000, 50_000)  # at which both work
LEAST_DIVIDER = 4  # so that `sd` has passed its two registers before `sck` falls


class I2sReceiver(wiring.Component):
    """Clocks a microphone in the left slot, and gives each of its words, amplified and clipped.

    `sck` has a period of `divider` cycles, and `ws` one of 64 times that. `sd` may change at any
    time while `sck` is low. The first `waiting` words after a reset are dropped, and the next
    `zeros` words come out as zeros: until then, the microphone may be starting up.
    """

    def __init__(self, divider: int, gain_bits: int, zeros: int) -> None:
        at_least(LEAST_DIVIDER, divider=divider)
        at_least(0, gain_bits=gain_bits)
        at_least(1, zeros=zeros)
        self._divider, self._gain_bits, self._zeros = divider, gain_bits, zeros
        self._waiting = self.ignored_words(zeros) - zeros
        samples = flow(signed(SAMPLE_BITS))
        super().__init__({"sck": Out(1), "ws": Out(1), "sd": In(1), "o": Out(samples)})

    @staticmethod
    def ignored_words(zeros: int) -> int:
        return max(START_UP_WORDS, zeros)

    def elaborate(self, platform: object) -> Module:
        m = Module()
        slot, bit, tick = nest(m, Cat(1), slot=2, bit=SLOT_CLOCKS, tick=self._divider)
        high = started(m, tick, Cat(1), self._divider // 2, name="high")
        m.d.comb += [self.sck.eq(high), self.ws.eq(slot.index)]

        # A word's top bit comes one clock after `ws` falls.
        word = Signal(signed(WORD_BITS), reset_less=True)
        settled = registered(m, self.sd, 2, name="sd")
        with m.If(tick.wraps):
            m.d.sync += word.eq(Cat(settled, word))
        is_whole = Signal()
        m.d.sync += is_whole.eq(tick.wraps & (bit.index == WORD_BITS) & ~slot.index)

        is_hearing = Signal()
        count = Loop(m, "ignored", self._waiting + self._zeros, is_whole & ~is_hearing)
        is_giving = started(m, count, is_whole & ~is_hearing, self._waiting, name="at_zeros")
        m.d.sync += is_hearing.eq(is_hearing | count.wraps)

        louder = word.shift_left(self._gain_bits).shift_right(WORD_BITS - SAMPLE_BITS)
        fits = named(m, louder == louder[:SAMPLE_BITS].as_signed(), "fits")
        limit = Cat((~word[-1]).replicate(SAMPLE_BITS - 1), word[-1])
        m.d.sync += [
            self.o.p.eq(Mux(is_hearing, Mux(fits, louder, limit), 0)),
            self.o.valid.eq(is_whole & (is_giving | is_hearing)),
        ]
        return m
