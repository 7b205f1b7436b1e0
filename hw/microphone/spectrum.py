"""The window, the FFT and the filters' weights, on one multiplier."""

from collections.abc import Collection

from amaranth.hdl import Cat, Module, Mux, Signal, Value, signed
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from pyrospike.data.audio.fixed_mel import FACTOR_FRACTION, ROOT_FRACTION, FixedMel, fixed_tables
from pyrospike.hw.blocks.logic import PRODUCT_IN_DSP, flow, lookup, named, registered
from pyrospike.hw.blocks.loops import Loop
from pyrospike.hw.blocks.storage import Storage
from pyrospike.hw.microphone.frames import SAMPLE

FACTOR_BITS = FACTOR_FRACTION + 2

# The cycles of one butterfly, in which t = b * w, and then a + t replaces a and a - t replaces b.
# A word is read two cycles before it is used. No cycle both reads and writes.
CYCLES = 16
_READS_B = 2, 3, 4, 5  # real, imaginary, imaginary, real
_READS_SINE = 3, 5
_STARTS_SUM, _SUBTRACTS, _ADDS = (5, 7), (6,), (8,)
_TAKES_T = 7, 10  # its real part, then its imaginary
_GIVES_T = 8, 11
_FORMS_DIFFERENCE = 9, 14
_WRITES_A, _WRITES_B = (9, 14), (10, 15)
_IMAGINARY = 3, 4, 11, 12, 14, 15  # the part that is read or written


def weighted_part(frontend: FixedMel) -> data.StructLayout:
    return data.StructLayout({"value": signed(frontend.spectrum_bits), "ends_band": 1})


def entry_layout(frontend: FixedMel) -> data.StructLayout:
    return data.StructLayout({"bin": frontend.stages, "root": ROOT_FRACTION + 1, "ends_band": 1})


class Spectrum(wiring.Component):
    """Takes a frame of `frontend.window` samples. For each band in turn, it gives the real and the
    imaginary part of each of its bins, times the root of the filter's weight.

    Everything is a butterfly of 16 cycles: the window is one with a = 0 and a real w, and so is a
    filter's weight. The FFT is of radix 2, in place, and its words cannot overflow. A bin starts
    only while `room` is high. `i` stalls from a frame's last sample until its last bin has left.
    """

    def __init__(self, frontend: FixedMel, storage: Storage) -> None:
        self._frontend, self._storage, self._tables = frontend, storage, fixed_tables(frontend)
        parts = flow(weighted_part(frontend))
        super().__init__({"i": In(stream.Signature(SAMPLE)), "o": Out(parts), "room": In(1)})

    @staticmethod
    def busy_cycles(frontend: FixedMel) -> int:
        butterflies = frontend.window // 2 * frontend.stages
        return CYCLES * (frontend.window + butterflies + len(fixed_tables(frontend).bins))

    def elaborate(self, platform: object) -> Module:
        m = Module()
        frontend, storage, tables = self._frontend, self._storage, self._tables
        is_loading, is_giving = Signal(init=1, name="is_loading"), Signal(name="is_giving")
        moves = Signal()
        cycle = Loop(m, "cycle", CYCLES, moves)
        may_start = Mux(is_loading, self.i.valid, ~is_giving | self.room)
        m.d.comb += [
            moves.eq(cycle.index.any() | may_start),
            self.i.ready.eq(is_loading & cycle.last),
        ]

        def during(cycles: Collection[int], name: str) -> Value:
            is_next = lookup([at + 1 in cycles for at in range(CYCLES)], cycle.index, 1)
            return registered(m, is_next, name=name)

        a, span, turn, entry = self._walk(m, cycle.wraps, is_loading, is_giving)
        write, read = storage.ram(m, "points", 2 * frontend.window, frontend.spectrum_bits)
        reads_b, is_imaginary = during(_READS_B, "reads_b"), during(_IMAGINARY, "is_imaginary")
        writes_a, writes_b = during(_WRITES_A, "writes_a"), during(_WRITES_B, "writes_b")
        place = Mux(is_loading, a[::-1], Mux(reads_b | writes_b, a | span, a))
        m.d.comb += [
            read.addr.eq(Cat(is_imaginary, Mux(is_giving, entry.bin, place))),
            write.addr.eq(read.addr),
            write.en.eq((writes_a | writes_b & ~is_loading) & ~is_giving),
        ]
        is_real_b = registered(m, reads_b & ~is_imaginary, name="is_real_b")
        word = Mux(is_loading, Mux(is_real_b, self.i.p, 0), read.data.as_signed())
        word = registered(m, named(m, word, "next_word", signed(len(read.data))), name="word")

        reads_sine = during(_READS_SINE, "reads_sine")
        angle = turn + Mux(reads_sine, frontend.window // 4, 0)
        cosines = (tables.cosines % (1 << FACTOR_BITS)).tolist()
        twiddle = storage.rom(m, "cosines", FACTOR_BITS, cosines, angle)
        taper = storage.rom(m, "window", FACTOR_BITS - 1, tables.window.tolist(), a)
        weight = Mux(is_loading, taper, entry.root.shift_left(FACTOR_FRACTION - ROOT_FRACTION))
        is_sine = registered(m, reads_sine, name="is_sine")
        factor = Mux(is_loading | is_giving, Mux(is_sine, 0, weight), twiddle).as_signed()
        product = word * registered(m, factor, name="factor")
        product = registered(m, product, name="product", attrs=PRODUCT_IN_DSP)

        total = Signal(signed(len(word) + FACTOR_FRACTION), reset_less=True)
        subtracts, adds = during(_SUBTRACTS, "subtracts"), during(_ADDS, "adds")
        with m.If(during(_STARTS_SUM, "starts_sum")):
            m.d.sync += total.eq(product + (1 << FACTOR_FRACTION - 1))
        with m.Elif(subtracts):
            m.d.sync += total.eq(total - product)
        with m.Elif(adds):
            m.d.sync += total.eq(total + product)
        t = registered(m, total[FACTOR_FRACTION:], name="t", enable=during(_TAKES_T, "takes_t"))
        result = Mux(during(_FORMS_DIFFERENCE, "forms_difference"), word - t, word + t)
        m.d.comb += [
            write.data.eq(registered(m, result[: len(word)], name="result")),
            self.o.valid.eq(during(_GIVES_T, "gives_t") & is_giving),
            self.o.p.value.eq(t),
            self.o.p.ends_band.eq(entry.ends_band & is_imaginary),
        ]
        return m

    def _walk(
        self, m: Module, ends: Value, is_loading: Signal, is_giving: Signal
    ) -> tuple[Value, Value, Value, data.View]:
        """For each butterfly: where a is, its distance to b, w's angle, and a filter's entry."""
        frontend, tables = self._frontend, self._tables
        a = Signal(frontend.stages)
        span = Signal(frontend.stages)  # a single bit, or none while loading
        turn = Signal(frontend.stages - 1)
        ends_pass = named(m, (a | span).all(), "ends_pass")
        with m.If(ends & ~is_giving):
            m.d.sync += [a.eq((a | span) + 1 & ~span), turn.eq(turn + span[::-1])]
            with m.If(ends_pass):
                m.d.sync += [
                    span.eq(Cat(is_loading, span)),
                    is_loading.eq(0),
                    is_giving.eq(span[-1]),
                ]

        entry = Loop(m, "entry", len(tables.bins), ends & is_giving)
        with m.If(entry.wraps):
            m.d.sync += [is_giving.eq(0), is_loading.eq(1)]
        layout = entry_layout(frontend)
        columns = tables.bins.tolist(), tables.roots.tolist(), tables.is_last.tolist()
        words = [
            layout.const(dict(zip(layout.members, each, strict=True))).as_bits()
            for each in zip(*columns, strict=True)
        ]
        stored = self._storage.rom(m, "filters", layout.size, words, entry.index)
        return a, span, turn, layout(registered(m, stored, name="filter_entry"))
