"""A sequence model that takes a step at a time, and keeps its neurons' state for any length.

The result for a step is the one that the model would give if the sequence ended there.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from msgspec import structs

from pyrospike.common.arrays import Ints, Traces
from pyrospike.graph import integer
from pyrospike.graph.decision import Flag, Results, silence_flags
from pyrospike.graph.hops import in_hops
from pyrospike.graph.inputs import WORD_BITS
from pyrospike.graph.network import Network
from pyrospike.graph.node import Edge, Node, Record, Runner, Values, Vertex
from pyrospike.graph.read_out import ReadOutNode
from pyrospike.graph.spiking.apart import as_general
from pyrospike.graph.spiking.endless import EndlessNeurons
from pyrospike.graph.spiking.general import NeuronsNode

HORIZON = 1 << 16  # steps of the worst input, for which a state without a bound has room
TOTAL_BITS = WORD_BITS


class TotalsNode(ReadOutNode, frozen=True, tag="totals"):
    """Adds each step's scores to those before. The totals saturate at `bits`, with the sign."""

    bits: int = TOTAL_BITS

    def output_edge(self, sources: Sequence[Edge], steps: int) -> Edge:
        limit = 1 << self.bits - 1
        return replace(super().output_edge(sources, steps), low=-limit, high=limit - 1)

    def runner(self, vertex: Vertex) -> Runner:
        low, high = vertex.output.low, vertex.output.high

        def run(sources: Sequence[Values], record: Record) -> Values:
            totals, _ = self.read(sources[0][:, 0, 0])
            before = record.state.kept.get(self.name, np.zeros(1, np.int64))
            for at, scores in enumerate(totals):
                exact = before + scores
                totals[at] = before = exact.clip(low, high)
                if (before != exact).any():
                    record.flags[at] |= Flag.SATURATED
            record.state.kept[self.name] = before
            if self.decides and self.scoring == "spikes":
                record.flags |= silence_flags(totals)
            return totals.reshape(len(totals), 1, 1, 1, -1)

        return run


class StepNetwork(Network, frozen=True, dict=True):
    """Its sample is a step of `model`'s input. After a saturation, every result is flagged."""

    model: Network
    total_bits: int

    @property
    def whole(self) -> Network:
        return self.model

    @property
    def keeps_state(self) -> bool:
        return True

    @property
    def nodes(self) -> list[Node]:
        *layers, last = super().nodes
        assert isinstance(last, ReadOutNode)
        if self.model.each_step or last.scoring == "last membrane":
            return [*layers, last]
        return [*layers, TotalsNode(**structs.asdict(last), bits=self.total_bits)]

    def runner(self, vertex: Vertex) -> Runner:
        run_node = vertex.node.runner(vertex)

        def run_last(sources: Sequence[Values], record: Record) -> Values:
            scores = run_node(sources, record)
            so_far = np.bitwise_or.accumulate(record.flags & Flag.SATURATED)
            record.flags |= so_far | record.state.lasting_flags
            record.state.lasting_flags |= int(so_far[-1])
            return scores

        return run_last if vertex is self.vertices[-1] else run_node

    def packets_of(self, codes: Ints) -> Ints:
        """The steps of each sample in turn. Only a reset between two makes the second its own."""
        return np.moveaxis(codes, 3, 1).reshape(-1, *self.input.sample_shape)

    def traces_of_samples(self, traces: Traces) -> Traces:
        """From those of one sample's steps, the spikes and membranes of `model`'s own neurons."""
        names = (f"{each.name}.{kind}" for each in self.model.layers for kind in _OF_NEURONS)
        return {name: traces[name].swapaxes(0, 3) for name in names if name in traces}

    def result_of_sample(self, steps: Results) -> Results:
        """From the results of one sample's steps."""
        scores = steps.scores.reshape(1, -1) if self.model.each_step else steps.scores[-1:]
        return Results(scores, steps.flags[-1:], steps.labels[-1:])


_OF_NEURONS = "spikes", "membranes"


def in_steps(network: Network) -> StepNetwork:
    horizon = max(HORIZON, network.steps)
    layers = tuple(
        EndlessNeurons(**structs.asdict(each), horizon=horizon)
        if isinstance(each, NeuronsNode)
        else each
        for each in as_general(network).layers
    )
    form, ending = structs.replace(network.input, steps=1), (network.classes, network.alarm)
    return StepNetwork(form, 1, layers, *ending, network, TOTAL_BITS, members=network.members)


def as_stream(network: Network) -> Network:
    """The network of a streaming core: in steps if its input is a sequence, or else in hops."""
    return in_steps(network) if network.input.steps > 1 else in_hops(network)


def run_samples(network: Network, codes: Ints) -> Results:
    """What a core of `network` gives for whole samples, each after a reset."""
    if not isinstance(network, StepNetwork):
        return integer.run(network.whole, codes)
    runs = (integer.run(network, network.packets_of(each[np.newaxis])) for each in codes)
    return Results.joined([network.result_of_sample(each) for each in runs])
