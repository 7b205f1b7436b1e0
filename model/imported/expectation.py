"""Checking an import against outputs that its source gave, and finding the options that match."""

import shlex
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import torch
from msgspec import structs
from torch import Tensor

from pyrospike.common.arrays import Floats
from pyrospike.common.errors import InputError
from pyrospike.data.npz import read_array
from pyrospike.model.imported.dataset import fits, read_x, with_steps
from pyrospike.model.imported.lowering.assembly import Assembled
from pyrospike.model.imported.nir_graph import NirModule, NirNetwork
from pyrospike.model.imported.nir_neurons import FIRING, array, implied_step, time_constant
from pyrospike.model.imported.options import READING, ImportOptions
from pyrospike.model.imported.proof import values_of
from pyrospike.model.spiking.engine import batches, from_positions, run_graph

_CLOSE = 2e-4  # of the largest value that is not a count
_USUAL_STEPS = 1e-3, 1e-4, 1e-6, 1e-2, 1.0
_FIRST_LOOK = 2  # samples that a reading must match before it is tried on all
_LEAST_EQUAL = 0.9  # of the samples; ties at a threshold may change the others
_CHECK = "Check the weights, and that the source started each sample at rest."
_CURE = (
    "With numpy.savez, save the source's input as `x`, and its result as `outputs`: [sample, step, "
    "output], or its sum or last step as [sample, output]."
)

# What a source may have made of its values [sample, step, output].
_Forms = tuple[Callable[[Floats], Floats], ...]
_STEPS: _Forms = (lambda steps: steps,)
_TOTALS: _Forms = lambda steps: steps.sum(1), lambda steps: steps.mean(1)
_LAST: _Forms = (lambda steps: steps[:, -1],)
_ANY_FORM = _STEPS + _TOTALS + _LAST


@dataclass(frozen=True)
class Expectation:
    path: Path
    x: Floats
    outputs: Floats

    @classmethod
    def read(cls, path: Path) -> "Expectation":
        outputs = read_array(path, "outputs", _CURE)
        if outputs.dtype.kind not in "biuf" or not np.isfinite(outputs).all():
            raise InputError(f"{path}: `outputs` are not all finite numbers. {_CURE}")
        if not outputs.any():
            raise InputError(
                f"{path}: `outputs` are all 0, which proves nothing. Give typical input."
            )
        return cls(path, read_x(path), outputs.astype(float))

    def judge(
        self, imported: Assembled, graph: NirNetwork | None, options: ImportOptions
    ) -> tuple[str, str]:
        """The verdict and any doubt. Refuses an import that is wrong, or not the best reading."""
        equal, total = self._equal_samples(imported), len(self.x)
        found = f"{equal} of {total} samples give the outputs in {self.path}"
        if equal == total:
            self._check_readout(imported)
            return f"proved: {found}", ""
        options = structs.replace(options, steps=imported.spec.steps)
        best, cure = self.best_readings(graph, options) if graph else (0, _CHECK)
        if best > equal or equal < _LEAST_EQUAL * total:
            raise InputError(f"the import differs from its source: only {found}. {cure}")
        return f"not proved: {found}", f"only {found}; ties at a threshold may explain the others."

    def _check_readout(self, imported: Assembled) -> None:
        """Outputs of the last step prove no sum, nor the other way round."""
        if imported.outputs.each_step:
            return
        is_last = imported.spec.graph.layers[-1].readout == "last membrane"
        own = _STEPS + (_LAST if is_last else _TOTALS)
        if self._equal_samples(imported, own) < len(self.x):
            ours, theirs = ("last step", "sum") if is_last else ("sum", "last step")
            raise InputError(
                f"{self.path}: `outputs` are the network's {theirs}, but the model gives its "
                f"{ours}. Choose another --readout, or save the outputs of every step."
            )

    def _equal_samples(self, imported: Assembled, forms: _Forms = _ANY_FORM) -> int:
        """How many the imported model gets right, from its input to its result."""
        spec, graph = imported.spec, imported.spec.graph
        x = spec.by_position(with_steps(self.x, spec.input_shape, spec.input_steps, self.path))
        if spec.timing == "poisson":
            raise InputError("--expect cannot follow random spikes. Give them as a sequence.")
        lasts = [
            list(run_graph(graph, from_positions(graph.first_input(x[at]))))[-1]
            for at in batches(graph, len(x))
        ]
        output, membranes = (
            torch.cat([getattr(each, name) for each in lasts], 1)
            for name in ("output", "membranes")
        )
        traces = [output, membranes, torch.tensor(values_of(imported, output)[0])]
        gain = torch.tensor(imported.outputs.gain)
        traces += [] if imported.outputs.members else [output.flatten(2) * gain]
        if (equal := self._most_equal(traces, forms)) is None:
            raise InputError(
                f"{self.path}: `outputs` is {list(self.outputs.shape)}, and the network gives "
                f"{output[0, 0].numel()} for {len(x)} samples and {spec.steps} steps. {_CURE}"
            )
        return equal

    def best_readings(self, graph: NirNetwork, options: ImportOptions) -> tuple[int, str]:
        """The most samples that a reading of the graph gets right, and advice that names it."""
        shape, total = options.input_shape or (), len(self.x)
        steps = options.steps or (1 if fits(self.x.shape[1:], shape) else self.x.shape[1])
        x = torch.tensor(with_steps(self.x, shape, steps, self.path)).transpose(0, 1)
        plain = structs.replace(options, **dict.fromkeys(READING), readout="last membrane")
        found: dict[str, tuple[int, str]] = {}  # each library's best
        for reading in _readings(graph, options):
            exporter, chosen = reading["exporter"], structs.replace(plain, **reading)
            so_far = found.get(exporter, (0, ""))[0]
            is_settled = exporter == "nir" and any(equal == total for equal, _ in found.values())
            if so_far < total and not is_settled and self._tried(graph, chosen, x[:, :_FIRST_LOOK]):
                equal = self._tried(graph, chosen, x)
                if equal > so_far:
                    found[exporter] = equal, _flags(reading)
        best = max((equal for equal, _ in found.values()), default=0)
        if best < _LEAST_EQUAL * total:
            return 0, f"No options give those outputs. {_CHECK}"
        choices = [flags for equal, flags in found.values() if equal == best]
        return best, f"These options, in place of yours, match {best}: {', or '.join(choices)}"

    @torch.no_grad()
    def _tried(self, graph: NirNetwork, options: ImportOptions, x: Tensor) -> int:
        try:
            module = NirModule(graph, options)
            results = [module(frame) for frame in x]
        except (InputError, RuntimeError):  # the import itself says what is wrong
            return 0
        return self._most_equal([torch.stack(each) for each in zip(*results, strict=True)]) or 0

    def _most_equal(self, traces: Sequence[Tensor], forms: _Forms = _ANY_FORM) -> int | None:
        """Each is [step, sample, ...] for the first samples. None if no form fits the outputs."""
        counts, total, outputs = [], len(self.x), self.outputs
        is_whole = (outputs == np.rint(outputs)).all()
        allowed = min(_CLOSE * np.abs(outputs).max(), 0.5 if is_whole else np.inf)
        # PyTorch's loops tend to stack the steps first.
        layouts = [outputs, *([outputs.swapaxes(0, 1)] if outputs.ndim > 2 else [])]
        for trace, theirs in product(traces, layouts):
            steps = trace.flatten(2).transpose(0, 1).double().numpy()
            for ours in (form(steps) for form in forms):
                if theirs.shape[:1] == (total,) and fits(theirs.shape[1:], ours.shape[1:]):
                    errors = np.abs(theirs[: len(ours)].reshape(ours.shape) - ours)
                    counts.append(int((errors.reshape(len(ours), -1).max(1) <= allowed).sum()))
        return max(counts, default=None)


def _readings(graph: NirNetwork, options: ImportOptions) -> Iterator[dict[str, Any]]:
    """Each library's defaults, and then what its users change."""
    nodes = list(graph.nodes.values())
    firing = [node for node in nodes if isinstance(node, FIRING)]
    implied = [*filter(None, (*map(implied_step, nodes), options.dt))]
    is_timed = any(time_constant(node) is not None for node in nodes)
    tried = [*implied, *_USUAL_STEPS] if is_timed else implied
    steps: Sequence[Any] = [*dict.fromkeys(tried)] or [None]
    thresholds = [float(array(node.v_threshold).max()) for node in firing[:1]]
    floors = [None, -1.0, 0.0, *(-each for each in thresholds)]
    resets = ["subtract", "zero"]
    open_ended = [(*[each] * (len(firing) - 1), "none") for each in resets]
    varied: dict[str, dict[str, Sequence[Any]]] = {
        "snntorch": {
            "reset": resets + open_ended,
            "reset_delay": [None, False],
            "dt": implied[:1] or [None],
        },
        "sinabs": {
            "floor": [*dict.fromkeys(floors)],
            "most_spikes": [None, 1],
            "reset": [None, "zero"],
            "integrate": [None, "step"] if is_timed else [None],
        },
        "norse": {"reset": [None, "subtract now"], "dt": steps},
        "spikingjelly": {"dt": steps},
        "nir": {"reset": [*resets, "subtract now"], "fire": [None, ">="], "dt": steps},
    }
    if not is_timed:
        del varied["snntorch"]
    for exporter, choices in varied.items():
        for values in product(*choices.values()):
            chosen = zip(choices, values, strict=True)
            yield {"exporter": exporter} | {name: each for name, each in chosen if each is not None}


def _flags(reading: dict[str, Any]) -> str:
    words = []
    for name, value in reading.items():
        text = ",".join(value) if isinstance(value, tuple) else str(value)
        flag = name.replace("_", "-")
        words.append(f"--no-{flag}" if value is False else f"--{flag} {shlex.quote(text)}")
    return " ".join(words)
