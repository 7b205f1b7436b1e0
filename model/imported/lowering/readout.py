"""Which of a module's results is the network's output."""

from dataclasses import dataclass

import torch
from torch import Tensor

from pyrospike.model.imported.tracing.calling import Run
from pyrospike.model.imported.tracing.operations import Activation, Total, UnsupportedError
from pyrospike.model.imported.tracing.routes import Route
from pyrospike.model.imported.tracing.signals import (
    UNSET,
    Lost,
    Signal,
    UntraceableError,
    arranged,
    picking,
)
from pyrospike.model.spiking.layer import Readout

_KEEP_THE_ORDER = ("softmax", "log_softmax", "sigmoid")


@dataclass(frozen=True)
class Returned:
    route: Route  # with a channel for each output, in the module's order
    values: Tensor  # [step, sample, output], with NaN for the steps that it does not return
    squash: Activation | None = None  # came last, and leaves the best class the best

    @property
    def counts(self) -> bool:
        """Whether it is made of spikes alone."""
        route = self.route
        kinds = {quantity for quantity, _ in route.origins}
        return kinds == {"spikes"} and not route.weighted and not route.leaks

    @property
    def has_every_step(self) -> bool:
        return not (self.route.summed or self.values.isnan().any())

    @property
    def readouts(self) -> list[Readout]:
        """Those that it allows, the most natural first."""
        has_sum = self.route.summed or self.has_every_step
        if self.counts:
            return ["spikes"] if has_sum else []
        sums: list[Readout] = ["membrane sum"] if has_sum else []
        return sums if self.route.summed else [*sums, "last membrane"]


def find_results(run: Run, wanted: Readout | None, population: int) -> list[Returned]:
    """Those furthest along that allow the readout. Spikes come first, unless nothing is reset."""
    last, rank = run.layers[-1], max(signal.rank for _, signal in run.outputs)
    if rank[0] < last.depth and not last.compared:
        raise UnsupportedError(f"{last.name}: the module returns nothing of it. Return its spikes.")
    furthest = [signal for _, signal in run.outputs if signal.rank == rank]
    signals = [signal for signal in furthest if isinstance(signal, Signal)]
    if not signals:
        raise UnsupportedError(next(each.reason for each in furthest if isinstance(each, Lost)))
    ending = {each.route: each for each in reversed(signals) if each.steps.max() == run.steps}
    try:
        found = [_result(run, each, population) for each in reversed(ending.values())]
    except UntraceableError as error:
        raise UnsupportedError(f"{last.name}: of the module's result, {error}.") from None
    offers = [each for each in found if each and each.readouts]
    integrates = last.dynamics.rules.get("reset") == "none"
    offers.sort(key=lambda each: each.counts == integrates)
    if allowed := [each for each in offers if wanted in (None, *each.readouts)]:
        return allowed
    offered = dict.fromkeys(readout for each in offers for readout in each.readouts)
    has = f"only: {', '.join(offered)}" if offered else "no whole scores"
    raise UnsupportedError(
        f"{last.name}: for the readout {wanted or 'spikes'!r}, the module returns {has}. Return "
        "the spikes or membranes of every step and output, or their sum."
    )


def _result(run: Run, signal: Signal, population: int) -> Returned | None:
    route, batch = signal.route, signal.batch
    first_term = route.inputs[0] if isinstance(route.operation, Total) else None
    table = torch.full((run.steps + 1, batch, route.size), torch.nan, dtype=torch.float64)
    for tensor, each in run.outputs:
        if not isinstance(each, Signal):
            continue
        if each.route is route or (each.route is first_term and each.step == 1):
            known = each.index != UNSET
            table.view(-1)[each.index[known]] = tensor[known].double()
    order = signal.places[signal.owners == run.steps * batch]
    values = table[1:, :, order]
    if not len(order) or values[-1].isnan().any():
        return None
    squash = route.operation if isinstance(route.operation, Activation) else None
    if squash and squash.function in _KEEP_THE_ORDER:
        route = route.inputs[0]
        if not (route.summed or values[:-1].isnan().all()):
            raise squash.refused()
    else:
        squash = None
    name = route.operation.name
    route = arranged(route, order.view(-1, 1, 1), name)
    if population > 1:
        if squash:
            raise squash.refused()
        if len(order) % population:
            raise UnsupportedError(f"--population does not divide its {len(order)} outputs.")
        route = picking(route, torch.arange(len(order)).view(-1, population), route.shape, name)
        values = torch.unflatten(values, 2, (-1, population)).sum(3)
    return Returned(route, values, squash)
