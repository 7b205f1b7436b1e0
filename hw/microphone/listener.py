"""A whole listening device, around a streaming core."""

from amaranth.hdl import ClockSignal, Module, Mux, ResetSignal
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from pyrospike.graph.program import FRACTION
from pyrospike.hw.assembly import instance_of, ports_of
from pyrospike.hw.blocks.logic import named
from pyrospike.hw.blocks.loops import Loop, started
from pyrospike.hw.bus.axi import AXI_LITE, AXI_STREAM
from pyrospike.hw.microphone.calculator import Calculator
from pyrospike.hw.microphone.design import ListenerDesign
from pyrospike.hw.microphone.frames import FrameBuffer
from pyrospike.hw.microphone.i2s import I2sReceiver
from pyrospike.hw.microphone.judge import CHECKS, Judge
from pyrospike.hw.microphone.levels import BandLevels, level_shape
from pyrospike.hw.microphone.packets import PacketMaker
from pyrospike.hw.microphone.reporter import Reporter
from pyrospike.hw.microphone.signals import SIGNAL_PORTS, Signals
from pyrospike.hw.microphone.spectrum import Spectrum
from pyrospike.hw.microphone.spread import FIGURES, Spread

I2S_PORTS = {"sck": Out(1), "ws": Out(1), "sd": In(1)}


class Hearing(wiring.Component):
    """From a microphone's wires to a packet for each hop, and the `checks` of each frame.

    The sound cannot wait: if either output stalls for too long, `overrun` rises until a reset.
    """

    def __init__(self, design: ListenerDesign) -> None:
        self._design = design
        outputs = {"o": Out(AXI_STREAM), "checks": Out(stream.Signature(CHECKS)), "overrun": Out(1)}
        super().__init__(I2S_PORTS | outputs)

    def elaborate(self, platform: object) -> Module:
        m = Module()
        design, frontend, storage = self._design, self._design.frontend, self._design.storage
        m.submodules.i2s = i2s = I2sReceiver(design.divider, frontend.gain_bits, design.zeros)
        m.submodules.frames = frames = FrameBuffer(frontend.window, frontend.hop, storage)
        m.submodules.spread = spread = Spread(frontend)
        m.submodules.spectrum = spectrum = Spectrum(frontend, storage)
        m.submodules.levels = levels = BandLevels(frontend, storage)
        m.submodules.packets = packets = PacketMaker(level_shape(frontend), design.form, storage)
        m.submodules.calculator = calculator = Calculator(design.checks, storage)
        wiring.connect(m, i2s.o, frames.i)
        wiring.connect(m, frames.o, spread.i)
        wiring.connect(m, spread.o, spectrum.i)
        wiring.connect(m, spectrum.o, levels.i)
        wiring.connect(m, packets.o, wiring.flipped(self.o))

        # The checks take a frame's figures, and then its levels, which the packets take too.
        taken = named(m, calculator.i.valid & calculator.i.ready, "taken")
        number = Loop(m, "number", FIGURES + frontend.bands, taken)
        at_levels = started(m, number, taken, FIGURES, name="at_levels")
        has_level = levels.o.valid & packets.room
        m.d.comb += [
            calculator.i.valid.eq(Mux(at_levels, has_level, spread.figures.valid)),
            calculator.i.p.eq(Mux(at_levels, levels.o.p, spread.figures.p)),
            spread.figures.ready.eq(taken & ~at_levels),
            levels.o.ready.eq(taken & at_levels),
            packets.i.valid.eq(levels.o.ready),
            packets.i.p.eq(levels.o.p),
            self.checks.valid.eq(calculator.o.valid),
            self.checks.p.eq(calculator.o.p[FRACTION:]),
            calculator.o.ready.eq(self.checks.ready),
            spectrum.room.eq(levels.room),
            self.overrun.eq(frames.overrun),
            self.sck.eq(i2s.sck),
            self.ws.eq(i2s.ws),
            i2s.sd.eq(self.sd),
        ]
        return m


class Listener(wiring.Component):
    """Hears an I2S microphone, runs a streaming core on its Mel frames, and judges each window.

    `alarm` stays high until a reset. Only a changing `heartbeat`, with `alarm` and `fault` low,
    means "no fire". `uart` gives a line for each verdict. `s_axi` and `irq` are the core's.
    """

    def __init__(self, design: ListenerDesign, core_module: str, core: wiring.Signature) -> None:
        self._design, self._core_module, self._core_ports = design, core_module, core
        pins = SIGNAL_PORTS | {"uart": Out(1)}
        super().__init__(I2S_PORTS | pins | {"s_axi": In(AXI_LITE), "irq": Out(1)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        design, core = self._design, self._core_ports.create(path=("core",))
        m.submodules.hearing = hearing = Hearing(design)
        m.submodules.core = instance_of(
            self._core_module, ports_of(core), ClockSignal(), ResetSignal()
        )
        m.submodules.judge = judge = Judge(design.judging)
        m.submodules.reporter = reporter = Reporter(
            design.judging, design.baud_divider, design.storage
        )
        m.submodules.signals = signals = Signals(design.judging, design.watchdog_cycles)
        wiring.connect(m, hearing.o, core.s_axis)
        wiring.connect(m, core.m_axis, judge.results)
        wiring.connect(m, hearing.checks, judge.checks)
        wiring.connect(m, judge.o, reporter.i)
        wiring.connect(m, judge.o, signals.i)
        wiring.connect(m, wiring.flipped(self.s_axi), core.s_axi)
        m.d.comb += [
            self.sck.eq(hearing.sck),
            self.ws.eq(hearing.ws),
            hearing.sd.eq(self.sd),
            judge.overrun.eq(hearing.overrun),
            signals.overrun.eq(hearing.overrun),
            self.alarm.eq(signals.alarm),
            self.fault.eq(signals.fault),
            self.heartbeat.eq(signals.heartbeat),
            self.uart.eq(reporter.tx),
            self.irq.eq(core.irq),
        ]
        return m
