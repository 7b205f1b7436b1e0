"""A stage: the hardware of one layer, emitted as a Verilog module of its own."""

from collections.abc import Sequence
from dataclasses import dataclass

from amaranth.hdl import Module, Signal, signed
from amaranth.lib import data, stream
from amaranth.lib.wiring import In, Out

from pyrospike.graph.decision import Flag
from pyrospike.hw.assembly import Assembly
from pyrospike.hw.blocks.parameters import LOAD_PORTS
from pyrospike.hw.blocks.saturation import SATURATION
from pyrospike.hw.layout import Axis, Layout


def scores_payload(classes: int, bits: int) -> data.StructLayout:
    """What the last stage gives for each sample."""
    return data.StructLayout({"scores": Axis("class", signed(bits), classes), "flags": len(Flag)})


@dataclass(frozen=True)
class Probe:
    """Values that simulation compares with the integer model's trace `<stage>.<name>`.

    Nothing reads a probe's two wires, so synthesis removes them.
    """

    name: str
    layout: Layout
    train: bool = False  # an element's bits are the steps of a spike train
    within: str = ""  # the instance in the stage that has the wires, if not the stage itself

    @property
    def valid_wire(self) -> str:
        return f"probe_{self.name}_valid"

    @property
    def data_wire(self) -> str:
        return f"probe_{self.name}_data"

    def drive(self, m: Module, valid: object, payload: object) -> None:
        """`payload` is the next beat in each cycle where `valid` is high."""
        m.d.comb += Signal(name=self.valid_wire).eq(valid)
        m.d.comb += Signal(self.layout.width, name=self.data_wire).eq(payload)


def input_port(source: int) -> str:
    return f"i{source}" if source else "i"


class Stage(Assembly):
    """Streams `i` and `o`, of which `o` comes from registers. A join has `others`: `i1` and on.

    A stage counts beats to find the end of a sample, so samples may follow without a gap.
    """

    def __init__(
        self,
        name: str,
        i: object,
        o: object,
        probes: list[Probe],
        *,
        loadable: bool = False,
        others: Sequence[object] = (),
        saturates: bool = False,
    ) -> None:
        self.name, self.loadable, self.saturates = name, loadable, saturates
        self.probes = {probe.name: probe for probe in probes}
        ports = {input_port(at): In(stream.Signature(x)) for at, x in enumerate([i, *others])}
        ports["o"] = Out(stream.Signature(o))
        if saturates:
            ports["saturation"] = Out(SATURATION)
        super().__init__(ports | (LOAD_PORTS if loadable else {}))
