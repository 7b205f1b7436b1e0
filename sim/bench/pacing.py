"""The clock, and waits and pauses that cost nothing in the cycles where nothing happens.

A sample may take millions of cycles, and waking Python takes as long as simulating fifty.
"""

import random
import types
from collections.abc import Generator, Iterator
from typing import Any

import cocotb
from cocotb.clock import Clock
from cocotb.triggers import First, RisingEdge, Timer
from cocotbext.axi import AxiStreamSource

CLOCK_NS = 10
IDLE_LOOKS = 500  # in a sample's time, at which the pauses of a quiet output go on


def under_verilator() -> bool:
    """Then `harness/cocotb.cpp` makes the clock and records the probes, and no wire is X."""
    return "Verilator" in cocotb.SIM_NAME


def start_clock(clock: Any) -> None:
    if not under_verilator():
        Clock(clock, CLOCK_NS, "ns").start(start_high=False)


def pauses(longest: int) -> Iterator[bool]:
    """Runs of activity and of rest, from single cycles to `longest`."""
    while True:
        for paused in (False, True):
            yield from [paused] * random.randint(1, longest if random.random() < 0.02 else 3)


async def pass_cycles(clock: Any, count: int) -> None:
    """From one rising edge to a later one."""
    await Timer(count * CLOCK_NS - 1, "ns")
    await RisingEdge(clock)


async def all_high(clock: Any, *wires: Any) -> None:
    """Until the next rising edge at which all the wires are high."""
    await RisingEdge(clock)
    while low := [wire for wire in wires if wire.value != 1]:
        await RisingEdge(low[0])
        await RisingEdge(clock)


async def doze(valid: Any, latency: int) -> None:
    """At a rising edge: if `valid` was low, until it rises or some cycles have passed."""
    cycles = latency // IDLE_LOOKS
    if cycles and valid.value != 1:
        await First(RisingEdge(valid), Timer(cycles * CLOCK_NS, "ns"))


class PatientSource(AxiStreamSource):  # type: ignore[misc]
    """Sleeps while its beat waits, where the library's own source looks in every cycle."""

    gaps: Iterator[bool] | None = None

    async def _run(self) -> None:
        await self._run_patiently()

    @types.coroutine
    def _run_patiently(self) -> Generator[Any, None, None]:
        """Passes on each trigger that the library awaits."""
        valid, ready = self.bus.tvalid, self.bus.tready
        for trigger in super()._run().__await__():
            if ready.value == 0 and valid.value == 1:
                yield from RisingEdge(ready).__await__()
            if self.gaps:
                self.pause = next(self.gaps)
            yield trigger
