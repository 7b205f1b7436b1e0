"""How a map comes from the input and from layers of neurons, whatever the step."""

from math import prod

from pyrospike.model.imported.tracing.operations import (
    Convolution,
    Map,
    Operation,
    Origin,
    Quantity,
    Total,
    shape_after,
)


class Route:
    """An operation on other routes. Equal routes are the same object, so a loop over the steps
    comes by the same ones again."""

    def __init__(self, operation: Operation, inputs: tuple["Route", ...], shape: Map) -> None:
        self.operation, self.inputs, self.shape, self.size = operation, inputs, shape, prod(shape)
        self.origins: frozenset[tuple[Quantity, int]] = frozenset().union(
            *(each.origins for each in inputs)
        )
        if isinstance(operation, Origin):
            self.origins = frozenset({(operation.quantity, operation.depth)})
        self.depths: frozenset[int] = frozenset(depth for _, depth in self.origins)
        leaks = isinstance(operation, Total) and operation.leaks
        sums = isinstance(operation, Total) and not leaks
        self.leaks: bool = leaks or any(each.leaks for each in inputs)
        self.summed: bool = sums or any(each.summed for each in inputs)
        weighs = isinstance(operation, Convolution) and operation.trained
        self.weighted: bool = weighs or any(each.weighted for each in inputs)
        self._followers: dict[tuple[Route, ...], list[Route]] = {}

    @property
    def rank(self) -> tuple[int, bool]:
        """How far along the network this is."""
        return max(self.depths), self.weighted

    def then(self, operation: Operation, *others: "Route") -> "Route":
        known = self._followers.setdefault(others, [])
        for follower in reversed(known):
            if follower.operation == operation:
                return follower
        shape = shape_after(operation, self.shape, *(each.shape for each in others))
        known.append(Route(operation, (self, *others), shape))
        return known[-1]
