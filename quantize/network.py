"""The integer description of a network: what the integer model, hardware and firmware share."""

import re
from typing import Literal

import numpy as np
from msgspec import Struct

from pyrospike.model.arrays import Floats, Ints
from pyrospike.quantize.ccnn.layer import CcnnLayer
from pyrospike.quantize.spiking.layer import Shape, SpikingLayer

Layer = SpikingLayer | CcnnLayer
MAX_STEPS = 512
MAX_CLASSES = 64
MAX_INPUT_VALUES = 1 << 20


class InputFormat(Struct, frozen=True, forbid_unknown_fields=True):
    """A feature is offset + step * code. The same codes are applied at every step."""

    shape: Shape
    bits: Literal[8, 16]
    signed: bool
    step: float
    offset: float = 0.0

    def __post_init__(self) -> None:
        rows, columns, channels = self.shape
        if min(rows, columns) < 1 or channels != 1 or rows * columns > MAX_INPUT_VALUES:
            raise ValueError(f"the input must be one channel of 1 to {MAX_INPUT_VALUES} values")
        if not self.step > 0:
            raise ValueError(f"the input step must be positive, not {self.step}")

    @property
    def range(self) -> tuple[int, int]:
        low = -(1 << self.bits - 1) if self.signed else 0
        return low, low + (1 << self.bits) - 1

    @property
    def dtype(self) -> np.dtype[np.integer]:
        return np.dtype(f"<{'i' if self.signed else 'u'}{self.bits // 8}")

    def encode(self, features: Floats) -> Ints:
        """Round to the nearest code, ties to even, and saturate."""
        codes: Floats = np.rint((features - self.offset) / self.step).clip(*self.range)
        return codes.astype(self.dtype)


class Network(Struct, frozen=True, forbid_unknown_fields=True):
    """Spiking layers scored by the last one's spike counts, or one coupled-neuron layer."""

    input: InputFormat
    steps: int
    layers: tuple[Layer, ...]
    classes: int
    alarm: int  # index of the class that wins ties and stands in every faulty result

    def __post_init__(self) -> None:
        if not 1 <= self.steps <= MAX_STEPS:
            raise ValueError(f"steps must be 1 to {MAX_STEPS}, not {self.steps}")
        if not (2 <= self.classes <= MAX_CLASSES and 0 <= self.alarm < self.classes):
            raise ValueError(f"needs 2 to {MAX_CLASSES} classes, the alarm among them")
        if len(self.layers) != 1 and not (self.layers and self.spiking):
            raise ValueError("needs spiking layers, or one coupled-neuron layer")
        # Layer names become Verilog and C identifiers.
        names = {layer.name for layer in self.layers}
        if len(names) != len(self.layers) or not all(
            re.fullmatch("[a-z][a-z0-9]{0,31}", name) for name in names
        ):
            raise ValueError("layer names must be distinct, in lower-case letters and digits")
        shape = self.input.shape
        for layer in self.layers:
            shape = layer.output_shape(shape)
        if shape != (1, 1, self.classes):
            raise ValueError(f"the last layer gives {shape}, not {self.classes} class scores")

    @property
    def spiking(self) -> bool:
        return all(isinstance(layer, SpikingLayer) for layer in self.layers)

    @property
    def equals_snntorch(self) -> bool:
        """Whether snnTorch in float64 is exact on these integers, so that its spikes must match."""
        low, high = self.input.range
        for layer in self.layers:
            if not isinstance(layer, SpikingLayer) or not layer.neuron.exact:
                return False
            membrane = int(np.abs(layer.current_range(low, high)).max()) * self.steps
            digits = membrane.bit_length() + layer.neuron.leak_shift * (self.steps - 1)
            # snnTorch resets by a float32 spike times the threshold.
            if digits > 52 or layer.threshold.max() >= 1 << 24:
                return False
            low, high = 0, 1
        return True

    def live_shapes(self) -> list[Shape]:
        """The part of each layer's input that reaches the scores; then the scores' own shape."""
        shapes = [(1, 1, self.classes)]
        for layer in reversed(self.layers):
            shapes.insert(0, layer.needed_input(shapes[0]))
        return shapes
