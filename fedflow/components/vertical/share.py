"""One member's share of a vertical linear model."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fedflow.components.training.matrix import Floats, feature_matrix
from fedflow.runtime.table import Table
from fedflow.spec.causes import TaskError
from fedflow.spec.plan import Json

FRACTION_BITS = 36  # of a number that is held as two integers, which add up to it
SHARE_BITS = 120


@dataclass(frozen=True)
class Split:
    """The host's weights, if neither member may know them."""

    columns: list[str]  # none at the guest
    shares: list[int]


@dataclass(frozen=True)
class Share:
    weights: dict[str, float]
    intercept: float  # 0 on a host
    split: Split | None = None

    @classmethod
    def from_model(cls, model: Json) -> "Share":
        split = model.get("split")
        held = Split(split["columns"], [int(share) for share in split["shares"]]) if split else None
        return cls(model["weights"], model["intercept"], held)

    def as_model(self) -> Json:
        model: Json = {"weights": self.weights, "intercept": self.intercept}
        if self.split:  # as text, because many readers of JSON round long integers
            model["split"] = {"columns": self.split.columns, "shares": list(map(str, self.split.shares))}
        return model

    @classmethod
    def from_weights(cls, features: Sequence[str], weights: Floats, split: Split | None = None) -> "Share":
        """A weight beyond those of the features is the intercept."""
        intercept = float(weights[-1]) if len(weights) > len(features) else 0.0
        return cls(dict(zip(features, weights[: len(features)].tolist(), strict=True)), intercept, split)

    def scores(self, table: Table) -> Floats:
        """This member's part of each row's score. Columns are found by name."""
        names = sorted(self.weights)  # a fixed order of addition, however the model was stored
        with np.errstate(over="ignore", invalid="ignore"):
            scores: Floats = feature_matrix(table, names) @ np.array([self.weights[name] for name in names])
        if not np.isfinite(scores).all():
            raise TaskError("bad_input", "a row's values are too large to score; prepare them as for training")
        return scores + self.intercept
