"""Recording the beats of probes while a bench runs."""

import ctypes
from collections.abc import Callable
from functools import cache
from operator import eq, ge
from typing import Any

import cocotb
import numpy as np
from numpy.typing import NDArray

from pyrospike.common.arrays import Traces
from pyrospike.hw.stage import Probe
from pyrospike.sim.bench.pacing import all_high, under_verilator
from pyrospike.sim.compare import decode_probe


@cache
def _harness() -> ctypes.CDLL:
    """The program that this Python runs in, `harness/cocotb.cpp`."""
    program, size = ctypes.CDLL(None), ctypes.c_size_t
    for name in ("probe_add", "probe_beat_bytes", "probe_bytes"):
        getattr(program, name).restype = size
    program.probe_data.restype = ctypes.c_void_p
    return program


class _HarnessRecorder:
    def __init__(self, holder: Any, probe: Probe) -> None:
        names = holder._path, probe.valid_wire, probe.data_wire
        self._number = ctypes.c_size_t(_harness().probe_add(*map(str.encode, names)))

    def beats(self) -> NDArray[np.uint8]:
        harness, number = _harness(), self._number
        found = ctypes.string_at(harness.probe_data(number), harness.probe_bytes(number))
        return np.frombuffer(found, np.uint8).reshape(-1, harness.probe_beat_bytes(number))

    def forget(self) -> None:
        _harness().probe_forget(self._number)


class _PythonRecorder:
    """For a simulator with four states. A beat with an X fails the test."""

    def __init__(self, holder: Any, probe: Probe, clock: Any) -> None:
        self._bytes, self._size = bytearray(), -(-probe.layout.width // 8)
        cocotb.start_soon(self._record(clock, holder[probe.valid_wire], holder[probe.data_wire]))

    async def _record(self, clock: Any, valid: Any, data: Any) -> None:
        while True:
            await all_high(clock, valid)
            self._bytes += int(str(data.value), 2).to_bytes(self._size, "little")

    def beats(self) -> NDArray[np.uint8]:
        return np.frombuffer(bytes(self._bytes), np.uint8).reshape(-1, self._size)

    def forget(self) -> None:
        self._bytes.clear()


class Watcher:
    """Records the beats of some stages' probes. There is one watcher at a time."""

    def __init__(self, clock: Any, stages: dict[str, tuple[Any, list[Probe]]]) -> None:
        self._recorders: dict[str, tuple[Probe, _HarnessRecorder | _PythonRecorder]] = {}
        self.strobes: list[Any] = []
        if under_verilator():
            _harness().probe_remove_all()
        for name, (scope, probes) in stages.items():
            for probe in probes:
                holder = scope[probe.within] if probe.within else scope
                self.strobes.append(holder[probe.valid_wire])
                if under_verilator():
                    self._recorders[f"{name}.{probe.name}"] = probe, _HarnessRecorder(holder, probe)
                else:
                    recorder = _PythonRecorder(holder, probe, clock)
                    self._recorders[f"{name}.{probe.name}"] = probe, recorder

    def forget(self) -> None:
        for _, recorder in self._recorders.values():
            recorder.forget()

    def first(self, samples: int) -> Traces:
        """The first `samples` samples, of however many there are."""
        return self._decoded(samples, ge)

    def take(self, samples: int) -> Traces:
        """Everything since the last call, which must be exactly `samples` samples."""
        traces = self._decoded(samples, eq)
        self.forget()
        return traces

    def _decoded(self, samples: int, meets_plan: Callable[[int, int], bool]) -> Traces:
        traces = {}
        for name, (probe, recorder) in self._recorders.items():
            beats, planned = recorder.beats(), samples * probe.layout.beats
            assert meets_plan(len(beats), planned), f"{name} gave {len(beats)} beats, not {planned}"
            traces[name] = decode_probe(probe, beats[:planned])
        return traces
