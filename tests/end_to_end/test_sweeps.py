"""Probe reports its parameter `bytes` as a metric, so each test chooses its trials' scores."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from tests.sites import paired, probe_job, wait_for

EXAMPLES = Path(__file__).parents[2] / "conf/examples"
BYTES, SECONDS = "probe_0.bytes", "probe_0.seconds"


@pytest.fixture(scope="module")
def sites(tmp_path_factory):
    with paired(tmp_path_factory.mktemp("sweeps"), slots=4) as servers:
        yield servers
        for server in servers:
            server.wait_until_idle()
            assert "Traceback" not in server.log.read_text()


@pytest.fixture
def guest(sites):
    return sites[0]


def submit(site, name, parameters, job=None, **keys):
    conf, dsl = job or probe_job(rounds=1, bytes=1)
    sweep = {"name": name, "tags": [name], "parameters": parameters, "maximize": BYTES, **keys}
    site.call("POST", "/sweeps", json={"conf": conf, "dsl": dsl, "sweep": sweep})


def until(site, name, holds):
    return wait_for(lambda: holds(sweep := site.get(f"/sweeps/{name}")) and sweep, name, timeout=120, pause=0.1)


def ended(site, name):
    return until(site, name, lambda sweep: sweep["state"] != "running")


def trials(site, name):
    return site.get(f"/sweeps/{name}/trials")["items"]


def command(site, *words):
    words = [sys.executable, "-m", "fedflow", "sweep", *words, "--home", site.home.root]
    return subprocess.run(words, capture_output=True, text=True)


def test_twenty_trials_intersect_once_though_four_run_at_once(sites, guest):
    for site, table in zip(sites, ("example.lender", "example.shop"), strict=True):
        site.upload(table, (EXAMPLES / f"{table}.csv").read_text())
    conf, dsl = (json.loads((EXAMPLES / f"intersection_{part}.json").read_text()) for part in ("conf", "dsl"))
    dsl["components"]["probe_0"] = {"module": "Probe", "input": {"data": {"data": ["intersection.data"]}}}
    conf["component_parameters"]["common"] = {"probe_0": {"rounds": 1}}
    submit(guest, "twenty", {BYTES: [*range(1, 21)]}, (conf, dsl), max_running=4)
    sweep, board = ended(guest, "twenty"), trials(guest, "twenty")
    assert (sweep["state"], sweep["ended_by"], sweep["best"]) == ("success", "exhausted", board[0])
    assert [(t["score"], t["parameters"]) for t in board] == [(n, {BYTES: n}) for n in range(20, 0, -1)]
    for site in sites:
        logs = [site.task_log(trial["job_id"], "intersection") for trial in board]
        assert [sum(words in log for log in logs) for words in (" starts as ", "Took over")] == [1, 19]
    jobs = guest.get("/jobs", tag="twenty")["items"]
    assert max(sum(a["created_at"] <= b["created_at"] < a["ended_at"] for a in jobs) for b in jobs) == 4

    submit(guest, "afresh", {BYTES: [1]}, (conf, dsl), reuse=False)
    assert " starts as " in guest.task_log(ended(guest, "afresh")["best"]["job_id"], "intersection")


def test_the_goal_ends_a_sweep_and_cancels_its_running_trials_on_both_sites(sites, guest):
    submit(guest, "goal", {BYTES: [1, 7, 9], SECONDS: [0, 600]}, goal=f"{BYTES} >= 5")
    sweep, board = ended(guest, "goal"), trials(guest, "goal")
    assert (sweep["state"], sweep["reason"]) == ("success", f"trial 3 met the goal {BYTES} >= 5")
    assert [(t["number"], t["state"]) for t in board] == [(3, "success"), (1, "success"), (2, "canceled")]
    assert "its sweep ended (goal)" in board[2]["reason"]
    assert sites[1].wait(board[2]["job_id"])["state"] == "canceled"


def test_the_budget_cancels_what_is_open(guest):
    submit(guest, "budget", {SECONDS: [600, 601, 602]}, budget_seconds=1.5)
    sweep = ended(guest, "budget")
    assert (sweep["state"], sweep["reason"]) == ("failed", "the budget of 1.5 s ran out, and no trial has a score")
    assert (sweep["counts"]["submitted"], sweep["counts"]["canceled"]) == (2, 2)


def test_failed_and_unmeasured_trials_reach_the_limit_and_fail_the_command(guest, tmp_path):
    parameters = {"probe_0.rounds": [0, 1], "probe_0.fail_attempts": [0, 1]}
    sweep = {"name": "fails", "parameters": parameters, "maximize": BYTES, "max_running": 1, "max_failures": 2}
    for name, document in zip(("a_conf", "a_dsl", "sweep"), (*probe_job(), sweep), strict=True):
        (tmp_path / f"{name}.json").write_text(json.dumps(document))
    result = command(guest, "submit", "-c", tmp_path / "a_conf.json", "-s", tmp_path / "sweep.json", "--wait", "--json")
    shown = json.loads(result.stdout)
    assert (result.returncode, shown["state"], shown["ended_by"]) == (1, "failed", "failures")
    unmeasured, failed = shown["trials"]
    assert unmeasured["reason"] == f"probe_0 did not report {BYTES}"
    assert failed["reason"].endswith(": Probe failed on purpose")  # not the details, which can quote a cell
    assert failed["reason"] in shown["reason"]


def test_a_stopped_trial_is_no_failure_and_stopping_by_sweep_ends_the_sweep(guest):
    submit(guest, "stops", {SECONDS: [600, 601, 602, 603]}, max_running=1, max_failures=1)
    until(guest, "stops", lambda sweep: sweep["counts"]["running"])
    guest.call("POST", "/jobs/stop", json={"sweep": "stops", "states": ["running"]})
    until(guest, "stops", lambda sweep: sweep["counts"]["submitted"] == 2)
    outcomes = guest.call("POST", "/jobs/stop", json={"sweep": "stops"})["items"]
    assert [outcome["done"] for outcome in outcomes] == [False, True]
    sweep = ended(guest, "stops")
    assert (sweep["state"], sweep["counts"]["submitted"], sweep["counts"]["canceled"]) == ("canceled", 2, 2)


def test_a_sweep_says_why_it_waits_and_can_be_stopped_meanwhile(sites, guest):
    sites[1].call("PATCH", "/queue", json={"mode": "paused"})
    try:
        submit(guest, "waits", {BYTES: [1, 2, 3]})
        until(guest, "waits", lambda sweep: sweep["reason"] == "trial 1: the queue of party 10000 is paused")
        assert "a user stopped the sweep" in command(guest, "stop", "waits").stdout
        assert ended(guest, "waits")["counts"]["canceled"] == 2
    finally:
        sites[1].call("PATCH", "/queue", json={"mode": "open"})


def test_a_killed_server_neither_loses_nor_repeats_a_trial(sites, guest):
    submit(guest, "killed", {BYTES: [*range(1, 7)]})
    assert until(guest, "killed", lambda sweep: sweep["best"])["state"] == "running"
    guest.kill()
    guest.start()
    assert ended(guest, "killed")["state"] == "success"
    board = trials(guest, "killed")
    assert [trial["score"] for trial in board] == [6, 5, 4, 3, 2, 1]
    assert {job["job_id"] for job in guest.get("/jobs", tag="killed")["items"]} == {t["job_id"] for t in board}
