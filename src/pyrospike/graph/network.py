"""The integer network, which the integer model, the hardware and the firmware share."""

import re
from functools import cached_property
from math import prod

from msgspec import Struct

from pyrospike.common.arrays import Ints, Traces
from pyrospike.graph.ccnn.layer import CcnnLayer
from pyrospike.graph.decision import NO_ALARM
from pyrospike.graph.inputs import POISSON_ENCODER, InputFormat, PoissonNode
from pyrospike.graph.node import Edge, Node, Runner, Shape, Vertex
from pyrospike.graph.read_out import READ_OUT, ReadOutNode
from pyrospike.graph.spiking.general import NeuronsNode
from pyrospike.graph.spiking.join import JoinNode
from pyrospike.graph.spiking.layer import SpikingLayer
from pyrospike.graph.spiking.pooling import PoolNode
from pyrospike.model.spiking.graph import INPUT as INPUT

# Every type of node that a model file can hold.
Layer = SpikingLayer | NeuronsNode | JoinNode | PoolNode | CcnnLayer
MAX_CLASSES = 1 << 14
MAX_MAP_VALUES = 1 << 25  # in the input or any layer, over all steps


class _Ending(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True, kw_only=True):
    """These mean what they do in the float model's `Outputs`."""

    each_step: bool = False
    members: tuple[int, ...] = ()


class Network(_Ending, frozen=True, dict=True):
    """A graph of named nodes. Each reads earlier ones, and the last gives the class scores."""

    input: InputFormat
    steps: int
    layers: tuple[Layer, ...]
    classes: int  # or other outputs
    alarm: int  # index of the class that wins ties and stands in every faulty result, or NO_ALARM

    def __post_init__(self) -> None:
        if self.steps < 1:
            raise ValueError(f"steps must be at least 1, not {self.steps}")
        if self.input.steps not in (1, self.steps):
            raise ValueError(f"the input has {self.input.steps} steps, not 1 or {self.steps}")
        if not 1 <= self.classes <= MAX_CLASSES:
            raise ValueError(f"needs 1 to {MAX_CLASSES:,} outputs, not {self.classes:,}")
        if self.decides and not (self.classes >= 2 and 0 <= self.alarm < self.classes):
            raise ValueError("needs two or more classes, the alarm among them")
        if self.decides and self.each_step:
            raise ValueError("scores of each step have no one decision")
        # Layer names become Verilog and C identifiers.
        names = {layer.name for layer in self.layers}
        plain = all(re.fullmatch("[a-z][a-z0-9]{0,31}", name) for name in names)
        if not (plain and 1 <= len(self.layers) == len(names)):
            raise ValueError("needs distinct layer names, in lower-case letters and digits")
        scores = self.vertices[-1].output
        if (scores.kind, scores.shape) != ("scores", (1, 1, self.classes)):
            raise ValueError(
                f"the last layer gives {scores.shape}, not {self.classes} class scores"
            )
        if self.largest_map > MAX_MAP_VALUES:
            raise ValueError(f"a layer has more than {MAX_MAP_VALUES:,} values over all steps")

    @property
    def decides(self) -> bool:
        return self.alarm != NO_ALARM

    @property
    def score_count(self) -> int:
        """In one result."""
        return self.classes * (self.steps if self.each_step else 1)

    @property
    def nodes(self) -> list[Node]:
        """The layers, with the encoder and the read-out that the input and the last layer imply."""
        nodes: list[Node] = [*self.layers]
        if self.input.poisson:
            nodes.insert(0, PoissonNode(POISSON_ENCODER, self.input))
        last = nodes[-1]
        if isinstance(last, SpikingLayer | NeuronsNode | PoolNode):
            scoring = "spikes" if isinstance(last, PoolNode) else last.readout
            nodes.append(ReadOutNode(READ_OUT, scoring, self.members, self.each_step, self.decides))
        return nodes

    @cached_property
    def vertices(self) -> list[Vertex]:
        """Shapes and ranges are worked out forwards, and what is live backwards."""
        nodes, before = self.nodes, INPUT
        inputs: dict[str, tuple[str, ...]] = {}
        edges: dict[str, Edge] = {INPUT: self.input.edge}
        for node in nodes:
            inputs[node.name] = node.inputs or (before,)
            if unknown := set(inputs[node.name]) - edges.keys():
                raise ValueError(f"{node.name}: reads {min(unknown)!r:.40}, no earlier node")
            sources = [edges[name] for name in inputs[node.name]]
            edges[node.name] = node.output_edge(sources, self.steps)
            before = node.name

        vertices: list[Vertex] = []
        for node in reversed(nodes):
            output = edges[node.name]
            live = _live(node.name, output.shape, vertices) if vertices else output.shape
            sources = [edges[name] for name in inputs[node.name]]
            vertices.insert(0, Vertex(node, inputs[node.name], sources, output, live, self.steps))
        return vertices

    def runner(self, vertex: Vertex) -> Runner:
        return vertex.node.runner(vertex)

    @property
    def whole(self) -> "Network":
        """The network that takes whole samples. That of a streaming core takes hops of them."""
        return self

    @property
    def streaming(self) -> bool:
        return self.whole is not self

    @property
    def keeps_state(self) -> bool:
        """Whether a result depends on every packet since the reset."""
        return False

    @property
    def hops_to_fill(self) -> int:
        """How many packets in a row reach a result."""
        return 1

    def packets_of(self, codes: Ints) -> Ints:
        """The codes of `hops_to_fill` packets for each whole sample. The last gives its result."""
        return codes

    def traces_of_samples(self, traces: Traces) -> Traces:
        """From the traces of those packets."""
        return traces

    @property
    def largest_map(self) -> int:
        """The most values that one sample has on any edge, over all steps."""
        shapes = self.input.shape, *(vertex.output.shape for vertex in self.vertices)
        return max(map(prod, shapes)) * self.steps

    @property
    def spiking(self) -> list[tuple[SpikingLayer, Vertex]]:
        """The spiking layers, for what concerns neurons and their weights alone."""
        return [(each.node, each) for each in self.vertices if isinstance(each.node, SpikingLayer)]

    @property
    def weights(self) -> dict[str, Ints]:
        """By node: those of the spiking layers, and of all-to-all feedback."""
        found = {}
        for node in self.layers:
            if isinstance(node, SpikingLayer):
                found[node.name] = node.weights
            elif isinstance(node, NeuronsNode) and node.feedback is not None and node.is_all_to_all:
                found[node.name] = node.feedback
        return found

    @property
    def equals_snntorch(self) -> bool:
        """Whether snnTorch in float64 is exact on these integers, so that it must match."""
        return all(vertex.node.equals_snntorch(vertex) for vertex in self.vertices)


def _live(name: str, shape: Shape, later: list[Vertex]) -> Shape:
    """The top left part of a node's output that the `later` vertices need."""
    needs = [each.node.needed(shape, each.live) for each in later if name in each.inputs]
    if not needs:
        raise ValueError(f"{name}: no later node reads it")
    rows, columns, channels = map(max, zip(*needs, strict=True))
    return rows, columns, channels
