"""What the acoustic paper compares its network with: a Poisson encoder, and three CNNs."""

import copy
from itertools import pairwise
from typing import Literal

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from pyrospike.common.arrays import Floats
from pyrospike.model.csnn.fast import fast_type
from pyrospike.model.csnn.material import Material
from pyrospike.model.csnn.network import Csnn, as_batch, best_device
from pyrospike.model.csnn.options import CsnnTrainOptions
from pyrospike.model.metrics import Curves

PannName = Literal["cnn6", "cnn10", "cnn14"]
_CHANNELS = (1, 64, 128, 256, 512, 1024, 2048)
# The number of blocks, and the kernels of a block's convolutions.
_PANNS = {"cnn6": (4, [5]), "cnn10": (4, [3, 3]), "cnn14": (6, [3, 3])}


class _PoissonNorm(nn.BatchNorm2d):
    """Spikes [sample, step, channel, row, column], likelier where the sound is louder."""

    def __init__(self, steps: int) -> None:
        super().__init__(1, affine=False)
        self.steps = steps

    def forward(self, input: Tensor) -> Tensor:
        chances = torch.sigmoid(super().forward(input))
        return torch.bernoulli(chances[:, None].expand(-1, self.steps, -1, -1, -1))


def use_poisson_encoder(network: Csnn) -> None:
    """From now on the first convolution takes random spikes in place of the decibels."""
    encoder = _PoissonNorm(network.spec.steps).to(network.device)
    encoder.load_state_dict(network.norm.state_dict())
    network.norm = encoder


class Pann(nn.Module):
    """One of the PANNs (Kong et al., 2020), without their pretraining."""

    def __init__(self, name: PannName, bands: int, classes: int) -> None:
        super().__init__()
        self.norm = nn.BatchNorm2d(bands)
        self.blocks = nn.Sequential()
        blocks, kernels = _PANNS[name]
        for inputs, width in pairwise(_CHANNELS[: blocks + 1]):
            for kernel in kernels:
                self.blocks.append(nn.Conv2d(inputs, width, kernel, padding="same", bias=False))
                self.blocks.extend([nn.BatchNorm2d(width), nn.ReLU()])
                inputs = width
            if width < _CHANNELS[-1]:
                self.blocks.append(nn.AvgPool2d(2))
            self.blocks.append(nn.Dropout(0.2))
        hidden = nn.Linear(width, width)
        self.head = nn.Sequential(nn.Dropout(0.5), hidden, nn.ReLU(), nn.Linear(width, classes))

    def forward(self, x: Tensor) -> Tensor:
        x = self.norm(x.transpose(1, 3)).transpose(1, 3)
        with torch.autocast("cpu", enabled=fast_type(x.device) == torch.bfloat16):
            moments = self.blocks(x.contiguous(memory_format=torch.channels_last)).float().mean(3)
        scores: Tensor = self.head(moments.amax(2) + moments.mean(2))
        return scores

    @torch.no_grad()
    def scores(self, x: Floats) -> Floats:
        self.eval()
        parts = (as_batch(x[at : at + 32], best_device()) for at in range(0, len(x), 32))
        return torch.cat([self(part) for part in parts]).cpu().numpy()


def train_pann(
    name: PannName, material: Material, options: CsnnTrainOptions
) -> tuple[Pann, Curves]:
    """Adam on the cross-entropy. The weights with the least validation loss are kept."""
    schedule, validation, device = options.schedule(), material.checks["validation"], best_device()
    torch.manual_seed(options.seed)
    network = Pann(name, material.task.frontend.bands, len(material.task.classes)).to(device)
    optimizer = torch.optim.Adam(network.parameters(), schedule.learning_rate)
    losses, versions = [], []
    for epoch in range(schedule.epochs):
        x, y = material.epoch(np.random.default_rng([options.seed, epoch]), None)
        network.train()
        losses.append(0.0)
        for at in range(0, len(x), schedule.batch):
            part = slice(at, at + schedule.batch)
            labels = torch.tensor(y[part], device=device)
            loss = functional.cross_entropy(network(as_batch(x[part], device)), labels)
            optimizer.zero_grad()
            torch.autograd.backward(loss)
            optimizer.step()
            losses[-1] += loss.item() * len(labels) / len(x)
        scores, truth = torch.tensor(network.scores(validation.x)), torch.tensor(validation.y)
        versions.append((functional.cross_entropy(scores, truth).item(), copy.deepcopy(network)))
        versions = [min(versions, key=lambda version: version[0])]
    return versions[0][1], {"training loss": losses}
