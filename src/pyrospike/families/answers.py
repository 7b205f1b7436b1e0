"""An engine's results in the float model's terms, and how good they are."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyrospike.common.arrays import Floats, Ints
from pyrospike.graph.decision import Results
from pyrospike.graph.network import Network
from pyrospike.model.metrics import Errors, Metrics, errors, measure
from pyrospike.model.trained import FloatModel
from pyrospike.quantize.units import output_scale


@dataclass(frozen=True)
class Answers:
    """Arrays have a step's axis after the sample's only if the model answers at each step."""

    model: FloatModel
    scores: NDArray[Any]  # [sample, output], in the engine's units
    values: Floats  # the same in the float model's
    labels: Ints  # [sample]; they mean nothing in a regression

    @classmethod
    def of(cls, model: FloatModel, network: Network | None, results: Results) -> "Answers":
        """`network` is None for the float engine."""
        values = output_scale(model, network).values(results.scores)
        if model.outputs.each_step:
            scores = results.scores.reshape(values.shape)
            return cls(model, scores, values, scores.argmax(axis=-1))
        return cls(model, results.scores, values[:, 0], results.labels)

    @property
    def decides(self) -> bool:
        return self.model.outputs.task != "regression"

    def names(self) -> list[Any]:
        """Of the classes that were decided."""
        names: list[Any] = np.array(self.model.classes, object)[self.labels].tolist()
        return names

    def metrics(self, y: NDArray[Any]) -> Metrics:
        model = self.model
        alarm = model.classes.index(model.alarm) if model.is_detector else None
        found = measure(y.ravel(), _like(y, self.labels).ravel(), alarm, len(model.classes))
        found["samples"] = len(y)
        return found

    def errors(self, y: NDArray[Any]) -> Errors:
        return errors(y, _like(y, self.values))

    def accuracy(self, y: NDArray[Any]) -> float:
        return float(np.mean(_like(y, self.labels) == y))


def _like(y: NDArray[Any], answers: NDArray[Any]) -> NDArray[Any]:
    """Where `y` has no steps, it is the truth about the last."""
    return answers if y.ndim == answers.ndim else answers[:, -1]
