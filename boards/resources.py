"""Amounts of FPGA fabric."""

import operator

from msgspec import Struct, structs


class Resources(Struct, frozen=True, forbid_unknown_fields=True):
    """`lut` counts LUT RAM and shift registers too. A BRAM18 is half a `bram36`.

    A slice has four LUTs and one CARRY4, so a design full of adders can run out of slices first.
    """

    lut: float = 0
    ff: float = 0
    bram36: float = 0
    dsp: float = 0
    carry4: float = 0

    def __add__(self, other: "Resources") -> "Resources":
        return Resources(*map(operator.add, structs.astuple(self), structs.astuple(other)))

    def __mul__(self, count: float) -> "Resources":
        return Resources(*(amount * count for amount in structs.astuple(self)))

    def fits(self, budget: "Resources") -> bool:
        return all(map(operator.le, structs.astuple(self), structs.astuple(budget)))

    def rounded(self) -> dict[str, float]:
        """Whole numbers, but for half block RAMs."""
        return {
            name: amount if name == "bram36" else round(amount)
            for name, amount in structs.asdict(self).items()
        }

    def shares(self, budget: "Resources") -> dict[str, float]:
        """How much of `budget` each resource takes; 1 is all of it."""
        return {
            name: getattr(self, name) / max(getattr(budget, name), 1e-9)
            for name in self.__struct_fields__
        }
