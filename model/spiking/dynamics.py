"""The equations of every kind of neuron, for those that snnTorch lacks.

Tensors are [sample, channel, row, column].
"""

import torch
from torch import Tensor

from pyrospike.common.arrays import Floats
from pyrospike.model.spiking.neurons import FloatNeurons


def nearest(levels: Tensor, values: Tensor) -> Tensor:
    """The lower of two that are as near, as in snnTorch's `state_quant`."""
    above = torch.bucketize(values.contiguous(), levels).clamp(1, len(levels) - 1)
    low, high = levels[above - 1], levels[above]
    return torch.where((values - low).abs() <= (high - values).abs(), low, high)


class Equations:
    """Neurons and their state, for currents `like` this one."""

    def __init__(self, neurons: FloatNeurons, like: Tensor) -> None:
        def each(values: Floats | None) -> Tensor:
            if values is None:
                return like.new_zeros(())
            return like.new_tensor(values)[..., None, None]

        self._neurons = neurons
        self._threshold, self._beta = each(neurons.threshold), each(neurons.beta)
        self._alpha, self._feedback = each(neurons.alpha), each(neurons.feedback)
        self._drift, self._reset_to = each(neurons.drift), each(neurons.reset_to)
        self._floor, self._levels = each(neurons.floor), each(neurons.levels).flatten()
        if neurons.adaptation:
            self._decay, self._rise = each(neurons.adaptation.decay), each(neurons.adaptation.rise)
        self._synapse = self._spikes = self._raised = self._owes = torch.zeros_like(like)
        self._membrane = self._synapse + each(neurons.start)

    def step(self, current: Tensor, heard: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """Spikes and membranes. The feedback takes `heard` for the last step's spikes, if given."""
        neurons = self._neurons
        current = current + self._fed_back(self._spikes if heard is None else heard)
        if neurons.alpha is not None:
            current = self._alpha * self._synapse + current
            self._synapse = self._snapped(current)
        self._owed = self._owes * self._price
        if neurons.adaptation:
            self._raised = self._decay * self._raised + self._rise * self._spikes
            if neurons.adaptation.compared_anew:
                self._spikes = self._count(self._membrane)
                self._owes = self._spikes if neurons.reset == "subtract" else self._owes
            if neurons.adaptation.as_raised:
                self._owed = self._owes * self._price
        membrane = self._snapped(self._charged(current))
        self._spikes = self._count(membrane)
        membrane = self._reset(membrane)
        self._membrane = membrane if neurons.floor is None else membrane.maximum(self._floor)
        return self._spikes, self._membrane

    @property
    def _price(self) -> Tensor:
        """What a reset takes off."""
        adaptation = self._neurons.adaptation
        is_raised = adaptation and adaptation.subtracted
        return self._threshold + self._raised if is_raised else self._threshold

    def _fed_back(self, spikes: Tensor) -> Tensor:
        if self._feedback.ndim == 4:
            return torch.einsum("oi,sirc->sorc", self._feedback[..., 0, 0], spikes)
        return self._feedback * spikes

    def _snapped(self, values: Tensor) -> Tensor:
        return values if self._neurons.levels is None else nearest(self._levels, values)

    def _charged(self, current: Tensor) -> Tensor:
        neurons, membrane, fired = self._neurons, self._membrane, self._spikes > 0
        if neurons.reset == "zero" and neurons.reset_delay:
            membrane = torch.where(fired, self._reset_to, membrane)
        membrane = self._beta * membrane + current + self._drift - self._owed
        return torch.where(fired, self._reset_to, membrane) if neurons.drops_input else membrane

    def _count(self, membrane: Tensor) -> Tensor:
        neurons, level = self._neurons, self._threshold + self._raised
        if neurons.most_spikes == 1:
            return (membrane > level if neurons.fire == ">" else membrane >= level).to(membrane)
        share = membrane / level
        count = share.ceil() - 1 if neurons.fire == ">" else share.floor()
        return count.clamp(0, neurons.most_spikes)

    def _reset(self, membrane: Tensor) -> Tensor:
        neurons, spikes, price = self._neurons, self._spikes, self._price
        if neurons.reset == "subtract now":
            return membrane - spikes * price
        if neurons.reset == "zero" and not neurons.reset_delay:
            return torch.where(spikes > 0, self._reset_to, membrane)
        if neurons.reset == "subtract" and neurons.reset_delay:
            self._owes = spikes
        elif neurons.reset == "subtract":
            # If it stays above the threshold, snnTorch compares the next step with a second one.
            membrane = membrane + self._owed - spikes * price
            self._owes = self._count(membrane)
        return membrane
