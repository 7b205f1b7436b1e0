"""Small snnTorch networks in the styles that people write, and the plain way to run them."""

import numpy as np
import snntorch as snn
import torch
from snntorch import spikegen, utils
from torch import nn
from torch.nn import functional

STEPS = 6


def leaky(beta=0.5, **options):
    return snn.Leaky(beta, init_hidden=True, **options)


def lively(module, seed=0):
    """Larger weights than PyTorch's, and BatchNorms that do something."""
    generator = torch.Generator().manual_seed(seed)
    for each in module.modules():
        if isinstance(each, nn.Linear | nn.Conv1d | nn.Conv2d):
            spread = 3 / each.weight[0].numel() ** 0.5
            each.weight.data.normal_(0.1 * spread, spread, generator=generator)
            if each.bias is not None:
                each.bias.data.normal_(0.1, 0.2, generator=generator)
        elif isinstance(each, nn.BatchNorm1d | nn.BatchNorm2d):
            for values in (each.running_mean, each.running_var, each.weight, each.bias):
                if values is not None:
                    values.data.uniform_(0.3, 0.9, generator=generator)
    return module


def chain(*layers):
    return lively(nn.Sequential(*layers))


@torch.no_grad()
def stepped(module, frames):
    """A one-step module's results, each [step, sample, class]."""
    module.eval()
    for each in module.modules():
        if hasattr(each, "reset_mem"):
            each.reset_mem()
    results = [module(torch.as_tensor(frame, dtype=torch.float32)) for frame in frames]
    results = [each if isinstance(each, tuple) else (each,) for each in results]
    return [torch.stack(each).numpy() for each in zip(*results, strict=True)]


class Tutorial(nn.Module):
    """Explicit membranes and a loop over the steps."""

    def __init__(self, hidden=4, reset="subtract"):
        super().__init__()
        self.conv = nn.Conv2d(1, hidden, 3)
        self.lif1 = snn.Leaky(0.5, reset_mechanism=reset)
        self.fc = nn.Linear(hidden * 9, 3)
        self.lif2 = snn.Leaky(0.5)
        lively(self)

    def frames(self, x):
        return [x] * STEPS

    def between(self, spikes, step):
        return spikes

    def result(self, spikes, membranes):
        return torch.stack(spikes), torch.stack(membranes)

    def forward(self, x):
        mem1, mem2 = self.lif1.init_leaky(), self.lif2.init_leaky()
        spikes, membranes = [], []
        for step, frame in enumerate(self.frames(x)):
            spk1, mem1 = self.lif1(functional.max_pool2d(self.conv(frame), 2), mem1)
            spk2, mem2 = self.lif2(self.fc(self.between(spk1, step).view(len(frame), -1)), mem2)
            spikes.append(spk2)
            membranes.append(mem2)
        return self.result(spikes, membranes)


def tutorial(**methods):
    return type("Net", (Tutorial,), {k: staticmethod(v) for k, v in methods.items()})()


def rate_coded():
    return tutorial(frames=lambda x: spikegen.rate(x, num_steps=STEPS))


class Wrapped(nn.Module):
    """Hidden states, reset by snnTorch's helper, with all steps through the first layer at once."""

    def __init__(self):
        super().__init__()
        self.first = nn.Linear(64, 8)
        self.rest = nn.Sequential(leaky(), nn.Linear(8, 3), leaky(output=True))
        lively(self)

    def forward(self, x):
        utils.reset(self.rest)
        currents = self.first(x.flatten(2))
        out = torch.zeros(len(x), x.shape[1], 3)
        for step in range(x.shape[1]):
            out[:, step] = self.rest(currents[:, step])[0]
        return out.mean(1)


def images(count, *shape, seed=0):
    return np.random.default_rng(seed).random((count, *shape), np.float32)


def saved(path, x, y=None):
    np.savez(path, x=x, **({} if y is None else {"y": y}))
    return path
