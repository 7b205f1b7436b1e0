"""A network's input: its codes, how they lie in bus words, and the Poisson encoder."""

from collections.abc import Sequence
from functools import cache
from typing import Literal

import numpy as np
from msgspec import Struct

from pyrospike.common.arrays import Floats, Ints
from pyrospike.graph.node import Edge, Node, Runner, Shape, Vertex

POISSON_ENCODER = "poisson_encoder"  # a name that no layer can have
WORD_BITS = 32
XORSHIFT = (13, 17, 5)  # Marsaglia's shifts for 32 bits: left, right, left


class InputFormat(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """A feature is offset + step * code.

    Codes are [sample, row, column, channel] and applied at every step, or with more than one of
    `steps`, [sample, row, column, step, channel]. With `poisson`, a code is the chance of a spike
    at each step, out of 2**bits.
    """

    shape: Shape
    bits: Literal[1, 2, 4, 8, 16]
    signed: bool
    step: float
    offset: float = 0.0
    steps: int = 1
    poisson: bool = False
    seed: int = 0x9E3779B9  # of the Poisson encoder, which starts from it at every sample
    limits: tuple[int, int] | None = None  # of a trained quantizer that uses fewer codes

    def __post_init__(self) -> None:
        if min(self.shape) < 1 or not self.step > 0:
            raise ValueError(
                f"the input's shape {self.shape} and step {self.step} must be positive"
            )
        if self.signed and (self.bits == 1 or self.poisson):
            raise ValueError("spikes and their chances cannot be signed")
        if self.poisson and self.steps != 1:
            raise ValueError("the Poisson encoder takes a constant input")
        if not 0 < self.seed < 1 << WORD_BITS:
            raise ValueError(f"the seed must be from 1 to 2**{WORD_BITS} - 1")
        if not self.range[0] <= self.clipping[0] < self.clipping[1] <= self.range[1]:
            raise ValueError(f"the limits {self.limits} do not fit the codes")

    @property
    def range(self) -> tuple[int, int]:
        low = -(1 << self.bits - 1) if self.signed else 0
        return low, low + (1 << self.bits) - 1

    @property
    def clipping(self) -> tuple[int, int]:
        """The codes at which features saturate."""
        return self.limits or self.range

    @property
    def dtype(self) -> np.dtype[np.integer]:
        return np.dtype(f"<{'i' if self.signed else 'u'}{-(-self.bits // 8)}")

    @property
    def word(self) -> tuple[int, int]:
        """The columns and channels in one bus word, which holds a single step."""
        room, (_, columns, channels) = WORD_BITS // self.bits, self.shape
        group = max(size for size in range(1, room + 1) if channels % size == 0)
        return min(room // group, columns), group

    @property
    def sample_shape(self) -> tuple[int, ...]:
        rows, columns, channels = self.shape
        return (rows, columns, self.steps, channels) if self.steps > 1 else self.shape

    @property
    def edge(self) -> Edge:
        return Edge("codes", self.shape, self.steps, *self.range)

    def encode(self, features: Floats) -> Ints:
        """Round to the nearest code, ties to even, and saturate."""
        codes: Floats = np.rint((features - self.offset) / self.step).clip(*self.clipping)
        return codes.astype(self.dtype)

    def applied(self, codes: Ints, steps: int) -> Ints:
        """What the first layer takes: [sample, row, column, one step or all, channel]."""
        codes = codes.reshape(-1, *self.shape[:2], self.steps, self.shape[2])
        return (_draws(self, steps) < codes).view(np.uint8) if self.poisson else codes


class PoissonNode(Node, frozen=True, tag="poisson"):
    """Turns the codes of `form` into spikes."""

    form: InputFormat

    def output_edge(self, sources: Sequence[Edge], steps: int) -> Edge:
        return Edge("spikes", self.form.shape, steps, 0, 1)

    def runner(self, vertex: Vertex) -> Runner:
        rows, columns, _ = vertex.live
        return lambda x, _: self.form.applied(x[0], vertex.steps)[:, :rows, :columns]


@cache
def _draws(form: InputFormat, steps: int) -> Ints:
    """Each bus word draws a new state at each step, and a code meets the bits in its own place."""
    (rows, columns, channels), (lanes, group) = form.shape, form.word
    loops = rows, -(-columns // lanes), channels // group, steps
    states, state, mask = np.empty(np.prod(loops), np.uint32), form.seed, (1 << WORD_BITS) - 1
    for at in range(len(states)):
        states[at] = state
        state ^= state << XORSHIFT[0] & mask
        state ^= state >> XORSHIFT[1]
        state ^= state << XORSHIFT[2] & mask
    places = np.arange(lanes * group, dtype=np.uint32) * np.uint32(form.bits)
    draws = (states[:, np.newaxis] >> places & form.range[1]).reshape(*loops, lanes, group)
    return draws.transpose(0, 1, 4, 3, 2, 5).reshape(rows, -1, steps, channels)[:, :columns]
