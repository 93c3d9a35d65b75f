"""Put one of everything that a user can store into two paired sites. Nothing in them expires within a century."""

import io
from contextlib import closing

import numpy as np

from fedflow.services.callers import tokens
from fedflow.services.site import Site
from fedflow.store.settings import as_toml
from tests.sites import probe_job, wait_for
from tests.stored.example import EXAMPLES

CENTURY_DAYS = 36_500
PATIENT = {"timeout": CENTURY_DAYS * 86_400}
SETTINGS = {"slots": 2, "plugin_folder": "plugins", "peer_modules": ["Mean"], "keep_logs_days": CENTURY_DAYS}
PLUGIN = """import numpy as np

from fedflow.module import fedavg_model


class Mean:
    def __init__(self, train, validate, config):
        self.x = train.rows["income"].to_numpy()

    def get_parameters(self, config):
        return [np.zeros(1)]

    def fit(self, parameters, config):
        return [np.array([self.x.mean()])], len(self.x), {}

    def evaluate(self, parameters, config):
        return float(np.mean((self.x - parameters[0]) ** 2)), len(self.x), {}


MODULE = fedavg_model("Mean", Mean)
"""
LABELLED = {"transform": {"with_label": True, "label_name": "defaulted"}}
TREES = {"num_trees": 2, "tree_param": {"max_depth": 2}, "bin_num": 8}


def configure(site, webhook_url):
    with site.home.settings.open("a") as file:
        file.writelines(f"{k} = {as_toml(v)}\n" for k, v in (SETTINGS | {"webhook_urls": [webhook_url]}).items())
    (site.home.root / "plugins").mkdir()
    (site.home.root / "plugins" / "mean.py").write_text(PLUGIN)


def fill(guest, host):
    """Gives what a test needs to know, and a model's archive. Its job is then at the host only."""
    for site, name in ((guest, "lender"), (host, "shop"), (host, "other_lender")):
        site.upload(f"example.{name}", (EXAMPLES / f"example.{name}.csv").read_text(), grant=False)
    host.grant("example", guest.party, expires_at="2200-01-01T00:00:00Z", max_jobs=100)
    host.call("DELETE", f"/grants/{host.grant('example.shop', guest.party, columns=['orders'])['grant_id']}")
    conf, dsl = probe_job()
    schedule = {"name": "often", "cron": "* * * * *", "time_zone": "Europe/Berlin", "conf": conf, "dsl": dsl}
    guest.call("POST", "/schedules", json=schedule)

    vertical, horizontal = _vertical(guest, host), _horizontal(guest, host)
    _sweep(guest)
    wait_for(lambda: guest.get("/schedules/often/firings")["total"], "a tick", timeout=90)
    guest.call("PATCH", "/schedules/often", json={"paused": True})
    for site in (guest, host):
        wait_for(lambda site=site: all(job["ended_at"] for job in site.get("/jobs")["items"]), "the jobs to end")

    version = horizontal["conf"]["job_parameters"]["common"]["model_version"]
    archive, mean = _download(guest, f"/models/{version}/archive"), weights(guest, version)
    removed = guest.call("POST", "/jobs/remove", json={"jobs": [horizontal.pop("job_id"), version]})
    assert all(outcome["done"] for outcome in removed["items"]), removed
    vertical.pop("job_id")
    known = {"predictions": [vertical, horizontal], "archived": version, "weights": mean}
    return known | {"queued": _unfinished(guest, host), "tokens": _tokens(guest)}, archive


def weights(site, version):
    """Of the FedAvg model."""
    with np.load(io.BytesIO(_download(site, f"/models/{version}/weights?format=npz&component=mean"))) as found:
        return {name: found[name].tolist() for name in found.files}


def _vertical(guest, host):
    dsl = _dsl(
        match=_step("Intersection", "transform", model=False),
        bins=_step("HeteroFeatureBinning", "match"),
        scale=_step("FeatureScale", "bins"),
        lr=_step("HeteroLR", "scale", "train_data"),
        card=_step("Scorecard", "lr", model=False, isometric_model=["bins.model", "scale.model", "lr.model"]),
        trees=_step("HeteroSecureBoost", "match", "train_data"),
        evaluation=_step("Evaluation", "lr", model=False),
    )
    keeping = {"max_iter": 3, "callback_param": {"callbacks": ["ModelCheckpoint"], "save_freq": 1}}
    common = {"bins": {"bin_num": 4}, "scale": {"method": "standard_scale"}, "lr": keeping, "trees": TREES}
    own = LABELLED | {"bins": {"transform_param": {"transform_type": "woe"}}}
    job_id = _run(guest, host, _conf("shop", common, own, {"evaluation": {"need_run": False}}), dsl, name="risk")
    guest.call("PATCH", f"/jobs/{job_id}", json={"note": "Café 😀", "tags": ["audited"], "pinned": True})
    components = [name for name in dsl["components"] if name != "evaluation"]
    version = guest.call("POST", f"/models/{job_id}/deploy", json={"components": components})["model_version"]
    guest.call("PUT", "/model-tags/production", json={"model_version": version})
    return _prediction(guest, host, "shop", "production", ("lr", "card", "trees"))


def _horizontal(guest, host):
    learners = {"lr": "HomoLR", "trees": "HomoSecureBoost"}
    dsl = _dsl(**{name: _step(module, "transform", "train_data") for name, module in learners.items()})
    dsl["components"]["mean"] = _step("FedAvg", "transform", "train_data") | {"output": {"model": ["model"]}}
    common = {"lr": {"max_iter": 3, "learning_rate": 0.001}, "trees": TREES, "mean": {"model": "Mean", "num_rounds": 2}}
    job_id = _run(guest, host, _conf("other_lender", LABELLED | common), dsl)
    return _prediction(guest, host, "other_lender", job_id, learners)


def _prediction(guest, host, table, version, components):
    conf = _conf(table, job={"job_type": "predict", "model_version": version})
    job_id = _run(guest, host, conf, None)
    outputs = {name: guest.get(f"/jobs/{job_id}/tasks/{name}/outputs/data", limit=1000) for name in components}
    return {"job_id": job_id, "conf": conf, "outputs": outputs}


def _sweep(guest):
    conf = _conf("other_lender", LABELLED | {"lr": {"max_iter": 2}})
    sweep = {"name": "tune", "parameters": {"lr.learning_rate": [0.001, 0.0001]}, "minimize": "lr.loss"}
    dsl = _dsl(lr=_step("HomoLR", "transform", "train_data"))
    guest.call("POST", "/sweeps", json={"conf": conf, "dsl": dsl, "sweep": sweep})
    wait_for(lambda: guest.get("/sweeps/tune")["ended_at"], "the sweep", timeout=300)
    assert guest.get("/sweeps/tune")["counts"]["success"] == 2


def _unfinished(guest, host):
    """Jobs that were approved, rejected and failed, and three that wait. Gives those, and the rows that one pinned."""
    for site in (guest, host):
        site.upload("private.rows", "id,x\na,1\nb,2\n", grant=False)
    conf, _ = probe_job(job=PATIENT)
    conf["component_parameters"] = {"common": {"reader": {"table": {"namespace": "private", "name": "rows"}}}}
    dsl = {"components": {"reader": {"module": "Reader", "output": {"data": ["data"]}}}}
    approved, rejected, asking = (guest.submit(conf, dsl) for _ in range(3))
    wait_for(lambda: host.get("/approvals")["total"] == 3, "the requests")
    host.call("POST", f"/approvals/{approved}/approve")
    host.call("POST", f"/approvals/{rejected}/reject", json={"reason": "Not these rows"})
    failed = guest.submit(*probe_job(fail_attempts=1))
    for site in (guest, host):
        assert [site.wait(job_id)["state"] for job_id in (approved, rejected, failed)] == ["success", *["failed"] * 2]
    guest.upload("private.rows", "id,x\nc,3\n", grant=False, drop="true")
    conf, dsl = probe_job(job=PATIENT)
    held = guest.call("POST", "/jobs", json={"conf": conf, "dsl": dsl, "held": True, "priority": 5})["job_id"]
    after = guest.call("POST", "/jobs", json={"conf": conf, "dsl": dsl, "after": held})["job_id"]
    return {"asking": asking, "held": held, "after": after, "pinned_rows": [["a", 1], ["b", 2]]}


def _tokens(guest):
    """Made past the API, which allows only ten years."""
    site = Site.open(guest.home)
    with closing(site.db):
        _, valid, secret_key = tokens.add(site, "ada", "submitter", CENTURY_DAYS, signing=True)
        _, revoked, _ = tokens.add(site, "bob", "viewer", CENTURY_DAYS, signing=False)
    guest.call("DELETE", "/tokens/bob")
    return {"valid": valid, "secret_key": secret_key, "revoked": revoked}


def _step(module, source, port="data", *, model=True, **inputs):
    outputs = {"data": ["data"], **({"model": ["model"]} if model else {})}
    return {"module": module, "input": {"data": {port: [f"{source}.data"]}, **inputs}, "output": outputs}


def _dsl(**steps):
    reader = {"module": "Reader", "output": {"data": ["data"]}}
    return {"components": {"reader": reader, "transform": _step("DataTransform", "reader"), **steps}}


def _conf(host_table, common=(), guest=(), host=(), job=None):
    roles = {
        role: {"0": {"reader": {"table": {"namespace": "example", "name": table}}, **dict(own)}}
        for role, table, own in (("guest", "lender", guest), ("host", host_table, host))
    }
    return probe_job(job=job)[0] | {"component_parameters": {"common": dict(common), "role": roles}}


def _run(guest, host, conf, dsl, **options):
    job_id = guest.call("POST", "/jobs", json={"conf": conf, "dsl": dsl, **options})["job_id"]
    assert [site.wait(job_id, 300)["state"] for site in (guest, host)] == ["success"] * 2, guest.job(job_id)["cause"]
    return job_id


def _download(site, path):
    reply = site.http.get(f"{site.url}/api/v1{path}", timeout=60)
    assert reply.ok, reply.text
    return reply.content
