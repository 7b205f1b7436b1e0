"""Where each value of a tensor came from.

A tensor that depends on the input has an index of the same shape. Reshaping, slicing and stacking
are done to the index too, so that the next layer can see exactly which values it was given.
"""

from dataclasses import dataclass
from functools import cached_property
from math import prod

import numpy as np
import torch
from torch import Tensor

from pyrospike.model.imported.tracing.operations import (
    Arrange,
    Convolution,
    Join,
    Lag,
    Map,
    Operation,
    Origin,
    Rescale,
    as_map,
)
from pyrospike.model.imported.tracing.routes import Route

EVERY_STEP = 0  # the step of a static input; real steps count from 1
UNSET = -1  # in the index, where the tensor holds a constant
_LARGEST_PICK = 1 << 26  # weights of a layer that only picks values


class UntraceableError(Exception):
    """Why a result cannot be followed. It matters only if the network goes on to use it."""


@dataclass(frozen=True)
class Lost:
    reason: str
    rank: tuple[int, bool]


@dataclass(frozen=True, eq=False)
class Signal:
    route: Route
    batch: int
    index: Tensor  # (step * batch + sample) * size + place in the flattened map

    @classmethod
    def of_input(cls, steps: int | None, batch: int, shape: tuple[int, ...]) -> "Signal":
        """For a tensor [step, sample, ...], or without `steps`, a static one [sample, ...]."""
        each = batch * prod(shape)
        index = torch.arange(each, each * (steps + 1)) if steps else torch.arange(each)
        leading = (steps, batch) if steps else (batch,)
        route = Route(Origin("input", 0, name="the input"), (), as_map(shape))
        return cls(route, batch, index.view(*leading, *shape))

    @property
    def rank(self) -> tuple[int, bool]:
        return self.route.rank

    @cached_property
    def owners(self) -> Tensor:
        """step * batch + sample"""
        return self.index // self.route.size

    @cached_property
    def places(self) -> Tensor:
        return self.index % self.route.size

    @cached_property
    def steps(self) -> Tensor:
        return self.owners // self.batch

    @property
    def step(self) -> int | None:
        """That of all its values, if they have the same."""
        first, last = (int(each) // (self.batch * self.route.size) for each in self.index.aminmax())
        return first if first == last else None

    def along(self, route: Route) -> "Signal":
        """The same values' places on a map of the same size."""
        return Signal(route, self.batch, self.index)

    def indexed(self, index: Tensor) -> "Signal":
        return Signal(self.route, self.batch, index)

    def delayed(self, steps: int, name: str) -> "Signal":
        """As it is seen so many steps later."""
        index = self.index + steps * self.batch * self.route.size
        return Signal(self.route.then(Lag(steps, name=name)), self.batch, index)

    def frames(self, dimensions: int) -> tuple[Route, Tensor, Tensor]:
        """For a layer that takes the last `dimensions`: the route, the step and sample that each of
        its inputs belongs to, and the places in the map, which must be the same for all."""
        leading = self.index.shape[: self.index.ndim - dimensions]
        index, owners, places = (
            each.reshape(prod(leading), -1) for each in (self.index, self.owners, self.places)
        )
        route, latest, known = self.route, owners.amax(1, keepdim=True), index[0] != UNSET
        lags = latest - owners
        if isinstance(route.operation, Join):
            route = self._in_step(lags[0], owners[0], places[0], known)
            alike = (lags == lags[0]) | (owners < self.batch)
            lags = (lags % self.batch).where(alike, lags)
        if lags[:, known].any() or (places != places[0]).any() or not known.any():
            raise UntraceableError(
                "it mixes samples or steps, or works on parts of a sample in turn. Give it one "
                "whole step of each sample"
            )
        places = places[0].where(known, UNSET)
        return route, latest.view(leading), places.view(self.index.shape[len(leading) :])

    def _in_step(self, lags: Tensor, owners: Tensor, places: Tensor, known: Tensor) -> Route:
        """The join with a delay on each part that comes from an earlier step."""
        parts, start, join = [], 0, self.route.operation
        for part in self.route.inputs:
            own = known & (owners >= self.batch) & (places >= start) & (places < start + part.size)
            late = list(set((lags[own] // self.batch).tolist()))
            if len(late) > 1:
                raise UntraceableError("it mixes steps. Give it one step of each signal")
            parts.append(part.then(Lag(late[0], name=join.name)) if any(late) else part)
            start += part.size
        return parts[0].then(join, *parts[1:])

    def result(self, route: Route, owners: Tensor, like: Tensor) -> "Signal":
        """A tensor that is a whole map of `route` for each of `owners`."""
        if like.numel() != owners.numel() * route.size:
            raise UntraceableError("its result is not one whole map for each sample")
        index = owners[..., None] * route.size + torch.arange(route.size)
        return Signal(route, self.batch, index.view(like.shape))

    def windowed(self, axes: int, like: Tensor, *operations: Operation) -> "Signal":
        """The result of a convolution or pool over one or two axes."""
        route, owners, places = self.frames(axes + 1)
        route = arranged(route, places.reshape(as_map(tuple(places.shape))), operations[0].name)
        for operation in operations:
            route = route.then(operation)
        return self.result(route, owners, like)

    def compact(self, name: str) -> "Signal":
        """On a map of only those places that it holds."""
        held = torch.zeros(self.route.size, dtype=torch.bool).index_fill_(
            0, self.places.flatten(), True
        )
        if held.all() or self.index.min() == UNSET:
            return self
        grid = held.view(self.route.shape)
        sizes = [int(grid.any(others).sum()) for others in ((1, 2), (0, 2), (0, 1))]
        shape = sizes if prod(sizes) == held.sum() else [-1, 1, 1]
        try:
            route = arranged(self.route, held.nonzero().view(shape), name, shared=True)
        except UntraceableError:
            route = arranged(self.route, held.nonzero().view(-1, 1, 1), name)
        return Signal(route, self.batch, self.owners * route.size + held.cumsum(0)[self.places] - 1)

    def per_place(self, constant: Tensor) -> Tensor:
        """A constant that broadcasts against the tensor, as one value or one for each place."""
        constant = constant.detach().double()
        if (constant == constant.flatten()[0]).all():
            return constant.flatten()[0].clone()
        values = constant.expand(self.index.shape)
        found = values.new_ones(self.route.size).index_put_((self.places,), values)
        if not torch.equal(found[self.places], values):
            raise UntraceableError(
                "its constants differ between samples or steps, or are NaN. Use one set for all"
            )
        return found

    def affine(self, gain: Tensor | float, shift: Tensor | float, name: str) -> "Signal":
        gain, shift = (torch.as_tensor(each, dtype=torch.float64) for each in (gain, shift))
        wide = np.broadcast_shapes(self.index.shape, gain.shape, shift.shape)
        signal = self if wide == self.index.shape else self.indexed(self.index.expand(wide))
        operation = Rescale(signal.per_place(gain), signal.per_place(shift), name=name)
        if (operation.gain == 1).all() and (operation.shift == 0).all():
            return signal
        return signal.along(signal.route.then(operation))


def arranged(route: Route, order: Tensor, name: str, *, shared: bool = False) -> Route:
    """The map that has the places `order` of `route`. Channels can be picked, positions skipped
    evenly, and maps flattened. The input can take any order, best if it is not `shared`."""
    plain = torch.arange(route.size).view(route.shape)
    if torch.equal(order, plain):
        return route
    channels = order[:, 0, 0] // plain[0].numel()
    stride = -(-route.shape[1] // order.shape[1]), -(-route.shape[2] // order.shape[2])
    picks = torch.equal(order, plain[channels, :: stride[0], :: stride[1]])
    picks = picks and (stride == (1, 1) or order.shape[1:] != (1, 1))
    if order.min() != UNSET:
        if _is_input(route) and not (shared and picks):
            return route.then(Arrange(order, name=name))
        if picks:
            weight = torch.eye(route.shape[0])[channels, :, None, None]
            return route.then(Convolution(weight, stride, name=name))
        if order.shape[1:] == (1, 1):
            return picking(route, order.view(-1, 1), route.shape, name)
    raise UntraceableError(
        "its input was reshaped, transposed or cropped. Between layers, keep the rows and columns "
        "or flatten into a Linear"
    )


def picking(route: Route, members: Tensor, kernel: Map, name: str) -> Route:
    """Each output is the sum of its `members`, which are places in the `kernel`."""
    if len(members) * prod(kernel) > _LARGEST_PICK:
        raise UntraceableError("it rearranges too many values. Flatten them into a Linear")
    weight = torch.zeros(len(members), prod(kernel))
    weight.scatter_add_(1, members, torch.ones(members.shape))
    return route.then(Convolution(weight.view(-1, *kernel), name=name))


def _is_input(route: Route) -> bool:
    operation = route.operation
    if isinstance(operation, Origin):
        return operation.depth == 0
    keeps_places = not isinstance(operation, Convolution) and len(route.inputs) == 1
    return keeps_places and route.shape == route.inputs[0].shape and _is_input(route.inputs[0])
