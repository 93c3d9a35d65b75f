"""Train if there is train_data, from the input model if there is one; then score every input.

Training minimises the second-order Taylor form of the logistic loss, as FATE does (Hardy et al., "Private federated
learning on vertically partitioned data via entity resolution and additively homomorphic encryption", 2017). For a
score z and a label y of -1 or 1 that is log 2 - y z / 2 + z^2 / 8, which is least squares towards 2 y. The package
`vertical` holds the protocols, and says what each side learns.
"""

import math
from collections.abc import Mapping
from functools import partial

from fedflow.components.hetero_lr import HeteroLRParameters
from fedflow.components.training.matrix import binary_labels, feature_matrix
from fedflow.components.training.predictions import binary_predictions, input_splits, sigmoid
from fedflow.components.vertical.alignment import check_alignment
from fedflow.components.vertical.descent import Fit, QuadraticLoss, fit
from fedflow.components.vertical.scoring import gather_scores, send_scores
from fedflow.components.vertical.share import Share
from fedflow.runtime.context import Context
from fedflow.runtime.table import Table
from fedflow.spec.causes import TaskError
from fedflow.spec.plan import Json
from fedflow.spec.results import Weights

_TAYLOR_LOSS = QuadraticLoss(curvature=1 / 4, floor=math.log(2) - 1 / 2)


def run_guest(context: Context, parameters: HeteroLRParameters) -> None:
    tables, model = _prepare(context, parameters)
    scores = gather_scores(context, _share(model), tables)
    chosen = "threshold" in parameters.predict_param.model_fields_set
    threshold = parameters.predict_param.threshold if chosen else model["threshold"]
    context.write(binary_predictions(tables, {split: sigmoid(z) for split, z in scores.items()}, threshold))
    context.write_model(model)


def run_host(context: Context, parameters: HeteroLRParameters) -> None:
    tables, model = _prepare(context, parameters)
    send_scores(context, _share(model), tables)
    context.write_model(model)


def _prepare(context: Context, parameters: HeteroLRParameters) -> tuple[dict[str, Table], Json]:
    tables = input_splits(context)
    if not tables:
        raise TaskError("bad_input", f"{context.member} has no table at train_data, validate_data or test_data")
    check_alignment(context, tables)
    model = _read_model(context)
    if "train" in tables:
        return tables, _train(context, parameters, tables, model)
    if model is None:
        raise TaskError("model_missing", f"{context.member} has neither train_data nor a model")
    return tables, model


def _train(context: Context, parameters: HeteroLRParameters, tables: Mapping[str, Table], model: Json | None) -> Json:
    train, is_guest = tables["train"], context.member == context.guest
    for table in tables.values():
        if table is not train:
            feature_matrix(table, train.features)  # rows that cannot be scored should fail before the training
    target, as_model = 4 * binary_labels(train) - 2 if is_guest else None, partial(_as_model, context, parameters)
    start = Fit(_share(model), model.get("epochs", 0)) if model else None
    result = fit(context, parameters, _TAYLOR_LOSS, train, target, start=start, as_model=as_model)
    weights, intercept = result.share.weights, result.share.intercept
    shown = dict(weights)
    if is_guest and parameters.init_param.fit_intercept:
        shown["(intercept)" if "intercept" in weights else "intercept"] = intercept
    context.report(Weights(name="weights", values=shown))
    context.summarize(
        {
            "coef": weights,
            "intercept": intercept,
            "is_converged": result.converged,
            "iterations": result.epochs,
            "best_iteration": -1,
            "one_vs_rest": False,
        }
    )
    return as_model(result)


def _as_model(context: Context, parameters: HeteroLRParameters, result: Fit) -> Json:
    return {
        "weights": result.share.weights,
        "intercept": result.share.intercept,
        "threshold": parameters.predict_param.threshold,
        "hosts": _host_parties(context),
        "epochs": result.epochs,
    }


def _read_model(context: Context) -> Json | None:
    model = context.read_model()
    if model is None:
        return None
    if model.keys() - {"epochs"} != {"weights", "intercept", "threshold", "hosts"}:
        raise TaskError("bad_input", "the input model is not a HeteroLR model; check the DSL's model input")
    if model["hosts"] != _host_parties(context):
        # Without one host's part the scores would be wrong, and nothing would show it.
        detail = f"the model was trained with the hosts {model['hosts']}, but this job has {_host_parties(context)}"
        raise TaskError("bad_input", f"{detail}; use the same hosts")
    return model


def _share(model: Json) -> Share:
    return Share(model["weights"], model["intercept"])


def _host_parties(context: Context) -> list[int]:
    return sorted(host.party for host in context.hosts)
