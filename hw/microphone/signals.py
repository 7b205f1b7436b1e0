"""The pins that say what a listener has found."""

from amaranth.hdl import Module, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from pyrospike.hw.blocks.logic import flow
from pyrospike.hw.checks import at_least
from pyrospike.hw.microphone.judge import Finding, Judging

SIGNAL_PORTS = {"alarm": Out(1), "fault": Out(1, init=1), "heartbeat": Out(1)}


class Signals(wiring.Component):
    """Shows each verdict a cycle later.

    `fault` is high from a reset until the first verdict that is no fault, after each that is one,
    after an `overrun`, and when none has come for `patience` cycles. `heartbeat` changes with each
    verdict that is no fault, so it rests if anything has failed, the clock included.
    """

    def __init__(self, judging: Judging, patience: int) -> None:
        at_least(1, patience=patience)
        self._patience = patience
        super().__init__({"i": In(flow(judging.verdict)), "overrun": In(1), **SIGNAL_PORTS})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        waited = Signal(range(self._patience + 1))
        is_fault = (self.i.p.finding > Finding.FIRE) | self.overrun
        m.d.sync += waited.eq(waited + 1)
        with m.If(self.i.valid):
            m.d.sync += [
                self.alarm.eq(self.i.p.state == 0),
                self.fault.eq(is_fault),
                self.heartbeat.eq(self.heartbeat ^ ~is_fault),
                waited.eq(0),
            ]
        with m.Elif(self.overrun | (waited == self._patience)):
            m.d.sync += self.fault.eq(1)
        return m
