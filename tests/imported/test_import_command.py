"""`pyrospike import` on a user's files, and the example from training to verified Verilog."""

import json
import runpy
import sys
from argparse import Namespace
from pathlib import Path

import numpy as np
import pytest
import snntorch_models
import torch
from snntorch_models import Tutorial, images, lively, saved

from pyrospike.cli.main import main

SOURCE = f"{snntorch_models.__file__}:Tutorial"
EXAMPLE = Path(__file__).parents[2] / "examples/digits.py"


def run(tmp_path, source, *words):
    return main(["import", source, "--input-shape", "1,8,8", "-o", f"{tmp_path}/m", *words])


@pytest.mark.parametrize("prefix", ["", "module.", "model._orig_mod."])
def test_a_class_with_its_state_dict(tmp_path, capsys, prefix):
    trained, x = lively(Tutorial(hidden=5), seed=1), images(5, 1, 8, 8)
    state = trained.state_dict(prefix=prefix) | ({"loss.weight": torch.ones(3)} if prefix else {})
    others = {"arguments": Namespace(rate=0.1, folder=tmp_path), "best": np.float64(0.9)}
    torch.save({"epoch": 3, "state_dict": state, **others}, tmp_path / "w.pt")
    assert (
        run(tmp_path, SOURCE, "--weights", f"{tmp_path}/w.pt", "--arguments", '{"hidden": 5}') == 0
    )
    capsys.readouterr()
    assert main(["predict", f"{tmp_path}/m", str(saved(tmp_path / "x.npz", x)), "--json"]) == 0
    scores = [each["scores"] for each in json.loads(capsys.readouterr().out)["results"]]
    np.testing.assert_array_equal(scores, trained(torch.tensor(x))[0].sum(0).detach())


@pytest.mark.parametrize(
    ("source", "content", "message"),
    [
        (SOURCE, None, "--weights"),
        (SOURCE, lambda: Path("an object"), "nothing is unpickled"),
        (SOURCE, lambda: Tutorial(hidden=2).state_dict(), "does not fit"),
        (SOURCE, lambda: Tutorial(reset="zero").state_dict(), "trained with the reset 'zero'"),
        (
            SOURCE,
            lambda: Tutorial().state_dict(prefix="net.") | Tutorial().state_dict(prefix="mean."),
            "several such networks",
        ),
        (SOURCE + "s", None, "defines no 'Tutorials'"),
        ("missing.py:Net", None, "no file missing.py"),
        ("net.pt", None, "weights alone"),
        (str(EXAMPLE.parents[1] / "pyproject.toml"), None, "not a NIR graph"),
    ],
)
def test_bad_sources_get_one_message(tmp_path, capsys, source, content, message):
    if content:
        torch.save(content(), tmp_path / "w.pt")
    assert run(tmp_path, source, *["--weights", f"{tmp_path}/w.pt"] * bool(content)) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert source in line and message in line
    assert not (tmp_path / "m").exists()


def test_nothing_in_a_checkpoint_is_run(tmp_path):
    class Touching:
        def __reduce__(self):
            return Path.touch, (tmp_path / "touched",)

    torch.save({"state_dict": Tutorial().state_dict(), "other": Touching()}, tmp_path / "w.pt")
    run(tmp_path, SOURCE, "--weights", f"{tmp_path}/w.pt")
    assert not (tmp_path / "touched").exists()


def test_the_digits_example_ends_with_verified_verilog(tmp_path, monkeypatch):
    assert len(EXAMPLE.read_text().splitlines()) < 40
    monkeypatch.setattr(sys, "argv", [str(EXAMPLE), str(tmp_path)])
    found = runpy.run_path(str(EXAMPLE))["found"]
    assert found["passed"] and (found["mismatches"], found["snntorch_differences"]) == (0, 0)
    assert found["metrics"]["hardware"]["accuracy"] > 0.85
    assert list(tmp_path.glob("design/rtl/*.v"))
    assert not list(tmp_path.glob("design/firmware/lib/frontend.*"))
