"""Modules that branch, feed back, sum their outputs or write their neurons out."""

import numpy as np
import pytest
import snntorch as snn
import torch
from snntorch_models import STEPS, images, leaky, lively
from torch import nn
from torch.nn import functional

import pyrospike
from pyrospike import InputError
from pyrospike.modelfile import load_model

IMAGE, FLAT = (2, 6, 6), (7,)


class Loop(nn.Module):
    """`step(self, x)` keeps what it needs in `self.state`, and `end` takes all steps' results."""

    def __init__(self, step, end=sum, **parts):
        super().__init__()
        self.step, self.end = step, end
        for name, part in parts.items():
            self.add_module(name, part)
        lively(self)

    def forward(self, x):
        for each in self.modules():
            if isinstance(each, snn.SpikingNeuron):
                each.reset_mem()
        self.state = [torch.zeros(len(x), 8) for _ in range(3)]
        frames = x.unbind(1) if x.shape[1] == STEPS else [x] * STEPS
        return self.end([self.step(self, frame) for frame in frames])


def conv(inputs, outputs, size=3, stride=1):
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, size, stride, size // 2), nn.BatchNorm2d(outputs)
    )


def fired(*layers):
    return nn.Sequential(*layers, leaky(0.8))


def imported(tmp_path, module, x, **options):
    """The float model, which must give the module's results on input that it was not proved on."""
    shape = x.shape[2:] if x.shape[1] == STEPS else x.shape[1:]
    timing = "sequence" if x.shape[1] == STEPS else "static"
    options = {"input_shape": shape, "steps": STEPS, "input": timing} | options
    pyrospike.import_model(module, tmp_path / "m", **options)
    results = pyrospike.predict(tmp_path / "m", x)["results"]
    expected = module.eval()(torch.tensor(x)).detach().numpy()
    assert len(np.unique(expected, axis=0)) > 2
    found = [each.get("values") or each["scores"] for each in results]
    np.testing.assert_allclose(found, expected, atol=2e-4)
    return load_model(tmp_path / "m").trained


def residual(net, x):
    x = net.a(x)
    x = net.first(net.b(x) + x)
    currents = net.c(x)
    currents += net.shortcut(x)
    return net.head(net.second(currents))


def unprojected(net, x):
    spikes = net.first(net.a(x) + x[:, :1])
    shortcut = functional.pad(spikes[:, :, ::2, ::2], (0, 0, 0, 0, 1, 0))
    return net.head(net.second(net.b(spikes) + shortcut))


def added_spikes(net, x):
    x = net.a(x)
    x = functional.max_pool2d(net.b(x) + x, 2)
    return net.head(net.c(x) + x)


def concatenated(net, x):
    a = net.a(x)
    both = net.c(functional.max_pool2d(torch.cat([a, net.b(x), x], 1), 2))
    return net.head(torch.cat([both.flatten(1), a[:, 1:].flatten(1)], 1))


def head(inputs):
    return nn.Sequential(nn.Flatten(), nn.Linear(inputs, 3))


BRANCHING = {
    "currents": lambda: Loop(
        residual,
        a=fired(conv(2, 3)),
        b=conv(3, 3),
        first=leaky(),
        c=conv(3, 4, stride=2),
        shortcut=conv(3, 4, 1, 2),
        second=leaky(),
        head=head(36),
    ),
    "no projection": lambda: Loop(
        unprojected, a=conv(2, 3), b=conv(3, 4, 3, 2), first=leaky(), second=leaky(), head=head(36)
    ),
    "spikes": lambda: Loop(
        added_spikes, a=fired(conv(2, 3)), b=fired(conv(3, 3)), c=fired(conv(3, 3)), head=head(27)
    ),
    "concatenation": lambda: Loop(
        concatenated,
        a=fired(conv(2, 3)),
        b=fired(conv(2, 2, 1)),
        c=fired(nn.BatchNorm2d(7), nn.Conv2d(7, 4, 2)),
        head=head(16 + 72),
    ),
}


@pytest.mark.parametrize("name", BRANCHING)
def test_branches_and_joins(tmp_path, name):
    spec = imported(tmp_path, BRANCHING[name](), images(8, STEPS, *IMAGE)).spec
    assert any(layer.branches for layer in spec.layers) == (name != "spikes")


def feeds_back(net, x):
    net.state[0] = net.first(net.a(x) + net.back(net.state[0]))
    net.state[1] = net.second(net.b(torch.cat(net.state[:2], 1)))
    return net.head(net.state[1])


@pytest.mark.parametrize("steps", [(), (STEPS,)])
def test_feedback_that_is_written_out(tmp_path, steps):
    linear = {"a": nn.Linear(7, 8), "back": nn.Linear(8, 8), "b": nn.Linear(16, 8)}
    neurons = {"first": leaky(reset_mechanism="zero"), "second": leaky(), "head": head(8)}
    spec = imported(tmp_path, Loop(feeds_back, **linear, **neurons), images(8, *steps, *FLAT)).spec
    assert [layer.neurons.feedback is not None for layer in spec.layers] == [True, True, False]


def adaptive(net, x):
    v, raised, spikes = net.state
    v, level = torch.linspace(0.3, 0.9, 8) * v + net.a(x) + net.back(spikes), 1 + 0.4 * raised
    spikes = (v > level).float()
    net.state = v - spikes * level, 0.9 * raised + spikes, spikes
    return spikes


def lsnn(net, x):
    v, raised, spikes = net.state
    raised = 0.9 * raised + 0.1 * spikes
    level = 0.4 + 1.8 * raised
    v = 0.6 * v + 0.4 * net.a(x) - level * spikes
    net.state = v, raised, (v - level).gt(0).float()
    return net.state[2]


def straight_through(net, x):
    v = 0.25 * net.state[0] * (1 - net.state[2]) + net.a(x)
    soft = torch.sigmoid(v - 0.5)
    net.state[::2] = v, ((v >= 0.5).float() - soft).detach() + soft
    return net.state[2]


def masked(net, x):
    v, current, _ = net.state
    current = 0.5 * current + net.a(x)
    v += current
    spikes = v > 1
    v[spikes] = -0.2
    net.state[:2] = v, current
    return spikes.float()


def written(step):
    def both(net, x):
        return net.head(step(net, x))

    return Loop(both, a=nn.Linear(7, 8), back=nn.Linear(8, 8), head=head(8))


@pytest.mark.parametrize("steps", [(), (STEPS,)])
@pytest.mark.parametrize(
    ("step", "reset"),
    [(adaptive, "subtract now"), (lsnn, "subtract"), (straight_through, "zero"), (masked, "zero")],
)
def test_neurons_that_are_written_out(tmp_path, step, reset, steps):
    neurons = imported(tmp_path, written(step), images(8, *steps, *FLAT)).spec.layers[0].neurons
    assert neurons.reset == reset
    assert bool(neurons.adaptation) == (step in (adaptive, lsnn))


class Adapting(snn.Leaky):
    def reset_mem(self):
        self.raised = torch.tensor(0.0)
        return super().reset_mem()

    def forward(self, x):
        self.threshold = 0.7 + 1.5 * self.raised
        spikes, _ = super().forward(x)
        self.raised = 0.8 * self.raised + 0.2 * spikes
        return spikes


@pytest.mark.parametrize("reset", ["subtract", "zero"])
def test_an_snntorch_neuron_whose_threshold_moves(tmp_path, reset):
    layers = nn.Sequential(nn.Linear(7, 8), Adapting(0.8, reset_mechanism=reset), head(8))
    module, x = Loop(lambda net, x: net.layers(x), layers=layers), images(64, STEPS, *FLAT)
    assert imported(tmp_path, module, x).spec.layers[0].neurons.adaptation.compared_anew
    summary = pyrospike.quantize_model(
        tmp_path / "m", tmp_path / "m", data=x, bits=16, input_bits=16
    )
    assert summary["agreement"] == 1


def quadratic(net, x):
    v = net.state[0] = 1e-3 * net.state[0] * net.state[0] + net.a(x)
    return (v > 1).float()


def clamped(net, x):
    v = net.state[0] = (0.5 * net.state[0] + net.a(x)).clamp(min=-1e4)
    return (v > 1).float()


def top_down(net, x):
    net.state[0] = net.second(net.back(net.first(net.a(x) + net.state[0])))
    return net.state[0]


def doubling_threshold(net, x):
    net.first.threshold = 1 + net.state[0]
    spikes = net.first(net.a(x))
    net.state[0] = spikes * (net.state[0] + 1)
    return spikes


@pytest.mark.parametrize(
    ("step", "message"),
    [
        (quadratic, "no neuron that a core has"),
        (clamped, "`clamp`"),
        (top_down, r"first \(Leaky\): a later layer feeds back"),
        (doubling_threshold, "its threshold does not start at rest, rise by a constant"),
    ],
)
def test_what_a_core_cannot_do_is_named(tmp_path, step, message):
    module = Loop(step, a=nn.Linear(7, 8), back=nn.Linear(8, 8), first=leaky(), second=leaky())
    with pytest.raises(InputError, match=message):
        imported(tmp_path, module, images(8, STEPS, *FLAT))


def two_layers(end, outputs=12, **options):
    def step(net, x):
        spikes, membranes = net.last(net.layers(x))
        return membranes if options else spikes

    layers = nn.Sequential(nn.Linear(7, 8), leaky(), nn.Linear(8, outputs))
    return Loop(step, end, layers=layers, last=leaky(0.9, output=True, **options))


@pytest.mark.parametrize(
    ("end", "members"),
    [
        (lambda out: torch.stack(out).view(STEPS, -1, 3, 4).sum((0, 3)), np.arange(12) // 4),
        (lambda out: sum(out).view(-1, 4, 3).mean(1), np.arange(12) % 3),
        (lambda out: functional.avg_pool1d(sum(out)[:, None], 4)[:, 0], np.arange(12) // 4),
        (lambda out: sum(out)[:, [3, 1, 0]], [2, 1, -1, 0] + [-1] * 8),
        (lambda out: sum(out)[:, :3] - sum(out)[:, 3:6], []),
    ],
)
def test_sums_of_outputs(tmp_path, end, members):
    assert imported(tmp_path, two_layers(end), images(8, *FLAT)).outputs.members == tuple(members)


def test_a_population_code_that_only_the_loss_knew(tmp_path):
    module, x = two_layers(sum), images(8, *FLAT)
    pyrospike.import_model(module, tmp_path / "m", data=x, population=4)
    scores = [each["scores"] for each in pyrospike.predict(tmp_path / "m", x)["results"]]
    np.testing.assert_array_equal(scores, module(torch.tensor(x)).detach().view(8, 3, 4).sum(2))


def by_step(out):
    return torch.stack(out, 1)


def leaky_sum(out):
    total = 0
    for each in out:
        total = 0.8 * total + each
    return total


@pytest.mark.parametrize(
    ("end", "outputs", "options", "each_step"),
    [
        (by_step, 1, {}, True),
        (lambda out: by_step(out) * torch.tensor([2, -3]) + 5, 2, {}, True),
        (lambda out: out[-1], 1, {}, False),
        (lambda out: by_step(out).mean(1) - 1, 4, {"task": "regression"}, False),
    ],
)
def test_values_come_in_the_modules_units(tmp_path, end, outputs, options, each_step):
    module = two_layers(end, outputs, reset_mechanism="none")
    found = imported(tmp_path, module, images(8, STEPS, *FLAT), **options).outputs
    assert (found.task, found.each_step) == ("regression", each_step)


def test_a_leaky_sum_that_is_written_out(tmp_path):
    layers = nn.Sequential(nn.Linear(7, 8), leaky(), nn.Linear(8, 1))
    module = Loop(lambda net, x: net.layers(x), leaky_sum, layers=layers)
    assert imported(tmp_path, module, images(8, *FLAT)).spec.layers[-1].neurons.beta == np.float32(
        0.8
    )


@pytest.mark.parametrize(
    ("y", "task", "each_step"),
    [
        (np.arange(8) % 4, "classification", False),
        (np.eye(4)[np.arange(8) % 4], "classification", False),
        (np.arange(8 * STEPS).reshape(8, STEPS) % 4, "classification", True),
        (images(8, 4), "regression", False),
        (images(8, STEPS, 4), "regression", True),
    ],
)
def test_the_data_shows_the_task(tmp_path, y, task, each_step):
    module, x = two_layers(by_step, 4, reset_mechanism="none"), images(8, STEPS, *FLAT)
    with pytest.raises(InputError, match="could be class scores or values"):
        pyrospike.import_model(module, tmp_path / "m", data=x, input_shape=FLAT)
    summary = pyrospike.import_model(module, tmp_path / "m", data=(x, y), input_shape=FLAT)
    assert (summary["task"], summary["each_step"], summary["caveat"]) == (task, each_step, None)


def test_a_regression_that_also_returns_its_spikes_gives_its_membranes(tmp_path):
    def both(out):
        return [by_step(each) for each in zip(*out, strict=True)]

    layers = nn.Sequential(nn.Linear(7, 8), leaky(), nn.Linear(8, 1), leaky(output=True))
    module, x = Loop(lambda net, x: net.layers(x), both, layers=layers), images(8, STEPS, *FLAT)
    with pytest.raises(InputError, match="an alarm's spikes or a membrane's value"):
        pyrospike.import_model(module, tmp_path / "m", data=x, input_shape=FLAT)
    pyrospike.import_model(module, tmp_path / "m", data=(x, x[..., 0]), input_shape=FLAT)
    values = [each["values"] for each in pyrospike.predict(tmp_path / "m", x)["results"]]
    np.testing.assert_allclose(values, module(torch.tensor(x))[1].detach(), atol=1e-5)


def test_a_softmax_after_the_sum_is_left_out(tmp_path):
    module, x = two_layers(lambda out: sum(out).log_softmax(1)), images(8, *FLAT)
    pyrospike.import_model(module, tmp_path / "m", data=x)
    scores = [each["scores"] for each in pyrospike.predict(tmp_path / "m", x)["results"]]
    torch.testing.assert_close(torch.tensor(scores).float().log_softmax(1), module(torch.tensor(x)))


class Recording(nn.Module):
    """Keeps its state between calls, uses one module for two layers, and returns nothing."""

    def __init__(self):
        super().__init__()
        self.a, self.b, self.neurons = nn.Linear(7, 8), nn.Linear(8, 3), snn.Leaky(0.8)
        lively(self).reset()

    def reset(self):
        self.hidden, self.last, self.counts = torch.zeros(0), torch.zeros(0), 0

    def forward(self, x):
        for frame in x:
            spikes, self.hidden = self.neurons(self.a(frame), self.hidden)
            spikes, self.last = self.neurons(self.b(spikes), self.last)
            self.counts = self.counts + spikes


def test_a_module_that_keeps_its_results(tmp_path):
    module, x = Recording(), images(8, STEPS, *FLAT)
    module(torch.tensor(x).transpose(0, 1))
    pyrospike.import_model(module, tmp_path / "m", data=x, input_shape=FLAT)
    scores = [each["scores"] for each in pyrospike.predict(tmp_path / "m", x)["results"]]
    np.testing.assert_array_equal(scores, module.counts.detach())
