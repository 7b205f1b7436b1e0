"""How many seeded faults in small cores a design's regression catches, and what it covers."""

import argparse
import re
import sys
from collections import Counter
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from tabulate import tabulate

from pyrospike.hw.manifest import Design
from pyrospike.sim.regression import run_regression
from pyrospike.sim.soak import run_soak, usual_samples

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))
from mutants import KINDS, cocotb_job, draw_mutants, first_to_catch, plant, stage_of
from networks import write_design
from small_cores import PLANS

WANTED_SHARE = 0.95
CHECKS = ("equal", "soak", "cocotb")
# Yosys starts each `always @*` with a branch that is never taken, to make it run at time zero.
DUMMY_BRANCH = "if (time_zero)"


def mutate(design: Design, each_kind: int, seed: int) -> Counter[tuple[str, str]]:
    """Counts by kind and by the check that caught them."""
    mutants = draw_mutants(design, each_kind, np.random.default_rng(seed))
    plant(design, mutants)
    log = design.folder / "log"
    if failure := first_to_catch(design, 0, log):
        sys.exit(f"the regression fails without any fault: {failure}")
    counts = Counter[tuple[str, str]]()
    for number, mutant in enumerate(mutants, 1):
        stage = stage_of(design, mutant)
        check, _ = first_to_catch(design, number, log, stage) or ("survived", "")
        if check == "cocotb" and stage and (failure := first_to_catch(design, 0, log, stage)):
            sys.exit(f"the regression fails without any fault: {failure}")
        counts[mutant.kind, check] += 1
        print(f"{number:3} {check:8} {mutant}", flush=True)
    return counts


def coverage(design: Design) -> dict[str, str]:
    """Of the cocotb regression and the soak together."""
    folder = design.folder / "coverage"
    job = cocotb_job(design)
    failures = [each["failure"] for each in run_regression(job, folder, coverage=True)]
    failures.append(run_soak(design, usual_samples(design), coverage=folder)["failure"])
    if any(failures):
        sys.exit(f"the regression fails: {failures}")
    hits = Counter[str]()
    for path in folder.glob("coverage*.dat"):
        for point, count in re.findall(r"^C '(.*)' (\d+)$", path.read_text(), re.MULTILINE):
            hits[point] += int(count)
    lines = {name: text.decode().splitlines() for name, text in design.verilog().items()}
    points: dict[str, list[bool]] = {"line": [], "toggle": []}
    for point, count in hits.items():
        facts = dict(part.split("\x02") for part in point.split("\x01")[1:])
        if DUMMY_BRANCH not in lines[Path(facts["f"]).name][int(facts["l"]) - 1]:
            points["toggle" if "toggle" in facts["page"] else "line"].append(count > 0)
    return {kind: f"{np.mean(hit):.1%} of {len(hit):,}" for kind, hit in points.items()}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cores", nargs="+", choices=PLANS, default=list(PLANS))
    parser.add_argument("--each-kind", type=int, default=6, help="faults of a kind in a core")
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1])
    parser.add_argument("--coverage", action="store_true", help="measure that, with no faults")
    arguments = parser.parse_args()
    counts = Counter[tuple[str, str]]()
    for seed, name in product(
        arguments.seeds[: 1 if arguments.coverage else None], arguments.cores
    ):
        with TemporaryDirectory() as folder:
            design = write_design(PLANS[name](), Path(folder))
            print(name, coverage(design) if arguments.coverage else "", flush=True)
            if not arguments.coverage:
                counts += mutate(design, arguments.each_kind, seed)
    if arguments.coverage:
        return 0
    columns = (*CHECKS, "survived")
    print(tabulate([(k, *(counts[k, c] for c in columns)) for k in KINDS], ("kind", *columns)))
    caught = sum(count for (_, check), count in counts.items() if check in CHECKS)
    print(f"caught {caught} of {counts.total()}: {caught / counts.total():.1%}")
    return caught < WANTED_SHARE * counts.total()


if __name__ == "__main__":
    sys.exit(main())
