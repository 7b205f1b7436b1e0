"""From levels to the core's packets."""

from amaranth.hdl import Cat, Module, Mux, Shape, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from pyrospike.data.audio.fixed_mel import LEVEL_FRACTION
from pyrospike.graph.inputs import InputFormat
from pyrospike.hw.blocks.logic import flow, registered, strobe_after
from pyrospike.hw.blocks.loops import Loop
from pyrospike.hw.blocks.queue import Queue
from pyrospike.hw.blocks.storage import Storage
from pyrospike.hw.bus.axi import AXI_STREAM
from pyrospike.hw.checks import one_of
from pyrospike.hw.layout import input_layout
from pyrospike.hw.stage import Probe

IN_FLIGHT = 3


def packet_probe(form: InputFormat) -> Probe:
    return Probe("codes", input_layout(form))


class PacketMaker(wiring.Component):
    """Rounds each level to a code, clips it, and packs the codes into a packet for each hop.

    It holds a whole hop, since a core may take nothing while it works. A level may come only while
    `room` is high.
    """

    def __init__(self, level: Shape, form: InputFormat, storage: Storage) -> None:
        one_of((1,), channels=form.shape[2], steps=form.steps)
        self._form, self._storage = form, storage
        super().__init__({"i": In(flow(level)), "room": Out(1), "o": Out(AXI_STREAM)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        form, layout = self._form, input_layout(self._form)
        low, high = form.range
        rounded = (self.i.p + (1 << LEVEL_FRACTION - 1)).shift_right(LEVEL_FRACTION)
        rounded = registered(m, rounded, name="rounded")
        clipped = Mux(rounded < low, low, Mux(rounded > high, high, rounded))
        code = registered(m, (clipped | Cat([0] * form.bits))[: form.bits], name="code")
        has_code = strobe_after(m, self.i.valid, IN_FLIGHT - 1, name="coding")

        column = Loop(m, "column", layout.columns, has_code)
        lane = Signal(range(layout.lanes))
        word = Signal(layout.width, reset_less=True)
        m.submodules.queue = queue = Queue(layout.width, IN_FLIGHT, layout.beats, self._storage)
        ends_word = (lane == layout.lanes - 1) | column.last
        with m.If(has_code):
            m.d.sync += [
                word.word_select(lane, form.bits).eq(code),
                lane.eq(Mux(ends_word, 0, lane + 1)),
            ]
        m.d.sync += queue.i.valid.eq(has_code & ends_word)
        packet_probe(form).drive(m, queue.i.valid, word)

        beat = Loop(m, "beat", layout.beats, self.o.valid & self.o.ready)
        m.d.comb += [
            queue.i.p.eq(word),
            self.room.eq(queue.room),
            queue.o.ready.eq(self.o.ready),
            self.o.valid.eq(queue.o.valid),
            self.o.p.data.eq(queue.o.p),
            self.o.p.keep.eq(-1),
            self.o.p.last.eq(beat.last),
        ]
        return m
