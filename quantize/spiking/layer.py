"""The integer description of a spiking layer."""

from typing import Literal

import numpy as np
from msgspec import Struct

from pyrospike.model.arrays import Ints

Shape = tuple[int, int, int]  # rows, columns, channels
MAX_WEIGHT_BITS = 16
MAX_CONSTANT = 1 << 40  # keeps every membrane and its leak product inside 64 bits
MAX_LEAK_SHIFT = 12


class Neuron(Struct, frozen=True, forbid_unknown_fields=True):
    """snnTorch's `Leaky` with beta = leak / 2**leak_shift, on integers.

    The leak rounds up for `>` and down for `>=`. With beta 1 or 2**-k the spikes are then exactly
    those of real arithmetic. Other betas need `fraction` bits and are only close.
    """

    leak: int = 1
    leak_shift: int = 1
    fraction: int = 0
    reset: Literal["subtract", "zero"] = "subtract"
    fire: Literal[">", ">="] = ">"

    def __post_init__(self) -> None:
        if not (0 <= self.leak_shift <= MAX_LEAK_SHIFT and 0 <= self.fraction <= 8):
            raise ValueError(f"leak_shift must be 0 to {MAX_LEAK_SHIFT} and fraction 0 to 8")
        if not 0 <= self.leak <= 1 << self.leak_shift:
            raise ValueError(f"beta must be 0 to 1, not {self.leak}/2**{self.leak_shift}")

    @property
    def beta(self) -> float:
        return self.leak / (1 << self.leak_shift)

    @property
    def exact(self) -> bool:
        """Whether the spikes equal those of real arithmetic."""
        return self.leak in (0, 1)

    @property
    def rounding(self) -> int:
        """What is added before the leak's shift."""
        return (1 << self.leak_shift) - 1 if self.fire == ">" else 0


class SpikingLayer(Struct, frozen=True, tag="spiking", forbid_unknown_fields=True):
    """Convolution, neurons and max-pooling. A linear layer's kernel covers its whole input."""

    name: str
    weights: Ints  # [output channel, kernel row, kernel column, input channel]
    bias: Ints  # [output channel]
    threshold: Ints  # [output channel]; one weight unit is the float threshold over this
    neuron: Neuron = Neuron()
    pool: tuple[int, int] = (1, 1)
    pool_currents: bool = False  # pool before the neurons, not after them

    def __post_init__(self) -> None:
        arrays = (self.weights, self.bias, self.threshold)
        if any(array.dtype != np.int64 for array in arrays):
            raise ValueError(f"{self.name}: weights, bias and threshold must be int64")
        if self.weights.ndim != 4 or self.weights.size == 0:
            raise ValueError(f"{self.name}: weights must be 4-D, not {self.weights.shape}")
        if not self.bias.shape == self.threshold.shape == self.weights.shape[:1]:
            raise ValueError(f"{self.name}: needs one bias and one threshold a channel")
        if self.weight_bits > MAX_WEIGHT_BITS:
            raise ValueError(f"{self.name}: weights are wider than {MAX_WEIGHT_BITS} bits")
        if not ((self.threshold >= 1) & (self.threshold < MAX_CONSTANT)).all():
            raise ValueError(f"{self.name}: thresholds must be from 1 to 2**40")
        if not ((self.bias > -MAX_CONSTANT) & (self.bias < MAX_CONSTANT)).all():
            raise ValueError(f"{self.name}: biases must be within 2**40")
        if min(self.pool) < 1:
            raise ValueError(f"{self.name}: the pool must be at least 1 x 1, not {self.pool}")

    @property
    def kernel(self) -> tuple[int, int]:
        return self.weights.shape[1], self.weights.shape[2]

    @property
    def weight_bits(self) -> int:
        return max(int(self.weights.max()), ~int(self.weights.min())).bit_length() + 1

    def output_shape(self, shape: Shape) -> Shape:
        rows, columns = ((shape[i] - self.kernel[i] + 1) // self.pool[i] for i in (0, 1))
        if shape[2] != self.weights.shape[3] or min(rows, columns) < 1:
            raise ValueError(f"{self.name}: weights {self.weights.shape} do not fit input {shape}")
        return rows, columns, len(self.weights)

    def needed_input(self, output: Shape) -> Shape:
        """The top left part of the input that reaches `output`."""
        rows, columns = (output[i] * self.pool[i] + self.kernel[i] - 1 for i in (0, 1))
        return rows, columns, self.weights.shape[3]

    def current_range(self, low: int, high: int) -> tuple[Ints, Ints]:
        """Each channel's least and greatest current, for inputs from `low` to `high`."""
        ends = np.stack([self.weights * low, self.weights * high]).reshape(2, len(self.bias), -1)
        return ends.min(0).sum(1) + self.bias, ends.max(0).sum(1) + self.bias
