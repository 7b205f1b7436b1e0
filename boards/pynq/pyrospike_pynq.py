"""The PYNQ driver. It runs on the board, from a design's `pynq/` folder.

Timeouts, recovery, the self-test and the front ends are the firmware's C: build it with
`make -C firmware python`. PYNQ supplies the registers and the memory. PYNQ's own DMA driver is not
used, because its `wait` has no timeout.
"""

from __future__ import annotations  # PYNQ images have older Pythons

import ctypes
from collections.abc import Mapping
from ctypes import CFUNCTYPE, POINTER, byref, c_char_p, c_size_t, c_uint32, c_void_p
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from pyrospike_board import connect, load_bitstream
from pyrospike_port import CORES, Fault, PythonPort, load_library

__all__ = ["Core", "Fault", "Result", "load_bitstream"]

_HEADER_WORDS = 4  # of pyro_result


@dataclass(frozen=True)
class Result:
    """With a `fault`, the result is not to be trusted, and its label is the alarm class.

    `alarm` is this window's answer alone. `state` is the detector's, from the windows so far.
    """

    label: str
    alarm: bool
    scores: tuple[int, ...]
    fault: str | None = None
    state: str | None = None


class _Calibration(ctypes.Structure):
    _fields_ = (("margin", ctypes.c_int32), ("sure", ctypes.c_int32))


class _Window(ctypes.Structure):
    _fields_ = (
        ("position", ctypes.c_double),
        ("level", ctypes.c_float),
        ("fault", c_char_p),
        ("packet", c_void_p),
        ("doubt", c_char_p),
        ("unproved", ctypes.c_int),
    )


class Core:
    """One core of the loaded bitstream. Use it from one thread.

    `margin` is added to the alarm's score in each decision; by default it is the model's own. The C
    keeps one state for each core, so opening a core again changes the margin, and resets the alarm,
    of every `Core` of that name.
    """

    def __init__(self, name: str = "pyrospike", margin: int | None = None) -> None:
        self._facts = facts = CORES[name]
        self.classes, self.features = facts["classes"], facts["features"]
        self._c = load_library(facts, "pyrospike")
        self._c.pyro_core_fault.restype = c_char_p
        self._c.pyro_python_golden_packet.restype = c_void_p
        self._c.pyro_core_calibration.restype = _Calibration
        if name not in _PORTS:
            _PORTS[name] = PythonPort(self._c, lambda: connect(facts))
        self._port, self._given_margin = _PORTS[name], margin
        self._start(self.margin)
        self.reset_alarm()

    @property
    def margin(self) -> int:
        if self._given_margin is not None:
            return self._given_margin
        return int(self._c.pyro_core_calibration().margin)

    def reset_alarm(self) -> None:
        """Ends an alarm that `classify_readings` has raised."""
        if self._facts["source"]:
            self._start_alarm(1)

    def load(self, path: str | Path) -> None:
        """Puts the model of a file from `pyrospike pack` into a loadable core, and tests it."""
        content = Path(path).read_bytes()
        words = (c_uint32 * (len(content) // 4)).from_buffer_copy(content)
        self._c.pyro_core_use_image(words, c_size_t(len(words)))
        self._port.image = words
        self._start(self.margin)
        self.reset_alarm()

    def classify(self, packet: Any) -> Result:
        """`packet` holds the words of a whole sample, as bytes or an array."""
        return self._answer(self._c.pyro_core_classify, packet, self._facts["packet_bytes"])

    def feed(self, hop: Any) -> Result:
        """Gives a streaming core the next packet of its input, for a caller that keeps no window.

        Results have a fault until a window has filled: at first, and after any gap or failure.
        """
        self._require_stream()
        try:
            answer = self._answer(self._c.pyro_core_feed, hop, self._facts["hop_bytes"])
        except (TypeError, ValueError):  # a packet that is refused is lost input
            self.gap()
            raise
        if self._facts["keeps_state"]:  # the scores of one step
            return replace(answer, scores=answer.scores[: len(self.classes)])
        return answer

    def gap(self) -> None:
        """Says that input was lost, or cannot be trusted, since the last `feed`."""
        self._require_stream()
        self._c.pyro_core_gap()

    def classify_sound(
        self, pcm: Any, rate: int, hop: float | None = None
    ) -> list[tuple[float, Result]]:
        """A result for every `hop` seconds of 16-bit mono samples, with its window's end.

        Each call is a recording of its own, and starts without an alarm. By default `hop` is the
        detector's.
        """
        self._require("audio")
        if np.asarray(pcm).dtype != np.int16 or np.ndim(pcm) != 1:
            raise ValueError("the sound must be a one-dimensional array of int16")
        facts, samples, windows = self._facts, np.ascontiguousarray(pcm), []
        size = facts["packet_bytes"]

        def keep(pointer: Any, _context: int) -> None:
            window = pointer.contents
            packet = None if window.fault else ctypes.string_at(window.packet, size)
            windows.append((window.position, window.fault, window.doubt, packet))

        def judge(fault: bytes | None, doubt: bytes | None, packet: bytes | None) -> Result:
            answer = None if fault else self.classify(packet)
            return self._judged(answer, fault, doubt)

        handler = CFUNCTYPE(None, POINTER(_Window), c_void_p)(keep)
        hop = facts["hop_seconds"] if hop is None else hop
        frames = max(1, round(hop * facts["rate"] / facts["hop_samples"]))
        sound = c_void_p(samples.ctypes.data), c_size_t(len(samples))
        if not self._c.pyro_python_windows(*sound, rate, frames, handler):
            seconds = facts["clip_samples"] / facts["rate"]
            raise ValueError(f"give {seconds:g} s or more, at {facts['rate']} Hz or 3 times that")
        self._start_alarm(frames * facts["hop_samples"] / facts["rate"])
        return [(end, judge(*rest)) for end, *rest in windows]

    def classify_readings(self, readings: Mapping[str, float], frozen: int | None = None) -> Result:
        """`readings` has a value for each name in `features`.

        Calls are taken as the rows of one run, so that a sensor which sticks becomes a fault.
        `frozen` is the detector's `--frozen`.
        """
        self._require("sensors")
        values = (ctypes.c_double * len(self.features))(*(readings[n] for n in self.features))
        packet = (c_uint32 * (self._facts["packet_bytes"] // 4))()
        window = _Window()
        self._c.pyro_python_readings(
            values, -1 if frozen is None else frozen, packet, byref(window)
        )
        return self._judged(self.classify(packet), window.fault, window.doubt, window.unproved)

    def replay(self) -> int:
        """Checks the board against simulation, and counts the golden vectors."""
        if self._port.image is not None:
            raise ValueError("the golden vectors are the built model's, and another is loaded")
        vectors = range(self._facts["golden_vectors"])
        self._start(0)
        try:
            for at in vectors:
                packet = c_void_p(self._c.pyro_python_golden_packet(c_size_t(at)))
                words = self._exchange(self._c.pyro_core_classify, packet)
                if not self._c.pyro_golden_matches(c_size_t(at), words):
                    raise Fault(f"golden vector {at} gave another result than in simulation")
        finally:
            self._start(self.margin)
        return len(vectors)

    def _require(self, source: str) -> None:
        if self._facts["source"] != source:
            raise ValueError(f"this core has no front end for {source}")

    def _require_stream(self) -> None:
        if not self._facts["hop_bytes"]:
            raise ValueError(
                "this core takes whole samples. Use `classify`, or build with --stream"
            )

    def _answer(self, function: Any, packet: Any, size: int) -> Result:
        content = memoryview(packet).tobytes()
        if len(content) != size:
            raise ValueError(f"a packet has {size} bytes, not {len(content)}")
        words = self._exchange(function, content)
        cause = self._c.pyro_core_fault(0, words)
        return self._result(words[1], tuple(words[_HEADER_WORDS:]), cause)

    def _judged(
        self, answer: Result | None, fault: bytes | None, doubt: bytes | None, unproved: int = 0
    ) -> Result:
        """The core's `answer`, with the front end's objections and the alarm's next state."""
        scores = answer.scores if answer else ()
        is_valid = answer and not (fault or answer.fault)
        if not answer or fault or (doubt and not answer.alarm):
            answer = self._result(self._facts["alarm"], scores, fault or doubt)
        valid_scores = (ctypes.c_int32 * len(scores))(*scores) if is_valid else None
        self._c.pyro_python_state.restype = c_char_p
        state = self._c.pyro_python_state(bool(answer.fault), answer.alarm, unproved, valid_scores)
        return replace(answer, state=state.decode())

    def _start_alarm(self, spacing: float) -> None:
        self._c.pyro_python_alarm(ctypes.c_int32(self.margin), ctypes.c_double(spacing))

    def _result(self, label: int, scores: tuple[int, ...], cause: bytes | None) -> Result:
        alarm = label == self._facts["alarm"]
        return Result(self.classes[label], alarm, scores, cause.decode() if cause else None)

    def _start(self, margin: int) -> None:
        self._check(self._c.pyro_core_start(ctypes.c_int32(margin)))

    def _exchange(self, function: Any, packet: bytes | c_void_p) -> Any:
        scores = int(np.prod(self._facts["units"]["output_shape"]))
        words = (ctypes.c_int32 * (_HEADER_WORDS + scores))()
        self._check(function(packet, words))
        return words

    def _check(self, status: int) -> None:
        self._port.raise_errors()
        if status:
            raise Fault(self._c.pyro_core_fault(status, None).decode())


_PORTS: dict[str, PythonPort] = {}
