import json

import numpy as np
import pyarrow as pa
import pytest
from pydantic import ValidationError

from fedflow.components.training.matrix import feature_matrix
from fedflow.components.training.optimizer import Optimizer, initial_weights
from fedflow.components.training.parameters import InitParam, LogisticParameters
from fedflow.components.training.predictions import predictions
from fedflow.runtime.table import Table
from fedflow.spec.causes import TaskError


def table(label=None, weight=None, **columns):
    return Table(pa.table({"id": ["a", "b", "c"], **columns}), label, weight)


def test_fates_spellings_and_switched_off_features_are_accepted():
    parameters = LogisticParameters.model_validate(
        {
            "penalty": None,
            "optimizer": "Adam",
            "tol": None,
            "init_param": {"init_method": "ZEROS", "fit_intercept": None},
            "cv_param": {"need_cv": False, "n_splits": 3},
            "validation_freqs": None,
        }
    )
    assert (parameters.penalty, parameters.optimizer, parameters.tol) == ("NONE", "adam", 1e-4)
    assert parameters.init_param == InitParam(init_method="zeros")


@pytest.mark.parametrize(
    ("given", "path", "words"),
    [
        ({"optimizer": "SQN"}, "optimizer", "not supported"),
        ({"cv_param": {"history_value_type": "id"}}, "cv_param.history_value_type", "instance"),
        ({"stepwise_param": {"need_stepwise": True}}, "stepwise_param.need_stepwise", "not supported"),
        ({"early_stopping_rounds": 0}, "early_stopping_rounds", "greater than 0"),
        ({"callback_param": {"metrics": ["luck"]}}, "callback_param.metrics", "not supported"),
        ({"callback_param": {"callbacks": ["Tensorboard"]}}, "callback_param.callbacks", "not supported"),
        ({"batch_size": 0}, "batch_size", "positive"),
        ({"max_itre": None}, "max_itre", "Extra"),
    ],
)
def test_what_cannot_be_honoured_is_refused_by_name(given, path, words):
    with pytest.raises(ValidationError, match=words) as refusal:
        LogisticParameters.model_validate(given)
    assert [".".join(error["loc"]) for error in refusal.value.errors()] == [path]


def test_first_weights_follow_the_jobs_seed_unless_the_conf_gives_one():
    def draw(seed, stream=0, **init):
        return initial_weights(InitParam(**init), 3, seed, stream=stream).tolist()

    assert draw(1) == draw(1) != draw(2)
    assert draw(1) != draw(1, stream=1)
    assert draw(1, random_seed=5) == draw(2, random_seed=5)
    assert draw(1, init_method="const", init_const=0.5) == [0.5] * 3


@pytest.mark.parametrize(("penalty", "expected"), [("L1", 3.5), ("L2", 6.25), ("none", 0)])
def test_the_penalty_spares_the_intercept(penalty, expected):
    optimizer = Optimizer(LogisticParameters(penalty=penalty, alpha=0.5), 3, intercept=True)
    assert optimizer.penalty(np.array([3.0, -4.0, 100.0])) == expected


@pytest.mark.parametrize(
    ("values", "words"),
    [(["x", "y", "z"], "holds text"), ([1, None, 3], "has missing values"), ([1, np.inf, 3], "holds infinity")],
)
def test_a_column_that_is_not_all_numbers_is_named(values, words):
    with pytest.raises(TaskError, match=f"'city' {words}"):
        feature_matrix(table(age=[1, 2, 3], city=values), ["age", "city"])


def test_predictions_join_splits_with_and_without_labels():
    tables = {"train": table("y", y=[0, 1, 1]), "validate": table("y", y=[1.0, 0.0, 1.0]), "predict": table()}
    written = predictions(tables, dict.fromkeys(tables, np.array([1e-9, 0.6, 0.75])), [0, 1], threshold=0.6)
    rows = written.rows.to_pydict()
    assert list(rows) == ["id", "label", "predict_result", "predict_score", "predict_detail", "type"]
    assert rows["label"] == [0, 1, 1, 1, 0, 1, None, None, None]
    assert rows["predict_result"] == [0, 0, 1] * 3
    assert rows["type"][::3] == ["train", "validate", "predict"]
    assert json.loads(rows["predict_detail"][0]) == {"0": 1 - 1e-9, "1": 1e-9}
