"""Models at isometric_model, on a real site."""

import numpy as np
import pytest

from fedflow.components.catalog import installed
from fedflow.spec.errors import Invalid
from fedflow.spec.planning import plan_job
from tests import sites

SELECT = {"filter_methods": ["unique_value", "iv_top_k"], "iv_top_k_param": {"k": 2}}
MAKERS = {"statistics_0": "DataStatistics", "binning_0": "HeteroFeatureBinning"}


def step(module, source=None, **inputs):
    inputs |= {"data": {"data": [f"{source}.data"]}} if source else {}
    return {"module": module, "input": inputs, "output": {"data": ["data"], "model": ["model"]}}


def job(makers=MAKERS, **common):
    components = {"reader_0": step("Reader"), "transform_0": step("DataTransform", "reader_0")}
    components |= {name: step(m, None if m == "ModelLoader" else "transform_0") for name, m in makers.items()}
    consulted = [f"{name}.model" for name in makers]
    components["select_0"] = step("HeteroFeatureSelection", "transform_0", isometric_model=consulted)
    own = {role: {"reader_0": {"table": {"namespace": "t", "name": role}}} for role in ("guest", "host")}
    own["guest"]["transform_0"] = {"with_label": True}
    conf = {
        "dsl_version": 2,
        "initiator": {"role": "guest", "party_id": 1},
        "role": {"guest": [1], "host": [2]},
        "component_parameters": {
            "common": {"select_0": SELECT, **common},
            "role": {role: {"0": blocks} for role, blocks in own.items()},
        },
    }
    return conf, {"components": components}


def faults(conf, dsl):
    with pytest.raises(Invalid) as refusal:
        plan_job(conf, dsl, modules=installed(), local_party=None, peers=(), seed=0)
    return " ".join(remark.message for remark in refusal.value.faults)


@pytest.mark.parametrize(
    ("makers", "common", "problem"),
    [
        ({"binning_0": "HeteroFeatureBinning"}, {}, "unique_value needs a model of DataStatistics"),
        (MAKERS, {"statistics_0": {"need_run": False}}, "unique_value needs a model of DataStatistics"),
        (MAKERS | {"again": "DataStatistics"}, {}, "a second model of DataStatistics"),
        (MAKERS | {"scale_0": "FeatureScale"}, {}, "is a model of FeatureScale"),
        (MAKERS, {"select_0": {"filter_methods": ["iv_filter"], "iv_param": {"host_thresholds": [1, 2]}}}, "lists 2"),
    ],
)
def test_a_filter_without_its_one_model_is_refused_at_submit(makers, common, problem):
    assert problem in faults(*job(makers, **common))


def test_members_must_agree_on_the_federated_filters():
    conf, dsl = job()
    conf["component_parameters"]["role"]["host"]["0"]["select_0"] = {"iv_top_k_param": {"local_only": True}}
    assert "['iv_top_k'] for guest 1 but [] for host 2" in faults(conf, dsl)


def run(site, conf, dsl):
    """The job's id, and the columns that each member has at the end."""
    job_id = site.submit(conf, dsl)
    ended = site.wait(job_id)
    assert ended["state"] == "success", ended
    where = {"job_id": job_id, "component_name": "select_0"}
    url = f"{site.url}/v1/tracking/component/summary/download"
    members = [{"role": "guest", "party_id": 1}, {"role": "host", "party_id": 2}]
    summaries = [site.http.post(url, json=where | member, timeout=60).json()["data"] for member in members]
    return job_id, [summary["all"]["left_col_names"] for summary in summaries]


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    random = np.random.default_rng(0)
    y = np.arange(100) % 2
    noise, strong = random.normal(size=(2, 100)), random.normal(size=(2, 100)) + 3 * y
    columns = {
        "guest": {"y": y, "flat": 0 * y, "weak": noise[0], "income": strong[0]},
        "host": {"calls": strong[1], "texts": noise[1]},
    }
    with sites.standalone(tmp_path_factory.mktemp("selection")) as site:
        for role, own in columns.items():
            rows = [["id", *own], *zip(range(100), *own.values(), strict=True)]
            site.upload(f"t.{role}", "".join(",".join(map(str, row)) + "\n" for row in rows))
        yield site, *run(site, *job())


def test_selection_waits_for_the_models_and_keeps_the_telling_columns(trained):
    site, job_id, kept = trained
    assert kept == [["income"], ["calls"]]
    (shown,) = (component for component in site.job(job_id)["components"] if component["name"] == "select_0")
    assert shown["upstream"] == ["binning_0", "statistics_0", "transform_0"]


def test_a_predict_dsl_may_still_list_the_consulted_components(trained):
    site, job_id, kept = trained
    conf, dsl = job()
    conf["job_parameters"] = {"common": {"job_type": "predict", "model_version": job_id}}
    for name in MAKERS:
        del dsl["components"][name]
    for name in ("transform_0", "select_0"):
        dsl["components"][name]["input"]["model"] = [f"pipeline.{name}.model"]
    assert run(site, conf, dsl)[1] == kept


def test_a_model_loader_lends_an_earlier_jobs_binning(trained):
    site, job_id, _ = trained
    select = {"filter_methods": ["iv_top_k"], "iv_top_k_param": {"k": 4}}
    loader = {"model_version": job_id, "component_name": "binning_0"}
    _, kept = run(site, *job({"loader_0": "ModelLoader"}, loader_0=loader, select_0=select))
    assert kept == [["weak", "income"], ["calls", "texts"]]
