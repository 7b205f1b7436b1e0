"""How well decisions or values match the truth."""

from typing import Any, NotRequired, TypedDict

import numpy as np
from numpy.typing import NDArray

from pyrospike.common.arrays import Floats, Ints

Curves = dict[str, list[float]]  # a value for each epoch, on the training samples


class Metrics(TypedDict):
    """Precision, recall and F1 are the alarm class's or, where there is none, `averaged`."""

    samples: int
    accuracy: float
    precision: float
    recall: float
    f1: float
    confusion: list[list[int]]  # [true class][decided class]
    averaged: NotRequired[str]


class Errors(TypedDict):
    """In the float model's units."""

    rms_error: float
    mean_absolute_error: float
    largest_error: float
    relative_error: float  # the RMS error over the true values' standard deviation
    r2: float  # the mean over the outputs


class Roc(TypedDict):
    auc: float
    false_alarms: list[float]
    recall: list[float]


def lead(scores: NDArray[Any], alarm: int) -> NDArray[Any]:
    """By how much the alarm's score [sample, class] exceeds the best other."""
    ahead: NDArray[Any] = scores[:, alarm] - np.delete(scores, alarm, axis=1).max(axis=1)
    return ahead


def roc(truth: Ints, scores: NDArray[Any], alarm: int) -> Roc | None:
    """A point for every margin. There is none unless some samples are the alarm, and some not."""
    from sklearn import metrics

    if len(set(truth == alarm)) < 2:
        return None
    false_alarms, recall, _ = metrics.roc_curve(truth == alarm, lead(scores, alarm))
    area = float(metrics.auc(false_alarms, recall))
    return Roc(auc=area, false_alarms=false_alarms.tolist(), recall=recall.tolist())


def measure(truth: Ints, decided: Ints, alarm: int | None, classes: int) -> Metrics:
    """Figures from 0 to 1. One that is undefined, such as recall without any fire, is 0."""
    from sklearn import metrics  # takes a second to import

    positive = np.unique(truth) if alarm is None else [alarm]
    precision, recall, f1, _ = metrics.precision_recall_fscore_support(
        truth, decided, labels=positive, average="macro", zero_division=0
    )
    found = Metrics(
        samples=len(truth),
        accuracy=float(metrics.accuracy_score(truth, decided)),
        precision=float(precision),
        recall=float(recall),
        f1=float(f1),
        confusion=metrics.confusion_matrix(truth, decided, labels=range(classes)).tolist(),
    )
    if alarm is None:
        found["averaged"] = "precision, recall and F1 are means over the classes that occur"
    return found


def errors(truth: Floats, found: Floats) -> Errors:
    """Of values [..., output]. True values that never vary are measured by their size."""
    truth, found = (each.reshape(-1, each.shape[-1]).astype(float) for each in (truth, found))
    distances = np.abs(found - truth)
    squares = np.square(distances).mean(axis=0)
    sizes = np.square(truth).mean(axis=0)
    varies = np.ptp(truth, axis=0) > 0
    spreads = np.where(varies, truth.var(axis=0), np.where(sizes, sizes, 1))
    counted = varies if varies.any() else ~varies
    return Errors(
        rms_error=float(np.sqrt(squares.mean())),
        mean_absolute_error=float(distances.mean()),
        largest_error=float(distances.max()),
        relative_error=float(np.sqrt(squares.sum() / spreads[counted].sum())),
        r2=float(np.mean(1 - squares[counted] / spreads[counted])),
    )
