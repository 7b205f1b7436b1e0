"""A spiking network in real numbers, whatever it was trained in."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from msgspec import Struct, structs

from pyrospike.common.arrays import Floats
from pyrospike.model.spiking.layer import NO_PADDING, FloatLayer
from pyrospike.model.spiking.links import FloatPool, Link

INPUT = "input_codes"  # by this name, which no layer can have, a node reads the network's input


class InputGrid(Struct, frozen=True, forbid_unknown_fields=True):
    """An input quantizer that was trained: to the nearest of `low` to `high` times `step`."""

    step: float
    low: int
    high: int

    def __post_init__(self) -> None:
        if not (self.step > 0 and self.low <= 0 < self.high):
            raise ValueError("an input quantizer needs a positive step, and codes from 0 or below")


@dataclass(frozen=True)
class FloatGraph:
    """Every BatchNorm, scale and average is folded into the layers' weights.

    Layers read earlier ones, directly or through `links`, and the last gives the result.
    """

    shape: tuple[int, int, int]  # of the input: rows, columns, channels
    input_steps: int  # 1, or `steps`
    steps: int
    layers: tuple[FloatLayer, ...]
    offset: float = 0.0  # is taken off the input first, so it is what the padding stands for
    links: tuple[Link, ...] = ()
    grid: InputGrid | None = None  # of the input less the offset

    def first_input(self, x: Floats) -> Floats:
        """[sample, row, column, step, channel] for features `x`."""
        x = x.reshape(len(x), *self.shape[:2], self.input_steps, -1)
        x = x - np.float32(self.offset) if self.offset else x
        if grid := self.grid:
            x = np.rint(x / grid.step).clip(grid.low, grid.high) * np.float32(grid.step)
        return x

    @property
    def pads_input(self) -> bool:
        """Whether the input, or a pool of it, is padded anywhere."""
        inputs, paddings = {INPUT}, []
        for node in self.nodes:
            if isinstance(node, FloatLayer):
                paddings += [each.padding for each in node.synapses if each.source in inputs]
            elif isinstance(node, FloatPool) and node.inputs[0] in inputs:
                inputs.add(node.name)
                paddings.append(node.pooling.padding)
        return any(each != NO_PADDING for each in paddings)

    @cached_property
    def nodes(self) -> list[FloatLayer | Link]:
        """Layers, each with its `source` named, and every link before the first that reads it."""
        waiting = {link.name: link for link in self.links}
        placed: dict[str, FloatLayer | Link] = {}

        def place(node: FloatLayer | Link) -> None:
            for name in inputs_of(node):
                if name in waiting:
                    place(waiting.pop(name))
                elif name != INPUT and name not in placed:
                    raise ValueError(f"{node.name}: reads {name!r:.40}, no earlier layer")
            if node.name in placed:
                raise ValueError(f"{node.name}: two layers or links have this name")
            placed[node.name] = node

        before = INPUT
        for layer in self.layers:
            place(structs.replace(layer, source=layer.source or before))
            before = layer.name
        return list(placed.values())


def inputs_of(node: FloatLayer | Link) -> tuple[str, ...]:
    if isinstance(node, FloatLayer):
        return tuple(each.source for each in node.synapses)
    return node.inputs
