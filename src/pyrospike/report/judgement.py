"""The hardware's answers beside the float model's and the truth."""

import numpy as np

from pyrospike.data.samples import Samples
from pyrospike.families.answers import Answers
from pyrospike.report.results import Disagreement, Findings, ValueGap

LISTED_GAPS = 10


def judgement(samples: Samples, floating: Answers, hardware: Answers) -> Findings:
    engines = {} if samples.y is None else {"float": floating, "hardware": hardware}
    y = np.zeros(0) if samples.y is None else samples.y
    if not hardware.decides:
        return {
            "against_float": hardware.errors(floating.values),
            "errors": {name: answers.errors(y) for name, answers in engines.items()},
            "largest_gaps": _largest_gaps(samples, floating, hardware),
        }
    return {
        "agreement": float(np.mean(hardware.labels == floating.labels)),
        "classes": list(hardware.model.classes),
        "metrics": {name: answers.metrics(y) for name, answers in engines.items()},
        "disagreements": _disagreements(samples, floating, hardware),
    }


def _disagreements(samples: Samples, floating: Answers, hardware: Answers) -> list[Disagreement]:
    """Of a model that decides at each step, the first in each sample."""
    classes, y, found = hardware.model.classes, samples.y, list[Disagreement]()
    differs = (hardware.labels != floating.labels).reshape(len(samples), -1)
    for sample in np.flatnonzero(differs.any(axis=1)).tolist():
        at = (sample, int(differs[sample].argmax()))[: hardware.labels.ndim]
        found.append(
            {
                "sample": _place(samples, *at),
                "truth": None if y is None else classes[y[at[: y.ndim]]],
                "float": classes[floating.labels[at]],
                "hardware": classes[hardware.labels[at]],
                "float_scores": floating.scores[at].tolist(),
                "hardware_scores": hardware.scores[at].tolist(),
                "float_values": floating.values[at].tolist(),
                "hardware_values": hardware.values[at].tolist(),
            }
        )
    return found


def _largest_gaps(samples: Samples, floating: Answers, hardware: Answers) -> list[ValueGap]:
    """The worst value of each of the worst samples."""
    gaps = np.abs(hardware.values - floating.values)
    worst, found = gaps.reshape(len(gaps), -1).max(axis=1), list[ValueGap]()
    for sample in np.argsort(-worst, kind="stable")[:LISTED_GAPS].tolist():
        at = (sample, *map(int, np.unravel_index(gaps[sample].argmax(), gaps.shape[1:])))
        if worst[sample]:
            found.append(
                {
                    "sample": _place(samples, *at[:-1]),
                    "output": hardware.model.classes[at[-1]],
                    "float_value": float(floating.values[at]),
                    "hardware_value": float(hardware.values[at]),
                }
            )
    return found


def _place(samples: Samples, sample: int, step: int | None = None) -> str:
    return samples.names[sample] if step is None else f"{samples.names[sample]}, step {step}"
