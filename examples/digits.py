"""Train a small snnTorch network on scikit-learn's digits, and end with verified Verilog."""

import sys
from pathlib import Path

import numpy as np
import snntorch as snn
import torch
from sklearn.datasets import load_digits
from snntorch import utils
from torch import nn

import pyrospike

out, steps = Path(sys.argv[1] if sys.argv[1:] else "out/digits"), 8
digits = load_digits()
x, y = torch.tensor(digits.images[:, None] / 16).float(), torch.tensor(digits.target)
torch.manual_seed(0)
net = nn.Sequential(
    *(nn.Conv2d(1, 8, 3), nn.BatchNorm2d(8), nn.MaxPool2d(2), snn.Leaky(0.5, init_hidden=True)),
    *(nn.Flatten(), nn.Linear(72, 10), snn.Leaky(0.5, init_hidden=True)),
)
optimizer = torch.optim.Adam(net.parameters(), 0.01)
for batch in torch.randint(1400, (300, 64)):
    utils.reset(net)
    optimizer.zero_grad()
    nn.functional.cross_entropy(sum(net(x[batch]) for _ in range(steps)), y[batch]).backward()
    optimizer.step()

model = out / "digits.safetensors"
pyrospike.import_model(net, model, input_shape=(1, 8, 8), steps=steps)
np.savez(out / "train.npz", x=x[:1400].numpy(), y=y[:1400].numpy())
np.savez(out / "test.npz", x=x[1400:].numpy(), y=y[1400:].numpy())
pyrospike.quantize_model(model, model, data=out / "train.npz", bits=[4])
pyrospike.build(model, out / "design", board="pynq-z2", goal="small")
found = pyrospike.verify(out / "design", data=out / "test.npz", cocotb=False)
print({key: found[key] for key in ("passed", "mismatches", "latency_cycles", "report")})
print({name: round(each["accuracy"], 3) for name, each in found["metrics"].items()})
