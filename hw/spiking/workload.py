"""A spiking layer in its place in a network."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from msgspec import structs

from pyrospike.boards.device import Device
from pyrospike.common.arrays import Ints
from pyrospike.graph.node import Shape
from pyrospike.graph.spiking.layer import SpikingLayer
from pyrospike.hw.layout import Layout
from pyrospike.hw.spiking.encoder import TrainDesign
from pyrospike.hw.spiking.kernel import KernelDesign
from pyrospike.hw.spiking.neurons import NeuronDesign
from pyrospike.hw.spiking.row_sum import RowSum

SPARE_MEMBRANE_BITS = 2  # in a loadable core, for other models' biases and thresholds


@dataclass(frozen=True)
class Room:
    """The widths that a loadable layer has for any model."""

    weight_bits: int
    membrane_bits: int


class Workload:
    """Keeps the analyses that a layer's designs share.

    `source` is the first layer's true input, and for the others any layout of theirs. A loadable
    layer's widths hold any weights of its width; `room` is given if the core already exists. In a
    stream, the layer keeps `kept` rows of earlier hops, and `extent` counts only the new ones.
    """

    def __init__(
        self,
        layer: SpikingLayer,
        output: Shape,
        steps: int,
        source: Layout,
        loadable: bool = False,
        room: Room | None = None,
        kept: int = 0,
    ) -> None:
        self.layer, self.steps, self.source = layer, steps, source
        self.loadable, self._room = loadable, room
        self.rows, self.columns = (output[axis] * layer.pool[axis] for axis in (0, 1))
        rows, columns = layer.padded_extent(output)
        self.kept, self.extent = kept, (rows - kept, columns)
        # A linear layer moves down a stream by the hop, whatever its own stride.
        self.row_stride = layer.kernel[0] - kept if kept else layer.stride[0]
        self.constant = source.steps == 1 < steps
        self.weights = layer.weights.reshape(len(layer.weights), -1)
        self.weight_bits = room.weight_bits if room else layer.weight_bits
        # A loadable core must also hold models whose rows differ.
        self.tied_rows = layer.kernel[0] if layer.tied and not loadable else 1
        self.sum_ranges = self._sum_ranges()
        self._kernels: dict[tuple[int, Device], KernelDesign] = {}
        self._neurons: dict[bytes, tuple[NeuronDesign, TrainDesign]] = {}

    def _sum_ranges(self) -> tuple[Ints, Ints]:
        """Each channel's least and greatest sum, without its bias."""
        layer, half = self.layer, 1 << self.weight_bits - 1
        cases = [np.full_like(layer.weights, end) for end in (-half, half - 1)]
        ends = [
            structs.replace(layer, weights=weights).current_range(*self.source.range)
            for weights in (cases if self.loadable else [layer.weights])
        ]
        return np.min(ends, axis=(0, 1)) - layer.bias, np.max(ends, axis=(0, 1)) - layer.bias

    @property
    def dense(self) -> bool:
        """Whether the kernel covers the input, so that each row is used once."""
        return self.rows == self.columns == 1

    @cached_property
    def summed(self) -> "Workload | None":
        """The same work on the sum of the input's rows, if they all meet the same weights."""
        layer = self.layer
        if not (self.dense and self.source.rows == self.tied_rows > 1) or layer.padding[0][0]:
            return None
        one_row = structs.replace(layer, weights=layer.weights[:, :1])
        output = 1, 1, len(self.weights)
        work = Workload(one_row, output, self.steps, RowSum.result(self.source))
        work.sum_ranges = self.sum_ranges  # the totals do not fill their bits
        return work

    def kernel(self, dsps: int, device: Device) -> KernelDesign:
        if (key := (dsps, device)) not in self._kernels:
            source = self.source
            self._kernels[key] = KernelDesign(
                self.weights, source.bits, source.signed, dsps, device
            )
        return self._kernels[key]

    def neurons(self, least: Ints) -> tuple[NeuronDesign, TrainDesign]:
        """Both kinds of neuron, for sums from which `least` was taken."""
        if (key := least.tobytes()) not in self._neurons:
            layer, gain = self.layer, self.layer.pool_gain(currents=True)
            offset, reach = gain * (least + layer.bias), gain * (self.sum_ranges[1] - least)
            design = NeuronDesign(
                layer.neuron, layer.threshold, offset, reach, self.steps, layer.readout != "spikes"
            )
            if self.loadable:
                spacious = design.needed_bits + SPARE_MEMBRANE_BITS
                design = replace(design, room=self._room.membrane_bits if self._room else spacious)
            self._neurons[key] = design, TrainDesign(design)
        return self._neurons[key]
