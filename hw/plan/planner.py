"""Choosing the plan that fits a budget and meets a goal."""

from dataclasses import dataclass
from functools import cached_property
from math import inf
from typing import Literal

from msgspec import structs

from pyrospike.boards.device import Device
from pyrospike.boards.resources import Resources
from pyrospike.common.arrays import Ints
from pyrospike.common.errors import InputError
from pyrospike.graph.inputs import WORD_BITS
from pyrospike.graph.network import INPUT, Network
from pyrospike.hw.bus.loader import Loader
from pyrospike.hw.bus.width import InputBus, input_buses
from pyrospike.hw.core import InferenceCore
from pyrospike.hw.layout import input_layout
from pyrospike.hw.plan.estimate import SPARE_BLOCKS, Prices, StageEstimate
from pyrospike.hw.plan.loadable import LoadableLayer, image_format, slots_of
from pyrospike.hw.plan.menus import Menu, menus_of
from pyrospike.hw.plan.search import Designs, search
from pyrospike.hw.plan.trains import with_trains
from pyrospike.hw.spiking.design import LayerDesign
from pyrospike.hw.spiking.general import NeuronsDesign

Goal = Literal["fast", "small"]
SMALL_LATENCY = 1_500_000  # 15 ms at 100 MHz, inside one 20 ms audio frame
FAST_SLACK = 1.03  # the fastest plan gives way to a smaller one that is this close
LUT_ERROR = 0.08  # by which Yosys may count more than the estimate
_CURES = {
    "lut": "Quantize it to fewer bits, prune it",
    "ff": "Quantize it to fewer bits, prune it",
    "bram36": "Quantize it to fewer bits, shrink the layer",
    "carry4": "Quantize it to fewer bits, prune it",
    "dsp": "Shrink the layer",
}


@dataclass(frozen=True)
class Plan:
    network: Network
    designs: Designs
    device: Device
    bus_bits: int = WORD_BITS

    @cached_property
    def bus(self) -> InputBus:
        return InputBus(input_layout(self.network.input), self.bus_bits)

    @cached_property
    def slots(self) -> list[LoadableLayer]:
        """Empty unless the core is loadable."""
        return slots_of(self.designs)

    @cached_property
    def estimates(self) -> list[StageEstimate]:
        stages = [
            StageEstimate(name, design.describe(), design.busy_cycles, design.cost)
            for name, design in self.designs.items()
        ]
        parts = "AXI, decision, loader" if self.slots else "AXI, decision"
        cost = _shell_cost(self.network, self.bus, self.device, loadable=bool(self.slots))
        return [*stages, StageEstimate("shell", parts, self.bus.layout.beats, cost)]

    @cached_property
    def resources(self) -> Resources:
        return sum((each.resources for each in self.estimates), Resources())

    @property
    def at_most(self) -> Resources:
        return self.resources + Resources(lut=self.resources.lut * LUT_ERROR)

    def fits(self, budget: Resources) -> bool:
        return self.at_most.fits(budget)

    @property
    def area(self) -> float:
        return Prices().area(self.resources, self.device)

    @cached_property
    def latency(self) -> int:
        """To a result's last beat, from a sample's first or from a hop's last."""
        before_last_beat = self.bus.beats - 1
        return self._from_first_beat - (before_last_beat if self.network.streaming else 0)

    @cached_property
    def interval(self) -> int:
        """The cycles after a packet's first beat, by which the core has come to rest."""
        layers = (each for each in self.designs.values() if isinstance(each, LayerDesign))
        neurons = (each for each in self.designs.values() if isinstance(each, NeuronsDesign))
        resting = max((each.cycles_to_rest for each in neurons), default=0)
        return self._from_first_beat + sum(each.scan.beats_ahead for each in layers) + resting

    @cached_property
    def _from_first_beat(self) -> int:
        times: dict[str, Ints] = {INPUT: self.bus.row_times()}
        for vertex in self.network.vertices:
            arrivals = [times[name] for name in vertex.inputs]
            times[vertex.name] = self.designs[vertex.name].row_times(*arrivals)
        return InferenceCore.latency(self.network, self.bus, int(times[vertex.name][-1]))

    @property
    def bottleneck(self) -> StageEstimate:
        return max(self.estimates, key=lambda each: each.busy_cycles)

    def build(self) -> InferenceCore:
        image = image_format(self.network, self.designs) if self.slots else None
        stages = [design.build() for design in self.designs.values()]
        return InferenceCore(self.network, stages, self.device, image, self.bus_bits)


def _shell_cost(network: Network, bus: InputBus, device: Device, *, loadable: bool) -> Resources:
    cost = InferenceCore.shell_cost(network, bus, device)
    cost += Resources(lut=device.shell_luts, bram36=device.shell_bram36)
    return cost + Loader.COST if loadable else cost


def buses_for(network: Network, menus: list[Menu], most_bits: int) -> list[InputBus]:
    """A streaming core keeps to single words, which its register DATA can carry."""
    first = (menu for menu in menus if INPUT in menu.vertex.inputs)
    wide = all(menu.takes_wide_beats for menu in first) and not network.streaming
    return input_buses(input_layout(network.input), most_bits if wide else WORD_BITS)


def candidates(
    network: Network,
    budget: Resources,
    device: Device,
    *,
    loadable: bool = False,
    max_bus_bits: int = WORD_BITS,
) -> list[Plan]:
    if loadable and not network.spiking:
        raise InputError("only a spiking network can be loadable. Leave out --loadable.")
    menus = menus_of(network, loadable=loadable)
    buses = buses_for(network, menus, max_bus_bits)
    shell = _shell_cost(network, buses[-1], device, loadable=loadable)
    room = structs.replace(budget, lut=budget.lut / (1 + LUT_ERROR)) + shell * -1

    def plans_from(menus: list[Menu], too_slow: float = inf) -> list[Plan]:
        found = search(menus, buses, room, device, too_slow)
        return [Plan(network, designs, device, bus.bits) for bus, designs in found]

    plans = plans_from(menus)
    for count, menu in enumerate([] if network.streaming else menus[1:], 2):
        stepping = menu.sources[0].rows * menu.sources[0].steps  # the least, at a step a cycle
        if not any(plan.bottleneck.busy_cycles <= stepping and plan.fits(budget) for plan in plans):
            break
        if not (faster := with_trains(menus, count, room, device)):
            break
        plans += plans_from(faster, stepping)
    return plans


def choose(plans: list[Plan], budget: Resources, goal: Goal, latency: int | None = None) -> Plan:
    """The smallest plan that fits and is quick enough; a `latency` bound overrides the goal's.

    A fast plan saves LUTs with what blocks the device has, and a small one is sparing of all.
    """
    fitting = [plan for plan in plans if plan.fits(budget)]
    if not fitting:
        raise InputError(_why_too_large(plans, budget))
    if goal == "fast" and latency is None and fitting[0].network.keeps_state:
        # Feedback that is worked out after a result is no part of its latency, and delays the next.
        soonest = min(plan.interval for plan in fitting)
        fitting = [plan for plan in fitting if plan.interval <= soonest * FAST_SLACK]
    fastest = min(fitting, key=lambda plan: plan.latency)
    if latency is not None and fastest.latency > latency:
        raise InputError(
            f"the fastest plan that fits takes {fastest.latency:,} cycles, more than {latency:,}; "
            f"its slowest part is {fastest.bottleneck.name}. Allow more cycles, quantize to fewer "
            "bits, or choose a larger board."
        )
    bound = latency or fastest.latency * FAST_SLACK
    prices = Prices() if goal == "small" else SPARE_BLOCKS
    quick = [plan for plan in fitting if plan.latency <= bound]
    if latency is None and goal == "small":
        quick += [plan for plan in fitting if plan.interval <= SMALL_LATENCY]
    return min(quick, key=lambda plan: prices.area(plan.resources, plan.device))


def frontier(plans: list[Plan]) -> list[Plan]:
    """The plans that no other beats in both latency and area, fastest first."""
    kept: list[Plan] = []
    for plan in sorted(plans, key=lambda plan: (plan.latency, plan.area)):
        if not kept or plan.area < kept[-1].area:
            kept.append(plan)
    return kept


def _why_too_large(plans: list[Plan], budget: Resources) -> str:
    nearest = min(plans, key=lambda plan: max(plan.at_most.shares(budget).values()))
    shares = nearest.at_most.shares(budget)
    short = max(shares, key=shares.__getitem__)
    culprit = max(nearest.estimates, key=lambda each: getattr(each.resources, short))
    needed, allowed, taken = (
        dict(amounts.rounded())[short] for amounts in (nearest.at_most, budget, culprit.resources)
    )
    return (
        f"the network does not fit: it needs up to {needed:,} {short.upper()} where the core may "
        f"take {allowed:,}, and {culprit.name} takes {taken:,} of them. {_CURES[short]}, or choose "
        "a larger board."
    )
