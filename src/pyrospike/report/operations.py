"""Firing rates and synaptic operations, as `verify` reports them."""

from collections.abc import Iterable
from typing import TypedDict

from pyrospike.graph.operations import Tally


class LayerOperations(TypedDict):
    """The operations are means for one sample."""

    layer: str
    firing_rate: float | None  # the share of neurons and steps with a spike
    dense: float
    effective_acs: float
    effective_macs: float


def operation_rows(batches: Iterable[dict[str, Tally]], samples: int) -> list[LayerOperations]:
    """A row for each layer, then one for all of them. NeuroBench's activation sparsity is one
    less that row's firing rate."""
    layers, whole = dict[str, Tally](), Tally()
    for batch in batches:
        for name, tally in batch.items():
            layers.setdefault(name, Tally()).add(tally)
            whole.add(tally)
    return [
        {
            "layer": name,
            "firing_rate": tally.fired / tally.chances if tally.chances else None,
            "dense": tally.dense / samples,
            "effective_acs": tally.accumulates / samples,
            "effective_macs": tally.products / samples,
        }
        for name, tally in ([*layers.items(), ("all layers", whole)] if layers else [])
    ]
