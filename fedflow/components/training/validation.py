"""Measures a model while it trains, and decides when it has stopped improving.

A vertical guest judges alone, and tells the hosts only which metrics reached a new best. Horizontal members judge
alike, by a secure sum of their scores weighted by rows. Every member keeps its own share of the best models.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from fedflow.components.evaluation import metrics
from fedflow.components.evaluation.names import ERRORS, SCORES, Objective
from fedflow.components.receiving import listed, receive
from fedflow.components.training.learner import Learner
from fedflow.components.training.matrix import Floats
from fedflow.components.training.predictions import predicted_positions
from fedflow.components.training.secure_sum import SecureSum
from fedflow.components.training.supervision import ValidationParam
from fedflow.spec.causes import TaskError
from fedflow.spec.plan import Json

_DEFAULTS: dict[Objective, tuple[str, ...]] = {
    "binary": ("auc", "ks"),
    "multi": ("accuracy", "precision", "recall"),
    "regression": ("root_mean_squared_error", "mean_absolute_error"),
}


@dataclass(frozen=True)
class Gauge:
    """Measures scores against targets. As in FATE, sample weights play no part."""

    settings: ValidationParam
    classes: int
    threshold: float

    @property
    def objective(self) -> Objective:
        return "regression" if not self.classes else "binary" if self.classes == 2 else "multi"

    @property
    def names(self) -> tuple[str, ...]:
        fitting = tuple(name for name in self.settings.metrics if name in SCORES[self.objective])
        return fitting or _DEFAULTS[self.objective]

    @property
    def judged(self) -> tuple[str, ...]:
        """Those that can stop the training. As in FATE, AUC and KS outrank what depends on a threshold."""
        names = tuple(name for name in self.names if name in _DEFAULTS["binary"]) or self.names
        return names[:1] if self.settings.use_first_metric_only else names

    def measure(self, target: Floats, scores: Floats) -> dict[str, float]:
        """What is undefined, such as the AUC of one class, is left out."""
        if not len(target):
            return {}
        if not self.classes:
            with np.errstate(over="ignore", invalid="ignore"):
                values = metrics.regression(target, scores)
        else:
            actual = target.astype(np.int64) % (self.classes + 1)  # an unknown class comes last
            counts = metrics.confusion(actual, predicted_positions(scores, self.threshold), self.classes + 1)
            present = np.flatnonzero(counts.sum(axis=0) + counts.sum(axis=1))
            values = metrics.classification(counts, slice(1, 2) if self.classes == 2 else present)
            if self.classes == 2 and 0 < counts[1].sum() < len(target):
                values |= metrics.ranking(actual == 1, scores)[0]
        return {name: values[name] for name in self.names if math.isfinite(values.get(name, math.nan))}


class EarlyStopping:
    """`best` is filled with each judged metric's best epoch so far. It is JSON, so that a checkpoint can hold it."""

    def __init__(self, learner: Learner[Any], gauge: Gauge, best: Json) -> None:
        self._learner = learner
        self._names = gauge.judged
        self._rounds = gauge.settings.early_stopping_rounds or 0
        self._best = best
        self._sum = SecureSum(learner.context) if learner.horizontal else None

    def judge(self, epoch: int, model: Json, values: Mapping[str, float], rows: int) -> bool:
        """Whether to stop, given this member's scores on its validation rows."""
        if self._sum:
            values = self._pooled(self._sum, values, rows)
        for name, improved in zip(self._names, self._improved(values), strict=True):
            if improved:
                self._best[name] = {"value": values.get(name), "epoch": epoch, "model": model, "stale": 0}
            else:
                self._best[name]["stale"] += 1
        return bool(self._spent())

    def chosen(self) -> Json | None:
        """The best epoch of the metric that stopped the training, or else of the first."""
        best: Json | None = self._best.get((self._spent() or self._names)[0])
        return best

    def _spent(self) -> tuple[str, ...]:
        return tuple(name for name, best in self._best.items() if best["stale"] >= self._rounds)

    def _improved(self, values: Mapping[str, float]) -> list[bool]:
        context = self._learner.context
        if self._learner.holds_labels:
            flags = [self._beats_best(name, values.get(name)) for name in self._names]
            for host in () if self._learner.horizontal else context.hosts:
                context.send(host, "improved", flags)
            return flags
        return receive(context, context.guest, "improved", self._read_improved)

    def _read_improved(self, sent: object) -> list[bool]:
        flags = listed(sent, bool)
        if len(flags) != len(self._names) or not (self._best or all(flags)):
            raise ValueError("it does not say which metrics improved")
        return flags

    def _beats_best(self, name: str, value: float | None) -> bool:
        if value is None:
            detail = f"early stopping needs {name}, which is undefined on the validation rows"
            raise TaskError("bad_input", f"{detail}; give it rows of every class")
        if name not in self._best:
            return True
        return bool(value < self._best[name]["value"] if name in ERRORS else value > self._best[name]["value"])

    def _pooled(self, secure_sum: SecureSum, values: Mapping[str, float], rows: int) -> dict[str, float]:
        counts = np.array([rows * (name in values) for name in self._names], np.float64)
        totals = secure_sum.add(counts).values
        own = np.array([values.get(name, 0) for name in self._names]) * counts / np.maximum(totals, 1)
        try:
            means = secure_sum.add(own).values
        except OverflowError as error:
            raise TaskError("bad_input", "the validation errors are too large to add up; scale the label") from error
        return {name: float(mean) for name, mean, total in zip(self._names, means, totals, strict=True) if total}
