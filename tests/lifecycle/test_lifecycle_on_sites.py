"""Removal, retention and reports on two paired sites."""

import hashlib
import subprocess
import sys
import time
from contextlib import closing

import pytest

from fedflow.services.lifecycle import retention, retention_survey
from fedflow.services.lifecycle.retention_choice import Limits
from fedflow.services.site import Site
from tests.sites import paired, probe_job, wait_for

ROWS = "id,x\n" + "".join(f"{number},{number % 7}\n" for number in range(20))
EVERYTHING = {"keep_logs_days": 0, "keep_intermediate_days": 0, "keep_replaced_days": 0}


@pytest.fixture(scope="module")
def sites(tmp_path_factory):
    with paired(tmp_path_factory.mktemp("lifecycle"), slots=2) as servers:
        yield servers


def scaling_job(table, **job):
    """Reader, then DataTransform, which writes a table and a model."""
    conf, _ = probe_job(job=job)
    table = {"namespace": "t", "name": table} if isinstance(table, str) else table
    conf["component_parameters"] = {"common": {"reader": {"table": table}}}
    shape = {"input": {"data": {"data": ["reader.data"]}}, "output": {"data": ["data"], "model": ["model"]}}
    reader = {"module": "Reader", "output": {"data": ["data"]}}
    return conf, {"components": {"reader": reader, "shape": {"module": "DataTransform", **shape}}}


def upload(sites, name):
    return [site.upload(f"t.{name}", ROWS, drop="true")["version"] for site in sites]


def submit(site, job, **options):
    return site.call("POST", "/jobs", json={"conf": job[0], "dsl": job[1], **options})["job_id"]


def closed(sites, job_id):
    """The job at the first site, once every site has closed it."""
    for site in sites:
        wait_for(lambda site=site: site.wait(job_id)["reason"] is None, "the job to be closed")
    return sites[0].job(job_id)


def run(sites, job, **options):
    job_id = submit(sites[0], job, **options)
    assert (ended := closed(sites, job_id))["state"] == "success", ended["cause"]
    return job_id


def remove(site, *jobs):
    reply = site.call("POST", "/jobs/remove", json={"jobs": jobs})
    return {item["job_id"]: item["message"] for item in reply["items"] if not item["done"]}


def clean(site, **body):
    return site.call("POST", "/retention", json=body)


def gone(reply):
    return {(item["kind"], item["job_id"] or item["version"]) for item in reply["items"]}


def files(site, *tops):
    return {path for top in tops for path in (site.home.root / top).rglob("*") if path.is_file()}


def command(site, *words, code=0):
    line = [sys.executable, "-m", "fedflow", *words, "--home", str(site.home.root)]
    done = subprocess.run(line, capture_output=True, text=True, check=False)
    assert done.returncode == code, done.stdout + done.stderr
    return done.stdout + done.stderr


def refusal(site, path):
    reply = site.http.get(f"{site.url}/api/v1{path}", timeout=60)
    assert reply.status_code == 404, reply.text
    return reply.json()["error"]["message"]


def test_a_job_that_runs_or_is_needed_is_refused_and_the_rest_are_removed(sites):
    guest, host = sites
    running = submit(guest, probe_job(seconds=600))
    held = submit(guest, probe_job(), held=True)
    follower = submit(guest, probe_job(), after=held)
    pinned = submit(guest, probe_job(), held=True)
    guest.call("PATCH", f"/jobs/{pinned}", json={"pinned": True})
    host.wait_until_working(running)
    assert remove(guest, held) == {held: f"Job {held} was not removed: job {follower} follows it."}

    said = command(guest, "remove", running, held, follower, pinned, "nobody", code=2)
    assert f"Job {running} was not removed: it is running; stop it first." in said
    assert f"Job {pinned} was not removed: it is pinned." in said
    assert said.count("was stopped and removed") == 2
    assert "nobody" in said
    assert [guest.job(job).get("state") for job in (held, follower, pinned)] == [None, None, "waiting"]

    guest.call("POST", f"/jobs/{running}/stop", json={"force": True})
    assert remove(guest, running) == {}
    assert not list(guest.home.root.glob(f"*/{running}"))
    assert not list(guest.home.root.glob("*/.removed/*"))
    assert host.wait(running)["state"] == "canceled"
    assert host.task_log(running, "probe_0")


def test_a_model_in_use_keeps_its_job_and_a_peer_that_removed_it_fails_later_work_clearly(sites):
    guest, host = sites
    upload(sites, "model")
    trained = run(sites, scaling_job("model"))
    conf, _ = scaling_job("model", job_type="predict", model_version=trained)
    predicting = submit(guest, (conf, None), held=True)
    assert f"job {predicting} uses its model" in remove(guest, trained)[trained]
    assert guest.get(f"/jobs/{predicting}/report")["model"] == {"version": trained, "job_id": trained}

    assert remove(host, trained) == {}
    guest.call("POST", f"/jobs/{predicting}/resume")
    cause = closed(sites, predicting)["cause"]
    assert (cause["code"], cause["party_id"]) == ("model_missing", 10000)

    guest.call("POST", f"/jobs/{trained}/rerun", json={"component": "shape"})
    cause = closed(sites, trained)["cause"]
    assert (cause["code"], cause["party_id"]) == ("outputs_missing", 10000)
    guest.call("POST", f"/jobs/{trained}/rerun", json={"component": "reader"})
    assert closed(sites, trained)["state"] == "success"

    guest.call("PUT", "/model-tags/best", json={"model_version": trained})
    assert "its model has the tag best" in remove(guest, trained)[trained]
    version = guest.call("POST", f"/models/{trained}/deploy")["model_version"]
    assert f"deployed as version {version}" in remove(guest, trained)[trained]


def test_retention_removes_what_its_dry_run_lists_and_nothing_that_is_protected(sites):
    guest, _ = sites
    first = upload(sites, "kept")[0]
    pinned = run(sites, scaling_job("kept"))
    guest.call("PATCH", f"/jobs/{pinned}", json={"pinned": True})
    second = upload(sites, "kept")[0]
    plain = run(sites, scaling_job("kept"))
    third = upload(sites, "kept")[0]
    waiting = submit(guest, scaling_job("kept"), held=True)
    current = upload(sites, "kept")[0]
    assert clean(guest)["items"] == clean(guest, **dict.fromkeys(EVERYTHING, 1))["items"] == []

    before, models = files(guest, "logs", "tables"), files(guest, "models")
    sizes = {path: path.stat().st_size for path in before}
    listed = clean(guest, dry_run=True, **EVERYTHING)
    assert files(guest, "logs", "tables") == before
    assert {("logs", plain), ("intermediate", plain), ("replaced", second)} <= gone(listed)
    assert not {name for _, name in gone(listed)} & {pinned, waiting, first, third, current}
    said = command(guest, "clean", "--dry-run", "--keep-replaced-days", "0", "--disk-budget-gb", "1e-9")
    assert all(part in said for part in (second, "older than keep_replaced_days", "Would remove", "cannot be met"))

    assert clean(guest, **EVERYTHING) == {**listed, "dry_run": False}
    assert sum(sizes[path] for path in before - files(guest, "logs", "tables")) == listed["freed_bytes"]
    assert files(guest, "models") == models
    assert clean(guest, **EVERYTHING)["items"] == []

    task = f"/jobs/{plain}/tasks"
    assert "has been removed" in guest.get(f"{task}/shape/log")["text"]
    for path in ("shape/outputs/data", "shape/outputs/data/download", "reader/outputs/data"):
        assert "has been removed" in refusal(guest, f"{task}/{path}")
    assert "have been removed" in refusal(guest, f"/jobs/{plain}/logs/download")
    assert guest.get(f"{task}/shape/outputs/model")["model"]
    assert command(guest, "report", plain).count("removed, so it has no digest") == 4
    assert guest.get(f"/jobs/{pinned}/tasks/reader/outputs/data")["total"] == 20
    guest.call("POST", f"/jobs/{waiting}/resume")
    assert closed(sites, waiting)["state"] == "success"


def test_a_report_has_digests_and_costs_of_this_site_and_shared_files_are_freed_once(sites):
    guest, host = sites
    _, version = upload(sites, "report")
    origin = run(sites, scaling_job("report"))
    again = run(sites, scaling_job("report"), reuse=True)

    report = host.get(f"/jobs/{again}/report")
    reader, shape = report["tasks"]
    download = host.http.get(f"{host.url}/api/v1/jobs/{again}/tasks/shape/outputs/data/download?format=parquet")
    table = next(file for file in shape["outputs"] if file["kind"] == "table")
    assert table["sha256"] == hashlib.sha256(download.content).hexdigest()
    stored = hashlib.sha256((host.home.uploads / f"{version}.parquet").read_bytes()).hexdigest()
    assert [(file["version"], file["sha256"]) for file in reader["inputs"]] == [(version, stored)]
    assert [file["sha256"] for file in shape["inputs"]] == [stored]
    assert (reader["reused_from"], shape["reused_from"], shape["parameters"]["need_run"]) == (None, origin, True)
    assert all(reader["attempts"][0][key] for key in ("cpu_seconds", "peak_memory_mb", "release"))
    at_guest = guest.get(f"/jobs/{again}/report")
    assert at_guest["seed"] == report["seed"]
    assert [task["inputs"] + task["outputs"] for task in at_guest["tasks"] if not task["local"]] == [[], []]

    listed = {item["job_id"]: item for item in clean(host, dry_run=True, keep_intermediate_days=0)["items"]}
    assert [listed[job]["bytes"] for job in (origin, again)] == [table["bytes"]] * 2
    assert [listed[job]["freed_bytes"] for job in (origin, again)] == [0, table["bytes"]]
    assert remove(host, origin) == {}
    assert host.get(f"/jobs/{again}/report")["tasks"] == report["tasks"]


def test_a_submit_or_a_rerun_after_the_survey_keeps_its_files(sites, monkeypatch):
    guest, _ = sites
    upload(sites, "race")
    inherited, rerun, idle = (submit(guest, scaling_job("race")) for _ in range(3))
    for job_id in (inherited, rerun, idle):
        closed(sites, job_id)
    survey, heirs = retention_survey.survey, []

    def overtaken(*arguments):
        seen = survey(*arguments)
        assert {inherited, rerun, idle} <= {item.job_id for item in seen.items}
        job = scaling_job("race", inheritance_info={"job_id": inherited, "component_list": ["reader", "shape"]})
        heirs.append(submit(guest, job, held=True))
        guest.call("POST", f"/jobs/{rerun}/rerun", json={"component": "shape"})
        return seen

    monkeypatch.setattr(retention_survey, "survey", overtaken)
    site = Site.open(guest.home, guest.settings)
    with closing(site.db):
        cleaned = retention.clean(site, Limits(keep_intermediate_days=0), time.time())
    assert {choice.item.job_id for choice, _ in cleaned.removed} & {inherited, rerun, idle} == {idle}
    assert "yet to read or take over" in remove(guest, inherited)[inherited]
    guest.call("POST", f"/jobs/{heirs[0]}/resume")
    assert [closed(sites, job_id)["state"] for job_id in (heirs[0], rerun)] == ["success"] * 2


def test_bad_limits_are_refused_by_name(sites):
    guest, _ = sites
    for body in ({"keep_logs_days": -1}, {"disk_budget_gb": 0}, {"keep_log_days": 1}, {"keep_logs_days": "nan"}):
        reply = guest.http.post(f"{guest.url}/api/v1/retention", json=body)
        assert [fault["path"] for fault in reply.json()["error"]["faults"]] == list(body)


def test_a_restarted_site_applies_its_settings_unasked(sites):
    guest, host = sites
    job_id = run(sites, probe_job())
    host.stop()
    host.variables["FEDFLOW_KEEP_LOGS_DAYS"] = "0"
    host.start()
    wait_for(lambda: not host.home.logs(job_id).exists(), "retention")
    assert "has been removed" in host.get(f"/jobs/{job_id}/tasks/probe_0/log")["text"]
    assert guest.task_log(job_id, "probe_0")
