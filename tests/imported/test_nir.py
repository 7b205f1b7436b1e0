"""NIR graphs in and out."""

from itertools import pairwise

import nir
import numpy as np
import pytest
import snntorch as snn
import torch
from snntorch_models import STEPS, chain, images, leaky, saved, stepped
from torch import nn

import pyrospike
from pyrospike import InputError
from pyrospike.families import imported
from pyrospike.frontends.arrays import read_unlabelled
from pyrospike.graph import integer
from pyrospike.modelfile import load_model


def scores(model, data):
    results = pyrospike.predict(model, data)["results"]
    return np.array([each.get("scores") or each["values"] for each in results])


def graph(neurons, inputs=3):
    weight = np.random.default_rng(0).normal(0.4, 0.6, (2, inputs))
    return nir.NIRGraph.from_list(nir.Affine(weight, np.array([0.1, 0.0])), neurons)


def lif(**changes):
    constants = {"tau": 0.002, "r": 2.0, "v_leak": 0.0, "v_threshold": 1.0} | changes
    return nir.LIF(**{name: np.full(2, value) for name, value in constants.items()})


@pytest.mark.parametrize("reset", ["zero", "subtract"])
def test_a_graph_fires_as_snntorch_does(tmp_path, reset):
    source, x = graph(lif()), images(6, 20, 3)
    pyrospike.import_model(source, tmp_path / "m", steps=20, reset=reset, dt=0.001)
    currents = x.swapaxes(0, 1) @ source.nodes["affine"].weight.T + source.nodes["affine"].bias
    expected = stepped(leaky(0.5, reset_mechanism=reset), currents)[0].sum(0)
    assert expected.any()
    np.testing.assert_array_equal(scores(tmp_path / "m", saved(tmp_path / "x.npz", x)), expected)


@pytest.mark.parametrize(
    ("neurons", "options", "message"),
    [
        (lif(), {"dt": 0.001}, r"lif \(LIF\).*--reset"),
        (lif(), {"reset": "zero"}, r"lif \(LIF\).*--dt"),
        (lif(r=1.0), {"reset": "zero", "dt": 0.01}, "time constant is 0.002"),
        (lif(), {"reset": ["zero", "zero"], "dt": 0.001}, "one each for lif"),
        (nir.Delay(np.ones(2)), {}, r"delay \(Delay\).*not supported"),
    ],
)
def test_what_a_graph_leaves_open_or_cannot_have(tmp_path, neurons, options, message):
    with pytest.raises(InputError, match=message):
        pyrospike.import_model(graph(neurons), tmp_path / "m", steps=4, **options)


def test_a_neuron_that_rests_above_its_threshold(tmp_path):
    """From 0 it reaches 0.6, 0.9 and 1.05; from its reset, 0.79, 0.995 and 1.1."""
    source = nir.NIRGraph.from_list(nir.Linear(np.ones((2, 1))), lif(v_leak=1.2, v_reset=0.38))
    for start, count in (("zero", 3), ("rest", 4)):
        options = {"steps": 10, "reset": "zero", "dt": 0.001, "start": start}
        pyrospike.import_model(source, tmp_path / "m", **options)
        assert scores(tmp_path / "m", np.zeros((1, 10, 1))).tolist() == [[count] * 2]


def test_inner_graphs_loops_and_edges_that_meet(tmp_path):
    rng, ends = np.random.default_rng(1), (nir.Input(np.array([2])), nir.Output(np.array([2])))
    first, back, skip = (rng.normal(0.3, 0.6, shape) for shape in ((2, 3), (2, 2), (2, 3)))
    inner = nir.NIRGraph(
        {"in": ends[0], "lif": lif(), "back": nir.Linear(back), "out": ends[1]},
        [("in", "lif"), ("lif", "back"), ("back", "lif"), ("lif", "out")],
    )
    nodes = {"x": nir.Input(np.array([3])), "first": nir.Linear(first), "inner": inner}
    nodes |= {"skip": nir.Linear(skip), "last": lif(), "y": ends[1]}
    edges = [*pairwise(["x", "first", "inner", "last", "y"]), ("x", "skip"), ("skip", "last")]
    source, x = nir.NIRGraph(nodes, edges), images(6, 20, 3)
    pyrospike.import_model(source, tmp_path / "a", steps=20, reset="subtract", dt=0.001)
    recurrent = snn.RLeaky(0.5, linear_features=2, init_hidden=True)
    recurrent.recurrent.load_state_dict({"weight": torch.tensor(back), "bias": torch.zeros(2)})
    hidden = stepped(recurrent, x.swapaxes(0, 1) @ first.T)[0]
    expected = stepped(leaky(0.5), hidden + x.swapaxes(0, 1) @ skip.T)[0].sum(0)
    assert hidden.any() and expected.any()
    np.testing.assert_array_equal(scores(tmp_path / "a", x), expected)
    pyrospike.export_model(tmp_path / "a", tmp_path / "a.nir")
    pyrospike.import_model(tmp_path / "a.nir", tmp_path / "b")
    np.testing.assert_array_equal(scores(tmp_path / "b", x), expected)
    source.edges.append(("last", "inner"))
    with pytest.raises(InputError, match="its loop has 2 layers"):
        pyrospike.import_model(source, tmp_path / "a", steps=20, reset="subtract", dt=0.001)


def integrating(r, scale=1.0, fires=True, after=(), **metadata):
    """With a gain of 1 and input of ones, it fires 2 and 5 times in 20 steps."""
    neurons = nir.IF(np.full(2, r), np.ones(2)) if fires else nir.I(np.full(2, r))
    source = nir.NIRGraph.from_list(nir.Linear(scale * np.array([[0.11], [0.3]])), neurons, *after)
    source.metadata = metadata
    return source


RELAY = nir.Linear(2 * np.eye(2)), lif(tau=1e-4, r=1.0)  # fires whenever its input does


@pytest.mark.parametrize(
    ("source", "options", "expected"),
    [
        (integrating(1e4), {"dt": 1e-4}, [2, 5]),  # SpikingJelly
        (integrating(1e4, after=RELAY), {"dt": 1e-4}, [2, 5]),
        (integrating(1e4), {"dt": 2e-4}, [4, 10]),
        (integrating(2.0), {"dt": 0.5}, [2, 5]),
        (integrating(1e4, fires=False), {"dt": 1e-4, "readout": "last membrane"}, [2.2, 6]),
        (integrating(1.0, scale=1e4), {"dt": 1e-4}, [2, 5]),
        (integrating(1.0), {}, [2, 5]),  # Sinabs
        (integrating(1.0), {"dt": 1e-3}, [2, 5]),
        (integrating(1.0, after=RELAY), {"dt": 1e-4}, [2, 5]),
        (integrating(2.0), {}, [4, 10]),
        (integrating(1.0, pyrospike='{"dt": 0.5}'), {}, [2, 5]),  # an earlier export
        (integrating(1.0), {"dt": 0.5, "integrate": "dt"}, [1, 2]),
        (integrating(1e4, scale=1e-4), {"integrate": "step"}, [2, 5]),
    ],
)
def test_the_gain_of_neurons_without_a_time_constant(tmp_path, source, options, expected):
    data = saved(tmp_path / "x.npz", np.ones((2, 20, 1), np.float32))
    pyrospike.import_model(source, tmp_path / "m", data=data, reset="zero", **options)
    np.testing.assert_allclose(scores(tmp_path / "m", data), [expected] * 2, rtol=1e-5)


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        (integrating(1e4), {}, r"if \(IF\): r is 10000, which implies --dt 0.0001"),
        (integrating(1.0, scale=1e4), {}, "up to 3000 thresholds.*--dt"),
        (integrating(1.0), {"dt": 0.5}, "either 0.5 times.*or 1 times"),
        (integrating(2.0), {"dt": 1e-4}, "either 0.0002 times.*or 2 times"),
        (integrating(1.0), {"integrate": "dt"}, "Give --dt"),
    ],
)
def test_a_gain_is_not_guessed(tmp_path, source, options, message):
    with pytest.raises(InputError, match=message):
        pyrospike.import_model(source, tmp_path / "m", steps=4, reset="zero", **options)


@pytest.mark.parametrize(("dt", "r"), [(None, 1), (0.002, 500)])
def test_an_export_follows_nirs_equation(tmp_path, dt, r):
    pyrospike.import_model(integrating(1.0), tmp_path / "a", steps=20, reset="zero")
    stated = pyrospike.export_model(tmp_path / "a", tmp_path / "a.nir", dt=dt)
    written = nir.read(tmp_path / "a.nir").nodes["fc1_neurons"].r
    assert written.tolist() == [r, r] and r * stated["dt"] == 1


def test_norse_spike_times_in_float_and_in_integers(tmp_path, data):
    """A core takes 512 steps, so the trace is cut after a spike, where the membrane is zero."""
    current, _, fired = np.loadtxt(data / "nir/lif_norse.csv", delimiter=",").T
    cut = np.flatnonzero(fired)[1] + 1
    x = np.array([current[:cut], np.pad(current[cut:], (0, 2 * cut - len(current)))])[..., None]
    source, model = data / "nir/lif_norse.nir", tmp_path / "m"
    summary = pyrospike.import_model(source, model, steps=int(cut), reset="zero", dt=1e-4)
    assert summary["classes"] == ["0", "idle"]
    pyrospike.quantize_model(model, model, data=saved(tmp_path / "x.npz", x))
    opened = load_model(model)
    features = read_unlabelled(opened.trained, [tmp_path / "x.npz"]).x
    for _, traces in (
        imported.trace_float(opened.trained, opened.integer, features),
        integer.trace(opened.integer, opened.integer.input.encode(features)),
    ):
        spikes = traces["fc1.spikes"].reshape(-1, 2)
        assert np.flatnonzero(spikes[:, 0]).tolist() == np.flatnonzero(fired).tolist()
        assert not spikes[:, 1].any()


def test_the_sinabs_network_reads_digits(tmp_path, data):
    with np.load(data / "nir/nmnist200.npz") as arrays:
        some = saved(tmp_path / "x.npz", arrays["x"][:4], arrays["y"][:4])
    source = data / "nir/cnn_sinabs.nir"
    pyrospike.import_model(source, tmp_path / "m", reset="zero", data=some, batch=2)
    assert pyrospike.evaluate(tmp_path / "m", some)["accuracy"] == 1


def exportable(**reset):
    synaptic = snn.Synaptic(0.6, 0.8, init_hidden=True, **reset)
    return (
        *(nn.Conv2d(2, 4, 3, (1, 2), 1), nn.BatchNorm2d(4), leaky(1.0, **reset), nn.AvgPool2d(2)),
        *(nn.Conv2d(4, 4, 1), nn.AvgPool2d((2, 1)), synaptic, nn.Flatten(), nn.Linear(16, 3)),
    )


def import_chain(path, *layers, **options):
    pyrospike.import_model(chain(*layers), path, input_shape=(2, 8, 8), steps=STEPS, **options)


@pytest.mark.parametrize(
    "layers",
    [
        lambda: (*exportable(), leaky(0.9)),
        lambda: exportable(reset_mechanism="zero", reset_delay=False),
    ],
)
def test_an_exported_graph_comes_back_the_same(tmp_path, layers):
    import_chain(tmp_path / "a", *layers(), classes=["a", "fire", "c"], alarm="fire")
    pyrospike.export_model(tmp_path / "a", tmp_path / "a.nir")
    assert "CubaLIF" in {
        type(node).__name__ for node in nir.read(tmp_path / "a.nir").nodes.values()
    }
    assert pyrospike.import_model(tmp_path / "a.nir", tmp_path / "b")["alarm"] == "fire"
    data = saved(tmp_path / "x.npz", images(8, 2, 8, 8) * 2 - 1)
    before, after = (scores(tmp_path / name, data) for name in "ab")
    assert len(np.unique(before, axis=0)) > 1
    np.testing.assert_allclose(after, before, atol=1e-4)


@pytest.mark.parametrize(
    ("middle", "message"),
    [
        (lambda: (leaky(), nn.MaxPool2d(2)), "max-pool"),
        (lambda: (leaky(reset_delay=False), nn.AvgPool2d(2)), "reset_delay=False"),
        (lambda: (leaky(reset_mechanism="zero"), nn.AvgPool2d(2)), "reset that differs"),
    ],
)
def test_export_refuses_what_nir_cannot_express(tmp_path, middle, message):
    import_chain(
        tmp_path / "m", nn.Conv2d(2, 2, 3), *middle(), nn.Flatten(), nn.Linear(18, 2), leaky()
    )
    with pytest.raises(InputError, match=message):
        pyrospike.export_model(tmp_path / "m", tmp_path / "m.nir")
    assert not (tmp_path / "m.nir").exists()


def test_export_replaces_only_a_graph(tmp_path):
    import_chain(tmp_path / "m", *exportable())
    for _ in range(2):
        pyrospike.export_model(tmp_path / "m", tmp_path / "ours.nir")
    nir.write(tmp_path / "theirs.nir", nir.NIRGraph.from_list(nir.Linear(np.ones((2, 2)))))
    for name in ("m", "theirs.nir"):
        with pytest.raises(InputError, match="pyrospike did not write it"):
            pyrospike.export_model(tmp_path / "m", tmp_path / name)
    with pytest.raises(InputError, match="max-pools"):
        pyrospike.export_model("csnn", tmp_path / "csnn.nir")
