"""Scores from the last layer, in memory: those of every step, or of many outputs."""

from amaranth.hdl import Cat, Module, Mux, Signal, signed

from pyrospike.boards.resources import Resources
from pyrospike.graph.read_out import ReadOutNode
from pyrospike.hw.blocks.logic import index_bits
from pyrospike.hw.blocks.loops import COUNTER_LUTS, Loop, nest, started
from pyrospike.hw.blocks.storage import Storage
from pyrospike.hw.checks import must_divide, one_of
from pyrospike.hw.layout import Layout
from pyrospike.hw.spiking.readout import score_bits
from pyrospike.hw.stage import Stage, scores_payload

MOST_IN_REGISTERS = 32  # values; more cost less in a memory


def needs_table(source: Layout, node: ReadOutNode) -> bool:
    if node.each_step and source.steps > 1:
        return True
    is_many = source.channels > MOST_IN_REGISTERS and source.loops[2] > 1
    return is_many and not (node.decides or node.members)


def _depth(source: Layout, node: ReadOutNode) -> int:
    return source.beats if node.each_step else source.loops[2]


class ScoreTable(Stage):
    """Gathers a sample's scores in a memory, and gives them in `depth` beats, the first of them
    `LATENCY` cycles after the sample's last. `i` stalls until the memory has been read.

    If `node.each_step`, every step's value is a score, and they leave step by step.

    If `adds`, a score is the sum of its neuron's values over `source.steps` steps, and cannot
    overflow.
    """

    LATENCY = 4

    def __init__(self, source: Layout, node: ReadOutNode, storage: Storage) -> None:
        one_of((1,), rows=source.rows, columns=source.columns, population=node.population)
        must_divide(source.channels, "channels", group=source.group)
        self._source, self._node, self._storage = source, node, storage
        self._depth, self._adds = _depth(source, node), node.terms(source.steps) > 1
        scores = scores_payload(source.group, score_bits(source, node))
        super().__init__(node.name, source.payload, scores, [])

    @staticmethod
    def cost(source: Layout, node: ReadOutNode, storage: Storage) -> Resources:
        width, depth = source.group * score_bits(source, node), _depth(source, node)
        counters = 4 * index_bits(depth)
        adders = 2 * width if node.terms(source.steps) > 1 else 0
        choice = width / 3  # of the word to send
        logic = Resources(
            lut=adders + choice + COUNTER_LUTS * counters + 10, ff=2 * width + counters + 8
        )
        return logic + storage.cost(depth, width)

    def elaborate(self, platform: object) -> Module:
        m = Module()
        source, bits = self._source, score_bits(self._source, self._node)
        write, read = self._storage.ram(m, "scores", self._depth, source.group * bits)
        closed, reading, fetched = Signal(), Signal(), Signal()
        take = self.i.valid & ~closed
        group, step = nest(m, take, group=source.loops[2], step=source.steps)
        later = started(m, step, take, 1, name="later_step")
        scores = [
            Signal(signed(bits), name=f"ch{at}_score", reset_less=True)
            for at in range(source.group)
        ]
        place = Signal(range(self._depth), reset_less=True)
        with m.If(take):
            for score, value in zip(scores, self.i.p[0], strict=True):
                m.d.sync += score.eq(Mux(later, score, 0) + value if self._adds else value)
            # Steps are the inner loop here, and the outer one in the memory.
            stride = source.loops[2] if self._node.each_step else 0
            m.d.sync += place.eq(Mux(later, place + stride, group.index))
        writing, writing_last = Signal(), Signal()
        m.d.sync += [writing.eq(take), writing_last.eq(group.wraps)]
        m.d.comb += [
            self.i.ready.eq(~closed),
            write.en.eq(writing),
            write.addr.eq(place),
            write.data.eq(Cat(scores)),
        ]

        advance = ~self.o.valid | self.o.ready
        entry = Loop(m, "entry", self._depth, reading & advance)
        sending = Signal(len(read.data), reset_less=True)
        m.d.comb += [read.addr.eq(entry.index), read.en.eq(advance), self.o.p.scores.eq(sending)]
        with m.If(advance):
            m.d.sync += [fetched.eq(reading), self.o.valid.eq(fetched), sending.eq(read.data)]
        with m.If(group.wraps):
            m.d.sync += closed.eq(1)
        with m.If(writing_last):
            m.d.sync += reading.eq(1)
        with m.If(entry.wraps):
            m.d.sync += [closed.eq(0), reading.eq(0)]
        return m
