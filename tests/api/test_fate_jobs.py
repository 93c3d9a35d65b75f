"""FATE's routes for finding jobs and tasks, for their files and results, and for running them again."""

import io
import json
import tarfile
from dataclasses import replace

import pytest

from fedflow.compat import records
from fedflow.home import AttemptKey, publish
from fedflow.scheduler.enrol import enrol
from fedflow.spec.attempt import Output
from fedflow.spec.causes import Cause
from fedflow.spec.job import Documents, new_job
from fedflow.spec.members import Member
from fedflow.spec.results import Curve, Point, Scores
from fedflow.spec.states import State
from fedflow.spec.views import conf_for_party
from fedflow.store import jobs, schema
from tests.api.test_fate_routes import call

GUEST = {"role": "guest", "party_id": "9999"}


def unpacked(reply):
    with tarfile.open(fileobj=io.BytesIO(reply.data), mode="r:gz") as archive:
        return {name: archive.extractfile(name).read().decode() for name in archive.getnames()}


def finished(served, job):
    job_id = served.submit(job)
    for name in job["dsl"]["components"]:
        served.set_attempts(job_id, name, state=State.SUCCESS)
    served.succeed(job_id)
    return job_id


def with_output(served, job_id, text="id,x\na,1\n"):
    served.upload("t", text)
    home = served.site.home
    path = home.output_table(AttemptKey(job_id, "probe_0", Member("guest", 9999), 0), "data")
    with publish(path, durable=False) as file:
        file.write((home.root / served.file_of("t")).read_bytes())
    output = Output("data", "table", str(path.relative_to(home.root)), 1)

    def change(job):
        return replace(
            job, attempts=tuple(replace(a, outputs=(output,) * (a.member.role == "guest")) for a in job.attempts)
        )

    served.change(job_id, change)
    return path


@pytest.fixture
def chain(probe):
    first = {"module": "Probe", "output": {"data": ["data"]}}
    second = {"module": "Probe", "input": {"data": {"data": ["probe_0.data"]}}}
    return {**probe, "dsl": {"components": {"probe_0": first, "probe_1": second, "probe_2": {"module": "Probe"}}}}


def test_jobs_are_found_by_any_filter_and_listed_newest_first(alone, probe, chain, monkeypatch):
    old, new = finished(alone, probe), alone.submit(chain)

    def found(**filters):
        return [(record["f_job_id"], record["f_role"]) for record in call(alone, "job/query", **filters)["data"]]

    assert found(**GUEST) == [(new, "guest"), (old, "guest")]
    assert sorted(found(status="success")) == [(old, "guest"), (old, "host")]
    assert found(component_name="probe_1", party_id=10000) == [(new, "host")]
    listed = call(alone, "job/list/job", limit=1, page=2)["data"]
    assert (listed["count"], [(job["job_id"], job["partners"]) for job in listed["jobs"]]) == (2, [(old, [10000])])
    alone.change(new, lambda job: replace(job, status=replace(job.status, state=State.SUSPENDED)))
    assert [record["f_status"] for record in call(alone, "job/query", status="waiting")["data"]] == ["waiting"] * 2
    monkeypatch.setattr(records, "MOST", 3)
    cut = call(alone, "job/query")
    assert (len(cut["data"]), "only the newest 3" in cut["retmsg"]) == (3, True)


def test_a_task_is_found_by_the_state_of_its_latest_attempt(alone, chain):
    job_id = finished(alone, chain)
    call(alone, "job/rerun", job_id=job_id, component_name="probe_1", force=True)
    (waiting,) = call(alone, "job/task/query", status="waiting", **GUEST)["data"]
    assert (waiting["f_task_id"], waiting["f_task_version"]) == (f"{job_id}_probe_1", 1)
    assert call(alone, "job/task/query", component_name="probe_1", status="success")["retcode"] == 101
    listed = call(alone, "job/list/task", limit=4, page=2)["data"]
    assert (listed["count"], [task["component_name"] for task in listed["tasks"]]) == (6, ["probe_2"] * 2)
    assert set(call(alone, "tracking/component/list", job_id=job_id)["data"]["components"]) == {
        *chain["dsl"]["components"]
    }


@pytest.mark.parametrize(
    ("named", "again"),
    [({"component_name": "probe_0"}, {"probe_0", "probe_1"}), ({}, {"probe_0", "probe_1", "probe_2"})],
)
def test_what_succeeded_runs_again_only_with_force(alone, chain, named, again):
    job_id = finished(alone, chain)
    assert "--force" in call(alone, "job/rerun", job_id=job_id, **named)["retmsg"]
    assert call(alone, "job/rerun", job_id=job_id, force=True, **named)["retcode"] == 0
    assert {task["f_component_name"] for task in call(alone, "job/task/query", status="waiting")["data"]} == again


def test_updates_are_checked_and_kept_for_the_next_rerun(alone, chain):
    job_id = finished(alone, chain)
    ran = jobs.documents(alone.site.db, job_id)

    def update(**sections):
        return call(alone, "job/parameter/update", job_id=job_id, **sections)

    def seconds(role):
        where = {"job_id": job_id, "component_name": "probe_0", "role": role}
        return call(alone, "tracking/component/parameters", **where)["data"]["ComponentParam"]["seconds"]

    assert "seconds" in update(component_parameters={"common": {"probe_2": {"seconds": -1}}})["retmsg"]
    assert "probe_9" in update(component_parameters={"common": {"probe_9": {"seconds": 1}}})["retmsg"]
    assert "job_type" in update(job_parameters={"common": {"job_type": "predict"}})["retmsg"]
    assert update(component_parameters={"common": {"probe_0": {"seconds": 5}}})["data"]["components"] == ["probe_0"]
    update(component_parameters={"role": {"host": {"0": {"probe_0": {"seconds": 7}}}}}, job_parameters={"timeout": 99})
    assert (seconds("guest"), jobs.get(alone.site.db, job_id).status.state) == (1, State.SUCCESS)
    assert jobs.documents(alone.site.db, job_id) == ran
    assert json.loads((alone.site.home.job(job_id) / "job_runtime_conf.json").read_text()) == ran.conf
    waiting = call(alone, "job/config", job_id=job_id)["data"]["runtime_conf"]
    assert waiting["job_parameters"]["common"]["timeout"] == 99
    assert call(alone, "job/rerun", job_id=job_id)["retcode"] == 0
    job = jobs.get(alone.site.db, job_id)
    assert (seconds("guest"), seconds("host"), job.plan.timeout, job.status.steps["probe_2"].attempt) == (5, 7, 99, 0)
    assert jobs.documents(alone.site.db, job_id).conf == waiting
    assert alone.site.db.count(schema.JobUpdateRow.select()) == 0
    assert "has not ended" in update(job_parameters={"timeout": 5})["retmsg"]


def test_a_host_sees_nothing_of_the_guests_parameters(pair, pipeline):
    guest, host = pair
    pipeline["conf"]["component_parameters"]["role"]["guest"]["0"]["reader_0"]["table"]["name"] = "secret"
    guest.upload("secret")
    job_id = guest.submit(pipeline)
    whole = jobs.documents(guest.site.db, job_id)
    plan, site = whole.plan.for_party(10000), host.site
    told = Documents(plan=plan, dsl=whole.dsl, conf=conf_for_party(whole.conf, whole.plan, 10000), pipeline_dsl={})
    enrol(site.db, site.home, site.settings, new_job(job_id, plan, 10000, 1e9, 60), told, site.modules)
    task = {"component_name": "reader_0"}
    asked = [("job/query", {}), ("job/list/job", {}), ("job/config", {})]
    asked += [("job/task/query", task), ("job/list/task", task), ("tracking/component/parameters", task)]
    for route, more in asked:
        assert "secret" in json.dumps(call(guest, route, job_id=job_id, **more))
        own = call(host, route, job_id=job_id, **more)
        assert (own["retcode"], "secret" in json.dumps(own)) == (0, False)
    assert call(host, "tracking/component/parameters", job_id=job_id, **task, **GUEST)["retcode"] == 101
    assert {task["f_role"] for task in call(guest, "job/task/query")["data"]} == {"guest"}
    assert "only it can" in call(host, "job/parameter/update", job_id=job_id, job_parameters={"timeout": 5})["retmsg"]


def test_a_viewer_gets_scores_but_no_curve_over_rows_and_no_quoted_cell(pair, probe):
    guest, _ = pair
    job_id = guest.submit(probe)
    rates = {"true positive rate": [0, 1], "false positive rate": [0, 0.5]}
    results = [
        Scores(name="scores", subject="lr", values={"auc": 0.75}),
        Curve(name="ks", subject="lr", x_label="share", y_label="rate", x=[0, 1], series=rates),
        Point(name="loss", step_label="epoch", step=0, value=0.5),
    ]
    guest.write("results", job_id, "probe_0", "".join(f"{r.model_dump_json()}\n" for r in results).encode())
    guest.set_attempts(job_id, "probe_0", state=State.FAILED, cause=Cause("bad_input", 9999, detail="the cell Ada"))
    where = {"job_id": job_id, "component_name": "probe_0", **GUEST}
    train = call(guest, "tracking/component/metric/all", **where)["data"]["train"]
    assert train["lr"] == {"data": [["auc", 0.75]], "meta": {"name": "lr", "metric_type": "EVALUATION_SUMMARY"}}
    assert (train["loss"]["data"], train["loss"]["meta"]["metric_type"]) == ([[0, 0.5]], "LOSS")
    fpr = {**where, "metric_namespace": "train", "metric_name": "lr_ks_fpr"}
    assert call(guest, "tracking/component/metric_data", **fpr)["data"] == [[0, 0], [1, 0.5]]
    assert "Ada" in json.dumps(call(guest, "job/task/query"))

    token = guest.http.post("/api/v1/tokens", json={"name": "v", "role": "viewer"}).json["token"]
    guest.http.environ_base["HTTP_AUTHORIZATION"] = f"Bearer {token}"
    assert call(guest, "tracking/component/metrics", **where)["data"] == {"train": ["lr", "loss"]}
    assert call(guest, "tracking/component/metric_data", **fpr)["data"] == []
    assert "Ada" not in json.dumps(call(guest, "job/task/query"))


def test_logs_come_in_fates_layout_and_their_download_is_audited(alone, probe):
    job_id = alone.submit(probe)
    errors = "2030-01-01T00:00:01.000Z ERROR broke\nTraceback\n"
    text = f"2030-01-01T00:00:00.000Z INFO began\n{errors}2030-01-01T00:00:02.000Z INFO left\n"
    alone.write("log", job_id, "probe_0", text.encode())
    files = unpacked(alone.http.post("/v1/job/log/download", json={"job_id": job_id}))
    assert files["guest/9999/INFO.log"] == files["guest/9999/probe_0/INFO.log"] == text
    assert (files["guest/9999/ERROR.log"], files["host/10000/INFO.log"]) == (errors, "")
    assert alone.http.get("/api/v1/audit?action=data.download").json["total"] == 1


def test_a_refusal_is_not_saved_as_the_file_that_was_asked_for(alone):
    task = {"job_id": "1", "component_name": "a"}
    replies = [
        alone.http.post("/v1/job/log/download", json={"job_id": "1"}),
        alone.http.get("/v1/tracking/component/output/data/download", json=task),
        alone.http.post("/v1/tracking/component/summary/download", json={**task, "filename": "s.json"}),
        alone.http.post("/v1/job/dsl/generate", json={"train_dsl": "{", "cpn_str": "a", "filename": "d.json"}),
    ]
    assert [(r.status_code, r.json["retcode"]) for r in replies] == [(404, 101)] * 3 + [(400, 100)]


def test_predictions_come_as_fates_pipeline_parses_them(alone, probe):
    job_id = finished(alone, probe)
    with_output(alone, job_id, 'id,predict_detail,type\n"a""b","{""0"": 0.25, ""1"": 0.75}",train\n')
    where = {"job_id": job_id, "component_name": "probe_0"}
    rows = unpacked(alone.http.get("/v1/tracking/component/output/data/download", json=where))["data.csv"]
    assert rows.splitlines()[1] == """"a""b","{'0': 0.25, '1': 0.75}",train"""


@pytest.mark.parametrize("weights", [{"weights": {"a": 2.0}}, {"columns": ["a"], "weights": [2.0]}])
def test_a_linear_model_has_fates_keys(alone, probe, weights):
    job_id = finished(alone, probe)
    documents = jobs.documents(alone.site.db, job_id)
    linear = (documents.plan.components[0].model_copy(update={"module": "HomoLR"}),)
    plan = documents.plan.model_copy(update={"components": linear})
    jobs.put_documents(alone.site.db, job_id, documents.model_copy(update={"plan": plan}))
    where = {"job_id": job_id, "component_name": "probe_0"}
    assert call(alone, "tracking/component/output/model", **where)["data"] == {}
    path = alone.write("output_model", job_id, "probe_0", json.dumps({**weights, "intercept": 0.5}).encode())
    alone.set_attempts(job_id, "probe_0", outputs=(Output("model", "model", path),))
    model = call(alone, "tracking/component/output/model", **where)["data"]
    assert (model["header"], model["weight"], model["intercept"]) == (["a"], {"a": 2.0}, 0.5)
    assert alone.http.get("/api/v1/audit?action=data.read").json["total"] == 1

    by_class = {"one_vs_rest": [{**weights, "intercept": n} for n in range(3)], "classes": [2, 4, 6]}
    alone.write("output_model", job_id, "probe_0", json.dumps(by_class).encode())
    result = call(alone, "tracking/component/output/model", **where)["data"]["oneVsRestResult"]
    assert result["oneVsRestClasses"] == ["2", "4", "6"]
    assert [part["intercept"] for part in result["completedModels"]] == [0, 1, 2]


def test_an_output_has_a_name_for_readers_and_is_cleaned_only_where_asked_and_allowed(alone, chain, pipeline):
    job_id = finished(alone, chain)
    path = with_output(alone, job_id)
    where = {"job_id": job_id, "component_name": "probe_0", **GUEST}
    (table,) = call(alone, "tracking/component/output/data/table", **where)["data"]
    assert call(alone, "job/data/view/query", **where)["data"][0]["f_table_name"] == table["table_name"]
    reader = {"table": {"namespace": table["table_namespace"], "name": table["table_name"]}}
    conf = {**pipeline["conf"], "role": {"guest": [9999]}, "component_parameters": {"common": {"reader_0": reader}}}
    later = alone.submit({**pipeline, "conf": conf})
    read = call(alone, "tracking/component/parameters", job_id=later, component_name="reader_0")["data"]
    assert read["ComponentParam"]["table"]["job_id"] == job_id
    assert "has not ended" in call(alone, "job/clean", job_id=later)["retmsg"]

    alone.http.patch(f"/api/v1/jobs/{job_id}", json={"pinned": True})
    assert "pinned" in call(alone, "job/clean", job_id=job_id)["retmsg"]
    alone.http.patch(f"/api/v1/jobs/{job_id}", json={"pinned": False})
    assert (call(alone, "job/clean", job_id=job_id, role="host")["retcode"], path.exists()) == (0, True)
    assert (call(alone, "job/clean", **where)["retcode"], path.exists()) == (0, False)
    assert call(alone, "job/data/view/query", **where)["retcode"] == 101
    assert alone.http.get("/api/v1/audit?action=job.clean").json["total"] == 2


def test_a_predict_dsl_is_made_from_a_training_dsl_alone(alone, pipeline):
    given = {"train_dsl": json.dumps(pipeline["dsl"]), "version": "2"}
    made = call(alone, "job/dsl/generate", **given, cpn_str="[reader_0, transform_0]")["data"]
    assert made["components"]["transform_0"]["input"]["model"] == ["pipeline.transform_0.model"]
    saved = alone.http.post("/v1/job/dsl/generate", json={**given, "cpn_str": ["transform_0"], "filename": "../x"})
    assert saved.json == made
    assert "transform_0" in call(alone, "job/dsl/generate", **given, cpn_str="transfrom_0")["retmsg"]


def test_the_site_reports_its_versions_and_free_slots(serve, probe):
    served = serve(slots=3)
    job_id = served.submit(probe)
    served.change(job_id, lambda job: replace(job, status=replace(job.status, slots=2, phase="active")))
    data = call(served, "resource/query")["data"]
    assert [data["computing_engine_resource"][name] for name in ("f_cores", "f_remaining_cores")] == [3, 1]
    assert [(use["job_id"], use["core"]) for use in data["use_resource_job"]] == [(job_id, 2)]
    assert "fedflow" in call(served, "server/version/get")["data"]
    assert call(served, "version/get", module="API")["data"] == {"API": "v1"}


def test_files_of_other_versions_are_named(alone, probe):
    def refusal(conf, dsl):
        return call(alone, "job/submit", job_runtime_conf=conf, job_dsl=dsl)["retmsg"]

    old_dsl = {"components": {"dataio_0": {"module": "DataIO", "input": {"data": {"data": ["args.train_data"]}}}}}
    assert "DSL is in version 1" in refusal(probe["conf"], old_dsl)
    assert "DSL version 1" in refusal({"role_parameters": {}}, old_dsl)
    assert "FATE 2" in refusal({"dag": {}, "schema_version": "2.0.0"}, {})
    assert "FATE 2" in refusal(probe["conf"], {"dag": {}})
