"""Drives the core's AXI ports with cocotbext-axi."""

import logging
import random
from typing import Any, Self

import cocotb
import numpy as np
from cocotb.triggers import (
    ClockCycles,
    Event,
    FallingEdge,
    RisingEdge,
    SimTimeoutError,
    with_timeout,
)
from cocotbext.axi import AxiLiteBus, AxiLiteMaster, AxiStreamBus, AxiStreamSink
from numpy.typing import NDArray

from pyrospike.common.arrays import Ints
from pyrospike.graph.node import StreamState
from pyrospike.hw.bus.registers import ALARM, REGISTERS, VALID
from pyrospike.hw.core import CORE_PORTS, stage_instance
from pyrospike.hw.emit import pins
from pyrospike.hw.layout import BUS_BITS, input_words
from pyrospike.sim.bench.job import Job, assert_equal
from pyrospike.sim.bench.pacing import (
    CLOCK_NS,
    PatientSource,
    doze,
    pauses,
    start_clock,
    under_verilator,
)
from pyrospike.sim.bench.watcher import Watcher
from pyrospike.sim.bulk import watchdog_cycles
from pyrospike.sim.compare import decode_results, expected_headers, packet_traces

STALL_SLOWDOWN = 8  # the most that `stall` may stretch a sample by
OUTPUTS = [pin.name for pin in pins(CORE_PORTS) if pin.direction == "output"]


class Driver:
    def __init__(self, dut: Any) -> None:
        self.dut, self.job = dut, Job.load()
        self.network = self.job.design.network
        self.sequence, self.state = 0, StreamState()
        self._asked = Event()  # the bench has begun to wait for something
        logging.getLogger(f"cocotb.{dut._name}").setLevel(logging.WARNING)
        clocking = {"clock": dut.aclk, "reset": dut.aresetn, "reset_active_level": False}
        self.source = PatientSource(AxiStreamBus.from_prefix(dut, "s_axis"), **clocking)
        self.sink = AxiStreamSink(AxiStreamBus.from_prefix(dut, "m_axis"), **clocking)
        self.registers = AxiLiteMaster(AxiLiteBus.from_prefix(dut, "s_axi"), **clocking)
        stages = self.job.design.manifest.probes.items()
        self.watcher = Watcher(
            dut.aclk, {name: (dut.core[stage_instance(name)], p) for name, p in stages if p}
        )

    @classmethod
    async def start(cls, dut: Any) -> Self:
        dut.aresetn.value = 0
        start_clock(dut.aclk)
        await ClockCycles(dut.aclk, 2)
        driver = cls(dut)
        await driver.reset()
        if not under_verilator():
            cocotb.start_soon(driver._refuse_unknowns())
        return driver

    async def _refuse_unknowns(self) -> None:
        outputs = [self.dut[name] for name in OUTPUTS] + self.watcher.strobes
        while True:
            await RisingEdge(self.dut.aclk)
            for wire in outputs:
                assert wire.value.is_resolvable, f"{wire._name} is {wire.value}"

    async def reset(self) -> None:
        """For a single cycle, the shortest that the core accepts."""
        self.source.clear()  # or it would go on with the next packet
        self.dut.aresetn.value = 0
        await RisingEdge(self.dut.aclk)
        self.dut.aresetn.value = 1
        await self.forget()

    async def forget(self) -> None:
        await ClockCycles(self.dut.aclk, 3)
        for part in (self.source, self.sink):
            part.clear()
        self.watcher.forget()
        self.sequence, self.state = 0, StreamState()

    def stall(self) -> None:
        """Random gaps in the input, noisy ones on the register bus, and stalls of the output."""
        latency = self.job.design.manifest.interval_cycles
        self.source.gaps = pauses(min(latency, 100))
        cocotb.start_soon(self._stall_results(latency))
        cocotb.start_soon(self._stall_registers())

    async def _stall_results(self, latency: int) -> None:
        for paused in pauses(min(latency, 100)):
            self.sink.pause = paused
            await RisingEdge(self.dut.aclk)
            await doze(self.dut.m_axis_tvalid, latency)

    async def _stall_registers(self) -> None:
        write, read = self.registers.write_if, self.registers.read_if
        writing = write.aw_channel, write.w_channel, write.b_channel
        runs = {channel: pauses(8) for channel in (*writing, read.ar_channel, read.r_channel)}
        while True:
            for channel, run in runs.items():
                channel.pause = next(run)
            await FallingEdge(self.dut.aclk)
            self._scramble_idle_channels()
            await RisingEdge(self.dut.aclk)
            if self.registers.idle():
                self._asked.clear()
                await self._asked.wait()

    def _scramble_idle_channels(self) -> None:
        """A manager may leave anything on a channel that is not valid."""
        for channel, payload in (("aw", ["addr"]), ("w", ["data", "strb"]), ("ar", ["addr"])):
            if not self.dut[f"s_axi_{channel}valid"].value:
                for wire in (self.dut[f"s_axi_{channel}{name}"] for name in payload):
                    wire.value = random.getrandbits(len(wire))

    async def watched(self, action: Any, what: str) -> Any:
        cycles = STALL_SLOWDOWN * watchdog_cycles(self.job.design)
        self._asked.set()
        try:
            return await with_timeout(action, cycles * CLOCK_NS, "ns")
        except SimTimeoutError:
            raise AssertionError(f"watchdog: no {what} within {cycles} cycles") from None

    async def read(self, name: str) -> int:
        return int(await self.watched(self.registers.read_dword(REGISTERS[name].offset), "read"))

    async def write(self, name: str, value: int) -> None:
        word = value % (1 << BUS_BITS)
        await self.watched(self.registers.write_dword(REGISTERS[name].offset, word), "write")

    async def read_bytes(self, offset: int, count: int) -> bytes:
        return bytes((await self.watched(self.registers.read(offset, count), "read")).data)

    async def write_byte(self, offset: int, value: int) -> None:
        await self.watched(self.registers.write_byte(offset, value), "write")

    async def status(self) -> set[str]:
        word = await self.read("STATUS")
        return {field.name for field in REGISTERS["STATUS"].fields if field.of(word)}

    async def command(self, name: str) -> None:
        """Every command resets the stages, and a driver then resets the DMA too."""
        await self.write("CONTROL", REGISTERS["CONTROL"].field(name).mask)
        await self.forget()
        self.sink.assert_reset()

    async def model_hash(self) -> int:
        return await self.read("HASH_HIGH") << BUS_BITS | await self.read("HASH_LOW")

    def packets(self, codes: Ints) -> list[bytes]:
        return [words.tobytes() for words in input_words(self.network.input, codes)]

    async def receive(self, count: int) -> NDArray[np.uint32]:
        packets = []
        for _ in range(count):
            frame = await self.watched(self.sink.recv(), "result")
            packets.append(np.frombuffer(bytes(frame), "<u4"))
            assert len(packets[-1]) == 1 + self.network.score_count, "a result has the wrong length"
        self.sequence += count
        return np.stack(packets)

    def assert_flagged(self, header: int) -> None:
        """It is not valid, and has any alarm class."""
        label = int(decode_results(np.array([[header]], np.uint32)).labels[0])
        assert not VALID.of(header) and label == max(self.network.alarm, 0)
        assert ALARM.of(header) == self.network.decides

    def send(self, codes: Ints) -> None:
        for packet in self.packets(codes):
            self.source.send_nowait(packet)

    async def check(self, codes: Ints, margin: int = 0) -> NDArray[np.uint32]:
        self.send(codes)
        return await self.expect(codes, margin)

    async def expect(self, codes: Ints, margin: int = 0) -> NDArray[np.uint32]:
        first_sequence = self.sequence
        packets = await self.receive(len(codes))
        await self.judge(codes, packets, first_sequence, margin)
        return packets

    async def judge(
        self, codes: Ints, packets: NDArray[np.uint32], first_sequence: int, margin: int = 0
    ) -> None:
        """Every probe and result must be right, with nothing left over."""
        results, traces = self.job.expected(codes, margin, self.network, self.state)
        headers = expected_headers(results, self.network.alarm, first_sequence)
        assert await self.status() == {"loaded"}, "the core is still busy"
        got = packet_traces(packets[:, 0], decode_results(packets).scores)
        expected = traces | packet_traces(headers, results.scores)
        assert_equal(expected, self.watcher.take(len(codes)) | got)
        assert self.sink.empty() and self.sink.idle(), "the core sent more than its results"
