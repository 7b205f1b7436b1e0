"""Neurons that keep their state for ever. Each sample that they take is their next step."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from msgspec import structs

from pyrospike.common.arrays import Ints
from pyrospike.graph.decision import Flag
from pyrospike.graph.node import Edge, Record, Runner, Values, Vertex
from pyrospike.graph.spiking.general import NeuronsNode, NeuronState, Reach, Stepper
from pyrospike.graph.spiking.neuron import Decay

READ_OUT_LIMIT = 1 << 29  # leaves a membrane room for one more step in a result word
_WIDEST_BITS = 60  # of a state times its decay
_FOR_EVER = 1 << 62  # steps


class StateLimits(NamedTuple):
    """A state with a limit L is kept from -L to L - 1. One with a bound of its own has 0."""

    synapse: int = 0
    raised: int = 0
    membrane: int = 0


class EndlessNeurons(NeuronsNode, frozen=True, kw_only=True, tag="neurons"):
    """A state without a bound has room for the worst case of `horizon` steps. Beyond that it
    saturates as it is stored, and the step is flagged."""

    horizon: int

    def limits(self, source: Edge) -> StateLimits:
        return self._bounds(source)[0]

    def reach(self, source: Edge) -> Reach:
        return self._bounds(source)[1]

    def _bounds(self, source: Edge) -> tuple[StateLimits, Reach]:
        limits = {}

        def largest(state: str, decay: Decay | Ints, each_step: int, start: int) -> int:
            """Before it is clipped."""
            most = 1 << _WIDEST_BITS - self.neuron.leak_shift
            if state == "membrane" and self.readout != "spikes":
                most = READ_OUT_LIMIT
            if (bound := start + each_step * self.memory(decay, _FOR_EVER)) <= most:
                return bound
            wanted = min(bound, start + each_step * self.horizon)
            limits[state] = min(1 << wanted.bit_length(), most)
            return max(limits[state], start) + each_step

        reach = self.reach_by(source, largest)
        return StateLimits(**limits), reach

    def runner(self, vertex: Vertex) -> Runner:
        rows, columns, _ = vertex.live
        stepper, limits = Stepper(self), self.limits(vertex.sources[0])

        def run(sources: Sequence[Values], record: Record) -> Values:
            currents = sources[0][:, :rows, :columns].astype(np.int64) << self.shift
            state = stepper.at_rest(currents[:1, :, :, 0].shape)
            if self.name in record.state.kept:
                state = NeuronState(*record.state.kept[self.name])
            steps = []
            for at in range(len(currents)):
                steps.append(stepper.run(state, currents[at : at + 1]))
                if _clip(state, limits):
                    record.flags[at] |= Flag.SATURATED
            record.state.kept[self.name] = np.stack(structs.astuple(state))
            return self.traced(np.concatenate(steps), record)

        return run


def _clip(state: NeuronState, limits: StateLimits) -> bool:
    """Returns whether that changed it."""
    changed = False
    for name, limit in zip(limits._fields, limits, strict=True):
        values = getattr(state, name)
        if limit and (values.min() < -limit or values.max() >= limit):
            setattr(state, name, values.clip(-limit, limit - 1))
            changed = True
    return changed
