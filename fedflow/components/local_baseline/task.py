"""Fits scikit-learn's logistic regression to this member's own table, and keeps its weights as JSON."""

import math
import warnings
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression

from fedflow.components.local_baseline import LocalBaselineParameters
from fedflow.components.local_baseline.options import ModelOptions
from fedflow.components.training.labels import Classes, own_classes, target_of
from fedflow.components.training.matrix import Floats, feature_matrix, sample_weights
from fedflow.components.training.predictions import input_splits, predictions, sigmoid
from fedflow.runtime.context import Context
from fedflow.runtime.table import Table
from fedflow.spec.causes import TaskError
from fedflow.spec.plan import Json
from fedflow.spec.results import Weights

# From 1.8, scikit-learn reads the kind of penalty from l1_ratio and C.
_NAMES_PENALTY = LogisticRegression().get_params().get("penalty") == "l2"


def run(context: Context, parameters: LocalBaselineParameters) -> None:
    tables, model = input_splits(context), context.read_model()
    if "train" in tables:
        model = _train(context, parameters, tables["train"])
    elif model is None:
        raise TaskError("model_missing", f"{context.member} has neither train_data nor a model")
    if tables:
        scores = {split: _score(model, table) for split, table in tables.items()}
        context.write(predictions(tables, scores, model["classes"], parameters.predict_param.threshold_for(model)))
    context.write_model(model)


def _train(context: Context, parameters: LocalBaselineParameters, table: Table) -> Json:
    options = parameters.model_opts
    if table.label is None:
        advice = "set with_label in DataTransform, or need_run to false for this member"
        raise TaskError("bad_input", f"{context.member} has no label to train on; {advice}")
    classes = own_classes(table)
    if len(classes) < 2 or not table.features:
        raise TaskError("bad_input", "a baseline needs a feature column, and rows of two classes or more")
    features, target = feature_matrix(table, table.features), target_of(table, classes).astype(np.int64)
    weights = _row_weights(table, options, classes, target)
    one_vs_rest = len(classes) > 2 and (options.multi_class == "ovr" or options.solver == "liblinear")
    arguments = _arguments(options, len(classes), context.seed)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        fits = [
            LogisticRegression(**arguments).fit(features, labels, sample_weight=weights)
            for labels in ([target == each for each in range(len(classes))] if one_vs_rest else [target])
        ]
    model = {
        "columns": table.features,
        "weights": np.vstack([fit.coef_ for fit in fits]).tolist(),
        "intercepts": np.hstack([fit.intercept_ for fit in fits]).tolist(),
        "multinomial": len(classes) > 2 and not one_vs_rest,
        "classes": classes,
        "threshold": parameters.predict_param.threshold,
    }
    _describe(context, model, max(int(fit.n_iter_.max()) for fit in fits), options.max_iter)
    return model


def _row_weights(table: Table, options: ModelOptions, classes: Classes, target: Any) -> Floats | None:
    weights = sample_weights(table)
    if not isinstance(options.class_weight, dict):
        return weights
    if unknown := sorted(options.class_weight.keys() - set(map(str, classes))):
        raise TaskError("bad_parameters", f"class_weight names {unknown}, but the classes are {classes}")
    by_class: Floats = np.array([options.class_weight.get(str(name), 1.0) for name in classes])[target]
    return by_class if weights is None else by_class * weights


def _arguments(options: ModelOptions, classes: int, seed: int) -> dict[str, Any]:
    arguments = options.model_dump(include={"solver", "dual", "tol", "max_iter", "fit_intercept", "intercept_scaling"})
    arguments["class_weight"] = "balanced" if options.class_weight == "balanced" else None
    arguments["random_state"] = seed % 2**32 if options.random_state is None else options.random_state
    l1 = {"l1": 1.0, "elasticnet": options.l1_ratio or 0.0}.get(options.penalty, 0.0)
    # A multinomial model of two classes is the binary one, with half the l2 penalty.
    strength = (1 + l1) / 2 if (options.multi_class, classes) == ("multinomial", 2) else 1
    arguments |= {"C": options.C / strength, "l1_ratio": l1 / strength}
    if not _NAMES_PENALTY:
        return arguments | {"C": math.inf} if options.penalty == "none" else arguments
    if options.penalty != "elasticnet":
        del arguments["l1_ratio"]
    return arguments | {"penalty": None if options.penalty == "none" else options.penalty}


def _score(model: Json, table: Table) -> Floats:
    margins = feature_matrix(table, model["columns"]) @ np.array(model["weights"]).T + model["intercepts"]
    if len(model["classes"]) == 2:
        return sigmoid(margins[:, 0])
    logs = margins if model["multinomial"] else -np.logaddexp(0, -margins)
    probabilities: Floats = np.exp(logs - np.logaddexp.reduce(logs, axis=1, keepdims=True))
    return probabilities


def _describe(context: Context, model: Json, iterations: int, max_iter: int) -> None:
    many, parts = len(model["classes"]) > 2, {}
    if iterations >= max_iter:
        context.log.warning("the solver did not converge in %d iterations; raise model_opts.max_iter", iterations)
    for name, weights, intercept in zip(model["classes"], model["weights"], model["intercepts"], strict=False):
        coef = dict(zip(model["columns"], weights, strict=True))
        parts[str(name)] = {
            "coef": coef,
            "intercept": intercept,
            "is_converged": iterations < max_iter,
            "iters": iterations,
        }
        subject = f"class_{name}" if many else ""
        context.report(Weights(name="weights", subject=subject, values={**coef, "(intercept)": intercept}))
    context.summarize({**(parts if many else next(iter(parts.values()))), "one_vs_rest": many})
