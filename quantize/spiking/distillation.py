"""Quantization-aware training: the integer network learns to fire as the float one does."""

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor
from tqdm import tqdm

from pyrospike.model.arrays import Floats
from pyrospike.model.csnn.layers import measured_rates, rates_with_twin_gradient
from pyrospike.model.csnn.network import Csnn, as_batch
from pyrospike.model.csnn.stages import micro_batches, ramp, set_learning_rate
from pyrospike.quantize.network import InputFormat
from pyrospike.quantize.spiking.calibration import code_batch
from pyrospike.quantize.spiking.student import Student

_BATCH = 32
_CONSTANT_STEP = 0.3  # of biases and thresholds, in learning rates
_HIDDEN_SHARE = 2.0  # the weight in the loss of the layer before the output


def distil(
    student: Student,
    teacher: Csnn,
    inputs: InputFormat,
    x: Floats,
    epochs: int,
    learning_rate: float,
    rng: Generator,
) -> None:
    """Train `student` in place on decibels `x`."""
    weights = [part.weight for part in student.parts]
    constants = [each for part in student.parts for each in (part.bias, part.threshold)]
    optimizer = torch.optim.Adam(
        [{"params": weights}, {"params": constants, "lr": learning_rate * _CONSTANT_STEP}],
        learning_rate,
    )
    count = -(-len(x) // _BATCH)
    batches = [
        part for _ in range(epochs) for part in np.array_split(rng.permutation(len(x)), count)
    ]
    wanted: dict[int, Tensor] = {}
    for done, batch in enumerate(tqdm(batches, "distilling", unit="batch", disable=None)):
        if done < count:
            normal = teacher.norm(as_batch(x[batch], teacher.device))
            rates = _last_two(measured_rates(teacher.layers(), normal))
            wanted.update(zip(batch.tolist(), rates, strict=True))
        set_learning_rate(optimizer, ramp(done / len(batches)))
        optimizer.zero_grad()
        codes = code_batch(inputs, x[batch], teacher.device)
        targets = torch.stack([wanted[index] for index in batch.tolist()])
        for part, target in micro_batches(codes, targets, 16):
            actual = _last_two(rates_with_twin_gradient(*student.prepared(part)))
            torch.autograd.backward((actual - target).square().sum())
        optimizer.step()
        for layer in student.parts:
            layer.clip()


def _last_two(rates: list[Tensor]) -> Tensor:
    """The rates that are compared, scaled so that their squared errors add up to the loss."""
    hidden, output = rates[-2].flatten(1), rates[-1].flatten(1)
    scaled = hidden * (_HIDDEN_SHARE / hidden.shape[1]) ** 0.5, output / output.shape[1] ** 0.5
    return torch.cat(scaled, dim=1)
