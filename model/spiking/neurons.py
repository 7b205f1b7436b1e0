"""Spiking neurons in real numbers."""

from typing import Literal

import numpy as np
from msgspec import Struct

from pyrospike.common.arrays import Floats

# The first three are snnTorch's. The last takes the threshold off in the step of the spike, before
# the leak, and does nothing else; `reset_delay` has no bearing on it.
Reset = Literal["subtract", "zero", "none", "subtract now"]
VOLTAGES = ("drift", "start", "reset_to", "floor")  # optional, and in the membrane's units


class FloatAdaptation(Struct, frozen=True, forbid_unknown_fields=True):
    """The threshold is raised by `r[t] = decay * r[t - 1] + rise * spikes[t - 1]`."""

    decay: Floats
    rise: Floats
    subtracted: bool = False  # a reset takes off the raised threshold, not the resting one
    as_raised: bool = False  # one that is a step late takes off that step's, as in Bellec's LSNN
    # With `as_raised`: a late reset goes by the last membrane against this step's threshold, not
    # by the last spike, as in an snnTorch neuron whose `threshold` is moved.
    compared_anew: bool = False


class FloatNeurons(Struct, frozen=True, forbid_unknown_fields=True):
    """snnTorch's `Leaky` or, with `alpha`, its `Synaptic`. Arrays have one value a channel.

    `dynamics.py` has the equations of every field.
    """

    threshold: Floats
    beta: Floats
    alpha: Floats | None = None
    reset: Reset = "subtract"
    reset_delay: bool = True
    fire: Literal[">", ">="] = ">"
    # Weights from the last step's spikes at the same position to the current, as in `RLeaky` and
    # `RSynaptic`: [channel] for one to one, or [channel, channel that fired] for all to all.
    feedback: Floats | None = None
    feedback_step: Floats | None = None  # as a layer's `weight_step`
    levels: Floats | None = None  # rising; membrane and synapse go to the nearest: `state_quant`
    drift: Floats | None = None  # added to the membrane at each step: (1 - beta) * v_leak
    start: Floats | None = None  # the membrane before the first step
    reset_to: Floats | None = None  # what a reset to "zero" leaves: v_reset
    floor: Floats | None = None  # the least membrane, after any reset
    adaptation: FloatAdaptation | None = None
    most_spikes: int | None = 1  # in a step, one for each whole threshold; None for no limit

    def __post_init__(self) -> None:
        channels = self.threshold.shape
        each = [self.beta, self.alpha, self.feedback_step, *self.voltages.values()]
        if self.adaptation:
            each += [self.adaptation.decay, self.adaptation.rise]
        if any(array is not None and array.shape != channels for array in each):
            raise ValueError("needs each constant of the neurons once a channel")
        if self.feedback is not None and self.feedback.shape not in (channels, channels * 2):
            raise ValueError(f"feedback of {self.feedback.shape} does not fit {channels} neurons")
        if self.levels is not None and not (
            self.levels.ndim == 1 and len(self.levels) > 1 and (np.diff(self.levels) >= 0).all()
        ):
            raise ValueError("the levels of a state must be two or more rising values")
        if self.most_spikes is not None and self.most_spikes < 1:
            raise ValueError(f"most_spikes must be at least 1, not {self.most_spikes}")
        if self.most_spikes != 1 and (self.adaptation or self.reset == "subtract"):
            raise ValueError("several spikes in a step need a fixed threshold, subtracted at once")

    @property
    def voltages(self) -> dict[str, Floats]:
        given = {name: getattr(self, name) for name in VOLTAGES}
        return {name: values for name, values in given.items() if values is not None}

    @property
    def drops_input(self) -> bool:
        """All but a `Leaky` that reset to zero a step late are zero for all of that step."""
        is_leaky = self.alpha is None and self.feedback is None
        return self.reset == "zero" and self.reset_delay and not is_leaky

    @property
    def is_plain(self) -> bool:
        """Whether they are a `Leaky` or a `Synaptic`, and no more."""
        return self.in_snntorch and self.feedback is None and self.levels is None

    @property
    def in_snntorch(self) -> bool:
        """Whether snnTorch has these neurons. Its `RSynaptic` ignores `reset_delay=False`."""
        if self.voltages or self.adaptation or self.most_spikes != 1:
            return False
        is_rsynaptic = self.feedback is not None and self.alpha is not None
        return self.reset != "subtract now" and (self.reset_delay or not is_rsynaptic)
