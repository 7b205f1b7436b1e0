"""From the float graph of any spiking network, and typical input, to its integer network.

The layers are rounded in turn, and each makes up for the errors of those before it.
"""

from tqdm import tqdm

from pyrospike.common.arrays import Floats
from pyrospike.common.errors import InputError
from pyrospike.graph.inputs import InputFormat
from pyrospike.graph.network import Network
from pyrospike.graph.spiking.layer import SpikingLayer
from pyrospike.model.spiking.graph import FloatGraph
from pyrospike.quantize.spiking.calibration import as_trained, fitted
from pyrospike.quantize.spiking.examples import Examples, FloatRun
from pyrospike.quantize.spiking.options import SpikingOptions


def _refuse_what_has_no_hardware(graph: FloatGraph) -> None:
    for layer in graph.layers:
        neurons = layer.neurons
        kinds = {
            "recurrence": neurons.feedback is not None,
            "branches": bool(graph.links or layer.source or layer.branches),
            "pools that overlap or are padded": not layer.pooling.tiles,
            "state_quant": neurons.levels is not None,
            "trained integers": bool(graph.grid) or layer.weight_step is not None,
            "neurons that snnTorch lacks": not neurons.in_snntorch,
        }
        if found := [kind for kind, has in kinds.items() if has]:
            raise InputError(f"{layer.name}: the core has no hardware for {found[0]}.")


def quantize_graph(
    graph: FloatGraph,
    form: InputFormat,
    alarm: int,
    typical: Floats,
    options: SpikingOptions,
    run: FloatRun | None = None,
) -> Network:
    """Calibrates on `typical` features. `run` is a faster way to the float layers' spikes."""
    _refuse_what_has_no_hardware(graph)
    widths = options.per_layer(tuple(layer.name for layer in graph.layers))
    examples, layers = Examples(graph, form, typical, run), list[SpikingLayer]()
    # A code is worth `step`, and a spike is worth 1.
    step = 1.0 if form.poisson else form.step
    largest = 1 if form.poisson else max(map(abs, form.range))
    try:
        for depth, layer in enumerate(tqdm(graph.layers, "rounding", unit="layer", disable=None)):
            takes_spikes = form.poisson or depth > 0
            rounded = as_trained(layer, widths[depth], graph.steps) if takes_spikes else None
            if not rounded:
                inputs = examples.floats[depth], examples.integers(layers)
                rounded = fitted(layer, *inputs, step, largest, widths[depth], graph.steps)
            layers.append(rounded)
            step, largest = 1.0, rounded.pool_gain(currents=False)
        return Network(form, graph.steps, tuple(layers), len(layers[-1].bias), alarm)
    except ValueError as error:
        raise InputError(f"the core cannot hold this network: {error}. Make it smaller.") from None
