"""Random traffic for a core: samples of every strength, bad packets, pauses and resets."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from pyrospike.common.arrays import Ints
from pyrospike.graph.decision import Flag
from pyrospike.graph.inputs import InputFormat
from pyrospike.graph.network import Network
from pyrospike.hw.bus.axi import BUS_BYTES
from pyrospike.hw.bus.width import InputBus
from pyrospike.hw.layout import BUS_BITS, input_words

ALL_BYTES = (1 << BUS_BYTES) - 1
BAD_SHARE = 0.15  # of the windows
CUT_SHARE = 0.5  # of the episodes


def stress_codes(form: InputFormat, count: int, rng: np.random.Generator) -> Ints:
    """Noise of any strength around any level, so that rare table entries and sums are reached."""
    low, high = form.range
    each = count, *[1] * len(form.sample_shape)
    spread = (high - low) * rng.choice([0.01, 0.05, 0.2, 0.3, 2], each)
    level = (low + high) / 2 + (high - low) * rng.uniform(-0.5, 0.5, each) * rng.random(each) ** 2
    noise = level + spread * rng.standard_normal((count, *form.sample_shape))
    codes: Ints = np.rint(noise).clip(low, high).astype(form.dtype)
    return codes


@dataclass(frozen=True)
class Episode:
    """Packets from one reset to the next."""

    codes: Ints
    packets: list[NDArray[np.uint32]]  # each [beat, (each word, keep, last)]
    faults: Ints  # by packet: the framing flag that it must get, or 0
    longest_gap: int
    longest_stall: int
    cut: int  # the cycle of the reset; 0 if it waits for every result
    reset_cycles: int  # 0 for the soft reset

    def script(self) -> bytes:
        """As `harness/soak.cpp` reads it."""
        beats = np.concatenate(self.packets)
        timing = self.longest_gap, self.longest_stall, self.cut, self.reset_cycles
        return np.array([len(beats), len(self.packets), *timing], "<u4").tobytes() + beats.tobytes()


def random_episode(
    network: Network, bus: InputBus, windows: int, latency: int, rng: np.random.Generator
) -> Episode:
    form, count = network.input, windows + network.hops_to_fill - 1
    codes, bad_share = stress_codes(form, count, rng), BAD_SHARE / network.hops_to_fill
    if network.keeps_state:  # one bad packet spoils all that follow
        bad_share /= max(count * BAD_SHARE, 1)
    drawn = (_packet(words, bad_share, rng) for words in input_words(form, codes))
    narrow, faults = zip(*drawn, strict=True)
    packets = [_in_beats(packet, bus.beat_words, rng) for packet in narrow]
    # The longest stalls outlast many samples, so that back-pressure fills every queue.
    gap = int(rng.choice([0, 1, 2 * latency]))
    stall = int(rng.choice([0, 1, 4 * latency, 30 * latency]))
    moment = int(rng.integers(1, rng.choice([1, count]) * latency))
    cut = moment if rng.random() < CUT_SHARE else 0
    timing = gap, stall, cut, int(rng.choice([0, 0, 1, 1, 5]))
    return Episode(codes, packets, np.array(faults), *timing)


def _in_beats(
    packet: NDArray[np.uint32], beat_words: int, rng: np.random.Generator
) -> NDArray[np.uint32]:
    """From a packet of single words. The bytes that TKEEP leaves out hold noise."""
    data, keep, last = np.pad(packet, [(0, -len(packet) % beat_words), (0, 0)]).T
    data[len(packet) :] = rng.integers(1 << BUS_BITS, size=len(data) - len(packet))
    keeps = keep.reshape(-1, beat_words) << np.arange(beat_words) * BUS_BYTES
    ends = last.reshape(-1, beat_words).any(axis=1)
    return np.column_stack([data.reshape(-1, beat_words), keeps.sum(axis=1), ends]).astype("<u4")


def _packet(
    words: NDArray[np.uint32], bad_share: float, rng: np.random.Generator
) -> tuple[NDArray[np.uint32], int]:
    length, holed = len(words), False
    if rng.random() < bad_share:
        lengths = [1, length - 1, length, length + 1, 2 * length, int(rng.integers(1, 3 * length))]
        length = max(int(rng.choice(lengths)), 1)
        holed = length == len(words) or rng.random() < 0.2
    beats = np.zeros((length, 3), "<u4")
    beats[:, 0] = rng.integers(1 << BUS_BITS, size=length)
    beats[: len(words), 0], beats[:, 1], beats[-1, 2] = words[:length], ALL_BYTES, 1
    if holed:
        # In a wide beat, one word too many is none if it has no bytes.
        beats[rng.integers(min(length, len(words))), 1] = rng.integers(ALL_BYTES)
    if length > len(words):
        return beats, Flag.LONG_PACKET.value
    if holed or length < len(words):
        return beats, Flag.SHORT_PACKET.value
    return beats, 0
