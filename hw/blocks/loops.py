"""Nested counters."""

from amaranth.hdl import Cat, Const, Module, Mux, Signal, Value

from pyrospike.hw.blocks.logic import SHORT_COUNT_BITS, index_bits, stepped
from pyrospike.hw.checks import at_least

COUNTER_LUTS = 1.6  # for each bit
RIPPLE_BITS = 10  # of a count, which synthesis may chain through five levels of LUTs
LOW_BITS = 6


class Loop:
    """Counts 0 to `count` - 1 and wraps, one step in each cycle where `advance` is high.

    `last` is a register. `wraps` advances the loop outside this one.
    """

    def __init__(self, m: Module, name: str, count: int, advance: Value) -> None:
        at_least(1, count=count)
        self.count = count
        self.index: Value = Const(0, 0)
        self.last: Value = Const(1)
        self.last_but_one: Value = Const(0)
        following = self.index
        if count > 1:
            self.index = Signal(index_bits(count), name=name)
            self.last = Signal(name=f"{name}_last")
            following = self._stepped(m, name, advance)
            if count.bit_count() > 1:  # a power of two wraps by itself
                following = Mux(self.last, 0, following)
            self.last_but_one = self.index == count - 2
            with m.If(advance):
                m.d.sync += self.index.eq(following)
                m.d.sync += self.last.eq(self.last_but_one)
        self.wraps: Value = advance & self.last
        # The index in the next cycle.
        self.upcoming: Value = Mux(advance, following, self.index)

    def _stepped(self, m: Module, name: str, advance: Value) -> Value:
        """A long count in plain logic has the carry out of its low bits in a register."""
        if not RIPPLE_BITS < len(self.index) <= SHORT_COUNT_BITS:
            return stepped(self.index)
        low, high = self.index[:LOW_BITS], self.index[LOW_BITS:]
        carry = Signal(name=f"{name}_carry")
        with m.If(advance):
            m.d.sync += carry.eq((low == (1 << LOW_BITS) - 2) & ~self.last)
        return Cat(stepped(low), stepped(Cat(carry, high))[1:])


def nest(m: Module, advance: Value, **counts: int) -> list[Loop]:
    """Loops in the order given, outermost first; the innermost steps on `advance`.

    Whether a loop and all inside it are at their last is a register too, so that each `wraps`
    is one level of logic however deep the nest.
    """
    loops: list[Loop] = []
    inner_wraps, ending = advance, list[Value]()
    for name, count in reversed(counts.items()):
        loops.insert(0, loop := Loop(m, name, count, inner_wraps))
        if count > 1:
            # While the innermost loop steps to its last, no other moves.
            ending.append(loop.last if ending else loop.last_but_one)
        if count > 1 and len(ending) > 1:
            all_last = Signal(name=f"{name}_ends")
            with m.If(advance):
                m.d.sync += all_last.eq(Cat(ending).all())
            loop.wraps = advance & all_last
        inner_wraps = loop.wraps
    return loops


def started(m: Module, loop: Loop, advance: Value, at: int, *, name: str) -> Value:
    """High while `loop.index` is at least `at`; `advance` is the loop's own."""
    if at == 0:
        return Const(1)
    if at >= loop.count:
        return Const(0)
    flag = Signal(name=name)
    with m.If(advance):
        m.d.sync += flag.eq(~loop.last & (flag | (loop.index == at - 1)))
    return flag
