"""No test runs the benchmarks, so this one notices when a name that they import has moved."""

import os
import runpy
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
# These compare with da4ml and neurobench, which are no dependencies.
OTHERS = ("kernel.py", "operations.py")
SCRIPTS = sorted(path for path in ROOT.glob("benchmarks/*.py") if path.name not in OTHERS)


@pytest.mark.parametrize("script", SCRIPTS, ids=lambda path: path.name)
def test_a_benchmark_imports_and_says_what_it_measures(script, monkeypatch):
    monkeypatch.setattr(sys, "path", [str(script.parent), *sys.path])
    monkeypatch.setattr(os, "environ", os.environ.copy())
    assert runpy.run_path(str(script))["__doc__"]
