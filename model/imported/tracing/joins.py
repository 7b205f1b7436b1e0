"""Where signals meet: sums, products and concatenation, within a step or across steps."""

from collections.abc import Sequence

import numpy as np
import torch

from pyrospike.model.imported.tracing.operations import Join, Lag, Product, Rescale, Sum, Total
from pyrospike.model.imported.tracing.routes import Route
from pyrospike.model.imported.tracing.signals import (
    EVERY_STEP,
    UNSET,
    Signal,
    UntraceableError,
    arranged,
)


def added(a: Signal, b: Signal, name: str) -> Signal:
    for earlier, later in ((a, b), (b, a)):
        if total := _running_total(earlier, later, name):
            return total
    a, b = _aligned(a, b, name)
    for first, second in ((a.route, b.route), (b.route, a.route)):
        # A straight-through spike is a hard one, less a soft one, plus the soft one.
        if isinstance(first.operation, Sum):
            for kept, other in (first.inputs, first.inputs[::-1]):
                if _cancel(other, second):
                    return a.along(kept)
            if _cancel(*first.inputs):
                return a.along(second)
    return a.along(a.route.then(Sum(name=name), b.route))


def multiplied(a: Signal, b: Signal, name: str) -> Signal:
    a, b = _aligned(a, b, name)
    return a.along(a.route.then(Product(name=name), b.route))


def on_one_route(signals: Sequence[Signal], name: str) -> list[Signal]:
    """The same values, on a route that has them all."""
    routes = list(dict.fromkeys(each.route for each in signals))
    if len(routes) == 1:
        return list(signals)
    totals = {route.inputs[0]: route for route in routes if isinstance(route.operation, Total)}
    if any(each.route in totals and each.step == 1 for each in signals):
        # After one step, a total is still its first term.
        firsts = (
            each.along(totals.get(each.route, each.route)) if each.step == 1 else each
            for each in signals
        )
        return on_one_route(list(firsts), name)
    parts = [each.compact(name) for each in signals]
    routes = list(dict.fromkeys(each.route for each in parts))
    joined = routes[0].then(Join(name=name), *routes[1:])
    starts = {route: sum(each.size for each in routes[:at]) for at, route in enumerate(routes)}
    indices = (each.owners * joined.size + starts[each.route] + each.places for each in parts)
    return [
        Signal(joined, each.batch, index.where(each.index != UNSET, UNSET))
        for each, index in zip(parts, indices, strict=True)
    ]


def _running_total(earlier: Signal, later: Signal, name: str) -> Signal | None:
    """`total + x` or `decay * total + x`, where `x` is of the step after those in the total."""
    step, following = earlier.step, earlier.index + earlier.batch * earlier.route.size
    if not step or not torch.equal(following, later.index):
        return None
    held = [(earlier.route, Total(name=name))]
    if isinstance(scale := earlier.route.operation, Rescale) and not scale.shift.any():
        held.append((earlier.route.inputs[0], Total(scale.gain, name=name)))
    for route, total in held:
        goes_on = route.operation == total and route.inputs == (later.route,)
        if goes_on or (step == 1 and route is later.route):
            return later.along(later.route.then(total))
    return None


def _cancel(a: Route, b: Route) -> bool:
    def negates(route: Route, other: Route) -> bool:
        scale = route.operation
        is_minus = isinstance(scale, Rescale) and (scale.gain == -1).all() and not scale.shift.any()
        return bool(is_minus) and route.inputs == (other,)

    if isinstance(a.operation, Lag) and a.operation == b.operation:
        return _cancel(a.inputs[0], b.inputs[0])
    return negates(a, b) or negates(b, a)


def _aligned(a: Signal, b: Signal, name: str) -> tuple[Signal, Signal]:
    """With the same index, on maps of the same shape. What is older gets a delay."""
    is_whole = a.index.numel() == a.batch * a.route.size and a.route.shape == b.route.shape
    if is_whole and torch.equal(a.index, b.index):
        return a, b
    shape = np.broadcast_shapes(a.index.shape, b.index.shape)
    a, b = (each.indexed(each.index.expand(shape)).compact(name) for each in (a, b))
    lags = torch.unique(a.steps - b.steps).tolist()
    static = [each.step == EVERY_STEP for each in (a, b)]
    same_samples = torch.equal(a.owners % a.batch, b.owners % b.batch)
    if (
        not same_samples
        or min(a.index.min(), b.index.min()) < 0
        or (len(lags) > 1 and not any(static))
    ):
        raise UntraceableError("it mixes samples or steps. Join whole steps of the same sample")
    if lags[0] and not any(static):
        a, b = (a, b.delayed(lags[0], name)) if lags[0] > 0 else (a.delayed(-lags[0], name), b)
    owners = torch.maximum(a.owners, b.owners)
    for fixed, moved in ((a, b), (b, a)):
        order = torch.zeros(fixed.route.size, dtype=torch.int64)
        order[fixed.places] = moved.places
        if torch.equal(order[fixed.places], moved.places):
            try:
                route = arranged(moved.route, order.view(fixed.route.shape), name, shared=True)
            except UntraceableError:
                continue
            kept = fixed.indexed(owners * fixed.route.size + fixed.places)
            return (kept, kept.along(route)) if fixed is a else (kept.along(route), kept)
    raise UntraceableError("the two maps are laid out differently. Give them the same shape")
