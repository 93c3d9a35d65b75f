"""One member's share of a vertical linear model."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fedflow.components.training.matrix import Floats, feature_matrix
from fedflow.runtime.table import Table
from fedflow.spec.causes import TaskError


@dataclass(frozen=True)
class Share:
    weights: dict[str, float]
    intercept: float  # 0 on a host

    @classmethod
    def from_weights(cls, features: Sequence[str], weights: Floats) -> "Share":
        """A weight beyond those of the features is the intercept."""
        intercept = float(weights[-1]) if len(weights) > len(features) else 0.0
        return cls(dict(zip(features, weights[: len(features)].tolist(), strict=True)), intercept)

    def scores(self, table: Table) -> Floats:
        """This member's part of each row's score. Columns are found by name."""
        names = sorted(self.weights)  # a fixed order of addition, however the model was stored
        with np.errstate(over="ignore", invalid="ignore"):
            scores: Floats = feature_matrix(table, names) @ np.array([self.weights[name] for name in names])
        if not np.isfinite(scores).all():
            raise TaskError("bad_input", "a row's values are too large to score; prepare them as for training")
        return scores + self.intercept
