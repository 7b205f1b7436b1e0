"""Seeded synthetic networks whose rows are time."""

import numpy as np
from graphs import random_graph
from networks import lively_network

from pyrospike.graph.inputs import InputFormat


def small_stream_network():
    """The CSNN's structure, with a hop of two rows."""
    shapes = [
        (4, (3, 3), 4, {"pool": (2, 2)}),
        (4, (2, 2), 3, {"pool": (1, 2)}),
        (6, None, 3, {"tied": True}),
        (2, None, 6, {}),
    ]
    return lively_network(
        np.random.default_rng(0), InputFormat((13, 14, 1), 8, False, 1.0), 5, shapes
    )


def random_stream_graph(rng):
    """With branches, recurrence and every kind of neuron."""
    return random_graph(rng, InputFormat((int(rng.integers(12, 40)), 4, 1), 4, False, 1.0))


def random_stream_network(rng):
    """Some layers pad or pool too much to be shared, and some strides skip rows."""

    def pick(*options):
        return options[rng.integers(len(options))]

    rows, columns = pick(5, 12, 23, 40, 70), pick(1, 4, 7)
    form = InputFormat(
        (rows, columns, pick(1, 2)), pick(2, 8), False, 1.0, poisson=rng.random() < 0.1
    )
    shapes = []
    for _ in range(pick(0, 1, 2, 2, 3)):
        padding = pick(*[(0, 0)] * 5, (1, 1), (0, 2)), pick((0, 0), (1, 1))
        rows, columns = rows + sum(padding[0]), columns + sum(padding[1])
        kernel = min(pick(1, 2, 3, 5), rows), min(pick(1, 3), columns)
        stride = pick(1, 1, 1, 2, 3)
        rows, columns = (rows - kernel[0]) // stride + 1, columns - kernel[1] + 1
        pool = min(pick(1, 1, 2, 2, 3, 99), rows), min(pick(1, 2), columns)
        rows, columns = rows // pool[0], columns // pool[1]
        options = {"padding": padding, "stride": (stride, 1), "pool": pool}
        shapes.append((pick(2, 3, 4), kernel, 3, options | {"pool_currents": pick(False, True)}))
    shapes.append((pick(2, 4), None, 3, {"tied": pick(False, True)}))
    shapes += pick([], [(2, None, 4, {})])
    return lively_network(rng, form, pick(1, 3, 4), shapes)
