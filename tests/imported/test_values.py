"""Networks that give values, populations or plain classes: from the float model to the board."""

import ast
import json
import re

import numpy as np
import pytest
import torch
from detectors import make
from msgspec import structs
from simulated_pynq import on_pynq
from snntorch_models import chain, leaky, saved, stepped
from torch import nn

import pyrospike
from pyrospike import InputError
from pyrospike.cli.display import lines
from pyrospike.hw.manifest import load_design
from pyrospike.model.metrics import errors
from pyrospike.modelfile import Model, load_model, save_model

STEPS, GAIN, SHIFT = 12, (2.0, -0.5), (10.0, 0.0)
X = np.random.default_rng(0).normal(size=(40, STEPS, 3)).astype(np.float32)


def imported(path, neurons, last, **options):
    """Returns the source's last result [sample, step, neuron] for `X`."""
    module = chain(nn.Linear(3, 8), leaky(), nn.Linear(8, neurons), last)
    pyrospike.import_model(module, path, input="sequence", input_shape=(3,), steps=STEPS, **options)
    return stepped(module, X.swapaxes(0, 1))[-1].swapaxes(0, 1)


def rescale(path, output, **scales):
    model = load_model(path)
    outputs = structs.replace(model.trained.outputs, **scales)
    save_model(Model(structs.replace(model.trained, outputs=outputs), model.integer), output)


@pytest.fixture(scope="module")
def regression(tmp_path_factory):
    """The model's file, and the source's own values."""
    path = tmp_path_factory.mktemp("regression") / "m"
    integrator = leaky(0.8, reset_mechanism="none", output=True)
    membranes = imported(path, 2, integrator, task="regression", each_step=True)
    rescale(path, path, gain=GAIN, shift=SHIFT)
    pyrospike.quantize_model(path, path, data=X, bits=12, input_bits=16)
    return path, membranes * GAIN + SHIFT


@pytest.fixture(scope="module")
def design(regression):
    folder = regression[0].with_name("design")
    pyrospike.build(regression[0], folder, board="pynq-z2", goal="small", loadable=True)
    return load_design(folder)


def values(path, x=X, **options):
    return np.array([each["values"] for each in pyrospike.predict(path, x, **options)["results"]])


def test_values_are_in_the_sources_units(regression):
    path, truth = regression
    np.testing.assert_allclose(values(path, engine="float"), truth, atol=1e-4)
    assert errors(truth, values(path))["relative_error"] < 0.05
    assert pyrospike.predict(path, X)["results"][0].keys() == {"sample", "values", "valid", "fault"}


def test_y_may_be_real_for_each_step_or_the_last_or_absent(regression, tmp_path):
    path, truth = regression
    found = pyrospike.evaluate(path, saved(tmp_path / "x.npz", X, y=truth + 0.25), engine="float")
    assert found["error"]["rms_error"] == pytest.approx(0.25, abs=1e-4) and "accuracy" not in found
    last = pyrospike.evaluate(path, {"x": torch.tensor(X), "y": truth[:, -1]}, engine="float")
    assert last["error"]["r2"] == pytest.approx(1)
    assert 0 < pyrospike.evaluate(path, X)["against_float"]["relative_error"] < 0.05
    with pytest.raises(InputError, match=r"values for x are \[40, 12, 2\] or \[40, 2\]"):
        pyrospike.evaluate(path, (X, truth[..., 0]))
    with pytest.raises(InputError, match="no array 'y'"):
        pyrospike.evaluate(path, X, engine="float")


def test_the_errors_are_those_of_scikit_learn():
    from sklearn import metrics

    truth, noise = np.random.default_rng(0).normal(size=(2, 50, 3)) * [1, 5, 0.2]
    found = errors(truth, truth + 0.3 * noise)
    assert found["r2"] == pytest.approx(metrics.r2_score(truth, truth + 0.3 * noise))
    assert found["mean_absolute_error"] == pytest.approx(np.abs(0.3 * noise).mean())
    assert errors(np.full((4, 1), 2.0), np.full((4, 1), 2.2))["relative_error"] == pytest.approx(
        0.1
    )


def test_quantize_says_when_the_integers_disagree(regression, tmp_path):
    path, truth = regression
    coarse = pyrospike.quantize_model(path, tmp_path / "m", data=(X, truth), bits=2)
    assert coarse["bits"] == {"fc1": 2, "fc2": 2} and "agreement" not in coarse
    assert f"{coarse['against_float']['relative_error']:.1%}" in coarse["warning"]
    assert coarse["float_error"]["r2"] > coarse["integer_error"]["r2"]
    fine = pyrospike.quantize_model(path, tmp_path / "m", data=X, bits=16, input_bits=16)
    assert "warning" not in fine


def test_the_report_gives_errors_and_the_folder_no_word_of_fire(regression, design):
    options = {"limit": 6, "cocotb": False, "max_accuracy_loss": -1}
    found = pyrospike.verify(design.folder, data=(X, regression[1]), **options)
    assert found["mismatches"] == 0 and "all of" not in found["data"] and "agreement" not in found
    (failure,) = found["failures"]
    assert "points of R squared" in failure and found["errors"]["hardware"]["r2"] > 0.99
    assert "error against the float model" in (design.folder / "report/report.html").read_text()
    for name in ("README.md", "pynq/pyrospike.ipynb", "report/report.html"):
        text = re.sub('"data:image[^"]*"', "", (design.folder / name).read_text())
        assert not re.search("fire|alarm|detector|decisions", text, re.IGNORECASE)
    assert repr(design.network.input.step) in (design.folder / "README.md").read_text()


def test_floats_go_through_pynq_and_the_c_in_a_loaded_models_units(regression, design, tmp_path):
    path, other = regression[0], tmp_path / "other"
    rescale(path, other, gain=(3.0, 4.0))
    pyrospike.pack(other, design.folder, tmp_path / "image")
    make(design.folder / "firmware", "python")
    cells = json.loads((design.folder / "pynq/pyrospike.ipynb").read_text())["cells"]
    code = f"""\nif True:
        x = np.array({X[:2].tolist()})
        print([pyrospike.run(each).values.tolist() for each in x])
        for bad in x[0] * np.nan, x[0] * 9:
            print(pyrospike.run(bad).fault)
        pyrospike.load({str(tmp_path / "image")!r})
        print(pyrospike.run(x[0]).values.tolist())
    """
    notebook = "\n".join(each["source"] for each in cells if each["cell_type"] == "code")
    *_, built, nan, large, loaded = on_pynq(design, notebook + code)
    np.testing.assert_allclose(ast.literal_eval(built), values(path, X[:2]), rtol=1e-6)
    np.testing.assert_allclose(ast.literal_eval(loaded), values(other, X[:1])[0], rtol=1e-6)
    assert "NaN" in nan and "far outside" in large


def test_a_stream_takes_steps_of_floats_for_any_length(regression, tmp_path):
    path, long = regression[0], X[:3].reshape(1, -1, 3)
    built = pyrospike.build(path, tmp_path, board="pynq-z2", goal="small", stream=True)
    assert built["cycles_a_step"] >= built["latency_cycles"]
    make(tmp_path / "firmware", "python")
    code = f"""if True:
        import numpy as np, pyrospike_floats
        core, x = pyrospike_floats.FloatCore(), np.array({long[0].tolist()})
        print([core.step(each).values.tolist() for each in x])
        print(core.step(x[0] * np.nan).fault)
        print(core.step(x[0]).values.tolist())
        print(core.run(x[:{STEPS}]).values.tolist())
    """
    steps, fault, anew, whole = on_pynq(load_design(tmp_path), code)
    (expected,) = values(path, long)
    for found, wanted in (steps, expected), (anew, expected[0]), (whole, expected[:STEPS]):
        np.testing.assert_allclose(ast.literal_eval(found), wanted, rtol=1e-6)
    assert "NaN" in fault


def test_a_population_code_of_300_neurons_is_a_plain_classifier(tmp_path):
    path = tmp_path / "m"
    spikes = imported(path, 300, leaky(), population=100)
    counts = spikes.reshape(len(X), STEPS, 3, 100).sum(axis=(1, 3))
    found = pyrospike.predict(path, X)["results"]
    assert [each["scores"] for each in found] == counts.tolist()
    summary = pyrospike.quantize_model(path, path, data=(X, counts.argmax(1)), bits=12)
    assert summary["float_accuracy"] == 1 and summary["agreement"] > 0.9
    assert pyrospike.plan(path, board="pynq-z2")["stages"][-2]["stage"] == "read_out"

    with pytest.raises(InputError, match="is no detector"):
        pyrospike.listen(path, "-")

    # Class 0 never occurs, so a detector's F1 would be 0.
    kept = counts.argmax(1) != 0
    scored = pyrospike.evaluate(path, (X[kept], counts.argmax(1)[kept]), engine="float")
    assert scored["accuracy"] == scored["f1"] == 1


def test_a_confusion_matrix_is_a_table():
    summary = {"metrics": {"confusion": [[1200, 3], [0, 45]]}, "classes": ["cat", "other"]}
    assert list(lines(summary))[1:5] == [
        "  confusion:",
        "    true \\ decided    cat  other",
        "    cat             1,200      3",
        "    other               0     45",
    ]
