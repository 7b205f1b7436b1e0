"""Any legal source and sink of a stream, and the contract between the two.

One sample, at any place in the traffic, is marked and holds any values. The output is compared at
that sample's place, so a beat that was lost, repeated, reordered or changed shows there.
"""

from amaranth.hdl import Array, Cat, Const, Mux, Signal, Value

from pyrospike.graph.decision import Flag

CHANGED = "a stalled beat changed or was withdrawn"
UNASKED = "a beat came that nothing asked for"
WRONG = "a beat is wrong or out of place"
STUCK = "a beat that is due does not come"
HOARDED = "more samples are inside than can fit"


def offer(proof, valid, ready, payload, wanted, *, allowed=1):
    """Drives a channel that keeps the handshake rules. Returns whether a beat is left waiting."""
    waiting, payload = proof.before(valid & ~ready), Value.cast(payload)
    proof.m.d.comb += [
        valid.eq(waiting | (proof.free(1) & allowed)),
        payload.eq(Mux(waiting, proof.before(payload), wanted)),
    ]
    return waiting


def accept(proof, valid, ready, payload):
    """Stalls a channel at will, and holds it to the handshake rules."""
    if not isinstance(ready, Const):
        proof.m.d.comb += ready.eq(proof.free(1))
        stalled, payload = proof.before(valid & ~ready), Value.cast(payload)
        proof.never(CHANGED, stalled & (~valid | (payload != proof.before(payload))))
        proof.reach("a stall", stalled)


def limit_wait(proof, due, willing, moved, patience):
    """While `due`, something has `moved` within `patience` of the `willing` cycles."""
    waited = Signal(range(patience + 2))
    proof.m.d.sync += waited.eq(Mux(moved | ~due, 0, waited + willing))
    proof.never(STUCK, waited > patience)


class Samples:
    """Sends samples of `count` beats, with any gaps. `beats` are the marked sample's.

    If `sparse`, the whole traffic holds a single 1, at any place in the marked sample. That is
    enough for a block that only moves bits, and leaves few enough states to visit them all.
    """

    def __init__(self, proof, port, count, bits=None, *, sparse=False):
        m, self.port = proof.m, port
        self.take = port.valid & port.ready
        self.position, self.marked = Signal(range(count + 1)), Signal()
        bits = bits or len(Value.cast(port.p))
        if sparse:
            place = proof.constant(range(count * bits))
            self.beats = [Cat(place == at * bits + b for b in range(bits)) for at in range(count)]
        else:
            self.beats = [proof.constant(bits) for _ in range(count)]
        others = 0 if sparse else proof.free(bits)
        data = Mux(self.marked, Array([*self.beats, 0])[self.position], others)
        payload, last = self._beat(proof, data, count)
        waiting = offer(proof, port.valid, port.ready, port.p, payload)
        self.ends, self.begun = self.take & last, port.valid | self.position.any()
        with m.If(self.take):
            m.d.sync += self.position.eq(Mux(last, 0, self.position + (self.position < count)))

        self.was_marked, self.marks = Signal(), Signal()
        spent = Signal(reset_less=True)  # as the 1 stays in RAM through a reset
        m.d.sync += spent.eq(spent | self.marks)
        first_offer = port.valid & ~waiting & ~self.position.any() & ~(spent & sparse)
        m.d.comb += [
            self.marks.eq(first_offer & ~self.was_marked & proof.free(1)),
            self.marked.eq(self.marks | proof.before(self.marked & ~self.ends)),
        ]
        m.d.sync += self.was_marked.eq(self.was_marked | self.marks)

    def _beat(self, proof, data, count):
        return data, self.position == count - 1


class Packets(Samples):
    """AXI4-Stream packets of any length and TKEEP. Of the marked one so far, `words` says which
    of the `count` words came, and `long` and `short` how it was malformed. The last beat
    of a good one has `last_bytes`, if it is not whole."""

    def __init__(self, proof, port, count, bits, worth=1, last_bytes=None):
        self._worth = worth  # what a word's free `bits` are multiplied by
        super().__init__(proof, port, count, bits)
        self.words, self.long, holed = Signal(count), Signal(), Signal()
        every = (1 << len(port.p.keep)) - 1
        due = Mux(self.position == count - 1, (1 << last_bytes) - 1, every) if last_bytes else every
        with proof.m.If(self.take & self.marked):
            proof.m.d.sync += [
                self.words.eq(Cat(1, self.words)),
                self.long.eq(self.words[-1] | (port.p.keep & ~due).any()),
                holed.eq(holed | (~port.p.keep & due).any()),
            ]
        self.short = ~self.long & (holed | ~self.words[-1])
        self.flags = self.short * Flag.SHORT_PACKET.value | self.long * Flag.LONG_PACKET.value

    def _beat(self, proof, data, count):
        word = Signal(self.port.p.shape())
        proof.m.d.comb += [
            word.data.eq(data * self._worth),
            Cat(word.keep, word.last).eq(proof.free(len(word.keep) + 1)),
        ]
        return word, self.port.p.last


def expect(proof, source, port, beats, patience, capacity, *, run=1, whole=False):
    """`port` gives one run of beats for each sample, in order. `beats` says of each, for the
    marked sample, whether the payload is right. Returns a strobe for that sample's last beat.

    A beat that is due comes within `patience` cycles in which the sink is ready and `run` is high.
    With `whole`, nothing comes before the sample's end.
    """
    m = proof.m
    accept(proof, port.valid, port.ready, port.p)
    send, position = port.valid & port.ready, Signal(range(len(beats)))
    ends = send & (position == len(beats) - 1)
    # Below zero, the output has finished a sample whose unused end is still coming in.
    owed = Signal(range(-1, capacity + 1))
    proof.never(HOARDED, (owed < -1) | (owed + source.ends - ends > capacity))
    m.d.sync += owed.eq(owed + source.ends - ends)
    with m.If(send):
        m.d.sync += position.eq(Mux(ends, 0, position + 1))
    asked = (owed > 0) | ((owed == 0) & source.begun & (not whole))
    proof.never(UNASKED, port.valid & ~asked)

    ahead, passed = Signal(range(capacity + 1)), Signal()  # the samples before the marked one
    now_ahead = Mux(source.was_marked, ahead, owed)
    marked = (source.was_marked | source.marks) & (now_ahead == 0) & ~passed
    m.d.sync += [
        ahead.eq(Mux(source.was_marked | source.marks, now_ahead - (ends & now_ahead.any()), 0)),
        passed.eq(passed | (marked & ends)),
    ]
    proof.never(WRONG, port.valid & marked & ~Array(beats)[position])

    due, moved = (owed > 0) | source.port.valid, send | (source.take & (owed <= 0))
    limit_wait(proof, due, port.ready & run, moved, patience)
    earlier = Signal()
    m.d.sync += earlier.eq(earlier | ends)
    proof.reach("the marked sample, after another", marked & ends & earlier)
    return marked & ends
