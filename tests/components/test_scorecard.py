import numpy as np
import pytest

from fedflow.cli.results import _body
from fedflow.components import feature_scale
from fedflow.components.scorecard import MODULE
from fedflow.components.training.predictions import predictions, sigmoid
from fedflow.runtime.context import Consulted
from fedflow.runtime.memory import Given, run_in_memory
from fedflow.spec.causes import TaskError
from tests.components.test_hetero_feature_binning import GAPPY, GUEST, HOST, X, Y, alone, output, table


def score(probabilities, labels=None, consulted=(), classes=(0, 1), **parameters):
    rows = table(a=probabilities[:, 0] if probabilities.ndim > 1 else probabilities)
    scored = predictions({"train": rows if labels is None else table(y=labels)}, {"train": probabilities}, classes, 0.5)
    members = {GUEST: Given(parameters, {"data": scored}, consulted=consulted), HOST: Given()}
    return run_in_memory(MODULE, members).produced[GUEST]


def test_each_doubling_of_the_odds_adds_factor_within_the_limits():
    probabilities = np.array([1 / 2, 1 / 3, 1 / 5, 2 / 3, 0, 1])
    produced = score(probabilities)
    assert produced.tables[0].rows.column_names == ["id", "label", "predict_result", "predict_score", "credit_score"]
    assert output(produced, "credit_score").tolist() == [500, 520, 540, 480, 1500, 0]
    other = score(probabilities, offset=100, factor=50, factor_base=4, upper_limit_ratio=1.4, lower_limit_value=80)
    assert output(other, "credit_score").tolist() == [100, 125, 140, 80, 140, 80]


@pytest.mark.parametrize(("intercept", "slope", "shift"), [(-4.3, 1, 0), (-4.3, 1, 0.5), (0, 0.5, 0)])
def test_it_warns_only_of_scores_that_are_not_calibrated(intercept, slope, shift, caplog):
    random = np.random.default_rng(0)
    margins = random.normal(intercept, 1, 20_000)
    labels = (random.random(20_000) < sigmoid(margins)) * 1.0
    produced = score(sigmoid(slope * margins + shift), labels)
    wrong = (slope, shift) != (1, 0)
    assert ("warning" in produced.summary) == ("not calibrated" in caplog.text) == wrong
    assert any(result.name == "warning" for result in produced.results) == wrong
    assert produced.results[0].values["observed_rate"] == labels.mean()


@pytest.mark.parametrize(("transform", "scaled"), [("woe", False), ("woe", True), ("bin_num", True)])
def test_base_points_and_the_hosts_part_add_up_to_the_score(transform, scaled):
    raw = {"a": X[:, 0], "b": GAPPY}
    wanted = {"transform_type": transform, "transform_cols": [0, 1]}
    step = binning = alone(table(y=Y, **raw, plain=X[:, 1]), transform_param=wanted)
    consulted = [Consulted("binning", "HeteroFeatureBinning", binning.model)]
    if scaled:
        step = run_in_memory(feature_scale.MODULE, {GUEST: Given({}, {"data": binning.tables[0]})}).produced[GUEST]
        consulted.append(Consulted("scale", "FeatureScale", step.model))
    weights, hosts = {"a": 0.7, "b": -0.3, "plain": 0.2}, np.linspace(-1, 1, 200)
    model = {"weights": weights, "intercept": -0.4, "calibration": {"slope": 1.6, "intercept": 0.25}}
    margins = sum(weight * output(step, name) for name, weight in weights.items()) - 0.4 + hosts
    produced = score(sigmoid(1.6 * margins + 0.25), consulted=[*consulted, Consulted("lr", "HeteroLR", model)])

    results = {result.name: result for result in produced.results}
    total = produced.summary["base_points"] - 20 / np.log(2) * 1.6 * hosts
    total += results["points per unit"].values["plain"] * output(step, "plain")
    for column in results["points"].columns:
        values, splits = raw[column.name], binning.model["columns"][column.name]["splits"]
        bins = np.where(np.isnan(values), -1, np.digitize(values, splits, right=True))
        total += [column.bins[at].values["points"] for at in bins]
    assert output(produced, "credit_score") == pytest.approx(total, abs=0.0051)
    assert "warning" not in produced.summary


def test_it_warns_of_a_regression_trained_without_calibrate():
    consulted = [Consulted("lr", "HeteroLR", {"weights": {}, "intercept": 0})]
    assert "without calibrate" in score(np.array([0.5]), consulted=consulted).summary["warning"]


def test_a_scaling_that_came_before_the_binning_is_refused():
    data = table(y=Y, a=X[:, 0])
    scaling = run_in_memory(feature_scale.MODULE, {GUEST: Given({}, {"data": data})}).produced[GUEST]
    consulted = [
        Consulted("scale", "FeatureScale", scaling.model),
        Consulted("binning", "HeteroFeatureBinning", alone(scaling.tables[0]).model),
        Consulted("lr", "HeteroLR", {"weights": {"a": 1}, "intercept": 0}),
    ]
    with pytest.raises(TaskError, match="follows the binning"):
        score(np.array([0.5]), consulted=consulted)


def test_loaded_models_without_the_regression_fail():
    binning = Consulted("loader", "HeteroFeatureBinning", alone(table(y=Y, a=X[:, 0])).model)
    with pytest.raises(TaskError, match="need the regression's model"):
        score(np.array([0.5]), consulted=[binning])


@pytest.mark.parametrize(("scores", "classes"), [([[0.2, 0.3, 0.5]], (0, 1, 2)), ([0.5], ())])
def test_predictions_that_are_not_binary_fail(scores, classes):
    with pytest.raises(TaskError, match="binary model"):
        score(np.array(scores), classes=classes)


def test_the_command_line_shows_bins_as_a_table():
    bins = alone(table(y=[0, 0, 1, 1], a=[1, 1, 1, 2])).results[0]
    lines = [line.split() for line in _body(bins.model_dump()).splitlines()]
    assert lines[0][-3:] == ["0", "1", "woe"]
    assert lines[1:] == [["<=", "1", "2", "1", "-0.693147"], [">", "1", "0", "1", "1.09861"]]
