"""The slowest paths of a routed design with one clock, from the delays in nextpnr's SDF file.

nextpnr's own report has only the very slowest, and names it by cells that synthesis made up.
"""

import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from graphlib import TopologicalSorter

Pin = tuple[str, str]  # a cell and its port

_SLOWEST = r"\(\S+:\S+:(\S+?)\)"  # of three delays, in picoseconds
_CELL = re.compile(r'"(\w+)"\)\s+\(INSTANCE (\S+)\)')
_ICE40_SUFFIX = re.compile(r"_(LC|DFFLC|RAM|DSP)$")
_WIRE = re.compile(rf"\(INTERCONNECT (\S+)/(\S+) (\S+)/(\S+) {_SLOWEST}")
_ARC = re.compile(rf"\(IOPATH (\S+) (\S+) {_SLOWEST}")
_SETUP = re.compile(rf"\(SETUPHOLD \(posedge (\S+)\) \(posedge \S+\) {_SLOWEST}")


@dataclass(frozen=True)
class Step:
    ns: float  # after the clock, at the cell's output, or for the last with its setup time
    cell: str  # its type
    signal: str


def slowest_paths(sdf: str, names: Mapping[str, str]) -> list[list[Step]]:
    """The slowest path into each signal, the slowest first. `names` has each cell's signal."""
    wiring, *cells = sdf.replace("\\", "").split("(CELLTYPE ")[1:]
    sources: dict[Pin, dict[Pin, float]] = defaultdict(dict)
    outputs: set[Pin] = set()
    for driver, output, sink, port, delay in _WIRE.findall(wiring):
        outputs.add((driver, output))
        sources[sink, port][driver, output] = float(delay)
    arrival: dict[Pin, float] = {}
    setups: dict[Pin, float] = {}
    types: dict[str, str] = {}
    for text in cells:
        kind, cell = _CELL.findall(text)[0]
        types[cell] = kind.removeprefix("TRELLIS_").removeprefix("ICESTORM_")
        for port, output, delay in _ARC.findall(text):
            if "CLK" in port or port == "WCK":
                arrival[cell, output] = float(delay)
            else:
                sources[cell, output][cell, port] = float(delay)
        setups |= {(cell, port): float(delay) for port, delay in _SETUP.findall(text)}

    latest: dict[Pin, Pin] = {}  # the source that each pin waits for
    for pin in TopologicalSorter(sources).static_order():
        for source, delay in sources.get(pin, {}).items():
            if source in arrival and arrival[source] + delay > arrival.get(pin, -1):
                arrival[pin], latest[pin] = arrival[source] + delay, source

    def step(cell: str, picoseconds: float) -> Step:
        # nextpnr splits some cells, and names the parts by adding to the name of the whole.
        whole, _, part = _ICE40_SUFFIX.sub("", cell).partition("$")
        kind = "CARRY" if "CCU2" in part else types[cell]
        return Step(picoseconds / 1000, kind, names.get(whole, ""))

    ends = {pin: arrival[pin] + setup for pin, setup in setups.items() if pin in arrival}
    paths: dict[str, list[Step]] = {}
    for pin in sorted(ends, key=lambda end: -ends[end]):
        last = step(pin[0], ends[pin])
        if last.signal in paths:
            continue
        steps = paths[last.signal] = [last]
        while pin in latest:  # a carry chain is one step
            pin = latest[pin]
            if pin in outputs and not (pin[1] == "FCO" and steps[0].cell == "CARRY"):
                steps.insert(0, step(pin[0], arrival[pin]))
    return list(paths.values())
