"""A network that slides its window down an endless stream of rows, a hop at a time.

A convolution that pads no rows gives the same row wherever a window starts. So the first layers
make only the rows that are new, from a few that they keep. The other layers, the head, run whole
for each hop, on a window of those rows.
"""

from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction
from functools import cached_property
from math import ceil, prod
from typing import NamedTuple

import numpy as np
from msgspec import structs

from pyrospike.common.arrays import Ints, Traces
from pyrospike.common.errors import InputError
from pyrospike.graph.decision import Flag
from pyrospike.graph.kept_rows import WindowNode, on_all_rows, on_each_window
from pyrospike.graph.network import INPUT, Network
from pyrospike.graph.node import Edge, Node, Record, Runner, Values, Vertex
from pyrospike.graph.spiking.general import NeuronsNode
from pyrospike.graph.spiking.join import JoinNode
from pyrospike.graph.spiking.layer import SpikingLayer
from pyrospike.graph.spiking.pooling import PoolNode

HOPS_A_WINDOW = 32  # roughly, unless the layers' strides allow only fewer
FEWEST_HOPS = 4  # a layer whose stride would allow fewer belongs to the head
WINDOW = "window_rows"  # a name that no layer can have


class _Slide(NamedTuple):
    kept: int  # rows of its source, from one hop to the next
    stride: int  # how many rows it takes for each that it gives


class HopNetwork(Network, frozen=True, dict=True):
    """Its sample is a hop of `model`'s input, and its result that of the window which ends there.

    The first `shared` vertices of `model` make each row once.
    """

    model: Network
    shared: int

    @property
    def whole(self) -> Network:
        return self.model

    @property
    def hop(self) -> int:
        return self.input.shape[0]

    @property
    def reach(self) -> int:
        """How many rows before a hop's end its window starts."""
        return self._lags[self.vertices[-1].name] + self.hop

    @property
    def hops_to_fill(self) -> int:
        return ceil(self.reach / self.hop)

    def with_hop(self, rows: int) -> Network:
        """`rows` is a multiple of the hop. Where windows would share little, it is `model`."""
        if 2 * rows > self.reach:
            return self.model
        form = structs.replace(self.input, shape=(rows, *self.input.shape[1:]))
        longer = structs.replace(self, input=form)
        return longer if longer.vertices[self.shared].kept > 0 else self.model

    @cached_property
    def vertices(self) -> list[Vertex]:
        vertices, rows = [], self.hop
        for vertex in self.model.vertices[: self.shared]:
            sources, (kept, stride) = [_with_rows(vertex.sources[0], rows)], _slide(vertex)
            rows //= stride
            output, live = _with_rows(vertex.output, rows), (rows, *vertex.live[1:])
            vertices.append(replace(vertex, sources=sources, output=output, live=live, kept=kept))
        return vertices + _head(self.model, self.shared, rows)

    @cached_property
    def _lags(self) -> dict[str, int]:
        """By vertex: how many rows of the input before a hop still reach its output."""
        lags, lag = {}, 0
        for vertex in self.vertices:
            lag += vertex.kept * self.hop // vertex.sources[0].shape[0]
            lags[vertex.name] = lag
        return lags

    def runner(self, vertex: Vertex) -> Runner:
        is_shared = vertex in self.vertices[: self.shared]
        if is_shared:
            run_node = on_all_rows(vertex)
        else:
            run_node = on_each_window(vertex) if vertex.kept else vertex.node.runner(vertex)
        hops_before = Fraction(self._lags[vertex.name], self.hop)
        if not is_shared:
            hops_before = Fraction(ceil(hops_before))

        def run(sources: Sequence[Values], record: Record) -> Values:
            output = run_node(sources, record)
            unfilled = hops_before - record.state.hops
            if unfilled <= 0:
                return output
            _mask_first(record.traces, vertex.name, unfilled)
            if vertex is self.vertices[-1]:
                output, first = output.copy(), slice(int(unfilled))
                output[first], record.flags[first] = 0, Flag.NOT_FILLED
            return output

        return run

    def packets_of(self, codes: Ints) -> Ints:
        """For each sample, the hops that fill a window with it."""
        samples = codes.reshape(-1, *self.model.input.sample_shape)[:, : self.reach]
        around = self.hops_to_fill * self.hop - self.reach, self.reach - samples.shape[1]
        others = [(0, 0)] * (samples.ndim - 2)
        padded = np.pad(samples, [(0, 0), around, *others], mode="edge")
        return padded.reshape(-1, *self.input.sample_shape)

    def traces_of_samples(self, traces: Traces) -> Traces:
        """The traces that `model` gives for the samples behind `packets_of`."""
        found = {}
        for whole in self.model.vertices:
            (vertex,) = (each for each in self.vertices if each.name == whole.name)
            for name in _names_of(traces, vertex.name):
                rows, shape = traces[name].shape[1], traces[name].shape[2:]
                stream = traces[name].reshape(-1, self.hops_to_fill * rows, *shape)
                in_window = (self.reach - self._lags[vertex.name]) * rows // self.hop
                live = whole.live[0] * rows // vertex.live[0]
                found[name] = stream[:, -in_window:][:, :live]
        return found


def in_hops(network: Network) -> Network:
    """The network of a streaming core."""
    rows, *others = network.input.shape
    if rows == 1 or network.input.steps > 1 or not network.spiking:
        raise InputError(
            "--stream needs a spiking network whose input is a sequence, or whose rows are time, "
            "as in sound. Leave it out."
        )
    shared = _count_shared(network)
    stride = prod(_slide(each).stride for each in network.vertices[:shared])
    new_rows = min(ceil(rows / HOPS_A_WINDOW / stride), _window_rows(network, shared) - 1)
    fields = structs.asdict(network)
    fields["input"] = structs.replace(network.input, shape=(new_rows * stride, *others))
    return HopNetwork(**fields, model=network, shared=shared)


def _count_shared(network: Network) -> int:
    stride = 1
    for at, vertex in enumerate(network.vertices):
        if not (_reads_alone(network, at) and _can_slide(vertex.node)) or vertex.live[0] == 1:
            break
        stride *= _slide(vertex).stride
        if stride * FEWEST_HOPS > network.input.shape[0]:
            break
    return at


def _head(network: Network, shared: int, new_rows: int) -> list[Vertex]:
    first, *later = network.vertices[shared:]
    window = _window_rows(network, shared)
    source, kept = _with_rows(first.sources[0], new_rows), window - new_rows
    if _keeps_own_window(network, shared):
        return [replace(first, sources=[source], kept=kept), *later]
    name, output = first.inputs[0], _with_rows(source, window)
    live = network.vertices[shared - 1].live if shared else network.input.shape
    vertices = [Vertex(WindowNode(WINDOW), (name,), [source], output, live, network.steps, kept)]
    for vertex in (first, *later):
        inputs = tuple(WINDOW if each == name else each for each in vertex.inputs)
        vertices.append(replace(vertex, inputs=inputs))
    return vertices


def _window_rows(network: Network, shared: int) -> int:
    if _keeps_own_window(network, shared):
        first = network.vertices[shared]
        return first.node.needed(first.sources[0].shape, first.live)[0]
    return network.vertices[shared - 1].live[0] if shared else network.input.shape[0]


def _keeps_own_window(network: Network, at: int) -> bool:
    """A linear layer does, in its row buffer."""
    layer, live = network.vertices[at].node, network.vertices[at].live
    if not (isinstance(layer, SpikingLayer) and _reads_alone(network, at) and _can_slide(layer)):
        return False
    return live[0] == layer.pool[0] == 1 < layer.kernel[0]


def _reads_alone(network: Network, at: int) -> bool:
    """Whether that vertex reads only the one before it, which no other reads."""
    source = network.vertices[at - 1].name if at else INPUT
    readers = [each for each in network.vertices if source in each.inputs]
    return readers == [network.vertices[at]] and len(readers[0].inputs) == 1


def _can_slide(node: Node) -> bool:
    """Whether a row of its output is the same wherever a window starts. A pool keeps no rows."""
    if isinstance(node, SpikingLayer):
        return node.padding[0] == (0, 0)
    if isinstance(node, PoolNode):
        pooling = node.pooling
        return pooling.padding[0] == (0, 0) and pooling.size[0] <= pooling.stride[0]
    return isinstance(node, NeuronsNode | JoinNode)


def _slide(vertex: Vertex) -> _Slide:
    node = vertex.node
    if isinstance(node, SpikingLayer):
        return _Slide(max(node.kernel[0] - node.stride[0], 0), node.stride[0] * node.pool[0])
    return _Slide(0, node.pooling.stride[0] if isinstance(node, PoolNode) else 1)


def _with_rows(edge: Edge, rows: int) -> Edge:
    return replace(edge, shape=(rows, *edge.shape[1:]))


def _names_of(traces: Traces, vertex: str) -> list[str]:
    return [name for name in traces if name.startswith(f"{vertex}.")]


def _mask_first(traces: Traces, vertex: str, hops: Fraction) -> None:
    """Until it has filled, a core works on whatever its memories held."""
    for name in _names_of(traces, vertex):
        mask = np.zeros(traces[name].shape, bool)
        mask.reshape(-1, *mask.shape[2:])[: ceil(hops * traces[name].shape[1])] = True
        traces[name] = np.ma.array(traces[name], mask=mask)
