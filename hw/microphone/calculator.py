"""A formula, a step at a time."""

from amaranth.hdl import Cat, Module, Mux, Signal, signed
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from pyrospike.graph.program import FRACTION, NUMBER_BITS, Instruction, Opcode, Program
from pyrospike.hw.blocks.logic import index_bits, named, registered
from pyrospike.hw.blocks.loops import Loop
from pyrospike.hw.blocks.storage import Storage

NUMBERS = stream.Signature(signed(NUMBER_BITS))
STEP_CYCLES = 7


def step_layout(program: Program) -> data.StructLayout:
    places = dict.fromkeys(Instruction._fields[1:], index_bits(len(program.memory)))
    return data.StructLayout({"operation": index_bits(len(Opcode)), **places})


class Calculator(wiring.Component):
    """Runs the steps in its table again and again, on numbers of 48 bits, of which 16 are a
    fraction. They wrap on overflow. Each run takes some numbers from `i`, and gives one to `o`.

    A step takes 7 cycles. A product takes 48 more, since its one adder takes a bit a cycle.
    """

    def __init__(self, program: Program, storage: Storage) -> None:
        self._program, self._storage = program, storage
        super().__init__({"i": In(NUMBERS), "o": Out(NUMBERS)})

    @staticmethod
    def busy_cycles(program: Program) -> int:
        return STEP_CYCLES * len(program.steps) + NUMBER_BITS * program.count(Opcode.MULTIPLY)

    def elaborate(self, platform: object) -> Module:
        m = Module()
        program, storage, layout = self._program, self._storage, step_layout(self._program)
        numbers = [number % (1 << NUMBER_BITS) for number in program.memory]
        write, read = storage.ram(m, "numbers", len(numbers), NUMBER_BITS, numbers)
        counter = Loop(m, "step", len(program.steps), write.en)
        words = [layout.const(each._asdict()).as_bits() for each in program.steps]
        step = layout(
            registered(
                m, storage.rom(m, "steps", layout.size, words, counter.index), name="current"
            )
        )
        has_run = Signal()
        m.d.sync += has_run.eq(has_run | counter.wraps)

        first = Signal(signed(NUMBER_BITS), reset_less=True)
        second = Signal(signed(NUMBER_BITS), reset_less=True)
        total = Signal(signed(NUMBER_BITS + FRACTION), reset_less=True)
        multiplies = step.operation == Opcode.MULTIPLY
        compares = step.operation == Opcode.LESS
        has_second = step.operation <= Opcode.LESS
        is_top_bit, is_multiplying = Signal(name="is_top_bit"), Signal(name="is_multiplying")
        bit = Loop(m, "bit", NUMBER_BITS, is_multiplying)
        # A product takes the bits of `second` from the top, and the top bit counts against it.
        subtracts = Mux(multiplies, is_top_bit, compares | (step.operation == Opcode.SUBTRACT))
        left = Mux(multiplies, total << 1, first)
        right = named(m, Mux(multiplies, Mux(second[-1], first, 0), second), "right", total.shape())
        carried = Cat(1, left[: len(total)]) + Cat(subtracts, Mux(subtracts, ~right, right))
        added = named(m, carried[1:], "added", total.shape())

        result = Mux(multiplies, total[FRACTION:], Mux(compares, total[-1] << FRACTION, total))
        m.d.comb += [
            read.addr.eq(step.first),
            write.addr.eq(step.result),
            write.data.eq(result),
            self.o.p.eq(first),
        ]
        with m.FSM():
            with m.State("fetch the step"):
                m.next = "hold the step"
            with m.State("hold the step"):
                m.next = "read the first"
            with m.State("read the first"):
                m.next = "read the second"
            with m.State("read the second"):
                m.d.comb += read.addr.eq(step.second)
                is_forgotten = (step.operation == Opcode.RECALL) & ~has_run
                m.d.sync += first.eq(Mux(is_forgotten, 0, read.data))
                m.next = "wait"
            with m.State("wait"):
                m.d.comb += self.i.ready.eq(step.operation == Opcode.TAKE)
                m.d.comb += self.o.valid.eq(step.operation == Opcode.GIVE)
                taken = Mux(self.i.ready, self.i.p, 0)
                m.d.sync += [second.eq(Mux(has_second, read.data, taken)), total.eq(0)]
                m.d.sync += is_top_bit.eq(1)
                with m.If(Mux(self.i.ready, self.i.valid, ~self.o.valid | self.o.ready)):
                    m.next = "add"
            with m.State("add"):
                m.d.comb += is_multiplying.eq(multiplies)
                m.d.sync += [total.eq(added), second.eq(second << 1), is_top_bit.eq(0)]
                with m.If(~multiplies | bit.last):
                    m.next = "write"
            with m.State("write"):
                m.d.comb += write.en.eq(1)
                m.next = "fetch the step"
        return m
