"""Retries, reruns and suspension, on two real sites."""

from contextlib import contextmanager
from datetime import datetime
from itertools import pairwise

import pytest

from tests.control.driving import (
    GUEST,
    HOST,
    by_component,
    example,
    finish,
    ids_of,
    intersecting,
    model_of,
    own,
    put_ids,
    refusal,
    rerun,
    restart,
    run,
    submit,
    upload_examples,
    wait_for_reason,
)
from tests.sites import Server, misbehaving_job, probe_job, running, wait_for


@pytest.fixture(scope="module")
def sites(tmp_path_factory):
    """Only the guest's site lets a peer watch its logs."""
    folder = tmp_path_factory.mktemp("failure")
    guest = Server(folder / "guest", GUEST, extra_modules=True, slots=2, peer_log_patterns=True)
    host = Server(folder / "host", HOST, extra_modules=True, slots=2)
    guest.trust(host.card)
    host.trust(guest.card)
    with running(guest, host):
        upload_examples(guest, host)
        yield guest, host


def codes(site, job_id, component):
    return [attempt["cause"] and attempt["cause"]["code"] for attempt in site.attempts(job_id, component)]


def wait_until_free(sites):
    wait_for(lambda: all(site.get("/site")["free_slots"] == 2 for site in sites), "the slots to be freed")


def chattering(role, parameters, initiator=GUEST, **policy):
    conf, _ = probe_job(guest=initiator, hosts={GUEST, HOST} - {initiator})
    conf["component_parameters"] = {"role": {role: {"0": {"talk": parameters}}}}
    return conf, {"components": {"talk": {"module": "Chatter", "retry_delay": 0, **policy}}}


def test_a_failure_at_one_party_is_retried_by_both_after_a_delay_that_doubles(sites):
    job = run(sites, probe_job(job={"auto_retries": 3, "auto_retry_delay": 0.3}, per_host={"fail_attempts": 2}))
    assert by_component(job, "retries") == {"probe_0": 2}
    assert codes(sites[1], job["job_id"], "probe_0") == ["probe_failure", "probe_failure", None]
    attempts = sites[0].attempts(job["job_id"], "probe_0")
    for delay, (_, later) in zip((0.3, 0.6), pairwise(attempts), strict=True):
        waited = datetime.fromisoformat(later["started_at"]) - datetime.fromisoformat(later["created_at"])
        assert waited.total_seconds() >= delay - 0.001


def test_a_components_retries_win_over_the_jobs_and_end_with_the_last_cause(sites):
    conf, dsl = probe_job(length=2, fail_attempts=2, job={"auto_retries": 1, "auto_retry_delay": 0})
    dsl["components"]["probe_0"]["retries"] = 2
    job = run(sites, (conf, dsl), "failed")
    assert by_component(job, "retries") == {"probe_0": 2, "probe_1": 1}
    assert (job["cause"]["code"], job["cause"]["component"]) == ("probe_failure", "probe_1")


def test_a_task_that_is_killed_starts_again_without_using_a_retry(sites):
    _, host = sites
    conf, dsl = chattering("host", {"line": "ready", "seconds": 600}, retries=1)
    job_id = submit(sites[0], (conf, dsl))
    wait_for(lambda: "ready" in host.task_log(job_id, "talk"), "the task to start")
    (task,) = [process for process in host.attempt_processes() if not process.children()]
    task.kill()
    assert by_component(finish(sites, job_id), "retries") == {"talk": 0}
    assert codes(host, job_id, "talk") == ["lost", None]


def test_an_attempt_past_its_timeout_is_retried_and_then_times_the_job_out(sites):
    conf, dsl = probe_job(seconds=600)
    dsl["components"]["probe_0"] |= {"timeout": 0.2, "retries": 1, "retry_delay": 0}
    job = run(sites, (conf, dsl), "timeout")
    assert job["cause"]["code"] == "task_timeout"
    assert by_component(job, "retries") == {"probe_0": 1}


@pytest.mark.parametrize("seconds", [600, 0], ids=["while it runs", "as it ends"])
def test_a_matching_line_in_the_initiators_log_ends_the_attempt_and_another_follows(sites, seconds):
    job = run(sites, chattering("guest", {"line": "loss is nan", "seconds": seconds}, retry_on_log="is (nan|inf)$"))
    assert codes(sites[0], job["job_id"], "talk") == ["log_pattern", None]
    assert "loss is nan" in sites[0].attempts(job["job_id"], "talk")[0]["cause"]["message"]


def test_a_peers_log_is_not_watched_by_default(sites):
    job = run(sites, chattering("host", {"line": "patient 4711"}, retry_on_log="patient"))
    assert "patient 4711" in sites[1].task_log(job["job_id"], "talk")
    assert by_component(job, "attempt") == {"talk": 0}


def test_a_peer_that_allows_patterns_tells_of_a_match_but_not_the_line(sites):
    allowing, initiator = sites
    job = chattering("host", {"line": "patient 4711"}, initiator=HOST, retry_on_log="patient", retries=0)
    job = run((initiator, allowing), job, "failed")
    assert (job["cause"]["code"], job["cause"]["party_id"]) == ("log_pattern", GUEST)
    assert "patient" not in job["cause"]["message"]
    assert "patient 4711" in allowing.job(job["job_id"])["cause"]["message"]


def test_a_pattern_that_backtracks_for_ever_fails_the_attempt_with_that_cause(sites):
    job = run(
        sites, chattering("guest", {"line": "a" * 80, "seconds": 600}, retry_on_log="(a+)+b", retries=0), "failed"
    )
    assert "retry_on_log took too long" in job["cause"]["message"]


@pytest.mark.parametrize("seconds", [600, 0], ids=["while it runs", "as it ends"])
def test_a_pattern_that_is_slow_on_every_line_does_not_hold_up_a_stop(sites, seconds):
    guest, _ = sites
    lines = {"line": "a" * 19, "times": 10_000, "seconds": seconds}
    job_id = submit(guest, chattering("guest", lines, retry_on_log="(a+)+b"))
    wait_for(lambda: guest.task_log(job_id, "talk").count("\n") > 10_000, "the lines")
    guest.call("POST", f"/jobs/{job_id}/stop")
    finish(sites, job_id, "canceled")


def test_an_attempt_that_stalls_at_a_peer_is_retried(sites):
    job = run(sites, chattering("host", {"seconds": 600}, stall_seconds=2, timeout=300))
    assert codes(sites[1], job["job_id"], "talk") == ["stalled", None]


def test_a_rerun_starts_at_the_failed_component_or_at_a_named_one(sites):
    conf, dsl = probe_job(length=3)
    own(conf, "host")["probe_1"] = {"fail_attempts": 1}
    job_id = run(sites, (conf, dsl), "failed")["job_id"]
    job = rerun(sites, job_id)
    assert (job["cause"], job["reruns"]) == (None, 1)
    for site in sites:
        assert codes(site, job_id, "probe_0") == [None]
    assert codes(sites[1], job_id, "probe_1") == ["probe_failure", None]

    rerun(sites, job_id, component="probe_1")
    for site in sites:
        assert by_component(site.job(job_id), "attempt") == {"probe_0": 0, "probe_1": 2, "probe_2": 2}


def test_a_rerun_reads_a_table_that_was_missing_and_takes_changed_parameters_for_either_party(sites):
    guest, host = sites
    put_ids(guest, "late", "abcd")
    host.grant("test.late", GUEST, columns=["party"])
    job = run(sites, intersecting("late"), "failed")
    job_id = job["job_id"]
    assert (job["cause"]["code"], job["cause"]["party_id"]) == ("table_missing", HOST)
    put_ids(host, "late", "bcde")
    rerun(sites, job_id)
    assert ids_of(guest, job_id) == "bcd"

    put_ids(host, "theirs", "abc")
    rerun(sites, job_id, parameters={"host[0].reader.table.name": "theirs"})
    assert ids_of(guest, job_id) == ids_of(host, job_id) == "abc"
    put_ids(guest, "private_rows", "ab")
    rerun(sites, job_id, parameters={"guest[0].reader.table.name": "private_rows"})
    assert ids_of(guest, job_id) == ids_of(host, job_id) == "ab"
    assert "private_rows" not in str(host.get(f"/jobs/{job_id}/conf"))


def test_a_rerun_keeps_the_rows_that_a_finished_reader_read_unless_it_is_named(sites):
    for site in sites:
        put_ids(site, "replaced", "abc")
    job_id = run(sites, intersecting("replaced"))["job_id"]
    put_ids(sites[1], "replaced", "ab")
    rerun(sites, job_id, component="intersection")
    assert ids_of(sites[0], job_id) == "abc"
    rerun(sites, job_id, component="reader")
    assert ids_of(sites[0], job_id) == "ab"


def test_a_rerun_can_turn_a_task_or_a_whole_component_off_and_on(sites):
    guest, host = sites
    for site in sites:
        put_ids(site, "toggled", "abc" if site is guest else "bcd")
    conf, dsl = intersecting("toggled")
    source = {"data": {"data": ["intersection.data"]}}
    dsl["components"]["transform"] = {"module": "DataTransform", "input": source, "output": {"data": ["data"]}}
    job_id = run(sites, (conf, dsl))["job_id"]

    rerun(sites, job_id, parameters={"intersection.need_run": False, "host[0].transform.need_run": False})
    assert ids_of(guest, job_id, "transform") == "abc"
    assert {task["component"]: task["state"] for task in host.tasks(job_id)} == {
        "reader": "success",
        "intersection": "skipped",
        "transform": "skipped",
    }
    rerun(sites, job_id, parameters={"intersection.need_run": True, "transform.need_run": True})
    assert ids_of(guest, job_id, "transform") == ids_of(host, job_id, "transform") == "bc"


def test_a_rerun_is_refused_with_the_cause(sites):
    guest, host = sites
    job_id = submit(guest, probe_job(), held=True)
    path = f"/jobs/{job_id}/rerun"
    assert "has not ended" in refusal(guest, path)[1]
    guest.call("POST", f"/jobs/{job_id}/resume")
    finish(sites, job_id)
    for site, body, words in [
        (host, {"component": "probe_0"}, f"Party {GUEST} initiated"),
        (guest, {}, "nothing left to run"),
        (guest, {"component": "probe_9"}, 'did you mean "probe_0"'),
        (guest, {"parameters": {"seconds": 1}}, "parameters.seconds: must look like"),
        (guest, {"parameters": {"probe_0.second": 1}}, 'did you mean "seconds"'),
        (guest, {"parameters": {"probe_0.seconds": -1}}, "probe_0.seconds: must be greater"),
        (guest, {"parameters": {"host[3].probe_0.seconds": 1}}, "role.host.3"),
    ]:
        assert words in refusal(site, path, **body)[1]
    assert (guest.job(job_id)["state"], guest.job(job_id)["reruns"]) == ("success", 0)
    assert "nothing to suspend" in refusal(guest, f"/jobs/{job_id}/suspend")[1]


@contextmanager
def holding_back_tasks(site):
    server = site.fork_server()
    server.suspend()
    try:
        yield
    finally:
        server.resume()


def suspend_in_training(sites, job_id):
    """Train again from the start, and suspend at the first checkpoint. A rerun keeps the job's seed."""
    guest, host = sites
    with holding_back_tasks(host):
        guest.call("POST", f"/jobs/{job_id}/rerun", json={"component": "lr"})
        wait_for(lambda: host.attempts(job_id, "lr")[-1]["state"] == "running", "training to start")
        guest.call("POST", f"/jobs/{job_id}/suspend")
        for site in sites:
            wait_for(lambda site=site: any(site.home.job(job_id).rglob("suspend")), "the task to be asked")
    for site in sites:
        wait_for(lambda site=site: site.job(job_id)["state"] == "suspended", "the suspension")
        assert codes(site, job_id, "lr")[-2] == "suspended"


def latest_log(site, job_id):
    return site.get(f"/jobs/{job_id}/tasks/lr/log")["text"]


def training(name):
    conf, dsl = example(name)
    random = {"init_param": {"init_method": "random_uniform"}, "batch_size": 50}
    conf["component_parameters"]["common"]["lr"] |= {"max_iter": 4, "tol": 0, "optimizer": "adam", **random}
    del dsl["components"]["evaluation"]
    return conf, dsl


@pytest.mark.parametrize("name", ["homo_lr", "hetero_lr"])
def test_training_that_is_suspended_at_a_checkpoint_frees_its_slots_and_gives_the_undisturbed_model(sites, name):
    job_id = run(sites, training(name))["job_id"]
    undisturbed = [model_of(site, job_id) for site in sites]
    suspend_in_training(sites, job_id)
    wait_until_free(sites)
    sites[0].call("POST", f"/jobs/{job_id}/resume")
    assert by_component(finish(sites, job_id), "retries")["lr"] == 0
    assert all("resuming from the checkpoint at step 1" in latest_log(site, job_id) for site in sites)
    assert [model_of(site, job_id) for site in sites] == undisturbed


def test_a_rerun_resumes_from_a_checkpoint_only_while_nothing_has_changed(sites):
    guest, _ = sites
    job_id = run(sites, training("homo_lr"))["job_id"]
    suspend_in_training(sites, job_id)
    guest.call("POST", f"/jobs/{job_id}/stop")
    finish(sites, job_id, "canceled")
    rerun(sites, job_id)
    assert all("resuming" in latest_log(site, job_id) for site in sites)
    rerun(sites, job_id, parameters={"host[0].scale.method": "min_max_scale"})
    assert not any("resuming" in latest_log(site, job_id) for site in sites)


def test_a_suspension_at_a_boundary_and_a_long_retry_delay_hold_no_slots_and_survive_a_restart(sites, tmp_path):
    guest, host = sites
    delayed = submit(guest, probe_job(fail_attempts=1, job={"auto_retries": 1, "auto_retry_delay": 600}))
    chat = {"act": "chat", "file": str(tmp_path / "enough")}
    conf, dsl = misbehaving_job(chat, chat)
    dsl["components"]["bad"]["output"] = {"data": ["data"]}
    dsl["components"]["next"] = {"module": "Probe", "input": {"data": {"data": ["bad.data"]}}}
    job_id = submit(guest, (conf, dsl))
    host.wait_until_working(job_id)
    assert "only it can suspend" in refusal(host, f"/jobs/{job_id}/suspend")[1]
    assert "being suspended" in guest.call("POST", f"/jobs/{job_id}/suspend")["reason"]
    (tmp_path / "enough").touch()
    wait_for_reason(host, job_id, f"it is suspended by party {GUEST}")
    wait_for_reason(guest, delayed, "retry 1 of 1 is in")
    wait_until_free(sites)

    restart(guest, host)
    for site in sites:
        assert site.job(job_id)["state"] == "suspended"
        assert by_component(site.job(job_id), "state") == {"bad": "success", "next": "waiting"}
    guest.call("POST", f"/jobs/{job_id}/resume")
    assert by_component(finish(sites, job_id), "attempt") == {"bad": 0, "next": 0}
    wait_for_reason(guest, delayed, "retry 1 of 1 is in")
    guest.call("POST", f"/jobs/{delayed}/stop")
    finish(sites, delayed, "canceled")
