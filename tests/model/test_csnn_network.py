import numpy as np
import pytest
import torch
from lively import decibels, lively_network
from snntorch.functional import mse_count_loss
from step_loop import usual_loop

from pyrospike.data.audio.spec import MelFrontEnd
from pyrospike.model.csnn import fast
from pyrospike.model.csnn.layers import Layer, live_part, rates_with_twin_gradient, spiking_rates
from pyrospike.model.csnn.learners import count_loss
from pyrospike.model.csnn.lif import Neurons
from pyrospike.model.csnn.network import Csnn, as_batch
from pyrospike.model.csnn.spec import CsnnSpec
from pyrospike.model.csnn.twin import Twin


def test_the_papers_network_has_459010_parameters():
    network = Csnn(CsnnSpec(), MelFrontEnd(), 2)
    sizes = [layer.weight.numel() + layer.bias.numel() for layer in network.layers()]
    assert sizes == [208, 3216, 12_832, 442_496, 258]
    assert sum(each.numel() for each in network.parameters()) == 459_010


@pytest.mark.parametrize(
    ("surrogate", "options"),
    [
        ("fast-sigmoid", {}),
        ("atan", {"reset": "zero", "beta": 0.75}),
        ("spike-rate-escape", {"pool_currents": (2, 3), "threshold": 0.5}),
        ("straight-through", {"hidden": 0, "steps": 6}),
    ],
)
def test_spikes_and_gradients_equal_snntorchs_loop(surrogate, options):
    network = lively_network(**options).double()
    x, labels = network.norm(as_batch(decibels(2), "cpu").double()), torch.tensor([0, 1])
    expected = usual_loop(network, x, surrogate)
    loss = mse_count_loss()(expected[-1].flatten(2).float(), labels)
    gradients = torch.autograd.grad(loss, list(network.parameters()))

    layers = network.layers(surrogate)
    spikes = live_part(layers, x)[None]
    for layer, theirs in zip(layers, expected, strict=True):
        spikes = layer(spikes)
        assert 0 < spikes.mean() < 1
        assert torch.equal(spikes, theirs[..., : spikes.shape[3], : spikes.shape[4]].double())
    rates = spiking_rates(layers, x)[-1].flatten(1)
    ours = torch.autograd.grad(count_loss(rates, labels, len(spikes)), list(network.parameters()))
    for mine, theirs in zip(ours, gradients, strict=True):
        assert theirs.any()
        torch.testing.assert_close(mine, theirs, rtol=1e-4, atol=1e-5 * theirs.abs().max().item())


@pytest.mark.parametrize(("fire", "spike"), [(">", 0), (">=", 1)])
def test_a_membrane_at_the_threshold(fire, spike):
    neurons = Neurons(CsnnSpec(steps=1, fire=fire), torch.tensor(1.0))
    assert neurons(torch.ones(1, 1, 1, 1, 1)).item() == spike


def test_the_fast_gradient_keeps_the_true_rates_and_points_the_same_way():
    network = lively_network()
    x = network.norm(as_batch(decibels(8), "cpu"))
    slow, quick = (f(network.layers(), x)[-1] for f in (spiking_rates, rates_with_twin_gradient))
    assert torch.equal(slow, quick)
    np.testing.assert_array_equal(network.rates(decibels(8)), slow.detach().flatten(1))
    one, other = (
        torch.autograd.grad(r[:, 0].sum(), network.conv3.weight)[0] for r in (slow, quick)
    )
    assert torch.cosine_similarity(one.flatten(), other.flatten(), dim=0) > 0.5


@pytest.fixture
def unrounded(monkeypatch):
    monkeypatch.setattr(fast, "fast_type", lambda _: torch.float32)


def test_the_fast_convolution_has_the_usual_values_and_gradients(unrounded):
    torch.manual_seed(0)
    inputs = [torch.randn(shape, requires_grad=True) for shape in ((2, 3, 12, 8), (4, 3, 5, 5))]
    ours, usual = fast.pooled_convolution(*inputs), torch.max_pool2d(torch.conv2d(*inputs), 2)
    gradients = (torch.autograd.grad(each.square().sum(), inputs) for each in (ours, usual))
    torch.testing.assert_close(ours, usual)
    torch.testing.assert_close(*gradients, atol=1e-3, rtol=1e-4)


@pytest.mark.parametrize("options", [{}, {"reset": "zero", "beta": 0.75}, {"fire": ">="}])
@pytest.mark.parametrize("channels", [3, 8])
def test_fast_spikes_of_ternary_weights_are_exact(options, channels):
    torch.manual_seed(0)
    weight = torch.randint(-1, 2, (channels, 2, 5, 5)) / 4  # so that membranes meet the threshold
    neurons = Neurons(CsnnSpec(**options), torch.ones(()))
    layer = Layer("conv2", weight, torch.arange(channels) / 8, neurons, 2, False)
    x = torch.randint(2, (15, 2, 2, 12, 10), dtype=torch.uint8)
    expected = layer(x.float())
    assert 0 < expected.mean() < 1
    assert torch.equal(fast.fast_spikes(layer, x).float(), expected)


def test_the_twin_folds_into_the_network(unrounded):
    network = lively_network(threshold=0.5, beta=0.25)
    x = network.norm(as_batch(decibels(8), "cpu"))
    twin = Twin(network)
    for _ in range(30):
        twin(x)  # moves the BatchNorms' statistics
    twin.eval().export()
    rates = live_part(network.layers(), x)
    for layer in network.layers():
        drive = layer.pooled(layer.convolve(rates)) / 0.5 - 0.75
        rates = (drive * (1.6 if layer.pool > 1 else 1)).clamp(0, 1)
    torch.testing.assert_close(drive.flatten(1), twin(x), atol=1e-4, rtol=0)


def test_the_spiking_twin_fires_as_the_network_that_it_exports(unrounded):
    network = lively_network()
    x = network.norm(as_batch(decibels(8), "cpu"))
    twin = Twin(network)

    def keep_statistics(norm, inputs, _):
        norm.running_var, norm.running_mean = torch.var_mean(inputs[0].data, (0, 2, 3), False)

    for part in twin.stack[:-1]:
        part.norm.register_forward_hook(keep_statistics)
    rates = twin(x, spiking=True)
    twin.export()
    assert len(rates.unique()) > 2 and rates.requires_grad
    assert torch.equal(rates, spiking_rates(network.layers(), x)[-1].flatten(1))


def test_every_layer_of_an_untrained_network_fires():
    torch.manual_seed(0)
    network = Csnn(CsnnSpec(), MelFrontEnd(), 2)
    rates = spiking_rates(network.layers(), torch.randn(1, 1, 251, 64))
    assert all(0 < each.mean() < 1 for each in rates)
