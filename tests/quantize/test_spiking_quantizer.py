import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch
from lively import SMALL, decibels, lively_network
from msgspec import structs
from sounds import write_classes

from pyrospike.bundled import model_path
from pyrospike.common.errors import InputError
from pyrospike.families import csnn
from pyrospike.frontends.mel import read_labelled
from pyrospike.graph import integer
from pyrospike.model.csnn.layers import live_part
from pyrospike.model.csnn.lowering import hidden_spikes, lower_csnn
from pyrospike.model.spiking import engine
from pyrospike.model.trained import FloatModel
from pyrospike.modelfile import load_model
from pyrospike.quantize.spiking.inputs import decibel_format
from pyrospike.quantize.spiking.options import CsnnQuantizeOptions, Width
from pyrospike.quantize.spiking.quantizer import quantize_graph
from pyrospike.quantize.spiking.rounding import Scales, round_layer
from pyrospike.sim.reference import trace_snntorch

INPUT = decibel_format(SMALL)
EXACT = [{}, {"fire": ">=", "beta": 0.25}, {"reset": "zero", "pool_currents": (1, 3)}, {"beta": 1}]


def calibrated(trained, x, run=None, **options):
    graph = lower_csnn(model_of(trained))
    return quantize_graph(graph, INPUT, 1, x, CsnnQuantizeOptions(**options), run)


def model_of(trained):
    return FloatModel(("no", "fire"), "fire", SMALL, trained.spec, trained.weights(), np.zeros(0))


def spike_errors(trained, network, x):
    """For each layer, the mean difference in firing rate between float and integer."""
    floats = csnn.trace_float(model_of(trained), network, x)[1]
    integers = integer.trace(network, INPUT.encode(x))[1]
    names = [f"{layer.name}.output" for layer in network.layers]
    return [np.abs(floats[name].mean(3) - integers[name].mean(3)).mean() for name in names]


@pytest.mark.parametrize("options", [*EXACT, {"beta": 0.9, "hidden": 0, "threshold": 0.5}])
def test_the_float_graph_fires_as_the_trained_network(options):
    trained, x = lively_network(**options), decibels(2)
    graph = lower_csnn(model_of(trained))
    given = engine.from_positions(graph.first_input(x), torch.float64)
    expected = trained.double().norm(torch.tensor(x).double().permute(0, 3, 1, 2))
    expected = live_part(trained.layers(), expected)[None]
    activities = engine.run_graph(graph, given)
    for layer, activity in zip(trained.layers(), activities, strict=True):
        with torch.no_grad():
            expected = layer(expected)
        rows, columns = expected.shape[3:]
        assert 0 < expected.mean() < 1
        assert (activity.output[..., :rows, :columns] != expected).double().mean() < 1e-3


def test_the_faster_float_run_calibrates_as_snntorch_does():
    trained, x = lively_network(), decibels(16)
    errors = [
        spike_errors(trained, calibrated(trained, x, run, bits=(4,)), x)
        for run in (None, hidden_spikes(model_of(trained)))
    ]
    np.testing.assert_allclose(*errors, atol=0.02)


def test_a_beta_is_rounded_as_that_of_an_import():
    network = calibrated(lively_network(beta=0.9), decibels(4))
    assert {float(layer.neuron.beta) for layer in network.layers} == {461 / 512}


@pytest.mark.parametrize("options", EXACT)
def test_the_integer_model_equals_snntorch(options):
    trained, x = lively_network(**options), decibels(3)
    network, codes = calibrated(trained, x), INPUT.encode(x)
    traces, reference = integer.trace(network, codes)[1], trace_snntorch(network, codes)
    assert len(reference) == 10
    for name, spikes in reference.items():
        np.testing.assert_array_equal(spikes, traces[name], name, strict=True)


def test_float_traces_are_shaped_and_scaled_like_the_integers():
    trained, x = lively_network(threshold=0.5, pool_currents=(2,)), decibels(8)
    network = calibrated(trained, x, bits=(12,))
    results, floats = csnn.trace_float(model_of(trained), network, x)
    integers = integer.trace(network, INPUT.encode(x))[1]
    assert {k: v.shape for k, v in floats.items()} == {k: v.shape for k, v in integers.items()}
    error = (floats["conv1.currents"] - integers["conv1.currents"]) / network.layers[0].threshold
    assert np.abs(error).mean() < 0.015
    np.testing.assert_array_equal(results.scores, csnn.run_float(model_of(trained), x).scores)


def test_widths_and_pruning_hold():
    trained, x = lively_network(), decibels(8)
    layers = calibrated(trained, x, bits=(6, 3, 2, 4, 8), prune=(0, 0.8, 0, 0.5, 0)).layers
    assert [layer.weight_bits for layer in layers] == [6, 3, 2, 4, 8]
    assert layers[1].weights.min() == -3 and layers[2].weights.min() == -1
    assert (layers[1].weights == 0).mean() >= 0.8 and (layers[3].weights == 0).mean() >= 0.5


def test_weights_that_repeat_over_time_stay_tied_through_pruning():
    graph, x = lower_csnn(model_of(lively_network())), decibels(16)
    fc1 = graph.layers[3]
    assert fc1.weights.shape[1] > 1 and fc1.synapses[0].copies == 1
    tied = np.broadcast_to(fc1.weights.mean(1, keepdims=True), fc1.weights.shape)
    layers = (*graph.layers[:3], structs.replace(fc1, weights=tied), graph.layers[4])
    graph = replace(graph, layers=layers)
    options = CsnnQuantizeOptions(bits=(4,), prune=(0.5,))
    weights = quantize_graph(graph, INPUT, 1, x, options).layers[3].weights
    assert (weights == weights[:, :1]).all() and 0.5 <= (weights == 0).mean() < 1


@pytest.mark.parametrize(("top", "bits", "is_kept"), [(1, 2, True), (3, 5, True), (3, 2, False)])
def test_a_layer_that_was_trained_as_integers_keeps_them(top, bits, is_kept):
    trained = lively_network(threshold=0.7)
    whole = torch.randint(-top, top + 1, trained.conv2.weight.shape)
    bias, thresholds = torch.tensor([5, 4, 0, -3, 9, 7]), torch.tensor([7, 9, 10, 11, 13, 30])
    trained.conv2.weight.data = whole * 0.7 / thresholds[:, None, None, None]
    trained.conv2.bias.data = (bias - 0.001) * 0.7 / thresholds
    layer = calibrated(trained, decibels(4), bits=(bits,)).layers[1]
    assert layer.weight_bits <= bits
    assert np.array_equal(layer.weights, whole.permute(0, 2, 3, 1)) == is_kept
    if is_kept:
        assert (layer.bias.tolist(), layer.threshold.tolist()) == (
            bias.tolist(),
            thresholds.tolist(),
        )


def test_more_bits_bring_the_integers_closer():
    trained, x = lively_network(), decibels(16)
    narrow, wide = (calibrated(trained, x, bits=(bits,)) for bits in (2, 8))
    assert spike_errors(trained, wide, x)[1] < spike_errors(trained, narrow, x)[1] / 1.5


def test_rounding_makes_up_for_its_errors_on_alike_inputs():
    torch.manual_seed(0)
    x = (torch.rand(4000, 1) + 0.2 * torch.rand(4000, 40)).double()
    weights = 0.05 * torch.randn(16, 40).double()
    rounded = round_layer(weights, x, x @ weights.T, Width(2, 0), Scales())
    scale = rounded.scale[:, None]
    errors = [
        (x @ (values.round().clamp(-1, 1) / scale - weights).T).var(0)
        for values in (rounded.whole, weights * scale)
    ]
    assert errors[0].mean() < errors[1].mean() / 4


def test_a_channel_without_weights_does_not_widen_its_layer():
    weights = torch.tensor([[0.02], [0.03], [1e-7]]).double()
    assert Scales(largest_input=255).candidates(weights, 5).max() == 1500


@pytest.mark.parametrize("options", [{"bits": (1,)}, {"bits": (4, 4)}, {"prune": (1.0,)}])
def test_bad_options_are_refused(options):
    with pytest.raises(InputError, match=f"--{next(iter(options))}: "):
        CsnnQuantizeOptions(**options).per_layer(lively_network().spec.layers)


def test_quantizing_never_opens_the_test_split(tmp_path):
    write_classes(tmp_path / "train", 2, names=("fire", "no"))
    (tmp_path / "test/fire").mkdir(parents=True)
    (tmp_path / "test/fire/broken.wav").write_text("not sound")
    options = CsnnQuantizeOptions(clips=16)
    network, summary = csnn.quantize(model_of(lively_network()), tmp_path, options)
    assert [layer.name for layer in network.layers] == list(summary["bits"])
    assert summary["validation"].startswith("10 clips") and 0 <= summary["agreement"] <= 1


def test_the_bundled_integers_keep_the_float_models_accuracy(data):
    model = load_model(model_path("csnn"))
    samples = read_labelled(model.trained, data / "audio", "val")
    floats = csnn.run_float(model.trained, samples.x).labels
    integers = integer.run(model.integer, model.integer.input.encode(samples.x)).labels
    assert (integers == floats).mean() >= 0.95
    assert (integers == samples.y).mean() >= max(0.88, (floats == samples.y).mean() - 0.0101)


def test_the_family_is_light_to_import():
    code = "import sys, pyrospike.families.csnn; print({'torch', 'librosa'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
