import json

import numpy as np
import pyarrow as pa
import pytest
from pydantic import ValidationError
from sklearn import metrics

from fedflow.components.evaluation import MODULE, EvaluationParameters
from fedflow.runtime.memory import Given, run_in_memory
from fedflow.runtime.table import Table
from fedflow.spec.causes import TaskError
from fedflow.spec.members import Member

GUEST = Member("guest", 1)


def predictions(labels, scores, results=None, splits=None, classes=(0, 1)):
    scores = np.array(scores, float).tolist()
    columns = {
        "id": [str(row) for row in range(len(scores))],
        "label": labels,
        "predict_result": [classes[score > 0.5] for score in scores] if results is None else results,
        "predict_score": scores,
        "predict_detail": [json.dumps({classes[0]: 1 - score, classes[1]: score}) for score in scores],
        "type": splits or ["train"] * len(scores),
    }
    return Table(pa.table(columns), label="label")


def evaluate(tables, **parameters):
    sources = {"model.data": tables} if isinstance(tables, Table) else tables
    return run_in_memory(MODULE, {GUEST: Given(parameters, {"data": sources})}).produced[GUEST]


def summary(table, **parameters):
    return evaluate(table, **parameters).summary["model"]["train"]


def sample(rows, decimals):
    random = np.random.default_rng(rows)
    scores = random.random(rows).round(decimals)
    return (random.random(rows) < scores**2).astype(int), scores


@pytest.mark.parametrize("decimals", [0, 1, 12])
@pytest.mark.parametrize("pos_label", [1, 0])
def test_binary_scores_equal_scikit_learns_with_and_without_ties(decimals, pos_label):
    labels, scores = sample(500, decimals)
    actual, predicted, ranks = labels == pos_label, (scores > 0.5) == pos_label, scores if pos_label else 1 - scores
    false_rate, true_rate, _ = metrics.roc_curve(actual, ranks)
    assert summary(predictions(labels, scores), pos_label=pos_label) == pytest.approx(
        {
            "auc": metrics.roc_auc_score(actual, ranks),
            "ks": max(true_rate - false_rate),
            "accuracy": metrics.accuracy_score(actual, predicted),
            "precision": metrics.precision_score(actual, predicted),
            "recall": metrics.recall_score(actual, predicted),
            "f1_score": metrics.f1_score(actual, predicted),
        }
    )


def test_curves_and_the_confusion_matrix_equal_scikit_learns():
    labels, scores = sample(300, 1)
    results = {result.name: result for result in evaluate(predictions(labels, scores)).results}
    false_rate, true_rate, thresholds = metrics.roc_curve(labels, scores, drop_intermediate=False)
    precision, recall, _ = metrics.precision_recall_curve(labels, scores)
    shares = [np.mean(scores >= threshold) for threshold in thresholds]
    expected = {
        "roc": [false_rate, true_rate],
        "ks": [shares, true_rate, false_rate],
        "precision_recall": [recall[-2::-1], precision[-2::-1]],
        "lift": [shares[1:], precision[-2::-1] / labels.mean()],
        "gain": [shares, true_rate],
    }
    for name, lines in expected.items():
        np.testing.assert_allclose([results[name].x, *results[name].series.values()], lines)
    assert results["confusion_matrix"].counts == metrics.confusion_matrix(labels, scores > 0.5).tolist()
    assert results["confusion_matrix"].labels == ["0", "1"]


def test_long_curves_are_thinned_but_keep_their_ends_area_and_widest_gap():
    results = {result.name: result for result in evaluate(predictions(*sample(5000, 12))).results}
    x, y = np.array(results["roc"].x), np.array(results["roc"].series["roc"])
    assert all(len(result.x) <= 200 for result in results.values() if result.type == "curve")
    assert (x[0], y[0], x[-1], y[-1]) == (0, 0, 1, 1)
    assert max(y - x) == results["scores"].values["ks"]
    assert np.trapezoid(y, x) == pytest.approx(results["scores"].values["auc"], abs=1e-3)


def test_equal_scores_are_no_better_than_chance():
    found = summary(predictions([0, 1, 1], [0.5] * 3))
    assert (found["auc"], found["ks"], found["precision"]) == (0.5, 0, 0)


@pytest.mark.parametrize("label", [0, 1])
def test_one_class_gives_no_auc_and_says_why(label):
    found = summary(predictions([label] * 2, [0.2, 0.9]))
    assert "auc" not in found
    assert found["accuracy"] == 0.5
    assert "same label" in found["note"]


@pytest.mark.parametrize(
    ("labels", "classes", "pos_label"),
    [([0.0, 1.0], (0, 1), "1"), ([0, 1], (0, 1), 1.0), (["no", "yes"], ("no", "yes"), "yes")],
)
def test_pos_label_matches_however_the_class_is_written(labels, classes, pos_label):
    found = summary(predictions(labels, [0.1, 0.9], classes=classes), pos_label=pos_label)
    assert (found["auc"], found["recall"]) == (1, 1)


def test_multi_scores_are_scikit_learns_macro_means():
    random = np.random.default_rng(0)
    labels, predicted = random.integers(0, 4, 200), random.integers(1, 5, 200)
    produced = evaluate(predictions(labels, np.ones(200), predicted), eval_type="multi")
    precision, recall, f1, _ = metrics.precision_recall_fscore_support(
        labels, predicted, average="macro", zero_division=0
    )
    scores, matrix = produced.results
    assert scores.values == pytest.approx(
        {
            "accuracy": metrics.accuracy_score(labels, predicted),
            "precision": precision,
            "recall": recall,
            "f1_score": f1,
        }
    )
    assert matrix.counts == metrics.confusion_matrix(labels, predicted).tolist()


@pytest.mark.parametrize("spread", [0, 3])
def test_regression_scores_equal_scikit_learns(spread):
    random = np.random.default_rng(0)
    labels = random.normal(5, spread, 100)
    scores = labels + random.normal(1, 1, 100)
    names = "mean_absolute_error mean_squared_error median_absolute_error r2_score root_mean_squared_error"
    expected = {name: getattr(metrics, name)(labels, scores) for name in names.split()}
    expected["explained_variance"] = metrics.explained_variance_score(labels, scores)
    assert summary(predictions(labels, scores), eval_type="Regression") == pytest.approx(expected)


def test_each_source_and_split_is_scored_apart():
    table = predictions([0, 1, 0, 1], [0.1, 0.9, 0.9, 0.1], splits=["train", "train", "validate", "validate"])
    produced = evaluate(dict.fromkeys(["lr.data", "trees.left", "trees.right"], table), metrics=["AUC"])
    subjects = ["lr", "trees.left", "trees.right"]
    assert produced.summary == {subject: {"train": {"auc": 1}, "validate": {"auc": 0}} for subject in subjects}
    assert [(r.subject, r.split, r.values) for r in produced.results] == [
        (subject, split, values) for subject in subjects for split, values in produced.summary[subject].items()
    ]


def test_metrics_take_fates_short_names():
    table = predictions([1, 3], [2, 2])
    assert summary(table, eval_type="regression", metrics=["rmse"]) == {"root_mean_squared_error": 1}


def test_rows_without_a_label_are_left_out_and_counted():
    table = predictions([0, 1, None, None], [0.1, 0.9, 1, 1], splits=["train"] * 3 + ["predict"])
    found = evaluate(table, metrics=["auc"]).summary["model"]
    assert found["train"] == {"auc": 1, "rows_without_label": 1}
    assert found["predict"] == {"rows_without_label": 1, "note": "no row has a label, so there is nothing to score"}


def test_a_member_with_no_rows_succeeds_with_nothing():
    produced = evaluate({})
    assert (produced.summary, produced.results) == ({}, [])
    assert evaluate(Table(predictions([1], [1]).rows.slice(0, 0))).summary == {"model": {}}


@pytest.mark.parametrize(
    ("table", "parameters", "words"),
    [
        (Table(pa.table({"id": ["a"], "x": [1]})), {}, "no column 'label'"),
        (predictions([0, 1, 2], [0, 1, 1]), {}, "set eval_type to multi"),
        (predictions([0, 1], [0, 1]), {"pos_label": 2}, "pos_label is 2"),
        (predictions([0, 2], [0, 1]), {"pos_label": 2}, "no probability for the class 2"),
        (predictions([0, 1], [0, np.nan]), {}, "finite numbers"),
        (predictions([0, 1], [0, 1], [0, None]), {}, "missing values"),
        (predictions(["a", "b"], [0, 1]), {"eval_type": "regression"}, "finite numbers"),
        (predictions([0, 1e200], [0, 1]), {"eval_type": "regression"}, "too large"),
        (predictions(np.arange(1001), np.ones(1001)), {"eval_type": "multi"}, "set eval_type to regression"),
    ],
)
def test_predictions_that_cannot_be_scored_fail_with_the_cause(table, parameters, words):
    with pytest.raises(TaskError, match=words):
        evaluate(table, **parameters)


@pytest.mark.parametrize(
    "given",
    [{"eval_type": "clustering"}, {"metrics": ["luck"]}, {"metrics": ["rmse"]}],
    ids=str,
)
def test_what_cannot_be_honoured_is_refused_by_name(given):
    with pytest.raises(ValidationError, match="not supported") as refusal:
        EvaluationParameters.model_validate(given)
    assert [error["loc"] for error in refusal.value.errors()] == [tuple(given)]


def test_unfolding_scores_each_class_against_the_rest():
    random = np.random.default_rng(0)
    names, chances = np.array(["a", "b", "c"]), random.dirichlet([1, 1, 1], 90)
    labels, results = np.array([random.choice(names, p=row) for row in chances]), names[chances.argmax(axis=1)]
    rows = predictions([None, *labels[1:]], chances.max(axis=1), results).rows
    details = [json.dumps(dict(zip(names, row, strict=True))) for row in chances]
    table = Table(rows.set_column(4, "predict_detail", [details]), "label")
    found = evaluate(table, eval_type="multi", unfold_multi_result=True).summary
    assert list(found) == ["model", "model_class_a", "model_class_b", "model_class_c"]
    for position, name in enumerate(names):
        scores, actual = found[f"model_class_{name}"]["train"], labels[1:] == name
        assert scores["auc"] == pytest.approx(metrics.roc_auc_score(actual, chances[1:, position]))
        assert scores["recall"] == pytest.approx(metrics.recall_score(actual, results[1:] == name))


def test_psi_compares_the_validation_scores_with_the_training_scores():
    train, validate = [0.2] * 50 + [0.8] * 50, [0.1] * 20 + [0.9] * 80
    table = predictions([0, 1] * 100, train + validate, splits=["train"] * 100 + ["validate"] * 100)
    found = evaluate(table, metrics=["psi"]).summary["model"]
    assert found == {"train": {}, "validate": {"psi": pytest.approx(-0.3 * np.log(0.4) + 0.3 * np.log(1.6))}}


def test_quantile_pr_gives_precision_and_recall_from_each_cut():
    labels, scores = sample(200, 6)
    (grid,) = evaluate(predictions(labels, scores), metrics=["quantile_pr"]).results
    assert len(grid.rows) == 20
    for cut, *found in grid.rows[::6]:
        expected = metrics.precision_recall_fscore_support(labels, scores >= cut, average="binary")[:2]
        assert found == pytest.approx(expected)
