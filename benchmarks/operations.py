"""Our counts of spikes and synaptic operations against the `neurobench` package's own.

It needs `pip install --no-deps neurobench`. Each network is rebuilt from torch's and snnTorch's
modules with its integer weights, and NeuroBench's hooks count what passes through them.
"""

import sys
from pathlib import Path

import numpy as np
import snntorch
import torch
from neurobench.metrics.workload import ActivationSparsity, SynapticOperations
from neurobench.models import NeuroBenchModel
from tabulate import tabulate
from torch import nn

from pyrospike.commands.models import open_model
from pyrospike.common.arrays import Ints
from pyrospike.frontends.mel import synthesize
from pyrospike.graph.network import Network
from pyrospike.graph.operations import count_operations
from pyrospike.graph.spiking.layer import SpikingLayer
from pyrospike.model.spiking.engine import _snntorch_cell, from_positions
from pyrospike.report.operations import operation_rows
from pyrospike.sim.reference import in_real_numbers

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))
from networks import random_codes, random_network

RANDOM_NETWORKS = 30


def modules_of(layer: SpikingLayer) -> list[nn.Module]:
    outputs, *kernel, inputs = layer.weights.shape
    padding = tuple(before for before, _ in layer.padding)
    synapses = nn.Conv2d(inputs, outputs, kernel, layer.stride, padding)
    synapses.weight.data = torch.tensor(layer.weights.transpose(0, 3, 1, 2)).double()
    synapses.bias.data = torch.tensor(layer.bias).double()
    neurons = _snntorch_cell(in_real_numbers(layer).neurons, synapses.bias.data)
    neurons.init_hidden = True
    pool = nn.MaxPool2d(layer.pool)
    if layer.pool_kind == "sum":
        pool = nn.AvgPool2d(layer.pool, divisor_override=1)
    return [synapses, pool, neurons] if layer.pool_currents else [synapses, neurons, pool]


class Stepped(NeuroBenchModel):
    def __init__(self, network: Network) -> None:
        self._net = nn.Sequential(*(m for layer in network.layers for m in modules_of(layer)))
        super().__init__()
        self.add_activation_module(snntorch.SpikingNeuron)

    def __call__(self, steps: torch.Tensor) -> None:
        for x in steps:
            self._net(x)

    def __net__(self) -> nn.Module:
        return self._net


def by_neurobench(network: Network, codes: Ints) -> list[float]:
    x = from_positions(network.input.applied(codes, network.steps), torch.float64)
    model, data = Stepped(network), (torch.tensor(codes), None)
    model.register_hooks()
    with torch.no_grad():
        model(x.expand(network.steps, -1, -1, -1, -1))
        found = SynapticOperations()(model, None, data)
    effective = found["Effective_ACs"] + found["Effective_MACs"]
    rate = 1 - ActivationSparsity()(model, None, data)
    return [rate, found["Dense"], effective, found["Effective_ACs"]]


def by_us(network: Network, codes: Ints) -> list[float]:
    *_, row = operation_rows([count_operations(network, codes)], len(codes))
    effective = row["effective_acs"] + row["effective_macs"]
    return [row["firing_rate"], row["dense"], effective, row["effective_acs"]]


def is_plain(network: Network) -> bool:
    """Whether those modules can hold it."""
    return network.equals_snntorch and all(
        isinstance(layer, SpikingLayer)
        and layer.readout == "spikes"
        and all(before == after for before, after in layer.padding)
        for layer in network.layers
    )


def main() -> int:
    model = open_model("csnn")
    codes = model.integer.input.encode(synthesize(model.trained, 2).x)
    ours, theirs = (count(model.integer, codes) for count in (by_us, by_neurobench))
    columns = "CSNN, synthetic clips", "firing rate", "dense", "effective", "of those, ACs"
    print(tabulate([["pyrospike", *ours], ["neurobench", *theirs]], columns, floatfmt=",.10g"))
    rng, equal = np.random.default_rng(0), []
    while len(equal) < RANDOM_NETWORKS:
        if is_plain(network := random_network(rng)):
            codes = random_codes(network.input, 3, rng)
            # NeuroBench also calls wider inputs spikes, at any step where none exceeds 1.
            pair = by_us(network, codes)[:3], by_neurobench(network, codes)[:3]
            equal.append(np.allclose(*pair, rtol=1e-12))
    print(f"equal for {sum(equal)} of {len(equal)} random networks")
    return not (all(equal) and np.allclose(ours, theirs, rtol=1e-12))


if __name__ == "__main__":
    sys.exit(main())
