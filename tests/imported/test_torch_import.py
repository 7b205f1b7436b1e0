"""Imported modules must score new input as they do themselves, or be refused by name."""

import numpy as np
import pytest
import snntorch as snn
import torch
from snntorch.functional import quant
from snntorch_models import (
    STEPS,
    Tutorial,
    Wrapped,
    chain,
    images,
    leaky,
    rate_coded,
    saved,
    stepped,
    tutorial,
)
from torch import nn
from torch.nn import functional

import pyrospike
from pyrospike import InputError
from pyrospike.model.imported import importer


class Apply(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, x):
        return self.function(x)


def head(inputs, **options):
    return nn.Flatten(), nn.Linear(inputs, 3), leaky(output=True, **options)


def per_channel(*values):
    return torch.tensor(values)[:, None, None]


def scores(tmp_path, x):
    results = pyrospike.predict(tmp_path / "m", saved(tmp_path / "x.npz", x))["results"]
    return np.array([each["scores"] for each in results])


IMAGE = (2, 9, 8)
CHAINS = {
    "stride and padding": lambda: (nn.Conv2d(2, 3, (3, 2), (2, 1), (1, 2)), leaky(), *head(165)),
    "same padding": lambda: (nn.Conv2d(2, 2, 2, padding="same", bias=False), leaky(), *head(144)),
    "dilation and groups": lambda: (nn.Conv2d(2, 4, 2, 1, 0, (3, 2), 2), leaky(), *head(144)),
    "BatchNorm and Dropout": lambda: (
        *(nn.BatchNorm2d(2), nn.Conv2d(2, 3, 3), nn.BatchNorm2d(3), nn.MaxPool2d(2), leaky()),
        *(nn.Dropout2d(), nn.BatchNorm2d(3), nn.Flatten(), nn.BatchNorm1d(27), *head(27)),
    ),
    "pools after": lambda: (
        *(nn.Conv2d(2, 3, 2), leaky(), nn.MaxPool2d((2, 1)), nn.MaxPool2d((1, 2))),
        *(nn.Conv2d(3, 3, 1), leaky(), nn.BatchNorm2d(3), nn.AvgPool2d(2), *head(6)),
    ),
    "pools on both sides": lambda: (
        *(nn.Conv2d(2, 3, 2), nn.AvgPool2d(2), nn.BatchNorm2d(3), leaky(), nn.LPPool2d(1, (2, 1))),
        *(nn.Conv2d(3, 9, 3, padding=1), leaky(), *head(54)),
    ),
    "overlapping average": lambda: (nn.AvgPool2d(3, 2, 1), nn.Conv2d(2, 3, 2), leaky(), *head(36)),
    "global average": lambda: (
        *(nn.Conv2d(2, 8, 3), leaky(), Apply(lambda x: x.mean((2, 3))), *head(8)),
    ),
    "pooled output": lambda: (
        nn.Conv2d(2, 3, 3),
        leaky(threshold=9),
        nn.AdaptiveMaxPool2d(1),
        nn.Flatten(),
    ),
    "no neurons between": lambda: (nn.Conv2d(2, 3, 3, 2), nn.Conv2d(3, 2, 2), *head(12)),
    "overlapping and padded max-pools": lambda: (
        *(nn.MaxPool2d(2, 1), nn.Conv2d(2, 3, 2), nn.MaxPool2d(3, 2, 1), leaky(threshold=3)),
        *(nn.MaxPool2d(2, ceil_mode=True), *head(12)),
    ),
    "pools along a Linear": lambda: (
        *(nn.Flatten(), nn.Linear(144, 33), nn.MaxPool1d(2), nn.BatchNorm1d(16), leaky()),
        *(nn.MaxPool1d(2), nn.Linear(8, 12), nn.AvgPool1d(2), leaky(), *head(6)),
    ),
    "recurrent": lambda: (
        *(nn.Conv2d(2, 3, 3), nn.MaxPool2d(2)),
        snn.RLeaky(0.7, V=-0.4, all_to_all=False, init_hidden=True),
        *(nn.Flatten(), nn.Linear(27, 8)),
        snn.RSynaptic(0.5, 0.8, linear_features=8, init_hidden=True, reset_mechanism="zero"),
        nn.Linear(8, 3),
        snn.RLeaky(0.9, linear_features=3, init_hidden=True, reset_mechanism="zero"),
    ),
    "state_quant and Lapicque": lambda: (
        *(nn.Conv2d(2, 2, 3), leaky(0.9, state_quant=quant.state_quant(4, uniform=False))),
        *(nn.Conv2d(2, 2, 3), snn.Lapicque(0.6, init_hidden=True, reset_mechanism="zero")),
        *head(40, state_quant=quant.state_quant(5)),
    ),
    "neurons first": lambda: (leaky(threshold=0.7), nn.MaxPool2d(2), *head(32)),
    "shifted before padding": lambda: (
        *(Apply(lambda x: (x - 0.4) / 0.3), nn.ZeroPad2d((1, 0, 0, 2))),
        *(nn.Conv2d(2, 2, 3, padding=1), leaky(), *head(198)),
    ),
    "transposed input": lambda: (
        *(Apply(lambda x: x.permute(0, 3, 2, 1)), nn.Conv2d(8, 3, 2), leaky()),
        *(Apply(lambda x: x.transpose(1, 2)), *head(24)),
    ),
    "Conv1d": lambda: (
        *(nn.Flatten(2), nn.Conv1d(2, 3, 5, 2, 2), nn.BatchNorm1d(3), leaky(), nn.MaxPool1d(3)),
        *(nn.Conv1d(3, 2, 3), nn.AvgPool1d(2), leaky(), *head(10)),
    ),
    "constants by channel": lambda: (
        nn.Conv2d(2, 2, 3),
        leaky(per_channel(0.3, 1.2), threshold=per_channel(0.5, 2), learn_beta=True),
        *head(84, reset_mechanism="zero", reset_delay=False),
    ),
    "Synaptic and graded spikes": lambda: (
        *(nn.Conv2d(2, 2, 3), snn.Synaptic(0.7, 0.8, init_hidden=True, reset_delay=False)),
        *(nn.Conv2d(2, 2, 3), leaky(1.0, graded_spikes_factor=0.5), *head(40)),
    ),
}


@pytest.mark.filterwarnings("ignore:Using padding='same'")
@pytest.mark.parametrize("name", CHAINS)
def test_a_sequential_counts_the_same_spikes(tmp_path, name):
    module, x = chain(*CHAINS[name]()), images(12, *IMAGE) * 2 - 0.5
    pyrospike.import_model(module, tmp_path / "m", input_shape=IMAGE, steps=STEPS)
    expected = stepped(module, [x] * STEPS)[0].sum(0)
    assert len(np.unique(expected, axis=0)) > 1
    np.testing.assert_array_equal(scores(tmp_path, x), expected)


@pytest.mark.parametrize(
    ("last", "readout", "found", "reduce"),
    [
        (lambda: [leaky(output=True)], "membrane sum", "membrane sum", lambda x: x.sum(0)),
        (lambda: [leaky(output=True)], "last membrane", "last membrane", lambda x: x[-1]),
        (lambda: [leaky(output=True, reset_mechanism="none")], None, "membrane sum", sum),
        (list, None, "membrane sum", sum),
    ],
)
def test_membrane_readouts(tmp_path, last, readout, found, reduce):
    module, x = chain(nn.Linear(5, 9), leaky(), nn.Linear(9, 3), *last()), images(4, STEPS, 5)
    options = {"input_shape": [5], "steps": STEPS, "input": "sequence", "readout": readout}
    options["task"] = "classification"
    assert pyrospike.import_model(module, tmp_path / "m", **options)["readout"] == found
    expected = reduce(stepped(module, x.swapaxes(0, 1))[-1])
    np.testing.assert_allclose(scores(tmp_path, x), expected, atol=1e-4)


@pytest.mark.parametrize(
    ("make", "timing", "run"),
    [
        (Tutorial, "static", lambda net, x: net(x)[0].sum(0)),
        (lambda: tutorial(result=lambda s, m: sum(s) / STEPS), "static", lambda n, x: n(x) * STEPS),
        (lambda: tutorial(result=lambda s, m: {"s": s}), "static", lambda n, x: sum(n(x)["s"])),
        (lambda: tutorial(frames=list), "sequence", lambda n, x: n(x.movedim(1, 0))[0].sum(0)),
        (
            lambda: tutorial(frames=lambda x: [x[..., step] for step in range(STEPS)]),
            "sequence",
            lambda net, x: net(x.movedim(1, -1))[0].sum(0),
        ),
        (Wrapped, "sequence", lambda net, x: net(x) * STEPS),
    ],
)
def test_modules_that_loop_by_themselves(tmp_path, make, timing, run):
    module, x = make(), images(8, *[STEPS] * (timing == "sequence"), 1, 8, 8)
    summary = pyrospike.import_model(module, tmp_path / "m", input_shape=(1, 8, 8), steps=STEPS)
    assert summary["input"] == timing
    expected = run(module, torch.tensor(x)).detach().numpy()
    assert expected.any()
    np.testing.assert_allclose(scores(tmp_path, x), expected, atol=1e-5)


def test_rate_coding_inside_the_module_becomes_the_poisson_encoder(tmp_path):
    summary = pyrospike.import_model(rate_coded(), tmp_path / "m", input_shape=(1, 8, 8))
    assert (summary["input"], summary["steps"]) == ("poisson", STEPS)


def test_rate_coding_by_a_comparison_with_noise(tmp_path):
    module = tutorial(frames=lambda x: [(torch.rand_like(x) < x).float() for _ in range(STEPS)])
    assert (
        pyrospike.import_model(module, tmp_path / "m", input_shape=(1, 8, 8))["input"] == "poisson"
    )


def test_data_shows_the_shape_and_the_steps(tmp_path):
    data = saved(tmp_path / "x.npz", images(3, 7, 4))
    summary = pyrospike.import_model(
        chain(*head(4)), tmp_path / "m", data=data, input="sequence", steps=7
    )
    assert (summary["input_shape"], summary["proof"]["input"]) == ([4], str(data))
    summary = pyrospike.import_model(chain(*head(4)), tmp_path / "m", data=data, input_shape=[4])
    assert (summary["input"], summary["steps"]) == ("sequence", 7)


def test_a_module_in_training_is_left_as_it_was(tmp_path):
    module = chain(nn.Linear(4, 4), nn.BatchNorm1d(4), nn.Dropout(), leaky(), *head(4))
    module(torch.rand(5, 4))
    membrane, registered = module[3].mem, list(snn.SpikingNeuron.instances)
    state = torch.get_rng_state()
    pyrospike.import_model(module, tmp_path / "m", input_shape=[4], steps=3)
    assert module.training and module[3].mem is membrane
    assert snn.SpikingNeuron.instances == registered and torch.equal(state, torch.get_rng_state())


def around(*middle, inputs=42 * 2):
    return chain(nn.Conv2d(2, 2, 3), *middle, *head(inputs))


class Forgetful(Tutorial):
    """Does one step a call, and starts each from zero."""

    def frames(self, x):
        return [x]


REFUSED = {
    r"`relu` in 1 \(ReLU\).*snntorch.Leaky": lambda: around(nn.ReLU(), leaky()),
    r"group_norm.*GroupNorm.*BatchNorm": lambda: around(nn.GroupNorm(1, 2), leaky()),
    r"1 \(MaxPool2d\).*last step": lambda: around(
        nn.MaxPool2d(2), nn.Conv2d(2, 2, 1), leaky(), inputs=18
    ),
    r"AvgPool2d.*ceil_mode": lambda: around(nn.AvgPool2d(2, ceil_mode=True), leaky(), inputs=24),
    r"negative scale": lambda: around(nn.MaxPool2d(2), Apply(torch.neg), leaky(), inputs=18),
    r"2 \(BatchNorm2d\).*padded": lambda: around(
        leaky(), nn.BatchNorm2d(2), nn.Conv2d(2, 2, 3, padding=1), leaky()
    ),
    r"0 \(BatchNorm2d\).*padded": lambda: chain(
        nn.BatchNorm2d(2), nn.Conv2d(2, 2, 3, padding=1), leaky(), *head(144)
    ),
    r"no neurons stand between": lambda: around(nn.Conv2d(2, 2, 3, padding=1), leaky()),
    r"'reflect'": lambda: around(
        leaky(), nn.Conv2d(2, 2, 3, 1, 1, padding_mode="reflect"), leaky()
    ),
    r"track_running_stats": lambda: around(nn.BatchNorm2d(2, track_running_stats=False), leaky()),
    r"eval mode too": lambda: around(Apply(functional.dropout), leaky()),
    r"multiplies two signals": lambda: around(Apply(lambda x: x * (x + 1)), leaky()),
    r"RLeaky.*neighbouring positions": lambda: around(
        snn.RLeaky(0.5, conv2d_channels=2, kernel_size=3, init_hidden=True)
    ),
    r"Alpha.*Use Synaptic": lambda: around(snn.Alpha(0.9, 0.8, init_hidden=True)),
    r"state_quant": lambda: around(leaky(state_quant=torch.round)),
    r"differ within a channel": lambda: around(leaky(torch.rand(2, 7, 6))),
    r"1 \(Leaky\).*threshold": lambda: around(leaky(threshold=per_channel(1, -0.1))),
    r"NaN": lambda: around(Apply(lambda x: x * torch.inf), leaky()),
    r"depends on its values": lambda: around(Apply(lambda x: x if x.sum() > 0 else -x), leaky()),
    r"left PyTorch": lambda: around(Apply(lambda x: torch.tensor(x.numpy())), leaky()),
    r"of every sample": lambda: around(Apply(lambda x: x[[0] * 8]), leaky()),
    r"reshaped, transposed": lambda: around(
        leaky(), Apply(lambda x: x.mT), nn.Conv2d(2, 2, 1), leaky()
    ),
    r"softmax.*scores before": lambda: chain(leaky(), *head(144)[:2], nn.Softmax(1)),
    r"no spiking neuron": lambda: chain(*head(144)[:2]),
    r"does not run.*--input-shape": lambda: chain(*head(7)),
}


@pytest.mark.parametrize("message", REFUSED)
def test_refusals_name_the_layer(tmp_path, message):
    with pytest.raises(InputError, match=message):
        pyrospike.import_model(REFUSED[message](), tmp_path / "m", input_shape=IMAGE, steps=STEPS)
    assert not list(tmp_path.iterdir())


LOOPS_REFUSED = {
    r"differs from the source at lif1.*must not reset": Forgetful,
    r"change from step to step": lambda: tutorial(between=lambda spikes, step: spikes * (step + 2)),
    r"returns no whole scores": lambda: tutorial(result=lambda spikes, _: sum(spikes[:-2])),
    r"no whole scores": lambda: tutorial(result=lambda spikes, _: spikes[-1]),
    r"`max`.*Read out": lambda: tutorial(result=lambda _, mem: torch.stack(mem).max(0)[0]),
    r"not given that step": lambda: tutorial(frames=lambda x: list(x.flip(0))),
    r"at its step 2": lambda: tutorial(frames=lambda x: [torch.bernoulli(x.clamp(0, 1))] * STEPS),
}


@pytest.mark.parametrize("message", LOOPS_REFUSED)
def test_loops_that_compute_something_else_are_refused(tmp_path, message):
    with pytest.raises(InputError, match=message):
        pyrospike.import_model(
            LOOPS_REFUSED[message](), tmp_path / "m", input_shape=(1, 8, 8), steps=STEPS
        )


@pytest.mark.parametrize("layer", [0, 1])
def test_the_proof_finds_one_slightly_wrong_weight(tmp_path, monkeypatch, layer):
    def spoilt(*arguments, assemble=importer.assemble):
        imported = assemble(*arguments)
        imported.spec.layers[layer].weights.flat[3] += 0.01
        return imported

    monkeypatch.setattr(importer, "assemble", spoilt)
    with pytest.raises(InputError, match=f"differs from the source at lif{layer + 1}"):
        pyrospike.import_model(Tutorial(), tmp_path / "m", input_shape=(1, 8, 8))


@pytest.mark.parametrize(
    ("outputs", "options", "alarm"),
    [
        (3, {}, None),
        (2, {}, "1"),
        (3, {"classes": ["rain", "Fire", "wind"]}, "Fire"),
        (3, {"classes": ["a", "b", "c"], "alarm": "c"}, "c"),
    ],
)
def test_the_alarm_class(tmp_path, outputs, options, alarm):
    module = chain(nn.Linear(4, outputs), leaky())
    summary = pyrospike.import_model(module, tmp_path / "m", input_shape=[4], steps=2, **options)
    assert summary["alarm"] == alarm


@pytest.mark.parametrize(
    ("classes", "alarm", "message"),
    [
        (["normal", "smoke", "flaming"], None, "which class is the alarm"),
        (["fire", "smouldering"], None, "which class is the alarm"),
        (["normal", "danger"], None, "which class is the alarm"),
        (["1", "2"], None, "which class is the alarm"),
        (["none", "smoke", "fire"], "smoke,fire", "outputs cannot be merged"),
        (["none", "smoke", "fire"], ["smoke", "fire"], "outputs cannot be merged"),
    ],
)
def test_an_alarm_that_is_not_one_clear_class_is_refused(tmp_path, classes, alarm, message):
    module = chain(nn.Linear(4, len(classes)), leaky())
    options = {"input_shape": [4], "steps": 2, "classes": classes, "alarm": alarm}
    with pytest.raises(InputError, match=message):
        pyrospike.import_model(module, tmp_path / "m", **options)
