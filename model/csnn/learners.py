"""The two ways in which a CSNN learns.

From scratch it learns through its twin. Its own weights learn in fine-tuning, and through time.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable

import torch
from torch import Tensor
from torch.nn import functional

from pyrospike.model.csnn.layers import rates_with_twin_gradient, spiking_rates
from pyrospike.model.csnn.muon import Muon
from pyrospike.model.csnn.network import Csnn
from pyrospike.model.csnn.options import Schedule
from pyrospike.model.csnn.ternary import is_ternary
from pyrospike.model.csnn.twin import Twin

_TWIN_WEIGHT_DECAY = 0.15
# A new fire is less like the few that were heard than a new sound is like the many.
_ALARM_WEIGHT = 1.5
_TERNARY_FROM = 0.55  # of the epochs with estimated rates
_SETTLING = ((0, 0), (0.55, 2), (0.73, 3))  # from this share of the spiking epochs, so many layers
# Spiking updates, in units of the learning rate: a weight's is relative to its layer's RMS.
_WEIGHT_STEP, _BIAS_STEP = 1.7, 0.5


def count_losses(rates: Tensor, labels: Tensor, steps: int) -> Tensor:
    """For each clip: the right class should always fire, and the others never."""
    return steps * (rates - functional.one_hot(labels, rates.shape[1])).square().mean(1)


def count_loss(rates: Tensor, labels: Tensor, steps: int) -> Tensor:
    """snnTorch's `mse_count_loss`."""
    return count_losses(rates, labels, steps).mean()


def ramp(progress: float) -> float:
    """The learning rate's share of its peak. The long way down averages the weights."""
    return min(1, (progress + 0.002) / 0.03, (1 - progress) / 0.7)


def set_learning_rate(optimizer: torch.optim.Optimizer, share: float) -> None:
    for group in optimizer.param_groups:
        group["lr"] = group.setdefault("peak", group["lr"]) * share


class Learner(ABC):
    network: Csnn
    optimizer: torch.optim.Optimizer
    frames: int | None = None  # if it learns from less than whole clips
    spiking = True  # only the twin can do without spikes

    def begin(self, epoch: int) -> None:  # noqa: B027
        """Prepare for an epoch, counted from the start of training."""

    @abstractmethod
    def gradients(self, x: Tensor, labels: Tensor) -> Tensor:
        """Leave the gradients of a normalised batch's loss in the parameters; give each clip's."""

    def learn(self, x: Tensor, labels: Tensor, rate_share: float) -> Tensor:
        set_learning_rate(self.optimizer, rate_share)
        self.optimizer.zero_grad()
        losses = self.gradients(self.network.norm(x), labels)
        self.optimizer.step()
        return losses


class TwinLearner(Learner):
    def __init__(self, network: Csnn, twin: Twin, schedule: Schedule) -> None:
        self.network, self.twin, self.frames = network, twin, twin.frames
        self.schedule = schedule
        *kernels, last = (each for each in twin.parameters() if each.ndim > 1)
        others = [last, *(each for each in twin.parameters() if each.ndim == 1)]
        self.optimizer = Muon(kernels, others, schedule.learning_rate, _TWIN_WEIGHT_DECAY)

    def begin(self, epoch: int) -> None:
        estimated, total = self.schedule.twin_epochs, self.schedule.epochs
        self.spiking = epoch >= estimated
        if self.schedule.ternary:
            spiked = (epoch - estimated) / max(total - estimated, 1)
            settled = max(layers for share, layers in _SETTLING if spiked >= share or not layers)
            self.twin.constrain(epoch >= _TERNARY_FROM * estimated, settled)

    def gradients(self, x: Tensor, labels: Tensor) -> Tensor:
        rates = self.twin(x, self.spiking)
        # Clipped in value only, so that a saturated wrong answer still learns.
        rates = rates + (rates.clamp(0, 1) - rates).detach()
        losses = count_losses(rates, labels, self.network.spec.steps)
        is_alarm = labels == rates.shape[1] - 1
        torch.autograd.backward(torch.where(is_alarm, _ALARM_WEIGHT * losses, losses).mean())
        return losses.detach()


class SpikingLearner(Learner):
    def __init__(self, network: Csnn, schedule: Schedule) -> None:
        self.network, self.schedule = network, schedule
        rate = schedule.learning_rate
        groups = []
        for layer in network.layers():
            if schedule.ternary and is_ternary(layer.weight):
                continue  # any small step would take it off its grid
            size = layer.weight.detach().square().mean().sqrt().item()
            scales = (1, 1) if schedule.paper else (_WEIGHT_STEP * size, _BIAS_STEP)
            groups += [{"params": [layer.weight], "lr": rate * scales[0]}]
            groups += [{"params": [layer.bias], "lr": rate * scales[1]}]
        self.optimizer = torch.optim.Adam(groups)

    def gradients(self, x: Tensor, labels: Tensor) -> Tensor:
        surrogate = self.schedule.surrogate
        layers = self.network.layers(surrogate or "fast-sigmoid")
        rates_of = spiking_rates if surrogate else rates_with_twin_gradient
        losses = []
        for part, truth in micro_batches(x, labels, 2 if surrogate else 8):
            rates = rates_of(layers, part)[-1].flatten(1)
            losses.append(count_losses(rates, truth, self.network.spec.steps))
            torch.autograd.backward(losses[-1].sum() / len(x))
        if not self.schedule.paper:
            # As in the twin, when in the clip a crackle comes must not matter.
            gradient = next(layer for layer in layers if layer.pool == 1).weight.grad
            assert gradient is not None
            gradient.copy_(gradient.mean(2, keepdim=True))
        return torch.cat(losses).detach()


def micro_batches(x: Tensor, y: Tensor, cpu_size: int) -> Iterable[tuple[Tensor, Tensor]]:
    """A CPU is faster on pieces that fit its cache."""
    size = cpu_size if x.is_cpu else 64
    return zip(torch.split(x, size), torch.split(y, size), strict=True)
