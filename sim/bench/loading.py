"""The regression of a loadable core. It runs last, as a loaded model outlasts a reset."""

import random
from typing import Any

import cocotb
import numpy as np
from msgspec import structs

from pyrospike.graph.decision import Flag
from pyrospike.graph.network import Network
from pyrospike.graph.spiking.layer import SpikingLayer
from pyrospike.hw.bus import registers
from pyrospike.hw.plan.loadable import pack
from pyrospike.modelfile import network_hash
from pyrospike.sim.bench.driver import Driver


def shuffled(network: Network) -> Network:
    """Another model of the same shape: each layer's channels move up by one."""
    layers = tuple(
        structs.replace(
            layer,
            **{key: np.roll(getattr(layer, key), 1, 0) for key in ("weights", "bias", "threshold")},
        )
        if isinstance(layer, SpikingLayer)
        else layer
        for layer in network.layers
    )
    return structs.replace(network, layers=layers)


async def _write(core: Driver, words: list[int]) -> None:
    for word in words:
        await core.write("IMAGE", word)


async def _assert_refused(core: Driver) -> None:
    for header in (await core.receive(1))[:, 0].tolist():
        assert registers.FLAGS.of(header) & Flag.NO_MODEL
        core.assert_flagged(header)
    core.watcher.forget()


@cocotb.test()
async def another_model(dut: Any) -> None:
    """Only a whole, unharmed image for this core gives valid results again."""
    core = await Driver.start(dut)
    design, sample = core.job.design, core.job.codes[:1]
    core.network = shuffled(design.network)
    packed = pack(design.network, design.manifest.slots, core.network, design.manifest.board.fabric)
    image = np.frombuffer(packed, "<u4").tolist()
    assert await core.read("IMAGE_WORDS") == len(image)

    damaged = image.copy()
    damaged[random.randrange(2, len(image))] ^= 1 << random.randrange(32)
    await core.command("load")
    await _write(core, damaged)
    assert await core.status() == set()
    await core.reset()
    core.send(sample)
    await _assert_refused(core)

    # A sample that begins before the last word has met the wrong weights.
    await core.command("load")
    await _write(core, image[:-1])
    core.sink.pause = True
    core.send(sample)
    while "busy" not in await core.status():
        pass
    await _write(core, image[-1:])
    core.sink.pause = False
    await _assert_refused(core)

    assert await core.model_hash() == network_hash(core.network)
    await core.check(core.job.codes)
    await core.reset()
    await core.check(sample)
