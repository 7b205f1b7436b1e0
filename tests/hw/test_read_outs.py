"""Every kind of read-out with its sender, against the integer model, among gaps and stalls."""

import numpy as np
import pytest
from amaranth.hdl import Module
from amaranth.lib import wiring
from amaranth.sim import Simulator
from networks import STORAGE

from pyrospike.graph.read_out import READ_OUT, ReadOutNode
from pyrospike.hw.bus.decision import Decision
from pyrospike.hw.bus.values import ValueSender
from pyrospike.hw.layout import Layout
from pyrospike.hw.spiking.populations import Populations
from pyrospike.hw.spiking.readout import ScoreReadout
from pyrospike.hw.spiking.score_table import ScoreTable, needs_table
from pyrospike.hw.stage import scores_payload
from pyrospike.sim.compare import decode_results, expected_headers

SPIKES, MEMBRANES = {"bits": 1}, {"bits": 5, "signed": True}
RUNS = (0,) * 5 + (1,) * 5 + (2,) * 2
SCATTERED = (1, -1, 0, 2, 2, 1, 0, -1, -1, -1, 2, 1)
CASES = {
    "one value": (1, 1, MEMBRANES, "last membrane", {}),
    "counts as values": (3, 3, SPIKES, "spikes", {}),
    "populations at once": (12, 12, SPIKES, "spikes", {"members": RUNS, "decides": True}),
    "populations across beats": (12, 4, SPIKES, "spikes", {"members": RUNS}),
    "scattered sums": (12, 3, MEMBRANES, "membrane sum", {"members": SCATTERED}),
    "sums of last membranes": (12, 2, MEMBRANES, "last membrane", {"members": SCATTERED}),
    "spikes of each step": (6, 2, SPIKES, "spikes", {"each_step": True}),
    "one value at each step": (1, 1, MEMBRANES, "last membrane", {"each_step": True}),
    "many sums": (36, 12, MEMBRANES, "membrane sum", {}),
    "many last membranes": (36, 18, MEMBRANES, "last membrane", {}),
}


def simulated(source, node, beats, count, *, pauses):
    """The result packets' words, and the cycle of each after that of the first sample's end."""
    tabled = needs_table(source, node)
    if tabled:
        stage = ScoreTable(source, node, STORAGE)
    else:
        stage = ScoreReadout(source, node.scoring, node.members, decides=node.decides)
    m, rng = Module(), np.random.default_rng(0)
    m.submodules.stage = stage
    m.submodules.sender = sender = ValueSender(stage.o.p.shape(), count)
    wiring.connect(m, stage.o, sender.scores)
    words, cycles = [], []

    async def bench(ctx):
        ctx.set(sender.receipts.valid, 1)
        waiting = list(beats)
        for cycle in range(6 * len(beats) * (count // source.beats + 2) + 20):
            ctx.set(stage.i.valid, bool(waiting) and rng.random() >= pauses)
            ctx.set(stage.i.p, [waiting[0]] if waiting else [beats[0]])
            ctx.set(sender.o.ready, rng.random() >= pauses)
            if ctx.get(stage.i.valid & stage.i.ready):
                waiting.pop(0)
            if ctx.get(sender.o.valid & sender.o.ready):
                words.append((ctx.get(sender.o.p.data), ctx.get(sender.o.p.last)))
                cycles.append(cycle - source.beats + 1)
            await ctx.tick()

    simulator = Simulator(m)
    simulator.add_clock(1e-8)
    simulator.add_testbench(bench)
    simulator.run()
    latency = ScoreTable.LATENCY if tabled else ScoreReadout.latency(source, node)
    assert pauses or cycles[count] == latency + ValueSender.latency(count)
    return np.reshape(words, (-1, count + 1, 2))


@pytest.mark.parametrize("pauses", [0, 0.4])
@pytest.mark.parametrize("case", CASES)
def test_the_packets_hold_the_integer_models_scores(case, pauses):
    channels, group, element, scoring, options = CASES[case]
    source = Layout(1, 1, channels, 3, group=group, **element)
    node = ReadOutNode(READ_OUT, scoring, **{"decides": False} | options)
    low, high = source.range
    values = np.random.default_rng(1).integers(low, high + 1, (4, 1, 1, 3, channels))
    values[1], values[2] = low, high
    scores, flags = node.read(values[:, 0, 0])

    packets = simulated(source, node, source.pack(values).tolist(), scores.shape[1], pauses=pauses)
    assert packets[:, 1:, 0].astype(np.int32).tolist() == scores.tolist()
    assert packets[:, 0, 0].tolist() == np.where(flags, flags << 8, 1 << 16).tolist()
    assert packets[:, -1, 1].all() and not packets[:, :-1, 1].any()


def test_a_label_from_256_up_has_its_high_bits_in_the_header():
    decision, packet = Decision(scores_payload(259, 2), 0), []

    async def bench(ctx):
        ctx.set(decision.scores.p.scores, [0] * 257 + [1, 0])
        ctx.set(decision.scores.valid, 1)
        ctx.set(decision.receipts.valid, 1)
        await ctx.tick().until(decision.o.valid)
        packet.append(ctx.get(decision.o.p.data))

    simulator = Simulator(decision)
    simulator.add_clock(1e-8)
    simulator.add_testbench(bench)
    simulator.run()
    found = decode_results(np.array([packet], np.uint32))
    assert found.labels.tolist() == [257] and expected_headers(found, 0).tolist() == packet


def test_the_integer_model_adds_up_each_outputs_own_neurons():
    spikes = np.array([[[1, 1, 0, 1], [0, 1, 1, 1]], [[0, 1, 0, 0], [0, 1, 0, 0]]], np.uint8)
    scores, flags = ReadOutNode(READ_OUT, "spikes", (1, -1, 0, 1)).read(spikes)
    assert scores.tolist() == [[1, 3], [0, 0]] and flags.tolist() == [0, 1]


def test_populations_that_never_meet_in_a_beat_share_an_adder():
    members = tuple((np.arange(500) // 50).tolist())
    adders = [Populations(Layout(1, 1, 500, group=each), members).adders for each in (10, 20, 500)]
    assert adders == [1, 2, 10]
