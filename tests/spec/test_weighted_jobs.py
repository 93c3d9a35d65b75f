import json

import pytest

from fedflow.bundled import folder
from fedflow.components import catalog
from fedflow.spec.errors import Invalid
from fedflow.spec.planning import plan_job


def planned(hosts, weights):
    conf, dsl = (json.loads((folder("conf") / f"examples/hetero_lr_{n}.json").read_text()) for n in ("conf", "dsl"))
    conf["role"]["host"] = hosts
    own = conf["component_parameters"]["role"]
    own["host"] = {"all": own["host"]["0"]}
    own["guest"]["0"]["weigh"] = weights
    (model,) = (body for body in dsl["components"].values() if body["module"] == "HeteroLR")
    rows, model["input"]["data"]["train_data"] = model["input"]["data"]["train_data"], ["weigh.data"]
    dsl["components"]["weigh"] = {
        "module": "SampleWeight",
        "input": {"data": {"data": rows}},
        "output": {"data": ["data"]},
    }
    return plan_job(conf, dsl, modules=catalog.installed(), local_party=None, peers=(), seed=0)


def test_a_vertical_linear_model_with_weights_and_several_hosts_is_refused_at_submit():
    with pytest.raises(Invalid, match="sample weights need a single host"):
        planned([10000, 10001], {"class_weight": "balanced"})


@pytest.mark.parametrize(
    ("hosts", "weights"),
    [([10000], {"class_weight": "balanced"}), ([10000, 10001], {"class_weight": "balanced", "need_run": False})],
)
def test_one_host_or_no_weights_is_accepted(hosts, weights):
    assert planned(hosts, weights).plan.component("weigh")
