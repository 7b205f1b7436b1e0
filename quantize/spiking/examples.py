"""What weights are fitted to: windows [example, input] of their float and integer input."""

from collections.abc import Callable
from dataclasses import dataclass, field
from math import ceil, prod

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from tqdm import tqdm

from pyrospike.common.arrays import Floats
from pyrospike.graph.inputs import InputFormat
from pyrospike.model.spiking import engine
from pyrospike.model.spiking.graph import INPUT, FloatGraph
from pyrospike.model.spiking.layer import Branch, FloatLayer
from pyrospike.quantize.spiking.growing import GrowingGraph
from pyrospike.quantize.spiking.inputs import float_input

_SPAN = 32  # steps that are averaged into one example, so that the timing of spikes matters little
_EXAMPLES = 1 << 15  # windows that a layer is fitted to
_EXAMPLE_VALUES = 1 << 25  # in all those windows
_MOST_A_SAMPLE = 128  # so that the windows come from many samples

# From features to the output of every layer of a chain but the last, as the engine shapes them.
FloatRun = Callable[[Floats], list[Tensor]]


def feedback_of(layer: FloatLayer) -> Branch | None:
    """All-to-all feedback, as weights on the layer's own spikes."""
    weights = layer.neurons.feedback
    if weights is None or weights.ndim == 1:
        return None
    step = layer.neurons.feedback_step
    return Branch(_own_spikes(layer), weights[:, None, None], weight_step=step)


def _own_spikes(layer: FloatLayer) -> str:
    return f"{layer.name}.spikes"


@dataclass
class Windows:
    """Of one set of weights, from the same places in some `batches` of the features."""

    branch: Branch
    batches: list[int]
    kept: list[Tensor] = field(default_factory=list)

    @property
    def floats(self) -> Tensor:
        return torch.cat(self.kept)

    def of(self, batch: int, x: Tensor) -> Tensor:
        """Inputs that share a weight are added up."""
        branch = self.branch
        spans = [each.mean(0) for each in x.tensor_split(ceil(len(x) / _SPAN))]
        maps = engine.padded(branch, torch.cat(spans))
        windows = functional.unfold(maps, branch.weights.shape[1:3], stride=branch.stride)
        windows = windows.mT.flatten(0, 1)
        order = np.random.default_rng(batch).permutation(len(windows))
        windows = windows[torch.tensor(order[: ceil(_enough(branch) / len(self.batches))])]
        return windows.view(len(windows), maps.shape[1], branch.copies, -1).sum(2).flatten(1)


class Examples:
    """`windows` has, for each layer, those of its synapses and then those of any feedback.

    A convolution finds enough in some of the samples `x`, and a linear layer takes them all.
    `run` may stand in for snnTorch where something faster gives the same spikes.
    """

    def __init__(
        self, graph: FloatGraph, form: InputFormat, x: Floats, run: FloatRun | None = None
    ) -> None:
        self._graph, self._form, self._count, self._run = graph, form, len(x), run
        self._batches = [x[at] for at in engine.batches(graph, len(x))]
        self.most_spikes: dict[str, int] = {}  # in a step, of the layers that have no limit
        self.windows: dict[str, list[Windows]] = {}
        first = self._outputs(x[:1])
        # `run` may leave out what reaches no score.
        self._sizes = {name: output.shape[3:] for name, output in first.items()}
        for layer in (node for node in graph.nodes if isinstance(node, FloatLayer)):
            self.windows[layer.name] = [
                Windows(branch, self._batches_for(branch, first[branch.source]))
                for branch in filter(None, (*layer.synapses, feedback_of(layer)))
            ]
        every = [each for windows in self.windows.values() for each in windows]
        for at, batch in enumerate(tqdm(self._batches, "float model", unit="batch", disable=None)):
            outputs = self._outputs(batch)
            for each in every:
                if at in each.batches:
                    each.kept.append(each.of(at, outputs[each.branch.source]))

    def integers(self, windows: Windows, graph: GrowingGraph, source: str) -> Tensor:
        """The same windows of the node `source`."""
        given = ((at, graph.run(self._batches[at], [source])[0]) for at in windows.batches)
        rows, columns = self._sizes[windows.branch.source]
        return torch.cat(
            [windows.of(at, engine.from_positions(x[:, :rows, :columns])) for at, x in given]
        )

    def _outputs(self, x: Floats) -> dict[str, Tensor]:
        graph = self._graph
        first = engine.from_positions(float_input(graph, self._form, x))
        outputs = {INPUT: first}
        if self._run:
            names = (layer.name for layer in graph.layers[:-1])
            return outputs | dict(zip(names, self._run(x), strict=True))
        for layer, found in zip(graph.layers, engine.run_graph(graph, first, outputs), strict=True):
            if layer.neurons.feedback is not None:
                outputs[_own_spikes(layer)] = found.spikes
            if layer.neurons.most_spikes is None:
                most = max(self.most_spikes.get(layer.name, 1), int(found.spikes.max()))
                self.most_spikes[layer.name] = most
        return outputs

    def _batches_for(self, branch: Branch, x: Tensor) -> list[int]:
        places = engine.convolve(branch, x[:1, :1].float())[0, 0, 0].numel()
        share = min(_enough(branch) / min(places, _MOST_A_SAMPLE) / self._count, 1)
        # At random, since classes may take turns.
        order = np.random.default_rng(0).permutation(len(self._batches))
        return sorted(order[: ceil(share * len(order))].tolist())


def _enough(branch: Branch) -> int:
    return min(_EXAMPLES, _EXAMPLE_VALUES // prod(branch.weights.shape[1:]))
