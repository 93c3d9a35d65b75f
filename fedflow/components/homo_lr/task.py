"""HomoLR as a learner. Scoring sends nothing."""

from collections.abc import Mapping
from functools import partial

import numpy as np

from fedflow.components.homo_lr import HomoLRParameters
from fedflow.components.homo_lr.averaging import Rows, train
from fedflow.components.training.frame import run_learner
from fedflow.components.training.header import agree_on_columns
from fedflow.components.training.learner import Description, Fitted, Learner, Training
from fedflow.components.training.matrix import Floats, feature_matrix
from fedflow.components.training.predictions import sigmoid
from fedflow.components.training.warm_start import warm_weights
from fedflow.runtime.context import Context
from fedflow.runtime.table import Table
from fedflow.spec.plan import Json
from fedflow.spec.results import Weights


def run(context: Context, parameters: HomoLRParameters) -> None:
    run_learner(_HomoLR(context, parameters))


class _HomoLR(Learner[HomoLRParameters]):
    horizontal = True
    one_vs_rest = True
    first_kept = 1
    _columns: list[str]

    def prepare(self, tables: Mapping[str, Table], model: Json | None) -> None:
        if "train" in tables:
            self._columns = agree_on_columns(self.context, tables["train"].features)
            for table in tables.values():
                feature_matrix(table, self._columns)  # a table that cannot be scored should fail before the training

    def fit(self, training: Training) -> Fitted:
        assert training.target is not None
        columns, intercept, start = self._columns, self.parameters.init_param.fit_intercept, None
        if earlier := training.start:
            start = warm_weights(_by_name(earlier), earlier["intercept"], columns, fit_intercept=intercept)
        weights = np.ones(len(training.table)) if training.weights is None else training.weights
        rows = Rows(feature_matrix(training.table, columns, intercept=intercept), training.target, weights)
        return train(self.context, self.parameters, training, rows, start=start, as_model=partial(_as_model, columns))

    def score(self, model: Json, tables: Mapping[str, Table]) -> dict[str, Floats]:
        return {
            split: sigmoid(feature_matrix(table, model["columns"]) @ np.array(model["weights"]) + model["intercept"])
            for split, table in tables.items()
        }

    def describe(self, model: Json) -> Description:
        shown = Weights(name="weights", values={**_by_name(model), "(intercept)": model["intercept"]})
        return Description({"coef": _by_name(model), "intercept": model["intercept"]}, [shown])


def _by_name(model: Json) -> dict[str, float]:
    return dict(zip(model["columns"], model["weights"], strict=True))


def _as_model(columns: list[str], weights: Floats) -> Json:
    """A weight beyond those of the columns is the intercept."""
    intercept = float(weights[-1]) if len(weights) > len(columns) else 0.0
    return {"columns": columns, "weights": weights[: len(columns)].tolist(), "intercept": intercept}
