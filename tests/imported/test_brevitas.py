"""Real Brevitas layers: their integers and scales must come through as they were trained."""

import numpy as np
import pytest
import torch
from brevitas import nn as quant
from brevitas.quant import Int8ActPerTensorFloat, Int8WeightPerChannelFloat, Int16Bias
from snntorch_models import STEPS, chain, images, leaky, stepped
from torch import nn

import pyrospike
from pyrospike import InputError
from pyrospike.modelfile import load_model

X = images(32, 1, 6, 6)


def calibrated(*layers):
    module = chain(*layers)
    module(torch.tensor(X))
    return module


def network():
    first = quant.QuantIdentity(bit_width=5, return_quant_tensor=True)
    by_channel = {"weight_quant": Int8WeightPerChannelFloat, "bias_quant": Int16Bias}
    conv = quant.QuantConv2d(1, 4, 3, padding=1, weight_bit_width=4, **by_channel)
    linear = quant.QuantLinear(36, 3, weight_bit_width=3, input_quant=Int8ActPerTensorFloat)
    middle = nn.BatchNorm2d(4), leaky(), nn.MaxPool2d(2), nn.Flatten()
    return first, conv, *middle, linear, leaky()


def test_the_trained_integers_and_the_inputs_scale_are_kept(tmp_path):
    module, path = calibrated(*network()), tmp_path / "m"
    first, conv, *_, linear, _ = module
    torch.save(module.state_dict(), weights := tmp_path / "w.pt")
    pyrospike.import_model(nn.Sequential(*network()), path, weights=weights, data=X, steps=STEPS)
    scores = [each["scores"] for each in pyrospike.predict(path, X)["results"]]
    np.testing.assert_array_equal(scores, stepped(module, [X] * STEPS)[0].sum(0))

    pyrospike.quantize_model(path, path, data=X)
    integers = load_model(path).integer
    assert integers.input.step == pytest.approx(first.act_quant.scale().item())
    for (layer, _), source in zip(integers.spiking, (conv, linear), strict=True):
        theirs = source.quant_weight().int().numpy()
        np.testing.assert_array_equal(
            layer.weights.transpose(0, 3, 1, 2).reshape(theirs.shape), theirs
        )


@pytest.mark.parametrize(
    ("between", "message"),
    [(quant.QuantIdentity, r"2\.act_quant: it rounds currents"), (quant.QuantReLU, "`relu`")],
)
def test_a_quantizer_of_currents_is_refused(tmp_path, between, message):
    module = calibrated(nn.Flatten(), quant.QuantLinear(36, 3), between(), leaky())
    with pytest.raises(InputError, match=message):
        pyrospike.import_model(module, tmp_path / "m", data=X, steps=STEPS)
