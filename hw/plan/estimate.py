"""The planner's figures: what a stage takes, and what resources are worth."""

from dataclasses import dataclass

from pyrospike.boards.device import Device
from pyrospike.boards.resources import Resources

# DSPs that lie far apart stretch a core over the chip, which slows both its clock and the router.
_FAR_DSP_LUTS = 200


@dataclass(frozen=True)
class Prices:
    """What other resources are worth, in LUTs."""

    bram36: float = 200
    dsp: float = 60
    ff: float = 0.15
    carry4: float = 1

    def area(self, used: Resources, device: Device) -> float:
        fabric = used.lut + used.ff * self.ff + used.carry4 * self.carry4
        dsp = _FAR_DSP_LUTS if device.far_apart(int(used.dsp)) else self.dsp
        return fabric + used.bram36 * self.bram36 + used.dsp * dsp


# For a core that has the device to itself: block RAMs and DSPs that it leaves serve nobody.
SPARE_BLOCKS = Prices(bram36=80, dsp=4)


@dataclass(frozen=True)
class StageEstimate:
    name: str
    implementation: str  # in words, for the planner's table
    busy_cycles: int  # for one sample
    resources: Resources
