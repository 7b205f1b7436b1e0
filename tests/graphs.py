"""Seeded synthetic networks that branch, recur and have every kind of neuron."""

from unittest.mock import patch

import numpy as np
from msgspec import structs
from networks import check_plan, random_codes, random_plan

from pyrospike.graph.inputs import POISSON_ENCODER, InputFormat
from pyrospike.graph.network import INPUT, Network
from pyrospike.graph.spiking.general import Adaptation, NeuronsNode, currents_layer
from pyrospike.graph.spiking.join import JoinNode
from pyrospike.graph.spiking.layer import SpikingLayer
from pyrospike.graph.spiking.neuron import Neuron
from pyrospike.graph.spiking.pooling import PoolNode
from pyrospike.hw.plan import buffers
from pyrospike.model.spiking.layer import NO_PADDING, Pooling
from pyrospike.quantize.spiking.growing import GrowingGraph

QUICK_LUTS, QUICK_CYCLES = 3000, 800  # of a core that compiles and runs in a moment


class Drawing:
    """Adds nodes to a graph. Biases and thresholds are set from random input, so that neurons both
    fire and rest. If `exact`, it keeps to decays for which snnTorch must give the same."""

    def __init__(self, rng, form, steps, *, exact=False):
        self.rng, self.exact, self.graph = rng, exact, GrowingGraph(form, steps)
        self._x = random_codes(form, 6, rng) * form.step

    def pick(self, *options):
        return options[self.rng.integers(len(options))]

    def network(self):
        form = self.graph.form
        layers = self.graph.layers(POISSON_ENCODER if form.poisson else INPUT)
        classes = self.shape(layers[-1].name)[2]
        return Network(form, self.graph.steps, layers, classes, int(self.rng.integers(classes)))

    def shape(self, name):
        return self.graph.edges[name].shape

    def add(self, node, *inputs):
        name = f"{node.tag}{len(self.graph.edges)}"
        return self.graph.add(structs.replace(node, name=name, inputs=inputs))

    def _spread(self, values):
        values = values.reshape(-1, values.shape[-1]).astype(float)
        threshold = (1.2 * values.std(axis=0)).astype(np.int64) + self.rng.integers(1, 4)
        return threshold, threshold // 3 - values.mean(axis=0).astype(np.int64)

    def _centred(self, source, channels, kernel, stride, padding):
        """A layer of currents, and thresholds that suit it."""
        rows, columns, inputs = self.shape(source)
        half = 1 << self.pick(2, 3, 3, 5, 8) - 1
        weights = self.rng.integers(-half, half, (channels, *(kernel or (rows, columns)), inputs))
        bare = currents_layer("bare", weights, np.zeros(channels, np.int64), stride, padding)
        (x,) = self.graph.run(self._x, [source])
        sums = bare.convolution()(x, *bare.output_shape(self.shape(source))[:2])
        threshold, bias = self._spread(sums)
        return structs.replace(bare, bias=bias), threshold

    def currents(self, source, channels, kernel=None, stride=(1, 1), padding=NO_PADDING):
        return self.add(self._centred(source, channels, kernel, stride, padding)[0], source)

    def layer(self, source, channels, kernel=None, stride=(1, 1), padding=NO_PADDING, **options):
        sums, threshold = self._centred(source, channels, kernel, stride, padding)
        neuron = self._neuron(channels, ("subtract", "subtract", "zero", "none"))
        if self.pick(0, 0, 1):
            fine = [tuple(self.rng.integers(0, 8, channels).tolist()) for _ in range(2)]
            neuron = structs.replace(
                neuron, fraction=3, threshold_fraction=fine[0], bias_fraction=fine[1]
            )
        weights = sums.weights, sums.bias, threshold, neuron
        node = SpikingLayer("", *weights, stride=stride, padding=padding, **options)
        return self.add(node, source)

    def _neuron(self, channels, resets):
        halves = tuple(self.rng.choice([0, 8, 16, 32], channels).tolist())
        leak, shift = self.pick((1, 1), (1, 1), (1, 0), (1, 2), (0, 0), (halves, 5))
        synapse = None
        if not self.exact:
            each = tuple(self.rng.integers(0, 33, channels).tolist())
            leak, shift = self.pick(29, each, 32, 16), 5
            synapse = self.pick(None, 21, each[::-1])
        kind = self.pick(*resets), self.pick(">", ">="), self.pick(True, False)
        return Neuron(leak, shift, 0, *kind, synapse)

    def neurons(self, source, kinds=None, readout="spikes"):
        """`kinds` are the fields that it has; by default, any."""
        rng, channels, shift = self.rng, self.shape(source)[2], self.pick(0, 0, 2)
        threshold = self._spread(self.graph.run(self._x, [source])[0])[0] << shift
        kinds = kinds or [kind for kind, share in KINDS.items() if rng.random() < share]
        several = "several" in kinds and "adaptation" not in kinds
        resets = "subtract now", "subtract now", "zero", "none"
        neuron = self._neuron(channels, resets if several else (*resets, *["subtract"] * 3))

        def near(low, high):
            return (threshold * rng.uniform(low, high, channels)).astype(np.int64)

        ranges = {"drift": (-0.2, 0.4), "start": (-1, 2), "reset_to": (-1, 0.5), "floor": (-1, 0)}
        options = {name: near(*ends) for name, ends in ranges.items() if name in kinds}
        if "all to all" in kinds:
            half = 1 << self.pick(1, 2, 7)
            options["feedback"] = rng.integers(-half, half, (channels, channels))
            options["feedback_gain"] = near(0.3, 1) // half + rng.integers(0, 2, channels)
        elif "one to one" in kinds:
            options["feedback"] = near(-1, 1)
        if "adaptation" in kinds:
            decays = [0, neuron.no_decay] if self.exact else range(neuron.no_decay + 1)
            decay = rng.choice(decays, channels)
            reset = self.pick(True, True, False), self.pick(True, False)
            anew = reset[1] and bool(rng.spawn(1)[0].random() < 0.6)
            options["adaptation"] = Adaptation(decay, near(-0.1, 1), *reset, anew)
        if "levels" in kinds:
            options["levels"] = self._levels(int(threshold.max()))
            neuron = structs.replace(neuron, leak=neuron.no_decay) if self.exact else neuron
        if several:
            options["most_spikes"], threshold = self.pick(2, 3, 5, 7, 20), threshold // 3 + 1
        node = NeuronsNode("", threshold, neuron, shift, readout=readout, **options)
        return self.add(node, source)

    def _levels(self, threshold):
        count = self.pick(2, 5, 8, 16)
        spacing = 1 << (3 * threshold // count).bit_length()
        uneven = np.sort(self.rng.integers(-threshold, 2 * threshold + 2, count))
        return self.pick(np.arange(count) * spacing - threshold, uneven)

    def pool(self, source):
        *sizes, channels = self.shape(source)
        size = tuple(int(self.rng.integers(1, min(each, 3) + 1)) for each in sizes)
        padding = tuple(tuple(self.rng.integers(0, each, 2).tolist()) for each in size)
        stride = self.pick(1, 1, 2, 3), self.pick(1, 2, 2, 3)
        together = self.pick(1, 1, *(each for each in (2, 3) if channels % each == 0))
        kind = self.pick("max", "max", "sum")
        pooling = Pooling(kind, size, stride, self.pick(padding, NO_PADDING), together)
        return self.add(PoolNode("", pooling), source)

    def total(self, *sources):
        """Of currents, and of spikes that skip in without weights."""
        channels = self.shape(sources[0])[2]
        gains = self.rng.choice(self.pick([1], [1, 2, 4], range(-3, 12)), (len(sources), channels))
        return self.add(JoinNode("", "add", gains, self.rng.integers(-3, 4, channels)), *sources)

    def join(self, kind, *sources):
        return self.add(JoinNode("", kind), *sources)


# The share of the nodes of neurons that have each.
KINDS = {"all to all": 0.3, "one to one": 0.25, "adaptation": 0.2, "levels": 0.2, "several": 0.25}
KINDS |= dict.fromkeys(("drift", "start", "reset_to", "floor"), 0.15)


def _window(draw, source, *, keeps_shape):
    """A kernel, its stride and its padding."""
    sizes = draw.shape(source)[:2]
    if keeps_shape:
        kernel = draw.pick(1, 2, 3, 3), draw.pick(1, 2, 3)
        before = [int(draw.rng.integers(each)) for each in kernel]
        return kernel, (1, 1), tuple((at, k - 1 - at) for at, k in zip(before, kernel, strict=True))
    kernel = tuple(int(draw.rng.integers(1, min(each, 3) + 1)) for each in sizes)
    padding = draw.pick(NO_PADDING, NO_PADDING, ((1, 1), (1, 1)), ((2, 0), (0, 1)))
    return kernel, (draw.pick(1, 1, 2), draw.pick(1, 1, 2)), padding


def _any_layer(draw, source, channels, *window):
    if draw.pick(0, 1):
        return draw.layer(source, channels, *window)
    return draw.neurons(draw.currents(source, channels, *window))


def _projection(draw, source, like):
    """Currents of the shape of `like`."""
    have, (*want, channels) = draw.shape(source)[:2], draw.shape(like)
    stride = tuple(max(a // b, 1) for a, b in zip(have, want, strict=True))
    spare = [a - (b - 1) * each for a, b, each in zip(have, want, stride, strict=True)]
    kernel = tuple(max(left - each + 1, 1) for left, each in zip(spare, stride, strict=True))
    padding = tuple((0, max(1 - left, 0)) for left in spare)
    return draw.currents(source, channels, kernel, stride, padding)


def _block(draw, earlier):
    """More nodes after the last of the `earlier` ones, from any of which a skip may come."""
    last, steps = earlier[-1], draw.graph.steps
    kind = draw.pick("layer", "pool", "pooled currents", "currents", "currents", "spikes", "beside")
    channels = draw.pick(1, 2, 3, 4, 6)
    if kind == "pool":
        return draw.pool(last)
    if kind == "layer":
        return _any_layer(draw, last, channels, *_window(draw, last, keeps_shape=draw.pick(0, 1)))
    if kind == "pooled currents":
        currents = draw.currents(last, channels, *_window(draw, last, keeps_shape=True))
        return draw.neurons(draw.pool(currents))
    channels = channels if kind == "beside" else draw.shape(last)[2]
    stepped = [name for name in earlier if draw.graph.edges[name].steps == steps]
    if kind == "currents":
        inner = last
        if draw.pick(0, 1, 1):
            inner = _any_layer(draw, last, 2, *_window(draw, last, keeps_shape=draw.pick(0, 1)))
        sources = [draw.currents(inner, channels, *_window(draw, inner, keeps_shape=True))]
        for _ in range(draw.pick(1, 1, 1, 2)):
            skip = draw.pick(last, *earlier)
            passes = skip in stepped and draw.shape(skip) == draw.shape(sources[0])
            sources.append(skip if passes else _projection(draw, skip, sources[0]))
        return draw.neurons(draw.total(*draw.rng.permutation(sources).tolist()))
    main = _any_layer(draw, last, channels, *_window(draw, last, keeps_shape=True))
    agreeing = 2 if kind == "beside" else 3
    skips = [name for name in stepped if draw.shape(name)[:agreeing] == draw.shape(main)[:agreeing]]
    if not skips or draw.pick(0, 0, 1):
        skips = [_any_layer(draw, last, channels, *_window(draw, last, keeps_shape=True))]
    sources = [main, *(draw.pick(*skips) for _ in range(draw.pick(1, 1, 1, 2)))]
    earlier.append(main)
    joined = "concatenate" if kind == "beside" else "add"
    return draw.join(joined, *draw.rng.permutation(sources).tolist())


def random_graph(rng, given_form=None):
    """Draws from all that `networks.random_network` leaves out."""
    steps = int(rng.choice([1, 2, 3, 3, 5]))
    shape = rng.integers(1, 8, 2).tolist() if rng.random() < 0.75 else [1, 1]
    bits, timing = int(rng.choice([1, 1, 2, 4, 8])), rng.choice(["static", "steps", "poisson"])
    signed = bool(bits > 1 and timing != "poisson" and rng.random() < 0.3)
    given = {"static": {}, "steps": {"steps": steps}, "poisson": {"poisson": True}}[timing]
    form = InputFormat((*shape, int(rng.choice([1, 2, 3, 4]))), bits, signed, 1.0, **given)
    draw = Drawing(rng, given_form or form, steps, exact=bool(rng.random() < 0.5))
    earlier = [INPUT]
    for _ in range(draw.pick(1, 2, 2, 3)):
        earlier.append(_block(draw, earlier))
    last = earlier[-1]
    if draw.pick(0, 0, 1):
        last = draw.neurons(draw.currents(last, draw.pick(4, 6, 10, 12)), ["all to all"])
    is_narrow = draw.graph.edges[last].high < 16  # or membranes might not fit a score
    reads = draw.pick("spikes", "membrane sum", "last membrane") if is_narrow else "spikes"
    reads = "spikes" if draw.exact and draw.pick(0, 1, 1) else reads
    if draw.pick(0, 1):
        draw.layer(last, draw.pick(2, 3, 5), readout=reads)
    else:
        draw.neurons(draw.currents(last, draw.pick(2, 3, 4)), readout=reads)
    return draw.network()


def check_random_graph(seed, folder):
    """As `check_random_design`. Odd seeds get only the buffers that rule a deadlock out."""
    rng = np.random.default_rng(seed)
    network = random_graph(rng)
    with patch.object(buffers, "SAMPLES_AHEAD", 0 if seed % 2 else buffers.SAMPLES_AHEAD):
        plans = [random_plan(network, rng) for _ in range(8)]
    # The first that is quick, or else the nearest to it.
    plan = min(plans, key=lambda x: max(x.resources.lut / QUICK_LUTS, x.latency / QUICK_CYCLES, 1))
    return check_plan(plan, rng, seed, folder)
