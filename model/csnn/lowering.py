"""A trained CSNN as a float graph."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from pyrospike.common.arrays import Floats
from pyrospike.model.csnn.layers import live_part
from pyrospike.model.csnn.network import as_batch, network_of
from pyrospike.model.spiking.graph import FloatGraph
from pyrospike.model.spiking.layer import FloatLayer
from pyrospike.model.spiking.neurons import FloatNeurons
from pyrospike.model.trained import FloatModel


def lower_csnn(model: FloatModel) -> FloatGraph:
    """The input's BatchNorm becomes the graph's offset, and a scale on the first weights."""
    network = network_of(model)
    spec, (mean, deviation) = network.spec, network.input_statistics()
    layers: list[FloatLayer] = []
    for layer in network.layers():
        weights, bias = (each.detach().cpu().double() for each in (layer.weight, layer.bias))
        if not layers:
            weights = weights / deviation
        threshold, beta = (np.full(len(bias), value) for value in (spec.threshold, spec.beta))
        lowered = FloatLayer(
            name=layer.name,
            weights=weights.permute(0, 2, 3, 1).numpy(),
            bias=bias.numpy(),
            neurons=FloatNeurons(threshold, beta, reset=spec.reset, fire=spec.fire),
            pool=(layer.pool, layer.pool),
            pool_currents=layer.pool_currents,
        )
        layers.append(lowered)
    shape = model.mel.frames, model.mel.bands, 1
    return FloatGraph(shape, input_steps=1, steps=spec.steps, layers=tuple(layers), offset=mean)


def hidden_spikes(model: FloatModel) -> Callable[[Floats], list[Tensor]]:
    """Gives the live output of each layer but the last, several times faster than snnTorch."""
    network = network_of(model)
    layers = network.layers()

    @torch.no_grad()
    def run(decibels: Floats) -> list[Tensor]:
        x, outputs = live_part(layers, network.norm(as_batch(decibels, network.device)))[None], []
        for layer in layers[:-1]:
            x = layer(x)
            outputs.append(x.cpu())
        return outputs

    return run
