"""Neurons of every kind as a node of their own, for those that a spiking layer cannot hold."""

from collections.abc import Callable, Sequence
from math import ceil
from typing import NamedTuple

import numpy as np
from msgspec import Struct

from pyrospike.common.arrays import Ints
from pyrospike.graph.node import Edge, Node, Record, Runner, Shape, Values, Vertex
from pyrospike.graph.spiking.layer import MAX_CONSTANT, MAX_WEIGHT_BITS, SpikingLayer, signed_bits
from pyrospike.graph.spiking.neuron import Decay, Neuron
from pyrospike.model.spiking.layer import Padding, Pair, Readout
from pyrospike.model.spiking.neurons import VOLTAGES

MOST_SPIKES = (1 << 16) - 1
MAX_SHIFT = 24


class Adaptation(Struct, frozen=True, forbid_unknown_fields=True):
    """As `FloatAdaptation`. The decay is over 2**leak_shift, and rounds to nearest."""

    decay: Ints
    rise: Ints
    subtracted: bool = False
    as_raised: bool = False
    compared_anew: bool = False


class Reach(NamedTuple):
    """Limits on the size of each value in a neuron."""

    current: int
    drive: int  # the current after any synapse
    raised: int
    membrane: int


class NeuronState(Struct):
    """All that passes from one step to the next, each [sample, row, column, channel]."""

    membrane: Ints
    synapse: Ints
    raised: Ints  # by how much the threshold was
    spikes: Ints
    owes: Ints  # whether a threshold is to be taken off in the next step


class NeuronsNode(Node, frozen=True, tag="neurons"):
    """A neuron for each value of its source, which it takes as a current, times 2**shift.

    Arrays have one value a channel. They mean what those of `FloatNeurons` do, in the membrane's
    own units, so `neuron` has no fraction bits.
    """

    threshold: Ints
    neuron: Neuron = Neuron()
    shift: int = 0
    feedback: Ints | None = None
    feedback_gain: Ints | None = None  # what a unit of all-to-all weights is worth; by default, 1
    levels: Ints | None = None
    drift: Ints | None = None
    start: Ints | None = None
    reset_to: Ints | None = None
    floor: Ints | None = None
    adaptation: Adaptation | None = None
    most_spikes: int = 1
    readout: Readout = "spikes"

    def __post_init__(self) -> None:
        self._check_arrays()
        neuron, adaptation = self.neuron, self.adaptation
        if neuron.fraction or not 0 <= self.shift <= MAX_SHIFT:
            raise ValueError(f"{self.name}: needs no fraction bits, and a shift up to {MAX_SHIFT}")
        if self.threshold.min() < 1 or self.gains.min() < 0:
            raise ValueError(f"{self.name}: thresholds must be positive, and no gain negative")
        if adaptation and (adaptation.decay != adaptation.decay.clip(0, neuron.no_decay)).any():
            raise ValueError(f"{self.name}: a decay must be 0 to 1")
        if not 1 <= self.most_spikes <= MOST_SPIKES:
            raise ValueError(f"{self.name}: may fire 1 to {MOST_SPIKES:,} spikes in a step")
        if self.most_spikes > 1 and (adaptation or neuron.reset == "subtract"):
            raise ValueError(f"{self.name}: several spikes need a fixed threshold, taken off now")
        if self.is_all_to_all and self.feedback_bits > MAX_WEIGHT_BITS:
            raise ValueError(f"{self.name}: weights are wider than {MAX_WEIGHT_BITS} bits")

    def _check_arrays(self) -> None:
        channels, each = self.threshold.shape, [self.threshold, self.gains, *self.voltages.values()]
        if self.adaptation:
            each += [self.adaptation.decay, self.adaptation.rise]
        shapes = {array.shape for array in each} | set(self.neuron.shapes)
        if self.threshold.ndim != 1 or shapes != {channels} or not self.threshold.size:
            raise ValueError(f"{self.name}: needs each constant once a channel")
        if self.feedback is not None:
            if self.feedback.shape not in (channels, channels * 2):
                raise ValueError(f"{self.name}: its feedback does not fit its neurons")
            each.append(self.feedback)
        if self.levels is not None:
            if self.levels.ndim != 1 or len(self.levels) < 2 or (np.diff(self.levels) < 0).any():
                raise ValueError(f"{self.name}: needs two or more rising levels")
            each.append(self.levels)
        if any(array.dtype != np.int64 or _size(array) >= MAX_CONSTANT for array in each):
            raise ValueError(f"{self.name}: its constants must be int64, and within 2**40")

    @property
    def voltages(self) -> dict[str, Ints]:
        given = {name: getattr(self, name) for name in VOLTAGES}
        return {name: values for name, values in given.items() if values is not None}

    @property
    def gains(self) -> Ints:
        return np.ones_like(self.threshold) if self.feedback_gain is None else self.feedback_gain

    @property
    def is_all_to_all(self) -> bool:
        return self.feedback is not None and self.feedback.ndim == 2

    @property
    def feedback_bits(self) -> int:
        assert self.feedback is not None
        return signed_bits(self.feedback)

    @property
    def drops_input(self) -> bool:
        """As `FloatNeurons.drops_input`."""
        zeroes_late = self.neuron.reset == "zero" and self.neuron.reset_delay
        return self.neuron.drops_input or (zeroes_late and self.feedback is not None)

    def memory(self, decay: Decay | Ints, steps: int) -> int:
        """How many steps' worth can add up in a state."""
        lost = self.neuron.no_decay - int(np.max(decay))
        return min(steps, ceil(self.neuron.no_decay / lost)) if lost else steps

    def reach(self, source: Edge) -> Reach:
        def largest(state: str, decay: Decay | Ints, each_step: int, start: int) -> int:
            return start + each_step * self.memory(decay, source.steps)

        return self.reach_by(source, largest)

    def reach_by(
        self, source: Edge, largest: Callable[[str, Decay | Ints, int, int], int]
    ) -> Reach:
        """Each step may add its worst to every state, and a unit by rounding."""
        neuron, voltages = self.neuron, self.voltages
        current = max(-source.low, source.high) << self.shift
        if self.feedback is not None:
            sums = np.abs(self.feedback).reshape(len(self.threshold), -1).sum(axis=1)
            fed = zip(sums.tolist(), self.gains.tolist(), strict=True)
            current += max(total * gain for total, gain in fed) * self.most_spikes
        drive, raised = current, 0
        if neuron.synapse is not None and self.levels is None:
            drive = largest("synapse", neuron.synapse, current + 1, 0)
        elif neuron.synapse is not None:
            drive = current + _size(self.levels)
        if self.adaptation:
            raised = largest("raised", self.adaptation.decay, _size(self.adaptation.rise) + 1, 0)
        price = _size(self.threshold) + raised
        each_step = drive + _size(voltages.pop("drift", None)) + price + 1
        given = max(map(_size, voltages.values()), default=0)
        if self.levels is None:
            return Reach(current, drive, raised, largest("membrane", neuron.leak, each_step, given))
        return Reach(current, drive, raised, given + _size(self.levels) + price + each_step)

    def output_edge(self, sources: Sequence[Edge], steps: int) -> Edge:
        if [(each.shape[2], each.steps) for each in sources] != [(len(self.threshold), steps)]:
            raise ValueError(f"{self.name}: takes one current for each neuron and step")
        (source,) = sources
        largest = self.reach(source).membrane
        if largest << self.neuron.leak_shift >= 1 << 62:
            raise ValueError(f"{self.name}: its membranes could overflow 64 bits")
        if self.readout != "spikes":
            return Edge("membranes", source.shape, steps, -largest, largest)
        return Edge("spikes", source.shape, steps, 0, self.most_spikes)

    def needed(self, source: Shape, live: Shape) -> Shape:
        return live

    def equals_snntorch(self, vertex: Vertex) -> bool:
        """A membrane that rounds its leak stays on the right side of whole numbers only."""
        neuron, whole = self.neuron, (0, self.neuron.no_decay)
        if self.adaptation and not np.isin(self.adaptation.decay, whole).all():
            return False
        shows_rounding = self.readout != "spikes" or self.levels is not None
        largest = self.reach(vertex.sources[0]).membrane
        return neuron.is_exact_in_floats(largest, self.threshold, vertex.steps, shows_rounding)

    def runner(self, vertex: Vertex) -> Runner:
        rows, columns, _ = vertex.live

        def run(sources: Sequence[Values], record: Record) -> Values:
            currents = sources[0][:, :rows, :columns].astype(np.int64) << self.shift
            stepper = Stepper(self)
            given = stepper.run(stepper.at_rest(currents[:, :, :, 0].shape), currents)
            return self.traced(given, record)

        return run

    def traced(self, given: Values, record: Record) -> Values:
        names = ("spikes", "output") if self.readout == "spikes" else ("membranes",)
        record.traces |= {f"{self.name}.{name}": given for name in names}
        return given


def currents_layer(
    name: str, weights: Ints, bias: Ints, stride: Pair, padding: Padding
) -> SpikingLayer:
    """Weights alone: a layer whose membranes neither remember nor reset are its currents."""
    passing, unused = Neuron(0, 0, reset="none"), np.ones_like(bias)
    return SpikingLayer(
        name,
        weights,
        bias,
        unused,
        passing,
        stride=stride,
        padding=padding,
        readout="last membrane",
    )


def _size(values: Ints | None) -> int:
    return 0 if values is None else max(int(values.max()), -int(values.min()))


class Stepper:
    """The integer arithmetic of a `NeuronsNode`."""

    def __init__(self, node: NeuronsNode) -> None:
        self._node, self._neuron = node, node.neuron
        self._leak, self._alpha = np.array(node.neuron.leak), np.array(node.neuron.synapse)
        self._drift, self._reset_to = (node.voltages.get(each, 0) for each in ("drift", "reset_to"))
        if node.feedback is not None:
            self._feedback = node.feedback.T.astype(float)  # BLAS is exact on these sums

    def at_rest(self, shape: tuple[int, ...]) -> NeuronState:
        zeros = np.zeros(shape, np.int64)
        return NeuronState(zeros + self._node.voltages.get("start", 0), zeros, zeros, zeros, zeros)

    def run(self, state: NeuronState, currents: Ints) -> Values:
        """Spikes or membranes [sample, row, column, step, channel]. It moves `state` on."""
        gives_spikes = self._node.readout == "spikes"
        counts = np.min_scalar_type(self._node.most_spikes)
        given = np.empty(currents.shape, counts if gives_spikes else np.int64)
        for step in range(currents.shape[3]):
            self._step(state, currents[:, :, :, step])
            given[:, :, :, step] = state.spikes if gives_spikes else state.membrane
        return given

    def _step(self, state: NeuronState, current: Ints) -> None:
        node, neuron = self._node, self._neuron
        if node.feedback is not None and node.is_all_to_all:
            current = current + (state.spikes @ self._feedback).astype(np.int64) * node.gains
        elif node.feedback is not None:
            current = current + state.spikes * node.feedback * node.gains
        if neuron.synapse is not None:
            current = self._decayed(state.synapse, self._alpha) + current
            state.synapse = self._snapped(current)
        owed = state.owes * self._price(state)
        if node.adaptation:
            kept = self._decayed(state.raised, node.adaptation.decay)
            state.raised = kept + node.adaptation.rise * state.spikes
            if node.adaptation.compared_anew:
                state.spikes = self._count(state)
                state.owes = state.spikes if neuron.reset == "subtract" else state.owes
            if node.adaptation.as_raised:
                owed = state.owes * self._price(state)
        state.membrane = self._snapped(self._charged(state, current - owed))
        state.spikes = self._count(state)
        self._reset(state, owed)
        if node.floor is not None:
            state.membrane = np.maximum(state.membrane, node.floor)

    def _decayed(self, values: Ints, decay: Ints) -> Ints:
        return values * decay + self._neuron.synapse_rounding >> self._neuron.leak_shift

    def _snapped(self, values: Ints) -> Ints:
        levels = self._node.levels
        if levels is None:
            return values
        borders = (levels[:-1] + levels[1:]) // 2
        return levels.take(np.searchsorted(borders, values))

    def _price(self, state: NeuronState) -> Ints:
        node = self._node
        is_raised = node.adaptation and node.adaptation.subtracted
        return node.threshold + state.raised if is_raised else node.threshold

    def _charged(self, state: NeuronState, current: Ints) -> Ints:
        neuron, membrane = self._neuron, state.membrane
        if neuron.reset == "zero" and neuron.reset_delay:
            membrane = np.where(state.spikes, self._reset_to, membrane)
        leaked = membrane * self._leak + neuron.rounding >> neuron.leak_shift
        charged: Ints = leaked + current + self._drift
        if self._node.drops_input:
            return np.where(state.spikes, self._reset_to, charged)
        return charged

    def _count(self, state: NeuronState) -> Ints:
        node = self._node
        membrane = state.membrane - 1 if self._neuron.fire == ">" else state.membrane
        if node.most_spikes == 1:
            return (membrane >= node.threshold + state.raised).astype(np.int64)
        return (membrane // node.threshold).clip(0, node.most_spikes)

    def _reset(self, state: NeuronState, owed: Ints) -> None:
        neuron = self._neuron
        if neuron.reset == "subtract now":
            state.membrane = state.membrane - state.spikes * self._price(state)
        elif neuron.subtracts_at_once:
            state.membrane = state.membrane + owed - state.spikes * self._price(state)
            state.owes = self._count(state)
        elif neuron.reset == "subtract":
            state.owes = state.spikes
        elif neuron.reset == "zero" and not neuron.reset_delay:
            state.membrane = np.where(state.spikes, self._reset_to, state.membrane)
