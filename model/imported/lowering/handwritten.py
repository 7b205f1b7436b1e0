"""Finding the constants of neurons whose equations are written out in a module's `forward`.

The tracer has recorded their arithmetic for each step. It is run again on probes, whose responses
give the constants, and a kind of neuron is accepted only if it then fires alike on random input.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache, reduce
from typing import Any

import torch
from torch import Tensor

from pyrospike.model.imported.tracing.cells import Dynamics, TracedNeurons
from pyrospike.model.imported.tracing.operations import (
    Activation,
    Lag,
    Product,
    Rescale,
    Sum,
    Total,
    UnsupportedError,
)
from pyrospike.model.imported.tracing.routes import Route
from pyrospike.model.spiking.dynamics import Equations

Values = Callable[[Route, int], Tensor]  # of a route, as of a step

_STEPS, _PROBES = 12, 256
_NOTHING = 1e-9  # what double precision leaves of a term that is not there
_RESETS = (
    ("subtract", True),
    ("subtract now", True),
    ("zero", False),
    ("zero", True),
    ("none", True),
)


class _Arithmetic:
    """The first steps of one neuron in each channel. Values are [probe, channel].

    Its inputs are the routes at which the arithmetic begins, each with the steps that it is late.
    """

    def __init__(self, layer: TracedNeurons) -> None:
        self.layer, self.channels = layer, layer.fired.shape[0]
        self.steps = list(zip(layer.arrivals, layer.compared, strict=True))[:_STEPS]
        latest: dict[Route, int] = {}

        def note(route: Route, step: int) -> Tensor:
            is_static = layer.static and route.depths == {0}
            latest[route] = max(latest.get(route, 0), len(self.steps) if is_static else step)
            return torch.zeros(1, self.channels, dtype=torch.float64)

        self.excesses(note, forced=0)
        lags = {route: len(self.steps) - step for route, step in latest.items()}
        self.inputs = {route: lag for route, lag in lags.items() if lag < 2}
        if not self.inputs or min(self.inputs.values()):
            raise UnsupportedError(f"{layer.name}: its input comes a step late. Do not delay it.")
        self.main = max(self.inputs, key=lambda route: (-self.inputs[route], route.weighted))

    def excesses(self, given: Values, forced: int | None) -> Tensor:
        """[step, probe, channel]. If `forced`, it fires at that step alone, or never for 0."""
        fired: list[Tensor] = []
        value = _evaluator(self.layer, fired, given)
        found = []
        for step, (route, as_of) in enumerate(self.steps, 1):
            found.append(value(route, as_of))
            spikes = found[-1] > 0 if forced is None else torch.tensor(step == forced)
            fired.append(spikes.double())
        shape = max(each.shape for each in found)
        return torch.stack([each.expand(shape) for each in found])

    def driven(self, currents: Tensor, forced: int | None, at: Route | None = None) -> Tensor:
        """With `currents` [step, probe, channel] at one input, and none at the others."""

        def given(route: Route, step: int) -> Tensor:
            # The first step has an input of its own where its feedback was a constant.
            is_driven = (route if route in self.inputs else self.main) is (at or self.main)
            return currents[max(step, 1) - 1] if is_driven else torch.zeros_like(currents[0])

        return self.excesses(given, forced)

    def held(self, level: Tensor | float, forced: int = 0, at: Route | None = None) -> Tensor:
        """[step, channel] for a steady input, and at least three steps."""
        ones = torch.ones(len(self.steps), 1, self.channels, dtype=torch.float64)
        found = self.driven(level * ones, forced, at)[:, 0]
        return torch.cat([found, found[-1:], found[-1:]])


def _by_channel(layer: TracedNeurons, constant: Tensor) -> Tensor:
    return constant.double().expand(layer.fired.size).reshape(layer.fired.shape[0], -1)[:, 0]


def _evaluator(layer: TracedNeurons, fired: list[Tensor], given: Values) -> Values:
    """Of the arithmetic on a layer's spikes, `fired` at each step, and on the routes `given`."""

    @cache
    def value(route: Route, step: int) -> Tensor:
        match route.operation:
            case _ if route is layer.fired:
                return fired[step - 1]
            case Rescale(gain, shift):
                before = value(route.inputs[0], step)
                return _by_channel(layer, gain) * before + _by_channel(layer, shift)
            case Sum() | Product() as operation:
                a, b = (value(each, step) for each in route.inputs)
                return a + b if isinstance(operation, Sum) else a * b
            case Lag(steps):
                return value(route.inputs[0], step - steps)
            case Total(decay):
                kept = _by_channel(layer, decay) * value(route, step - 1) if step > 1 else 0
                return kept + value(route.inputs[0], step)
            case Activation() as operation:
                raise operation.refused()
        return given(route, step)

    return value


def with_moving_threshold(layer: TracedNeurons) -> Dynamics:
    """Of an snnTorch module whose `threshold` is set from its spikes between the steps."""
    dynamics, levels = layer.dynamics, layer.levels[:_STEPS]
    resting = _by_channel(layer, dynamics.constants["threshold"])

    def raised(spikes: list[int]) -> Tensor:
        value = _evaluator(layer, [*torch.tensor(spikes)], lambda *_: torch.tensor(torch.nan))
        return torch.stack([value(route, step) - resting for route, step in levels])

    once, always = raised([1] + [0] * _STEPS), raised([1] * _STEPS)
    rise, decay = once[0], (once[:2][-1] / once[0]).nan_to_num().clamp(0, 1)
    wanted = rise * decay ** torch.arange(len(levels))[:, None]
    slack = 1e-6 * float(resting.abs().max())  # the first threshold has single precision
    if not (once.allclose(wanted, atol=slack) and always.allclose(wanted.cumsum(0), atol=slack)):
        raise UnsupportedError(
            f"{layer.name}: its threshold does not start at rest, rise by a constant with each "
            "spike and decay by a constant factor. A core has no other kind."
        )
    area = layer.fired.size // len(resting)
    constants = {"rise": rise.repeat_interleave(area), "decay": decay.repeat_interleave(area)}
    rules = dict.fromkeys(("subtracted", "as_raised", "compared_anew"), True)
    return replace(dynamics, constants=dynamics.constants | constants, rules=dynamics.rules | rules)


def identify(layer: TracedNeurons) -> tuple[Route, Dynamics]:
    """The neurons' currents, and their dynamics."""
    arithmetic = _Arithmetic(layer)
    rest = arithmetic.held(0)
    gains = {
        route: (arithmetic.held(1, at=route) - rest)[lag]
        for route, lag in arithmetic.inputs.items()
    }
    gain = gains[arithmetic.main]
    # The response to one pulse is 1, alpha + beta, (alpha + beta)^2 - alpha beta, and so on.
    second, third = ((arithmetic.held(1) - rest).diff(dim=0)[:2] / gain).nan_to_num()
    bias = torch.where(second > _NOTHING, (rest[1] - rest[0]) / second, (rest[0] + 1).clamp(min=0))
    bias = bias.where((second > _NOTHING) | (rest[0] >= 0), 0)
    threshold = bias - rest[0]
    product = second**2 - third if len(arithmetic.steps) > 2 else torch.zeros_like(second)
    after_spike = (arithmetic.held(-bias / gain, forced=1) + threshold)[1:3]
    area = layer.fired.size // arithmetic.channels

    for decays in _decays(second, product):
        for constants, rules in _resets(decays | {"threshold": threshold}, after_spike):
            dynamics = Dynamics(constants, rules | layer.dynamics.rules)
            if _fires_alike(arithmetic, dynamics, gain, bias):
                placed = {name: each.repeat_interleave(area) for name, each in constants.items()}
                return _currents(arithmetic, gains, bias), Dynamics(placed, dynamics.rules)
    raise UnsupportedError(
        f"{layer.name}: its equations are no neuron that a core has. Those have a leak, and may "
        "have a synapse, a reset by subtraction or to a constant, feedback, and a threshold that "
        "rises with each spike and decays. Their states start from constants."
    )


def _decays(total: Tensor, product: Tensor) -> Iterator[dict[str, Tensor]]:
    """Only the reset shows which of two is the membrane's."""
    if (product.abs() < _NOTHING).all():
        yield {"beta": total.clamp(0, 1)}
    root = (total**2 - 4 * product).clamp(min=0).sqrt()
    slow, fast = ((total + side * root).div(2).clamp(0, 1) for side in (1, -1))
    yield {"beta": slow, "alpha": fast}
    yield {"beta": fast, "alpha": slow}


def _resets(
    constants: dict[str, Tensor], after_spike: Tensor
) -> Iterator[tuple[dict[str, Tensor], dict[str, Any]]]:
    """Each reset, with each way to explain what else a spike does in the next two steps."""
    beta, threshold = constants["beta"], constants["threshold"]
    rests = {}
    for reset, delay in _RESETS:
        taken = {"subtract": threshold, "subtract now": beta * threshold}.get(reset, 0 * beta)
        rests[reset, delay] = after_spike + torch.stack([taken, beta * taken])
    for (reset, delay), (first, _) in rests.items():
        if (first.abs() <= _NOTHING * threshold.abs()).all() or not after_spike.any():
            yield constants, {"reset": reset, "reset_delay": delay}
    for (reset, delay), (first, second) in rests.items():
        rules: dict[str, Any] = {"reset": reset, "reset_delay": delay}
        raised = {"rise": -first, "decay": (second / first).nan_to_num().clamp(0, 1)}
        yield constants | {"reset_to": (first / beta).nan_to_num()}, rules
        yield constants | {"feedback": first}, rules
        yield constants | raised, rules
        yield constants | raised, rules | {"subtracted": True}
    # An LSNN subtracts the threshold that the spike has already raised, so the rise shows twice.
    first, second = rests["subtract", True]
    raised = {"rise": -first / 2, "decay": (2 * second / first - beta).nan_to_num().clamp(0, 1)}
    yield constants | raised, {"reset": "subtract", "subtracted": True, "as_raised": True}


def _fires_alike(arithmetic: _Arithmetic, dynamics: Dynamics, gain: Tensor, bias: Tensor) -> bool:
    shape = len(arithmetic.steps), _PROBES, arithmetic.channels
    noise = torch.randn(shape, generator=torch.Generator().manual_seed(0), dtype=torch.float64)
    noise = noise[:1].expand(shape) if arithmetic.layer.static else noise
    sizes = torch.logspace(-1.5, 1, _PROBES)[:, None] * dynamics.constants["threshold"]
    currents = sizes * (noise + 0.5)
    theirs = arithmetic.driven((currents - bias) / gain, None) > 0
    maps = currents[..., None, None]
    equations = Equations(dynamics.neurons(Tensor.numpy), maps[0])
    ours = torch.stack([equations.step(each)[0] for each in maps])
    return torch.equal(ours.view(shape) > 0, theirs)


def _currents(arithmetic: _Arithmetic, gains: dict[Route, Tensor], bias: Tensor) -> Route:
    name, area = arithmetic.layer.name, arithmetic.layer.fired.size // arithmetic.channels
    parts = []
    for route, gain in gains.items():
        shift = bias if route is arithmetic.main else torch.zeros_like(bias)
        each = (values.repeat_interleave(area) for values in (gain, shift))
        part = route.then(Rescale(*each, name=name))
        parts.append(part.then(Lag(1, name=name)) if arithmetic.inputs[route] else part)
    return reduce(lambda a, b: a.then(Sum(name=name), b), parts)
