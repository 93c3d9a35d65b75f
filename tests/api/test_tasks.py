from dataclasses import replace

from fedflow.spec.attempt import Cost, Output
from fedflow.spec.results import Point, Scores
from fedflow.spec.states import State


def test_a_task_is_the_initiators_unless_another_is_asked_for(alone, probe):
    path = f"/api/v1/jobs/{alone.submit(probe)}/tasks"
    task = alone.http.get(f"{path}/probe_0").json
    assert (task["role"], task["parameters"]["seconds"], task["parameters"]["rounds"]) == ("guest", 1, 0)
    assert alone.http.get(f"{path}/probe_0?party_id=10000").json["parameters"]["seconds"] == 2
    assert 'did you mean "probe_0"' in alone.http.get(f"{path}/probe0").json["error"]["message"]
    assert "guest 9999" in alone.http.get(f"{path}/probe_0?role=arbiter").json["error"]["message"]


def test_each_attempt_has_its_own_log_and_cost(alone, probe):
    job_id = alone.submit(probe)
    alone.set_attempts(job_id, "probe_0", state=State.FAILED, started=10.0, ended=20.0, cost=Cost(1, 3, 5, 70))

    def retry(job):
        again = (replace(a, number=1, state=State.RUNNING, ended=None, cost=None) for a in job.attempts)
        return replace(job, attempts=(*job.attempts, *again))

    alone.change(job_id, retry)
    for attempt in (0, 1):
        alone.write("log", job_id, "probe_0", f"try {attempt}".encode(), attempt=attempt)
    path = f"/api/v1/jobs/{job_id}/tasks/probe_0"
    assert [attempt["computing_seconds"] for attempt in alone.http.get(path).json["attempts"]] == [6, None]
    assert alone.http.get(f"{path}/log").json == {"text": "try 1", "next_offset": 5, "complete": False}
    assert alone.http.get(f"{path}/log?attempt=0").json == {"text": "try 0", "next_offset": 5, "complete": True}
    assert alone.http.get(f"{path}/log?attempt=2").status_code == 404


def test_a_log_is_never_cut_inside_a_character(alone, probe):
    job_id, text = alone.submit(probe), "aé训练🙂\n" * 3
    path = f"/api/v1/jobs/{job_id}/tasks/probe_0/log"
    alone.write("log", job_id, "probe_0", text.encode()[:5])
    assert alone.http.get(path).json == {"text": "aé", "next_offset": 3, "complete": False}
    alone.write("log", job_id, "probe_0", text.encode())
    alone.set_attempts(job_id, "probe_0", state=State.SUCCESS)
    for limit in (4, 5, 7):
        read, page = "", {"next_offset": 0, "complete": False}
        while not page["complete"]:
            page = alone.http.get(f"{path}?offset={page['next_offset']}&limit={limit}").json
            read += page["text"]
        assert read == text
    assert alone.http.get(f"{path}?offset=2").json["text"] == text[2:]


def test_metrics_join_points_into_curves_and_leave_out_a_half_written_line(alone, probe):
    job_id = alone.submit(probe)
    points = [Point(name="loss", step_label="epoch", step=step, value=1 / step) for step in (1, 2, 4)]
    lines = [item.model_dump_json() for item in (Scores(name="fit", values={"auc": 0.9}), *points)]
    alone.write("results", job_id, "probe_0", "\n".join(lines).encode()[:-5])
    alone.write("summary", job_id, "probe_0", b'{"epochs": 2}')
    metrics = alone.http.get(f"/api/v1/jobs/{job_id}/tasks/probe_0/metrics").json
    assert [result["type"] for result in metrics["results"]] == ["scores", "curve"]
    assert (metrics["results"][1]["series"], metrics["summary"]) == ({"loss": [1, 0.5]}, {"epochs": 2})


def test_outputs_can_be_shown_and_downloaded(alone, probe):
    alone.upload("t")
    job_id = alone.submit(probe)
    model = alone.write("output_model", job_id, "probe_0", b'{"weights": [1]}')
    outputs = (Output("data", "table", alone.file_of("t"), 3), Output("model", "model", model))
    alone.set_attempts(job_id, "probe_0", state=State.SUCCESS, outputs=outputs)
    path = f"/api/v1/jobs/{job_id}/tasks/probe_0/outputs"
    shown = alone.http.get(f"{path}/data?offset=1&limit=1").json
    assert shown == {"kind": "table", "columns": ["id", "y", "x"], "rows": [["b", 0, -1.5]], "total": 3}
    assert alone.http.get(f"{path}/data/download").text.splitlines()[:2] == ["id,y,x", "a,1,0.5"]
    assert alone.http.get(f"{path}/data/download?format=parquet").data == alone.uploads()[0].read_bytes()
    assert alone.http.get(f"{path}/model").json == {"kind": "model", "model": {"weights": [1]}}
    assert alone.http.get(f"{path}/model/download").json == {"weights": [1]}
    assert alone.http.get(f"{path}/model/download?format=csv").status_code == 400
    assert "Choose from data, model" in alone.http.get(f"{path}/other").json["error"]["message"]


def test_a_skipped_task_has_an_empty_log_that_is_complete(alone, probe):
    probe["conf"]["component_parameters"] = {"common": {"probe_0": {"need_run": False}}}
    path = f"/api/v1/jobs/{alone.submit(probe)}/tasks/probe_0"
    assert alone.http.get(path).json["state"] == "skipped"
    assert alone.http.get(f"{path}/log").json == {"text": "", "next_offset": 0, "complete": True}
    assert alone.http.get(f"{path}/metrics").json == {"results": [], "summary": {}}


def test_the_coordinator_knows_a_remote_tasks_parameters_but_has_none_of_its_files(pair, probe):
    guest, _ = pair
    path = f"/api/v1/jobs/{guest.submit(probe)}/tasks/probe_0"
    task = guest.http.get(f"{path}?role=host").json
    assert (task["local"], task["parameters"]["seconds"]) == (False, 2)
    for part in ("log", "metrics", "outputs/data", "outputs/data/download"):
        assert "stay at that party's site" in guest.http.get(f"{path}/{part}?role=host").json["error"]["message"]
