"""Layers of neurons as they were seen to run, and the constants of the modules that state them."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, cast

import snntorch
import torch
from torch import Tensor, nn

from pyrospike.common.arrays import Floats
from pyrospike.model.imported.tracing.routes import Route
from pyrospike.model.imported.tracing.signals import UntraceableError
from pyrospike.model.spiking.neurons import FloatAdaptation, FloatNeurons

_KNOWN = snntorch.Leaky, snntorch.Synaptic, snntorch.RLeaky, snntorch.RSynaptic, snntorch.Lapicque
_INSTEAD = {
    "Alpha": "Use Synaptic",
    "LeakyParallel": "Its membranes pass a ReLU. Use a Linear and Leaky",
    "SLSTM": "Use RLeaky or RSynaptic",
}


@dataclass(frozen=True)
class Dynamics:
    """The fields of `FloatNeurons`. Constants, such as an adaptation's `decay` and `rise`,
    broadcast against the neurons."""

    constants: dict[str, Tensor]
    rules: dict[str, Any]
    input_gain: Tensor | float = 1.0
    spike_height: Tensor | float = 1.0

    def neurons(self, spread: Callable[[Tensor], Floats]) -> FloatNeurons:
        """`spread` gives a constant for each channel."""
        given: dict[str, Any] = {name: spread(each) for name, each in self.constants.items()}
        given |= self.rules
        if "rise" in given:
            own = {
                name: given.pop(name) for name in FloatAdaptation.__struct_fields__ if name in given
            }
            given["adaptation"] = FloatAdaptation(**own)
        return FloatNeurons(**given)


@dataclass
class TracedNeurons:
    """Values are [sample, place in the map], for each step."""

    name: str
    site: nn.Module  # the neurons, or the module that computes them by hand
    fired: Route
    held: Route  # their membranes
    fed_by: frozenset[int]  # the depths that its first step took
    static: bool  # it takes the same input at every step
    dynamics: Dynamics  # with one value, or one for each place
    arrivals: list[Route] = field(default_factory=list)
    spikes: list[Tensor] = field(default_factory=list)
    membranes: list[Tensor] = field(default_factory=list)
    # Where the equations are written out, all that shows is what they compare with 0: `arrivals`
    # and `membranes` are then the membranes' excess over the threshold, as of these steps.
    compared: list[int] = field(default_factory=list)
    # A module's threshold from the second step on, if its spikes move it, and as of which step.
    levels: list[tuple[Route, int]] = field(default_factory=list)

    @property
    def depth(self) -> int:
        return self.fired.rank[0]


class NeuronCell(nn.Module):
    """Neurons that state their dynamics. Like snnTorch's, they keep their membranes in `mem`."""

    mem: Tensor
    dynamics: Dynamics


def states_dynamics(module: nn.Module) -> bool:
    """A subclass with a `forward` of its own is followed through its arithmetic instead."""
    if isinstance(module, snntorch.SpikingNeuron):
        return (
            _is_plain(module)
            or not getattr(module, "reset_delay", True)
            or bool(module.state_quant)
        )
    return isinstance(module, NeuronCell | snntorch.LeakyParallel)


def overridden_kind(module: nn.Module) -> type | None:
    """The snnTorch class whose `forward` a subclass replaces, and may call."""
    kinds = (each for each in _KNOWN if isinstance(module, each) and not states_dynamics(module))
    return next(kinds, None)


def dynamics_of(module: nn.Module) -> Dynamics:
    if isinstance(module, NeuronCell):
        return module.dynamics
    if not isinstance(module, _KNOWN):
        instead = _INSTEAD.get(type(module).__name__, "Use Leaky, Synaptic, RLeaky or RSynaptic")
        raise UntraceableError(f"this kind of neuron is not supported. {instead}")
    cell = cast(Any, module)
    if cell.inhibition:
        raise UntraceableError("inhibition is not supported. Turn it off")
    if cell.spike_grad(3 * cell.threshold.abs().max()[None]).item() != 1:
        raise UntraceableError("its spike_grad gives more than 0 and 1. Use one of snnTorch's")
    constants, gain = {"threshold": cell.threshold, "beta": cell.beta.clamp(0, 1)}, 1.0
    if hasattr(cell, "alpha"):
        constants["alpha"] = cell.alpha.clamp(0, 1)
    if isinstance(cell, snntorch.Lapicque):
        gain, constants["beta"] = cell.time_step / cell.C, 1 - cell.time_step / (cell.R * cell.C)
        if cell.reset_mechanism == "zero":
            constants["alpha"] = torch.tensor(0.0)  # it drops the next input, as Synaptic does
    # snnTorch's RSynaptic takes reset_delay=False, and then resets only a copy of its membrane.
    is_late = isinstance(cell, snntorch.RSynaptic) and _is_plain(cell)
    rules = {
        "reset": cell.reset_mechanism,
        "reset_delay": is_late or getattr(cell, "reset_delay", True),
        "fire": ">=" if cell.spike_grad(torch.zeros(1)).item() else ">",
        "levels": _levels(cell.state_quant) if cell.state_quant else None,
    }
    return Dynamics(constants, rules, gain, cell.graded_spikes_factor)


def _is_plain(cell: nn.Module) -> bool:
    return type(cell).forward.__module__.startswith("snntorch.")


def _levels(quantizer: Any) -> Floats:
    held = inspect.getclosurevars(quantizer).nonlocals if inspect.isfunction(quantizer) else {}
    if not isinstance(levels := held.get("levels"), Tensor):
        raise UntraceableError("its state_quant is not snntorch.functional.quant's. Use that")
    return levels.float().sort().values.numpy()
