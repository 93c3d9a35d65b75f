"""Trains or loads the model, and scores this member's rows with it. Scoring sends nothing."""

from functools import partial

import numpy as np

from fedflow.components.homo_lr import HomoLRParameters
from fedflow.components.homo_lr.averaging import Trained, agree_on_columns, train
from fedflow.components.training.matrix import Floats, binary_labels, feature_matrix
from fedflow.components.training.predictions import binary_predictions, input_splits, sigmoid
from fedflow.components.training.warm_start import warm_weights
from fedflow.runtime.context import Context
from fedflow.runtime.table import Table
from fedflow.spec.causes import TaskError
from fedflow.spec.plan import Json
from fedflow.spec.results import Weights


def run(context: Context, parameters: HomoLRParameters) -> None:
    tables = input_splits(context)
    model = context.read_model()
    if "train" in tables:
        model = _fit(context, parameters, tables, model)
    elif model is None:
        raise TaskError("bad_input", f"{context.member} has neither a table at train_data nor a model")
    context.write_model(model)
    if tables:
        weights = np.array(model["weights"])
        scores = {
            split: sigmoid(feature_matrix(table, model["columns"]) @ weights + model["intercept"])
            for split, table in tables.items()
        }
        context.write(binary_predictions(tables, scores, parameters.predict_param.threshold))


def _fit(context: Context, parameters: HomoLRParameters, tables: dict[str, Table], earlier: Json | None) -> Json:
    labels = binary_labels(tables["train"])
    columns = agree_on_columns(context, tables["train"].features)
    for split in tables.keys() - {"train"}:
        feature_matrix(tables[split], columns)  # a table that cannot be scored should fail before the training
    intercept = parameters.init_param.fit_intercept
    features, start = feature_matrix(tables["train"], columns, intercept=intercept), None
    if earlier:
        by_name = dict(zip(earlier["columns"], earlier["weights"], strict=True))
        start = warm_weights(by_name, earlier["intercept"], columns, fit_intercept=intercept)
    trained = train(context, parameters, features, labels, start=start, as_model=partial(_as_model, columns))
    model = _as_model(columns, trained.weights)
    _describe(context, model, trained)
    return model


def _as_model(columns: list[str], weights: Floats) -> Json:
    """A weight beyond those of the columns is the intercept."""
    intercept = float(weights[-1]) if len(weights) > len(columns) else 0.0
    return {"columns": columns, "weights": weights[: len(columns)].tolist(), "intercept": intercept}


def _describe(context: Context, model: Json, trained: Trained) -> None:
    coefficients = dict(zip(model["columns"], model["weights"], strict=True))
    context.report(Weights(name="weights", values={**coefficients, "(intercept)": model["intercept"]}))
    context.summarize(
        {
            "coef": coefficients,
            "intercept": model["intercept"],
            "is_converged": trained.converged,
            "best_iteration": -1,
            "one_vs_rest": False,
            "loss_history": trained.losses,
        }
    )
