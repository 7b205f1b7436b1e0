"""From the float graph of any spiking network, and typical input, to its integer network.

The layers are rounded in turn, and each makes up for the errors of those before it.
"""

from math import prod

import numpy as np
import torch
from msgspec import structs
from tqdm import tqdm

from pyrospike.common.arrays import Floats
from pyrospike.common.errors import InputError
from pyrospike.graph.inputs import POISSON_ENCODER, InputFormat
from pyrospike.graph.network import Network
from pyrospike.graph.spiking.general import MOST_SPIKES
from pyrospike.graph.spiking.join import JoinNode
from pyrospike.graph.spiking.pooling import PoolNode
from pyrospike.model.spiking.graph import INPUT, FloatGraph
from pyrospike.model.spiking.layer import FloatLayer
from pyrospike.model.spiking.links import FloatPool, Link
from pyrospike.quantize.spiking import calibration
from pyrospike.quantize.spiking.calibration import Sums, Worth
from pyrospike.quantize.spiking.examples import Examples, FloatRun, Windows
from pyrospike.quantize.spiking.growing import GrowingGraph
from pyrospike.quantize.spiking.lowering import Lowering, needs_one_unit, simplified
from pyrospike.quantize.spiking.neurons import integer_neuron
from pyrospike.quantize.spiking.options import SpikingOptions, Width
from pyrospike.quantize.spiking.rounding import Scales

_CHEAP_SPIKES = 15  # in a step; the next layer needs multipliers for more


def quantize_graph(
    graph: FloatGraph,
    form: InputFormat,
    alarm: int,
    typical: Floats,
    options: SpikingOptions,
    run: FloatRun | None = None,
) -> Network:
    """Calibrates on `typical` features. `run` is a faster way to the float layers' spikes."""
    names = tuple(layer.name for layer in graph.layers)
    widths = dict(zip(names, options.per_layer(names), strict=True))
    quantizer = _Quantizer(graph, form, Examples(graph, form, typical, run))
    try:
        for node in tqdm(graph.nodes, "rounding", unit="layer", disable=None):
            if isinstance(node, FloatLayer):
                quantizer.add_layer(node, widths[node.name])
            else:
                quantizer.add_link(node)
        layers = quantizer.graph.layers(POISSON_ENCODER if form.poisson else INPUT)
        outputs = quantizer.graph.edges[layers[-1].name].shape[2]
        return Network(form, graph.steps, layers, outputs, alarm)
    except ValueError as error:
        raise InputError(f"the core cannot hold this network: {error}. Make it smaller.") from None


def _spike_limit(seen: int) -> int:
    """For neurons that have none. What a membrane cannot fire, it fires in the next steps."""
    roomy = (1 << seen.bit_length() + 1) - 1
    return min(roomy, max(_CHEAP_SPIKES, roomy // 2), MOST_SPIKES)


class _Quantizer:
    def __init__(self, floats: FloatGraph, form: InputFormat, examples: Examples) -> None:
        self.graph, self._examples = GrowingGraph(form, floats.steps), examples
        self._names = {INPUT: INPUT}  # of the integer node that gives each float node's output
        codes = Worth(form.step, form.offset - floats.offset)
        self._worths = {INPUT: Worth() if form.poisson else codes}

    def add_link(self, link: Link) -> None:
        inputs = tuple(self._names[name] for name in link.inputs)
        worths = {self._worths[name] for name in link.inputs}
        if isinstance(link, FloatPool):
            (worth,), pooling = worths, link.pooling
            terms = prod(pooling.size) * pooling.channels if pooling.kind == "sum" else 1
            self._worths[link.name] = Worth(worth.step, worth.zero * terms)
            self._names[link.name] = self.graph.add(PoolNode(link.name, pooling, inputs=inputs))
            return
        if worths != {Worth()} or {self.graph.edges[name].steps for name in inputs} != {
            self._steps
        }:
            raise InputError(
                f"{link.name}: it joins spikes with an input that is static, or not whole numbers. "
                "Give the input weights of its own, and add the currents."
            )
        self._worths[link.name] = Worth()
        self._names[link.name] = self.graph.add(JoinNode(link.name, link.kind, inputs=inputs))

    @property
    def _steps(self) -> int:
        return self.graph.steps

    def add_layer(self, layer: FloatLayer, width: Width) -> None:
        if layer.neurons.most_spikes is None:
            limit = _spike_limit(self._examples.most_spikes[layer.name])
            layer = structs.replace(
                layer, neurons=structs.replace(layer.neurons, most_spikes=limit)
            )
        layer = simplified(layer)
        windows, count = self._examples.windows[layer.name], len(layer.synapses)
        sums = self._synapses(layer, windows[:count], width)
        feedback = self._feedback(layer, windows[-1], sums, width) if windows[count:] else None
        sources = [self._names[each.source] for each in layer.synapses]
        lowering = Lowering(layer, sources, sums, feedback, self._steps, width.bits)
        self._names[layer.name], self._worths[layer.name] = lowering.add_to(self.graph), Worth()

    def _synapses(self, layer: FloatLayer, windows: list[Windows], width: Width) -> list[Sums]:
        """The first that has weights chooses the scale. The others keep to its powers of two."""
        found: list[Sums] = []
        unit = _units(layer).repeat(layer.pool_channels if layer.pool_currents else 1)
        for each in windows:
            bias = np.zeros_like(layer.bias) if found else layer.bias
            source, lead = self._names[each.branch.source], _lead(found)
            edge, worth = self.graph.edges[source], self._worths[each.branch.source]
            # A layer keeps one set of weights at least, and only weights repeat a static input.
            may_pass = edge.steps == self._steps and (lead or each is not windows[-1])
            sums = calibration.as_passed_on(each.branch, bias, worth) if may_pass else None
            sums = sums or calibration.as_given(each.branch, bias, worth, width)
            if not sums and edge.kind == "spikes":
                sums = self._recognised(layer, width)
            if not sums:
                examples = each.floats, self._examples.integers(each, self.graph, source)
                largest = max(-edge.low, edge.high) * each.branch.copies
                scales = _scales(layer, largest, unit / lead.step if lead else None)
                sums = calibration.fitted(each.branch, bias, unit, examples, worth, width, scales)
            found.append(sums)
        return found

    def _recognised(self, layer: FloatLayer, width: Width) -> Sums | None:
        """Only if those integers then fire exactly as the layer does."""
        if layer.branches or needs_one_unit(layer) or not layer.neurons.is_plain:
            return None
        threshold = layer.neurons.threshold
        if not integer_neuron(layer, np.ones_like(threshold), self._steps, width.bits).exact:
            return None
        return calibration.as_recognised(layer.synapses[0], layer.bias, threshold, width)

    def _feedback(
        self, layer: FloatLayer, windows: Windows, sums: list[Sums], width: Width
    ) -> Sums:
        """Its integer spikes do not exist yet, so the float ones stand for them."""
        unit, lead = _units(layer), _lead(sums)
        assert lead and layer.neurons.most_spikes
        branch, no_bias = windows.branch, np.zeros_like(unit)
        if given := calibration.as_given(branch, no_bias, Worth(), width):
            return given
        scales = _scales(layer, layer.neurons.most_spikes, unit / lead.step[: len(unit)])
        examples = windows.floats, windows.floats
        return calibration.fitted(branch, no_bias, unit, examples, Worth(), width, scales)


def _lead(sums: list[Sums]) -> Sums | None:
    return next((each for each in sums if each.weights is not None), None)


def _units(layer: FloatLayer) -> Floats:
    """What each neuron's weights are measured in."""
    threshold = layer.neurons.threshold.astype(float)
    return np.full_like(threshold, threshold.max()) if needs_one_unit(layer) else threshold


def _scales(layer: FloatLayer, largest_input: int, beside: Floats | None) -> Scales:
    octaves_of = None if beside is None else torch.tensor(beside)
    return Scales(largest_input, needs_one_unit(layer), octaves_of=octaves_of)
