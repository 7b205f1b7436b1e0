"""What a loadable core can hold, and the image that puts another model into it."""

import hashlib
from collections.abc import Sequence

import msgspec
import numpy as np
from msgspec import Struct, structs

from pyrospike.boards.device import Device
from pyrospike.common.errors import InputError
from pyrospike.graph.hops import in_hops
from pyrospike.graph.network import Network
from pyrospike.hw.blocks.storage import Storage
from pyrospike.hw.bus.loader import ImageFormat
from pyrospike.hw.plan.menus import menus_of, spiking
from pyrospike.hw.plan.search import Designs, designs_for
from pyrospike.hw.spiking.design import Choice, Folded, LayerDesign
from pyrospike.hw.spiking.workload import Room
from pyrospike.modelfile import network_hash


class LoadableLayer(Struct, frozen=True):
    """What fixes the layout of one layer's tables."""

    sums: Folded
    room: Room


def _loadable(designs: Designs) -> list[LayerDesign]:
    return [
        each for each in designs.values() if isinstance(each, LayerDesign) and each.work.loadable
    ]


def slots_of(designs: Designs) -> list[LoadableLayer]:
    """Empty unless the designs are loadable."""
    return [
        LoadableLayer(design.choice.sums, design.room)
        for design in _loadable(designs)
        if isinstance(design.choice.sums, Folded)
    ]


def _shape(network: Network) -> dict[str, object]:
    """Everything but the parameters, by names that a user knows."""
    shape: dict[str, object] = structs.asdict(network)
    shape["layers"] = [layer.name for layer in network.layers]
    for layer in network.layers:
        for name, value in structs.asdict(layer).items():
            if name == "inputs" and not value:
                continue
            shape[f"{layer.name} {name}"] = value.shape if isinstance(value, np.ndarray) else value
    return shape


def image_format(network: Network, designs: Designs) -> ImageFormat:
    digest = hashlib.sha256(
        msgspec.json.encode([_shape(network.whole), slots_of(designs)])
    ).digest()
    words = sum(table.words().size for design in _loadable(designs) for table in design.tables)
    return ImageFormat(int.from_bytes(digest[:8]), words)


def pack(built: Network, slots: Sequence[LoadableLayer], network: Network, device: Device) -> bytes:
    """The image of `network` for a core that was built from `built` with `slots`."""
    wanted, given = _shape(built.whole), _shape(network)
    for name in wanted:
        if wanted[name] != given.get(name):
            raise InputError(
                f"it differs from the core in its {name}: {given.get(name)}, not {wanted[name]}. "
                "Quantize a model of the same shape, or build a core for this one."
            )
    network = in_hops(network) if built.streaming else network
    menus = menus_of(network)
    choices: list[Choice | None] = [None] * len(menus)
    for (_, vertex), slot in zip(network.spiking, slots, strict=True):
        at = network.vertices.index(vertex)
        menus[at] = spiking.menu(vertex, menus[at].sources, loadable=True, room=slot.room)
        choices[at] = Choice(slot.sums)
    designs = designs_for(menus, choices, Storage(device))
    for design, slot in zip(_loadable(designs), slots, strict=True):
        layer = design.work.layer
        for what, needed, held in (
            ("weights", layer.weight_bits, slot.room.weight_bits),
            ("membranes", design.neurons.needed_bits, slot.room.membrane_bits),
        ):
            if needed > held:
                raise InputError(
                    f"the {what} of {layer.name} need {needed} bits, and the core has {held}. "
                    "Quantize to fewer bits, or build the core from this model."
                )
    parameters = [table.words().ravel() for design in _loadable(designs) for table in design.tables]
    return image_format(network, designs).image(np.concatenate(parameters), network_hash(network))
