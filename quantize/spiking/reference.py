"""Unmodified snnTorch in double precision, loaded with the integers: an independent check."""

import snntorch
import torch
from torch import Tensor
from torch.nn import functional

from pyrospike.model.arrays import Ints, Traces
from pyrospike.quantize.network import Network
from pyrospike.quantize.spiking.layer import SpikingLayer


@torch.no_grad()
def trace_snntorch(network: Network, codes: Ints) -> Traces:
    """Spikes and outputs, named and shaped like the integer model's traces."""
    rows, columns, _ = network.live_shapes()[0]
    found: dict[str, list[Tensor]] = {}
    for sample in codes[:, :rows, :columns]:
        x = torch.tensor(sample, dtype=torch.float64).permute(2, 0, 1)[None]
        for layer in network.layers:
            assert isinstance(layer, SpikingLayer)
            spikes, x = _run_layer(layer, x, network.steps)
            for name, values in (("spikes", spikes), ("output", x)):
                by_position = values.to(torch.uint8).permute(2, 3, 0, 1)
                found.setdefault(f"{layer.name}.{name}", []).append(by_position)
    return {name: torch.stack(values).numpy() for name, values in found.items()}


def _run_layer(layer: SpikingLayer, x: Tensor, steps: int) -> tuple[Tensor, Tensor]:
    """Spikes and output for one sample [step, channel, row, column]."""
    weights, bias, threshold = (
        torch.tensor(array, dtype=torch.float64)
        for array in (layer.weights.transpose(0, 3, 1, 2), layer.bias, layer.threshold)
    )
    leaky = snntorch.Leaky(
        beta=torch.tensor(layer.neuron.beta, dtype=torch.float64),
        threshold=threshold[:, None, None],
        reset_mechanism=layer.neuron.reset,
        spike_grad=None if layer.neuron.fire == ">" else lambda excess: (excess >= 0).float(),
    )
    snntorch.SpikingNeuron.instances.remove(leaky)  # or snnTorch would keep its membranes for ever
    currents = functional.conv2d(x.double(), weights, bias)
    if layer.pool_currents:
        currents = functional.max_pool2d(currents, layer.pool)
    membrane = torch.zeros_like(currents[0])
    fired = []
    for current in currents.expand(steps, -1, -1, -1):
        spike, membrane = leaky(current, membrane)
        fired.append(spike)
    spikes = torch.stack(fired)
    return spikes, spikes if layer.pool_currents else functional.max_pool2d(spikes, layer.pool)
