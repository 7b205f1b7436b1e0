"""The block diagram of a core, drawn from the instances and wires of its netlists."""

import textwrap
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from pyrospike.common.templates import render
from pyrospike.hw.assembly import ports_of
from pyrospike.hw.header import contract
from pyrospike.hw.netlist import Netlist

DIAGRAM = "core.svg"
LINE_LETTERS = 130  # that fit across the narrowest card


@dataclass(frozen=True)
class Link:
    """From one module to a port of another."""

    source: str
    sink: str
    port: str
    bits: int

    @property
    def is_data(self) -> bool:
        return self.bits > 1 or self.port.endswith("__payload")


@dataclass(frozen=True)
class Box:
    """All instances of one module."""

    instance: str  # the first
    copies: int
    outside: dict[str, str]  # the direction of each port of the parent that it is wired to


def _wiring(parent: Netlist, modules: Mapping[str, Netlist]) -> tuple[dict[str, Box], list[Link]]:
    placements = [each for each in parent.placements() if each.module in modules]
    copies = Counter(each.module for each in placements)
    own_ports = {port.name: port for port in ports_of(parent.component)}
    boxes: dict[str, Box] = {}
    drivers, readers = {}, []
    for each in placements:
        box = boxes.setdefault(each.module, Box(each.name, copies[each.module], {}))
        for port in ports_of(modules[each.module].component):
            for wire in sorted(each.wires[port.name]):
                if wire in own_ports:
                    box.outside.setdefault(wire.split("__")[0], own_ports[wire].direction)
                if port.direction == "output":
                    drivers[wire] = each.module
                else:
                    readers.append((wire, each.module, port))
    links = [
        Link(drivers[wire], sink, port.name, len(port.signal))
        for wire, sink, port in readers
        if wire in drivers
    ]
    return boxes, list(dict.fromkeys(links))


def _in_order(modules: Iterable[str], links: list[Link]) -> list[str]:
    """Those with the longest way to the end come first."""
    to_go = dict.fromkeys(modules, 0)
    for _ in to_go:
        for link in links:
            to_go[link.source] = max(to_go[link.source], to_go[link.sink] + 1)
    return sorted(to_go, key=to_go.__getitem__)[::-1]


def _inside(stage: Netlist, modules: Mapping[str, Netlist]) -> dict[str, object]:
    """A row of blocks, with each table under the block that reads it."""
    boxes, links = _wiring(stage, modules)
    tables = {link.source: link for link in links if link.port == "entry"}
    chain = [module for module in boxes if module not in tables]
    links = [link for link in links if {link.source, link.sink} <= {*chain} and link.is_data]
    row = _in_order(chain, links)
    return {"blocks": boxes, "row": row, "tables": tables, "links": links}


def block_diagram(core: str, modules: Mapping[str, Netlist], plans: Mapping[str, str]) -> str:
    """SVG: a card for each stage and each block of the shell, joined by the core's streams."""
    boxes, links = _wiring(modules[core], modules)
    streams = [link for link in links if link.port.endswith("__payload")]
    cards = {}
    # A streaming core's results go back to the data register, where its packets began.
    forwards = [link for link in streams if link.port != "results__payload"]
    for name in _in_order(boxes, forwards):
        job = contract(modules[name].component)[0].replace("`", "")
        cards[name] = {
            "box": boxes[name],
            "lines": textwrap.wrap(job, LINE_LETTERS),
            "plan": plans.get(name),
            **_inside(modules[name], modules),
        }
    template = Path(__file__).with_name("diagram.svg.j2")
    return render(template, core=core, latency=plans[core], cards=cards, streams=streams)
