"""The whole core: the bus shell around a stage for each node of the graph."""

from amaranth.hdl import ClockDomain, ClockSignal, DomainRenamer, Module, ResetSignal, Signal
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from pyrospike.boards.device import Device
from pyrospike.boards.resources import Resources
from pyrospike.graph.network import Network
from pyrospike.hw.assembly import Assembly
from pyrospike.hw.blocks.saturation import SaturationFlag
from pyrospike.hw.bus.aligner import RowAligner
from pyrospike.hw.bus.axi import AXI_LITE, AXI_STREAM, axi_stream
from pyrospike.hw.bus.control import Control
from pyrospike.hw.bus.data_register import DataRegister
from pyrospike.hw.bus.decision import Decision
from pyrospike.hw.bus.filling import Blanking
from pyrospike.hw.bus.framer import Framer
from pyrospike.hw.bus.loader import ImageFormat, Loader
from pyrospike.hw.bus.values import ValueSender
from pyrospike.hw.bus.width import InputBus
from pyrospike.hw.edges import connect_stages
from pyrospike.hw.layout import BUS_BITS, input_layout
from pyrospike.hw.spiking.score_table import MOST_IN_REGISTERS
from pyrospike.hw.stage import Stage
from pyrospike.modelfile import network_hash

CORE_PORTS = wiring.Signature(
    {"s_axis": In(AXI_STREAM), "m_axis": Out(AXI_STREAM), "s_axi": In(AXI_LITE), "irq": Out(1)}
)


def stage_instance(name: str) -> str:
    return f"stage_{name}"


class InferenceCore(Assembly):
    """The whole core: a bus shell around one stage for each layer. All stages work at once.

    It gives one result packet on `m_axis` for each packet on `s_axis`, in order, whatever its
    length. Both streams may pause at any time, and packets may follow each other without a gap. A
    reset of one cycle, or the soft reset, drops every sample under way. No output depends on an
    input in the same cycle.

    If `image`, the stages' parameters can be replaced, by writing `image.words` words to the
    register IMAGE.

    If `network.streaming`, a packet is a hop of an endless input. Results are flagged, with scores
    of zero, until `network.hops_to_fill` good packets have come in a row. The register DATA can
    take the place of both streams.

    If `network.keeps_state`, a hop is one step of a sequence, which a reset starts. After a bad
    packet, a gap or a saturation, every result is flagged until the next reset.
    """

    def __init__(
        self,
        network: Network,
        stages: list[Stage],
        device: Device,
        image: ImageFormat | None = None,
        bus_bits: int = BUS_BITS,
    ) -> None:
        self._network, self.stages, self._image = network, stages, image
        self._device, self._bus = device, InputBus(input_layout(network.input), bus_bits)
        super().__init__({**CORE_PORTS.members, "s_axis": In(axi_stream(bus_bits))})
        self.parts.update({stage.name: stage for stage in stages})

    @staticmethod
    def shell_cost(network: Network, bus: InputBus, device: Device) -> Resources:
        # Of many values, the sender sees only a beat at a time.
        chosen = network.classes if network.decides else min(network.classes, MOST_IN_REGISTERS)
        chains = (150 + 2 * chosen) / device.carry_bits
        cost = Resources(lut=400 + 9 * chosen, ff=433 + 3 * chosen, carry4=chains)
        cost += Framer.WIDER_COST * (bus.beat_words - 1)
        if bus.splits_rows:
            cost += RowAligner.cost(bus, device)
        return cost + DataRegister.COST if network.streaming else cost

    @staticmethod
    def latency(network: Network, bus: InputBus, stages_latency: int) -> int:
        """Cycles from a sample's first beat in to its result's last beat out."""
        receipt = bus.layout.beats - 1 + Framer.RECEIPT_LATENCY
        entering = Framer.LATENCY + (RowAligner.LATENCY if bus.splits_rows else 0)
        sender = Decision if network.decides else ValueSender
        return max(entering + stages_latency, receipt) + sender.latency(network.score_count)

    def elaborate(self, platform: object) -> Module:
        m = Module()
        layout, streaming = self._bus.words, self._network.streaming
        image_words = self._image.words if self._image else 0
        m.submodules.control = control = Control(layout.beats, image_words, streaming=streaming)
        hops = self._network.hops_to_fill if streaming else None
        framer = Framer(self._bus, self._device, hops, lasting=self._network.keeps_state)
        scores = self.stages[-1].o.p.shape()
        if self._network.decides:
            decision = Decision(scores, self._network.alarm)
            m.d.comb += decision.margin.eq(control.margin)
        else:
            decision = ValueSender(scores, self._network.score_count)

        # The stages' reset has a large fan-out, so it comes from a register, a cycle late. The
        # shell stays in reset until then.
        stage_reset = Signal(reset_less=True)
        m.d.sync += stage_reset.eq(ResetSignal() | control.soft_reset)
        m.domains.shell = shell = ClockDomain(local=True)
        m.d.comb += shell.clk.eq(ClockSignal())
        m.d.comb += shell.rst.eq(ResetSignal() | control.soft_reset | stage_reset)
        hold = DomainRenamer("shell")
        m.submodules.framer, m.submodules.decision = hold(framer), hold(decision)

        codes, words = framer.o, self._add_loader(m, control)
        if self._bus.splits_rows:
            m.submodules.aligner = aligner = hold(RowAligner(self._bus))
            wiring.connect(m, framer.o, aligner.i)
            codes = aligner.o
        stages, saturations = [], []
        for stage in self.stages:
            ports = self.instantiate(m, stage_instance(stage.name), stage.name, stage_reset)
            stages.append(ports)
            if stage.saturates:
                saturations.append(ports.saturation)
            if stage.loadable:
                wiring.connect(m, words, ports.load_i)
                words = ports.load_o
        scores = connect_stages(m, self._network.vertices, stages, codes, stage_reset)
        wiring.connect(m, framer.receipts, decision.receipts)
        packets, results = wiring.flipped(self.s_axis), wiring.flipped(self.m_axis)
        if streaming:
            m.submodules.data = data = hold(DataRegister(layout.beats))
            wiring.connect(m, control.data, data.port)
            wiring.connect(m, packets, data.s_axis)
            wiring.connect(m, data.m_axis, results)
            packets, results = data.packets, data.results
            m.submodules.blanking = blanking = Blanking(stream.Signature(scores.p.shape()))
            wiring.connect(m, scores, blanking.i)
            m.d.comb += blanking.flags.eq(framer.receipts.p.flags)
            scores = blanking.o
            if saturations:
                m.submodules.saturation = saturation = hold(SaturationFlag(len(saturations)))
                for at, port in enumerate(saturations):
                    wiring.connect(m, port, getattr(saturation, f"stage{at}"))
                m.d.comb += saturation.sequence.eq(control.samples)
                m.d.comb += blanking.saturated.eq(saturation.flag)
        wiring.connect(m, scores, decision.scores)
        wiring.connect(m, packets, framer.i)
        wiring.connect(m, decision.o, results)
        wiring.connect(m, wiring.flipped(self.s_axi), control.bus)
        m.d.comb += [
            framer.now.eq(control.now),
            framer.loaded.eq(control.loaded),
            framer.gap.eq(control.gap),
            decision.sequence.eq(control.samples),
            control.busy.eq(framer.busy),
            control.sent.eq(decision.receipts.ready),
            control.header.eq(decision.header),
            control.started.eq(framer.receipts.p.started),
            self.irq.eq(control.irq),
        ]
        return m

    def _add_loader(self, m: Module, control: Control) -> stream.Interface | None:
        """Returns the words for the stages' tables."""
        model_hash = network_hash(self._network)
        if not self._image:
            m.d.comb += [control.loaded.eq(1), control.model_hash.eq(model_hash)]
            return None
        parts = [part for stage in self.stages if stage.loadable for part in stage.parts.values()]
        tables = sum("load_i" in part.signature.members for part in parts)
        m.submodules.loader = loader = Loader(self._image, model_hash, tables)
        wiring.connect(m, control.image, loader.i)
        m.d.comb += [
            loader.start.eq(control.load),
            loader.abort.eq(control.soft_reset),
            control.loaded.eq(loader.loaded),
            control.model_hash.eq(loader.model_hash),
        ]
        return loader.o
