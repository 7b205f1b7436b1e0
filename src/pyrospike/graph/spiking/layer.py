"""The spiking layer: its integer description and its integer model."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from pyrospike.common.arrays import Ints, Traces
from pyrospike.graph.node import Edge, Node, Runner, Shape, Values, Vertex
from pyrospike.graph.spiking.convolution import IntegerConvolution
from pyrospike.graph.spiking.neuron import Neuron
from pyrospike.graph.spiking.neurons import fire, membranes
from pyrospike.graph.spiking.pooling import pool
from pyrospike.model.spiking.layer import Pair, Readout

MAX_WEIGHT_BITS = 16
MAX_CONSTANT = 1 << 40
MAX_PADDING = 64


def signed_bits(values: Ints) -> int:
    return max(int(values.max()), ~int(values.min())).bit_length() + 1


class SpikingLayer(Node, frozen=True, tag="spiking"):
    """Convolution, neurons and pooling. A linear layer's kernel covers its whole input.

    An average pool is a sum whose divisor went into a scale.
    """

    weights: Ints  # [output channel, kernel row, kernel column, input channel]
    bias: Ints  # [output channel]
    threshold: Ints  # [output channel]; one weight unit is the float threshold over this
    neuron: Neuron = Neuron()
    pool: Pair = (1, 1)
    pool_currents: bool = False  # pool before the neurons, not after them
    pool_kind: Literal["max", "sum"] = "max"
    stride: Pair = (1, 1)
    padding: tuple[Pair, Pair] = ((0, 0), (0, 0))  # zeros: rows, columns
    # What the last layer is scored by. Membranes keep their fraction bits.
    readout: Readout = "spikes"

    def __post_init__(self) -> None:
        arrays = (self.weights, self.bias, self.threshold)
        if any(array.dtype != np.int64 for array in arrays):
            raise ValueError(f"{self.name}: weights, bias and threshold must be int64")
        if self.weights.ndim != 4 or self.weights.size == 0:
            raise ValueError(f"{self.name}: weights must be 4-D, not {self.weights.shape}")
        channels = self.weights.shape[:1]
        if not self.bias.shape == self.threshold.shape == channels:
            raise ValueError(f"{self.name}: needs one bias and one threshold a channel")
        if set(self.neuron.shapes) - {channels}:
            raise ValueError(f"{self.name}: needs one decay, or one a channel")
        if self.neuron.reset == "subtract now":
            raise ValueError(f"{self.name}: only a node of neurons can subtract now")
        if self.neuron.bias_fraction and self.pool_gain(currents=True) > 1:
            raise ValueError(f"{self.name}: a bias with a fraction cannot be summed in a pool")
        if self.weight_bits > MAX_WEIGHT_BITS:
            raise ValueError(f"{self.name}: weights are wider than {MAX_WEIGHT_BITS} bits")
        if not ((self.threshold >= 1) & (self.threshold < MAX_CONSTANT)).all():
            raise ValueError(f"{self.name}: thresholds must be from 1 to 2**40")
        if not ((self.bias > -MAX_CONSTANT) & (self.bias < MAX_CONSTANT)).all():
            raise ValueError(f"{self.name}: biases must be within 2**40")
        if min(*self.pool, *self.stride) < 1:
            raise ValueError(f"{self.name}: the pool and the stride must be at least 1 x 1")
        if not all(0 <= side <= MAX_PADDING for axis in self.padding for side in axis):
            raise ValueError(f"{self.name}: the padding must be 0 to {MAX_PADDING}")
        if self.readout != "spikes" and self.pool != (1, 1):
            raise ValueError(f"{self.name}: a membrane readout cannot be pooled")

    @property
    def kernel(self) -> Pair:
        return self.weights.shape[1], self.weights.shape[2]

    @property
    def weight_bits(self) -> int:
        return signed_bits(self.weights)

    @property
    def tied(self) -> bool:
        """Whether every row of the kernel has the same weights. In sound, rows are time."""
        return self.kernel[0] > 1 and bool((self.weights == self.weights[:, :1]).all())

    @property
    def gives_currents(self) -> bool:
        """Whether its membranes neither remember nor reset, as before a node of neurons."""
        return self.readout != "spikes" and self.neuron.passes_current

    def pool_gain(self, *, currents: bool) -> int:
        """How many values add up in the pool of currents, or in that of spikes."""
        sums = self.pool_kind == "sum" and self.pool_currents == currents
        return self.pool[0] * self.pool[1] if sums else 1

    def output_shape(self, shape: Shape) -> Shape:
        rows, columns = (
            ((shape[i] + sum(self.padding[i]) - self.kernel[i]) // self.stride[i] + 1)
            // self.pool[i]
            for i in (0, 1)
        )
        if shape[2] != self.weights.shape[3] or min(rows, columns) < 1:
            raise ValueError(f"{self.name}: weights {self.weights.shape} do not fit input {shape}")
        return rows, columns, len(self.weights)

    def padded_extent(self, output: Shape) -> Pair:
        """The rows and columns of the padded input that the kernel passes over for `output`."""
        rows, columns = (
            (output[i] * self.pool[i] - 1) * self.stride[i] + self.kernel[i] for i in (0, 1)
        )
        return rows, columns

    def needed(self, source: Shape, live: Shape) -> Shape:
        rows, columns = (max(self.padded_extent(live)[i] - self.padding[i][0], 1) for i in (0, 1))
        return min(rows, source[0]), min(columns, source[1]), source[2]

    def current_range(self, low: int, high: int) -> tuple[Ints, Ints]:
        """Each channel's least and greatest current, for inputs from `low` to `high`."""
        ends = np.stack([self.weights * low, self.weights * high]).reshape(2, len(self.bias), -1)
        return ends.min(0).sum(1) + self.bias, ends.max(0).sum(1) + self.bias

    def membrane_bound(self, low: int, high: int, steps: int) -> int:
        """A loose limit on the size of any membrane."""
        current = int(np.abs(self.current_range(low, high)).max()) * self.pool_gain(currents=True)
        current += self.neuron.spare_units
        each_step = current * (1 if self.neuron.synapse is None else steps) + self.threshold.max()
        return int(each_step) * steps << self.neuron.fraction

    def output_edge(self, sources: Sequence[Edge], steps: int) -> Edge:
        if len(sources) != 1:
            raise ValueError(f"{self.name}: takes one input, not {len(sources)}")
        (source,) = sources
        if source.kind not in ("codes", "spikes"):
            raise ValueError(f"{self.name}: cannot take {source.kind}, which only a readout may")
        shape = self.output_shape(source.shape)
        bound = self.membrane_bound(source.low, source.high, steps)
        if bound << self.neuron.leak_shift >= 1 << 62:
            raise ValueError(f"{self.name}: its membranes could overflow 64 bits")
        if self.gives_currents:
            least, most = map(self.neuron.fine_current, self.current_range(source.low, source.high))
            return Edge(
                "membranes", shape, steps, min(int(least.min()), -1), int(most.max(initial=1))
            )
        if self.readout != "spikes":
            return Edge("membranes", shape, steps, -bound, bound)
        return Edge("spikes", shape, steps, 0, self.pool_gain(currents=False))

    def equals_snntorch(self, vertex: Vertex) -> bool:
        (source,), neuron = vertex.sources, self.neuron
        largest = self.membrane_bound(source.low, source.high, vertex.steps)
        threshold, is_read = neuron.fine_threshold(self.threshold), self.readout != "spikes"
        return neuron.is_exact_in_floats(largest, threshold, vertex.steps, is_read)

    def runner(self, vertex: Vertex) -> Runner:
        sums = self.convolution()
        return lambda x, record: self.run(sums, x[0], vertex.live, vertex.steps, record.traces)

    def convolution(self) -> IntegerConvolution:
        return IntegerConvolution(self.weights, self.bias, self.stride, self.padding)

    def run(
        self, sums: IntegerConvolution, x: Values, live: Shape, steps: int, traces: Traces
    ) -> Values:
        """The `live` part of the layer's spikes, or of its membranes if it is read by those."""
        currents = sums(x, live[0] * self.pool[0], live[1] * self.pool[1])
        traces[f"{self.name}.currents"] = currents
        if self.pool_currents:
            currents = pool(currents, self.pool, self.pool_kind)
        if self.readout != "spikes":
            traces[f"{self.name}.membranes"] = membranes(
                self.neuron, self.threshold, currents, steps
            )
            return traces[f"{self.name}.membranes"]
        spikes = traces[f"{self.name}.spikes"] = fire(self.neuron, self.threshold, currents, steps)
        if not self.pool_currents:
            spikes = pool(spikes, self.pool, self.pool_kind, spikes=True)
        traces[f"{self.name}.output"] = spikes
        return spikes
