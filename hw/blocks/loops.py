"""Nested counters."""

from amaranth.hdl import Cat, Const, Module, Mux, Signal, Value

from pyrospike.hw.blocks.logic import index_bits

COUNTER_LUTS = 1.6  # for each bit


class Loop:
    """Counts 0 to `count` - 1 and wraps, one step in each cycle where `advance` is high.

    `last` is a register, so nests of any depth cost one level of logic. `wraps` advances the
    loop outside this one.
    """

    def __init__(self, m: Module, name: str, count: int, advance: Value) -> None:
        self.index: Value = Const(0, 0)
        self.last: Value = Const(1)
        if count > 1:
            self.index = Signal(index_bits(count), name=name)
            self.last = Signal(name=f"{name}_last")
            with m.If(advance):
                m.d.sync += self.index.eq(Mux(self.last, 0, self.index + 1))
                m.d.sync += self.last.eq(self.index == count - 2)
        self.wraps: Value = advance & self.last


def nest(m: Module, advance: Value, **counts: int) -> list[Loop]:
    """Loops in the order given, outermost first; the innermost steps on `advance`."""
    loops: list[Loop] = []
    for name, count in reversed(counts.items()):
        loops.insert(0, Loop(m, name, count, advance & Cat(loop.last for loop in loops).all()))
    return loops


def started(m: Module, loop: Loop, advance: Value, at: int) -> Value:
    """High while `loop.index` is at least `at`; `advance` is the loop's own."""
    if at == 0:
        return Const(1)
    flag = Signal(name="started")
    with m.If(advance):
        m.d.sync += flag.eq(~loop.last & (flag | (loop.index == at - 1)))
    return flag
