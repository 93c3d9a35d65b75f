"""Whether scores can be read as probabilities, judged by the labelled rows among them."""

import math
from collections.abc import Iterator

import numpy as np

from fedflow.components.training.matrix import Floats
from fedflow.spec.results import Curve

_TOLERANCE = 0.1  # of the rarer class's rate
_STANDARD_ERRORS = 3


def doubts(scores: Floats, labels: Floats, rows: str) -> Iterator[str]:
    """At most one. Errors of opposite sign can cancel in the mean, so each half of the rows is tried as well."""
    low = scores <= np.median(scores)
    groups = {"": np.ones(len(scores), bool), "lower-scored half of the ": low, "higher-scored half of the ": ~low}
    for words, chosen in groups.items():
        if not (count := int(chosen.sum())):
            continue
        mean, rate = float(scores[chosen].mean()), float(labels[chosen].mean())
        chance = _STANDARD_ERRORS * math.sqrt(mean * (1 - mean) / count) + 1 / count
        if abs(mean - rate) > max(_TOLERANCE * min(rate, 1 - rate), chance):
            yield f"in the {words}{rows} rows the mean score is {mean:.3g}, but the observed rate is {rate:.3g}"
            return


def calibration_curve(scores: Floats, labels: Floats, split: str) -> Curve:
    groups = np.array_split(np.argsort(scores, kind="stable"), min(10, len(scores)))
    return Curve(
        name="calibration",
        split=split,
        x_label="mean score",
        y_label="observed rate",
        x=[float(scores[group].mean()) for group in groups],
        series={"observed rate": [float(labels[group].mean()) for group in groups]},
        diagonal=True,
    )
