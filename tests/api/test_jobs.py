import time
from dataclasses import replace

from fedflow.scheduler.enrol import enrol
from fedflow.spec.causes import Cause
from fedflow.spec.job import Documents, halt, new_job
from fedflow.spec.states import State
from fedflow.spec.views import conf_for_party
from fedflow.store import jobs


def test_a_submitted_job_shows_its_graph_its_tables_and_why_it_waits(alone, pipeline):
    alone.upload("guest")
    alone.upload("host", "id,z\na,1\n")
    job_id = alone.submit(pipeline)
    alone.upload("guest", "id,x\na,1\n", drop=True)
    job = alone.http.get(f"/api/v1/jobs/{job_id}").json
    assert (job["state"], job["reason"]) == ("waiting", "this site's scheduler is not running")
    assert job["board_url"].endswith(f":9380/index.html#/dashboard?job_id={job_id}&role=guest&party_id=9999")
    assert job["created_at"].endswith("Z")
    assert [(c["name"], c["upstream"]) for c in job["components"]] == [("reader_0", []), ("transform_0", ["reader_0"])]
    assert {table["name"]: table["rows"] for table in job["tables"]} == {"guest": 3, "host": 1}
    assert alone.http.get(f"/api/v1/jobs/{job_id}/conf").json == pipeline


def test_an_invalid_job_gets_every_fault_and_checking_stores_nothing(alone, probe):
    assert alone.http.post("/api/v1/jobs/check", json=probe).json == {"valid": True, "faults": [], "notes": []}
    del probe["conf"]["initiator"]
    probe["conf"]["component_parameters"]["common"] = {"probe_0": {"round": 1}}
    checked = alone.http.post("/api/v1/jobs/check", json=probe).json
    assert not checked["valid"]
    for reply in (alone.http.post("/api/v1/jobs", json=probe).json["error"], checked):
        paths = {fault["path"] for fault in reply["faults"]}
        assert paths == {"conf.initiator", "conf.component_parameters.common.probe_0.round"}
    assert alone.http.get("/api/v1/jobs").json["total"] == 0
    assert not (alone.site.home.root / "jobs").exists()


def test_an_idempotency_key_gives_the_same_job_for_the_same_body_only(alone, probe):
    first, again = (alone.http.post("/api/v1/jobs", json=probe, headers={"Idempotency-Key": "k"}) for _ in range(2))
    assert (first.status_code, again.status_code, again.json["job_id"]) == (201, 200, first.json["job_id"])
    probe["conf"]["component_parameters"] = {}
    assert alone.http.post("/api/v1/jobs", json=probe, headers={"Idempotency-Key": "k"}).status_code == 409


def test_jobs_are_listed_newest_first_by_page_and_by_state(alone, probe):
    ids = [alone.submit(probe) for _ in range(4)]
    alone.succeed(ids[0])
    page = alone.http.get("/api/v1/jobs?offset=1&limit=2").json
    assert ([job["job_id"] for job in page["items"]], page["total"]) == ([ids[2], ids[1]], 4)
    assert "components" not in page["items"][0]
    done = alone.http.get("/api/v1/jobs?state=success").json
    assert ([(job["job_id"], job["elapsed_seconds"]) for job in done["items"]], done["total"]) == ([(ids[0], 3)], 1)


def test_no_duration_is_negative_after_the_clock_steps_back(alone, probe):
    job_id = alone.submit(probe)
    alone.change(job_id, lambda job: replace(job, status=replace(job.status, ended=job.created - 600)))
    alone.set_attempts(job_id, "probe_0", state=State.RUNNING, started=time.time() + 600)
    job = alone.http.get(f"/api/v1/jobs/{job_id}").json
    assert job["elapsed_seconds"] == job["components"][0]["elapsed_seconds"] == 0


def test_stopping_a_job_that_succeeded_says_so_and_changes_nothing(alone, probe):
    job_id = alone.submit(probe)
    alone.succeed(job_id)
    reply = alone.http.post(f"/api/v1/jobs/{job_id}/stop").json
    assert (reply["stopped"], reply["job"]["state"]) == (False, "success")
    assert "already ended" in reply["message"]


def test_the_coordinator_names_the_table_that_a_peer_lacks(pair, pipeline):
    guest, _ = pair
    guest.upload("guest")
    job_id = guest.submit(pipeline)
    guest.change(job_id, lambda job: halt(job, State.FAILED, Cause("table_missing", 10000, "host", "reader_0")))
    job = guest.http.get(f"/api/v1/jobs/{job_id}").json
    assert (job["cause"]["party_id"], job["cause"]["message"]) == (10000, "the table demo.host does not exist")
    assert {table["name"]: table["rows"] for table in job["tables"]} == {"guest": 3, "host": None}
    assert {party["party_id"]: party["local"] for party in job["parties"]} == {9999: True, 10000: False}
    (record,) = guest.http.post("/v1/job/query", json={"job_id": job_id}).json["data"]
    assert "reader_0 on host 10000: the table demo.host does not exist" in record["f_description"]


def test_another_site_shows_only_its_own_part_and_a_stop_there_is_provisional(pair, pipeline):
    guest, host = pair
    guest.upload("guest")
    host.upload("host")
    job_id = guest.submit(pipeline)
    whole = jobs.documents(guest.site.db, job_id)
    conf = conf_for_party(whole.conf, whole.plan, 10000)
    own = Documents(plan=whole.plan.for_party(10000), dsl=whole.dsl, conf=conf, pipeline_dsl={})
    enrol(
        host.site.db,
        host.site.home,
        host.site.settings,
        new_job(job_id, own.plan, 10000, time.time(), 60),
        own,
        host.site.modules,
    )

    path = f"/api/v1/jobs/{job_id}"
    assert [table["name"] for table in host.http.get(path).json["tables"]] == ["host"]
    assert {task["role"] for task in host.http.get(f"{path}/tasks").json["items"]} == {"host"}
    assert host.http.get(f"{path}/tasks/reader_0").json["role"] == "host"
    assert host.http.get(f"{path}/tasks/reader_0?role=guest").status_code == 404
    reply = host.http.post(f"{path}/stop").json
    assert (reply["stopped"], reply["job"]["state"], reply["job"]["provisional"]) == (True, "canceled", True)


def test_only_a_job_that_succeeded_can_be_deployed(alone, pipeline):
    alone.upload("guest")
    alone.upload("host")
    job_id = alone.submit(pipeline)
    path = f"/api/v1/models/{job_id}/deploy"
    assert "only a job that succeeded" in alone.http.post(path).json["error"]["faults"][0]["message"]
    alone.succeed(job_id)
    reply = alone.http.post(path)
    assert (reply.status_code, reply.json["job_id"]) == (201, job_id)
    assert reply.json["dsl"]["components"]["transform_0"]["input"]["model"] == ["pipeline.transform_0.model"]
    assert alone.http.post(path, json={"components": ["reader_0"], "dsl": reply.json["dsl"]}).status_code == 400
    assert alone.http.post("/api/v1/models/1/deploy").status_code == 404
