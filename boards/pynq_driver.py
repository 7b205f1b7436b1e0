"""The PYNQ driver. It runs on the board, from a design's `pynq/` folder, and needs no pyrospike.

Timeouts, recovery, the self-test and the front ends are the firmware's C: build it with
`make -C firmware python`. PYNQ supplies the registers and the memory. PYNQ's own DMA driver is not
used, because its `wait` has no timeout.
"""

from __future__ import annotations  # PYNQ images have older Pythons

import ctypes
import json
import time
from collections.abc import Callable, Mapping
from ctypes import CFUNCTYPE, POINTER, byref, c_char_p, c_int, c_size_t, c_uint32, c_void_p
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pynq

_HERE = Path(__file__).resolve().parent
_PAUSE_MICROSECONDS = 100
_HEADER_WORDS = 4  # of pyro_result


class Fault(Exception):
    """The core gave no result. This is not "no fire"."""


@dataclass(frozen=True)
class Result:
    """With a `fault`, the result is not to be trusted, and its label is the alarm class."""

    label: str
    alarm: bool
    scores: tuple[int, ...]
    fault: str | None = None


class _Port(ctypes.Structure):
    _fields_ = (
        ("memory", c_void_p),
        ("address", c_uint32),
        ("read", CFUNCTYPE(c_uint32, c_int, c_uint32)),
        ("write", CFUNCTYPE(None, c_int, c_uint32, c_uint32)),
        ("flush", CFUNCTYPE(c_int)),
        ("invalidate", CFUNCTYPE(c_int)),
        ("pause", CFUNCTYPE(c_uint32)),
    )


class _Window(ctypes.Structure):
    _fields_ = (
        ("position", ctypes.c_double),
        ("level", ctypes.c_float),
        ("fault", c_char_p),
        ("packet", c_void_p),
    )


def load_bitstream() -> float:
    """Loads `out/pyrospike.bit`, and returns the clock in MHz that the fabric then has."""
    pynq.Overlay(str(_HERE.parent / "out/pyrospike.bit"))
    return float(pynq.Clocks.fclk0_mhz)


class Core:
    """One core of the loaded bitstream. Use it from one thread.

    `margin` is added to the alarm's score in each decision. The C keeps one state for each core, so
    opening a core again changes the margin of every `Core` of that name.
    """

    def __init__(self, name: str = "pyrospike", margin: int = 0) -> None:
        self._facts = facts = json.loads((_HERE / "cores.json").read_text())[name]
        self.classes, self.features = facts["classes"], facts["features"]
        path = _HERE.parent / facts["firmware"] / "build/native/libpyrospike.so"
        if not path.is_file():
            raise Fault(f"{path} is missing. Run `make -C {facts['firmware']} python`.")
        self._c = ctypes.CDLL(str(path))
        if ctypes.c_uint64.in_dll(self._c, "pyro_python_hash").value != int(
            facts["model_hash"], 16
        ):
            raise Fault(f"{path} is another model's. Make it again, and restart Python.")
        self._c.pyro_core_fault.restype = c_char_p
        self._c.pyro_python_golden_packet.restype = c_void_p
        if name not in _PORTS:
            _PORTS[name] = _PynqPort(_Port.in_dll(self._c, "pyro_python_port"), facts)
        self._port, self._margin = _PORTS[name], margin
        self._start(margin)

    def load(self, path: str | Path) -> None:
        """Puts the model of a file from `pyrospike pack` into a loadable core, and tests it."""
        content = Path(path).read_bytes()
        words = (c_uint32 * (len(content) // 4)).from_buffer_copy(content)
        self._c.pyro_core_use_image(words, c_size_t(len(words)))
        self._port.image = words
        self._start(self._margin)

    def classify(self, packet: Any) -> Result:
        """`packet` holds the input's words, as bytes or an array."""
        content = memoryview(packet).tobytes()
        if len(content) != (size := self._facts["packet_bytes"]):
            raise ValueError(f"a packet has {size} bytes, not {len(content)}")
        words = self._exchange(content)
        cause = self._c.pyro_core_fault(0, words)
        return self._result(words[1], tuple(words[_HEADER_WORDS:]), cause)

    def classify_sound(self, pcm: Any, rate: int, hop: float = 0.5) -> list[tuple[float, Result]]:
        """A result for every `hop` seconds of 16-bit mono samples, with its window's end."""
        self._require("audio")
        if np.asarray(pcm).dtype != np.int16 or np.ndim(pcm) != 1:
            raise ValueError("the sound must be a one-dimensional array of int16")
        facts, samples, windows = self._facts, np.ascontiguousarray(pcm), []

        def keep(pointer: Any, _context: int) -> None:
            window = pointer.contents
            packet = ctypes.string_at(window.packet, facts["packet_bytes"])
            windows.append((window.position, window.fault, packet))

        handler = CFUNCTYPE(None, POINTER(_Window), c_void_p)(keep)
        frames = max(1, round(hop * facts["rate"] / facts["hop_samples"]))
        sound = c_void_p(samples.ctypes.data), c_size_t(len(samples))
        if not self._c.pyro_python_windows(*sound, rate, frames, handler):
            seconds = facts["clip_samples"] / facts["rate"]
            raise ValueError(f"give {seconds:g} s or more, at {facts['rate']} Hz or 3 times that")
        return [
            (end, self._result(facts["alarm"], (), cause) if cause else self.classify(packet))
            for end, cause, packet in windows
        ]

    def classify_readings(self, readings: Mapping[str, float]) -> Result:
        """`readings` has a value for each name in `features`."""
        self._require("sensors")
        values = (ctypes.c_double * len(self.features))(*(readings[n] for n in self.features))
        packet = (c_uint32 * (self._facts["packet_bytes"] // 4))()
        self._c.pyro_scale_readings(values, byref(packet))
        return self.classify(packet)

    def replay(self) -> int:
        """Checks the board against simulation, and counts the golden vectors."""
        if self._port.image is not None:
            raise ValueError("the golden vectors are the built model's, and another is loaded")
        vectors = range(self._facts["golden_vectors"])
        self._start(0)
        try:
            for at in vectors:
                packet = c_void_p(self._c.pyro_python_golden_packet(c_size_t(at)))
                if not self._c.pyro_golden_matches(c_size_t(at), self._exchange(packet)):
                    raise Fault(f"golden vector {at} gave another result than in simulation")
        finally:
            self._start(self._margin)
        return len(vectors)

    def _require(self, source: str) -> None:
        if self._facts["source"] != source:
            raise ValueError(f"this core has no front end for {source}")

    def _result(self, label: int, scores: tuple[int, ...], cause: bytes | None) -> Result:
        alarm = label == self._facts["alarm"]
        return Result(self.classes[label], alarm, scores, cause.decode() if cause else None)

    def _start(self, margin: int) -> None:
        self._check(self._c.pyro_core_start(ctypes.c_int32(margin)))

    def _exchange(self, packet: bytes | c_void_p) -> Any:
        words = (ctypes.c_int32 * (_HEADER_WORDS + len(self.classes)))()
        self._check(self._c.pyro_core_classify(packet, words))
        return words

    def _check(self, status: int) -> None:
        self._port.raise_errors()
        if status:
            raise Fault(self._c.pyro_core_fault(status, None).decode())


class _PynqPort:
    """Fills in the C's port. It must live as long as the C may call it."""

    def __init__(self, port: _Port, facts: dict[str, Any]) -> None:
        devices = [pynq.MMIO(address, facts["register_span"]) for address in facts["addresses"]]
        self._buffer = buffer = pynq.allocate((facts["buffer_bytes"],), np.uint8)
        self._errors: list[BaseException] = []
        self._port = port
        self.image: object = None  # the C keeps a pointer to it
        port.memory, port.address = buffer.ctypes.data, buffer.device_address

        def pause() -> int:
            start = time.monotonic()
            time.sleep(_PAUSE_MICROSECONDS / 1e6)
            return max(1, int((time.monotonic() - start) * 1e6))

        operations: dict[str, Callable[..., Any]] = {
            "read": lambda device, offset: int(devices[device].read(offset)),
            "write": lambda device, offset, value: devices[device].write(offset, value),
            "flush": lambda: buffer.flush() or 1,
            "invalidate": lambda: buffer.invalidate() or 1,
            "pause": pause,
        }
        for name, operation in operations.items():
            setattr(port, name, type(getattr(port, name))(self._guarded(operation)))

    def _guarded(self, operation: Callable[..., Any]) -> Callable[..., Any]:
        """An exception cannot cross the C, and ctypes would only print it."""

        def call(*arguments: int) -> Any:
            try:
                return operation(*arguments)
            except BaseException as error:
                self._errors.append(error)
                return 0

        return call

    def raise_errors(self) -> None:
        errors, self._errors = self._errors, []
        if errors:
            raise errors[0]


_PORTS: dict[str, _PynqPort] = {}
