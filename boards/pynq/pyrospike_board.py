"""What PYNQ supplies: the bitstream, its clock, and each core's registers and memory."""

from __future__ import annotations  # PYNQ images have older Pythons

import fcntl
import os
import warnings
from pathlib import Path
from typing import Any, NamedTuple
from xml.etree import ElementTree

import numpy as np
import pynq
from pyrospike_port import DESIGN, Fault

_BITSTREAM = DESIGN / "out/pyrospike.bit"
_HANDOFF = _BITSTREAM.with_suffix(".hwh")
# Names in the hand-off, on Zynq-7000 and on UltraScale+.
_CLOCK_PINS = ("FCLK_CLK0", "pl_clk0")
_CRYSTALS = ("PCW_CRYSTAL_PERIPHERAL_FREQMHZ", "PSU__PSS_REF_CLK__FREQMHZ")
_ROUNDING = 1.001  # the same crystal is written as 33.33 or as 33.333333 MHz
# Each program that uses the fabric holds this lock shared, and one that loads it holds it alone.
_FABRIC_LOCK = os.open(DESIGN / "pynq", os.O_RDONLY)


class FabricClock(NamedTuple):
    timed_mhz: float  # what Vivado made of the board file's request, and met timing at
    pynq_error: float  # PYNQ assumes a crystal, so its figures are this many times the truth

    @classmethod
    def of_design(cls) -> FabricClock:
        try:
            named = {each.get("NAME"): each.attrib for each in ElementTree.parse(_HANDOFF).iter()}
            (hertz,) = (float(named[name]["CLKFREQUENCY"]) for name in _CLOCK_PINS if name in named)
            (crystal_mhz,) = (float(named[name]["VALUE"]) for name in _CRYSTALS if name in named)
        except (ElementTree.ParseError, KeyError, ValueError):
            raise Fault(f"{_HANDOFF} does not give the clock. Copy it from Vivado again.") from None
        # PYNQ has no public name for this, and an image for another board may have changed it.
        return cls(hertz / 1e6, pynq.Clocks._instance._ref_clk_mhz / crystal_mhz)

    def read_mhz(self) -> float:
        return float(pynq.Clocks.fclk0_mhz) / self.pynq_error

    def too_fast(self) -> bool:
        return self.read_mhz() > self.timed_mhz * _ROUNDING

    def set(self) -> None:
        """PYNQ takes the nearest rate that the PLL can give, which may be above the request."""
        for percent in range(100, 49, -1):
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "Setting frequency to the closest")
                pynq.Clocks.fclk0_mhz = self.timed_mhz * self.pynq_error * percent / 100
            if not self.too_fast():
                return

    def check(self) -> None:
        if self.too_fast():
            raise Fault(
                f"the fabric runs at {self.read_mhz():g} MHz, but was timed for "
                f"{self.timed_mhz:g}. Stop whatever else uses it, and load the bitstream again."
            )


def load_bitstream() -> float:
    """Loads `out/pyrospike.bit`, sets its clock, and returns the MHz that the fabric then has.

    While another program uses this design, the fabric is left as that program loaded it.
    """
    for path in (_BITSTREAM, _HANDOFF):
        if not path.is_file():
            raise Fault(f"{path} is missing. Run Vivado as README.md says, and copy out/ here.")
    if (platform := _BITSTREAM.with_suffix(".xsa")).exists():
        raise Fault(f"PYNQ cannot load a bitstream that has an .xsa beside it. Delete {platform}.")
    clock = FabricClock.of_design()
    try:
        if alone := _lock_alone(_FABRIC_LOCK):
            # PYNQ 3 copies Vivado's divisors onto the PLL that the image booted with.
            pynq.Overlay(str(_BITSTREAM))
            clock.set()
    finally:
        fcntl.flock(_FABRIC_LOCK, fcntl.LOCK_SH)
    if not alone:
        pynq.Overlay(str(_BITSTREAM), download=False)
    clock.check()
    return clock.read_mhz()


def connect(facts: dict[str, Any]) -> tuple[list[Any], Any]:
    """The registers of a core, and any DMA with its buffer. The core is ours until Python ends."""
    fcntl.flock(_FABRIC_LOCK, fcntl.LOCK_SH)
    if _HANDOFF.is_file():  # or else the core is in a block design of the user's own
        FabricClock.of_design().check()
    registers = [pynq.MMIO(address, facts["register_span"]) for address in facts["addresses"]]
    buffer = None if facts["hop_bytes"] else pynq.allocate((facts["buffer_bytes"],), np.uint8)
    _claim(DESIGN / facts["firmware"])
    return registers, buffer


def _claim(firmware: Path) -> None:
    lock = os.open(firmware, os.O_RDONLY)
    if not _lock_alone(lock):
        os.close(lock)
        raise Fault("another program or notebook uses this core. Stop it first.")


def _lock_alone(lock: int) -> bool:
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
