"""What several menus share."""

from math import ceil

from pyrospike.common.errors import InputError
from pyrospike.graph.node import Vertex
from pyrospike.hw.spiking.kernel import NARROW_BITS

MAX_UNROLLED_WEIGHTS = 1 << 17
MAX_FOLDED_PRODUCTS = 4096


def divisors(number: int) -> list[int]:
    return [each for each in range(1, number + 1) if number % each == 0]


def lane_counts(columns: int, multiple: int) -> list[int]:
    """For each number of beats a row, the fewest lanes that reach it."""
    needed = {ceil(columns / beats / multiple) * multiple for beats in range(1, columns + 1)}
    return sorted(needed)


def most_products(input_bits: int, dsps: int) -> int:
    """In a cycle, with weights from memory."""
    return max(dsps, 1) if input_bits > NARROW_BITS else MAX_FOLDED_PRODUCTS // input_bits


def not_loadable(vertex: Vertex) -> InputError:
    return InputError(
        f"{vertex.name}: its constants are built into the logic, as are those of all but plain "
        "Leaky and Synaptic layers. Leave out --loadable."
    )
