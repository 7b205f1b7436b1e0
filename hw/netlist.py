"""Netlists whose modules have exactly the ports of their components' signatures.

Left to itself, Amaranth cuts a submodule's ports wherever nets cross, and calls them
`port$9622$0`. So each component is converted alone, and its parent gets an instance of it.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

from amaranth.back import rtlil
from amaranth.hdl import ClockDomain, ClockSignal, Elaboratable, Fragment, ResetSignal
from amaranth.lib import wiring
from amaranth.lib.memory import Memory
from amaranth.lib.wiring import In, Out

from pyrospike.boards.device import Device
from pyrospike.hw.assembly import Port, instance_of, ports_of
from pyrospike.hw.cells.cell import Cell, CellModule, Library

# Amaranth adds a wire named like `sums[0]` for each element of an array. Nothing reads them, and
# Yosys's ABC9 flow aborts when it gives a bit of `sums` the same name.
_ELEMENT_ALIAS = re.compile(r"^ *(wire [^\\\n]*|connect )\\\S+\[\d+\].*\n", re.MULTILINE)
_MODULE_ATTRIBUTE = re.compile(r"^attribute .*\n", re.MULTILINE)  # each claims to be the top
_INSTANCE = re.compile(r"^  cell \\(\S+) \\(\S+)\n((?:    .*\n)*)", re.MULTILINE)
_CONNECTION = re.compile(r"connect \\(\S+) (.*)")
_PIECE = re.compile(r"^    assign [\\$](\S+) (.*)", re.MULTILINE)
_WIRE = re.compile(r"[\\$](\S+)")


@dataclass(frozen=True)
class Placement:
    """An instance of a module within another."""

    name: str
    module: str
    wires: dict[str, set[str]]  # on each of its ports


@dataclass(frozen=True)
class Netlist:
    """One Verilog module."""

    name: str
    component: wiring.Component
    rtlil: str
    cell: Cell | None = None  # from which it was made

    def placements(self) -> Iterator[Placement]:
        pieces: dict[str, list[str]] = defaultdict(list)  # of each wire that is put together
        for wire, value in _PIECE.findall(self.rtlil):
            pieces[wire] += _WIRE.findall(value)
        for module, name, body in _INSTANCE.findall(self.rtlil):
            wires = {}
            for port, value in _CONNECTION.findall(body):
                found = _WIRE.findall(value)
                wires[port] = {*found, *(piece for wire in found for piece in pieces[wire])}
            yield Placement(name, module, wires)


class _Top(Elaboratable):
    """A fragment with its ports. It has the `pins` of its clock domain, used or not."""

    def __init__(self, fragment: Fragment, ports: list[Port], pins: tuple[str, ...]) -> None:
        self._fragment = fragment
        domain = ClockDomain(_domain(fragment), reset_less="rst" not in pins)
        if pins:
            fragment.add_domains(domain)
        clocking = [Port(pin, In(1), getattr(domain, pin)) for pin in pins]
        members = {}
        for name, member, signal in clocking + ports:
            members[name] = In(len(signal)) if member.flow == In else Out(len(signal))
            signal.name = name
            setattr(self, name, signal)
        self.signature = wiring.Signature(members)

    def elaborate(self, platform: object) -> Fragment:
        return self._fragment


def _domain(fragment: Fragment) -> str:
    return str(fragment.domain_renames.get("sync", "sync"))


def _component(fragment: Fragment) -> wiring.Component | None:
    """A component that is given an extra reset or enable has inputs outside its signature, so it
    must stay within its parent."""
    origins = fragment.origins or ()
    for origin in origins[:2] if fragment.domain_renames else origins[:1]:
        if isinstance(origin, wiring.Component) and not isinstance(origin, Memory):
            return origin
    return None


def _split(name: str, component: wiring.Component, fragment: Fragment) -> list[Netlist]:
    inner = []
    for at, (child, instance, source) in enumerate(fragment.subfragments):
        if part := _component(child):
            inner += _split(f"{name}.{instance}", part, child)
            ports, domain = ports_of(part), _domain(child)
            for port in ports:
                port.signal.name = f"{instance}__{port.name}"
            placed = instance_of(
                f"{name}.{instance}", ports, ClockSignal(domain), ResetSignal(domain)
            )
            fragment.subfragments[at] = placed, instance, source
    return [Netlist(name, component, _rtlil(name, component, fragment, ("clk", "rst"))), *inner]


def _rtlil(
    name: str, component: wiring.Component, fragment: Fragment, pins: tuple[str, ...]
) -> str:
    # A register takes the first of its names that Amaranth meets, which should be its own.
    if "comb" in fragment.statements:
        fragment.statements["comb"] = fragment.statements.pop("comb")
    text = rtlil.convert(_Top(fragment, ports_of(component), pins), name=name, emit_src=False)
    return _MODULE_ATTRIBUTE.sub("", _ELEMENT_ALIAS.sub("", text))


@lru_cache(maxsize=1024)  # most files have the same few counters
def _cell_netlist(cell: Cell, device: Device | None) -> Netlist:
    component, pins = CellModule(cell), ("clk",) if cell.latency else ()
    text = _rtlil("cell", component, Fragment.get(component, device), pins)
    return Netlist("cell", component, text)


def cell_netlist(name: str, cell: Cell, device: Device | None = None) -> Netlist:
    """Portable, or made of the primitives of `device`."""
    found = _cell_netlist(cell, device)
    text = found.rtlil.replace("module \\cell\n", f"module \\{name}\n", 1)
    return Netlist(name, found.component, text, cell)


def netlists(name: str, component: wiring.Component) -> list[Netlist]:
    """The component's module, then one called `<name>.<instance>` for each component within it,
    then a portable one for each kind of cell in those."""
    library = Library(name)
    modules = _split(name, component, Fragment.get(component, library))
    return modules + [cell_netlist(module, cell) for cell, module in library.modules.items()]
