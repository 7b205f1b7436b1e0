"""Decoding what the hardware gave, and finding where it differs from a model."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyrospike.common.arrays import Ints, Traces
from pyrospike.graph.decision import Results
from pyrospike.hw.bus import registers
from pyrospike.hw.layout import bit_values
from pyrospike.hw.stage import Probe


@dataclass(frozen=True)
class Mismatch:
    """A sample's first wrong value."""

    sample: int
    trace: str
    detail: str

    def __str__(self) -> str:
        return f"sample {self.sample}, {self.trace}, {self.detail}"


def decode_probe(probe: Probe, beats: NDArray[np.uint8]) -> NDArray[Any]:
    """Values [sample, row, column, step, channel] from little-endian beats [beat, byte]."""
    layout = probe.layout
    if layout.bits in (8, 16, 32, 64) and not probe.train:
        packed = np.ascontiguousarray(beats[:, : layout.width // 8])
        return layout.unpack(packed.view(f"<{'i' if layout.signed else 'u'}{layout.bits // 8}"))
    bits = np.unpackbits(beats, axis=1, count=layout.width, bitorder="little")
    if layout.bits == 1 and not layout.signed:
        return layout.unpack(bits)
    if probe.train:
        steps = [layout.unpack(bits[:, step :: layout.bits]) for step in range(layout.bits)]
        return np.concatenate(steps, axis=3)
    return layout.unpack(bits.reshape(-1, layout.bits) @ bit_values(layout.bits, layout.signed))


def decode_results(packets: NDArray[np.uint32]) -> Results:
    """From result packets [sample, word]."""
    header = packets[:, 0].astype(np.int64)
    fields = registers.FLAGS, registers.LABEL, registers.LABEL_HIGH
    flags, low, high = (header >> f.shift & (1 << f.width) - 1 for f in fields)
    labels = high << registers.LABEL.width | low
    return Results(packets[:, 1:].astype(np.int32).astype(np.int64), flags, labels)


def expected_headers(results: Results, alarm: int, first_sequence: int = 0) -> Ints:
    sequence = (first_sequence + np.arange(len(results.labels))) % (1 << registers.SEQUENCE.width)
    values = {
        registers.LABEL: results.labels & registers.LABEL.mask,
        registers.LABEL_HIGH: results.labels >> registers.LABEL.width,
        registers.FLAGS: results.flags,
        registers.VALID: results.flags == 0,
        registers.ALARM: results.labels == alarm,
        registers.SEQUENCE: sequence,
    }
    headers: Ints = np.sum([v.astype(np.int64) << f.shift for f, v in values.items()], axis=0)
    return headers


def packet_traces(headers: Ints, scores: Ints) -> Traces:
    """The result packets, shaped like traces so that they are compared the same way."""
    return {
        "result.scores": scores.reshape(len(scores), 1, 1, 1, -1),
        "result.header": headers.reshape(-1, 1, 1, 1, 1),
    }


def first_mismatches(expected: Traces, got: Traces) -> list[Mismatch]:
    """For each sample that differs, the earliest value of the earliest trace in `got`.

    Expected values that are masked may be anything.
    """
    found: dict[int, Mismatch] = {}
    for name, values in got.items():
        wrong = np.ma.filled(values != expected[name], False)
        if not wrong.any():
            continue
        for sample in np.flatnonzero(wrong.reshape(len(wrong), -1).any(axis=1)).tolist():
            at = np.unravel_index(wrong[sample].argmax(), wrong.shape[1:])
            place = "row {}, column {}, step {}, channel {}".format(*at)
            detail = (
                f"{place}: expected {int(expected[name][sample][at])}, got {values[sample][at]}"
            )
            found.setdefault(sample, Mismatch(sample, name, detail))
    return sorted(found.values(), key=lambda mismatch: mismatch.sample)
