"""The integer graph so far, which can already be run."""

from collections.abc import Sequence

import numpy as np
from msgspec import structs

from pyrospike.common.arrays import Floats
from pyrospike.graph.inputs import InputFormat
from pyrospike.graph.network import INPUT, Layer
from pyrospike.graph.node import Edge, Record, Runner, Values, Vertex


class GrowingGraph:
    """Its `INPUT` is what the first layer takes: the codes, or the spikes of a Poisson encoder."""

    def __init__(self, form: InputFormat, steps: int) -> None:
        self.form, self.steps = form, steps
        first = Edge("spikes", form.shape, steps, 0, 1) if form.poisson else form.edge
        self.edges = {INPUT: first}
        self._nodes: list[tuple[Layer, Runner]] = []

    def add(self, node: Layer) -> str:
        """Returns its name. Raises ValueError if it does not fit the `inputs` that it names."""
        if node.name in self.edges:
            raise ValueError(f"two nodes are named {node.name}")
        sources = [self.edges[name] for name in node.inputs]
        self.edges[node.name] = output = node.output_edge(sources, self.steps)
        vertex = Vertex(node, node.inputs, sources, output, output.shape, self.steps)
        self._nodes.append((node, node.runner(vertex)))
        return node.name

    def copy(self) -> "GrowingGraph":
        """To try nodes on."""
        other = GrowingGraph(self.form, self.steps)
        other.edges, other._nodes = dict(self.edges), list(self._nodes)
        return other

    def run(self, x: Floats, names: Sequence[str]) -> list[Values]:
        """What the nodes of these `names` give for the features `x`."""
        values: dict[str, Values] = {INPUT: self.form.applied(self.form.encode(x), self.steps)}
        for node, run_node in self._nodes:
            if values.keys() >= set(names):
                break
            sources = [values[name] for name in node.inputs]
            values[node.name] = run_node(sources, Record(np.zeros(len(x), np.int64)))
        return [values[name] for name in names]

    def layers(self, first: str) -> tuple[Layer, ...]:
        """For a `Network`, in which `first` is the name of the input. A chain names no inputs."""
        layers, before = [], first
        for node, _ in self._nodes:
            inputs = tuple(first if name == INPUT else name for name in node.inputs)
            layers.append(structs.replace(node, inputs=() if inputs == (before,) else inputs))
            before = node.name
        return tuple(layers)
