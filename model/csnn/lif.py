"""snnTorch's `Leaky` over all steps at once, with the same spikes and gradients."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from pyrospike.model.csnn.spec import CsnnSpec, Surrogate


@dataclass(frozen=True)
class Neurons:
    spec: CsnnSpec
    threshold: Tensor  # [channel, 1, 1], or one value for all
    surrogate: Surrogate = "fast-sigmoid"
    round_leak: Callable[[Tensor], Tensor] | None = None  # in place; makes integer membranes

    def run(self, currents: Tensor) -> Iterator[tuple[Tensor, Tensor]]:
        """Each step's membrane and spikes, in buffers that the next step overwrites.

        Currents are [step, sample, channel, row, column]; a single step is a constant current.
        """
        spec = self.spec
        compare = torch.gt if spec.fire == ">" else torch.ge
        membrane, fired = torch.zeros_like(currents[0]), torch.zeros_like(currents[0])
        # Laid out like the membrane, the thresholds do not break up the vectorised loops.
        threshold = torch.empty_like(membrane[:1]).copy_(self.threshold)
        for current in currents.expand(spec.steps, *membrane.shape):
            if spec.reset == "zero":
                membrane.addcmul_(membrane, fired, value=-1)
            if self.round_leak:
                self.round_leak(membrane.mul_(spec.beta)).add_(current)
            else:
                torch.add(current, membrane, alpha=spec.beta, out=membrane)
            if spec.reset == "subtract":
                membrane.addcmul_(fired, threshold, value=-1)
            yield membrane, compare(membrane, threshold, out=fired)

    def __call__(self, currents: Tensor) -> Tensor:
        """Spikes for every step, with surrogate gradients through time."""
        spikes: Tensor = _ThroughTime.apply(currents, self)  # type: ignore[no-untyped-call]
        return spikes


def snntorch_surrogate(name: Surrogate) -> Callable[[Tensor], Tensor]:
    from snntorch import surrogate

    makers = {
        "fast-sigmoid": surrogate.fast_sigmoid,
        "atan": surrogate.atan,
        "spike-rate-escape": surrogate.spike_rate_escape,
        "straight-through": surrogate.straight_through_estimator,
    }
    spike: Callable[[Tensor], Tensor] = makers[name]()
    return spike


def _steps_like(frame: Tensor, steps: int) -> Tensor:
    """Room for `steps` tensors laid out like `frame`."""
    return frame.new_empty_strided((steps, *frame.shape), (frame.numel(), *frame.stride()))


class _ThroughTime(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, currents: Tensor, neurons: Neurons) -> Tensor:
        spikes = _steps_like(currents[0], neurons.spec.steps)
        excess = torch.empty_like(spikes)
        for step, (membrane, fired) in enumerate(neurons.run(currents)):
            spikes[step] = fired
            if ctx.needs_input_grad[0]:
                torch.sub(membrane, neurons.threshold, out=excess[step])
        ctx.neurons, ctx.constant = neurons, len(currents) == 1
        ctx.save_for_backward(excess, spikes)
        return spikes

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, None]:
        excess, spikes = ctx.saved_tensors
        spec: CsnnSpec = ctx.neurons.spec
        spike = snntorch_surrogate(ctx.neurons.surrogate)
        result = torch.empty_like(excess)
        later = torch.zeros_like(excess[0])
        for step in reversed(range(spec.steps)):
            with torch.enable_grad():
                above = excess[step].detach().requires_grad_()
                (direct,) = torch.autograd.grad(spike(above), above, gradients[0][step])
            # As in snnTorch, no gradient flows through the reset signal itself.
            if spec.reset == "zero":
                later = later * (1 - spikes[step])
            later = torch.add(direct, later, alpha=spec.beta, out=result[step])
        return result.sum(0, keepdim=True) if ctx.constant else result, None
