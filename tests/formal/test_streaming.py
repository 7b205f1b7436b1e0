"""A streaming core keeps the right rows, and flags every result until its window has filled."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from amaranth.hdl import Cat, Mux, Signal
from formal.prover import ALL_STATES, PDR, Proof, assert_proved, bounded, find_fault
from formal.streams import WRONG, Packets, Samples, expect, offer
from networks import lively_network, plan_with

from pyrospike.boards.device import SERIES_7
from pyrospike.graph import integer
from pyrospike.graph.decision import Flag
from pyrospike.graph.hops import in_hops
from pyrospike.graph.inputs import InputFormat
from pyrospike.hw.blocks.logic import lookup
from pyrospike.hw.blocks.storage import Storage
from pyrospike.hw.bus.data_register import DataRegister
from pyrospike.hw.bus.decision import HEADER
from pyrospike.hw.bus.filling import Filling
from pyrospike.hw.layout import Layout
from pyrospike.hw.spiking.design import Choice, Unrolled
from pyrospike.hw.spiking.kept_window import KeptWindow
from pyrospike.hw.spiking.rows import RowBuffer, Scan

TOO_SOON = "a window counts as filled too soon"
TOO_LATE = "a filled window is flagged"
UNMARKED = "a word follows a lost one without a mark"


def filling(hops=3):
    proof = Proof(Filling(hops))
    m, dut = proof.m, proof.dut
    take, last, inside = proof.free(1), proof.free(1), Signal()
    m.d.sync += inside.eq(Mux(take, ~last, inside))
    m.d.comb += [
        dut.under_way.eq(inside | take),
        dut.ends.eq(proof.before(take & last)),
        dut.bad.eq(proof.free(1)),
        dut.gap.eq(proof.free(1)),
    ]
    # A bit for each packet that has begun, the newest lowest: whether it is still worth keeping.
    sound, ended = Signal(hops), Signal(hops)
    m.d.comb += ended.eq(Mux(dut.ends & dut.bad, 0, sound))
    m.d.sync += sound.eq(Mux(dut.gap, 0, Mux(take & ~inside, Cat(1, ended), ended)))
    proof.never(TOO_SOON, dut.ends & dut.filled & ~ended.all())
    proof.never(TOO_LATE, dut.ends & ~dut.filled & ended.all())
    proof.reach("a filled window", dut.ends & dut.filled)
    return proof


def data_register(words=3):
    """Any writes: each word reaches the core once and in its place, or all later are marked."""
    proof = Proof(DataRegister(words))
    m, dut, port = proof.m, proof.dut, proof.dut.port
    m.d.comb += [port.written.valid.eq(proof.free(1)), port.written.p.eq(proof.free(2))]
    m.d.comb += [port.read.eq(proof.free(1)), dut.m_axis.ready.eq(proof.free(1))]
    m.d.comb += [dut.packets.ready.eq(proof.free(1)), dut.s_axis.valid.eq(proof.free(1))]
    offer(proof, dut.results.valid, dut.results.ready, dut.results.p, proof.free(2))
    used, owed, lost, word = Signal(), Signal(), Signal(), Signal(2)
    place, taken = Signal(range(words)), used & dut.packets.valid & dut.packets.ready
    m.d.sync += owed.eq(owed & ~taken)
    with m.If(port.written.valid):
        m.d.sync += [used.eq(1), owed.eq(1), word.eq(port.written.p), lost.eq(lost | owed & ~taken)]
    with m.If(taken):
        m.d.sync += place.eq(Mux(place == words - 1, 0, place + 1))
    beat = dut.packets.p
    proof.never(WRONG, used & ((dut.packets.valid != owed) | (port.full != owed)))
    proof.never(WRONG, taken & ((beat.data != word) | (beat.last != (place == words - 1))))
    proof.never(UNMARKED, taken & (beat.keep.all() == lost))
    proof.never("a port does not rest", used & (dut.s_axis.ready | dut.m_axis.valid))
    proof.never(WRONG, port.word != Mux(used & dut.results.valid, dut.results.p.data, 0))
    proof.never("a result is lost", dut.results.ready != Mux(used, port.read, dut.m_axis.ready))
    proof.reach("a whole packet", taken & beat.last & ~lost)
    return proof


def keeping(block, run=False):
    """Hops of one row of one bit. The marked hop must be given after the two before it."""
    proof = Proof(block)
    m, dut = proof.m, proof.dut
    source, running = Samples(proof, dut.i, 1), proof.free(1) if run else 1
    if run:
        m.d.comb += dut.run.eq(running)
    earlier, known = Signal(2), Signal(2)
    with m.If(source.take & ~source.marked & ~source.was_marked):
        m.d.sync += [earlier.eq(Cat(earlier[1], dut.i.p)), known.eq(Cat(known[1], 1))]
    got = dut.o.p.as_value()
    right = [~known[at] | (got == earlier[at]) for at in (0, 1)] + [got == source.beats[0]]
    done = expect(proof, source, dut.o, right, 4, 3, run=running)
    proof.reach("a filled window", done & known.all())
    return proof


def kept_window():
    return keeping(KeptWindow("window", Layout(1, 1, 1), 2, Storage(SERIES_7)))


def row_buffer():
    sizes = {"rows": 1, "columns": 1, "stride": 1, "span": 1, "group": 1}
    scan = Scan(Layout(1, 1, 1), **sizes, row_taps=3, kept=2, repeats_first=True)
    # With room for many rows, too many hops could be under way.
    few_rows = replace(SERIES_7, lut_ram_shapes=(SERIES_7.lut_ram_shapes[0]._replace(words=4),))
    return keeping(RowBuffer(scan, Storage(few_rows)), run=True)


def streaming_core():
    """A window of two hops, whatever packets came before."""
    form = InputFormat((2, 1, 1), 1, False, 1.0)
    whole = lively_network(np.random.default_rng(27), form, 2, [(2, None, 3, {})])
    results = integer.run(whole, np.array([[0, 0], [1, 0], [0, 1], [1, 1]], form.dtype))
    plan = plan_with(in_hops(whole), [Choice(Unrolled())])
    proof = Proof(plan.build())
    m, dut, bus = proof.m, proof.dut, proof.dut.s_axi
    m.d.comb += Cat(bus.awvalid, bus.wvalid, bus.arvalid, bus.awaddr, bus.araddr).eq(0)
    source, beat = Packets(proof, dut.s_axis, 1, 1), dut.s_axis.p
    before, sound = Signal(), Signal()
    with m.If(source.ends & ~source.marked & ~source.was_marked):
        m.d.sync += [before.eq(beat.data), sound.eq(~source.position.any() & beat.keep.all())]

    def right(values, got):
        return got == lookup(values.tolist(), Cat(before, source.beats), len(got))

    word, filled = dut.m_axis.p, sound & ~source.flags.any()
    header = HEADER(word.data)
    flagged = (header.flags == source.flags | Flag.NOT_FILLED.value) & header.alarm & ~header.valid
    exact = right(results.labels, header.label) & right(results.flags, header.flags)
    beats = [Mux(filled, exact, flagged)]
    beats += [Mux(filled, right(each, word.data[:24]), word.data == 0) for each in results.scores.T]
    port = SimpleNamespace(valid=dut.m_axis.valid, ready=dut.m_axis.ready, p=word.data[:24])
    done = expect(proof, source, port, beats, plan.interval + 4, 26, whole=True)
    proof.reach("a filled window", done & filled)
    return proof


@pytest.mark.parametrize("block", [filling, kept_window, row_buffer])
def test_block(block):
    assert_proved(block(), ALL_STATES)


def test_data_register():
    # Merging equal signals first would leave ABC nothing to prove, which it calls undecided.
    assert_proved(data_register(), replace(PDR, command="pdr -q"))


def test_a_streaming_core_answers_for_its_last_window():
    assert_proved(streaming_core(), bounded(35))


@pytest.mark.parametrize(
    ("proof", "pattern", "replacement", "rule"),
    [
        (filling, r"\bbroken <= .*;", "broken <= 0;", TOO_SOON),
        (data_register, r"\boverrun <= .*;", "overrun <= 0;", UNMARKED),
        (kept_window, r"ring\[(\w+)\];", r"ring[\1 ^ 2'd1];", WRONG),
    ],
    ids=["a gap within a hop", "a lost word", "rows out of order"],
)
def test_a_fault_breaks_its_rule(proof, pattern, replacement, rule):
    assert find_fault(proof(), pattern, replacement) == rule
