"""A non-spiking twin of the CSNN, whose activations stand for firing rates.

It needs one pass where the CSNN needs one for each step, so most training happens here. Its
BatchNorms fold away, and its first linear layer treats every moment of the clip alike.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from pyrospike.model.csnn.layers import Layer, idle_drive, live_part
from pyrospike.model.csnn.network import Csnn

_UNDECIDED = 0.5  # the rate at which the outputs start


class _TwinLayer(nn.Module):
    def __init__(self, layer: Layer, last: bool) -> None:
        super().__init__()
        self._layer = layer
        outputs, inputs, rows, columns = layer.weight.shape
        self.synapses = nn.Conv2d(
            inputs, outputs, (rows if layer.pool > 1 else 1, columns), bias=last
        )
        self.synapses.weight.data = self.synapses.weight.data.to(memory_format=torch.channels_last)
        self.norm = None if last else nn.BatchNorm2d(outputs)
        if self.norm:  # most rates start between silence and saturation
            nn.init.constant_(self.norm.weight, 0.35)
            nn.init.constant_(self.norm.bias, 0.2)

    def forward(self, x: Tensor) -> Tensor:
        if self._layer.pool == 1:
            x = x.mean(2, keepdim=True)
        x = self._layer.pooled(self.synapses(x).contiguous(memory_format=torch.channels_last))
        if not self.norm:
            return x + _UNDECIDED
        self.norm.weight.data.clamp_(min=0)  # a negative gain would turn max-pooling upside down
        return functional.hardtanh(self.norm(x), 0, 1)

    @torch.no_grad()
    def export(self) -> None:
        layer, weight, bias = self._layer, self.synapses.weight.data, self.synapses.bias
        if self.norm:
            mean, variance = (self.norm.get_buffer(f"running_{name}") for name in ("mean", "var"))
            gain = self.norm.weight / (variance + self.norm.eps).sqrt()
            weight, rate = weight * gain[:, None, None, None], self.norm.bias - mean * gain
        else:
            assert bias is not None
            rate = bias + _UNDECIDED
        spec = layer.neurons.spec
        repeats = layer.weight.shape[2] // weight.shape[2]
        layer.weight.copy_(weight / repeats * spec.threshold)
        layer.bias.copy_((rate + idle_drive(spec)) * spec.threshold)


class Twin(nn.Module):
    def __init__(self, network: Csnn) -> None:
        super().__init__()
        self._layers = network.layers()
        self._parts = [_TwinLayer(layer, layer is self._layers[-1]) for layer in self._layers]
        self.stack = nn.Sequential(*self._parts).to(network.device)

    def forward(self, x: Tensor) -> Tensor:
        """The output rates before clipping, for a normalised input."""
        rates: Tensor = self.stack(live_part(self._layers, x))
        return rates.flatten(1)

    def export(self) -> None:
        """Give the network the weights with which it fires at about the twin's rates."""
        for part in self._parts:
            part.export()
