"""`pyrospike quantize --board`: the cheapest widths that keep a stated accuracy."""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from itertools import product
from math import inf

from pyrospike.boards.catalog import Board
from pyrospike.common.errors import InputError
from pyrospike.graph.network import Network
from pyrospike.graph.spiking.general import NeuronsNode
from pyrospike.graph.spiking.layer import SpikingLayer
from pyrospike.hw.plan.planner import Goal, Plan, candidates, choose
from pyrospike.results import Estimate, Quantization

log = logging.getLogger(__name__)

# A layer's bits and least share of zeros, from the dearest to the cheapest.
LADDER = ((8, 0.0), (6, 0.0), (4, 0.0), (3, 0.0), (2, 0.0), (2, 0.7), (2, 0.8), (2, 0.9))
NARROWEST = LADDER.index((2, 0.0))
# A small validation set can flatter a poor model by chance; agreement with float is less noisy.
LEAST_AGREEMENT = 0.95

Quantizer = Callable[[tuple[int, ...], tuple[float, ...]], tuple[Network, Quantization]]


@dataclass(frozen=True)
class Trial:
    rungs: tuple[int, ...]
    network: Network
    summary: Quantization
    plan: Plan | None  # if it fits

    @property
    def loss(self) -> float:
        """In points of accuracy; of values, in points of R squared against the float model."""
        summary = self.summary
        if "against_float" in summary:
            return round(100 * (1 - summary["against_float"]["r2"]), 6)
        return round(100 * (summary["float_accuracy"] - summary["integer_accuracy"]), 6)

    def keeps(self, max_loss: float) -> bool:
        agreement = min(LEAST_AGREEMENT, 1 - max_loss / 100)
        return self.loss <= max_loss and self.summary.get("agreement", 1) >= agreement

    def cost(self, goal: Goal) -> tuple[float, float]:
        if not self.plan:
            return inf, inf
        cycles = self.plan.latency if goal == "fast" else 0
        return cycles, self.plan.area


def _weights_by_layer(network: Network) -> list[int]:
    """By float layer, whose weights may be in several nodes before that of its neurons."""
    sizes, count, weights = [], 0, network.weights
    for node in network.layers:
        count += weights[node.name].size if node.name in weights else 0
        if isinstance(node, SpikingLayer | NeuronsNode) and node.readout == "spikes":
            sizes.append(count)
            count = 0
    return [*sizes, count] if count else sizes


def search(
    quantize: Quantizer, board: Board, goal: Goal, max_loss: float
) -> tuple[Network, Quantization]:
    """Bisects the ladder for one layer after another, the one with the most weights first.

    Every width comes before any pruning, which saves less for the accuracy that it costs.
    """

    def attempt(rungs: tuple[int, ...]) -> Trial:
        bits, prune = zip(*(LADDER[rung] for rung in rungs), strict=True)
        network, summary = quantize(bits, prune)
        if not summary.keys() & {"integer_accuracy", "against_float"}:
            raise InputError("the search needs labelled validation samples. Give more data.")
        try:
            plans = candidates(network, board.budget, board.fabric, max_bus_bits=board.widest_bus)
            plan = choose(plans, board.budget, goal)
        except InputError:
            plan = None
        trial = Trial(rungs, network, summary, plan)
        outcome = f"{plan.latency:,} cycles, {plan.resources.lut:,.0f} LUT" if plan else "too large"
        log.info("bits %s, pruning %s: loses %.2f points; %s", bits, prune, trial.loss, outcome)
        return trial

    first = attempt((0,))
    if not first.keeps(max_loss):
        agreement = first.summary.get("agreement")
        detail = "of R squared" if agreement is None else f"and agree with float on {agreement:.1%}"
        raise InputError(
            f"even {LADDER[0][0]}-bit weights lose {first.loss:.2f} points {detail}. Allow more "
            "with --max-loss, or set --bits yourself."
        )
    sizes = _weights_by_layer(first.network)
    best = Trial((0,) * len(sizes), first.network, first.summary, first.plan)
    layers = sorted(range(len(sizes)), key=lambda at: -sizes[at])
    for (good, bad), layer in product(((0, NARROWEST + 1), (NARROWEST, len(LADDER))), layers):
        if best.rungs[layer] < good:
            continue
        while bad - good > 1:
            rung = (good + bad) // 2
            trial = attempt((*best.rungs[:layer], rung, *best.rungs[layer + 1 :]))
            if not trial.keeps(max_loss):
                bad = rung
                continue
            good, best = rung, trial if trial.cost(goal) <= best.cost(goal) else best
    if not best.plan:
        raise InputError(
            f"no model within {max_loss:g} points fits {board.title}. Allow more with --max-loss, "
            "or choose a larger board."
        )
    estimate: Estimate = {"latency_cycles": best.plan.latency, **best.plan.resources.rounded()}
    prune = [LADDER[rung][1] for rung in best.rungs]
    return best.network, {
        **best.summary,
        "prune": prune,
        "board": board.title,
        "estimate": estimate,
    }
