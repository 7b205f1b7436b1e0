"""Whole data sets through the Verilog, without cocotb's cost for each cycle."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from pyrospike.common.arrays import Ints, Traces
from pyrospike.common.processes import run_child
from pyrospike.graph import integer
from pyrospike.graph.decision import Flag, Results
from pyrospike.graph.steps import StepNetwork
from pyrospike.hw.bus.axi import BUS_BYTES
from pyrospike.hw.core import stage_instance
from pyrospike.hw.layout import input_words
from pyrospike.hw.manifest import Design
from pyrospike.sim.compare import (
    Mismatch,
    decode_probe,
    decode_results,
    expected_headers,
    first_mismatches,
    packet_traces,
)
from pyrospike.sim.outputs import ACTIVITY
from pyrospike.sim.verilator import ACTIVITY_FLAGS, harness, verilate


class BrokenCore(Exception):
    """The Verilog hung, or gave packets or probes of the wrong size: it is not this model's."""


@dataclass(frozen=True)
class BulkRun:
    results: Results
    traces: Traces  # the probes, then the result packets
    latency_cycles: int  # of the first sample
    wrong_hops: list[Mismatch] = field(default_factory=list)  # numbered by their samples
    saturated: frozenset[int] = frozenset()  # samples that only `wrong_hops` can judge

    def mismatches(self, results: Results, traces: Traces, alarm: int) -> list[Mismatch]:
        packets = packet_traces(expected_headers(results, alarm), results.scores)
        whole = first_mismatches(traces | packets, self.traces)
        found = [each for each in whole if each.sample not in self.saturated] + self.wrong_hops
        first = {each.sample: each for each in reversed(found)}
        return [first[sample] for sample in sorted(first)]


def watchdog_cycles(design: Design) -> int:
    """How long a result may take, without stalls, before the core counts as hung."""
    return 2 * design.manifest.interval_cycles + 1000


class BulkSimulator:
    """Each `run` is a process of its own, so threads may share a simulator.

    If `activity` names a folder, a run leaves its switching activity there, at the board's clock.
    """

    def __init__(self, design: Design, activity: Path | None = None) -> None:
        self._design, self._activity = design, activity
        sources, options = harness("bulk.cpp", "probes.h"), ACTIVITY_FLAGS if activity else ()
        if activity:
            picoseconds = round(500_000 / design.manifest.board.clock_mhz)
            settings = f'#define ACTIVITY "{ACTIVITY}"\n#define HALF_PERIOD {picoseconds}\n'
            sources["bulk.cpp"] = settings.encode() + sources["bulk.cpp"]
        model = verilate(design.verilog(), design.manifest.axi_top, *options)
        self._top, self._program = model.top, model.program(sources)

    def run_samples(self, codes: Ints) -> BulkRun:
        """A streaming core gets each sample in hops. Every hop is checked against the streaming
        model, and the traces are those of the windows that hold just one sample."""
        network = self._design.network
        if not network.streaming:
            return self.run(codes)
        if isinstance(network, StepNetwork):
            return self._run_sequences(network, codes)
        hops, fill = network.packets_of(codes), network.hops_to_fill
        run, last = self.run(hops), np.s_[fill - 1 :: fill]
        wrong_hops = [
            replace(each, sample=each.sample // fill, detail=f"hop {each.sample}, {each.detail}")
            for each in run.mismatches(*integer.trace(network, hops), network.alarm)
        ]
        results = Results(*(each[last] for each in vars(run.results).values()))
        traces = network.traces_of_samples(run.traces)
        traces["result.scores"] = run.traces["result.scores"][last]
        return BulkRun(results, traces, run.latency_cycles, wrong_hops)

    def _run_sequences(self, network: StepNetwork, codes: Ints) -> BulkRun:
        """Each after a reset. Every step is checked against the streaming model."""
        results, parts, wrong_steps = [], [], list[Mismatch]()
        for sample in range(len(codes)):
            steps = network.packets_of(codes[sample : sample + 1])
            run = self.run(steps)
            wrong_steps += [
                replace(each, sample=sample, detail=f"packet {each.sample}, {each.detail}")
                for each in run.mismatches(*integer.trace(network, steps), network.alarm)[:1]
            ]
            results.append(network.result_of_sample(run.results))
            parts.append(network.traces_of_samples(run.traces))
        joined = Results.joined(results)
        traces = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
        traces["result.scores"] = joined.scores.reshape(len(codes), 1, 1, 1, -1)
        # A whole sample's model has no limits, so a sequence that met one is not held to it.
        saturated = frozenset(np.flatnonzero(joined.flags & Flag.SATURATED).tolist())
        return BulkRun(joined, traces, run.latency_cycles, wrong_steps, saturated)

    def run(self, codes: Ints, *, probed: bool = True) -> BulkRun:
        """Sends the packets without a gap, after a reset."""
        network, stages = self._design.network, self._design.manifest.probes
        probes = [(stage, probe) for stage in stages if probed for probe in stages[stage]]
        words = input_words(network.input, codes)
        rest = self._design.manifest.interval_cycles - self._design.manifest.latency_cycles
        arguments = words.shape[1], watchdog_cycles(self._design), rest
        command = [str(self._program), *map(str, arguments)]
        for stage, probe in probes:
            scope = f"{self._top}.core.{stage_instance(stage)}.{probe.within}".rstrip(".")
            command += [scope, probe.valid_wire, probe.data_wire]
        done = run_child(command, words.tobytes(), cwd=self._activity)
        if done.returncode:
            raise BrokenCore(done.stderr.decode(errors="replace").strip() or "the simulator died")
        latencies, beats, *records = _records(done.stdout)

        data, keep, last = beats.view("<u4").reshape(-1, 3).T
        if (keep != (1 << BUS_BYTES) - 1).any():
            raise BrokenCore("a result word lacks bytes: TKEEP is not all ones")
        size = 1 + network.score_count
        if not np.array_equal(last, np.arange(len(codes) * size) % size == size - 1):
            raise BrokenCore(
                f"expected {len(codes)} result packets of {size} words, but got {len(data)} words "
                f"and {last.sum()} TLASTs before the watchdog ran out"
            )
        traces: Traces = {}
        for (stage, probe), record in zip(probes, records, strict=True):
            count, stride = len(codes) * probe.layout.beats, _storage_bytes(probe.layout.width)
            if len(record) != count * stride:
                raise BrokenCore(f"{stage}.{probe.name} did not give the planned {count} beats")
            traces[f"{stage}.{probe.name}"] = decode_probe(probe, record.reshape(count, stride))
        packets = data.reshape(-1, size)
        results = decode_results(packets)
        traces |= packet_traces(packets[:, 0].astype(np.int64), results.scores)
        from_first_beat, from_last_beat = latencies.view("<u8").tolist()
        return BulkRun(results, traces, from_last_beat if network.streaming else from_first_beat)


def _records(output: bytes) -> Iterator[np.typing.NDArray[np.uint8]]:
    at = 0
    while at < len(output):
        size = int.from_bytes(output[at : at + 8], "little")
        yield np.frombuffer(output, np.uint8, size, at + 8)
        at += 8 + size


def _storage_bytes(bits: int) -> int:
    """The size of Verilator's type for a wire."""
    return next((size for size in (1, 2, 4, 8) if bits <= 8 * size), -(-bits // 32) * 4)
