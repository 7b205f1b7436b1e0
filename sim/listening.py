"""A listener's Verilog on whole recordings, from the I2S wires to its pins."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pyrospike.boards.catalog import Board
from pyrospike.common.arrays import Ints
from pyrospike.common.processes import run_child
from pyrospike.data.audio.fixed_mel import WORD_BITS
from pyrospike.hw.layout import input_layout
from pyrospike.hw.microphone.design import ListenerDesign
from pyrospike.hw.microphone.packets import packet_probe
from pyrospike.hw.microphone.reporter import LINE_LETTERS, SERIAL_BITS
from pyrospike.hw.stage import Probe
from pyrospike.sim.bulk import BrokenCore
from pyrospike.sim.compare import decode_probe
from pyrospike.sim.verilator import harness, verilate

PROBE_PLACE = "hearing", "packets"


class Line(NamedTuple):
    """What the serial port says of a window, and the pins while it does."""

    text: str
    alarm: bool
    fault: bool
    heartbeat: bool


@dataclass(frozen=True)
class ListenerRun:
    codes: Ints  # [frame, band], with the frames before the sound
    lines: list[Line]
    seconds: list[float]  # of sound, at each line's end
    fault_changes: int  # of the pin, which starts high, until the last line


@dataclass(frozen=True)
class ListenerJob:
    """For `bench/listener.py`."""

    ignored_words: int
    divider: int
    baud_divider: int
    answer_cycles: int
    probe: Probe
    words: list[int]
    codes: list[list[int]]  # [frame, band], of whole hops
    lines: list[Line]


def after_start_up(design: ListenerDesign, words: Ints) -> Ints:
    """Loud noise comes first, for as long as the listener must ignore a microphone."""
    full_scale = 1 << WORD_BITS - 1
    noise = np.random.default_rng(0).integers(-full_scale, full_scale, design.ignored_words)
    return np.concatenate([noise, words])


def answer_cycles(design: ListenerDesign) -> int:
    """The most from a window's last sample to the end of its line, if the core keeps up."""
    line = LINE_LETTERS * SERIAL_BITS * design.baud_divider
    return 2 * design.busy_cycles + design.hop_cycles + line


def _pin_settings(board: Board) -> str:
    clock, release = "clock", ""
    if board.family.processor:
        clock, release = "aclk", "top.aresetn = 1;"
    if "button" in board.pins:
        release += f"top.button = {board.pins['button'].inverted:d};"
    return f"#define CLOCK {clock}\n#define RELEASE {release}\n"


class ListenerSimulator:
    """Each `run` is a process of its own, so threads may share a simulator."""

    def __init__(
        self, design: ListenerDesign, verilog: Mapping[str, bytes], top: str, board: Board
    ) -> None:
        """The device starts as on the `board`: from power-up, with no reset from outside."""
        self._design, self._top = design, top
        sources = harness("listener.cpp", "probes.h")
        sources["listener.cpp"] = _pin_settings(board).encode() + sources["listener.cpp"]
        self._program = verilate(verilog, top).program(sources)

    def run(self, words: Ints) -> ListenerRun:
        """The microphone sends noise after the words, until their last line must have come."""
        design, probe = self._design, packet_probe(self._design.form)
        scope = ".".join([self._top, "listener", *PROBE_PLACE])
        arguments = design.baud_divider, answer_cycles(design), scope
        command = [str(self._program), *map(str, arguments), probe.valid_wire, probe.data_wire]
        done = run_child(command, after_start_up(design, words).astype("<i4").tobytes())
        if done.returncode:
            raise BrokenCore(done.stderr.decode(errors="replace").strip() or "the simulator died")

        beats, lines, seconds = [], [], []
        changes_so_far = fault_changes = 0
        for record in done.stdout.decode(errors="replace").splitlines():
            kind, _, rest = record.partition(" ")
            if kind == "codes":
                beats.append(int(rest))
            elif kind == "fault":
                changes_so_far += 1
            elif kind == "line":
                sent, alarm, fault, heartbeat, text = rest.split(" ", 4)
                lines.append(Line(text, alarm == "1", fault == "1", heartbeat == "1"))
                seconds.append((int(sent) - design.ignored_words) / design.frontend.rate)
                fault_changes = changes_so_far
            else:
                raise BrokenCore(rest)
        return ListenerRun(codes_of(design, beats), lines, seconds, fault_changes)


def codes_of(design: ListenerDesign, beats: list[int]) -> Ints:
    """Those of the whole hops among the probe's beats."""
    hop = input_layout(design.form).beats
    words = np.array(beats[: len(beats) // hop * hop], "<u4")
    codes = decode_probe(packet_probe(design.form), words.view(np.uint8).reshape(-1, 4))
    return codes.reshape(-1, design.frontend.bands)
