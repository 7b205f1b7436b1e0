"""Forks and joins cannot deadlock, nor can a loop of feedback."""

from dataclasses import replace

import numpy as np
import pytest
from amaranth.hdl import Const, Module
from amaranth.lib import wiring
from formal.prover import ALL_STATES, assert_proved, bounded
from formal.streams import STUCK
from formal.test_stages import handshakes
from graphs import Drawing
from networks import plan_with

from pyrospike.graph.inputs import InputFormat
from pyrospike.graph.network import INPUT
from pyrospike.hw.assembly import Assembly
from pyrospike.hw.edges import connect_stages
from pyrospike.hw.plan import buffers
from pyrospike.hw.spiking.design import Choice, Unrolled
from pyrospike.hw.spiking.general import FeedbackChoice


class Stages(Assembly):
    """Stages and their edges, without the shell."""

    def __init__(self, vertices, designs):
        self._vertices, stages = vertices, [designs[each.name].build() for each in vertices]
        super().__init__(
            {"i": stages[0].signature.members["i"], "o": stages[-1].signature.members["o"]}
        )
        self.parts.update({stage.name: stage for stage in stages})

    def elaborate(self, platform):
        m = Module()
        ports = [self.instantiate(m, name, name) for name in self.parts]
        result = connect_stages(m, self._vertices, ports, wiring.flipped(self.i), Const(0))
        wiring.connect(m, result, wiring.flipped(self.o))
        return m


def residual(rows, steps, buffered_rows=None):
    """The input goes round a convolution, which needs the next row before it gives one."""
    form = InputFormat((rows, 1, 1), 1, False, 1.0, steps=steps)
    draw = Drawing(np.random.default_rng(0), form, steps, exact=True)
    join = draw.join("add", draw.layer(INPUT, 1, (2, 1), (1, 1), ((0, 1), (0, 0))), INPUT)
    draw.layer(join, 2)
    plan = plan_with(draw.network(), [Choice(Unrolled()), None, Choice(Unrolled())])
    designs = dict(plan.designs)
    if buffered_rows:
        designs[join] = replace(designs[join], buffered_rows=buffered_rows)
    stages, beats = Stages(plan.network.vertices[:2], designs), rows * steps
    return handshakes(stages, beats, beats, plan.latency, 7, {})


def test_a_join_with_the_least_buffers_of_the_cycle_model_never_deadlocks(monkeypatch):
    monkeypatch.setattr(buffers, "SAMPLES_AHEAD", 0)
    assert_proved(residual(2, 2), ALL_STATES)


def test_a_join_with_too_small_a_buffer_does():
    assert residual(2, 4, buffered_rows=(0, 0)).check(bounded(60)).broken == STUCK


@pytest.mark.parametrize("outputs", [2, 1])
def test_feedback_never_waits_for_itself(outputs):
    steps = 2
    form = InputFormat((1, 1, 2), 1, False, 1.0, steps=steps)
    draw = Drawing(np.random.default_rng(0), form, steps, exact=True)
    name = draw.neurons(INPUT, ["all to all"])
    design = plan_with(draw.network(), [FeedbackChoice(1, outputs)]).designs[name]
    patience = int(design.row_times(np.array([steps]))[0])
    proof = handshakes(design.build(), steps, steps, patience, 15, {"queue": design.queue})
    assert_proved(proof, ALL_STATES)
