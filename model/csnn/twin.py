"""The CSNN's twin, whose activations are firing rates.

Estimating the rates takes one pass where the CSNN needs one for each step, so training starts
that way. Later the rates are those of the true spikes, and only the gradient is estimated. The
twin's BatchNorms fold away, and its first linear layer treats every moment of the clip alike.

conv2 and conv3 turn ternary on the way. Their biases are then so coarse that they flip between
values, so near the end they settle in turn, and the later layers learn to suit what they became.
"""

from dataclasses import replace

import torch
from torch import Tensor, nn
from torch.nn import functional

from pyrospike.model.csnn.fast import fast_spikes, pooled_convolution
from pyrospike.model.csnn.layers import Layer, idle_drive, live_part
from pyrospike.model.csnn.network import Csnn
from pyrospike.model.csnn.ternary import in_whole_units, ternary

_UNDECIDED = 0.5  # the rate at which the outputs start
# The spectrum spreads far more than a crackle does, and would drown it in the first layer.
_STEADY_GAIN = 0.25
# Neighbours seldom fire in the same step, so a pool of spikes fires more than any one of them.
_POOL_GAIN = 1.6


class _TwinLayer(nn.Module):
    def __init__(self, layer: Layer, first: bool, last: bool) -> None:
        super().__init__()
        self._layer, self._first = layer, first
        self.ternary = self.settled = False
        outputs, inputs, rows, columns = layer.weight.shape
        self.synapses = nn.Conv2d(
            inputs, outputs, (rows if layer.pool > 1 else 1, columns), bias=last
        )
        self.norm = None if last else nn.BatchNorm2d(outputs)
        if self.norm:  # hardly any rate starts saturated
            nn.init.constant_(self.norm.weight, 0.35)

    def forward(self, x: Tensor, spikes: Tensor | None) -> tuple[Tensor, Tensor | None]:
        """The rates, and if the input's spikes are given, the spikes that they are the rates of."""
        if self.settled:
            assert spikes is not None
            spikes = self._fire(self._exported(), spikes)
            return _rates(spikes), spikes
        if self._layer.pool > 1:
            currents = pooled_convolution(x, self._weight())
        else:
            currents = functional.conv2d(self._over_time(x), self._weight(), self.synapses.bias)
        if self.norm:
            self.norm.weight.data.clamp_(min=0)  # a negative gain would turn max-pooling over
            rates = functional.hardtanh(self.norm(currents), 0, 1)
        else:
            rates = currents + _UNDECIDED
        if spikes is None:
            return rates, None
        with torch.no_grad():
            layer = self._spiking(*torch.var_mean(currents.float(), (0, 2, 3), correction=0))
        spikes = self._fire(layer, spikes)
        return _rates(spikes) + (rates - rates.detach()), spikes

    @torch.no_grad()
    def _fire(self, layer: Layer, spikes: Tensor) -> Tensor:
        return fast_spikes(layer, self._over_time(spikes))

    def _over_time(self, x: Tensor) -> Tensor:
        return x.float().mean(-2, keepdim=True) if self._layer.pool == 1 else x

    def _weight(self) -> Tensor:
        weight = self.synapses.weight
        if self._first:
            return weight - (1 - _STEADY_GAIN) * weight.mean(2, keepdim=True)
        return ternary(weight) if self.ternary else weight

    def _spiking(self, variance: Tensor | None, mean: Tensor | None) -> Layer:
        """The layer that fires at about these rates, given its currents' statistics."""
        layer, weight, bias = self._layer, self._weight(), self.synapses.bias
        if self.norm:
            assert variance is not None and mean is not None
            gain = self.norm.weight / (variance + self.norm.eps).sqrt()
            weight, rate = weight * gain[:, None, None, None], self.norm.bias - mean * gain
            usual = mean * gain
        else:
            assert bias is not None
            rate = bias + _UNDECIDED
        spec = layer.neurons.spec
        scale = spec.threshold / (_POOL_GAIN if layer.pool > 1 and not layer.pool_currents else 1)
        bias = rate * scale + idle_drive(spec) * spec.threshold
        layer = replace(layer, weight=weight * scale, bias=bias)
        return in_whole_units(layer, usual * scale) if self.ternary else layer

    @torch.no_grad()
    def _exported(self) -> Layer:
        norm = self.norm
        return self._spiking(*((norm.running_var, norm.running_mean) if norm else (None, None)))

    @torch.no_grad()
    def export(self) -> None:
        own, layer = self._layer, self._exported()
        own.weight.copy_(layer.weight / (own.weight.shape[2] // layer.weight.shape[2]))
        own.bias.copy_(layer.bias)


def _rates(spikes: Tensor) -> Tensor:
    counts = sum(spikes) if len(spikes) < 256 else spikes.sum(0)  # bytes add fastest as bytes
    return torch.as_tensor(counts).contiguous() / len(spikes)


class Twin(nn.Module):
    def __init__(self, network: Csnn) -> None:
        super().__init__()
        layers = self._layers = network.layers()
        self._parts = [_TwinLayer(each, each is layers[0], each is layers[-1]) for each in layers]
        self.stack = nn.ModuleList(self._parts).to(network.device)
        # Half a clip teaches nearly as much as a whole one, in half the time.
        moments = next(each for each in layers if each.pool == 1).weight.shape[2]
        self.frames = (moments + 1) // 2
        for layer in reversed(layers):
            if layer.pool > 1:
                self.frames = self.frames * layer.pool + layer.weight.shape[2] - 1

    def forward(self, x: Tensor, spiking: bool = False) -> Tensor:
        """The output rates for a normalised input. Estimated ones are not clipped."""
        x = live_part(self._layers, x)
        spikes = x[None] if spiking else None
        for part in self._parts:
            x, spikes = part(x, spikes)
        return x.flatten(1)

    def constrain(self, ternary: bool, settled: int) -> None:
        """Whether conv2 and conv3 are ternary, and how many layers learn no more."""
        for at, part in enumerate(self._parts):
            part.ternary = ternary and at in (1, 2)
            part.settled = at < settled

    def export(self) -> None:
        """Give the network the twin's weights."""
        for part in self._parts:
            part.export()
