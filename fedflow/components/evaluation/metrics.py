"""The arithmetic of each metric. Where a ratio is undefined, the value is the one that scikit-learn gives."""

import math

import numpy as np
from numpy.typing import NDArray

from fedflow.components.training.matrix import Floats
from fedflow.spec.results import Curve

Counts = NDArray[np.int64]
_CURVE_POINTS = 200


def ranking(positive: NDArray[np.bool_], scores: Floats) -> tuple[dict[str, float], list[Curve]]:
    """How well the scores put positive rows first. Needs rows of both classes. Tied rows are taken together."""
    order = np.argsort(-scores)
    taken = np.append(np.flatnonzero(np.diff(scores[order])) + 1, len(scores))
    hits = np.cumsum(positive[order])[taken - 1]
    true_rate = np.append(0, hits / hits[-1])
    false_rate = np.append(0, (taken - hits) / (taken[-1] - hits[-1]))
    gap = true_rate - false_rate
    values = {"auc": float(np.trapezoid(true_rate, false_rate)), "ks": float(gap.max())}

    # Points evenly spaced along the ROC curve keep its shape even when one class is rare.
    spaced = np.searchsorted(true_rate + false_rate, np.linspace(0, 2, _CURVE_POINTS - 1))
    kept = np.union1d(spaced, [gap.argmax()]) if len(gap) > _CURVE_POINTS else np.arange(len(gap))
    tpr, fpr, share = true_rate[kept], false_rate[kept], np.append(0, taken / len(scores))[kept]
    precision = (hits / taken)[kept[1:] - 1]  # undefined at the first point, where no row is taken
    by_score = "share of rows, highest scores first"
    return values, [
        _curve("roc", "false positive rate", fpr, "true positive rate", {"roc": tpr}, diagonal=True),
        _curve("ks", by_score, share, "rate", {"true positive rate": tpr, "false positive rate": fpr}),
        _curve("precision_recall", "recall", tpr[1:], "precision", {"precision": precision}),
        _curve("lift", by_score, share[1:], "lift", {"lift": tpr[1:] / share[1:]}),
        _curve("gain", by_score, share, "share of positive rows", {"gain": tpr}, diagonal=True),
    ]


def confusion(actual: Counts, predicted: Counts, classes: int) -> Counts:
    """counts[actual][predicted], given each row's classes as positions."""
    return np.bincount(actual * classes + predicted, minlength=classes**2).reshape(classes, classes)


def classification(counts: Counts, over: slice | NDArray[np.intp]) -> dict[str, float]:
    """Accuracy, and the plain mean over some classes of each one's precision, recall and F1."""
    right, actual, predicted = counts.diagonal(), counts.sum(axis=1), counts.sum(axis=0)
    wholes = {"precision": predicted, "recall": actual, "f1_score": (actual + predicted) / 2}
    means = {name: float((right / np.maximum(whole, 1))[over].mean()) for name, whole in wholes.items()}
    return {"accuracy": float(right.sum() / counts.sum()), **means}


def regression(actual: Floats, predicted: Floats) -> dict[str, float]:
    errors = predicted - actual
    squared, variance = float(np.mean(errors**2)), float(actual.var())

    def explained(left: float) -> float:
        return 1 - left / variance if variance else float(left == 0)

    return {
        "explained_variance": explained(float(errors.var())),
        "mean_absolute_error": float(np.mean(np.abs(errors))),
        "mean_squared_error": squared,
        "median_absolute_error": float(np.median(np.abs(errors))),
        "r2_score": explained(squared),
        "root_mean_squared_error": math.sqrt(squared),
    }


def _curve(
    name: str, x_label: str, x: Floats, y_label: str, series: dict[str, Floats], *, diagonal: bool = False
) -> Curve:
    lines = {label: y.tolist() for label, y in series.items()}
    return Curve(name=name, x_label=x_label, y_label=y_label, x=x.tolist(), series=lines, diagonal=diagonal)
