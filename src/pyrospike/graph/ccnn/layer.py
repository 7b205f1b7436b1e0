"""The coupled-neuron layer: its integer description and its integer model.

Every value, from the input codes to the scores, is a fixed-point number with FRACTION fraction
bits. Widths follow from `Range`s that hold for any input, so nothing can overflow.
"""

from collections.abc import Sequence
from typing import Final, NamedTuple

import numpy as np
from msgspec import Struct

from pyrospike.common.arrays import Ints, Traces
from pyrospike.data.sensors.spec import MAX_FEATURES
from pyrospike.graph.decision import Flag
from pyrospike.graph.node import Edge, Node, Record, Runner, Values, Vertex
from pyrospike.graph.spiking.layer import MAX_WEIGHT_BITS
from pyrospike.model.mlccnn.grid import OUTSIDE, TAPS, map_side, neighbours
from pyrospike.model.mlccnn.spec import MAX_HIDDEN, MAX_STEPS

FRACTION = 12
ONE = 1 << FRACTION
CODE_BITS: Final = 16
MAX_VALUE_BITS = 31  # keeps every product inside 64 bits, and the scores inside a bus word
MAX_SHIFT = 24
SIGMOID_SPAN_BITS = FRACTION + 4  # the table covers drives from -8 to 8

# A later step's operands are the previous Y under each tap, the reading, and the previous state.
STATE = ("feed", "gain", "threshold")  # F, 1 + g L and E
READING = TAPS
OPERANDS = TAPS + 1 + len(STATE)


class Range(NamedTuple):
    low: int
    high: int


CODES = Range(-(1 << CODE_BITS - 1), (1 << CODE_BITS - 1) - 1)
OUTPUTS = Range(0, ONE - 1)  # of the sigmoid


def range_flags(codes: Ints) -> Ints:
    """A code at either end of its range stands for a reading that was out of range."""
    saturated = np.isin(codes, CODES).reshape(len(codes), -1).any(axis=1)
    return np.where(saturated, Flag.OUT_OF_RANGE.value, 0)


def as_traces(layer: str, values: Traces) -> Traces:
    """Maps as one row of positions; the hidden units as the channels of one position."""
    return {
        f"{layer}.{name}": np.expand_dims(value, (1, 2, 3) if name == "hidden" else (1, 3, 4))
        for name, value in values.items()
    }


class Affine(Struct, frozen=True, forbid_unknown_fields=True):
    """(weights @ operands + bias) >> shift. The bias includes the half that rounds."""

    weights: Ints  # [output, operand]
    bias: Ints  # [output]
    shift: int

    def __post_init__(self) -> None:
        if not self.weights.dtype == self.bias.dtype == np.int64:
            raise ValueError("weights and bias must be int64")
        if self.weights.ndim != 2 or self.bias.shape != self.weights.shape[:1]:
            raise ValueError("needs a matrix of weights, and one bias an output")
        limit = 1 << MAX_WEIGHT_BITS - 1
        if ((self.weights < -limit) | (self.weights >= limit)).any():
            raise ValueError(f"weights are wider than {MAX_WEIGHT_BITS} bits")
        if not 0 <= self.shift <= MAX_SHIFT:
            raise ValueError(f"the shift must be 0 to {MAX_SHIFT}, not {self.shift}")

    def apply(self, operands: Ints) -> Ints:
        """Outputs [..., output] for operands [..., operand]."""
        rows = operands.reshape(-1, operands.shape[-1])
        largest = max(int(rows.max(initial=0)), -int(rows.min(initial=0)))
        # BLAS is several times as fast, and exact while every partial sum fits the mantissa.
        fits = largest * int(np.abs(self.weights).sum(axis=1).max()) < 1 << 53
        kind = np.float64 if fits else np.int64
        sums = (rows.astype(kind) @ self.weights.T.astype(kind)).astype(np.int64)
        outputs: Ints = sums + self.bias >> self.shift
        return outputs.reshape(*operands.shape[:-1], len(self.bias))

    def ranges(self, operands: Sequence[Range]) -> list[Range]:
        """Each output's worst case."""
        ends = self.weights[:, :, np.newaxis] * np.array(operands)
        lows, highs = ends.min(axis=2).sum(axis=1).tolist(), ends.max(axis=2).sum(axis=1).tolist()
        ranges = [
            Range(low + bias >> self.shift, high + bias >> self.shift)
            for low, high, bias in zip(lows, highs, self.bias.tolist(), strict=True)
        ]
        if max(max(~low, high) for low, high in ranges) >> MAX_VALUE_BITS - 1:
            raise ValueError(f"a value can need more than {MAX_VALUE_BITS} bits")
        return ranges


class CcnnLayer(Node, frozen=True, tag="ccnn"):
    """The coupled steps and both linear layers, with BatchNorm and gamma folded in."""

    features: int
    first: Affine  # the reading to the first drive, U - E: with Y zero, L and E are constants
    later: tuple[Affine, ...]  # OPERANDS to STATE, for each further step
    sigmoid: Ints  # Y for equal bins of the drive; the outermost reach to infinity
    hidden: Affine  # operands run over steps, then positions; a ReLU follows
    output: Affine

    def __post_init__(self) -> None:
        if not (1 <= self.features <= MAX_FEATURES and self.steps <= MAX_STEPS):
            raise ValueError(f"needs 1 to {MAX_FEATURES} features and at most {MAX_STEPS} steps")
        units = len(self.hidden.bias)
        if not (
            self.first.weights.shape == (1, 1)
            and all(step.weights.shape == (len(STATE), OPERANDS) for step in self.later)
            and self.hidden.weights.shape[1] == self.steps * self.positions
            and 1 <= self.output.weights.shape[1] == units <= MAX_HIDDEN
        ):
            raise ValueError(f"{self.name}: the shapes of its weights do not fit together")
        if self.later and self.later[0].weights[:, READING + 1 :].any():
            raise ValueError(f"{self.name}: the first step has no state for the second to use")
        if (
            self.sigmoid.dtype != np.int64
            or self.sigmoid.shape not in [(1 << bits,) for bits in range(1, FRACTION + 1)]
            or not OUTPUTS.low <= self.sigmoid.min() <= self.sigmoid.max() <= OUTPUTS.high
        ):
            raise ValueError(f"{self.name}: the sigmoid needs 2**k values from 0 to {ONE - 1}")
        self.first.ranges([CODES])
        self.state_ranges()
        self.output.ranges(self.hidden_ranges())

    @property
    def steps(self) -> int:
        return 1 + len(self.later)

    @property
    def positions(self) -> int:
        return map_side(self.features) ** 2

    @property
    def sigmoid_shift(self) -> int:
        """How many of a drive's bits lie below the table's address."""
        return SIGMOID_SPAN_BITS - (len(self.sigmoid).bit_length() - 1)

    def state_ranges(self) -> list[list[Range]]:
        """The worst case of each step's STATE. The first step keeps none."""
        states = [[Range(0, 0)] * len(STATE)]
        for step in self.later:
            states.append(step.ranges([*[OUTPUTS] * TAPS, CODES, *states[-1]]))
        return states

    def hidden_ranges(self) -> list[Range]:
        sums = self.hidden.ranges([OUTPUTS] * (self.steps * self.positions))
        return [Range(0, max(0, high)) for _, high in sums]

    def output_edge(self, sources: Sequence[Edge], steps: int) -> Edge:
        if list(sources) != [Edge("codes", (1, self.features, 1), 1, *CODES)]:
            raise ValueError(f"{self.name}: takes {self.features} features of {CODE_BITS} bits")
        if steps != self.steps:
            raise ValueError(f"{self.name} has {self.steps} steps, not {steps}")
        lows, highs = zip(*self.output.ranges(self.hidden_ranges()), strict=True)
        return Edge("scores", (1, 1, len(lows)), 1, min(lows), max(highs))

    def equals_snntorch(self, vertex: Vertex) -> bool:
        return False

    def runner(self, vertex: Vertex) -> Runner:
        return self._run

    def activate(self, drive: Ints) -> Ints:
        middle = len(self.sigmoid) // 2
        return self.sigmoid.take((drive >> self.sigmoid_shift) + middle, mode="clip")

    def _run(self, sources: Sequence[Values], record: Record) -> Values:
        """A map is [sample, position]."""
        codes, around = sources[0][:, 0, :, 0], neighbours(self.features)
        x = np.zeros((len(codes), self.positions, 1), np.int64)
        x[:, : self.features] = codes
        values = {"drive1": self.first.apply(x)[..., 0]}
        y = values["y1"] = self.activate(values["drive1"])
        state: Ints = np.zeros((*y.shape, len(STATE)), np.int64)
        for step, affine in enumerate(self.later, 2):
            # Narrow copies, since fresh memory costs more than the arithmetic.
            window = y.astype(np.int16)[:, around]
            window[:, around == OUTSIDE] = 0
            state = affine.apply(np.concatenate([window, x, state], axis=2, dtype=np.int32))
            values |= {f"{name}{step}": state[..., at] for at, name in enumerate(STATE)}
            feed, gain, threshold = np.moveaxis(state, 2, 0)
            drive = values[f"drive{step}"] = (feed * gain >> FRACTION) - threshold
            y = values[f"y{step}"] = self.activate(drive)
        outputs = np.concatenate([values[f"y{step + 1}"] for step in range(self.steps)], axis=1)
        values["hidden"] = np.maximum(self.hidden.apply(outputs), 0)
        record.traces |= as_traces(self.name, values)
        record.flags |= range_flags(codes)
        return self.output.apply(values["hidden"]).reshape(len(codes), 1, 1, 1, -1)
