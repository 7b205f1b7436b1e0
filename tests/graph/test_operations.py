"""`benchmarks/operations.py` compares the counts with NeuroBench itself."""

import numpy as np
import torch
from msgspec import structs
from networks import random_codes, random_network

from pyrospike.graph.inputs import InputFormat
from pyrospike.graph.network import Network
from pyrospike.graph.operations import Tally, count_operations
from pyrospike.graph.spiking.layer import SpikingLayer
from pyrospike.graph.spiking.neuron import Neuron
from pyrospike.model.spiking.engine import convolve, from_positions
from pyrospike.report.operations import operation_rows
from pyrospike.sim.reference import in_real_numbers


def test_a_hand_worked_network():
    def layer(name, weights, **options):
        weights = np.array(weights)[:, np.newaxis, :, np.newaxis]
        zeros = np.zeros(len(weights), int)
        return SpikingLayer(name, weights, zeros, zeros + 2, Neuron(0, reset="none"), **options)

    layers = layer("first", [[1, 0]], pool=(1, 2)), layer("second", [[3], [0]])
    network = Network(InputFormat((1, 4, 1), 4, False, 1.0), 2, layers, 2, 0)
    # The currents are 5, 0 and 7 at both steps. The pool discards the last, which still counts.
    tallies = count_operations(network, np.array([5, 0, 7, 9]).reshape(1, 1, 4, 1))
    assert tallies == {"first": Tally(6, 4, 12, 0, 4), "second": Tally(4, 2, 4, 2, 0)}
    assert operation_rows([tallies, tallies], 2)[-1] == {
        "layer": "all layers",
        "firing_rate": 0.6,
        "dense": 16,
        "effective_acs": 2,
        "effective_macs": 4,
    }


def test_any_stride_and_padding_counts_as_a_convolution_of_ones():
    for seed in range(40):
        rng = np.random.default_rng(seed)
        network = random_network(rng)
        codes = random_codes(network.input, 2, rng)
        first = in_real_numbers(network.layers[0])
        x = from_positions(network.input.applied(codes, network.steps), torch.float64)
        x, counts = x.expand(network.steps, -1, -1, -1, -1), []
        for used, weights in ((x == x, first.weights * 0 + 1), (x != 0, first.weights != 0)):
            ones = structs.replace(first, weights=weights.astype(float), bias=first.bias * 0)
            counts.append(convolve(ones, used.double()).sum())
        tally = count_operations(network, codes)[network.layers[0].name]
        assert [tally.dense, tally.accumulates + tally.products] == counts, seed
