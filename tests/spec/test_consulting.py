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


def test_a_scorecard_may_consult_loaded_models_alone(job):
    conf, dsl = job
    components = dsl["components"]
    for name in ("bins", "scale", "lr"):
        components[f"old_{name}"] = {"module": "ModelLoader", "output": {"model": ["model"]}}
        conf["component_parameters"]["common"][f"old_{name}"] = {"model_version": "1", "component_name": name}
    components["scorecard"]["input"]["isometric_model"] = ["old_bins.model", "old_scale.model", "old_lr.model"]
    assert len(plan(conf, dsl).component("scorecard").consults) == 3
    components["scorecard"]["input"]["isometric_model"] = ["bins.model", "scale.model"]
    with pytest.raises(Invalid, match="need the regression's model"):
        plan(conf, dsl)


def test_a_filter_by_a_percentile_that_a_member_does_not_compute_is_refused(job):
    conf, dsl = job
    output = {"data": ["data"], "model": ["model"]}
    described = {"module": "DataStatistics", "input": {"data": {"data": ["bins.data"]}}, "output": output}
    dsl["components"]["described"] = described
    dsl["components"]["select"]["input"]["isometric_model"].append("described.model")
    common, guest = conf["component_parameters"]["common"], conf["component_parameters"]["role"]["guest"]["0"]
    common["select"]["filter_methods"].append("outlier_cols")
    common["select"]["outlier_param"] = {"percentile": 0.9}
    guest["described"] = {"statistics": ["90%"]}
    with pytest.raises(Invalid, match=r'outlier_param: .* for host.*add "90%" to its statistics'):
        plan(conf, dsl)
    common["described"] = guest.pop("described")
    assert plan(conf, dsl).component("select").consults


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
