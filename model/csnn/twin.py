"""A non-spiking twin of the CSNN, whose activations stand for firing rates.

It needs one pass where the CSNN needs one for each step, so most training happens here. Its
BatchNorms fold away, and its first linear layer treats every moment of the clip alike.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from pyrospike.model.csnn.layers import live_part, steady_rate
from pyrospike.model.csnn.network import Csnn


class Twin(nn.Module):
    def __init__(self, network: Csnn) -> None:
        super().__init__()
        self._layers = network.layers()
        self.synapses = nn.ModuleList()
        self.norms = nn.ModuleList()
        for layer in self._layers:
            outputs, inputs, rows, columns = layer.weight.shape
            last = layer is self._layers[-1]
            synapses = nn.Conv2d(
                inputs, outputs, (rows if layer.pool > 1 else 1, columns), bias=last
            )
            synapses.weight.data = synapses.weight.data.to(memory_format=torch.channels_last)
            self.synapses.append(synapses)
            if not last:
                self.norms.append(norm := nn.BatchNorm2d(outputs))
                nn.init.constant_(norm.weight, 0.35)
                nn.init.constant_(norm.bias, 0.2)
        self.to(network.device)

    def forward(self, x: Tensor) -> Tensor:
        """The output rates before clipping, for a normalised input."""
        x = live_part(self._layers, x)
        for norm in self.norms:
            norm.weight.data.clamp_(min=0)  # a negative gain would turn max-pooling upside down
        for index, layer in enumerate(self._layers):
            if layer.pool == 1:
                x = x.mean(2, keepdim=True)
            x = layer.pooled(self.synapses[index](x).contiguous(memory_format=torch.channels_last))
            if index < len(self.norms):
                x = functional.hardtanh(self.norms[index](x), 0, 1)
        return x.flatten(1) + 0.5

    @torch.no_grad()
    def export(self) -> None:
        """Give the network the weights with which it fires at about the twin's rates."""
        for index, layer in enumerate(self._layers):
            weight = self.synapses[index].weight
            if index < len(self.norms):
                norm = self.norms[index]
                gain = norm.weight / (norm.running_var + norm.eps).sqrt()
                weight = weight * gain[:, None, None, None]
                bias = norm.bias - norm.running_mean * gain
            else:
                bias = self.synapses[index].bias + 0.5
            spec = layer.neurons.spec
            repeats = layer.weight.shape[2] // weight.shape[2]
            layer.weight.copy_(weight / repeats * spec.threshold)
            layer.bias.copy_((bias - steady_rate(spec, torch.zeros_like(bias))) * spec.threshold)
