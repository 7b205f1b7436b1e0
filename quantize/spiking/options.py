"""What a user may choose when quantizing a spiking network."""

from typing import Annotated, Literal, NamedTuple, TypeVar

from msgspec import Meta, Struct, structs

from pyrospike.common.errors import InputError
from pyrospike.graph.spiking.layer import MAX_WEIGHT_BITS

USUAL_WEIGHT_BITS = 8
CSNN_BITS = (5, 2, 2, 3, 8)
T = TypeVar("T")
Bits = Annotated[
    tuple[int, ...],
    Meta(description="weight widths from 2 to 16: one for each layer, or one for all"),
]


class Width(NamedTuple):
    bits: int
    prune: float  # the least share of zeros


class SpikingOptions(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    bits: Bits = (USUAL_WEIGHT_BITS,)
    prune: Annotated[
        tuple[float, ...],
        Meta(description="the least share of zero weights: one for each layer, or one for all"),
    ] = (0.0,)
    seed: Annotated[
        int, Meta(description="seeds the clips, or the Poisson encoder", ge=0, lt=1 << 32)
    ] = 0

    def per_layer(self, names: tuple[str, ...]) -> list[Width]:
        if not all(2 <= width <= MAX_WEIGHT_BITS for width in self.bits):
            raise InputError(f"--bits: each must be from 2 to {MAX_WEIGHT_BITS}, not {self.bits}.")
        if not all(0 <= share < 1 for share in self.prune):
            raise InputError(f"--prune: each must be at least 0 and below 1, not {self.prune}.")
        bits, shares = _each("bits", self.bits, names), _each("prune", self.prune, names)
        return list(map(Width, bits, shares))


class CsnnQuantizeOptions(SpikingOptions, frozen=True, kw_only=True):
    bits: Bits = CSNN_BITS
    clips: Annotated[int, Meta(description="varied clips to calibrate on", ge=16, le=65536)] = 2048

    def per_layer(self, names: tuple[str, ...]) -> list[Width]:
        """The default widths also serve a CSNN that has no hidden layer."""
        bits = self.bits[: len(names)] if self.bits == CSNN_BITS else self.bits
        return SpikingOptions.per_layer(structs.replace(self, bits=bits), names)


class ImportedQuantizeOptions(SpikingOptions, frozen=True, kw_only=True):
    input_bits: Annotated[
        Literal[1, 2, 4, 8, 16] | None,
        Meta(description="width of an input (default: the least that holds whole numbers, or 8)"),
    ] = None
    poisson: Annotated[
        bool, Meta(description="rate-code a static input from 0 to 1 in the core")
    ] = False
    samples: Annotated[
        Annotated[int, Meta(ge=1)] | None,
        Meta(description="to calibrate on (default: half of DATA, within about 1 GB)"),
    ] = None


def _each(option: str, values: tuple[T, ...], names: tuple[str, ...]) -> tuple[T, ...]:
    if len(values) not in (1, len(names)):
        raise InputError(
            f"--{option}: has {len(values)} values. Give one, or one each for {', '.join(names)}."
        )
    return values * (len(names) // len(values))
