# amaranth: UnusedElaboratable=no
"""A block refuses bad parameters when it is constructed, with the rule and the value."""

from dataclasses import replace

import numpy as np
import pytest
from amaranth.hdl import Const, Module

from pyrospike.boards.device import SERIES_7
from pyrospike.graph.spiking.layer import Neuron
from pyrospike.hw.blocks.delay import Delay
from pyrospike.hw.blocks.loops import Loop
from pyrospike.hw.blocks.parameters import Parameters, ParameterTable
from pyrospike.hw.blocks.queue import Queue
from pyrospike.hw.blocks.reduce import Reduce
from pyrospike.hw.blocks.storage import Storage
from pyrospike.hw.bus.control import Control
from pyrospike.hw.bus.decision import Decision
from pyrospike.hw.bus.framer import Framer
from pyrospike.hw.bus.loader import ImageFormat, Loader
from pyrospike.hw.bus.width import InputBus
from pyrospike.hw.cells.counters import Counters
from pyrospike.hw.layout import Layout
from pyrospike.hw.spiking.encoder import Repeat, TrainDesign, TrainTable, Unroll
from pyrospike.hw.spiking.folded import FoldedDesign, FoldedSums
from pyrospike.hw.spiking.kernel import KernelDesign
from pyrospike.hw.spiking.neurons import NeuronBank, NeuronDesign
from pyrospike.hw.spiking.pad import PadRows
from pyrospike.hw.spiking.poisson import PoissonEncoder
from pyrospike.hw.spiking.pool import PoolDesign, Pooler
from pyrospike.hw.spiking.readout import ScoreReadout
from pyrospike.hw.spiking.rows import RowBuffer, Scan
from pyrospike.hw.spiking.window import SlidingWindow
from pyrospike.hw.stage import scores_payload

STORAGE, MAP = Storage(SERIES_7), Layout(3, 6, 4, lanes=3)
SCAN = Scan(MAP, rows=3, columns=6, stride=1, span=1, group=4)
WEIGHTS, FOUR = np.ones((4, 8), np.int64), np.ones(4, np.int64)
NEURONS = NeuronDesign(Neuron(), 9 * FOUR, FOUR, 20 * FOUR, steps=5)


def rows(**changes):
    return RowBuffer(replace(SCAN, **changes), STORAGE)


def folded(layout, **changes):
    scan = replace(SCAN, **changes)
    return FoldedSums(FoldedDesign(WEIGHTS, 2, (-FOUR, FOUR), scan, 1, 1, STORAGE), layout)


REFUSED = {
    "lanes must be at least 1, not 0": lambda: Layout(1, 1, 1, lanes=0),
    "count must be at least 1, not 0": lambda: Loop(Module(), "row", 0, Const(1)),
    "depth must be at least 1, not 0": lambda: Delay(8, 0, STORAGE),
    "backlog must be at least 0, not -1": lambda: Queue(8, 2, -1, STORAGE),
    "period must be at least 1, not 0": lambda: Reduce(MAP, 0, 2, max, STORAGE),
    "entries must be at least 1, not 0": lambda: Parameters(
        ParameterTable(WEIGHTS[:0], 2), STORAGE, loadable=False
    ),
    "inverted must be at most 5, not 6": lambda: Counters(((6,),)),
    "dsps must be at least 0, not -1": lambda: KernelDesign(WEIGHTS, 8, False, -1, SERIES_7),
    "repeats must divide the 4 channels, and 3 does not": lambda: folded(MAP, repeats=3),
    "group must be 4, not 1": lambda: folded(MAP),
    "steps must be 5, not 1": lambda: NeuronBank(NEURONS, MAP),
    "group must divide the 4 channels, and 3 does not": lambda: rows(group=3),
    "live_rows must be at most 3, not 4": lambda: rows(row_taps=2),
    "column_taps must be at most 1, not 2": lambda: rows(span=2, column_taps=2),
    "height must be at most 3, not 4": lambda: SlidingWindow(SCAN, 4, 1, STORAGE),
    "above must be at least 0, not -1": lambda: PadRows(MAP, -1, 0),
    "gathered must divide the 2 beats of columns, and 4 does not": lambda: Pooler(
        PoolDesign(MAP, (1, 4), "or", STORAGE)
    ),
    "kind must be 'or' or 'max' or 'sum', not 'mean'": lambda: Pooler(
        PoolDesign(MAP, (1, 3), "mean", STORAGE)
    ),
    "group must be 4, not 2": lambda: TrainTable(
        TrainDesign(NEURONS), replace(MAP, group=2), SERIES_7
    ),
    "lanes must divide the 4 lanes of the result, and 3 does not": lambda: Unroll(
        MAP, replace(MAP, lanes=4)
    ),
    "steps must be at least 1, not 0": lambda: Repeat(8, 0),
    "seed must be at least 1, not 0": lambda: PoissonEncoder(MAP, 4, 0),
    "rows must be 1, not 3": lambda: ScoreReadout(MAP, "spikes"),
    "width must be at most 32, not 48": lambda: Framer(InputBus(replace(MAP, bits=16)), SERIES_7),
    "alarm must be at most 1, not 2": lambda: Decision(scores_payload(2, 4), 2),
    "classes must be at least 2, not 1": lambda: Decision(scores_payload(1, 4), 0),
    "input_words must be at least 1, not 0": lambda: Control(0, 0, streaming=False),
    "tables must be at least 1, not 0": lambda: Loader(ImageFormat(0, 3), 0, 0),
}


@pytest.mark.parametrize("message", REFUSED)
def test_bad_parameters_are_refused(message):
    with pytest.raises(ValueError, match=f"^{message}$"):
        REFUSED[message]()
