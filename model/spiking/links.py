"""What may stand between layers, and has no weights."""

from typing import Literal

from msgspec import Struct

from pyrospike.model.spiking.layer import Pooling

JoinKind = Literal["add", "concatenate"]


class FloatJoin(Struct, frozen=True, tag="join", forbid_unknown_fields=True):
    """Maps of spikes with the same rows and columns, added or with their channels side by side."""

    name: str
    inputs: tuple[str, ...]
    kind: JoinKind


class FloatPool(Struct, frozen=True, tag="pool", forbid_unknown_fields=True):
    """A pool that is no layer's own: of the input, of a join, or on one branch only."""

    name: str
    inputs: tuple[str]
    pooling: Pooling


Link = FloatJoin | FloatPool
