import json

import numpy as np
import pyarrow as pa
import pytest
from pydantic import ValidationError
from scipy.optimize import minimize
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.multiclass import OneVsRestClassifier

from fedflow.components.local_baseline import MODULE, LocalBaselineParameters
from fedflow.runtime.memory import Given, run_in_memory
from fedflow.runtime.table import Table
from fedflow.spec.causes import TaskError
from fedflow.spec.members import Member

GUEST = Member("guest", 1)
RANDOM = np.random.default_rng(0)
X = np.c_[RANDOM.normal(size=(80, 2)), np.ones(80)]
THREE = np.array(["ant", "bee", "cat"])[np.digitize(X[:, 0] + RANDOM.normal(size=80), [-0.5, 0.5])]
TWO = np.where(THREE == "cat", 5, -1)
WEIGHTS = RANDOM.uniform(0.2, 3, 80)


def table(labels, **more):
    columns = {"id": list(map(str, range(80))), "y": labels, **dict(zip("abc", X.T, strict=True)), **more}
    return Table(pa.table(columns), "y", "w" if "w" in more else None)


def train(rows, **options):
    run = run_in_memory(MODULE, {GUEST: Given({"model_opts": options}, {"train_data": rows})})
    return run.produced[GUEST]


def probabilities(produced):
    return np.array([list(json.loads(text).values()) for text in produced.tables[0].rows["predict_detail"].to_pylist()])


@pytest.mark.parametrize(
    ("labels", "options", "reference"),
    [
        (TWO, {"C": 0.3, "class_weight": {"5": 3}}, LogisticRegression(C=0.3, class_weight={5: 3})),
        (TWO, {"fit_intercept": False}, LogisticRegression(fit_intercept=False)),
        (THREE, {"class_weight": "balanced"}, LogisticRegression(class_weight="balanced")),
        (THREE, {"multi_class": "ovr"}, OneVsRestClassifier(LogisticRegression())),
        (THREE, {"solver": "liblinear"}, OneVsRestClassifier(LogisticRegression(solver="liblinear"))),
    ],
)
def test_predictions_are_scikit_learns(labels, options, reference):
    produced = train(table(labels), **options)
    np.testing.assert_allclose(probabilities(produced), reference.fit(X, labels).predict_proba(X), atol=1e-6)
    assert produced.tables[0].rows["predict_result"].to_pylist() == reference.predict(X).tolist()


@pytest.mark.parametrize(
    ("options", "penalty"),
    [
        ({"penalty": None}, lambda w: 0),
        ({"multi_class": "multinomial"}, lambda w: 2 * (w / 2) @ (w / 2) / 2),
        ({"penalty": "l1", "solver": "saga"}, lambda w: np.abs(w).sum()),
        ({"penalty": "elasticnet", "solver": "saga", "l1_ratio": 0.4}, lambda w: 0.4 * np.abs(w).sum() + 0.3 * w @ w),
    ],
)
def test_each_penalty_gives_the_minimum_of_the_weighted_loss(options, penalty):
    def loss(w):
        return 0.2 * WEIGHTS @ np.logaddexp(0, -np.sign(TWO) * (X @ w)) + penalty(w)

    best = minimize(loss, np.ones(3), method="Powell", tol=1e-9).x
    produced = train(table(TWO, w=WEIGHTS), C=0.2, fit_intercept=False, tol=1e-8, max_iter=5000, **options)
    np.testing.assert_allclose(probabilities(produced)[:, 1], expit(X @ best), atol=1e-3)


def test_the_model_is_replayed_by_column_name_and_a_short_run_says_so():
    trained = train(table(THREE), max_iter=1)
    bare = Table(table(THREE).rows.select(["id", "c", "b", "a"]))
    replayed = run_in_memory(MODULE, {GUEST: Given({}, {"test_data": bare}, trained.model)}).produced[GUEST]
    np.testing.assert_array_equal(probabilities(replayed), probabilities(trained))
    assert trained.summary["bee"]["is_converged"] is False


def test_a_member_without_labels_is_told_to_skip():
    with pytest.raises(TaskError, match="need_run"):
        train(Table(table(TWO).rows))


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"penalty": "l1"}, "needs another solver"),
        ({"penalty": "elasticnet", "solver": "saga"}, "needs l1_ratio"),
        ({"dual": True}, "dual needs"),
        ({"solver": "liblinear", "multi_class": "multinomial"}, "cannot train"),
        ({"n_estimators": 3}, "n_estimators"),
    ],
)
def test_options_that_scikit_learn_would_refuse_are_refused_at_submit(options, words):
    with pytest.raises(ValidationError, match=words):
        LocalBaselineParameters(model_opts=options)
