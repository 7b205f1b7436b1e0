"""What a float model's outputs mean, and how they come from its last layer."""

from typing import Any, Literal

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from pyrospike.common.arrays import Floats

Task = Literal["detection", "classification", "regression"]
UNUSED = -1  # a neuron that is part of no output


class Outputs(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """The last layer's `readout` gives a number for each neuron: its count of spikes, or the sum or
    the last of its membranes. With `each_step`, it gives every step's spike or membrane instead.

    An output's score is the sum of those numbers over its `members`, and the model's own value for
    it is `gain` times the score plus `shift`.

    A detector has an alarm class, which wins ties and stands in every faulty result. Any other
    classifier takes the first best score. A regression decides nothing.
    """

    task: Task = "detection"
    each_step: bool = False
    members: tuple[int, ...] = ()  # each neuron's output; by default, a neuron is an output
    gain: tuple[float, ...] = (1.0,)  # this and `shift`: one for all outputs, or one for each
    shift: tuple[float, ...] = (0.0,)

    def __post_init__(self) -> None:
        if not np.isfinite([*self.gain, *self.shift]).all():
            raise ValueError("the outputs' gains and shifts must be finite")
        is_even = len(set(self.gain)) == len(set(self.shift)) == 1 and self.gain[0] > 0
        if self.task != "regression" and not is_even:
            raise ValueError("class scores need one positive gain and one shift")
        if self.each_step and self.members:
            raise ValueError("sums of outputs at each step need a last Linear")
        if self.each_step and self.task == "detection":
            raise ValueError("a detector decides once, after the last step")

    def check(self, count: int) -> None:
        """Raises ValueError unless this describes `count` outputs."""
        if count < (1 if self.task == "regression" else 2):
            raise ValueError("a model needs two or more distinct classes, or one or more values")
        if not {len(self.gain), len(self.shift)} <= {1, count}:
            raise ValueError(f"needs one gain and shift, or one for each of {count} outputs")
        if self.members and set(self.members) - {UNUSED} != set(range(count)):
            raise ValueError(f"each of {count} outputs needs a neuron, and no other output has any")

    def values(self, scores: NDArray[Any]) -> Floats:
        """The model's own values, for the float layers' scores [..., output]."""
        values: Floats = scores * np.array(self.gain) + np.array(self.shift)
        return values


def summed(numbers: NDArray[Any], members: tuple[int, ...]) -> NDArray[Any]:
    """[..., output] from [..., neuron]."""
    if not members:
        return numbers
    belongs = np.equal.outer(members, np.arange(max(members) + 1))
    sums: NDArray[Any] = numbers @ belongs.astype(numbers.dtype)
    return sums
