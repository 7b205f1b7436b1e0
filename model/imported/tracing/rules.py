"""What each PyTorch function does to a signal. A rule takes its function's own arguments."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import prod
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from pyrospike.model.imported.tracing.brevitas import weights_and_step
from pyrospike.model.imported.tracing.joins import added, multiplied
from pyrospike.model.imported.tracing.operations import (
    Activation,
    Convolution,
    Pad,
    Pool,
    Rescale,
    Total,
    scaling,
)
from pyrospike.model.imported.tracing.signals import (
    UNSET,
    Signal,
    UntraceableError,
    arranged,
    picking,
)
from pyrospike.model.spiking.layer import Padding, Pair, Pooling, PoolKind

Operand = Signal | Tensor | float


@dataclass(frozen=True)
class Call:
    function: str
    layer: str  # the user's name for where it happened
    result: Tensor

    @property
    def axes(self) -> int:
        return 1 if "1d" in self.function else 2

    def pair(self, value: Any, filler: int = 1) -> Pair:
        """Rows and columns from PyTorch's number, or one for each axis."""
        values = [value] if isinstance(value, int) else list(value)
        rows, columns = (values * self.axes)[: self.axes] + [filler] * (2 - self.axes)
        return int(rows), int(columns)

    def padding(self, value: Any) -> Padding:
        rows, columns = self.pair(value, 0)
        return (rows, rows), (columns, columns)


def _biased(call: Call, signal: Signal, bias: Any) -> Signal:
    if bias is None:
        return signal
    shift = weights_and_step(bias)[0].double().repeat_interleave(prod(signal.route.shape[1:]))
    return signal.along(signal.route.then(Rescale(torch.tensor(1.0), shift, name=call.layer)))


def _linear(call: Call, input: Signal, weight: Any, bias: Any = None) -> Signal:
    """Constants among its input count as zeros, as the first step's feedback is."""
    (kernel, step), (route, owners, places) = weights_and_step(weight), input.frames(1)
    if not torch.equal(places, torch.arange(route.size)):
        known = places != UNSET
        spread = kernel.new_zeros(len(kernel), route.size)
        kernel = spread.index_add_(1, places[known], kernel[:, known])
    kernel = kernel.reshape(-1, *route.shape)
    route = route.then(Convolution(kernel, trained=True, step=step, name=call.layer))
    return _biased(call, input.result(route, owners, call.result), bias)


def _matmul(call: Call, input: Any, other: Any) -> Signal:
    if not isinstance(other, Tensor) or other.ndim != 2:
        raise UntraceableError("only a signal times a constant matrix is supported. Use nn.Linear")
    return _linear(call, input, other.T)


def _convolution(
    call: Call,
    input: Signal,
    weight: Any,
    bias: Any = None,
    stride: Any = 1,
    padding: Any = 0,
    dilation: Any = 1,
    groups: int = 1,
) -> Signal:
    """Dilation and groups become zeros in a plain kernel."""
    (weight, step), (down, across) = weights_and_step(weight), call.pair(dilation)
    weight = weight.reshape(*weight.shape[:3], -1)
    outputs, inputs, rows, columns = weight.shape
    extent = (rows - 1) * down + 1, (columns - 1) * across + 1
    kernel = weight.new_zeros(groups, outputs // groups, groups, inputs, *extent)
    for group, part in enumerate(weight.chunk(groups)):
        kernel[group, :, group, :, ::down, ::across] = part
    if padding == "same":
        sides = ((extent[0] - 1) // 2, extent[0] // 2), ((extent[1] - 1) // 2, extent[1] // 2)
    else:
        sides = call.padding(0 if padding == "valid" else padding)
    kernel = kernel.view(outputs, -1, *extent)
    operation = Convolution(kernel, call.pair(stride), sides, True, step, name=call.layer)
    return _biased(call, input.windowed(call.axes, call.result, operation), bias)


def _pooled(
    call: Call, input: Signal, kind: PoolKind, size: Any, stride: Any, padding: Any
) -> Signal:
    """With `ceil_mode` the last windows hang over the edge, which is more padding."""
    size, stride = call.pair(size), call.pair(stride or size)
    lengths, counts = (call.pair(each.shape[-call.axes :]) for each in (input.index, call.result))
    rows, columns = (
        (before, max(after, (counts[at] - 1) * stride[at] + size[at] - lengths[at] - before))
        for at, (before, after) in enumerate(call.padding(padding))
    )
    route = input.route
    if call.axes == 2 or route.shape[1:] != (1, 1) or route.rank == (0, False):
        if call.axes == 1 and input.index.ndim == 2:  # PyTorch takes the samples for channels
            input = input.indexed(input.index[:, None])
        pool = Pool(Pooling(kind, size, stride, (rows, columns)), name=call.layer)
        return input.windowed(call.axes, call.result, pool)
    if rows != (0, 0):
        raise UntraceableError("a pool along a Linear's outputs cannot be padded")
    route, owners, places = input.frames(1)
    windows = places.unfold(0, size[0], stride[0])
    if kind == "max":
        route = arranged(route, windows.reshape(-1, 1, 1), call.layer)
        route = route.then(Pool(Pooling(kind, (1, 1), (1, 1), channels=size[0]), name=call.layer))
    else:
        route = picking(route, windows, route.shape, call.layer)
    return input.result(route, owners, call.result)


def _max_pool(
    call: Call,
    input: Signal,
    kernel_size: Any,
    stride: Any = None,
    padding: Any = 0,
    dilation: Any = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
) -> Signal:
    if call.pair(dilation) != (1, 1) or input.route.summed:
        raise UntraceableError("a max-pool must take single steps, without dilation")
    return _pooled(call, input, "max", kernel_size, stride, padding)


def _average_pool(
    call: Call,
    input: Signal,
    kernel_size: Any,
    stride: Any = None,
    padding: Any = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
) -> Signal:
    summed = _pooled(call, input, "sum", kernel_size, stride, padding)
    pool, counted = summed.route.operation, call.padding(padding if count_include_pad else 0)
    if isinstance(pool, Pool) and pool.pooling.padding != counted and not divisor_override:
        raise UntraceableError(
            "its divisor changes at the edges. Use count_include_pad=True and ceil_mode=False"
        )
    return summed.affine(1 / (divisor_override or prod(call.pair(kernel_size))), 0, call.layer)


def _power_pool(
    call: Call,
    input: Signal,
    norm_type: float,
    kernel_size: Any,
    stride: Any = None,
    *_: Any,
    **__: Any,
) -> Signal:
    """LPPool of power 1 is how a sum pool is usually written."""
    if norm_type != 1:
        raise UntraceableError("only the power 1 is a sum. Use a max, average or sum pool")
    return _pooled(call, input, "sum", kernel_size, stride, 0)


def _adaptive_pool(call: Call, input: Signal, *_: Any, **__: Any) -> Signal:
    sizes = list(zip(input.index.shape[-call.axes :], call.result.shape[-call.axes :], strict=True))
    if any(before % after for before, after in sizes):
        raise UntraceableError("its windows are uneven. Use a size that divides its input's")
    rule = _max_pool if "max" in call.function else _average_pool
    return rule(call, input, [before // after for before, after in sizes])


def _pad(
    call: Call, input: Signal, pad: Sequence[int], mode: str = "constant", value: float | None = 0
) -> Signal:
    if mode != "constant" or value or min(pad) < 0:
        raise UntraceableError(
            f"it crops, or pads with other than zeros ({mode!r}). Pad with zeros"
        )
    axes = 1 if input.index.ndim <= 3 else 2
    left, right, top, bottom = (*pad[: 2 * axes], 0, 0)[:4]
    before, after = (*pad[2 * axes :], 0, 0)[:2]
    sides = ((top, bottom), (left, right)) if axes == 2 else ((left, right), (0, 0))
    if not (before or after):
        return input.windowed(axes, call.result, Pad(sides, name=call.layer))
    # Channels of zeros, as in a ResNet's shortcut without a projection.
    weight = functional.pad(torch.eye(input.index.shape[-1 - axes]), (0, 0, before, after))
    widening = Convolution(weight[..., None, None], padding=sides, name=call.layer)
    return input.windowed(axes, call.result, widening)


def _batch_norm(
    call: Call,
    input: Signal,
    running_mean: Tensor | None,
    running_var: Tensor | None,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    training: bool = False,
    momentum: float = 0.1,
    eps: float = 1e-5,
) -> Signal:
    if training or running_mean is None or running_var is None:
        raise UntraceableError("it uses each batch's statistics. Set track_running_stats=True")
    gain = (1 if weight is None else weight) / (running_var.double() + eps).sqrt()
    shift = (0 if bias is None else bias) - gain * running_mean
    shape = (-1,) + (1,) * (input.index.ndim - 2)
    return input.affine(gain.view(shape), shift.view(shape), call.layer)


def _dropout(call: Call, input: Signal, p: float = 0.5, training: bool = True, **_: Any) -> Signal:
    if training and p:
        raise UntraceableError("it drops values in eval mode too. Pass training=self.training")
    return input


def _plus(call: Call, a: Operand, b: Operand) -> Any:
    if isinstance(a, Signal):
        return added(a, b, call.layer) if isinstance(b, Signal) else a.affine(1, b, call.layer)
    return b.affine(1, a, call.layer) if isinstance(b, Signal) else a + b


def _times(call: Call, a: Operand, b: Operand) -> Any:
    if isinstance(a, Signal):
        return multiplied(a, b, call.layer) if isinstance(b, Signal) else a.affine(b, 0, call.layer)
    return b.affine(a, 0, call.layer) if isinstance(b, Signal) else a * b


def difference(call: Call, a: Operand, b: Operand) -> Any:
    return _plus(call, a, _times(call, b, -1))


def _arithmetic(call: Call, input: Operand, other: Operand = -1) -> Any:
    function = call.function
    a, b = (other, input) if function.startswith("r") else (input, other)
    if "add" in function:
        return _plus(call, a, b)
    if "sub" in function:
        return difference(call, a, b)
    if "div" not in function:
        return _times(call, a, b)
    if isinstance(b, Signal):
        raise UntraceableError("it divides by a signal. Scale only by constants")
    return _times(call, a, 1 / torch.as_tensor(b, dtype=torch.float64))


def _where(call: Call, condition: Operand, input: Operand, other: Operand) -> Any:
    chosen = condition.double() if isinstance(condition, Tensor) else condition
    if not isinstance(input, Signal) and not torch.as_tensor(input).any():
        return _times(call, other, difference(call, 1, chosen))
    return _plus(call, other, _times(call, difference(call, input, other), chosen))


def masked_fill(call: Call, input: Operand, mask: Operand, value: Operand) -> Any:
    return _where(call, mask, value, input)


def _reduce(
    call: Call, input: Signal, dim: Any = None, keepdim: bool = False, axis: Any = None
) -> Signal:
    """A sum or mean over the steps, over places in the map, or over both."""
    dim, ndim = axis if dim is None else dim, input.index.ndim
    listed = range(ndim) if dim is None else [dim] if isinstance(dim, int) else dim
    dims = sorted(each % ndim for each in listed)
    shape, count = call.result.shape, input.index.numel() // call.result.numel()
    signal = input
    for each in dims:
        if signal.index.shape[each] > 1 and signal.steps.diff(dim=each).any():
            signal = _over_steps(call, signal, each)
    members = signal.index.movedim(dims, list(range(-len(dims), 0))).reshape(*shape, -1)
    signal = _over_places(call, signal.indexed(members))
    return (
        signal.along(signal.route.then(scaling(1 / count))) if call.function == "mean" else signal
    )


def _over_steps(call: Call, signal: Signal, axis: int) -> Signal:
    """A total belongs to the last step in it."""
    index = signal.index.sort(axis).values
    stride, first = signal.batch * signal.route.size, index.narrow(axis, 0, 1)
    if (index.diff(dim=axis) != stride).any() or signal.indexed(first).step != 1:
        raise UntraceableError("it sums some of the steps, or different signals. Sum all the steps")
    total = signal.route.then(Total(name=call.layer))
    return Signal(total, signal.batch, index.narrow(axis, -1, 1))


def _over_places(call: Call, signal: Signal) -> Signal:
    """Over the last axis. A whole channel's sum is a pool."""
    if signal.index.shape[-1] == 1:
        return signal.indexed(signal.index[..., 0])
    owners, route = signal.owners[..., 0], signal.route
    if (signal.owners != owners[..., None]).any() or signal.index.min() == UNSET:
        raise UntraceableError("it sums over the samples. Keep them apart")
    rows = signal.places.flatten(0, -2).sort().values
    members, outputs = torch.unique(rows, dim=0, return_inverse=True)
    if torch.equal(members, torch.arange(route.size).view(route.shape[0], -1)):
        route = route.then(Pool(Pooling("sum", route.shape[1:], route.shape[1:]), name=call.layer))
    else:
        route = picking(route, members, route.shape, call.layer)
    return Signal(route, signal.batch, owners * route.size + outputs.view(owners.shape))


def _unchanged(call: Call, input: Signal, *_: Any, **__: Any) -> Signal:
    if call.result.dtype not in (torch.float32, torch.float64):
        raise UntraceableError(f"it rounds to {call.result.dtype}. Keep single precision")
    return input.indexed(input.index.expand(call.result.shape))


def _activation(call: Call, input: Signal, *_: Any, **__: Any) -> Signal:
    operation = Activation(call.function, _objection(call.function), name=call.layer)
    return input.along(input.route.then(operation))


POINTWISE = "relu sigmoid tanh atan abs clamp clamp_min clamp_max clip hardtanh round sign"
_NAMES: dict[Callable[..., Signal], str] = {
    _linear: "linear",
    _matmul: "matmul mm",
    _convolution: "conv1d conv2d",
    _max_pool: "max_pool1d max_pool2d",
    _average_pool: "avg_pool1d avg_pool2d",
    _power_pool: "lp_pool1d lp_pool2d",
    _adaptive_pool: "adaptive_avg_pool1d adaptive_avg_pool2d adaptive_max_pool1d "
    "adaptive_max_pool2d",
    _pad: "pad",
    _batch_norm: "batch_norm",
    _dropout: "dropout dropout1d dropout2d",
    _arithmetic: "add radd iadd sub rsub isub mul rmul imul multiply div idiv rdiv truediv "
    "itruediv neg",
    _where: "where",
    masked_fill: "masked_fill",
    _reduce: "sum mean",
    _unchanged: "clone contiguous cpu data detach double float rename requires_grad to type "
    "type_as",
    _activation: f"{POINTWISE} softmax log_softmax",
}
RULES = {name: rule for rule, names in _NAMES.items() for name in names.split()}

_INSTEAD = {
    "relu": "Use snntorch.Leaky in its place",
    "softmax": "Return the scores before it, or apply it after their sum over the steps",
    "log_softmax": "Return the scores before it, or apply it after their sum over the steps",
    "layer_norm": "Use BatchNorm",
    "group_norm": "Use BatchNorm",
    "instance_norm": "Use BatchNorm",
    "einsum": "Use nn.Linear",
    "max": "Read out the spike count, the membrane's sum or its last value",
    "lstm": "Use snntorch.RLeaky or RSynaptic",
    "gru": "Use snntorch.RLeaky or RSynaptic",
}


def _objection(function: str) -> str:
    usual = "Use convolutions, Linear, BatchNorm, pools, sums and spiking neurons"
    return f"it is not supported. {_INSTEAD.get(function, usual)}"


def follow(call: Call, *arguments: Any, **named: Any) -> Signal:
    """The signal of a call's result, given its arguments with signals in place of tensors."""
    if call.function not in RULES:
        raise UntraceableError(_objection(call.function))
    try:
        return RULES[call.function](call, *arguments, **named)
    except (TypeError, AttributeError):
        raise UntraceableError("these arguments are not supported. Use its plain form") from None
