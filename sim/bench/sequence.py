"""What only a core that keeps its neurons' state does."""

from typing import Any

import cocotb

from pyrospike.graph.decision import Flag
from pyrospike.hw.bus import registers
from pyrospike.sim.bench.driver import Driver

GAP = registers.REGISTERS["CONTROL"].field("gap").mask


@cocotb.test()
async def lost_steps(dut: Any) -> None:
    """After a gap or a bad packet, no result is valid until a reset. That starts from rest."""
    core = await Driver.start(dut)
    steps = core.job.codes
    for is_gap in (True, False):
        await core.check(steps)
        if is_gap:
            await core.write("CONTROL", GAP)
        else:
            core.source.send_nowait(core.packets(steps[:1])[0][:-1])
            await core.receive(1)
        core.send(steps)
        for header, *scores in (await core.receive(len(steps))).tolist():
            assert registers.FLAGS.of(header) == Flag.NOT_FILLED and not any(scores)
            core.assert_flagged(header)
        await core.command("reset")
    await core.check(steps)
