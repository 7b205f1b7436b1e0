"""Network inputs, as every reader of data returns them."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from pyrospike.common.arrays import Floats


def evenly_spaced(count: int, limit: int | None) -> list[int]:
    """At most `limit` indices, from the first to the last."""
    return [round(at) for at in np.linspace(0, count - 1, min(count, limit or count))]


@dataclass(frozen=True)
class Samples:
    """Features after the front end: log-Mel decibels, or scaled sensor readings."""

    x: Floats  # [sample, row, column, channel], all finite
    names: list[str]  # where a user finds each sample: file and time, or file and row
    y: NDArray[Any] | None = None  # indices into the model's classes, or its true values
    source: str = ""  # which part of the data this is, in words
    trained_on: frozenset[int] = frozenset()  # samples that the model saw in training
    faults: dict[int, str] = field(default_factory=dict)  # samples that no engine may call safe
    doubts: dict[int, str] = field(default_factory=dict)  # the fault of any answer but fire

    def __len__(self) -> int:
        return len(self.x)

    def spread(self, limit: int | None) -> Self:
        """At most `limit` samples, evenly spaced so that every class keeps its share."""
        if limit is None or limit >= len(self):
            return self
        source = f"{self.source.removeprefix('all of ')}, evenly spaced among {len(self):,}"
        return replace(self.at(evenly_spaced(len(self), limit)), source=source)

    def at(self, kept: list[int]) -> Self:
        return replace(
            self,
            x=self.x[kept],
            names=[self.names[old] for old in kept],
            y=None if self.y is None else self.y[kept],
            trained_on=frozenset(new for new, old in enumerate(kept) if old in self.trained_on),
            faults={new: self.faults[old] for new, old in enumerate(kept) if old in self.faults},
            doubts={new: self.doubts[old] for new, old in enumerate(kept) if old in self.doubts},
        )
