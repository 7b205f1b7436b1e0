"""Components made of parts that are Verilog modules of their own."""

from collections.abc import Iterator

from amaranth.hdl import ClockSignal, Const, Instance, Module, ResetSignal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In


def is_pin(signal: object) -> bool:
    """The constant `ready` of a flow is none, nor is the empty address of a single entry."""
    return not isinstance(signal, Const) and len(Value.cast(signal)) > 0


class Assembly(wiring.Component):
    """Amaranth writes a submodule out again for every copy, all in one file. A part is written,
    compiled and synthesised once, under the name `<this module>_<part>`."""

    def __init__(self, members: dict[str, wiring.Member]) -> None:
        self.parts: dict[str, wiring.Component] = {}
        self._module = ""
        super().__init__(members)

    def modules(self, name: str) -> Iterator[tuple[str, wiring.Component]]:
        """Name this module; yields it and every part below it, each with its module's name."""
        self._module = name
        yield name, self
        for key, part in self.parts.items():
            if isinstance(part, Assembly):
                yield from part.modules(f"{name}_{key}")
            else:
                yield f"{name}_{key}", part

    def instantiate(
        self, m: Module, name: str, part: str, reset: Value | None = None
    ) -> wiring.PureInterface:
        """Add an instance of a part, and return its ports."""
        signature = self.parts[part].signature
        ports = signature.create(path=(name,))
        pins = [
            ("i" if member.flow == In else "o", "__".join(map(str, path)), Value.cast(signal))
            for path, member, signal in signature.flatten(ports)
            if is_pin(signal)
        ]
        clocks = (
            ("i", "clk", ClockSignal()),
            ("i", "rst", ResetSignal() if reset is None else reset),
        )
        m.submodules[name] = Instance(f"{self._module}_{part}", *clocks, *pins)
        return ports
