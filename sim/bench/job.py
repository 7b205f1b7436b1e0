"""What a bench is asked to check, and the watching of probes that every bench shares."""

import os
import random
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import cocotb
import numpy as np
from cocotb.triggers import RisingEdge

from pyrospike.common.arrays import Ints, Traces
from pyrospike.graph import integer
from pyrospike.graph.decision import Results
from pyrospike.graph.network import Network
from pyrospike.graph.node import StreamState
from pyrospike.hw.manifest import Design, load_design
from pyrospike.hw.stage import Probe
from pyrospike.sim.compare import decode_probe, first_mismatches

JOB_VARIABLE = "PYROSPIKE_JOB"
CLOCK_NS = 10


@dataclass(frozen=True)
class Job:
    design: Design
    codes: Ints
    reference: Traces  # PyTorch's spikes for `codes`, which overrule the integer model's

    def save(self, path: Path) -> None:
        arrays: dict[str, Any] = {"design": str(self.design.folder.absolute()), "codes": self.codes}
        np.savez(path, allow_pickle=False, **arrays | self.reference)

    @classmethod
    def load(cls) -> Self:
        arrays = dict(np.load(os.environ[JOB_VARIABLE]))
        return cls(load_design(Path(str(arrays.pop("design")))), arrays.pop("codes"), arrays)

    @property
    def window(self) -> Ints:
        """The packets of the first sample."""
        return self.codes[: self.design.network.hops_to_fill]

    def expected(
        self,
        codes: Ints,
        margin: int = 0,
        loaded: Network | None = None,
        state: StreamState | None = None,
    ) -> tuple[Results, Traces]:
        network = loaded or self.design.network
        results, traces = integer.trace(network, codes, margin, state)
        referenced = codes is self.codes and network is self.design.network
        return results, traces | self.reference if referenced else traces


def pauses(longest: int) -> Iterator[bool]:
    """Runs of activity and of rest, from single cycles to `longest`."""
    while True:
        for paused in (False, True):
            yield from [paused] * random.randint(1, longest if random.random() < 0.02 else 3)


class Watcher:
    """Records the beats of some stages' probes."""

    def __init__(self, clock: Any, stages: dict[str, tuple[Any, list[Probe]]]) -> None:
        self._beats: dict[str, tuple[Probe, list[int]]] = {}
        self.strobes: list[Any] = []
        for name, (scope, probes) in stages.items():
            for probe in probes:
                beats: list[int] = []
                self._beats[f"{name}.{probe.name}"] = probe, beats
                holder = scope[probe.within] if probe.within else scope
                wires = holder[probe.valid_wire], holder[probe.data_wire]
                self.strobes.append(wires[0])
                cocotb.start_soon(self._record(clock, *wires, beats))

    @staticmethod
    async def _record(clock: Any, valid: Any, data: Any, beats: list[int]) -> None:
        while True:
            await RisingEdge(clock)
            if valid.value == 1:
                beats.append(int(str(data.value), 2))
            else:
                await RisingEdge(valid)

    def forget(self) -> None:
        for _, beats in self._beats.values():
            beats.clear()

    def take(self, samples: int) -> Traces:
        """Everything since the last call, which must be exactly `samples` samples."""
        traces = {}
        for name, (probe, beats) in self._beats.items():
            planned = samples * probe.layout.beats
            assert len(beats) == planned, f"{name} gave {len(beats)} beats, not {planned}"
            size = -(-probe.layout.width // 8)
            packed = b"".join(beat.to_bytes(size, "little") for beat in beats)
            traces[name] = decode_probe(probe, np.frombuffer(packed, np.uint8).reshape(-1, size))
        self.forget()
        return traces


def assert_equal(expected: Traces, got: Traces) -> None:
    mismatches = first_mismatches(expected, got)
    assert not mismatches, "; ".join(map(str, mismatches))
