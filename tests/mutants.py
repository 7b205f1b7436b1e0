"""Seeded faults in a design's Verilog. One simulator holds them all, and picks one as it starts."""

import os
import re
from collections import defaultdict
from dataclasses import dataclass
from unittest import mock

from small_cores import codes_for

from pyrospike.commands.verification import COCOTB_SAMPLES, SYNTHETIC_SAMPLES, affordable
from pyrospike.graph import integer
from pyrospike.hw.manifest import RTL
from pyrospike.sim.bench.job import Job
from pyrospike.sim.bulk import BrokenCore, BulkSimulator
from pyrospike.sim.regression import run_regression
from pyrospike.sim.soak import run_soak, usual_samples

KINDS = ("weight", "threshold", "comparison", "rounding", "address", "handshake")
_VARIABLE = "PYROSPIKE_MUTANT"
_NAME = r"(?:\\\S+ |\b[A-Za-z_][\w$]*)"
_CONSTANT = r"(\d+)'([hd])([0-9a-f]+)"
_TARGET = re.compile(rf"^ *(?:assign )?({_NAME}) *(?:\[[^=]*\])? +<?= ")
_WRONG_COMPARISONS = {
    "==": ["!="],
    "<": ["<=", ">="],
    "<=": ["<", ">"],
    ">": [">=", "<="],
    ">=": [">", "<"],
}


@dataclass(frozen=True)
class Mutant:
    kind: str
    file: str
    line: int  # from 0
    module: str
    statement: str
    span: tuple[int, int]
    replacement: str

    def __str__(self):
        old, place = self.statement[slice(*self.span)], f"{self.file}:{self.line + 1}"
        return f"{self.kind}, {place}, {self.module}: {old} -> {self.replacement}"


def _names(text):
    return {name.strip("\\ ") for name in re.findall(_NAME, text)}


def _live_lines(lines):
    """The statements that reach a module's outputs. The others are probes or spare names."""
    blocks, needed = [], set()
    for number, line in lines:
        if re.match(r"  (assign|always|initial|function|\S+ +\S+ +\($)", line):
            blocks.append([])
        if re.match(r"  output |    \.", line):
            needed |= _names(line.partition("(")[2] or line)  # a pin's own name is no wire here
        elif blocks and not re.match(r"  (wire|reg|input|\(\*)", line):
            blocks[-1].append((number, line))
    targets = [
        {name for _, line in block for found in _TARGET.findall(line) for name in _names(found)}
        for block in blocks
    ]
    live, waiting = [], list(zip(targets, blocks, strict=True))
    while reached := [block for written, block in waiting if written & needed]:
        waiting = [(written, block) for written, block in waiting if not written & needed]
        live += [each for block in reached for each in block]
        needed |= {name for block in reached for _, line in block for name in _names(line)}
    return sorted(live)


def _flipped(constant, bit):
    width, base, digits = re.fullmatch(_CONSTANT, constant).groups()
    return f"{width}'h{int(digits, 16 if base == 'h' else 10) ^ 1 << bit:x}"


def _faults(module, line, rng):
    """Each way to break a statement: its kind, the match whose group 1 changes, and to what."""

    def pick(options):
        return options[rng.integers(len(options))]

    def places(pattern):
        return re.finditer(pattern, line)

    def any_bit(found):
        return _flipped(found[1], int(rng.integers(int(found[2]))))

    neurons, ccnn = module.endswith(".neurons"), "_ccnn" in module
    kernel = "_kernel." in module  # one of its cells
    membrane_adder = bool(re.search(r"\.add\d+_", module)) and not (kernel or ccnn)
    # One bit of one entry of a table, in memory or in logic.
    for found in places(rf"\] = ({_CONSTANT});"):
        if ccnn or module.endswith("_weights"):
            yield "weight", found, any_bit(found)
        elif module.endswith(("_constants", ".trains")):
            yield "threshold", found, any_bit(found)
    if neurons or membrane_adder:
        for found in places(rf"= ({_CONSTANT}) >> "):
            yield "threshold", found, any_bit(found)
    # In a kernel, a weight's sign or a bit of a multiplier's factor.
    if kernel:
        for found in places(r"= (~ (\w+\[\d+\]));"):
            yield "weight", found, found[2]
        for found in places(rf"\* \$signed\(({_CONSTANT})\)"):
            yield "weight", found, any_bit(found)
    for found in places(rf"(?:factor|_weight|_bias)\S* +<= ({_CONSTANT});"):
        yield "weight", found, any_bit(found)

    # A threshold or a bias that is off by one.
    if neurons and re.search(r"(below|later_step)\S* +\? ", line):
        for found in places(f"({_CONSTANT})"):
            yield "threshold", found, _flipped(found[1], 0)
    if ccnn or "margin" in line:
        for found in places(r"= (\$signed\(.*\) - \$signed\(.*\)|.* \+ \$signed\(.*margin.*\));"):
            yield "threshold", found, f"{found[1]} + 1"

    for found in places(r"assign .*? = (.* (==|<=|>=|<|>) .*);"):
        wrong = pick(_WRONG_COMPARISONS[found[2]])
        yield "comparison", found, found[1].replace(f" {found[2]} ", f" {wrong} ")

    # A shift that rounds to the nearest, not down.
    shifted = r"membrane" if neurons else r"(?:sum\d*|total\d+|activity)"
    if neurons or ccnn:
        for found in places(rf"((\b\w+_{shifted})\[\d+:([1-9]\d*)\])"):
            yield "rounding", found, f"{found[1]} + {found[2]}[{int(found[3]) - 1}]"

    # A leak that rounds the other way. For half of all thresholds the true carry is always 0.
    if membrane_adder:
        for found in places(r"\+ (carry);"):
            yield "rounding", found, "!carry"

    # An address of a memory or of a register, with its lowest bit wrong.
    for found in places(rf"(?:<= {_NAME} ?\[|^ +{_NAME} ?\[)((?:{_NAME}|\{{.*\}}))\](?:;| <=)"):
        yield "address", found, f"{found[1]} ^ 1'b1"
    for found in places(r"(bus__a[rw]addr\[[\d:]+\])"):
        yield "address", found, f"{found[1]} ^ 1'b1"

    start = found.end() if (found := _TARGET.match(line)) else 0
    handshake = r"\\\S*(?:valid|ready|room)\S* |(?<![\\\w$])\w*(?:valid|ready|room)\b"
    for found in re.compile(f"({handshake})").finditer(line, start):
        yield "handshake", found, pick(["1'b0", "1'b1"])


def draw_mutants(design, each_kind, rng):
    """At most `each_kind` of every kind. A whole memory counts as one place."""
    places = {kind: defaultdict(list) for kind in KINDS}
    for file, text in design.verilog().items():
        modules = defaultdict(list)
        module = None
        for number, line in enumerate(text.decode().splitlines()):
            if found := re.match(r"module \\?([^ (]+)", line):
                module = found[1]
            if not line.startswith(" *"):  # a header
                modules[module].append((number, line))
        for module, lines in modules.items():
            for number, line in _live_lines(lines):
                entry = re.match(rf" *({_NAME}) ?\[\d+\] = {_CONSTANT}", line)
                for kind, found, new in _faults(module, line, rng):
                    mutant = Mutant(kind, file, number, module, line, found.span(1), new)
                    places[kind][module, entry[1] if entry else number].append(mutant)
    drawn = {}
    for kind, groups in places.items():
        wanted = len(drawn) + each_kind
        # Every place is tried once before any memory gives a second fault.
        for group in [*rng.permutation(len(groups))] * each_kind:
            options = list(places[kind].values())[group]
            mutant = options[rng.integers(len(options))]
            if len(drawn) < wanted:
                drawn.setdefault((mutant.file, mutant.line), mutant)
    return list(drawn.values())


def plant(design, mutants):
    """Edits the design's Verilog, so that it is right until `first_to_catch` picks a mutant."""
    files = {name: text.decode().splitlines() for name, text in design.verilog().items()}
    for number, each in enumerate(mutants, 1):
        (start, end), line = each.span, each.statement
        choice = f"(mutant == {number} ? {each.replacement} : {line[start:end]})"
        files[each.file][each.line] = line[:start] + choice + line[end:]
    select = rf'\g<0>\n  integer mutant = $c32("atoi(getenv(\\"{_VARIABLE}\\"))");'
    for name in {each.file for each in mutants}:
        text = re.sub(r"^module [^;]*;", select, "\n".join(files[name]), flags=re.MULTILINE)
        (design.folder / RTL / name).write_text(text)


def cocotb_job(design):
    """With as many samples or hops as `verify` gives it."""
    packets = design.network.packets_of(codes_for(design.network.whole, COCOTB_SAMPLES))
    return Job(design, affordable(design, packets), {})


def stage_of(design, mutant):
    """The spiking layer that holds it, if any. No other's bench could see it."""
    inside = mutant.file.removeprefix("pyrospike_core_").removesuffix(".v").split("_")[0]
    return inside if inside in [layer.name for layer, _ in design.network.spiking] else None


def first_to_catch(design, number, scratch, stage=None):
    """Which simulation of the design's regression fails first with this mutant, and how; None
    if all pass. Number 0 is the design as built. A `stage` is also tested alone."""
    network = design.network.whole
    codes = codes_for(network, SYNTHETIC_SAMPLES)
    with mock.patch.dict(os.environ, {_VARIABLE: str(number), "COCOTB_MAX_FAILURES": "1"}):
        try:
            run = BulkSimulator(design).run_samples(codes)
        except BrokenCore as error:
            return "equal", str(error)
        for each in run.mismatches(*integer.trace(network, codes), network.alarm):
            return "equal", str(each)
        if failure := run_soak(design, usual_samples(design))["failure"]:
            return "soak", failure
        for alone in dict.fromkeys([None, stage]):
            for each in run_regression(cocotb_job(design), scratch, stage=alone):
                if each["failure"]:
                    return "cocotb", f"{each['test']}: {each['failure']}"
    return None
