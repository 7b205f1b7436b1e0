import numpy as np
import pytest
from msgspec import structs
from networks import small_network

from pyrospike import InputError
from pyrospike.boards.catalog import load_board
from pyrospike.commands.search import search

BOARD = load_board("zybo-z7-10")


def quantizer(least_bits):
    """Stands in for quantizing a model that breaks when a layer has fewer than `least_bits`."""

    def quantize(bits, prune):
        network, rng = small_network(), np.random.default_rng(0)
        bits, prune = np.broadcast_to(bits, 4), np.broadcast_to(prune, 4)
        layers = []
        for layer, width, share in zip(network.layers, bits, prune, strict=True):
            size, largest = layer.weights.shape, (1 << width - 1) - 1
            weights = rng.integers(-largest, largest + 1, size) * (rng.random(size) >= share)
            layers.append(structs.replace(layer, weights=weights))
        accuracy = 0.9 if (bits >= least_bits).all() else 0.8
        summary = {"float_accuracy": 0.9, "integer_accuracy": accuracy, "agreement": 1}
        return structs.replace(network, layers=tuple(layers)), summary

    return quantize


def test_each_layer_gets_the_fewest_bits_that_keep_the_accuracy():
    network, summary = search(quantizer([6, 3, 4, 8]), BOARD, "small", 1)
    assert [layer.weight_bits for layer in network.layers] == [6, 3, 4, 8]
    assert summary["integer_accuracy"] == 0.9


def test_no_layer_is_pruned_before_every_width_is_chosen():
    asked, quantize = [], quantizer(2)
    search(lambda *each: asked.append(each) or quantize(*each), BOARD, "small", 1)
    assert {bits for bits, prune in asked if any(prune)} == {(2, 2, 2, 2)}


def test_a_loss_that_nothing_meets_is_refused():
    with pytest.raises(InputError, match=r"even 8-bit weights lose 10\.00 points"):
        search(quantizer(9), BOARD, "fast", 1)
