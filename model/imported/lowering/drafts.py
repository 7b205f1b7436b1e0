"""A layer from the terms of its currents, before its sources have names."""

from dataclasses import dataclass
from math import prod
from typing import Any

import numpy as np
import torch
from msgspec.structs import replace
from torch import Tensor

from pyrospike.common.arrays import Floats
from pyrospike.model.imported.lowering.folding import Fold, per_channel
from pyrospike.model.imported.lowering.terms import Term
from pyrospike.model.imported.spec import Timing
from pyrospike.model.imported.tracing.cells import Dynamics, TracedNeurons
from pyrospike.model.imported.tracing.operations import Operation, Origin, UnsupportedError
from pyrospike.model.spiking.layer import NO_PADDING, Branch, FloatLayer, Pooling


@dataclass
class Draft:
    layer: FloatLayer
    folds: list[Fold]  # of its own weights, and then of each branch
    traced: TracedNeurons | None  # or it only gives the result

    def change(self, **fields: Any) -> None:
        self.layer = replace(self.layer, **fields)


class Drafts(dict[int, Draft]):
    """By the depth of their neurons, in order."""

    def __init__(self, timing: Timing) -> None:
        super().__init__()
        self._timing = timing

    @property
    def last(self) -> Draft:
        return self[max(self)]

    def add(
        self, parts: list[Term], dynamics: Dynamics, name: str, traced: TracedNeurons | None = None
    ) -> None:
        depth = traced.depth if traced else max(self) + 1
        own = [part for part in parts if part.source.depths == {depth}]
        others = [part for part in parts if part.source.depths != {depth}]
        others.sort(key=lambda part: part.source.rank, reverse=True)
        folds = [self._fold(part) for part in others]
        main, *branches = (_branch(fold, name) for fold in folds)
        shape, pooling = folds[0].shape, folds[0].current_pool
        if any(fold.current_pool != pooling for fold in folds):
            raise UnsupportedError(f"{name}: only some of its currents are pooled. Pool their sum.")

        def by_channel(values: Tensor) -> Floats:
            spread = values.expand(prod(shape)).reshape(shape)
            return _floats(per_channel(spread, Operation(name=name)), name)

        kind = "fc" if _is_dense(folds[0]) else "conv"
        number = 1 + sum(each.layer.name.startswith(kind) for each in self.values())
        layer = FloatLayer(
            f"{kind}{number}",
            main.weights,
            _floats(torch.stack([fold.bias for fold in folds]).sum(0), name),
            dynamics.neurons(by_channel),
            stride=main.stride,
            padding=main.padding,
            branches=tuple(branches),
            weight_step=main.weight_step,
            **pool_fields(pooling, currents=True),
        )
        if traced and own:
            layer = _with_feedback(layer, own, traced)
        self[depth] = Draft(layer, folds, traced)

    def _fold(self, part: Term) -> Fold:
        origin, is_input = part.source.operation, part.source.depths == {0}
        if isinstance(origin, Origin) and origin.quantity == "membranes":
            name = next((each.name for each in part.operations), origin.name)
            raise UnsupportedError(
                f"{name}: it takes the membranes of {origin.name}. Give it the neurons' spikes."
            )
        if part.delay and not (is_input and self._timing == "static"):
            raise part.delay.refuse(
                "it takes another layer's values a step late. Only a layer's own spikes can be."
            )
        bits, has_pool = is_input and self._timing == "poisson", is_input
        if isinstance(origin, Origin) and not is_input:
            layer = self[origin.depth].layer
            bits, has_pool = layer.neurons.most_spikes == 1, layer.pool_currents
        return Fold(part.source, part.operations, bits=bits, has_pool=has_pool)


def pool_fields(pooling: Pooling | None, *, currents: bool) -> dict[str, Any]:
    if pooling is None:
        return {}
    return {
        "pool": pooling.size,
        "pool_currents": currents,
        "pool_kind": pooling.kind,
        "pool_stride": None if pooling.stride == pooling.size else pooling.stride,
        "pool_padding": pooling.padding,
        "pool_channels": pooling.channels,
    }


def _with_feedback(layer: FloatLayer, parts: list[Term], traced: TracedNeurons) -> FloatLayer:
    neurons, name = layer.neurons, traced.name
    folds = [Fold(each.source, each.operations, bits=True, has_pool=True) for each in parts]
    branches = [_branch(fold, name) for fold in folds]
    if any(fold.source is traced.held for fold in folds):
        raise UnsupportedError(f"{name}: its membranes feed back. Feed back its spikes.")
    is_pooled = any(fold.current_pool or fold.source is not traced.fired for fold in folds)
    if is_pooled or any(each.weights.shape[1:3] != (1, 1) for each in branches):
        raise UnsupportedError(
            f"{name}: its feedback comes from neighbouring positions. A core runs all steps of one "
            "position before the next, so their spikes do not exist yet. Use kernel_size=1, "
            "all_to_all=False, or a Linear before the neurons."
        )
    matrices = [each.weights[:, 0, 0] for each in branches]
    matrices += [] if neurons.feedback is None else [np.diag(neurons.feedback)]
    matrix = np.sum(matrices, axis=0)
    is_one_to_one = np.array_equal(matrix, np.diag(np.diag(matrix)))
    neurons = replace(
        neurons,
        feedback=np.diag(matrix).copy() if is_one_to_one else matrix,
        feedback_step=branches[0].weight_step if len(matrices) == 1 else None,
    )
    if neurons.drops_input and not (layer.neurons.drops_input or hasattr(traced.site, "recurrent")):
        # That is RLeaky's rule. A Leaky keeps the input, and fires as if it reset at once.
        neurons = replace(neurons, reset_delay=False)
    bias = torch.stack([fold.bias for fold in folds]).sum(0).repeat_interleave(layer.pool_channels)
    bias = bias / prod(layer.pool) if layer.pool_kind == "sum" else bias
    return replace(layer, neurons=neurons, bias=layer.bias + _floats(bias, name))


def _branch(fold: Fold, name: str) -> Branch:
    kernel = fold.finish(name)
    weights = _floats(kernel.weight.permute(0, 2, 3, 1), kernel.name)
    step = None if kernel.step is None else _floats(kernel.step, kernel.name)
    return Branch("", weights, (1, 1) if _is_dense(fold) else kernel.stride, kernel.padding, step)


def _is_dense(fold: Fold) -> bool:
    kernel = fold.convolution
    assert kernel is not None
    return kernel.weight.shape[1:] == fold.gain.shape and kernel.padding == NO_PADDING


def _floats(values: Tensor, name: str) -> Floats:
    single = values.to(torch.float32).contiguous()
    if not single.isfinite().all():
        raise UnsupportedError(f"{name}: holds NaN or infinity. Check how its training went.")
    return single.numpy()
