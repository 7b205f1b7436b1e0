"""A NIR graph as a PyTorch module that does one step a call."""

from collections.abc import Callable
from functools import reduce
from pathlib import Path
from typing import Any

import msgspec
import nir
import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from pyrospike.common.errors import InputError
from pyrospike.model.imported.nir_neurons import (
    FIRING,
    NEURONS,
    NirNeurons,
    OpenChoiceError,
    array,
    with_defaults,
)
from pyrospike.model.imported.options import ImportOptions
from pyrospike.model.imported.sources import user_code
from pyrospike.model.imported.tracing.operations import UnsupportedError
from pyrospike.model.spiking.neurons import Reset

METADATA_KEY = "pyrospike"  # what an exported graph says about the choices that NIR leaves open
_AXES = {
    nir.Affine: 1,
    nir.Linear: 1,
    nir.Conv1d: 2,
    nir.Conv2d: 3,
    nir.SumPool2d: 3,
    nir.AvgPool2d: 3,
}
_STATELESS = *_AXES, nir.Scale, nir.Flatten
_ENDS = nir.Input, nir.Output


def read_graph(path: Path) -> Any:
    if not path.is_file():
        raise InputError("no such file. Give a NIR file, or `file.py:Class`.")
    with user_code("not a NIR graph", "Write one with nir.write, or give `file.py:Class`."):
        return nir.read(path, type_check=False)  # running the graph checks it


def _sizes(values: Any) -> Any:
    return (
        values if isinstance(values, str) else tuple(np.ravel(array(values)).astype(int).tolist())
    )


class NirNetwork:
    """The nodes that lead to the output, with those of inner graphs in their place."""

    def __init__(self, graph: Any) -> None:
        self._metadata = graph.metadata
        self._all: dict[str, Any] = {}
        self._edges: list[tuple[str, str]] = []
        self.input, self.output = self._unpack(graph, "")
        self.nodes: dict[str, Any] = {}  # each after its sources, but for those in a loop
        self.sources: dict[str, list[str]] = {}
        self.loops: set[str] = set()  # neurons whose spikes come back to them
        self._place(self.output, [])

    def _unpack(self, graph: Any, prefix: str) -> tuple[str, str]:
        inputs, outputs = ([k for k, v in graph.nodes.items() if isinstance(v, e)] for e in _ENDS)
        if len(inputs) != 1 or len(outputs) != 1:
            raise UnsupportedError(f"{prefix or 'the graph'} needs one Input and one Output node.")
        ends = {}
        for name, node in graph.nodes.items():
            if isinstance(node, nir.NIRGraph):
                ends[name] = self._unpack(node, f"{prefix}{name}.")
            else:
                self._all[prefix + name] = node
        for start, end in graph.edges:
            start = ends[start][1] if start in ends else prefix + start
            self._edges.append((start, ends[end][0] if end in ends else prefix + end))
        return prefix + inputs[0], prefix + outputs[0]

    def _place(self, name: str, waiting: list[str]) -> None:
        """`waiting` are the nodes between this one and the output."""
        if name in self.nodes:
            return
        if name not in self._all:
            raise UnsupportedError(
                f"an edge starts at {name!r}, which is no node. Export it again."
            )
        node = self._all[name]
        if name in waiting:
            loop = waiting[waiting.index(name) :]
            neurons = [each for each in loop if isinstance(self._all[each], NEURONS)]
            if len(neurons) != 1:
                raise UnsupportedError(
                    f"{name}: its loop has {len(neurons)} layers of neurons. A core has feedback "
                    "only from a layer of neurons to itself."
                )
            self.loops.update(neurons)
            return
        if not isinstance(node, _STATELESS + NEURONS + _ENDS):
            usual = ", ".join(kind.__name__ for kind in _STATELESS + NEURONS)
            raise UnsupportedError(f"{self.title(name)}: this node is not supported. Use {usual}.")
        self.sources[name] = list(dict.fromkeys(a for a, b in self._edges if b == name))
        if not self.sources[name] and name != self.input:
            raise UnsupportedError(f"{self.title(name)}: no edge leads to it. Export it again.")
        for source in self.sources[name]:
            self._place(source, [*waiting, name])
        self.nodes[name] = node

    def title(self, name: str) -> str:
        return f"{name} ({type(self._all[name]).__name__})"

    def largest_weight(self, name: str) -> float:
        """By which a spike, or the input, reaches this node."""
        found = [0.0]
        for source in self.sources[name]:
            node = self.nodes[source]
            own = np.abs(array(getattr(node, "weight", getattr(node, "scale", 1)))).max()
            is_origin = isinstance(node, NEURONS) or source == self.input
            found.append(1 if is_origin else float(own) * self.largest_weight(source))
        return max(found)

    def completed(self, options: ImportOptions) -> ImportOptions:
        """The options with what the graph states filled in."""
        with user_code("its Input or metadata is damaged", "Export it again."):
            shape = _sizes(self._all[self.input].input_type["input"])
            # Some exporters leave in the axes of their example's samples and steps.
            readers = (self._all.get(end) for start, end in self._edges if start == self.input)
            shape = shape[-max(_AXES.get(type(each), len(shape)) for each in readers) :]
            stated = msgspec.json.decode(self._metadata.get(METADATA_KEY, "{}"))
            if stated:
                stated = {"integrate": "step", "exporter": "nir"} | stated  # as early exports mean
            given = {k: v for k, v in msgspec.structs.asdict(options).items() if v is not None}
            return msgspec.convert({"input_shape": shape} | stated | given, ImportOptions)


class NirNode(nn.Module):
    """A node without state. NIR's shapes have no batch axis; here the first is one."""

    def __init__(self, title: str, node: Any) -> None:
        super().__init__()
        self.title, self.kind = title, type(node)
        self.constants = {
            name: torch.tensor(array(getattr(node, name)), dtype=torch.float32)
            for name in ("weight", "bias", "scale")
            if getattr(node, name, None) is not None
        }
        names = "kernel_size", "stride", "padding", "dilation", "groups", "start_dim", "end_dim"
        self.sizes = {name: _sizes(getattr(node, name)) for name in names if hasattr(node, name)}

    def forward(self, x: Tensor) -> Tensor:
        kind, constants, sizes = self.kind, self.constants, self.sizes
        if kind in _ENDS:
            return x
        if kind is nir.Scale:
            return x * constants["scale"]
        if kind is nir.Flatten:
            return x.flatten(*(at + 1 if at >= 0 else at for (at,) in sizes.values()))
        if kind in (nir.Affine, nir.Linear):
            return functional.linear(x, constants["weight"], constants.get("bias"))
        if kind in (nir.SumPool2d, nir.AvgPool2d):
            divisor = 1 if kind is nir.SumPool2d else None
            return functional.avg_pool2d(x, **sizes, divisor_override=divisor)
        convolve: Callable[..., Tensor] = (
            functional.conv1d if kind is nir.Conv1d else functional.conv2d
        )
        return convolve(x, **constants, **sizes | {"groups": sizes["groups"][0]})


class NirModule(nn.Module):
    """Edges that meet are added, and a loop takes its neurons' spikes of the step before.

    Returns the graph's output. If that is a layer's spikes, and the options point to its membranes,
    those follow.
    """

    def __init__(self, graph: NirNetwork, options: ImportOptions) -> None:
        super().__init__()
        self.title, self._sources, self._output = "the graph", graph.sources, graph.output
        options = with_defaults(options)
        resets = _resets(graph, options)
        self._parts: dict[str, nn.Module] = {}
        for name, node in graph.nodes.items():
            title = graph.title(name)
            if isinstance(node, NEURONS):
                context = (
                    resets.get(name, "none"),
                    graph.largest_weight(name),
                    name in graph.loops,
                )
                self._parts[name] = NirNeurons(title, node, options, *context)
            else:
                self._parts[name] = NirNode(title, node)
        self._shows_membranes = options.readout not in (None, "spikes") or "none" in resets.values()
        self.parts = nn.ModuleList(self._parts.values())
        self._given: dict[str, Tensor] = {}  # what each layer of neurons gave last

    def forward(self, x: Tensor) -> tuple[Tensor, ...]:
        begun: list[str] = []
        output = self._value(self._output, x, begun)
        last = self._parts[begun[0]] if begun and self._shows_membranes else None
        if isinstance(last, NirNeurons) and last.resets and output is self._given[begun[0]]:
            return output, last.mem
        return (output,)

    def _value(self, name: str, x: Tensor, begun: list[str]) -> Tensor:
        """Neurons that have `begun` this step, but not finished it, are met again in a loop."""
        part = self._parts[name]
        if isinstance(part, NirNeurons):
            if name in begun:
                return self._given.get(name, torch.zeros(len(x), *part.shape))
            begun.append(name)
        inputs = [self._value(each, x, begun) for each in self._sources[name]] or [x]
        result: Tensor = part(reduce(torch.add, inputs))
        if isinstance(part, NirNeurons):
            result = self._given[name] = result[0 if part.spiking else 1]
        return result


def _resets(graph: NirNetwork, options: ImportOptions) -> dict[str, Reset]:
    firing = [name for name, node in graph.nodes.items() if isinstance(node, FIRING)]
    given = (options.reset,) if isinstance(options.reset, str) else options.reset or ()
    if firing and not given:
        raise OpenChoiceError(
            f"{graph.title(firing[0])}: NIR leaves open what a spike does to the membrane. Give "
            "--exporter for a library's default, or --reset zero or subtract."
        )
    if firing and len(given) not in (1, len(firing)):
        raise InputError(f"--reset: give one, or one each for {', '.join(firing)}.")
    return dict(zip(firing, given * len(firing), strict=False))
