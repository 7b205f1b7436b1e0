"""A spiking layer in its place in a network."""

from dataclasses import dataclass, replace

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
        self._kernels: dict[tuple[int, Device, bool], KernelDesign] = {}
        self._summed: dict[int, Workload] = {}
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

    @property
    def row_passes(self) -> int:
        """How many rows pass through the same constant kernel, to be added up behind it."""
        return self.tied_rows if self.dense and not self.kept else 1

    @property
    def can_sum_rows(self) -> bool:
        """Whether all the input's rows meet the same weights."""
        tied = self.dense and self.source.rows == self.tied_rows > 1
        return tied and not self.layer.padding[0][0]

    def summed(self, count: int) -> "Workload":
        """The same work on the sums of each `count` rows of the input."""
        if not self.can_sum_rows:
            raise ValueError("summed_rows needs a linear layer whose rows have the same weights")
        if count not in self._summed:
            totals, output = RowSum.result(self.source, count), (1, 1, len(self.weights))
            shorter = structs.replace(self.layer, weights=self.layer.weights[:, : totals.rows])
            self._summed[count] = work = Workload(shorter, output, self.steps, totals)
            work.sum_ranges = self.sum_ranges  # the totals do not fill their bits
        return self._summed[count]

    def kernel(self, dsps: int, device: Device, *, chains: bool = True) -> KernelDesign:
        if (key := (dsps, device, chains)) not in self._kernels:
            weights = self.weights[:, : self.weights.shape[1] // self.row_passes]
            self._kernels[key] = KernelDesign(
                weights, self.source.bits, self.source.signed, dsps, device, chains=chains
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
