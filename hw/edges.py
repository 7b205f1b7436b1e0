"""The streams between stages, as the graph has them."""

from collections import Counter
from collections.abc import Sequence

from amaranth.hdl import Module, ResetInserter, Value
from amaranth.lib import stream, wiring

from pyrospike.graph.network import INPUT
from pyrospike.graph.node import Vertex
from pyrospike.hw.blocks.fork import Fork
from pyrospike.hw.stage import input_port


def connect_stages(
    m: Module,
    vertices: Sequence[Vertex],
    stages: Sequence[wiring.PureInterface],
    source: stream.Interface,
    reset: Value,
) -> stream.Interface:
    """Returns the last stage's output. A stream that several read is forked, under `reset`."""
    readers = Counter(name for vertex in vertices for name in vertex.inputs)

    def copies(name: str, beats: stream.Interface) -> list[stream.Interface]:
        if readers[name] <= 1:
            return [beats]
        fork = Fork(beats.p.shape(), readers[name])
        m.submodules[f"fork_{name}"] = ResetInserter(reset)(fork)
        wiring.connect(m, beats, fork.i)
        return fork.outputs

    edges = {INPUT: copies(INPUT, source)}
    for vertex, ports in zip(vertices, stages, strict=True):
        for at, name in enumerate(vertex.inputs):
            wiring.connect(m, edges[name].pop(0), getattr(ports, input_port(at)))
        edges[vertex.name] = copies(vertex.name, ports.o)
    return edges[vertex.name][0]
