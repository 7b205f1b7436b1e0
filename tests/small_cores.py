"""Small cores of both networks, which between them hold every kind of stage."""

import re
import shutil
from functools import cache

import numpy as np
import pytest
from ccnn_networks import ordinary_and_extreme_codes, random_ccnn
from networks import plan_with, random_codes, small_network, write_design
from streams import small_stream_network

from pyrospike.graph.hops import in_hops
from pyrospike.hw.manifest import load_design
from pyrospike.hw.spiking.design import Choice, Folded, Unrolled

FAST = Choice(Unrolled(2, 9), 3), Choice(Unrolled(2)), Choice(Folded(2, 2, 3)), Choice(Unrolled())
FOLDED = Choice(Folded(3, 1, 2, 2)), Choice(Folded(1, 2, 2)), Choice(Folded()), Choice(Folded(1, 3))
STREAM = Choice(Unrolled(2)), Choice(Folded(1, 2, 2)), Choice(Folded(2, 2, 3)), Choice(Unrolled())


def ccnn_plan(network, lanes, pace, output_passes=1):
    return plan_with(network, [(lanes, pace, output_passes)])


PLANS = {
    "csnn": lambda: plan_with(small_network(), FAST),
    "csnn-loadable": lambda: plan_with(small_network(), FOLDED, loadable=True),
    "csnn-stream": lambda: plan_with(in_hops(small_stream_network()), STREAM),
    "mlccnn": lambda: ccnn_plan(random_ccnn(0, features=9, steps=2), 2, 1),
    "mlccnn-folded": lambda: ccnn_plan(random_ccnn(1, features=7, steps=2, classes=3), 1, 8),
}


def codes_for(network, count):
    if network.spiking:
        return random_codes(network.input, count, np.random.default_rng(0))
    return ordinary_and_extreme_codes(network.layers[0].features, max(count, 5))[:count]


def edited(design, folder, file, pattern, replacement):
    """A copy of the design, with one change in a file of its Verilog."""
    shutil.copytree(design.folder, folder, dirs_exist_ok=True)
    path = folder / "rtl" / file
    text, count = re.subn(pattern, replacement, path.read_text(), count=1)
    assert count
    path.write_text(text)
    return load_design(folder)


def failures(outcomes):
    return {each["test"]: each["failure"] for each in outcomes if each["failure"]}


@pytest.fixture(scope="session")
def small_core(tmp_path_factory):
    """The design of each of `PLANS` by name, written once."""
    return cache(lambda name: write_design(PLANS[name](), tmp_path_factory.mktemp("a design")))
