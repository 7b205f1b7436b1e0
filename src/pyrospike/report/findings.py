"""The three comparisons of the exactness contract, gathered batch by batch."""

from dataclasses import dataclass, field

import numpy as np

from pyrospike.common.arrays import Floats, Traces
from pyrospike.report.results import TraceRow


@dataclass
class Difference:
    """How one trace of the integer model differs from another model's."""

    values: int = 0
    differing: int = 0  # by half a unit or more, the most that rounding alone can explain
    samples_differing: int = 0
    squared_error: float = 0
    squared_signal: float = 0
    largest_error: float = 0

    @property
    def share(self) -> float:
        return self.differing / self.values

    @property
    def relative_error(self) -> float:
        """The RMS of the error over the RMS of the other model's values."""
        return float(np.sqrt(self.squared_error / max(self.squared_signal, 1e-30)))

    def add(self, other: "Difference") -> None:
        for name, amount in vars(other).items():
            combine = max if name == "largest_error" else sum
            setattr(self, name, combine((getattr(self, name), amount)))


@dataclass
class Comparison:
    traces: dict[str, Difference] = field(default_factory=dict)

    @classmethod
    def of(cls, integer: Traces, other: Traces) -> "Comparison":
        """Over the traces that both have, in the network's order."""
        found = {}
        for name in (name for name in integer if name in other):
            ours, theirs = integer[name], other[name].reshape(integer[name].shape)
            if theirs.dtype.kind == "f":
                error = np.abs(theirs - ours.astype(theirs.dtype))
                wrong, sizes = error >= 0.5, (_squared(error), _squared(theirs), error.max())
            else:
                wrong, sizes = ours != theirs, (0, 0, 0)
            total = int(np.count_nonzero(wrong))
            counts = ours.size, total, sum(bool(each.any()) for each in wrong) if total else 0
            found[name] = Difference(*counts, *map(float, sizes))
        return cls(found)

    def add(self, other: "Comparison") -> None:
        for name, difference in other.traces.items():
            self.traces.setdefault(name, Difference()).add(difference)

    @property
    def differing(self) -> int:
        return sum(each.differing for each in self.traces.values())

    @property
    def first_divergence(self) -> str | None:
        """The first layer whose spikes differ, or without spikes, the first value that does."""
        names = [name for name in self.traces if is_spikes(name)] or list(self.traces)
        return next((name for name in names if self.traces[name].differing), None)

    def rows(self) -> list[TraceRow]:
        return [
            {
                "trace": name,
                "values": each.values,
                "differing": each.differing,
                "samples_differing": each.samples_differing,
                "share": each.share,
                "relative_rms_error": each.relative_error if each.squared_signal else None,
                "largest_error": each.largest_error if each.squared_signal else None,
            }
            for name, each in self.traces.items()
        ]


def _squared(values: Floats) -> float:
    flat = values.ravel("K")  # in the order of memory, which takes no copy
    return float(flat @ flat)


def is_spikes(name: str) -> bool:
    return name.endswith((".spikes", ".output"))
