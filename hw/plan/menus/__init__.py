"""The ways to build each type of node: a module named after its tag, with a function `menu`."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from importlib import import_module
from typing import Any, Protocol

from pyrospike.boards.device import Device
from pyrospike.boards.resources import Resources
from pyrospike.common.arrays import Ints
from pyrospike.graph.network import INPUT, Network
from pyrospike.graph.node import Vertex
from pyrospike.hw.blocks.storage import Storage
from pyrospike.hw.layout import Layout, input_layout
from pyrospike.hw.stage import Stage

ONE_WAY = (None,)  # the choices of a node that has none


class NodeDesign(Protocol):
    """One way to build a node, for given layouts of its sources."""

    @property
    def result(self) -> Layout: ...

    @property
    def busy_cycles(self) -> int:
        """For one sample."""

    @property
    def rows(self) -> int:
        """Into how many pieces those cycles fall. No other node's work hides the last."""

    @property
    def cost(self) -> Resources: ...

    @property
    def datapath_cost(self) -> Resources:
        """The part of `cost` that does not depend on the sources' layouts."""

    def describe(self) -> str: ...

    @property
    def row_times(self) -> Callable[..., Ints]:
        """When each output row's last beat leaves, from when those of each source came."""

    def build(self) -> Stage: ...


@dataclass(frozen=True, kw_only=True)
class PlainDesign:
    """A `NodeDesign` whose figures need no working out."""

    result: Layout
    busy_cycles: int
    cost: Resources
    description: str
    row_times: Callable[[Ints], Ints]
    build: Callable[[], Stage]
    rows: int = 1

    @property
    def datapath_cost(self) -> Resources:
        return self.cost

    def describe(self) -> str:
        return self.description


@dataclass(frozen=True, kw_only=True, eq=False)
class Menu:
    vertex: Vertex
    sources: Sequence[Layout]  # true for the network's input; otherwise any layout of theirs
    result: Layout  # any layout of its output
    design: Callable[[Any, Sequence[Layout], Storage], NodeDesign]  # for a choice
    choices: Callable[[Resources, Device], Sequence[Any]] = lambda budget, device: ONE_WAY
    takes_wide_beats: bool = False  # as the first stage, it gains from several words at once


def menus_of(network: Network, *, loadable: bool = False) -> list[Menu]:
    layouts, menus = {INPUT: input_layout(network.input)}, list[Menu]()
    for vertex in network.vertices:
        module = import_module(f"{__name__}.{vertex.node.tag}")
        menus.append(module.menu(vertex, [layouts[name] for name in vertex.inputs], loadable))
        layouts[vertex.name] = menus[-1].result
    return menus


def sources_of(vertex: Vertex, bus: Layout, designs: dict[str, NodeDesign]) -> tuple[Layout, ...]:
    """The layouts that a node gets from the designs before it."""
    return tuple(bus if name == INPUT else designs[name].result for name in vertex.inputs)
