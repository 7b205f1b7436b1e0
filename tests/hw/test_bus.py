"""Input streams of 64 and 128 bits carry the same bytes as those of 32."""

import numpy as np
import pytest
from detectors import build_design
from networks import as_model, lively_network, random_codes
from small_cores import failures

from pyrospike.boards.catalog import load_board
from pyrospike.common.errors import InputError
from pyrospike.graph.inputs import InputFormat
from pyrospike.hw.bus.width import InputBus, input_buses
from pyrospike.hw.layout import input_layout, input_words
from pyrospike.hw.plan.planner import candidates, choose
from pyrospike.sim.bench.job import Job
from pyrospike.sim.bulk import BulkSimulator
from pyrospike.sim.regression import run_regression
from pyrospike.sim.soak import run_soak
from pyrospike.sim.system import SystemSimulator

# Rows of three words, so they start anywhere in a beat of four, and the last beat is partial.
FORM = InputFormat((25, 9, 1), 8, False, 1.0)
SHAPES = [(1, (1, 2), 2, {"pool": (1, 8)}), (2, None, 3, {})]
NETWORK = lively_network(np.random.default_rng(1), FORM, 1, SHAPES)
CODES = random_codes(FORM, 3, np.random.default_rng(0))


@pytest.fixture(scope="module")
def design(tmp_path_factory):
    return build_design(as_model(NETWORK), tmp_path_factory.mktemp("wide"), "kv260")


@pytest.mark.parametrize(
    ("shape", "bits", "steps", "widths"),
    [
        ((251, 64, 1), 8, 1, [32, 64, 128]),
        ((5, 8, 1), 8, 1, [32, 64]),
        ((5, 4, 1), 8, 1, [32]),
        ((1, 7, 3), 8, 1, [32, 64, 128]),
        ((2, 3, 16), 8, 1, [32, 64, 128]),
        ((2, 3, 24), 8, 1, [32, 64]),
        ((2, 9, 5), 8, 1, [32]),
        ((5, 64, 1), 8, 3, [32]),
    ],
)
def test_a_wide_beat_is_the_next_words_of_its_row(shape, bits, steps, widths):
    form = InputFormat(shape, bits, False, 1.0, steps=steps)
    words, codes = input_layout(form), random_codes(form, 1, np.random.default_rng(0))
    buses = input_buses(words, 128)
    assert [bus.bits for bus in buses] == widths
    rows = input_words(form, codes).view(np.uint8).reshape(shape[0], -1, 4)[..., : words.width // 8]
    for bus in buses:
        beats = bus.layout.pack(codes.reshape(1, *shape[:2], steps, shape[2]))
        for got, row in zip(beats.reshape(shape[0], -1), rows, strict=True):
            assert np.trim_zeros(got, "b").tolist() == np.trim_zeros(row.ravel(), "b").tolist()


@pytest.mark.parametrize(
    ("name", "limit", "bits"),
    [("kv260", None, 128), ("pynq-z2", 128, 64), ("arty-a7-100t", None, 128), ("kv260", 32, 32)],
)
def test_a_fast_plan_takes_the_widest_bus_that_it_may_and_a_small_one_the_narrowest(
    name, limit, bits
):
    board = load_board(name, max_bus_bits=limit)
    plans = candidates(NETWORK, board.budget, board.fabric, max_bus_bits=board.widest_bus)
    assert choose(plans, board.budget, "fast").bus_bits == bits
    assert choose(plans, board.budget, "small").bus_bits == 32


def test_other_widths_are_refused():
    with pytest.raises(InputError, match="--max-bus must be 32, 64 or 128 bits, not 48"):
        load_board("kv260", max_bus_bits=48)
    with pytest.raises(ValueError, match="bits must be 32 or 64 or 128, not 16"):
        InputBus(input_layout(FORM), 16)


def test_the_dma_is_as_wide_as_the_core(design):
    assert (design.bus.bits, design.bus.splits_rows, design.bus.last_words) == (128, True, 3)
    assert "[127:0] s_axis_tdata" in (design.folder / "rtl/pyrospike_top.v").read_text()
    assert "bus_bits 128" in (design.folder / "vivado/settings.tcl").read_text()
    lines = SystemSimulator(design).replay(1, "none lost_byte")
    assert [line[1] for line in lines] == ["fault"] + ["equal"] * 7


def test_every_bench_drives_it(design, tmp_path):
    assert BulkSimulator(design).run(CODES).latency_cycles == design.manifest.latency_cycles
    assert not failures(run_regression(Job(design, CODES, {}), tmp_path))
    tally = run_soak(design, 200)
    assert tally["failure"] is None and tally["bad_packets"] > 10
