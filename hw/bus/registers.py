"""The register map and the result packet. Hardware, headers and docs all come from here."""

from dataclasses import dataclass
from typing import Literal

from pyrospike.graph.decision import Flag

MAGIC = 0x5059_5231  # "PYR1"; the digit changes whenever software must
LISTENER_MAGIC = 0x5059_4C31  # "PYL1"; no driver may reset a listener, which would end its alarm
ADDRESS_BITS = 6


@dataclass(frozen=True)
class Field:
    name: str
    shift: int
    width: int
    meaning: str

    @property
    def mask(self) -> int:
        return (1 << self.width) - 1 << self.shift

    def of(self, word: int) -> int:
        return (word & self.mask) >> self.shift


@dataclass(frozen=True)
class Register:
    name: str
    offset: int
    access: Literal["read", "write", "read, write", "read, write 1 to clear"]
    meaning: str
    fields: tuple[Field, ...] = ()

    def field(self, name: str) -> Field:
        return next(field for field in self.fields if field.name == name)


FLAG_FIELDS = tuple(
    Field(str(flag.name).lower(), flag.bit_length() - 1, 1, flag.describe()) for flag in Flag
)

# A result packet is this word, then each class's score as a signed word. An all-zero word is
# not valid, so a buffer that was never written cannot pass for "no fire".
LABEL = Field("label", 0, 8, "the winning class; the alarm class if any flag is set")
FLAGS = Field("flags", 8, len(Flag), "why the result is not valid; the bits of ERRORS")
VALID = Field("valid", 16, 1, "no flag is set")
ALARM = Field("alarm", 17, 1, "the label is the alarm class")
LABEL_HIGH = Field("label_high", 18, 6, "the label's bits from 8 up, with over 256 classes")
SEQUENCE = Field("sequence", 24, 8, "the low bits of SAMPLES before this result")
RESULT_FIELDS = (LABEL, FLAGS, VALID, ALARM, LABEL_HIGH, SEQUENCE)

EVENT_FIELDS = (
    Field("result", 0, 1, "a result was sent, or waits in DATA"),
    Field("alarm", 1, 1, "a result with the alarm class was sent"),
    Field("error", 2, 1, "a flagged result was sent"),
)
# Beside a processor, a listening device adds these to those of its core.
PIN_EVENTS = (
    Field("alarm_pin", 3, 1, "with a microphone: the alarm pin changed"),
    Field("fault_pin", 4, 1, "with a microphone: the fault pin changed"),
)
PIN_LEVELS = (
    Field("alarm_pin", 4, 1, "with a microphone: the alarm pin is high"),
    Field("fault_pin", 5, 1, "with a microphone: the fault pin is high"),
)
_EVENTS = EVENT_FIELDS + PIN_EVENTS
_RESET = Field("reset", 0, 1, "drop every sample under way; clear counters, errors and events")
_LOAD = Field("load", 1, 1, "in a loadable core: reset, forget the model, and expect an image")
_GAP = Field("gap", 2, 1, "in a streaming core: input was lost, so fill the window again")
_FULL = Field("full", 2, 1, "DATA still holds the last word that was written")
_WAITING = Field("waiting", 3, 1, "a word of a result waits in DATA")
_LOADED = Field("loaded", 1, 1, "a whole model is in place, so the hash is its own")
_BUSY = Field("busy", 0, 1, "a sample has started and its result has not left")

REGISTERS = {
    register.name: register
    for register in (
        Register("ID", 0x00, "read", f"0x{MAGIC:08X}; with a microphone, 0x{LISTENER_MAGIC:08X}"),
        Register("HASH_LOW", 0x04, "read", "the model hash, bits 31 to 0"),
        Register("HASH_HIGH", 0x08, "read", "the model hash, bits 63 to 32"),
        Register("INPUT_WORDS", 0x0C, "read", "words in an input packet"),
        Register("CONTROL", 0x10, "write", "commands", (_RESET, _LOAD, _GAP)),
        Register("STATUS", 0x14, "read", "state", (_BUSY, _LOADED, _FULL, _WAITING, *PIN_LEVELS)),
        Register("ERRORS", 0x18, "read, write 1 to clear", "flags of results so far", FLAG_FIELDS),
        Register("MARGIN", 0x1C, "read, write", "signed; added to the alarm's score to decide"),
        Register("IRQ_ENABLE", 0x20, "read, write", "events that raise `irq`", _EVENTS),
        Register("IRQ_STATUS", 0x24, "read, write 1 to clear", "events so far", _EVENTS),
        Register("RESULT", 0x28, "read", "the last result's first word", RESULT_FIELDS),
        Register("LATENCY", 0x2C, "read", "cycles from its first input beat, or a hop's last"),
        Register("SAMPLES", 0x30, "read", "results sent since reset"),
        Register("IMAGE_WORDS", 0x34, "read", "words in a model image; 0 unless loadable"),
        Register("IMAGE", 0x38, "write", "the image's next word"),
        Register("DATA", 0x3C, "read, write", "in a streaming core: the packets, a word at a time"),
    )
}
