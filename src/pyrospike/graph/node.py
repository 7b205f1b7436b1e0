"""What every type of node provides, and what a graph works out about the values between nodes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from msgspec import Struct
from numpy.typing import NDArray

from pyrospike.common.arrays import Ints, Traces

Shape = tuple[int, int, int]  # rows, columns, channels
Values = NDArray[Any]  # [sample, row, column, step, channel]


@dataclass(frozen=True)
class Edge:
    """The values that a node gives for one sample."""

    kind: Literal["codes", "spikes", "membranes", "scores"]
    shape: Shape
    steps: int  # with 1, the same values hold at every step
    low: int
    high: int

    @property
    def trace(self) -> str:
        """The name under which a node notes these values. Membranes include mere currents."""
        return "membranes" if self.kind == "membranes" else "output"


@dataclass
class StreamState:
    """What a stream carries from one run to the next. A new one stands for a reset or a gap."""

    hops: int = 0  # so far
    kept: dict[str, Values] = field(default_factory=dict)  # by each node for itself
    lasting_flags: int = 0  # that every later result carries


@dataclass
class Record:
    """What a run notes beside the values that pass along the edges."""

    flags: Ints  # [sample]: the `Flag` bits that any node has raised
    traces: Traces = field(default_factory=dict)
    state: StreamState = field(default_factory=StreamState)


Runner = Callable[[Sequence[Values], Record], Values]


class _Named(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    name: str  # apart from `inputs`, so that it alone may be given by position


class Node(_Named, frozen=True, kw_only=True):
    """A type of node is a subclass with a `tag`. Its hardware is in `hw/plan/menus/<tag>.py`."""

    inputs: tuple[str, ...] = ()  # the nodes that it reads; by default, the one before it

    @property
    def tag(self) -> str:
        return str(self.__struct_config__.tag)

    def output_edge(self, sources: Sequence[Edge], steps: int) -> Edge:
        """Raises ValueError for sources that it cannot take."""
        raise NotImplementedError

    def needed(self, source: Shape, live: Shape) -> Shape:
        """The top left part of a source that reaches the `live` part of the output."""
        return source

    def runner(self, vertex: "Vertex") -> Runner:
        """The integer model: from at least the needed part of each source to the live output."""
        raise NotImplementedError

    def equals_snntorch(self, vertex: "Vertex") -> bool:
        """Whether snnTorch in float64 gives exactly the same values."""
        return True


@dataclass(frozen=True, eq=False)
class Vertex:
    """A node in its place in a graph."""

    node: Node
    inputs: tuple[str, ...]
    sources: Sequence[Edge]
    output: Edge
    live: Shape  # the top left part of the output that reaches the scores
    steps: int  # of the whole network
    kept: int = 0  # in a stream: the rows of its source that it keeps from earlier hops

    @property
    def name(self) -> str:
        return self.node.name
