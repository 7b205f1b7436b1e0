"""From a float layer, and its weights as integers, to the nodes that the core builds.

Most layers are one `SpikingLayer`. The others are taken apart: each set of weights gives its sums,
a join brings them to one unit and adds them, and neurons and pools are nodes of their own.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from math import ceil, log2

import numpy as np
from msgspec import structs

from pyrospike.common.arrays import Floats, Ints
from pyrospike.graph.inputs import WORD_BITS
from pyrospike.graph.spiking.general import MAX_SHIFT, Adaptation, NeuronsNode, currents_layer
from pyrospike.graph.spiking.join import JoinNode
from pyrospike.graph.spiking.layer import SpikingLayer
from pyrospike.graph.spiking.neuron import MAX_FRACTION, Neuron
from pyrospike.graph.spiking.pooling import PoolNode
from pyrospike.model.spiking.layer import GEOMETRY, FloatLayer
from pyrospike.quantize.spiking.calibration import Sums
from pyrospike.quantize.spiking.growing import GrowingGraph
from pyrospike.quantize.spiking.neurons import integer_neuron, whole_decays

_GAIN_ERROR = 2**-9  # relative, of the factor between two scales
_CONSTANT_ERROR = 2**-14  # in thresholds, of a constant that the quantizer cannot make up for
_LEAST_FRACTION = 4  # to which bits are given up, so that scores fit a word
_LEVEL_BITS = 4  # below the spacing of even levels, to tell which is nearest


def simplified(layer: FloatLayer) -> FloatLayer:
    """The same spikes from plainer neurons, where real arithmetic allows it."""
    neurons, bias = layer.neurons, layer.bias
    if neurons.drift is not None and neurons.alpha is None and not layer.pool_currents:
        bias = bias + neurons.drift
        neurons = structs.replace(neurons, drift=None)
    never_leaks = (neurons.beta == 1).all() and layer.readout == "spikes"
    if neurons.reset == "subtract now" and neurons.most_spikes == 1 and never_leaks:
        later = structs.replace(neurons, reset="subtract", reset_delay=True)
        neurons = later if later.is_plain else neurons
    return structs.replace(layer, neurons=neurons, bias=bias)


def needs_one_unit(layer: FloatLayer) -> bool:
    """Whether its channels are compared with each other, or with the same levels."""
    pools_channels = layer.pool_currents and layer.pool_channels > 1
    return layer.readout != "spikes" or pools_channels or layer.neurons.levels is not None


def _whole(values: Floats) -> Ints:
    return np.rint(values).astype(np.int64)


def _is_near_whole(values: Floats, allowed: Floats) -> bool:
    return bool((np.abs(values - np.rint(values)) <= allowed).all())


@dataclass(frozen=True)
class Lowering:
    """`sums` has one for each synapse of the `layer`, whose integer nodes are the `sources`."""

    layer: FloatLayer
    sources: Sequence[str]
    sums: Sequence[Sums]
    feedback: Sums | None
    steps: int
    bits: int

    def add_to(self, graph: GrowingGraph) -> str:
        """Returns the name of the node that gives the layer's output."""
        layer, pooling = self.layer, self.layer.pooling
        if self._is_one_layer:
            name, is_pooled = graph.add(self._spiking_layer()), pooling.tiles
        else:
            name, is_pooled = self._add_parts(graph), layer.pool_currents or pooling.does_nothing
        return name if is_pooled else graph.add(self._pool(name))

    def _pool(self, source: str) -> PoolNode:
        return PoolNode(f"{self.layer.name}pool", self.layer.pooling, inputs=(source,))

    @property
    def _is_one_layer(self) -> bool:
        layer, own = self.layer, self.sums[0]
        if layer.branches or not layer.neurons.is_plain:
            return False
        if layer.pool_currents and not layer.pooling.tiles:
            return False
        if not own.is_given:
            return True
        sums_currents = layer.pool_currents and layer.pool_kind == "sum"
        has_whole_threshold = (layer.neurons.threshold >= own.step).all()
        return layer.readout == "spikes" and not sums_currents and bool(has_whole_threshold)

    def _spiking_layer(self) -> SpikingLayer:
        layer, (own,) = self.layer, self.sums
        assert own.weights is not None
        threshold, bias = layer.neurons.threshold / own.step, own.bias / own.step
        whole_threshold, whole_bias = _whole(threshold).clip(min=1), _whole(bias)
        neuron = integer_neuron(layer, whole_threshold, self.steps, self.bits)
        if own.is_given:
            fraction = min(self._fraction(own.step, neuron.fraction), MAX_FRACTION)
            (whole_threshold, threshold_fraction), (whole_bias, bias_fraction) = (
                np.divmod(_whole(each * (1 << fraction)), 1 << fraction)
                for each in (threshold, bias)
            )
            neuron = structs.replace(
                neuron,
                fraction=fraction,
                threshold_fraction=_unless_zero(threshold_fraction),
                bias_fraction=_unless_zero(bias_fraction),
            )
        geometry = {name: getattr(layer, name) for name in GEOMETRY}
        if not layer.pooling.tiles:
            geometry["pool"] = 1, 1
        return SpikingLayer(
            weights=own.weights,
            bias=whole_bias,
            threshold=whole_threshold,
            neuron=neuron,
            inputs=tuple(self.sources),
            **geometry,
        )

    @property
    def _sharing(self) -> int:
        """The channels of currents that one neuron takes."""
        return self.layer.pool_channels if self.layer.pool_currents else 1

    @cached_property
    def _coarse_unit(self) -> Floats:
        """By channel of currents: the worth of a membrane's unit, before any fraction bits."""
        step = next(each.step for each in self.sums if each.weights is not None)
        if not needs_one_unit(self.layer):
            return step
        unit = float(step.min())
        if spacing := self._even_spacing:
            unit = spacing * 2.0 ** min(ceil(log2(unit / spacing)), -_LEVEL_BITS)
        return np.full_like(step, unit)

    @cached_property
    def _even_spacing(self) -> float | None:
        if (levels := self.layer.neurons.levels) is None:
            return None
        even = np.linspace(float(levels[0]), float(levels[-1]), len(levels))
        spacing = float(even[1] - even[0])
        return spacing if np.abs(levels - even).max() < spacing / 50 else None

    def _constants(self) -> list[Floats]:
        """In the membrane's units, with one value a neuron."""
        neurons = self.layer.neurons
        found = [neurons.threshold, *neurons.voltages.values()]
        if neurons.adaptation:
            found.append(neurons.adaptation.rise)
        if neurons.feedback is not None and not self.feedback:
            found.append(neurons.feedback)
        return found

    def _fraction(self, unit: Floats, least: int) -> int:
        """The fewest bits below `unit` in which every step and constant is whole, or nearly."""
        neurons, each_neuron = self.layer.neurons, slice(None, None, self._sharing)
        allowed = _CONSTANT_ERROR * neurons.threshold / unit[each_neuron]
        steps = [each.step / unit for each in self.sums]
        constants = [(each / unit[each_neuron], allowed) for each in self._constants()]
        constants += [(each.bias / unit, allowed.repeat(self._sharing)) for each in self.sums]
        if self.feedback:
            steps.append(self.feedback.step / unit[each_neuron])
        if neurons.levels is not None and not self._even_spacing:
            constants.append((neurons.levels / unit[0], allowed.min()))
        # A channel whose step is next to nothing has no say.
        constants += [
            (each, _GAIN_ERROR * abs(each).clip(min=np.median(abs(each)))) for each in steps
        ]

        def is_enough(bits: int) -> bool:
            return all(_is_near_whole(each * 2**bits, slack * 2**bits) for each, slack in constants)

        return next(filter(is_enough, range(least, MAX_SHIFT)), MAX_SHIFT)

    def _add_parts(self, graph: GrowingGraph) -> str:
        layer, coarse = self.layer, self._coarse_unit
        threshold = layer.neurons.threshold / coarse[:: self._sharing]
        neuron = integer_neuron(layer, threshold, self.steps, self.bits)
        fraction = self._fraction(coarse, neuron.fraction)
        if layer.readout != "spikes":
            trial = graph.copy()
            largest = trial.edges[self._add_in_unit(trial, neuron, coarse / 2**fraction)].high
            terms = self.steps if layer.readout == "membrane sum" else 1
            excess = max(largest.bit_length() + terms.bit_length() + 1 - WORD_BITS, 0)
            fraction = max(fraction - excess, min(fraction, _LEAST_FRACTION))
        return self._add_in_unit(graph, neuron, coarse / 2**fraction)

    def _add_in_unit(self, graph: GrowingGraph, neuron: Neuron, unit: Floats) -> str:
        layer = self.layer
        name, shift = self._add_currents(graph, unit)
        if layer.pool_currents and not layer.pooling.does_nothing:
            name = graph.add(self._pool(name))
        neuron = structs.replace(neuron, fraction=0)
        return graph.add(self._neurons(name, neuron, shift, unit[:: self._sharing]))

    def _add_currents(self, graph: GrowingGraph, unit: Floats) -> tuple[str, int]:
        """The node whose values, shifted left, are the currents in `unit`; and that shift."""
        gains = _whole(np.array([each.step / unit for each in self.sums]))
        bias = _whole(sum(each.bias for each in self.sums) / unit)
        common = int(np.bitwise_or.reduce([*gains.flat, *bias, 1 << MAX_SHIFT]))
        shift = (common & -common).bit_length() - 1
        gains, bias = gains >> shift, bias >> shift
        needs_join = len(gains) > 1 or (gains != 1).any()
        names = []
        for at, (branch, sums) in enumerate(zip(self.layer.synapses, self.sums, strict=True)):
            name = self.sources[at]
            if sums.weights is not None:
                label = f"{self.layer.name}{f'branch{at}' if at else 'weights'}"
                own_bias = np.zeros_like(bias) if needs_join else bias
                node = currents_layer(label, sums.weights, own_bias, branch.stride, branch.padding)
                name = graph.add(structs.replace(node, inputs=(name,)))
            names.append(name)
        if needs_join:
            name = graph.add(
                JoinNode(f"{self.layer.name}sum", "add", gains, bias, inputs=(*names,))
            )
        return name, shift

    def _neurons(self, source: str, neuron: Neuron, shift: int, unit: Floats) -> NeuronsNode:
        given, adaptation = self.layer.neurons, None
        assert given.most_spikes
        arrays = {name: _whole(values / unit) for name, values in given.voltages.items()}
        threshold = _whole(given.threshold / unit).clip(min=1)
        if self.feedback and self.feedback.weights is not None:
            arrays["feedback"] = self.feedback.weights[:, 0, 0]
            arrays["feedback_gain"] = _whole(self.feedback.step / unit)
        elif given.feedback is not None:
            arrays["feedback"] = _whole(given.feedback / unit)
        if given.levels is not None:
            arrays["levels"] = self._levels(given.levels, float(unit[0]))
            threshold = self._between_levels(threshold, arrays["levels"])
        if given.adaptation:
            decay = whole_decays(given.adaptation.decay, neuron.leak_shift)
            rise = _whole(given.adaptation.rise / unit)
            adaptation = Adaptation(decay, rise, *structs.astuple(given.adaptation)[2:])
        return NeuronsNode(
            self.layer.name,
            threshold,
            neuron,
            shift,
            adaptation=adaptation,
            most_spikes=given.most_spikes,
            readout=self.layer.readout,
            inputs=(source,),
            **arrays,
        )

    def _levels(self, levels: Floats, unit: float) -> Ints:
        """Even ones stay even, and no two fall together."""
        count = np.arange(len(levels))
        if spacing := self._even_spacing:
            return round(float(levels[0]) / unit) + count * round(spacing / unit)
        apart: Ints = np.maximum.accumulate(_whole(levels / unit) - count) + count
        return apart

    def _between_levels(self, threshold: Ints, levels: Ints) -> Ints:
        """A level may lie right at the threshold, and must fire only if it did in floats."""
        given = self.layer.neurons
        assert given.levels is not None
        is_strict = given.fire == ">"
        first = np.searchsorted(given.levels, given.threshold, "right" if is_strict else "left")
        ends = np.concatenate([[1], levels, [max(levels[-1], threshold.max()) + 1]])
        silent, firing = ends[first], ends[first + 1]
        between = (silent, firing - 1) if is_strict else (silent + 1, firing)
        return threshold.clip(*between).clip(min=1)


def _unless_zero(values: Ints) -> tuple[int, ...]:
    return tuple(values.tolist()) if values.any() else ()
