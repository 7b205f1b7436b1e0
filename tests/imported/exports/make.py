"""Writes NIR graphs with the libraries that cannot be installed beside the project, each with an
`.npz` of seeded input and the library's own outputs.

    pip install --no-deps --target SITE sinabs==3.1.3 norse==1.1.0 spikingjelly==2.0.0 loguru pbr
    PYTHONPATH=SITE python tests/imported/exports/make.py

Sinabs pins an older NIR, and the other two bring in torchvision, which would replace torch.
"""

from pathlib import Path

import nir
import norse.torch as norse
import numpy as np
import sinabs
import torch
from spikingjelly.activation_based import functional, neuron, nir_exchange
from torch import nn

torch.manual_seed(0)
X = (torch.rand(8, 16, 6) < 0.4).float()  # [sample, step, input]


def layers(neurons, scale=1.0):
    first, second = nn.Linear(6, 8), nn.Linear(8, 3)
    for each in (first, second):
        each.weight.data.normal_(0.3 * scale, 0.8 * scale)
    return first, neurons(8), second, neurons(3)


def from_sinabs(neurons):
    net = nn.Sequential(*layers(neurons))
    outputs = net(X)
    return sinabs.to_nir(net, X), outputs


def from_norse(neurons):
    net, state, outputs = norse.SequentialState(*layers(neurons, 3)), None, []
    for frame in X.unbind(1):
        spikes, state = net(frame, state)
        outputs.append(spikes)
    return norse.to_nir(net, X[:1, 0]), torch.stack(outputs, 1)


def from_spikingjelly(neurons):
    net = nn.Sequential(*layers(neurons, 1.5)).eval()
    graph = nir_exchange.export_to_nir(net, X[:1, 0])
    functional.reset_net(net)
    return graph, torch.stack([net(frame) for frame in X.unbind(1)], 1)


def each(count, *values):
    return [torch.full((count,), float(value)) for value in values]


EXPORTS = {
    "sinabs_iaf": (from_sinabs, lambda _: sinabs.layers.IAF()),
    "sinabs_floor": (from_sinabs, lambda _: sinabs.layers.IAF(min_v_mem=-1.0)),
    "sinabs_lif": (from_sinabs, lambda n: sinabs.layers.LIF(*each(n, 3), None, *each(n, 0.4))),
    "norse_lif": (
        from_norse,
        lambda n: norse.LIFCell(norse.LIFParameters(*each(n, 200, 100, 0, 1, 0))),
    ),
    "norse_box": (
        from_norse,
        lambda n: norse.LIFBoxCell(norse.LIFBoxParameters(*each(n, 300, 0.4, 1, 0))),
    ),
    "spikingjelly_if": (from_spikingjelly, lambda _: neuron.IFNode()),
    "spikingjelly_lif": (from_spikingjelly, lambda _: neuron.LIFNode(v_reset=-0.3)),
}

if __name__ == "__main__":
    for name, (export, neurons) in EXPORTS.items():
        graph, outputs = export(neurons)
        nir.write(Path(__file__).with_name(f"{name}.nir"), graph)
        arrays = {"x": X.byte().numpy(), "outputs": outputs.detach().byte().numpy()}
        np.savez_compressed(Path(__file__).with_name(f"{name}.npz"), **arrays)
