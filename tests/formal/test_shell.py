"""The framer, the decision, the AXI4-Lite registers and the loader."""

import pytest
from amaranth.hdl import Array, Cat, Const, Mux, Signal, Value
from formal.prover import Proof, assert_proved, find_fault
from formal.streams import (
    CHANGED,
    HOARDED,
    UNASKED,
    WRONG,
    Packets,
    accept,
    expect,
    limit_wait,
    offer,
)

from pyrospike.boards.device import SERIES_7
from pyrospike.graph.decision import Flag
from pyrospike.hw.bus import registers
from pyrospike.hw.bus.control import Control
from pyrospike.hw.bus.decision import HEADER, Decision
from pyrospike.hw.bus.framer import Framer
from pyrospike.hw.bus.loader import ImageFormat, Loader
from pyrospike.hw.bus.registers import REGISTERS
from pyrospike.hw.bus.width import InputBus
from pyrospike.hw.layout import Layout
from pyrospike.hw.stage import scores_payload

RECEIPTS_HELD = 5
NOT_ONCE = "a write does not act exactly once"
HALF_LOADED = "a model counts as loaded though a table lacks a word"


def framer(words, bits=32):
    """Whatever a packet's length and TKEEP: `words` words, its own first, and then its flags."""
    bus = InputBus(Layout(1, words, 1), bits)
    proof = Proof(Framer(bus, SERIES_7))
    m, dut = proof.m, proof.dut
    source = Packets(proof, dut.i, bus.beats, 1, last_bytes=4 * bus.last_words)
    started = Signal()
    m.d.comb += [dut.now.eq(proof.free(1)), dut.loaded.eq(loaded := proof.constant(1))]
    with m.If(source.take & source.marked & ~source.position.any()):
        m.d.sync += started.eq(dut.now)

    sent = [~source.words[at] | (dut.o.p[0][0] == beat) for at, beat in enumerate(source.beats)]
    expect(proof, source, dut.o, sent, 6, 3, run=dut.receipts.ready)
    flags = source.flags | Mux(loaded, Const(0, len(Flag)), Flag.NO_MODEL.value)
    receipt = [dut.receipts.p.as_value() == Cat(flags[: len(Flag)], started)]
    done = expect(
        proof, source, dut.receipts, receipt, 3 + words, RECEIPTS_HELD, run=dut.o.ready, whole=True
    )
    proof.reach("a short packet", done & source.short)
    proof.reach("a long packet", done & source.long)
    return proof


def decision(classes, alarm):
    """The rule of `quantize.decision.decide`, with margins near zero or near either end."""
    proof = Proof(Decision(scores_payload(classes, 3), alarm))
    m, dut = proof.m, proof.dut
    for port in (dut.scores, dut.receipts):
        offer(proof, port.valid, port.ready, port.p, proof.free(len(Value.cast(port.p))))
    low, middle, sign = (proof.constant(bits) for bits in (3, 1, 1))
    m.d.comb += [
        dut.margin.eq(Cat(low, middle.replicate(28), sign)),
        dut.sequence.eq(proof.constant(len(dut.sequence))),
    ]
    scores, flags = list(dut.scores.p.scores), dut.scores.p.flags | dut.receipts.p.flags
    label, *others = (at for at in range(classes) if at != alarm)
    best = scores[label]
    for at in others:
        label, best = Mux(scores[at] > best, at, label), Mux(scores[at] > best, scores[at], best)
    safe, header = (scores[alarm] + dut.margin < best) & (flags == 0), Signal(HEADER)
    m.d.comb += [
        header.label.eq(Mux(safe, label, alarm)),
        header.flags.eq(flags),
        header.valid.eq(flags == 0),
        header.alarm.eq(~safe),
        header.sequence.eq(dut.sequence),
    ]

    accept(proof, dut.o.valid, dut.o.ready, dut.o.p)
    send, position = dut.o.valid & dut.o.ready, Signal(range(classes + 1))
    last, asked = position == classes, dut.scores.valid & dut.receipts.valid
    with m.If(send):
        m.d.sync += position.eq(Mux(last, 0, position + 1))
    word = Signal.like(dut.o.p)
    m.d.comb += [word.keep.eq(-1), word.last.eq(last)]
    m.d.comb += word.data.eq(Array([header.as_value(), *scores])[position])
    proof.never(WRONG, dut.o.valid & (dut.o.p != word))
    proof.never(UNASKED, dut.o.valid & ~asked)
    for port in (dut.scores, dut.receipts):
        proof.never("an input is taken without its result", port.ready != (send & last))
    limit_wait(proof, asked, dut.o.ready, send, classes + 1)
    proof.reach("no alarm", send & last & safe)
    proof.reach("an alarm by the margin", send & ~safe & (flags == 0) & (scores[alarm] < best))
    return proof


def _response(proof, valid, ready, payload, *requests):
    """Each of `requests` is a channel's valid and ready. One response follows each set of them."""
    accept(proof, valid, ready, payload)
    sent, taken = valid & ready, [Signal(name="taken") for _ in requests]
    for flag, (asks, takes) in zip(taken, requests, strict=True):
        proof.m.d.sync += flag.eq((flag & ~sent) | (asks & takes))
        proof.never("a request is taken before the last was answered", flag & asks & takes)
    proof.never(UNASKED, valid & ~Cat(taken).all())
    asked = Cat(flag | asks for flag, (asks, _) in zip(taken, requests, strict=True)).all()
    limit_wait(proof, asked, ready, sent, 2)
    return sent


def axi_lite():
    """Any manager, with address and data in either order, while results come at any time."""
    proof = Proof(Control(input_words=7, image_words=9, streaming=True))
    m, dut, bus = proof.m, proof.dut, proof.dut.bus
    for valid, ready, payload in (
        (bus.awvalid, bus.awready, bus.awaddr),
        (bus.wvalid, bus.wready, Cat(bus.wdata, bus.wstrb)),
        (bus.arvalid, bus.arready, bus.araddr),
    ):
        offer(proof, valid, ready, payload, proof.free(len(payload)))
    for port in (dut.busy, dut.loaded, dut.sent, dut.header.as_value(), dut.started):
        m.d.comb += port.eq(proof.free(len(port)))
    m.d.comb += dut.model_hash.eq(proof.constant(len(dut.model_hash)))
    address, data = (bus.awvalid, bus.awready), (bus.wvalid, bus.wready)
    _response(proof, bus.bvalid, bus.bready, bus.bresp, address, data)
    read = _response(proof, bus.rvalid, bus.rready, bus.rdata, (bus.arvalid, bus.arready))
    proof.never("a response is not OKAY", Cat(bus.bresp, bus.rresp))

    def written(name, byte=0):
        chosen = bus.awaddr[2:] == REGISTERS[name].offset // 4
        return Cat(*address, *data, chosen, bus.wstrb[byte]).all()

    proof.never(NOT_ONCE, dut.image.valid != written("IMAGE"))
    proof.never(NOT_ONCE, dut.image.valid & (dut.image.p != bus.wdata))
    proof.never(NOT_ONCE, dut.soft_reset != proof.before(written("CONTROL") & bus.wdata[:2].any()))
    proof.never(NOT_ONCE, dut.load != proof.before(written("CONTROL") & bus.wdata[1]))

    margin, errors = Signal(32), Signal(len(Flag))
    for byte in range(4):
        with m.If(written("MARGIN", byte)):
            m.d.sync += margin.word_select(byte, 8).eq(bus.wdata.word_select(byte, 8))
    proof.never(NOT_ONCE, dut.margin != margin)
    kept = errors & ~Mux(written("ERRORS"), bus.wdata, 0)
    m.d.sync += errors.eq(Mux(dut.soft_reset, 0, kept | Mux(dut.sent, dut.header.flags, 0)))
    known = {
        "ID": registers.MAGIC,
        "HASH_LOW": dut.model_hash[:32],
        "HASH_HIGH": dut.model_hash[32:],
        "INPUT_WORDS": 7,
        "STATUS": Cat(dut.busy, dut.loaded),
        "ERRORS": errors,
        "MARGIN": margin,
        "IMAGE_WORDS": 9,
    }
    wanted, compared = Signal(32), Signal()
    with m.If(bus.arvalid & bus.arready):
        m.d.sync += compared.eq(0)
        for name, value in known.items():
            with m.If(bus.araddr[2:] == REGISTERS[name].offset // 4):
                m.d.sync += [wanted.eq(value), compared.eq(1)]
    proof.never(WRONG, bus.rvalid & compared & (bus.rdata != wanted))
    proof.reach("a margin is read back", read & (bus.rdata == margin) & (margin == 0x1234_5678))
    return proof


def loader(tables=14):
    """Any words, starts and aborts. The CRC itself is Amaranth's, and simulation checks it."""
    form = ImageFormat(signature=0x0123_4567_89AB_CDEF, parameter_words=3)
    proof = Proof(Loader(form, 0, tables))
    m, dut = proof.m, proof.dut
    proof.cut("check")
    m.d.comb += [
        dut.abort.eq(proof.free(1)),
        dut.start.eq(dut.abort & proof.free(1)),
        dut.i.valid.eq(proof.free(1) & ~dut.abort & ~proof.before(dut.i.valid)),
        dut.i.p.eq(proof.free(32)),
    ]
    stopped, loading, count = dut.abort | proof.reset, Signal(), Signal(range(form.words + 1))
    with m.If(dut.i.valid & loading):
        expected = Const(form.signature, 64).word_select(count[0], 32)
        m.d.sync += [
            count.eq(count + 1),
            loading.eq(Mux(count < 2, dut.i.p == expected, count < form.words - 1)),
        ]
    with m.If(dut.abort):
        m.d.sync += [loading.eq(dut.start), count.eq(0)]
    parameter = dut.i.valid & loading & (count >= 2) & (count < 2 + form.parameter_words)
    proof.never("a word is lost or repeated", dut.o.valid != proof.before(proof.before(parameter)))
    proof.never(WRONG, dut.o.valid & (dut.o.p != proof.before(proof.before(dut.i.p))))

    # A parameter moves on by one table a cycle, and a reset reaches the tables a cycle late.
    moving, whole = Signal(tables - 2), Signal(init=1, reset_less=True)
    m.d.sync += moving.eq(Cat(dut.o.valid, moving))
    with m.If(dut.i.valid & loading & (count == form.words - 1)):
        m.d.sync += whole.eq(1)
    with m.If(dut.start | (stopped & moving.any())):
        m.d.sync += whole.eq(0)
    proof.never(HALF_LOADED, dut.loaded & ~whole)
    proof.reach("an image is accepted", dut.loaded & proof.before(~dut.loaded))
    return proof


def test_framer():
    assert_proved(framer(3))


def test_framer_with_a_partial_last_beat():
    assert_proved(framer(3, 64))


@pytest.mark.parametrize(("classes", "alarm"), [(2, 0), (3, 1)])
def test_decision(classes, alarm):
    assert_proved(decision(classes, alarm))


def test_axi_lite():
    assert_proved(axi_lite())


def test_loader():
    assert_proved(loader())


@pytest.mark.parametrize(
    ("proof", "pattern", "replacement", "rule"),
    [
        (lambda: framer(3), r"= & i__payload\[35:32\];", "= 1;", WRONG),
        (lambda: framer(3), r"\bpad <= .*;", "pad <= 0;", HOARDED),
        (lambda: decision(2, 0), r"(raised\)) < ", r"\1 <= ", WRONG),
        (axi_lite, r"= ~ bus__bready;", "= 0;", CHANGED),
        (axi_lite, r"= bus__awvalid & bus__wvalid;", "= bus__awvalid;", NOT_ONCE),
        (loader, r"= \| travel;(?!(.|\n)*\| travel;)", "= 0;", HALF_LOADED),
    ],
    ids=["no holes", "no padding", "a tie is safe", "no B stall", "no W wait", "a late reset"],
)
def test_a_fault_breaks_its_rule(proof, pattern, replacement, rule):
    assert find_fault(proof(), pattern, replacement) == rule
