"""A few seeded faults; `benchmarks/mutation.py` measures the share that is caught."""

import re

import numpy as np
from mutants import KINDS, Mutant, draw_mutants, first_to_catch, plant
from networks import write_design
from small_cores import PLANS

SHELL = "pyrospike_core.v"
# Faults that well-formed samples without pauses never meet: group 1, what replaces it, and the
# report that must follow.
HIDDEN = {
    "a hole is not flagged": (r"= (& i__payload\[35:32\]);", "1'b1", "soak.*result.header"),
    "a long packet is not cut": (r"\bcut <= (.*);", "1'b0", "soak"),
    "a stall is ignored": (r"\.o__ready\((m_axis__ready)\)", "1'b1", "soak.*stalled result"),
    "the stages miss a soft reset": (r"= rst \| (control__soft_reset);", "1'b0", "soak"),
    "a short packet hangs": (r"\bpad <= (.*);", "1'b0", "soak"),
    "a write's response is lost": (r"= ~ (bus__bready);", "1'b1", "cocotb.*register_access"),
}


def placed(design, pattern, replacement):
    for number, line in enumerate(design.verilog()[SHELL].decode().splitlines()):
        if found := re.search(pattern, line):
            return Mutant("handshake", SHELL, number, "", line, found.span(1), replacement)
    raise AssertionError(f"the Verilog has no {pattern}")


def verdicts(design, mutants):
    plant(design, mutants)
    numbers, log = range(len(mutants) + 1), design.folder / "log"
    found = [first_to_catch(design, at, log) for at in numbers]
    assert found[0] is None, "the regression fails without any fault"
    return found[1:]


def test_faults_of_every_kind_are_caught(tmp_path):
    design = write_design(PLANS["csnn"](), tmp_path)
    mutants = draw_mutants(design, 2, np.random.default_rng(0))
    assert [each.kind for each in mutants[::2]] == list(KINDS)
    caught = verdicts(design, mutants)
    survivors = [str(each) for each, verdict in zip(mutants, caught, strict=True) if not verdict]
    assert len(survivors) <= 1, survivors  # a few in a hundred change nothing that a port shows


def test_faults_that_plain_samples_never_meet_are_caught(tmp_path):
    design = write_design(PLANS["mlccnn"](), tmp_path)
    caught = verdicts(design, [placed(design, *fault[:2]) for fault in HIDDEN.values()])
    for (name, (*_, report)), verdict in zip(HIDDEN.items(), caught, strict=True):
        assert re.search(report, str(verdict)), f"{name}: {verdict}"
