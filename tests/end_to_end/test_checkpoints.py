"""Kept checkpoints and ModelLoader on two paired sites."""

import json
import subprocess
import sys

import numpy as np
import pytest

from fedflow.components import catalog
from fedflow.scheduler import enrol
from fedflow.services.running import jobs as submitting
from fedflow.services.site import Site
from fedflow.spec.job import new_job
from fedflow.spec.members import Member
from tests.sites import paired, wait_for

RANDOM = np.random.default_rng(5)
X = {role: RANDOM.normal(size=(40, 2)).round(3) for role in ("guest", "host")}
Y = (X["guest"][:, 0] + X["host"][:, 1] > 0).astype(int)
OUTPUTS = {"data": ["data"], "model": ["model"]}
LR = {"optimizer": "sgd", "penalty": None, "learning_rate": 0.5, "tol": 0, "init_param": {"init_method": "zeros"}}


def after(epochs):
    x, weights = np.c_[X["guest"], X["host"], np.ones(40)], np.zeros(5)
    for epoch in range(epochs):
        weights -= 0.5 / np.sqrt(1 + epoch) * x.T @ (x @ weights / 4 - Y + 0.5) / 40
    return weights


def job(max_iter, load=None, initiator=("guest", 9999), table="rows"):
    components = {
        "reader": {"module": "Reader", "output": {"data": ["data"]}},
        "typed": {"module": "DataTransform", "input": {"data": {"data": ["reader.data"]}}, "output": OUTPUTS},
        "lr": {"module": "HeteroLR", "input": {"data": {"train_data": ["typed.data"]}}, "output": OUTPUTS},
    }
    common = {
        "reader": {"table": {"namespace": "demo", "name": table}},
        "lr": LR | {"max_iter": max_iter, "callback_param": {"callbacks": ["ModelCheckpoint"]}},
    }
    if load:
        components["loader"] = {"module": "ModelLoader", "output": {"model": ["model"]}}
        components["lr"]["input"]["model"] = ["loader.model"]
        common["loader"] = {"component_name": "lr", **load}
    conf = {
        "dsl_version": 2,
        "initiator": dict(zip(("role", "party_id"), initiator, strict=True)),
        "role": {"guest": [9999], "host": [10000]},
        "component_parameters": {"common": common, "role": {"guest": {"0": {"typed": {"with_label": True}}}}},
    }
    return {"conf": conf, "dsl": {"components": components}}


def csv(role):
    rows = np.c_[Y, X[role]] if role == "guest" else X[role]
    lines = [",".join([f"r{n}", *(f"{value:g}" for value in row)]) for n, row in enumerate(rows)]
    return "\n".join(["id,y,a,b" if role == "guest" else "id,c,d", *lines])


def succeed(sites, job_id):
    for site in sites:
        assert (ended := site.wait(job_id))["state"] == "success", ended
    return job_id


def weights(sites, path):
    guest, host = (site.get(path)["model"] for site in sites)
    return [*guest["weights"].values(), *host["weights"].values(), guest["intercept"]]


def steps(site, version):
    return [checkpoint["step"] for checkpoint in site.get(f"/models/{version}/checkpoints/lr")["items"]]


def refusal(site, request):
    reply = site.http.post(f"{site.url}/api/v1/jobs", json=request)
    assert 400 <= reply.status_code < 500, reply.text
    return reply.text


@pytest.fixture(scope="module")
def sites(tmp_path_factory):
    with paired(tmp_path_factory.mktemp("sites")) as sites:
        for site, role in zip(sites, X, strict=True):
            site.upload("demo.rows", csv(role))
            site.upload("demo.fresh", csv(role))
        yield sites


@pytest.fixture(scope="module")
def trained(sites):
    return succeed(sites, sites[0].submit(**job(4)))


def test_each_site_shows_only_its_own_share_of_a_checkpoint(sites, trained):
    guest, host = sites
    assert steps(guest, trained) == steps(host, trained) == [0, 1, 2, 3]
    np.testing.assert_allclose(weights(sites, f"/models/{trained}/checkpoints/lr/1"), after(2), atol=1e-5)
    reply = guest.http.get(f"{guest.url}/api/v1/models/{trained}/checkpoints/lr/1?role=host")
    assert (reply.status_code, "stay at that party's site" in reply.text) == (404, True)
    command = [sys.executable, "-m", "fedflow", "model", "checkpoints", trained, "lr", "1", "--home", host.home.root]
    assert list(json.loads(subprocess.check_output(command))["weights"]) == ["c", "d"]


def test_fates_routes_list_and_get_checkpoints(sites, trained):
    def call(route, **more):
        place = {"role": "guest", "party_id": "9999", "component_name": "lr", "model_version": trained}
        body = place | {"model_id": "guest-9999#host-10000#model"} | more
        return sites[0].http.post(f"{sites[0].url}/v1/checkpoint/{route}", json=body).json()

    assert [entry["step_index"] for entry in call("list")["data"]] == [0, 1, 2, 3]
    assert call("get", step_index=1)["data"]["models"]["HeteroLR"]["epochs"] == 2
    assert call("get", step_name="step_name")["data"]["step_index"] == 3
    assert "it has 0, 1, 2, 3" in call("get", step_index=9)["retmsg"]


def test_a_job_goes_on_from_a_tagged_checkpoint_under_the_grants_of_its_source(sites, trained):
    guest, host = sites
    grant = next(grant for grant in host.get("/grants")["items"] if grant["name"] == "rows")
    host.call("DELETE", f"/grants/{grant['grant_id']}")
    guest.call("PUT", "/model-tags/private-name", json={"model_version": trained})
    warm = guest.submit(**job(6, {"model_version": "private-name", "step_index": 2}, table="fresh"))
    guest.call("DELETE", "/model-tags/private-name")
    (asked,) = wait_for(lambda: host.get("/approvals")["items"], "the host to ask its owner")
    assert "rows" in json.dumps(asked["tables"])
    for site in sites:
        assert f"job {warm} uses its model" in json.dumps(site.call("POST", "/jobs/remove", json={"jobs": [trained]}))
    host.grant("demo.rows", 9999)
    succeed(sites, warm)
    np.testing.assert_allclose(weights(sites, f"/jobs/{warm}/tasks/lr/outputs/model"), after(6), atol=1e-5)
    assert (steps(host, warm), guest.job(warm)["model_version"]) == ([3, 4, 5], warm)
    assert not [path for path in host.home.job(warm).rglob("*.json") if "private-name" in path.read_text()]


def test_checkpoints_come_with_reuse_start_over_with_a_rerun_and_go_with_their_job(sites, trained):
    guest, host = sites
    again = succeed(sites, guest.call("POST", "/jobs", json=job(4) | {"reuse": True})["job_id"])
    assert "Took over" in host.task_log(again, "lr")
    assert steps(host, again) == [0, 1, 2, 3]
    guest.call("POST", f"/jobs/{again}/rerun", json={"parameters": {"lr.max_iter": 2}})
    succeed([guest], again)
    assert (steps(guest, again), steps(host, again), steps(guest, trained)) == ([0, 1], [0, 1], [0, 1, 2, 3])
    guest.call("POST", "/jobs/remove", json={"jobs": [again]})
    assert not (guest.home.root / "models" / again).exists()


@pytest.mark.parametrize(
    ("load", "message"),
    [
        ({"step_index": 7}, "kept no checkpoint at step 7"),
        ({"step_name": "best"}, "use step_index"),
        ({"component_name": "typed"}, "a model of DataTransform"),
        ({"model_id": "guest-1#model"}, "belongs to the model_id"),
        ({"model_version": "nothing"}, "There is no job"),
    ],
)
def test_a_model_that_cannot_be_loaded_is_refused_at_submit(sites, trained, load, message):
    assert message in refusal(sites[0], job(6, {"model_version": trained} | load))


def test_no_party_loads_the_model_of_a_job_that_another_initiated(sites, trained):
    load = {"model_version": trained}
    assert "only it can use that model" in refusal(sites[1], job(6, load, ("host", 10000)))
    site = Site.open(sites[0].home, {})
    try:  # the guest's site, handed the plan that an unruly host would send
        plan = submitting.check(site, **job(6, load)).documents.plan
        theirs = new_job("1" * 25, plan.model_copy(update={"initiator": Member("host", 10000)}), 9999, 0, 60)
        assert [cause.code for cause in enrol.obstacles(site.db, theirs, catalog.installed())] == ["model_missing"]
    finally:
        site.db.close()
