"""Quantizing every kind of layer: the integers must fire as the float graph does."""

import numpy as np
import pytest
from msgspec.structs import replace

from pyrospike.common.errors import InputError
from pyrospike.graph import integer
from pyrospike.graph.inputs import InputFormat
from pyrospike.model.spiking import engine
from pyrospike.model.spiking.graph import INPUT, FloatGraph, InputGrid
from pyrospike.model.spiking.layer import Branch, FloatLayer, Pooling
from pyrospike.model.spiking.links import FloatJoin, FloatPool
from pyrospike.model.spiking.neurons import FloatAdaptation, FloatNeurons
from pyrospike.quantize.spiking import inputs
from pyrospike.quantize.spiking.options import SpikingOptions
from pyrospike.quantize.spiking.quantizer import quantize_graph

STEPS, SHAPE, CHANNELS = 6, (6, 6, 2), 4
SAME = (1, 1), (1, 1)
RNG = np.random.default_rng(0)
X = (RNG.integers(0, 256, (16, *SHAPE[:2], STEPS, SHAPE[2])) / 255).astype(np.float32)
BYTES = InputFormat(SHAPE, 8, False, 1 / 255, steps=STEPS)


def each(low, high, channels=CHANNELS):
    return RNG.uniform(low, high, channels).astype(np.float32)


def weights(kernel, inputs=CHANNELS, channels=CHANNELS):
    return RNG.normal(0, 1.2 / kernel / inputs**0.5, (channels, kernel, kernel, inputs)).astype("f")


def neurons(channels=CHANNELS, **options):
    return FloatNeurons(each(0.8, 1.2, channels), each(0.6, 0.9, channels), **options)


FIRST = FloatLayer("first", weights(3, 2), each(0.3, 0.6), neurons(), padding=SAME)
SECOND = FloatLayer("second", weights(3), each(0.2, 0.5), neurons(), padding=SAME)
IDENTITY = np.eye(CHANNELS, dtype="f")[:, None, None]


def graph_of(*layers, links=(), source="", **options):
    """They are followed by a linear layer that fits them."""
    unread = FloatLayer("unread", IDENTITY, each(0, 0), neurons(), source=source)
    graph, outputs = FloatGraph(SHAPE, STEPS, STEPS, (*layers, unread), links=links), {}
    found = engine.run_graph(graph, engine.from_positions(X[:1]), outputs)
    for _ in layers:
        next(found)
    for link in links:
        outputs[link.name] = engine.run_link(link, [outputs[name] for name in link.inputs])
    channels, rows, columns = outputs[graph.nodes[-1].source].shape[2:]
    dense = np.random.default_rng(1).normal(0, 0.1, (3, rows, columns, channels)).astype("f")
    summing = FloatNeurons(np.ones(3, "f"), np.ones(3, "f"), reset="none")
    last = FloatLayer(
        "last", dense, np.zeros(3, "f"), summing, readout="last membrane", source=source
    )
    return FloatGraph(SHAPE, STEPS, STEPS, (*layers, last), links=links, **options)


def differences(graph, form=BYTES, bits=14):
    """The network, the share of the second layer's spikes that differ, and the scores' error."""
    network = quantize_graph(graph, form, 0, X, SpikingOptions(bits=(bits,)))
    *_, second, last = engine.run_graph(graph, engine.from_positions(graph.first_input(X)))
    results, traces = integer.trace(network, form.encode(X))
    ours = traces["second.spikes"]
    theirs = engine.by_position(second.spikes)[:, : ours.shape[1], : ours.shape[2]]
    assert 0.03 < np.mean(theirs > 0) < 0.97
    scores, read = last.output[-1, :, :, 0, 0].numpy(), network.layers[-1]
    error = results.scores / read.neuron.fine_threshold(read.threshold).max() - scores
    return network, np.mean(ours != theirs), np.abs(error).mean() / np.abs(scores).mean()


def second_with(**options):
    return graph_of(FIRST, replace(SECOND, neurons=neurons(**options)))


def joined(kind):
    return graph_of(FIRST, SECOND, links=(FloatJoin("j", ("first", "second"), kind),), source="j")


def skipping(branch, **options):
    return graph_of(FIRST, replace(SECOND, branches=(branch,), **options))


def pooled(**options):
    return graph_of(FIRST, replace(SECOND, **options))


OVERLAPPING = {"pool": (3, 3), "pool_stride": (2, 2), "pool_padding": SAME}
INPUT_POOL = FloatPool("p", (INPUT,), Pooling("sum", (2, 2), (2, 2)))
NOW = {"reset": "subtract now", "fire": ">="}
KINDS = {
    "all to all": lambda: second_with(feedback=weights(1)[:, 0, 0], alpha=each(0.2, 0.5)),
    "one to one": lambda: second_with(feedback=each(-1, 1), reset="zero"),
    "v_leak": lambda: second_with(drift=each(0.1, 0.2)),
    "v_leak behind a synapse": lambda: second_with(drift=each(-0.2, 0), alpha=each(0.2, 0.5)),
    "start, reset and floor": lambda: second_with(
        start=each(0, 1), reset="zero", reset_to=each(-1, 0), floor=each(-0.5, 0)
    ),
    "adaptive": lambda: second_with(adaptation=FloatAdaptation(each(0.7, 0.9), each(0.2, 1), True)),
    "even levels": lambda: second_with(levels=np.linspace(-1, 1.4, 16, dtype="f")),
    "uneven levels": lambda: second_with(levels=np.geomspace(1, 3.5, 12, dtype="f") - 2),
    "subtracting now": lambda: second_with(**NOW),
    "several spikes": lambda: second_with(**NOW, most_spikes=2),
    "spikes without a limit": lambda: second_with(**NOW, most_spikes=None),
    "spikes added": lambda: joined("add"),
    "spikes concatenated": lambda: joined("concatenate"),
    "a skip": lambda: skipping(Branch("first", IDENTITY * 0.7)),
    "a projection": lambda: skipping(Branch(INPUT, weights(1, 2), (2, 2)), stride=(2, 2)),
    "a skip from the input's pool": lambda: graph_of(
        FIRST,
        replace(SECOND, stride=(2, 2), branches=(Branch("p", weights(1, 2) / 4),)),
        links=(INPUT_POOL,),
    ),
    "overlapping spikes": lambda: pooled(**OVERLAPPING),
    "overlapping currents": lambda: pooled(
        **OVERLAPPING, pool_currents=True, bias=each(-0.6, -0.3)
    ),
    "channels pooled": lambda: pooled(pool_channels=2, pool_currents=True, neurons=neurons(2)),
}


@pytest.mark.parametrize("kind", KINDS)
def test_wide_integers_fire_as_the_floats_do(kind):
    _, spikes, scores = differences(KINDS[kind]())
    assert spikes < 0.003 and scores < 0.03


def trained(layer, top=7):
    """As Brevitas leaves it: whole multiples of a step in which nothing else is whole."""
    step = np.abs(layer.weights).max(axis=(1, 2, 3)) / top
    whole = np.rint(layer.weights / step[:, None, None, None])
    return replace(layer, weights=whole * step[:, None, None, None], weight_step=step), whole


@pytest.mark.parametrize("branches", [0, 1])
def test_trained_integers_are_kept_with_their_scales(branches):
    projection, skip = trained(Branch("first", weights(1)), top=127)
    layers = graph_of(FIRST, replace(SECOND, branches=(projection,) * branches)).layers
    layers, wholes = zip(*map(trained, layers), strict=True)
    graph = FloatGraph(SHAPE, STEPS, STEPS, layers, grid=InputGrid(0.13, -3, 5))
    form = inputs.trained_format(graph, None)
    assert (form.bits, form.signed, form.encode(X).max()) == (4, True, 5)
    network, spikes, scores = differences(graph, form)
    expected = [*wholes[:2], *[skip] * branches, wholes[2]]
    for (layer, _), whole in zip(network.spiking, expected, strict=True):
        assert np.array_equal(layer.weights, whole)
    assert spikes < 0.003 and scores < 0.03


def test_a_level_at_the_threshold_does_not_fire():
    levels = np.linspace(-1, 2, 10, dtype="f")
    given = replace(neurons(levels=levels), threshold=np.full(CHANNELS, levels[6]))
    network, spikes, _ = differences(graph_of(FIRST, replace(SECOND, neurons=given)))
    (node,) = (each for each in network.layers if each.name == "second")
    assert spikes < 0.003 and (node.threshold >= node.levels[6]).all()


def test_an_analog_input_cannot_be_joined_with_spikes():
    links = (FloatJoin("both", (INPUT, "second"), "concatenate"),)
    with pytest.raises(InputError, match="both: it joins spikes with an input"):
        differences(graph_of(FIRST, SECOND, links=links, source="both"))


def test_scores_of_trained_integers_give_up_fraction_bits_to_fit_a_word():
    steps, leaky = 1000, neurons(reset="none")
    layer = FloatLayer("sums", weights(1, 64), each(0, 1), leaky, readout="membrane sum")
    graph = FloatGraph((1, 1, 64), steps, steps, (trained(layer, top=127)[0],))
    form = InputFormat(graph.shape, 1, False, 1.0, steps=steps)
    network = quantize_graph(graph, form, 0, np.ones((2, 1, 1, steps, 64), "f"), SpikingOptions())
    assert 1 << 29 < network.vertices[-1].output.high < 1 << 31
