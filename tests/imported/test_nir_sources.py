"""Graphs that the real libraries exported, against those libraries' own outputs."""

from pathlib import Path

import nir
import numpy as np
import pytest
import snntorch as snn
import torch
from snntorch.export_nir import export_to_nir
from snntorch_models import chain, images, stepped
from torch import nn

import pyrospike
from pyrospike import InputError
from pyrospike.cli.main import main
from pyrospike.modelfile import load_model

pytestmark = pytest.mark.filterwarnings("ignore:nirtorch.extract_nir_graph")
EXPORTS = Path(__file__).with_name("exports")
X = (images(8, 16, 6) < 0.4).astype(np.float32)


def run(tmp_path, name, *words):
    return main(["import", str(EXPORTS / f"{name}.nir"), "-o", f"{tmp_path}/m", *words])


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("sinabs_iaf", "--exporter sinabs"),
        ("sinabs_floor", "--exporter sinabs --floor -1.0"),
        ("sinabs_lif", "--exporter sinabs"),
        ("norse_lif", "--exporter norse --dt 1e-06"),
        ("norse_box", "--exporter norse --dt 1e-06"),
        ("spikingjelly_if", "--exporter spikingjelly --dt 0.0001"),
        ("spikingjelly_lif", "--exporter spikingjelly --dt 0.0001"),
    ],
)
def test_a_wrong_reading_is_refused_with_the_options_that_prove_it(tmp_path, capsys, name, options):
    expect = "--expect", str(EXPORTS / f"{name}.npz")
    assert run(tmp_path, name, *expect, "--reset", "subtract", "--dt", "1e-6") == 2
    assert options in capsys.readouterr().err and not (tmp_path / "m").exists()
    assert run(tmp_path, name, *expect, *options.split()) == 0
    assert "proved: 8 of 8" in capsys.readouterr().out
    assert not load_model(tmp_path / "m").trained.caveat


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("sinabs_iaf", "several spikes a step. Give --exporter sinabs"),
        ("sinabs_lif", "exponential decay in steps. Give --exporter sinabs"),
        ("norse_lif", "takes its input whole. Give --exporter norse"),
    ],
)
def test_a_graph_with_a_librarys_mark_is_not_guessed(tmp_path, capsys, name, message):
    assert run(tmp_path, name, "--steps", "4", "--reset", "subtract", "--dt", "1e-6") == 2
    assert message in capsys.readouterr().err


def test_without_outputs_the_model_says_that_it_is_unchecked(tmp_path):
    source = EXPORTS / "sinabs_iaf.nir"
    summary = pyrospike.import_model(source, tmp_path / "m", exporter="sinabs", steps=4)
    assert summary["proof"]["result"] == "unchecked"
    assert "unchecked" in load_model(tmp_path / "m").trained.caveat


def exported(kind, *decays, last=None, **options):
    """A live graph, and the spikes and membranes [step, sample, output] of its module."""

    def neurons(count, **own):
        constants = [torch.full((count,), each) for each in decays]
        recurrent = {"linear_features": count} if kind.__name__.startswith("R") else {}
        return kind(
            *constants, threshold=torch.ones(count), init_hidden=True, **recurrent, **options | own
        )

    module = chain(
        nn.Linear(6, 8), neurons(8), nn.Linear(8, 3), neurons(3, output=True, **last or {})
    )
    graph = export_to_nir(module, torch.tensor(X[:1, 0]), ignore_dims=[0])
    spikes, *_, membranes = stepped(module, X.swapaxes(0, 1))
    return graph, spikes, membranes


@pytest.mark.filterwarnings("ignore:divide by zero")
@pytest.mark.parametrize(
    ("kind", "decays", "given", "options"),
    [
        (snn.Leaky, [1.0], {}, {}),
        (snn.Synaptic, [-0.1, 1.05], {}, {}),  # as learning leaves them
        (snn.Leaky, [0.8], {"reset_delay": False}, {"reset_delay": False}),
        (snn.Synaptic, [0.5, 1.0], {"reset_mechanism": "zero"}, {"reset": "zero"}),
        (snn.RLeaky, [0.8], {"reset_mechanism": "zero"}, {"reset": "zero"}),
        (snn.RSynaptic, [0.5, 0.8], {}, {}),
    ],
)
def test_snntorchs_own_exports(tmp_path, kind, decays, given, options):
    graph, spikes, _ = exported(kind, *decays, **given)
    expect = {"x": X, "outputs": spikes}
    summary = pyrospike.import_model(
        graph, tmp_path / "m", expect=expect, exporter="snntorch", **options
    )
    assert summary["proof"]["result"].startswith("proved")


@pytest.mark.parametrize(
    ("given", "options", "message"),
    [
        ({"reset_delay": False}, {"dt": 1e-4}, "--reset subtract --no-reset-delay --dt 0.0001"),
        ({}, {"dt": 5e-5}, r"only \d of 8.*--reset subtract --dt 0.0001"),
        ({"last": {"reset_mechanism": "none"}}, {"dt": 1e-4}, "--reset subtract,none"),
    ],
)
def test_what_snntorchs_export_leaves_out_is_found(tmp_path, given, options, message):
    graph, _, membranes = exported(snn.Leaky, 0.8, **given)
    expect = {"x": X, "outputs": membranes[-1]}
    with pytest.raises(InputError, match=message):
        pyrospike.import_model(graph, tmp_path / "m", expect=expect, reset="subtract", **options)


def test_another_step_than_snntorchs_is_not_taken_on_trust(tmp_path):
    graph, _, _ = exported(snn.Leaky, 0.8)
    with pytest.raises(InputError, match=r"as snnTorch writes it for --dt 0\.0001"):
        pyrospike.import_model(graph, tmp_path / "m", steps=4, reset="subtract", dt=5e-5)


def test_a_live_graph_may_hold_tensors(tmp_path):
    graph, spikes, _ = exported(snn.Leaky, 0.8)
    for node in graph.nodes.values():
        for name in {"weight", "bias", "tau", "r", "v_threshold", "v_leak"} & vars(node).keys():
            setattr(node, name, torch.tensor(getattr(node, name), requires_grad=True))
    expect = {"x": X, "outputs": spikes.sum(0)}
    summary = pyrospike.import_model(graph, tmp_path / "m", expect=expect, exporter="snntorch")
    assert summary["proof"]["result"].startswith("proved")


@pytest.mark.parametrize(
    ("outputs", "message"),
    [
        (np.zeros((8, 3)), "all 0"),
        (np.full((8, 3), np.nan), "not all finite"),
        (np.ones((8, 5)), r"is \[8, 5\], and the network gives 3"),
        (np.full((8, 3), 99), "No options give those outputs"),
        (None, "no array 'outputs'"),
    ],
)
def test_outputs_that_prove_nothing(tmp_path, outputs, message):
    source, expect = EXPORTS / "sinabs_iaf.nir", {"x": X, "outputs": outputs}
    with pytest.raises(InputError, match=message):
        pyrospike.import_model(source, tmp_path / "m", expect=expect, exporter="sinabs")


def test_the_last_step_does_not_prove_a_sum(tmp_path):
    weights = np.random.default_rng(0).normal(size=(3, X.shape[2]))
    graph = nir.NIRGraph.from_list(nir.Linear(weights), nir.I(np.ones(3)))
    options = {
        "expect": {"x": X, "outputs": X.sum(axis=1) @ weights.T},
        "task": "regression",
        "dt": 1,
    }
    proved = pyrospike.import_model(graph, tmp_path / "m", readout="last membrane", **options)
    assert proved["proof"]["result"].startswith("proved")
    with pytest.raises(InputError, match="last step, but the model gives its sum"):
        pyrospike.import_model(graph, tmp_path / "n", readout="membrane sum", **options)
