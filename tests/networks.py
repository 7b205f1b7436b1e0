"""Seeded synthetic networks, and designs built from them."""

import numpy as np

from pyrospike.boards.catalog import load_board
from pyrospike.commands.build import design_files
from pyrospike.hw.blocks.storage import Storage
from pyrospike.hw.layout import input_layout
from pyrospike.hw.manifest import load_design
from pyrospike.hw.plan import spiking
from pyrospike.hw.plan.planner import Plan
from pyrospike.hw.spiking.design import LayerDesign
from pyrospike.model.audio.spec import MelFrontEnd
from pyrospike.model.csnn.spec import CsnnSpec
from pyrospike.model.files import write_folder
from pyrospike.model.trained import FloatModel
from pyrospike.quantize.modelfile import Model
from pyrospike.quantize.network import InputFormat, Network
from pyrospike.quantize.spiking.integer import convolve, run_spiking
from pyrospike.quantize.spiking.layer import Neuron, SpikingLayer


def random_codes(form, count, rng):
    low, high = form.range
    return rng.integers(low, high + 1, (count, *form.shape)).astype(form.dtype)


def lively_network(rng, form, steps, shapes):
    """`shapes` has (channels, kernel or None, weight bits, options) for each layer.

    Biases and thresholds are set from random input, so that every layer both fires and rests.
    """
    x, layers = random_codes(form, 8, rng)[:, :, :, np.newaxis], []
    for number, (channels, kernel, bits, options) in enumerate(shapes):
        size = (channels, *(kernel or x.shape[1:3]), x.shape[-1])
        weights = rng.integers(-(1 << bits - 1), 1 << bits - 1, size)
        ones = np.ones(channels, np.int64)
        bare = SpikingLayer(f"layer{number}", weights, 0 * ones, ones, **options)
        rows, columns, _ = bare.needed_input(bare.output_shape((*x.shape[1:3], x.shape[-1])))
        x = x[:, :rows, :columns]
        sums = convolve(bare, x).reshape(-1, channels)
        threshold = (1.5 * sums.std(axis=0)).astype(np.int64) + rng.integers(1, 4, channels)
        bias = threshold // 3 - sums.mean(axis=0).astype(np.int64)
        layers.append(SpikingLayer(bare.name, weights, bias, threshold, **options))
        x = run_spiking(layers[-1], x, steps, {})
    return Network(form, steps, tuple(layers), channels, int(rng.integers(channels)))


def small_network(seed=0):
    """The CSNN's structure at a size that simulates in a moment."""
    pooled = {"pool": (2, 2)}
    shapes = [(4, (3, 3), 4, pooled), (4, (2, 2), 3, pooled), (6, None, 3, {}), (2, None, 6, {})]
    form = InputFormat((17, 14, 1), 8, False, 1.0)
    return lively_network(np.random.default_rng(seed), form, 5, shapes)


def random_network(rng):
    def pick(*options):
        return options[rng.integers(len(options))]

    shape = int(rng.integers(1, 16)), int(rng.integers(1, 16))
    form = InputFormat((*shape, 1), pick(8, 8, 16), pick(True, False), 1.0)
    shapes = []
    for last in [False] * pick(0, 1, 2, 2, 3) + [True]:
        leak, shift, fraction = pick(
            (1, 1, 0), (1, 1, 0), (1, 0, 0), (1, 2, 0), (0, 0, 0), (29, 5, 3)
        )
        neuron = Neuron(leak, shift, fraction, pick("subtract", "zero"), pick(">", ">="))
        options = {"neuron": neuron}
        if last:
            shapes.append((pick(2, 2, 3, 5), None, pick(2, 4, 9), options))
            continue
        kernel = tuple(int(rng.integers(1, min(size, 4) + 1)) for size in shape)
        shape = [size - k + 1 for size, k in zip(shape, kernel, strict=True)]
        pool = tuple(int(rng.integers(1, min(size, 3) + 1)) for size in shape)
        shape = [size // p for size, p in zip(shape, pool, strict=True)]
        options |= {"pool": pool, "pool_currents": pick(False, False, True)}
        shapes.append((pick(1, 2, 3, 4, 6), kernel, pick(2, 3, 5, 16), options))
    return lively_network(rng, form, pick(1, 2, 3, 7, 16), shapes)


def random_plan(network, rng):
    """Each layer's kind of implementation is drawn first, so that rare kinds are not drowned."""
    storage = Storage(int(rng.choice([1, 150])))
    designs, source = [], input_layout(network.input)
    for work in spiking.workloads(network):
        kinds = {}
        for choice in spiking.choices(work, source, int(rng.choice([4, 200]))):
            kinds.setdefault((type(choice.sums), bool(choice.train_lanes)), []).append(choice)
        menu = list(kinds.values())[rng.integers(len(kinds))]
        designs.append(LayerDesign(work, menu[rng.integers(len(menu))], source, storage))
        source = designs[-1].result
    return Plan(network, spiking.SpikingPipeline(tuple(designs)))


def as_model(network):
    """A model file's worth around integers that no float model stands behind."""
    classes = tuple(f"class{number}" for number in range(network.classes))
    nothing = np.zeros(0, np.int64)
    trained = FloatModel(classes, classes[network.alarm], MelFrontEnd(), CsnnSpec(), {}, nothing)
    return Model(trained, network)


def write_design(plan, folder):
    write_folder(folder, design_files(as_model(plan.network), plan, [plan], load_board("pynq-z2")))
    return load_design(folder)
