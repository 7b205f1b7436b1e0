"""Seeded synthetic networks, and designs built from them."""

import numpy as np

from pyrospike.boards.catalog import load_board
from pyrospike.boards.device import SERIES_7
from pyrospike.boards.resources import Resources
from pyrospike.commands.build import PlannedCore, design_files
from pyrospike.common.files import write_folder
from pyrospike.data.audio.spec import MelFrontEnd
from pyrospike.graph import integer
from pyrospike.graph.inputs import InputFormat
from pyrospike.graph.network import Network
from pyrospike.graph.spiking.layer import SpikingLayer
from pyrospike.graph.spiking.neuron import Neuron
from pyrospike.hw.blocks.storage import Storage
from pyrospike.hw.bus.width import InputBus
from pyrospike.hw.manifest import load_design
from pyrospike.hw.plan.menus import menus_of
from pyrospike.hw.plan.planner import Plan, buses_for
from pyrospike.hw.plan.search import designs_for
from pyrospike.hw.plan.trains import with_trains
from pyrospike.hw.spiking.design import Choice
from pyrospike.model.csnn.spec import CsnnSpec
from pyrospike.model.trained import FloatModel
from pyrospike.modelfile import Model
from pyrospike.sim.bench.job import Job
from pyrospike.sim.compare import first_mismatches
from pyrospike.sim.reference import trace_snntorch
from pyrospike.sim.regression import run_regression

STORAGE = Storage(SERIES_7)


def random_codes(form, count, rng):
    low, high = form.range
    return rng.integers(low, high + 1, (count, *form.sample_shape)).astype(form.dtype)


def _weights(rng, size, bits, style):
    low, high = -(1 << bits - 1), (1 << bits - 1) - 1
    weights = rng.integers(low, high + 1, size)
    if style == "extreme":
        weights[0], weights[-1] = low, high
    return weights * (style != "zero")


def lively_network(rng, form, steps, shapes, style="random"):
    """`shapes` has (channels, kernel or None, weight bits, options) for each layer.

    The option `tied` gives every row of a kernel the same weights. Biases and thresholds are set
    from random input, so that every layer both fires and rests.
    """
    x, layers = form.applied(random_codes(form, 8, rng), steps), []
    for number, (channels, kernel, bits, options) in enumerate(shapes):
        size = (channels, *(kernel or x.shape[1:3]), x.shape[-1])
        weights = _weights(rng, size, bits, style if number == 0 else "random")
        options = dict(options)
        if options.pop("tied", False):
            weights[:] = weights[:, :1]
        ones, traces = np.ones(channels, np.int64), {}
        bare = SpikingLayer(f"layer{number}", weights, 0 * ones, ones, **options)
        output = bare.output_shape((*x.shape[1:3], x.shape[-1]))
        bare.run(bare.convolution(), x, output, steps, traces)
        sums = traces[f"{bare.name}.currents"].reshape(-1, channels)
        threshold = (1.5 * sums.std(axis=0)).astype(np.int64) + rng.integers(1, 4, channels)
        bias = threshold // 3 - sums.mean(axis=0).astype(np.int64)
        layers.append(SpikingLayer(bare.name, weights, bias, threshold, **options))
        x = layers[-1].run(layers[-1].convolution(), x, output, steps, {})
    return Network(form, steps, tuple(layers), channels, int(rng.integers(channels)))


def small_network(seed=0):
    """The CSNN's structure at a size that simulates in a moment."""
    pooled = {"pool": (2, 2)}
    shapes = [(4, (3, 3), 4, pooled), (4, (2, 2), 3, pooled), (6, None, 3, {}), (2, None, 6, {})]
    form = InputFormat((17, 14, 1), 8, False, 1.0)
    return lively_network(np.random.default_rng(seed), form, 5, shapes)


def random_network(rng):
    """Draws from everything that the description can say."""

    def pick(*options):
        return options[rng.integers(len(options))]

    def neuron(channels):
        each = tuple(rng.integers(0, 33, channels).tolist())
        halves = tuple(rng.choice([0, 8, 16, 32], channels).tolist())
        exact = (1, 1, 0), (1, 1, 0), (1, 0, 0), (1, 2, 0), (0, 0, 0), (halves, 5, 0)
        decay = pick(*exact, (29, 5, 3), (each, 5, 2))
        synapse = pick(None, 21, each[::-1]) if decay[2] else None
        resets = pick("subtract", "subtract", "zero", "none"), pick(">", ">="), pick(True, False)
        return Neuron(*decay, *resets, synapse)

    steps, shape = pick(1, 2, 3, 7, 16), rng.integers(1, 14, 2).tolist()
    bits, timing = pick(1, 2, 4, 8, 8, 16), pick({}, {}, {"steps": steps}, {"poisson": True})
    signed = bits > 1 and "poisson" not in timing and pick(True, False)
    form = InputFormat((*shape, pick(1, 1, 2, 3)), bits, signed, 1.0, **timing)
    shapes = []
    for _ in range(pick(0, 1, 2, 2, 3)):
        padding = [rng.integers(0, 4, 2).tolist() if pick(0, 0, 1) else [0, 0] for _ in shape]
        shape = [size + sum(sides) for size, sides in zip(shape, padding, strict=True)]
        kernel = tuple(int(rng.integers(1, min(size, 4) + 1)) for size in shape)
        stride = pick(1, 1, 1, 2, 3), pick(1, 1, 1, 2, 3)
        shape = [(size - k) // s + 1 for size, k, s in zip(shape, kernel, stride, strict=True)]
        pool = tuple(int(rng.integers(1, min(size, 3) + 1)) for size in shape)
        shape = [size // p for size, p in zip(shape, pool, strict=True)]
        channels = pick(1, 2, 3, 4, 6)
        options = {
            "neuron": neuron(channels),
            "pool": pool,
            "pool_currents": pick(False, False, True),
            "pool_kind": pick("max", "max", "sum"),
            "stride": stride,
            "padding": tuple(map(tuple, padding)),
        }
        shapes.append((channels, kernel, pick(2, 3, 3, 5, 16), options))
    classes = pick(2, 2, 3, 5)
    readout = pick("spikes", "membrane sum", "last membrane") if shapes or bits < 8 else "spikes"
    shapes.append((classes, None, pick(2, 4, 7), {"neuron": neuron(classes), "readout": readout}))
    for *_, options in shapes:
        options["tied"] = pick(False, False, True)
    return lively_network(rng, form, steps, shapes, pick(*["random"] * 6, "extreme", "zero"))


def plan_with(network, choices, storage=STORAGE, *, loadable=False, bus_bits=32):
    """`choices` has one for each layer."""
    menus = menus_of(network, loadable=loadable)
    chosen = dict(zip((layer.name for layer in network.layers), choices, strict=True))
    bus = InputBus(menus[0].sources[0], bus_bits)
    designs = designs_for(menus, [chosen.get(menu.vertex.name) for menu in menus], storage, bus)
    return Plan(network, designs, storage.device, bus_bits)


def _kind(choice):
    if isinstance(choice, Choice):
        return (
            type(choice.sums),
            choice.sums.lanes > 1,
            choice.train_lanes > 0,
            choice.summed_rows > 0,
            choice.all_rows_first,
        )
    return getattr(choice, "lanes", 1) > 1, getattr(choice, "kernel", None) is None


def random_plan(network, rng, *, loadable=False, device=SERIES_7):
    """Each layer's kind of implementation is drawn first, so that rare kinds are not drowned."""
    storage, choices = Storage(device, int(rng.choice([1, 150]))), []
    menus = menus_of(network, loadable=loadable)
    trains = int(rng.spawn(1)[0].integers(4))  # how many layers hand them on, if they can
    if trains > 1 and not (loadable or network.streaming):
        menus = with_trains(menus, trains, Resources(dsp=200), device) or menus
    for menu in menus:
        if menu.vertex.name not in (layer.name for layer in network.layers):
            continue
        kinds = {}
        for choice in menu.choices(Resources(dsp=int(rng.choice([4, 200]))), device):
            kinds.setdefault(_kind(choice), []).append(choice)
        options = list(kinds.values())[rng.integers(len(kinds))]
        choices.append(options[rng.integers(len(options))])
    buses = buses_for(network, menus, 128)
    bits = buses[rng.integers(len(buses))].bits
    return plan_with(network, choices, storage, loadable=loadable, bus_bits=bits)


def as_model(network):
    """A model file's worth around integers that no float model stands behind."""
    classes = tuple(f"class{number}" for number in range(network.classes))
    nothing = np.zeros(0, np.int64)
    trained = FloatModel(classes, classes[network.alarm], MelFrontEnd(), CsnnSpec(), {}, nothing)
    return Model(trained, network)


def write_design(plan, folder):
    write_folder(
        folder,
        design_files(
            PlannedCore(as_model(plan.network.whole), plan, [plan]), load_board("pynq-z2")
        ),
    )
    return load_design(folder)


def check_random_design(seed, folder):
    """A random network and plan under cocotb with stalls. Returns whether snnTorch took part."""
    rng = np.random.default_rng(seed)
    plan = random_plan(random_network(rng), rng, loadable=seed % 5 == 4)
    return check_plan(plan, rng, seed, folder)


def check_plan(plan, rng, seed, folder):
    network, design = plan.network, write_design(plan, folder)
    codes = random_codes(network.input, 5, rng)
    codes[1], codes[2] = network.input.range
    reference = trace_snntorch(network, codes) if network.equals_snntorch else {}
    traces = integer.trace(network, codes)[1]
    assert not first_mismatches(traces, reference), "the integer model differs from snnTorch"
    only = "gaps_and_stalls|another_model"
    outcomes = run_regression(Job(design, codes, reference), folder / "log", only=only, seed=seed)
    assert outcomes and not [each for each in outcomes if each["failure"]], outcomes
    return network.equals_snntorch
