"""What a user may choose when quantizing an imported network."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from pyrospike.quantize.spiking.options import Bits, Prune


class QuantizeOptions(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    bits: Bits = (8,)
    prune: Prune = (0.0,)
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
    seed: Annotated[int, Meta(description="seeds the Poisson encoder", ge=0, lt=1 << 32)] = 0
