"""What may stand between layers of neurons. Maps are [channel, row, column]."""

from dataclasses import dataclass, field, fields
from math import prod
from typing import Literal

import torch
from torch import Tensor

from pyrospike.common.errors import InputError
from pyrospike.model.spiking.layer import NO_PADDING, Padding, Pair, Pooling

Map = tuple[int, int, int]  # channels, rows, columns
Quantity = Literal["input", "spikes", "membranes"]


class UnsupportedError(InputError):
    """The network does something that the hardware cannot. The message names the layer."""


@dataclass(frozen=True, eq=False)
class Operation:
    name: str = field(default="", kw_only=True)  # the user's layer, for messages

    def __eq__(self, other: object) -> bool:
        def same(a: object, b: object) -> bool:
            if isinstance(a, Tensor) and isinstance(b, Tensor):
                return a.shape == b.shape and bool(((a == b) | (a.isnan() & b.isnan())).all())
            return a == b

        return type(self) is type(other) and all(
            same(getattr(self, each.name), getattr(other, each.name)) for each in fields(self)[1:]
        )

    def refuse(self, why: str) -> UnsupportedError:
        return UnsupportedError(f"{self.name}: {why}")


@dataclass(frozen=True, eq=False)
class Origin(Operation):
    quantity: Quantity
    depth: int  # 0 for the input; layers of neurons count from 1, as they first run


@dataclass(frozen=True, eq=False)
class Arrange(Operation):
    """The input, seen as another map."""

    order: Tensor  # [channel, row, column]: places in the flattened map before


@dataclass(frozen=True, eq=False)
class Rescale(Operation):
    """Each is one value, or one for each place in the flattened map."""

    gain: Tensor
    shift: Tensor


@dataclass(frozen=True, eq=False)
class Rounding(Operation):
    """To the nearest of `low` to `high` times `step`."""

    step: float
    low: int
    high: int

    def __call__(self, values: Tensor) -> Tensor:
        return (values / self.step).round().clamp(self.low, self.high) * self.step


@dataclass(frozen=True, eq=False)
class Total(Operation):
    """The sum over all steps so far. `decay` is one value, or one for each place."""

    decay: Tensor = field(default_factory=lambda: torch.ones((), dtype=torch.float64))

    @property
    def leaks(self) -> bool:
        return bool((self.decay != 1).any())


@dataclass(frozen=True, eq=False)
class Lag(Operation):
    steps: int


@dataclass(frozen=True, eq=False)
class Pad(Operation):
    padding: Padding


@dataclass(frozen=True, eq=False)
class Convolution(Operation):
    """A linear layer's kernel covers its whole input. A bias follows as a `Rescale`."""

    weight: Tensor  # [output channel, input channel, kernel row, kernel column]
    stride: Pair = (1, 1)
    padding: Padding = NO_PADDING
    trained: bool = False  # or it only picks and adds
    step: Tensor | None = None  # [output channel], where the weights were trained as integers


@dataclass(frozen=True, eq=False)
class Pool(Operation):
    pooling: Pooling


@dataclass(frozen=True, eq=False)
class Sum(Operation):
    """Of two maps, place by place."""


@dataclass(frozen=True, eq=False)
class Product(Operation):
    """Of two maps, place by place. Only a neuron's reset can be built from it."""


@dataclass(frozen=True, eq=False)
class Join(Operation):
    """Maps one after another: by channel if their rows and columns agree, or else flattened."""


@dataclass(frozen=True, eq=False)
class Activation(Operation):
    """No core computes it, but it may cancel out, or end a classifier."""

    function: str
    objection: str

    def refused(self) -> UnsupportedError:
        return UnsupportedError(f"`{self.function}` in {self.name}: {self.objection}.")


def scaling(gain: float, name: str = "") -> Rescale:
    return Rescale(torch.tensor(gain, dtype=torch.float64), torch.tensor(0.0), name=name)


def passing(channels: int, name: str, kernel: Pair = (1, 1)) -> Convolution:
    """Each channel's own sum over the kernel."""
    return Convolution(torch.eye(channels)[..., None, None].expand(-1, -1, *kernel), name=name)


def slid(shape: Map, kernel: Pair, stride: Pair, padding: Padding = NO_PADDING) -> Pair:
    """How many places a window takes on a map, down and across."""
    rows, columns = ((shape[1 + i] + sum(padding[i]) - kernel[i]) // stride[i] + 1 for i in (0, 1))
    return rows, columns


def shape_after(operation: Operation, shape: Map, *others: Map) -> Map:
    match operation:
        case Arrange(order):
            return as_map(tuple(order.shape))
        case Pad(padding):
            return shape[0], *slid(shape, (1, 1), (1, 1), padding)
        case Convolution(weight, stride, padding):
            return len(weight), *slid(shape, (weight.shape[2], weight.shape[3]), stride, padding)
        case Pool(pooling):
            places = slid(shape, pooling.size, pooling.stride, pooling.padding)
            return shape[0] // pooling.channels, *places
        case Join() if all(each[1:] == shape[1:] for each in others):
            return sum(each[0] for each in (shape, *others)), *shape[1:]
        case Join():
            return sum(map(prod, (shape, *others))), 1, 1
    return shape


def as_map(shape: tuple[int, ...]) -> Map:
    """PyTorch's layouts. A sequence runs down the rows, which keeps line buffers small."""
    channels, rows, columns = (*shape, 1, 1)[:3] if len(shape) <= 3 else (prod(shape), 1, 1)
    return channels, rows, columns
