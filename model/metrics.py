"""How well decisions match the truth, with the alarm class as the positive one."""

from typing import TypedDict

from pyrospike.model.arrays import Ints


class Metrics(TypedDict):
    samples: int
    accuracy: float
    precision: float
    recall: float
    f1: float
    confusion: list[list[int]]  # [true class][decided class]


def measure(truth: Ints, decided: Ints, alarm: int, classes: int) -> Metrics:
    """Figures from 0 to 1. One that is undefined, such as recall without any fire, is 0."""
    from sklearn import metrics  # takes a second to import

    precision, recall, f1, _ = metrics.precision_recall_fscore_support(
        truth, decided, labels=[alarm], zero_division=0
    )
    return Metrics(
        samples=len(truth),
        accuracy=float(metrics.accuracy_score(truth, decided)),
        precision=float(precision[0]),
        recall=float(recall[0]),
        f1=float(f1[0]),
        confusion=metrics.confusion_matrix(truth, decided, labels=range(classes)).tolist(),
    )
