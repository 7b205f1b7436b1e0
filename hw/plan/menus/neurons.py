"""The ways to build a node of neurons. Only all-to-all feedback leaves a choice."""

from collections.abc import Sequence
from functools import cache

import numpy as np

from pyrospike.boards.device import Device
from pyrospike.graph.node import Vertex
from pyrospike.graph.spiking.general import NeuronsNode
from pyrospike.hw.layout import Layout
from pyrospike.hw.plan.menus import ONE_WAY, Menu
from pyrospike.hw.plan.menus.common import (
    MAX_UNROLLED_WEIGHTS,
    divisors,
    most_products,
    not_loadable,
)
from pyrospike.hw.spiking.feedback import FUSED_ROUNDS
from pyrospike.hw.spiking.general import FeedbackChoice, NeuronsDesign
from pyrospike.hw.spiking.kernel import KernelDesign
from pyrospike.hw.spiking.reading import layout_of


def menu(vertex: Vertex, sources: Sequence[Layout], loadable: bool) -> Menu:
    node = vertex.node
    assert isinstance(node, NeuronsNode)
    if loadable:
        raise not_loadable(vertex)

    @cache
    def choices(dsps: int, device: Device) -> Sequence[FeedbackChoice | None]:
        if node.feedback is None or not node.is_all_to_all:
            return ONE_WAY
        channels, bits = len(node.threshold), node.most_spikes.bit_length()
        found = [
            FeedbackChoice(inputs, outputs)
            for inputs in divisors(channels)
            for outputs in divisors(channels)
            if inputs * outputs <= most_products(bits, dsps)
        ]
        if np.count_nonzero(node.feedback) * bits <= MAX_UNROLLED_WEIGHTS:
            kernel = KernelDesign(node.feedback, bits, False, 0, device, fused=FUSED_ROUNDS)
            found.append(FeedbackChoice(channels, channels, kernel))
        return found

    return Menu(
        vertex=vertex,
        sources=sources,
        result=layout_of(vertex.output, vertex.live),
        design=lambda choice, layouts, storage: NeuronsDesign(vertex, choice, layouts[0], storage),
        choices=lambda budget, device: choices(int(budget.dsp), device),
    )
