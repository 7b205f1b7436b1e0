"""What the tracer must know of Brevitas, which is never imported: its tensors and quantizers."""

from typing import Any

import torch
from torch import Tensor, nn

from pyrospike.model.imported.tracing.operations import Rounding
from pyrospike.model.imported.tracing.signals import UntraceableError

_BEYOND_ANY_RANGE = 1e30


def is_quantized(value: Any) -> bool:
    """A `QuantTensor` is a named tuple around the real numbers in its `value`."""
    return isinstance(value, tuple) and type(value).__name__.endswith("QuantTensor")


def weights_and_step(weights: Any) -> tuple[Tensor, Tensor | None]:
    """Also each output channel's step, if the weights are whole multiples of one."""
    values = weights.value if is_quantized(weights) else weights
    if not isinstance(values, Tensor):
        raise UntraceableError("its weights depend on the input. Use constant ones")
    if type(weights).__name__ != "IntQuantTensor":
        return values.detach(), None
    scales = weights.scale.detach().double().abs().expand(values.shape) if values.ndim > 1 else None
    return values.detach(), None if scales is None else scales.flatten(1)[:, 0].clone()


def is_quantizer(module: nn.Module) -> bool:
    return type(module).__name__ == "RescalingIntQuant"


def rounding_of(quantizer: nn.Module, x: Tensor, name: str) -> Rounding:
    """Of the quantizer of an activation such as `x`."""
    (lowest, step, *_), (highest, same_step, *_) = (
        quantizer.forward(torch.full_like(x, side * _BEYOND_ANY_RANGE)) for side in (-1, 1)
    )
    step = step.unique()
    if len(step) > 1 or step != quantizer.forward(x)[1].max() or step != same_step.max():
        raise UntraceableError("its scale varies with the channel or the input. Use one scale")
    low, high = (round(float(each.flatten()[0] / step)) for each in (lowest, highest))
    return Rounding(float(step), low, high, name=name)
