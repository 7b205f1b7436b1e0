"""Telling which layer of neurons each step belongs to, and keeping what it did."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor, nn

from pyrospike.model.imported.tracing.cells import Dynamics, TracedNeurons, dynamics_of
from pyrospike.model.imported.tracing.joins import added
from pyrospike.model.imported.tracing.operations import Origin, UnsupportedError
from pyrospike.model.imported.tracing.routes import Route
from pyrospike.model.imported.tracing.signals import EVERY_STEP, Signal, UntraceableError


class MiscalledError(UnsupportedError):
    """The module may only have been given its input in the wrong layout."""


class Layers(list[TracedNeurons]):
    """In the order in which they first ran."""

    def is_bit(self, signal: Signal) -> bool:
        single = (each for each in self if each.dynamics.rules.get("most_spikes", 1) == 1)
        return any(signal.route is each.fired for each in single)

    def step(
        self,
        name: str,
        module: Any,
        signal: Signal,
        result: Tensor,
        recurrence: Callable[[Signal], Signal] | None,
        level: Signal | None,
    ) -> tuple[Signal, Signal]:
        """One call of a module that states its dynamics. Returns its spikes and membranes.

        `recurrence` is the module's own feedback, and `level` its threshold, if that moves.
        """
        dynamics, signal = dynamics_of(module), signal.compact(name)
        fixed = {k: v for k, v in dynamics.constants.items() if not (level and k == "threshold")}
        placed = {key: signal.per_place(each) for key, each in fixed.items()}
        layer = self._layer(name, module, signal, replace(dynamics, constants=placed))
        first = layer.dynamics.constants
        if not all(each.allclose(first[key], 0, 0, equal_nan=True) for key, each in placed.items()):
            raise UntraceableError("its constants change from step to step. Keep them fixed")
        if level:
            is_late = dynamics.rules["reset_delay"]
            if level.route.depths != {layer.depth} or not level.step or not is_late:
                raise UntraceableError(
                    "only each neuron's own spikes may move its threshold, with reset_delay=True"
                )
            layer.levels.append((level.route, level.step))
        if layer.spikes and signal.step == len(layer.spikes):
            signal = signal.delayed(1, name)
        fired = self._record(layer, signal, (result / dynamics.spike_height).round(), module.mem)
        spikes = fired.affine(dynamics.spike_height, 0, name)
        if recurrence:
            earlier = spikes.delayed(1, name).indexed(spikes.index)
            signal = added(signal, recurrence(earlier), name)
        route = signal.affine(dynamics.input_gain, 0, name).route
        # Feedback that is written out starts from a constant.
        settles = len(layer.arrivals) == 1 and route.depths != layer.fed_by
        if layer.arrivals and route is not layer.arrivals[-1] and not settles:
            raise UntraceableError("the layers before it change from step to step. Keep them fixed")
        layer.arrivals.append(route)
        return spikes, fired.along(layer.held)

    def compare(
        self, name: str, site: nn.Module, excess: Signal, fire: str, values: Tensor, fired: Tensor
    ) -> Signal:
        """A comparison with 0, which is taken for a step of neurons that are written out."""
        excess = excess.compact(name)
        if excess.step is None or any(kind == "membranes" for kind, _ in excess.route.origins):
            raise UntraceableError(
                "only neurons may compare, a step at a time, and not on another module's membranes"
            )
        for layer in self:
            # A late reset compares the last step's membranes again.
            again = layer.arrivals[-1:] == [excess.route] and layer.compared[-1:] == [excess.step]
            if again and layer.site is site:
                return _of_step(layer, excess, len(layer.spikes))
        try:
            layer = self._layer(name, site, excess, Dynamics({}, {"fire": fire}))
        except MiscalledError:
            raise UntraceableError("it is not made once a step, on every sample whole") from None
        layer.arrivals.append(excess.route)
        layer.compared.append(excess.step)
        return self._record(layer, excess, fired, values)

    def _layer(
        self, name: str, site: nn.Module, given: Signal, dynamics: Dynamics
    ) -> TracedNeurons:
        """One module may serve several layers, which then differ in what they take."""
        route, step = given.route, given.step
        used = [each for each in self if each.site is site]
        found = next((each for each in used if _is_next(each, given)), None)
        is_new = step in (EVERY_STEP, 1) and all(each.arrivals[:1] != [route] for each in used)
        values = (given.index % (given.batch * route.size)).flatten().sort().values
        if not (found or is_new) or not torch.equal(values, torch.arange(given.batch * route.size)):
            expected = len(used[0].spikes) + 1 if used else 1
            raise MiscalledError(
                f"{name}: at its step {expected}, it is not given that step of every sample, whole."
            )
        if found is None:
            fired, held = (
                Route(Origin(quantity, len(self) + 1, name=name), (), route.shape)
                for quantity in ("spikes", "membranes")
            )
            static = step == EVERY_STEP
            self.append(TracedNeurons(name, site, fired, held, route.depths, static, dynamics))
        return found or self[-1]

    def _record(self, layer: TracedNeurons, like: Signal, fired: Tensor, held: Tensor) -> Signal:
        order = like.index.flatten().argsort()
        layer.spikes.append(fired.flatten()[order].view(like.batch, -1).to(torch.int16))
        layer.membranes.append(held.flatten()[order].view(like.batch, -1))
        return _of_step(layer, like, len(layer.spikes))


def _is_next(layer: TracedNeurons, given: Signal) -> bool:
    """Beside a static input, a layer's own spikes make its currents seem a step old."""
    done, route = len(layer.spikes), given.route
    if not layer.fed_by <= route.depths or route.shape != layer.fired.shape:
        return False
    if layer.static:
        return given.step == EVERY_STEP or (given.step == done and max(route.depths) >= layer.depth)
    return given.step == done + 1


def _of_step(layer: TracedNeurons, like: Signal, step: int) -> Signal:
    each = like.batch * like.route.size
    return Signal(layer.fired, like.batch, like.index % each + step * each)
