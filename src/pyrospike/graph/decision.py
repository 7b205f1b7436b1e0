"""From class scores to a decision: the rule that every engine and the hardware follow."""

import enum
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyrospike.common.arrays import Ints

NO_ALARM = -1  # in place of the alarm class, in a network that gives values and decides nothing


class Flag(enum.IntFlag):
    """Why a result cannot be trusted. A flagged result always carries the alarm class."""

    NO_SPIKES = 1
    OUT_OF_RANGE = 2
    SHORT_PACKET = 4
    LONG_PACKET = 8
    NO_MODEL = 16
    NOT_FILLED = 32
    SATURATED = 64

    def describe(self) -> str:
        return "; ".join(_MEANINGS[flag] for flag in self)


_MEANINGS = {
    Flag.NO_SPIKES: "no output neuron fired",
    Flag.OUT_OF_RANGE: "a reading was far outside the training range",
    Flag.SHORT_PACKET: "the packet ended early, or a word lacked bytes",
    Flag.LONG_PACKET: "the packet went on past the sample's end",
    Flag.NO_MODEL: "no whole model was loaded",
    Flag.NOT_FILLED: "a streaming core's window or state lacks good input",
    Flag.SATURATED: "a sequence has driven a neuron or a total to its limit",
}


@dataclass(frozen=True)
class Results:
    scores: NDArray[Any]  # [sample, word]: the outputs, or those of each step in turn
    flags: Ints  # [sample]
    labels: Ints  # [sample]

    @classmethod
    def joined(cls, parts: "list[Results]") -> "Results":
        return cls(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))


def decide(scores: NDArray[Any], flags: Ints, alarm: int, margin: int = 0) -> Results:
    """The alarm wins if its score plus `margin` reaches the best other; else the first best."""
    if alarm == NO_ALARM:
        return Results(scores, flags, np.zeros(len(scores), np.int64))
    others = np.delete(np.arange(scores.shape[1]), alarm)
    rival = others[scores[:, others].argmax(axis=1)]
    safe = scores[:, alarm] + margin < scores[:, others].max(axis=1)
    return Results(scores, flags, np.where(safe & (flags == 0), rival, alarm))


def silence_flags(counts: NDArray[Any]) -> Ints:
    """Flags for spike counts [sample, class]: an output without any spike decided nothing."""
    return np.where(counts.any(axis=1), 0, Flag.NO_SPIKES.value)


def read_out(values: NDArray[Any], readout: str) -> tuple[NDArray[Any], Ints]:
    """Scores and flags from the last layer's spikes or membranes [sample, step, class]."""
    if readout == "spikes":
        counts = values.sum(axis=1, dtype=np.int64)
        return counts, silence_flags(counts)
    scores = values.sum(axis=1) if readout == "membrane sum" else values[:, -1]
    return scores, np.zeros(len(values), np.int64)
