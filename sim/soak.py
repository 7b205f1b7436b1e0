"""Long random runs: the core must never hang, and never give a wrong result that looks valid."""

from math import prod
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from pyrospike.common.processes import run_child
from pyrospike.graph import integer
from pyrospike.graph.decision import Flag, Results, decide
from pyrospike.graph.network import Network
from pyrospike.hw.bus import registers
from pyrospike.hw.manifest import Design
from pyrospike.sim.bulk import BrokenCore, BulkSimulator, watchdog_cycles
from pyrospike.sim.compare import decode_results, expected_headers, first_mismatches, packet_traces
from pyrospike.sim.results import SoakResult
from pyrospike.sim.stimulus import ALL_BYTES, Episode, random_episode, stress_codes
from pyrospike.sim.verilator import COVERAGE_FLAGS, HARNESS, verilate

USUAL_CYCLES, MOST_USUAL_SAMPLES = 250_000, 500
LONGEST_EPISODE = 400  # packets; enough to wrap the sequence number
CODES_A_RUN = 1 << 20  # for one process of the simulator
_WHOLE_SAMPLE_FLAGS = Flag.NO_SPIKES | Flag.OUT_OF_RANGE  # which a bad packet may get as well


def usual_samples(design: Design) -> int:
    """As many as a regression can afford."""
    return min(max(USUAL_CYCLES // design.manifest.interval_cycles, 2), MOST_USUAL_SAMPLES)


def run_soak(
    design: Design, samples: int, seed: int = 0, coverage: Path | None = None
) -> SoakResult:
    """Runs until `samples` good packets were answered, or until the first failure.

    Verilator's counts are left in the folder `coverage`, if one is given.
    """
    rng = np.random.default_rng(seed)
    tally = SoakResult(
        probed_samples=0,
        samples=0,
        bad_packets=0,
        resets=0,
        packets_dropped_by_resets=0,
        cycles=0,
        failure=None,
    )
    try:
        _compare_layers(design, min(samples, usual_samples(design)), rng, tally)
        while tally["samples"] < samples:
            episodes = _episodes(design, samples - tally["samples"], samples, rng)
            _play(design, episodes, int(rng.integers(1 << 32)), tally, coverage)
    except BrokenCore as error:
        tally["failure"] = str(error)
    return tally


def _compare_layers(
    design: Design, count: int, rng: np.random.Generator, tally: SoakResult
) -> None:
    """A small fault seldom reaches the scores, so some samples go through the probes too."""
    network, simulator = design.network.whole, BulkSimulator(design)
    while (size := min(count - tally["probed_samples"], integer.batch_size(network))) > 0:
        codes = stress_codes(network.input, size, rng)
        run = simulator.run_samples(codes)
        for each in run.mismatches(*integer.trace(network, codes), network.alarm):
            raise BrokenCore(f"{each.trace}, {each.detail}")
        tally["probed_samples"] += size


def _episodes(design: Design, wanted: int, total: int, rng: np.random.Generator) -> list[Episode]:
    network, episodes = design.network, []
    left = min(wanted, max(CODES_A_RUN // prod(network.whole.input.sample_shape), 1))
    longest = min(max(total // 10, 3), LONGEST_EPISODE)
    while left > 0:
        count = round(longest ** (rng.random() ** 2))  # mostly few, so that resets are many
        latency = design.manifest.interval_cycles
        episodes.append(random_episode(network, design.bus, count, latency, rng))
        left -= count
    return episodes


def _play(
    design: Design, episodes: list[Episode], seed: int, tally: SoakResult, coverage: Path | None
) -> None:
    options = COVERAGE_FLAGS if coverage else ()
    model = verilate(design.verilog(), design.manifest.axi_top, *options)
    program = model.program({"soak.cpp": (HARNESS / "soak.cpp").read_bytes()})
    control = registers.REGISTERS["CONTROL"]
    arguments = seed, watchdog_cycles(design), control.offset, control.field("reset").mask
    script = b"".join(episode.script() for episode in episodes)
    done = run_child([program, *map(str, arguments)], script, cwd=coverage)
    if done.returncode:
        raise BrokenCore(done.stderr.decode(errors="replace").strip() or "the simulator died")
    waiting, beats = iter(episodes), []
    for line in done.stdout.decode().splitlines():
        kind, _, rest = line.partition(" ")
        if kind == "broken":
            raise BrokenCore(f"after {tally['resets']} resets: {rest}")
        if kind == "beat":
            beats.append(rest.split())
            continue
        _judge(design, next(waiting), np.array(beats, np.uint32).reshape(-1, 3), tally)
        beats.clear()
        tally["resets"] += 1
        tally["cycles"] += int(rest)


def _expected(network: Network, episode: Episode) -> Results:
    """A window starts anew after each bad packet, and a state is lost for good."""
    if network.keeps_state:
        scores, flags, _ = vars(integer.run(network, episode.codes)).values()
        is_lost = episode.faults.cumsum() > 0
        scores[is_lost], flags[is_lost] = 0, Flag.NOT_FILLED
        return decide(scores, flags, network.alarm)
    if not network.streaming:
        return integer.run(network, episode.codes)
    restarts = np.flatnonzero(episode.faults[:-1]) + 1
    return Results.joined([integer.run(network, run) for run in np.split(episode.codes, restarts)])


def _judge(design: Design, episode: Episode, beats: NDArray[np.uint32], tally: SoakResult) -> None:
    """A reset may cut the last result short; the words before it must still be right."""
    network, (data, keep, last) = design.network, beats.T
    size = 1 + network.score_count
    if (keep != ALL_BYTES).any() or (last != (np.arange(len(data)) % size == size - 1)).any():
        raise BrokenCore(f"after {tally['resets']} resets: a result's TKEEP or TLAST is wrong")
    whole, expected = len(data) // size, _expected(network, episode)
    if len(data):
        packets = np.pad(data, (0, -len(data) % size)).reshape(-1, size)
        got, faults = decode_results(packets), episode.faults[: len(packets)]
        bad_flags = Flag.NOT_FILLED if network.streaming else got.flags & _WHOLE_SAMPLE_FLAGS
        right = Results(*(each[: len(packets)] for each in vars(expected).values()))
        flags = np.where(faults, faults | bad_flags, right.flags)
        headers = expected_headers(decide(right.scores, flags, network.alarm), network.alarm)
        arrived = np.arange(packets.size).reshape(packets.shape)[:, 1:] < len(data)
        scores = np.where(arrived & (faults == 0)[:, np.newaxis], right.scores, got.scores)
        found = packet_traces(packets[:, 0].astype(np.int64), got.scores)
        for each in first_mismatches(packet_traces(headers, scores), found):
            raise BrokenCore(f"after {tally['resets']} resets: {each}")
    is_bad, is_filled = episode.faults[:whole] > 0, expected.flags[:whole] != Flag.NOT_FILLED
    tally["samples"] += int(np.count_nonzero(is_filled & ~is_bad))
    tally["bad_packets"] += int(np.count_nonzero(is_bad))
    tally["packets_dropped_by_resets"] += len(episode.packets) - whole
