"""A library of the firmware's C, with its port (`ports/python.c`) filled in from Python."""

from __future__ import annotations  # PYNQ images have older Pythons

import ctypes
import json
import time
from collections.abc import Callable
from ctypes import CFUNCTYPE, c_char_p, c_int, c_uint32, c_void_p
from pathlib import Path
from typing import Any

DESIGN = Path(__file__).resolve().parents[1]
CORES = json.loads((DESIGN / "pynq/cores.json").read_text())
_PAUSE_SECONDS = 100e-6


class Fault(Exception):
    """The core gave no result. Never take that for a safe one."""


class _Operations(ctypes.Structure):
    _fields_ = (
        ("memory", c_void_p),
        ("address", c_uint32),
        ("failure", c_char_p),
        ("open", CFUNCTYPE(c_int)),
        ("read", CFUNCTYPE(c_uint32, c_int, c_uint32)),
        ("write", CFUNCTYPE(None, c_int, c_uint32, c_uint32)),
        ("flush", CFUNCTYPE(c_int)),
        ("invalidate", CFUNCTYPE(c_int)),
        ("pause", CFUNCTYPE(c_uint32)),
    )


def load_library(facts: dict[str, Any], name: str) -> ctypes.CDLL:
    path = DESIGN / facts["firmware"] / f"build/native/lib{name}.so"
    if not path.is_file():
        raise Fault(f"{path} is missing. Run `make -C {facts['firmware']} pynq`.")
    library = ctypes.CDLL(str(path))
    if ctypes.c_uint64.in_dll(library, "pyro_python_hash").value != int(facts["model_hash"], 16):
        raise Fault(f"{path} is another model's. Make it again, and restart Python.")
    return library


class PythonPort:
    """It must live as long as the C may call it.

    When the C opens the port, `connect` gives the registers of the core, and any DMA and buffer.
    """

    def __init__(self, library: ctypes.CDLL, connect: Callable[[], tuple[list[Any], Any]]) -> None:
        self._connect = connect
        self._error: BaseException | None = None
        self.image: object = None  # the C keeps a pointer to it
        self._table = table = _Operations.in_dll(library, "pyro_python_port")
        operations: dict[str, Callable[..., Any]] = {
            "open": self._open,
            "read": lambda device, offset: int(self._registers[device].read(offset)),
            "write": lambda device, offset, value: self._registers[device].write(offset, value),
            "flush": lambda: self._buffer.flush() or 1,
            "invalidate": lambda: self._buffer.invalidate() or 1,
            "pause": _pause,
        }
        for name, operation in operations.items():
            function_type = type(getattr(table, name))
            setattr(table, name, function_type(self._guarded(operation)))

    def raise_errors(self) -> None:
        error, self._error = self._error, None
        if error is not None:
            raise error

    def _open(self) -> int:
        self._registers, self._buffer = self._connect()
        if self._buffer is not None:
            self._table.memory = self._buffer.ctypes.data
            self._table.address = self._buffer.device_address
        return 1

    def _guarded(self, operation: Callable[..., Any]) -> Callable[..., Any]:
        """An exception cannot cross the C, and ctypes would only print it."""

        def call(*arguments: int) -> Any:
            try:
                return operation(*arguments)
            except BaseException as error:
                if self._error is None:
                    self._error = error
                    one_line = " ".join(str(error).split()) or repr(error)
                    self._table.failure = one_line.encode(errors="replace")
                return 0

        return call


def _pause() -> int:
    start = time.monotonic()
    time.sleep(_PAUSE_SECONDS)
    return max(1, int((time.monotonic() - start) * 1e6))
