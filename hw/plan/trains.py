"""Menus in which the first layers hand on whole spike trains.

A layer that takes one step a cycle needs as many cycles for a row as there are steps, however many
lanes it has. One that takes whole trains has no such bound, but a kernel for every step.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

from pyrospike.boards.device import Device
from pyrospike.boards.resources import Resources
from pyrospike.hw.blocks.storage import Storage
from pyrospike.hw.plan.menus import Menu
from pyrospike.hw.plan.menus.common import lane_counts
from pyrospike.hw.plan.menus.spiking import unrolled_sums
from pyrospike.hw.spiking.design import Choice, LayerDesign, Unrolled
from pyrospike.hw.spiking.step_chain import can_be_chained


def with_trains(
    menus: Sequence[Menu], count: int, budget: Resources, device: Device
) -> list[Menu] | None:
    """None unless the first `count` nodes are a chain of layers that can work so."""
    chain = menus[:count]
    if any(menu.vertex.node.tag != "spiking" for menu in chain):
        return None
    for giver, reader in pairwise(chain):
        if [each for each in menus if giver.vertex.name in each.vertex.inputs] != [reader]:
            return None
    tabled = (each for each in chain[0].choices(budget, device) if each.train_lanes)
    changed = [_offering(chain[0], [Choice(each.sums, keeps_trains=True) for each in tabled])]
    for menu in chain[1:]:
        (source,) = menu.sources
        taking = replace(menu, sources=[replace(source, steps=1, bits=source.steps)])
        choices = _all_steps_at_once(taking, budget, device, is_last=menu is chain[-1])
        changed.append(_offering(taking, list(choices)))
    if not all(menu.choices(budget, device) for menu in changed):
        return None
    return [*changed, *menus[count:]]


def _offering(menu: Menu, choices: list[Choice]) -> Menu:
    distinct = list(dict.fromkeys(choices))
    return replace(menu, choices=lambda budget, device: distinct)


def _all_steps_at_once(
    menu: Menu, budget: Resources, device: Device, *, is_last: bool
) -> Iterator[Choice]:
    def design(sums: Unrolled) -> LayerDesign:
        found = menu.design(Choice(sums, keeps_trains=True), menu.sources, Storage(device))
        assert isinstance(found, LayerDesign)
        return found

    plain = design(Unrolled())
    work, layer = plain.work, plain.work.layer
    ors_spikes = layer.pool == (1, 1) or not (layer.pool_currents or layer.pool_kind == "sum")
    if work.kept or work.row_passes > 1 or not ors_spikes or not can_be_chained(plain.neurons):
        return
    for sums in unrolled_sums(work, budget, device, work.steps):
        if is_last:
            pooled = design(sums).result
            yield from (Choice(sums, lanes) for lanes in lane_counts(pooled.columns, pooled.lanes))
        else:
            yield Choice(sums, keeps_trains=True)
