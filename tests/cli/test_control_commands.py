import http.server
import json
import threading
from contextlib import contextmanager

import pytest

from fedflow import rest
from tests import sites
from tests.sites import probe_job, wait_for


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with sites.standalone(tmp_path_factory.mktemp("site"), slots=1) as server:
        yield server


@pytest.fixture
def user(shell, server):
    yield shell.having(FEDFLOW_HOME=server.home.root)
    server.call("POST", "/jobs/stop", json={"states": ["waiting", "running", "suspended"]})
    server.call("PATCH", "/queue", json={"mode": "open", "slots": None})


def _submit(server, documents=None, **options):
    conf, dsl = documents or probe_job()
    return server.call("POST", "/jobs", json={"conf": conf, "dsl": dsl, **options})["job_id"]


def _conf(shell):
    conf, dsl = probe_job()
    (shell.folder / "conf.json").write_text(json.dumps({**conf, "dsl": dsl}))
    return "conf.json"


@contextmanager
def _started(shell, *words):
    with shell.start(*words) as process:
        try:
            yield process
        finally:
            process.kill()


def _line_with(stream, words):
    return next(line for line in stream if words in line)


def test_a_job_is_submitted_with_its_options_found_by_its_labels_and_released(user, server):
    earlier = _submit(server, name="earlier")
    flags = ["--name", "march", "--tag", "monthly", "--tag", "eu", "--priority", -3, "--held", "--after", "earlier"]
    assert "fedflow release march" in user.run("submit", "-c", _conf(user), *flags).stdout
    job = server.job("march")
    assert [job[key] for key in ("tags", "priority", "held", "after")] == [["eu", "monthly"], -3, True, earlier]
    user.run("label", "march", "--name", "april", "--untag", "eu", "--tag", "us", "--note", "late rows", "--pin")
    job = server.job("april")
    assert [job[key] for key in ("tags", "note", "pinned")] == [["monthly", "us"], "late rows", True]
    for flags in (["--tag", "us"], ["--search", "LATE"]):
        _, row = user.run("list", *flags).stdout.splitlines()
        assert row.split()[:3] == [job["job_id"], "april", "waiting"]
    user.run("release", "april")
    assert server.wait("april")["state"] == "success"
    assert user.json("label", "april", "--name", "")["name"] is None


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["submit", "-c", "conf.json", "--name", "7up"], "starts with an ASCII letter"),
        (["submit", "-c", "conf.json", "--dry-run", "--held"], "--dry-run"),
        (["stop", "--force"], "Say which jobs"),
        (["stop", "--state", "waiting", "--tag", ""], "tag: a name starts"),
        (["rerun", "x", "--set", "lr.alpha"], "PATH=VALUE"),
        (["queue", "slots", "2", "--reset"], "either"),
    ],
)
def test_bad_input_is_refused_with_its_cause(user, words, cause):
    _conf(user)
    assert cause in user.run(*words, code=2).stderr


def test_status_shows_retries_reuse_conditions_and_what_success_did(user, server):
    server.upload("my.rows", "id,x\na,1\n")
    saving = {"on_success": {"save": [{"output": "reader.data", "namespace": "my", "name": "best"}]}}
    conf, dsl = probe_job(length=2, rounds=1, job=saving)
    conf["component_parameters"]["common"]["probe_1"] = {"fail_attempts": 1}
    conf["component_parameters"]["common"]["reader"] = {"table": {"namespace": "my", "name": "rows"}}
    dsl["components"]["reader"] = {"module": "Reader", "output": {"data": ["data"]}}
    dsl["components"]["probe_1"] |= {"retries": 1, "retry_delay": 0}
    dsl["components"]["spare"] = {"module": "Probe", "when": "probe_0.rounds > 5"}
    first = server.wait(_submit(server, (conf, dsl), reuse=True))["job_id"]
    shown = user.run("status", first[-9:]).stdout
    assert "retry 1" in _line_with(shown.splitlines(), "probe_1")
    assert "skipped" in _line_with(shown.splitlines(), "only when probe_0.rounds > 5")
    assert "best" in _line_with(shown.splitlines(), "On success")
    assert "Nothing has been logged" in user.run("logs", first, "spare", "--follow").stderr
    (user.folder / "again.json").write_text(json.dumps({**conf, "dsl": dsl}))
    assert f"reused from job {first}" in user.run("submit", "-c", "again.json", "--reuse", "--wait").stdout


def test_wait_takes_several_jobs_and_succeeds_only_if_all_do(user, server):
    good, bad = _submit(server, name="good"), _submit(server, probe_job(fail_attempts=1))
    held = _submit(server, held=True)
    assert [job["state"] for job in user.json("wait", "good", bad, code=1)["items"]] == ["success", "failed"]
    result = user.run("wait", held, "good", "--timeout", 0, code=124)
    assert f"job {held} goes on" in result.stderr and f"{good} (good): success" in result.stdout
    server.call("POST", f"/jobs/{held}/resume")
    user.run("wait", held, good)


def test_stop_reports_unknown_names_stops_the_rest_and_exits_with_2(user, server):
    named, tagged, other = (_submit(server, held=True, **labels) for labels in ({"name": "x"}, {"tags": ["y"]}, {}))
    result = user.run("stop", "nobody", "x", code=2)
    assert "nobody" in result.stderr and named in result.stdout
    stopped = user.json("stop", "--tag", "y", "--state", "waiting", "--force")
    assert [item["job_id"] for item in stopped["items"]] == [tagged]
    assert [server.wait(job_id)["state"] for job_id in (named, tagged)] == ["canceled", "canceled"]
    assert server.job(other)["state"] == "waiting"


def test_stop_takes_the_jobs_of_a_sweep(user, server):
    (conf, dsl), other = probe_job(seconds=600), _submit(server, held=True)
    sweep = {"name": "naps", "parameters": {"probe_0.rounds": [1]}, "maximize": "probe_0.rounds"}
    server.call("POST", "/sweeps", json={"conf": conf, "dsl": dsl, "sweep": sweep})
    (trial,) = wait_for(lambda: server.get("/jobs", state="running")["items"])
    assert [item["job_id"] for item in user.json("stop", "--sweep", "naps")["items"]] == [trial["job_id"]]
    assert server.job(other)["state"] == "waiting"


def test_rerun_changes_parameters_and_keeps_what_succeeded(user, server):
    conf, dsl = probe_job(length=2)
    conf["component_parameters"]["common"]["probe_1"] = {"fail_attempts": 9}
    server.wait(_submit(server, (conf, dsl), name="flawed"))
    job = user.json("rerun", "flawed", "--set", "probe_1.fail_attempts=0", "--wait")
    assert [component["attempt"] for component in job["components"]] == [0, 1]
    assert "--from" in user.error("rerun", "flawed")["message"]
    user.run("rerun", "flawed", "--from", "probe_0")
    pieces = map(json.loads, user.run("logs", "flawed", "probe_1", "--follow", "--json").stdout.splitlines())
    assert {piece["attempt"] for piece in pieces} == {0, 1, 2}


def test_wait_and_logs_follow_a_job_through_a_suspension_a_new_name_and_a_retry(user, server):
    job_id = _submit(server, probe_job(fail_attempts=1, job={"auto_retries": 1, "auto_retry_delay": 2}), held=True)
    server.call("PATCH", f"/jobs/{job_id}", json={"name": "bumpy"})
    with _started(user, "wait", "bumpy") as waiting, _started(user, "logs", "bumpy", "--follow") as following:
        _line_with(waiting.stdout, "held")
        server.call("POST", "/jobs/bumpy/resume")
        wait_for(lambda: server.job(job_id)["state"] == "running")
        server.call("POST", "/jobs/bumpy/suspend")
        _line_with(following.stdout, "attempt 0 <==")
        _line_with(waiting.stdout, "suspended until it is resumed")
        assert "suspended" in user.run("suspend", "bumpy").stdout
        server.call("PATCH", "/jobs/bumpy", json={"name": "renamed"})
        user.run("resume", "renamed")
        assert "attempt 1 <==" in following.stdout.read() and following.wait() == 0
        assert "retry 1" in waiting.stdout.read() and waiting.wait() == 0


def test_the_queue_is_shown_and_steered(user, server):
    holder = _submit(server, probe_job(seconds=600), name="holder")
    server.wait_until_working(holder)
    queued = _submit(server, priority=7)
    lines = user.run("queue").stdout.splitlines()
    assert _line_with(lines, holder).split() == [holder, "holder", "9999", "1", "probe_0"]
    assert _line_with(lines, queued).split()[:3] == [queued, "9999", "7"]
    assert user.json("queue", "pause")["mode"] == "paused"
    assert [user.json("queue", "slots", word)["slots"] for word in (3, "--reset")] == [3, 1]
    with _started(user, "queue", "drain", "--wait") as draining:
        _line_with(draining.stdout, "Waiting")
        server.call("POST", "/jobs/holder/stop")
        assert "drained" in draining.stdout.read() and draining.wait() == 0
    assert server.job(queued)["state"] == "success"
    assert user.json("queue", "resume")["mode"] == "open"


def test_a_model_is_tagged_by_its_jobs_name(user, server):
    job_id = server.wait(_submit(server, name="trainer"))["job_id"]
    user.run("model", "tag", "prod", "trainer")
    assert _line_with(user.run("model", "tags").stdout.splitlines(), "prod").split()[1] == job_id
    user.run("model", "untag", "prod")
    assert "prod" not in [tag["name"] for tag in server.get("/model-tags")["items"]]


def test_watching_leaves_a_frozen_server_for_the_live_one(server, monkeypatch):
    job_id, thaw, live = server.wait(_submit(server))["job_id"], threading.Event(), server.home.url_file.read_text()

    class Freezes(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            server.home.url_file.write_text(live)  # as a standby does when it takes over
            thaw.wait()

    monkeypatch.setattr(rest, "_POLL_SECONDS", 0.5)
    with http.server.HTTPServer(("127.0.0.1", 0), Freezes) as frozen, rest.Rest(server.home) as client:
        server.home.url_file.write_text(f"http://127.0.0.1:{frozen.server_port}")
        threading.Thread(target=frozen.handle_request, daemon=True).start()
        try:
            assert [job["state"] for job in client.watch(job_id, patience=30)] == ["success"]
        finally:
            thaw.set()
