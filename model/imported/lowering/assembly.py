"""From a traced run to the graph that the hardware builds."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from msgspec.structs import replace

from pyrospike.common.arrays import Floats
from pyrospike.model.imported.lowering.drafts import Drafts, pool_fields
from pyrospike.model.imported.lowering.ending import read_out
from pyrospike.model.imported.lowering.handwritten import identify, with_moving_threshold
from pyrospike.model.imported.lowering.purpose import Purpose
from pyrospike.model.imported.lowering.terms import terms
from pyrospike.model.imported.spec import ImportedSpec
from pyrospike.model.imported.tracing.calling import Run
from pyrospike.model.imported.tracing.cells import TracedNeurons
from pyrospike.model.imported.tracing.operations import Origin, Pool, UnsupportedError
from pyrospike.model.imported.tracing.routes import Route
from pyrospike.model.outputs import Outputs
from pyrospike.model.spiking.graph import INPUT
from pyrospike.model.spiking.links import FloatJoin, FloatPool, Link


@dataclass(frozen=True)
class Assembled:
    spec: ImportedSpec
    outputs: Outputs
    traced: dict[str, TracedNeurons]  # by the name of its layer


def assemble(run: Run, purpose: Purpose) -> Assembled:
    drafts = _drafted(run, purpose.result.route)
    outputs = read_out(drafts, purpose, run.steps)
    traced = {each.layer.name: each.traced for each in drafts.values() if each.traced}
    links = _Linker(drafts).links
    layers = tuple(each.layer for each in drafts.values())
    for layer in layers:
        if layer.neurons.threshold.min() <= 0:
            name = traced[layer.name].name
            raise UnsupportedError(f"{name}: a threshold is not positive. Keep it above 0.")
    folds = (fold for each in drafts.values() for fold in each.folds)
    first, *others = (fold for fold in folds if fold.source.depths == {0})
    for fold in others:
        if (fold.offset, fold.grid) != (first.offset, first.grid) or not fold.order.equal(
            first.order
        ):
            raise UnsupportedError(
                "two layers take the input in different shapes, shifts or roundings. Prepare it "
                "once for both."
            )
    order, shape = first.order.permute(1, 2, 0).contiguous().numpy(), tuple(run.x.shape[2:])
    spec = ImportedSpec(
        run.steps, run.timing, shape, order, layers, first.offset, tuple(links), first.grid
    )
    return Assembled(spec, outputs, traced)


def _drafted(run: Run, result: Route) -> Drafts:
    """The layers of neurons that the result depends on."""
    needed, found = set(result.depths), []
    for traced in reversed(run.layers):
        if traced.depth in needed:
            currents, dynamics = traced.arrivals[-1], traced.dynamics
            if traced.compared:
                currents, dynamics = identify(traced)
            elif traced.levels:
                dynamics = with_moving_threshold(traced)
            if max(currents.depths) > traced.depth:
                raise UnsupportedError(
                    f"{traced.name}: a later layer feeds back into it. A core has feedback only "
                    "from a layer of neurons to itself."
                )
            needed |= currents.depths
            found.append((traced, currents, dynamics))
    if not found:
        raise UnsupportedError("the module's result comes from no neurons. Return their spikes.")
    drafts = Drafts(run.timing)
    for traced, currents, dynamics in reversed(found):
        drafts.add(list(terms(currents, traced.depth)), dynamics, traced.name, traced)
    return drafts


class _Linker:
    """Names the drafts' sources. A pool that all readers of a layer take becomes that layer's own,
    and any other pool or sum of spikes a link."""

    def __init__(self, drafts: Drafts) -> None:
        self.links: list[Link] = []
        self._drafts = drafts
        self._names: dict[Route, str] = {}
        self._readers: dict[Route, set[Route | None]] = {}  # None stands for weights
        for draft in drafts.values():
            for fold in draft.folds:
                self._note(fold.source, None)
        before = INPUT
        for draft in drafts.values():
            source, *others = (self._name(fold.source) for fold in draft.folds)
            named = zip(draft.layer.branches, others, strict=True)
            branches = tuple(replace(branch, source=name) for branch, name in named)
            draft.change(source="" if source == before else source, branches=branches)
            before = draft.layer.name

    def _note(self, route: Route, reader: Route | None) -> None:
        self._readers.setdefault(route, set()).add(reader)
        for each in route.inputs:
            self._note(each, route)

    def _name(self, route: Route) -> str:
        if isinstance(origin := route.operation, Origin):
            return self._drafts[origin.depth].layer.name if origin.depth else INPUT
        if route not in self._names:
            self._names[route] = self._link(route, tuple(map(self._name, route.inputs)))
        return self._names[route]

    def _link(self, route: Route, inputs: tuple[str, ...]) -> str:
        pool, source, number = route.operation, route.inputs[0], len(self.links) + 1
        if not isinstance(pool, Pool):
            self.links.append(FloatJoin(f"sum{number}", inputs, "add"))
            return self.links[-1].name
        owner = None if source.inputs else self._drafts.get(source.rank[0])
        if owner and not owner.layer.pool_currents and self._readers[source] == {route}:
            owner.change(**pool_fields(pool.pooling, currents=False))
            return inputs[0]
        self.links.append(FloatPool(f"pool{number}", (inputs[0],), pool.pooling))
        return self.links[-1].name


def with_idle_output(imported: Assembled) -> Assembled:
    """For a single class: a copy of the last neurons that gets no input."""
    *layers, last = imported.spec.layers
    neurons, members = last.neurons, imported.outputs.members
    changes = _doubled(
        neurons, ("threshold", "beta", "alpha", "feedback_step"), (*neurons.voltages,)
    )
    if neurons.feedback is not None:
        changes["feedback"] = np.pad(neurons.feedback, (0, len(neurons.feedback)))
    if adaptation := neurons.adaptation:
        changes["adaptation"] = replace(adaptation, **_doubled(adaptation, ("decay", "rise"), ()))
    branches = (
        replace(each, **_doubled(each, ("weight_step",), ("weights",))) for each in last.branches
    )
    own = _doubled(last, ("weight_step",), ("weights", "bias"))
    last = replace(last, **own, neurons=replace(neurons, **changes), branches=tuple(branches))
    outputs = replace(imported.outputs, members=(*members, *[1] * len(members)))
    return Assembled(replace(imported.spec, layers=(*layers, last)), outputs, imported.traced)


def _doubled(holder: Any, copied: tuple[str, ...], zeroed: tuple[str, ...]) -> dict[str, Any]:
    found: dict[str, Floats | None] = {name: getattr(holder, name) for name in copied + zeroed}
    return {
        name: np.concatenate([each, each if name in copied else np.zeros_like(each)])
        for name, each in found.items()
        if each is not None
    }
