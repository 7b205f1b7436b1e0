"""The buffer at a layer's input, which reads whole rows back in the order that the layer needs."""

from dataclasses import KW_ONLY, dataclass
from itertools import product
from math import ceil, lcm

from amaranth.hdl import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from pyrospike.boards.resources import Resources
from pyrospike.hw.blocks.logic import (
    flow,
    index_bits,
    lookup,
    named,
    registered,
    select,
    strobe_after,
)
from pyrospike.hw.blocks.loops import COUNTER_LUTS, nest, started
from pyrospike.hw.blocks.storage import RamPort, Storage
from pyrospike.hw.checks import at_least, at_most, must_divide, one_of
from pyrospike.hw.layout import Axis, Layout

SPARE_SLOTS = 8  # the most that are worth having, even for free
_RAM_CYCLES = 2  # from the counters to the banks' data


@dataclass(frozen=True)
class Scan:
    """Nested loops over a map: rows, columns, row taps, column taps, channels, repeats, steps.

    A beat is `span` neighbouring columns of `group` channels. It starts at column
    `column * stride + column tap - left` of row `row * row_stride + row tap`. Column taps need a
    span of 1. Columns outside the map are zero if it is `padded`, and otherwise hold anything.
    With `repeats_first`, the repeats are the loop outside the taps.
    In a stream, the map's first `kept` rows are the last of the hops before.
    """

    source: Layout
    _: KW_ONLY
    rows: int
    columns: int
    stride: int
    span: int
    group: int
    row_taps: int = 1
    column_taps: int = 1
    repeats: int = 1
    row_stride: int = 1
    left: int = 0
    padded: bool = False
    kept: int = 0
    repeats_first: bool = False

    @property
    def live_rows(self) -> int:
        """Of the source."""
        return (self.rows - 1) * self.row_stride + self.row_taps - self.kept

    @property
    def rows_held(self) -> int:
        """How many rows must be complete before any row of the scan but the last can start."""
        return max(self.row_taps, self.row_stride)

    @property
    def channel_groups(self) -> int:
        return self.source.channels // self.group

    @property
    def row_beats(self) -> int:
        taps = self.row_taps * self.column_taps * self.channel_groups
        return self.columns * taps * self.repeats * self.source.steps

    @property
    def period(self) -> int:
        """The beats from one term of a sum to its next."""
        return self.source.steps * (1 if self.repeats_first else self.repeats)

    @property
    def beats_ahead(self) -> int:
        """A linear layer's beats over the kept rows, which need not wait for the hop."""
        is_linear = self.rows == self.columns == 1
        return (
            self.row_beats // self.row_taps * self.kept
            if is_linear and not self.repeats_first
            else 0
        )

    @property
    def payload(self) -> data.ArrayLayout:
        return Axis("column", Axis("channel", self.source.element, self.group), self.span)

    @property
    def width(self) -> int:
        return self.span * self.group * self.source.bits


class _Banks:
    """How a scan's rows lie in RAM: one bank for each written beat that a read may touch.

    Banks stand `across` the columns, if a read takes a `whole_row`, and `down` the channels. From
    its top bits, an address is a row's slot, a column's beat, a word of channels, and a step.
    """

    def __init__(self, scan: Scan, storage: Storage) -> None:
        source, device = scan.source, storage.device
        self.places = (scan.columns - 1) * scan.stride + scan.column_taps  # where a beat may start
        live_columns = self.places - 1 + scan.span - scan.left
        self.live_beats = ceil(min(max(live_columns, 1), source.columns) / source.lanes)
        self.whole_row = scan.span > 1
        self.channels = lcm(source.group, scan.group)  # of a word
        self.across = self.live_beats if self.whole_row else 1
        self.down = self.channels // source.group
        self.count = self.across * self.down

        self.column_bits = 0 if self.whole_row else index_bits(self.live_beats)
        word_bits = index_bits(source.channels // self.channels)
        row_bits = self.column_bits + word_bits + index_bits(source.steps)
        # LUT RAM costs the same for fewer words, and free slots hide the hand-over of rows.
        free_words = min((shape.words for shape in device.lut_ram_shapes), default=0)
        spare = min(free_words >> row_bits, SPARE_SLOTS)
        self.slots = max(1 << index_bits(scan.rows_held + scan.row_stride), spare)
        self.depth = self.slots << row_bits
        self.data_registers = 1 if storage.in_blocks(self.depth, source.width) else 0
        self.read_cycles = _RAM_CYCLES + self.data_registers

    def choices(self, scan: Scan) -> int:
        """Two-way choices of a bit that make a beat of what was read: columns, then channels."""
        if self.whole_row:
            columns = self._shifter(scan)
        else:
            lanes = min(scan.source.lanes, scan.source.columns)
            columns = lanes if scan.padded else lanes - 1
        channels = scan.span * (self.channels - scan.group)
        return (columns * self.channels + channels) * scan.source.bits

    @staticmethod
    def _shifter(scan: Scan) -> int:
        """How many two-way choices of a column it takes to find a strip in a row."""
        length, choices = (scan.columns - 1) * scan.stride + scan.span, 0
        for bit in reversed(range(index_bits(scan.columns))):
            distance = scan.stride << bit
            choices += min(length - distance, distance - scan.stride + scan.span)
            length = distance - scan.stride + scan.span
        return choices


class RowBuffer(wiring.Component):
    """Takes `scan.source` on `i`, and gives its rows on `o` in the order that the sums need.

    It gives `scan.rows` rows of `scan.row_beats` beats, and holds `banks.slots` rows. What lies
    past the last row and column that it reads is dropped. A beat is started in each cycle where
    `run` is high and its rows are complete, and is at `o` `cycles` cycles later. A row can be read
    one cycle after its last beat. `i` stalls while every row that it holds is still needed.

    If `scan.kept`, it keeps its last `scan.kept` rows for the next hop. After a reset, those are
    anything.
    """

    WRITE_LATENCY = 1

    def __init__(self, scan: Scan, storage: Storage) -> None:
        at_least(1, rows=scan.rows, columns=scan.columns, stride=scan.stride, span=scan.span)
        at_most(scan.source.rows, live_rows=scan.live_rows)
        must_divide(scan.source.channels, "channels", group=scan.group)
        one_of((0, scan.row_taps - scan.row_stride), kept=scan.kept)
        if scan.span > 1:
            at_most(1, column_taps=scan.column_taps)
        self._scan, self._storage, self._banks = scan, storage, _Banks(scan, storage)
        self._cycles = self.latency(scan, storage)
        source = stream.Signature(scan.source.payload)
        super().__init__({"i": In(source), "run": In(1), "o": Out(flow(scan.payload))})

    @staticmethod
    def latency(scan: Scan, storage: Storage) -> int:
        return _Banks(scan, storage).read_cycles + 1

    @staticmethod
    def cost(scan: Scan, storage: Storage) -> Resources:
        banks = _Banks(scan, storage)
        loops = (*scan.source.loops, scan.rows, scan.columns, scan.row_taps, scan.column_taps)
        counter_bits = sum(map(index_bits, (*loops, scan.channel_groups, scan.repeats)))
        muxes = storage.device.mux_luts(banks.choices(scan))
        bank = storage.cost(banks.depth, scan.source.width)
        bank += Resources(ff=scan.source.width * banks.data_registers)
        return bank * banks.count + Resources(
            lut=muxes + banks.count + COUNTER_LUTS * counter_bits + 20,
            ff=scan.source.width + scan.width + banks.count + 2 * counter_bits + 20,
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        banks, width = self._banks, self._scan.source.width
        rams = [self._storage.ram(m, f"bank{at}", banks.depth, width) for at in range(banks.count)]
        used = Signal(range(banks.slots + 1), init=self._scan.kept)  # complete rows still needed
        m.d.comb += self.i.ready.eq(~used[-1])
        written = self._write(m, [write for write, _ in rams])
        finished = self._read(m, [read for _, read in rams], used)
        # Writes and reads both reach the RAM a cycle after they are counted, so in their order.
        m.d.sync += used.eq(used + written - finished)
        return m

    def _write(self, m: Module, ports: list[RamPort]) -> Value:
        """Returns a strobe for the last beat of each row that is kept."""
        scan, banks = self._scan, self._banks
        rows, columns, groups, steps = scan.source.loops
        take = named(m, self.i.valid & self.i.ready, "take")
        row, column, word, down, step = nest(
            m,
            take,
            in_row=rows,
            in_column=columns,
            in_word=groups // banks.down,
            in_bank=banks.down,
            in_step=steps,
        )
        past_rows = started(m, row, column.wraps, scan.live_rows, name="in_past_rows")
        past_columns = started(m, column, word.wraps, banks.live_beats, name="in_past_columns")
        keep = take & ~past_rows & ~past_columns
        written = named(m, column.wraps & ~past_rows, "written")
        slot = Signal(index_bits(banks.slots), name="in_slot", init=scan.kept)
        m.d.sync += slot.eq(slot + written)

        place = Cat(step.index, word.index, column.index[: banks.column_bits], slot)
        address = registered(m, place, name="write_address")
        beat = registered(m, self.i.p, name="write_beat")
        for number, port in enumerate(ports):
            chosen = down.index == number % banks.down
            if banks.whole_row:
                chosen &= column.index == number // banks.down
            m.d.sync += port.en.eq(keep & chosen)
            m.d.comb += [port.addr.eq(address), port.data.eq(beat)]
        return written

    def _read(self, m: Module, ports: list[RamPort], used: Value) -> Value:
        """Returns how many rows the scan is done with, in each cycle."""
        scan, banks = self._scan, self._banks
        parts = banks.channels // scan.group
        go = Signal()
        row, column, _, row_tap, column_tap, word, part, _, step = nest(
            m,
            go,
            row=scan.rows,
            column=scan.columns,
            outer_round=scan.repeats if scan.repeats_first else 1,
            row_tap=scan.row_taps,
            column_tap=scan.column_taps,
            word=scan.channel_groups // parts,
            part=parts,
            round=1 if scan.repeats_first else scan.repeats,
            step=scan.source.steps,
        )
        rows_ready = Mux(row.last, used >= scan.row_taps, used >= scan.rows_held)
        if scan.beats_ahead:
            rows_ready |= ~started(m, row_tap, column_tap.wraps, scan.kept, name="at_new_rows")
        m.d.comb += go.eq(self.run & rows_ready)
        rows_done = Mux(row.last, scan.row_taps - scan.kept, scan.row_stride)
        finished = named(m, Mux(column.wraps, rows_done, 0), "finished", used.shape())
        top = Signal(index_bits(banks.slots), name="top_slot")
        m.d.sync += top.eq(top + finished)

        stored = self._stored_columns(m, ports)
        if banks.whole_row:
            column_word, columns = Const(0, 0), self._strip(m, stored, column.index)
        else:
            column_word, columns = self._single_column(m, stored, column.index, column_tap.index)
        slot = (top + row_tap.index)[: len(top)]
        address = registered(m, Cat(step.index, word.index, column_word, slot), name="read_address")
        m.d.comb += [port.addr.eq(address) for port in ports]
        self._send(m, go, columns, registered(m, part.index, banks.read_cycles, name="part"))
        return finished

    def _stored_columns(self, m: Module, ports: list[RamPort]) -> list[Value]:
        """What the banks give, as a word of channels for each column."""
        source, down = self._scan.source, self._banks.down
        words = [
            registered(m, port.data, self._banks.data_registers, name=f"bank{at}_held")
            for at, port in enumerate(ports)
        ]
        columns = []
        for at, lane in product(range(0, len(ports), down), range(source.lanes)):
            groups = words[at : at + down]
            columns.append(Cat(x.word_select(lane, source.group * source.bits) for x in groups))
        return columns[: source.columns]

    def _send(self, m: Module, go: Value, columns: list[Value], part: Value) -> None:
        """The beat is one `part` of each column's channels."""
        size = self._scan.group * self._scan.source.bits
        parts = range(self._banks.channels // self._scan.group)
        beat = Cat(select([each.word_select(at, size) for at in parts], part) for each in columns)
        arriving = strobe_after(m, go, self._banks.read_cycles, name="reading")
        m.d.sync += self.o.valid.eq(arriving)
        # The enable keeps synthesis from merging this register into a shift register's LUT.
        m.d.comb += self.o.p.eq(registered(m, beat, name="beat", enable=arriving))

    def _strip(self, m: Module, stored: list[Value], column: Value) -> list[Value]:
        """The columns of a beat, from the whole row: shifted by far, then by ever less."""
        scan, zero = self._scan, Const(0, len(stored[0]))
        row = [zero] * scan.left + stored
        if scan.padded:
            row += [zero] * (self._banks.places + scan.span)
        column = registered(m, column, self._banks.read_cycles, name="column")
        for bit in reversed(range(len(column))):
            distance = scan.stride << bit
            kept = row[: distance - scan.stride + scan.span]
            moved = row[distance : self._banks.places - 1 + scan.span]
            chosen = [Mux(column[bit], *pair) for pair in zip(moved, kept, strict=False)]
            row = chosen + kept[len(moved) :]
        return (row + [zero] * scan.span)[: scan.span]

    def _single_column(
        self, m: Module, stored: list[Value], column: Value, tap: Value
    ) -> tuple[Value, list[Value]]:
        """Which word of the row to read, and the beat's one column from that word."""
        scan, banks, source = self._scan, self._banks, self._scan.source
        places = range(-scan.left, banks.places - scan.left)
        bits = index_bits(len(places))
        first = lookup(range(0, banks.places, scan.stride), column, bits)
        place = named(m, first + tap, "place", bits)
        word = lookup([at // source.lanes for at in places], place, banks.column_bits)

        options = [*stored, Const(0, len(stored[0]))] if scan.padded else stored
        lanes = [at % source.lanes if 0 <= at < source.columns else len(stored) for at in places]
        lane = lookup(lanes, place, index_bits(len(options)))
        return word, [select(options, registered(m, lane, banks.read_cycles, name="lane"))]
