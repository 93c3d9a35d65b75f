"""No scheduler runs here: the tests call the duty themselves, with the time that they want."""

import time
from collections import Counter

import pytest

from fedflow.services.automation import sweeps
from fedflow.spec.attempt import Score
from fedflow.spec.job import with_status
from fedflow.spec.states import State
from fedflow.spec.sweep_space import Axis, grid_point, random_point
from fedflow.store import jobs, lease
from fedflow.store import sweeps as stored
from tests.sites import probe_job

BYTES = "probe_0.bytes"
RANDOM = {"search": "random", "trials": 3}


def post(served, job=None, **keys):
    conf, dsl = job or probe_job()
    sweep = {"name": "s", "parameters": {BYTES: [1, 2, 3, 4]}, "maximize": BYTES, **keys}
    return served.http.post("/api/v1/sweeps", json={"conf": conf, "dsl": dsl, "sweep": sweep})


def get(served, path=""):
    return served.http.get(f"/api/v1/sweeps/s{path}").json


def advance(served, later=0):
    """Gives the trials by their numbers."""
    sweeps.advance(served.site, lease.read(served.site.db).epoch, time.time() + later)
    return {trial["number"]: trial for trial in get(served, "/trials")["items"]}


def finish(served, trial, score):
    served.set_attempts(trial["job_id"], "probe_0", state=State.SUCCESS, scores=(Score("bytes", "", "", score),))
    served.succeed(trial["job_id"])


REFUSED = [
    ({"parameters": {BYTES: [*range(1000)], "probe_0.rounds": [*range(1000)]}}, "has 1,000,000 points"),
    ({"parameters": {BYTES: [*range(501)]}}, "lists 501 values"),
    ({"parameters": {}}, "must name from 1 to 20"),
    ({"parameters": {BYTES: []}}, f"sweep.parameters.{BYTES}: is empty"),
    ({"parameters": {BYTES: [1, 1]}}, "lists 1 twice"),
    ({"parameters": {BYTES: 3}}, "must be a list of values"),
    ({"parameters": {BYTES: [float("nan")]}}, "must be a finite number"),
    ({"parameters": {BYTES: {"integer": [1, 2]}}}, "a grid needs a list"),
    ({"parameters": {BYTES: {"integer": [2, 1]}}, **RANDOM}, "is reversed"),
    ({"parameters": {BYTES: {"uniform": [1, 1]}}, **RANDOM}, "is empty"),
    ({"parameters": {BYTES: {"uniform": [1, "2"]}}, **RANDOM}, "a range is two numbers"),
    ({"parameters": {BYTES: {"integer": [1, 2.5]}}, **RANDOM}, "needs whole numbers"),
    ({"parameters": {BYTES: {"log_uniform": [0, 1]}}, **RANDOM}, "must lie above 0"),
    ({"parameters": {BYTES: {"loguniform": [1, 2]}}, **RANDOM}, 'did you mean "log_uniform"'),
    ({"parameters": {BYTES: {"integer": [1, 2**40]}}, **RANDOM}, f"with {2**40}, "),
    ({"parameters": {BYTES: {"uniform": [1, 9]}}, **RANDOM}, "integer"),
    ({"parameters": {BYTES: [1, -1]}}, f"{BYTES}: with -1, "),
    ({"parameters": {"bytes": [1]}}, 'must look like "lr.alpha"'),
    ({"parameters": {"probe.bytes": [1]}}, 'did you mean "probe_0"'),
    ({"parameters": {"probe_0.byte": [1]}}, 'did you mean "bytes"'),
    ({"parameters": {"host[3].probe_0.seconds": [1, 2]}}, "sweep.parameters.host[3]"),
    ({"parameters": {"arbiter[0].probe_0.seconds": [1, 2]}}, "sweep.parameters.arbiter[0]"),
    ({"parameters": {f"host[0].{BYTES}": [1], BYTES: [2]}}, "sets too"),
    ({"maximize": "probe_0.auc"}, "sweep.maximize: unknown Probe metric"),
    ({"maximize": None}, 'needs either "maximize" or "minimize"'),
    ({"minimize": BYTES}, 'needs either "maximize" or "minimize"'),
    ({"goal": "__import__('os')"}, "sweep.goal: must compare a metric"),
    ({"search": "random"}, "sweep.trials: is required"),
    ({"seed": 1}, "sweep.seed: a grid tries every point"),
    ({"max_running": 0}, "sweep.max_running"),
    ({"max_runing": 1}, 'did you mean "max_running"'),
    ({"budget_seconds": float("nan")}, "sweep.budget_seconds"),
    (
        {"job": probe_job(job={"on_success": {"save": [{"output": "probe_0.data", "namespace": "a", "name": "b"}]}})},
        "on_success: cannot go in a sweep",
    ),
]


def test_a_bad_sweep_is_refused_with_its_cause(alone):
    for keys, fault in REFUSED:
        reply = post(alone, **keys)
        assert reply.status_code == 400, fault
        assert fault in "\n".join(f"{found['path']}: {found['message']}" for found in reply.json["error"]["faults"])
    assert alone.http.get("/api/v1/sweeps").json["total"] == 0


def test_a_metric_that_only_a_peer_has_is_refused(pair):
    conf, dsl = probe_job()
    conf["component_parameters"]["common"]["probe_0"] = {"need_run": False}
    assert "cannot be read here" in post(pair[0], (conf, dsl)).text


def test_a_name_is_taken_once_and_an_unknown_one_is_not_found(alone):
    assert [post(alone).status_code for _ in range(2)] == [201, 409]
    assert alone.http.get("/api/v1/sweeps/other").status_code == 404
    assert alone.http.post("/api/v1/jobs/stop", json={"sweep": ""}).status_code == 404


def test_a_grid_has_each_combination_once():
    axes = [Axis(path="a", kind="list", values=(1, 2)), Axis(path="b", kind="list", values=tuple("xyz"))]
    assert [tuple(grid_point(axes, n).values()) for n in range(1, 7)] == [(a, b) for a in (1, 2) for b in "xyz"]


def test_random_points_follow_their_ranges_and_their_seed():
    ranges = {"integer": (1, 3), "uniform": (-1, 1), "log_uniform": (1e-4, 1), "list": ("a", "b")}
    axes = [Axis(path=kind, kind=kind, values=values) for kind, values in ranges.items()]
    points = [random_point(axes, 7, number) for number in range(1, 601)]
    assert points[0] == random_point(axes, 7, 1) != random_point(axes, 8, 1)
    assert {(p["integer"], p["list"]) for p in points} == {(n, word) for n in (1, 2, 3) for word in "ab"}
    assert all(-1 <= p["uniform"] <= 1 and 1e-4 <= p["log_uniform"] <= 1 for p in points)
    quarters = Counter((p["uniform"] < 0, p["log_uniform"] < 0.01) for p in points)
    assert [120 < count < 180 for count in quarters.values()] == [True] * 4


def test_trials_are_submitted_as_room_appears_and_ranked_best_first(alone):
    post(alone, maximize=None, minimize=BYTES, tags=["tuning"], priority=3)
    assert list(advance(alone)) == list(advance(alone)) == [1, 2]
    for number, score in ((1, 5), (2, -2), (3, -2)):
        finish(alone, advance(alone)[number], score)
    trials = advance(alone)
    assert list(trials) == [2, 3, 1, 4]
    assert get(alone)["best"] == trials[2]
    assert get(alone, "/trials?offset=1&limit=2") == {
        "items": [trials[3], trials[1]],
        "total": 4,
        "offset": 1,
        "limit": 2,
    }
    job = alone.http.get(f"/api/v1/jobs/{trials[4]['job_id']}").json
    assert (job["tags"], job["priority"]) == (["tuning"], 3)


def test_a_trial_and_its_job_are_stored_together_and_only_by_the_lease_holder(alone, monkeypatch):
    post(alone)
    with pytest.raises(lease.Fenced):
        sweeps.advance(alone.site, lease.read(alone.site.db).epoch - 1, time.time())
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(stored, "save", lambda *_: 1 / 0)
        advance(alone)
    assert alone.http.get("/api/v1/jobs").json["total"] == 0
    assert list(advance(alone)) == [1, 2]
    assert alone.http.get("/api/v1/jobs").json["total"] == 2


def test_a_rerun_never_changes_the_leaderboard(alone):
    post(alone)
    trials = advance(alone)
    for number in (1, 2):
        advance(alone)
        finish(alone, trials[number], number)
    for trial in trials.values():
        alone.change(trial["job_id"], lambda job: with_status(job, run=1))
    trials = advance(alone)
    assert (trials[1]["score"], trials[2]["score"], trials[2]["state"]) == (1, None, "canceled")
    assert "has been rerun since" in trials[1]["reason"]
    assert "had not read its result; its job has been rerun" in trials[2]["reason"]


def test_a_removed_trial_keeps_its_score_and_one_removed_unread_is_canceled(alone):
    post(alone)
    for number in (1, 2):
        finish(alone, advance(alone)[number], number)
    outcomes = alone.http.post("/api/v1/jobs/remove", json={"sweep": "s", "states": ["success"]}).json["items"]
    assert [outcome["done"] for outcome in outcomes] == [True, True]
    trials = advance(alone)
    assert [(trials[n]["state"], trials[n]["score"], trials[n]["job_id"]) for n in (1, 2)] == [
        ("success", 1, None),
        ("canceled", None, None),
    ]


def test_stopping_ends_queued_jobs_without_a_tick(pair):
    guest, _ = pair
    post(guest)
    ids = [trial["job_id"] for trial in advance(guest).values()]
    conf, dsl = probe_job()
    ids.append(guest.submit({"conf": conf, "dsl": dsl, "held": True}))
    guest.http.post("/api/v1/jobs/stop", json={"states": ["waiting"]})
    statuses = [job.status for job in jobs.load(guest.site.db, ids).values()]
    assert [(status.state, status.phase) for status in statuses] == [("canceled", "closed")] * 3


def test_a_combination_that_is_refused_is_a_failed_trial_with_no_job(alone):
    conf, dsl = probe_job()
    dsl["components"]["scores"] = {"module": "Evaluation", "input": {"data": {"data": ["probe_0.data"]}}}
    parameters = {"scores.eval_type": ["multi", "binary"], "scores.metrics": [["auc"]]}
    assert post(alone, (conf, dsl), parameters=parameters).status_code == 201
    trials = advance(alone)
    assert [(t["state"], bool(t["job_id"])) for t in trials.values()] == [("waiting", True), ("failed", False)]
    assert "auc is not supported for multi" in trials[1]["reason"]


def test_the_budget_ends_a_sweep_before_its_next_trial(alone):
    post(alone, budget_seconds=1000, max_running=1)
    finish(alone, advance(alone)[1], 1)
    assert list(advance(alone, later=1000)) == [1]
    assert (get(alone)["state"], get(alone)["reason"]) == ("success", "the budget of 1000 s ran out")


def test_the_duty_costs_an_idle_site_one_query(alone, monkeypatch):
    post(alone)
    assert alone.http.post("/api/v1/sweeps/s/stop").json["state"] == "canceled"
    engine, queries = alone.site.db.engine, []
    execute = engine.execute_sql
    monkeypatch.setattr(engine, "execute_sql", lambda *query: queries.append(query) or execute(*query))
    sweeps.advance(alone.site, 0, time.time())
    ((text, values),) = queries
    assert "USING INDEX" in str(execute(f"EXPLAIN QUERY PLAN {text}", values).fetchall())
