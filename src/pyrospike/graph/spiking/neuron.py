"""The integer description of a neuron."""

from typing import Literal

import numpy as np
from msgspec import Struct

from pyrospike.common.arrays import Ints
from pyrospike.model.spiking.neurons import Reset

Decay = int | tuple[int, ...]  # over 2**leak_shift: for all channels, or for each
MAX_LEAK_SHIFT = 12
MAX_FRACTION = 12


def _each(fractions: tuple[int, ...]) -> Ints:
    return np.array(fractions or 0)


class Neuron(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """snnTorch's `Leaky` on integers, with beta = leak / 2**leak_shift; or its `Synaptic`, with
    alpha = synapse / 2**leak_shift.

    The leak rounds up for `>` and down for `>=`. With beta 1 or 2**-k the spikes of a `Leaky` are
    then exactly those of real arithmetic. Other neurons need `fraction` bits and are only close.
    """

    leak: Decay = 1
    leak_shift: int = 1
    fraction: int = 0
    reset: Reset = "subtract"
    fire: Literal[">", ">="] = ">"
    reset_delay: bool = True
    synapse: Decay | None = None
    # Over 2**fraction, for a layer whose weights were trained as integers, and these were not.
    threshold_fraction: tuple[int, ...] = ()
    bias_fraction: tuple[int, ...] = ()

    def __post_init__(self) -> None:
        if not (0 <= self.leak_shift <= MAX_LEAK_SHIFT and 0 <= self.fraction <= MAX_FRACTION):
            raise ValueError(
                f"leak_shift must be 0 to {MAX_LEAK_SHIFT} and fraction 0 to {MAX_FRACTION}"
            )
        for decay in (self.leak, self.synapse or 0):
            if decay == () or not all(
                0 <= each <= 1 << self.leak_shift for each in np.ravel(decay).tolist()
            ):
                raise ValueError(f"a decay must be 0 to 1, not {decay}/2**{self.leak_shift}")
        if any(each >> self.fraction for each in self.threshold_fraction + self.bias_fraction):
            raise ValueError(f"a fraction must be less than 1, in {self.fraction} bits")

    @property
    def shapes(self) -> list[tuple[int, ...]]:
        """Of those fields that have a value for each channel."""
        given = self.leak, self.synapse, self.threshold_fraction, self.bias_fraction
        return [(len(each),) for each in given if isinstance(each, tuple) and each]

    @property
    def no_decay(self) -> int:
        return 1 << self.leak_shift

    @property
    def spare_units(self) -> int:
        """More than the fractions of a threshold and a bias add up to."""
        return 2 if self.threshold_fraction or self.bias_fraction else 0

    def fine_threshold(self, threshold: Ints) -> Ints:
        """With its fraction bits."""
        return (threshold << self.fraction) + _each(self.threshold_fraction)

    def fine_current(self, current: Ints) -> Ints:
        """[..., channel] with its fraction bits."""
        return (current << self.fraction) + _each(self.bias_fraction)

    @property
    def beta(self) -> np.typing.NDArray[np.float64]:
        """One value, or one for each channel."""
        return np.asarray(self.leak, np.float64) / (1 << self.leak_shift)

    @property
    def exact(self) -> bool:
        """Whether the spikes equal those of real arithmetic."""
        leaks = np.ravel(self.leak).tolist()
        return self.synapse is None and all(leak.bit_count() <= 1 for leak in leaks)

    def is_exact_in_floats(
        self, largest: int, threshold: Ints, steps: int, shows_rounding: bool
    ) -> bool:
        """Whether snnTorch in float64 gives the same, for membranes up to `largest`."""
        halvings = -int(np.log2(self.beta[self.beta > 0].min(initial=1)))
        if not self.exact or (halvings and shows_rounding):
            return False
        digits = largest.bit_length() + halvings * (steps - 1)
        # snnTorch resets by a float32 spike times the threshold.
        return digits <= 52 and int(threshold.max()) < 1 << 24

    @property
    def rounding(self) -> int:
        """What is added before the leak's shift."""
        return (1 << self.leak_shift) - 1 if self.fire == ">" else 0

    @property
    def synapse_rounding(self) -> int:
        return 1 << self.leak_shift >> 1

    @property
    def passes_current(self) -> bool:
        """Whether the membrane is just the step's current."""
        return self.leak == 0 and self.synapse is None and self.reset == "none"

    @property
    def subtracts_at_once(self) -> bool:
        """snnTorch then still takes a threshold off before comparing, if the membrane stayed
        above it after the last subtraction."""
        return self.reset == "subtract" and not self.reset_delay

    @property
    def drops_input(self) -> bool:
        """A `Synaptic` that resets to zero a step late is zero for all of that step."""
        return self.reset == "zero" and self.reset_delay and self.synapse is not None
