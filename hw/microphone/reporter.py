"""A line of text for each verdict, on a serial port."""

from amaranth.hdl import Cat, Module, Mux, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from pyrospike.hw.blocks.logic import flow, index_bits, lookup, named, registered, select
from pyrospike.hw.blocks.loops import nest
from pyrospike.hw.blocks.storage import Storage
from pyrospike.hw.checks import at_least
from pyrospike.hw.microphone.judge import Finding, Judging

BAUD = 115_200
LINE_LETTERS, LETTER_BITS = 32, 7
SERIAL_BITS = 10  # start, eight of data, stop
LARGEST_LEAD = 99  # that a line can show
_LEAD = "\x01\x02\x03"  # in the table, these stand for the sign and the two digits


def _template(state: str, finding: Finding) -> str:
    words = finding.name.lower().replace("_", " ")
    lead = f",{_LEAD}" if finding <= Finding.LACKS_BAND else ","
    return f"{state},{words}{lead}"


def line_of(state: str, finding: Finding, lead: int) -> str:
    shown = f"{'-' if lead < 0 else '+'}{min(abs(lead), LARGEST_LEAD):02}"
    return _template(state, finding).replace(_LEAD, shown)


class Reporter(wiring.Component):
    """Sends the state, the finding and the lead of each verdict as a line such as
    "clear,no fire,-15", with 8 data bits and one stop bit, each of `divider` cycles.

    A line takes the time of 32 letters. The verdict must stay at `i` for that long.
    """

    def __init__(self, judging: Judging, divider: int, storage: Storage) -> None:
        at_least(4, divider=divider)
        self._judging, self._divider, self._storage = judging, divider, storage
        super().__init__({"i": In(flow(judging.verdict)), "tx": Out(1, init=1)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        verdict, is_sending = self.i.p, Signal(name="is_sending")
        place, bit, tick = nest(
            m, is_sending, place=LINE_LETTERS, bit=SERIAL_BITS, tick=self._divider
        )
        m.d.sync += is_sending.eq(self.i.valid | is_sending & ~place.wraps)

        findings = [*Finding, *[max(Finding)] * ((1 << len(verdict.finding)) - len(Finding))]
        lines = [_template(state, each) for state in self._judging.states for each in findings]
        text = "".join(f"{line}\r\n".ljust(LINE_LETTERS, "\0") for line in lines).encode()
        address = Cat(place.index, verdict.finding, verdict.state)
        stored = self._storage.rom(m, "lines", LETTER_BITS, list(text), address)

        size = abs(verdict.lead)
        size = named(
            m, Mux(size > LARGEST_LEAD, LARGEST_LEAD, size), "size", index_bits(LARGEST_LEAD)
        )
        size = registered(m, size, name="shown_size")
        digits = [f"{each:02}".encode() for each in range(LARGEST_LEAD + 1)]
        tens, ones = (lookup(column, size, LETTER_BITS) for column in zip(*digits, strict=True))
        sign = Mux(verdict.lead < 0, ord("-"), ord("+"))
        inserted = select([stored, sign, tens, ones], stored[:2])
        letter = registered(m, Mux(stored <= len(_LEAD), inserted, stored), name="letter")

        # Each bit goes out at the end of its time, when the table has long answered.
        with m.If(tick.wraps):
            m.d.sync += self.tx.eq(Cat(0, letter, 0, 1).bit_select(bit.index, 1) | (letter == 0))
        return m
