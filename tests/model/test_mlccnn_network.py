"""The network against the paper's equations, written out with PyTorch's own convolution."""

from math import exp

import pytest
import torch
from torch.nn.functional import conv2d, pad

from pyrospike.model.mlccnn.network import Mlccnn
from pyrospike.model.mlccnn.spec import MlccnnSpec


def by_the_equations(network, readings, side, variant):
    g = network.gamma
    v = g**2 + g**3
    decay_f, decay_l, decay_e, linking = g**3, g, g, g
    if variant == "ccnn":
        decay_f, decay_l, decay_e, linking, v = exp(-0.1), exp(-1), exp(-1), 0.5, 0.1
    m = network.feedback.view(1, 1, 3, 3) * (variant != "no-feedback")
    w = network.coupling.view(1, 1, 3, 3) * (variant != "no-coupling")
    x = pad(readings, (0, side * side - readings.shape[1])).view(-1, 1, side, side)
    feed = link = y = torch.zeros_like(x)
    threshold, maps = v / decay_e, []
    for feed_norm, link_norm in zip(network.feed_norms, network.link_norms, strict=True):
        feed = feed_norm((decay_f * feed + conv2d(y, m, padding=1) + x).flatten(2)).view_as(x)
        link = link_norm((decay_l * link + conv2d(y, w, padding=1)).flatten(2)).view_as(x)
        activity = feed if variant == "no-linking" else feed * (1 + linking * link)
        threshold = decay_e * threshold + v * y * (variant != "no-threshold-gain")
        y = torch.sigmoid(activity - threshold * (variant != "no-threshold"))
        maps.append(y)
    return network.output(network.hidden(torch.cat(maps, 1).flatten(1)).relu())


@pytest.mark.parametrize(
    ("variant", "features", "side", "steps"),
    [
        ("mlccnn", 12, 4, 2),
        ("mlccnn", 1, 1, 1),
        ("mlccnn", 64, 8, 4),
        ("ccnn", 9, 3, 3),
        ("no-feedback", 9, 3, 3),
        ("no-coupling", 9, 3, 3),
        ("no-threshold-gain", 10, 4, 3),
        ("no-linking", 9, 3, 3),
        ("no-threshold", 9, 3, 3),
    ],
)
def test_logits_and_gradients_are_the_equations(variant, features, side, steps):
    torch.manual_seed(0)
    network = Mlccnn(MlccnnSpec(steps, 8, variant), features, 3, gamma=0.4).double()
    x = torch.randn(16, features, dtype=torch.float64)
    both = network(x), by_the_equations(network, x, side, variant)
    torch.testing.assert_close(*both)
    parameters = list(network.parameters())
    gradients = [
        torch.autograd.grad(logits.square().sum(), parameters, materialize_grads=True)
        for logits in both
    ]
    torch.testing.assert_close(*gradients)
    assert (gradients[0][0] != 0) == (variant != "ccnn"), "gamma is learnt, but not by the CCNN"


@pytest.mark.parametrize(("gamma", "bounded"), [(-1.0, 0.01), (0.5, 0.5), (2.0, 0.99)])
def test_gamma_is_kept_in_its_range(gamma, bounded):
    network = Mlccnn(MlccnnSpec(), 9, 2, gamma)
    network.bound_gamma()
    assert network.gamma.item() == pytest.approx(bounded)
