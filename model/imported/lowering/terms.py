"""A route as a sum of terms, each of which is one chain of operations on one source."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import takewhile

import torch

from pyrospike.model.imported.tracing.operations import (
    Activation,
    Convolution,
    Join,
    Lag,
    Operation,
    Origin,
    Pool,
    Product,
    Rescale,
    Rounding,
    Sum,
    passing,
)
from pyrospike.model.imported.tracing.routes import Route

Chain = tuple[Operation, ...]


@dataclass(frozen=True)
class Term:
    source: Route  # the input, a layer's spikes or membranes, or a sum of spikes
    operations: Chain
    delay: Lag | None


def terms(route: Route, own: int, later: Chain = (), delay: Lag | None = None) -> Iterator[Term]:
    """For the neurons at the depth `own`. `later` are the operations that follow `route`."""
    match operation := route.operation:
        case Origin():
            yield Term(route, later, delay)
        case Sum() if _counts_spikes(route, own):
            yield Term(route, later, delay)
        case Sum():
            feeds_back = any(each.depths == {own} for each in route.inputs)
            if not feeds_back and not _weighs_first(later):
                later = (passing(route.shape[0], operation.name), *later)
            yield from terms(route.inputs[0], own, later, delay)
            yield from terms(route.inputs[1], own, _unshifted(later), delay)
        case Join():
            if not any(isinstance(each, Convolution) for each in later):
                later = (passing(route.shape[0], operation.name), *later)
            for part, chain in _shares(route, later):
                yield from terms(part, own, chain, delay)
        case Lag(steps):
            if delay or steps > 1:
                raise operation.refuse(
                    "it keeps values from earlier steps. Only neurons can, and a last leaky sum "
                    "such as `v = beta * v + x`."
                )
            yield from terms(route.inputs[0], own, later, operation)
        case Product():
            raise operation.refuse("it multiplies two signals. Only add or concatenate them.")
        case Activation():
            raise operation.refused()
        case _:
            yield from terms(route.inputs[0], own, (operation, *later), delay)


def before_weights(chain: Sequence[Operation]) -> list[Operation]:
    return list(takewhile(lambda each: not isinstance(each, Convolution), chain))


def takes_maximum(operation: Operation) -> bool:
    return isinstance(operation, Pool) and operation.pooling.kind == "max"


def _counts_spikes(route: Route, own: int) -> bool:
    if isinstance(origin := route.operation, Origin):
        return origin.quantity == "spikes" and origin.depth < own
    adds = isinstance(route.operation, Sum | Pool)
    return adds and all(_counts_spikes(each, own) for each in route.inputs)


def _weighs_first(later: Chain) -> bool:
    """Whether all that comes before a convolution can be done to each term alone."""
    first = before_weights(later)
    linear = not any(takes_maximum(each) or isinstance(each, Rounding) for each in first)
    return linear and len(first) < len(later)


def _unshifted(chain: Chain) -> Chain:
    """A sum is shifted once, and not once for each term."""
    return tuple(
        replace(each, shift=torch.tensor(0.0)) if isinstance(each, Rescale) else each
        for each in chain
    )


def _shares(join: Route, later: Chain) -> Iterator[tuple[Route, Chain]]:
    """Each part, with its share of the constants up to and including the next weights."""
    first, start = before_weights(later), 0
    convolution, *rest = later[len(first) :]
    assert isinstance(convolution, Convolution)
    for part in join.inputs:
        by_channel = part.shape[1:] == join.shape[1:]
        own = slice(start, start + (part.shape[0] if by_channel else part.size))
        chain: list[Operation] = []
        for each in first:
            if isinstance(each, Pool) and each.pooling.channels > 1:
                raise each.refuse("it pools across a concatenation. Pool each part first.")
            if isinstance(each, Rescale):
                gain, shift = (
                    values.view(join.shape[0], -1)[own].flatten() if values.ndim else values
                    for values in (each.gain, each.shift)
                )
                each = replace(each, gain=gain, shift=shift)
            chain.append(each)
        weight = convolution.weight[:, own]
        weight = weight if by_channel else weight.reshape(-1, *part.shape)
        after = _unshifted(tuple(rest)) if start else rest
        yield part, (*chain, replace(convolution, weight=weight), *after)
        start = own.stop
