"""Each stream block keeps the handshake rules, and gives exactly the beats that it should."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from amaranth.hdl import Cat, Const, Mux, Value
from amaranth.lib import stream
from formal.prover import ALL_STATES, Proof, assert_proved, bounded, find_fault
from formal.streams import CHANGED, HOARDED, STUCK, UNASKED, WRONG, Samples, expect

from pyrospike.boards.device import SERIES_7
from pyrospike.graph.decision import Flag
from pyrospike.graph.inputs import InputFormat
from pyrospike.hw.blocks.logic import lookup, registered, strobe_after
from pyrospike.hw.blocks.queue import Queue
from pyrospike.hw.blocks.storage import Storage
from pyrospike.hw.bus.aligner import RowAligner
from pyrospike.hw.bus.width import InputBus
from pyrospike.hw.layout import Layout, input_layout
from pyrospike.hw.spiking.encoder import Repeat, Unroll
from pyrospike.hw.spiking.pad import PadRows
from pyrospike.hw.spiking.poisson import PoissonEncoder
from pyrospike.hw.spiking.pool import PoolDesign, Pooler
from pyrospike.hw.spiking.readout import ScoreReadout
from pyrospike.hw.spiking.rows import RowBuffer, Scan
from pyrospike.hw.spiking.window import SlidingWindow


def block_proof(block, count, outputs, patience, capacity=1, *, sparse=False):
    """`outputs` gives a sample's beats out from its `count` beats in. Bits past one's end may be
    anything."""
    proof = Proof(block)
    source, run = Samples(proof, proof.dut.i, count, sparse=sparse), 1
    if "run" in block.signature.members:
        proof.m.d.comb += proof.dut.run.eq(run := proof.free(1))
    got = Value.cast(proof.dut.o.p)
    right = [got[: len(beat)] == beat for beat in outputs(source.beats)]
    expect(proof, source, proof.dut.o, right, patience, capacity, run=run)
    return proof


def queue(in_flight=1, backlog=0, *, sparse=False):
    proof = Proof(Queue(1, in_flight, backlog, Storage(SERIES_7)))
    m, dut, starts = proof.m, proof.dut, stream.Signature(1).create()
    source = Samples(proof, starts, 1, sparse=sparse)
    m.d.comb += [
        starts.ready.eq(dut.room),
        dut.i.valid.eq(strobe_after(m, source.take, in_flight, name="started")),
        dut.i.p.eq(registered(m, starts.p, in_flight, name="beat")),
    ]
    expect(
        proof,
        source,
        dut.o,
        [dut.o.p == source.beats[0]],
        in_flight + Queue.LATENCY,
        Queue.depth(in_flight, backlog) + 1,
    )
    proof.reach("no room", proof.before(dut.room) & ~dut.room)
    return proof


def deeper_queue():
    return queue(3, 2, sparse=True)


def pad_rows():
    zeros = [Const(0, 2)] * 2
    block = PadRows(Layout(2, 2, 1, bits=2), 2, 1)
    return block_proof(block, 4, lambda beats: [*zeros, *zeros, *beats, *zeros], 0)


def row_aligner():
    """Three rows of three words, in beats of four."""
    block = RowAligner(InputBus(Layout(3, 3, 1), 128))
    return block_proof(block, 3, lambda beats: [Cat(beats)[at : at + 3] for at in (0, 3, 6)], 2)


def repeat():
    return block_proof(Repeat(2, 3), 1, lambda beats: beats * 3, 1)


def unroll():
    trains = Layout(1, 3, 1, bits=3)

    def steps(beats):
        return [Cat(b[step] for b in beats[at : at + 2]) for at in (0, 2) for step in range(3)]

    return block_proof(Unroll(trains, replace(trains, steps=3, lanes=2, bits=1)), 3, steps, 4, 2)


def poisson_encoder():
    form, steps = InputFormat((2, 1, 1), 2, False, 1.0, poisson=True), 3
    spikes = form.applied(np.arange(4).repeat(2).reshape(4, 2, 1, 1), steps)[:, :, 0, :, 0]

    def trains(beats):
        places = product(range(2), range(steps))
        return [lookup(spikes[:, at, step].tolist(), beats[at][:2], 1) for at, step in places]

    return block_proof(PoissonEncoder(input_layout(form), steps, form.seed), 2, trains, 1)


def read_out():
    def scores(beats):
        counts = [(sum(beats[at : at + 3]) + Const(0, 3))[:3] for at in (0, 3)]
        flags = Mux(Cat(beats).any(), Const(0, len(Flag)), Flag.NO_SPIKES.value)
        return [Cat(*counts, flags)]

    return block_proof(ScoreReadout(Layout(1, 1, 2, steps=3), "spikes"), 6, scores, 1)


def row_buffer_of_strips():
    """Overlapping strips of three rows, of which the last is dropped."""
    scan = Scan(Layout(3, 3, 1, steps=2), rows=2, columns=2, stride=1, span=2, group=1)

    def strips(beats):
        places = product(range(2), repeat=3)
        return [Cat(beats[6 * r + 2 * (c + at) + s] for at in (0, 1)) for r, c, s in places]

    return block_proof(RowBuffer(scan, Storage(SERIES_7)), 18, strips, 4, 2, sparse=True)


def row_buffer_of_taps():
    """A kernel of 2 x 2 with a column of zeros on the left."""
    strips = Scan(Layout(3, 2, 1), rows=2, columns=2, stride=1, span=1, group=1)
    scan = replace(strips, row_taps=2, column_taps=2, left=1, padded=True)

    def taps(beats):
        places = product(range(2), repeat=4)
        return [beats[2 * (r + i) + c + j - 1] if c + j else Const(0, 1) for r, c, i, j in places]

    return block_proof(RowBuffer(scan, Storage(SERIES_7)), 6, taps, 4, 2, sparse=True)


def window():
    scan = Scan(Layout(3, 3, 1), rows=3, columns=3, stride=1, span=1, group=1)
    block = SlidingWindow(scan, 2, 1, Storage(SERIES_7))
    return block_proof(block, 9, lambda beats: [*map(Cat, beats[:6], beats[3:])], 1)


def pool_of_odd_lanes():
    def blocks(beats):
        rows = [Cat(beats[at], beats[at + 2]) for at in (0, 1)]
        return [Cat(row[at : at + 2].any() for at in (0, 2, 4)) for row in rows]

    design = PoolDesign(Layout(1, 6, 1, steps=2, lanes=3), (1, 2), "or", Storage(SERIES_7))
    return block_proof(Pooler(design), 4, blocks, 2)


def pool():
    def blocks(beats):
        return [Cat(beats[at : at + 2] + beats[6 + at : 8 + at]).any() for at in (0, 2, 4)]

    return block_proof(
        Pooler(PoolDesign(Layout(2, 6, 1), (2, 2), "or", Storage(SERIES_7))), 12, blocks, 2
    )


@pytest.mark.parametrize(
    "block",
    [
        queue,
        pad_rows,
        row_aligner,
        repeat,
        unroll,
        poisson_encoder,
        read_out,
        window,
        pool,
        pool_of_odd_lanes,
    ],
)
def test_block(block):
    assert_proved(block())


@pytest.mark.parametrize("block", [deeper_queue, row_buffer_of_strips, row_buffer_of_taps])
def test_block_with_a_larger_memory(block):
    assert_proved(block(), ALL_STATES)


@pytest.mark.parametrize(
    ("pattern", "replacement", "rule"),
    [
        pytest.param(r"if \(fetch\)", "if (1)", CHANGED, id="reads while stalled"),
        pytest.param(r"= o__valid & .*;", "= o__valid;", UNASKED, id="repeats a beat"),
        pytest.param(r"= filled & ", "= (level > 1) & ", STUCK, id="keeps the last beat"),
        pytest.param(r"ring\[(ring_\w+_addr)\];", r"ring[\1 ^ 2'd2];", WRONG, id="reorders"),
        pytest.param(r"level <= \d'h\d;", "level <= 3;", HOARDED, id="offers too much room"),
    ],
)
def test_a_faulty_queue_breaks_its_rule(pattern, replacement, rule):
    assert find_fault(queue(), pattern, replacement) == rule


def test_a_read_out_that_does_not_wait_for_its_last_beat_is_found():
    fault = r"(?s)(.*= )i__valid & i__ready;", r"\1i__ready;"
    assert find_fault(read_out(), *fault) is not None


def test_a_single_one_is_enough_to_find_an_overwritten_row():
    assert find_fault(row_buffer_of_taps(), r"= ~ used\[\d\];", "= 1;") is not None


def test_a_goal_that_no_trace_reaches_is_reported():
    proof = repeat()
    proof.reach("a beat at once", proof.dut.o.valid & ~proof.before(proof.dut.run))
    assert proof.check(bounded(12)).unreached == ["a beat at once"]
