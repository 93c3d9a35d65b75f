"""What follows from a component's isometric_model, in the scorecard tutorial's job."""

import json
from pathlib import Path

import pytest

from fedflow.components.catalog import installed
from fedflow.spec.errors import Invalid
from fedflow.spec.planning import plan_job
from fedflow.spec.predicting import predict_dsl

FOLDER = Path(__file__).parents[2] / "conf/examples/scorecard"


@pytest.fixture
def job():
    return [json.loads((FOLDER / name).read_text()) for name in ("january_conf.json", "train_dsl.json")]


def plan(conf, dsl):
    return plan_job(conf, dsl, modules=installed(), local_party=None, peers=(), seed=0).plan


def test_trees_that_only_helped_to_select_are_not_deployed(job):
    conf, dsl = job
    dsl["components"]["trees"] = {
        "module": "HeteroSecureBoost",
        "input": {"data": {"train_data": ["bins.data"]}},
        "output": {"data": ["data"], "model": ["model"]},
    }
    dsl["components"]["select"]["input"]["isometric_model"].append("trees.model")
    conf["component_parameters"]["common"]["select"]["filter_methods"].append("hetero_sbt_filter")
    deployed = predict_dsl(plan(conf, dsl), installed(), None)["components"]
    assert list(deployed) == ["reader", "transform", "match", "fill", "bins", "select", "scale", "lr", "scorecard"]


def test_a_scorecard_must_consult_the_scaling_that_follows_its_binning(job):
    conf, dsl = job
    dsl["components"]["scorecard"]["input"]["isometric_model"].remove("scale.model")
    with pytest.raises(Invalid, match="a FeatureScale follows the binning"):
        plan(conf, dsl)


def test_a_scorecard_need_not_consult_a_scaling_that_precedes_its_binning(job):
    conf, dsl = job
    components = dsl["components"]
    components["early"] = {**components["scale"], "input": {"data": {"data": ["fill.data"]}}}
    components["split"]["input"]["data"]["data"] = ["early.data"]
    conf["component_parameters"]["common"]["early"] = {"method": "standard_scale"}
    assert plan(conf, dsl).component("scorecard").consults


def test_trees_that_helped_to_select_are_deployed_if_nothing_else_scores(job):
    conf, dsl = job
    components = dsl["components"]
    for name in [name for name, body in components.items() if body["module"] in ("Evaluation", "Scorecard")]:
        del components[name]
    components["lr"] = {**components["lr"], "module": "HeteroSecureBoost"}
    components["lr"]["input"] = {"data": {"train_data": ["bins.data"]}}
    components["select"]["input"]["isometric_model"].append("lr.model")
    common = conf["component_parameters"]["common"]
    common["select"]["filter_methods"].append("hetero_sbt_filter")
    for block in (common, conf["component_parameters"]["role"]["guest"]["0"]):
        block.pop("lr", None)
    assert "lr" in predict_dsl(plan(conf, dsl), installed(), None)["components"]


def test_a_module_of_fate_that_is_not_built_in_is_not_taken_for_a_misspelling(job):
    conf, dsl = job
    dsl["components"]["lr"]["module"] = "HeteroKmeans"
    with pytest.raises(Invalid, match="the module HeteroKmeans is not supported"):
        plan(conf, dsl)
