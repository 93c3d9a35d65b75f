"""Tasks and schedulers that hang, and a task that takes too much memory."""

import re
import signal

import pytest

from tests.sites import is_gone, misbehaving_job, paired, probe_job, wait_for


@pytest.fixture(scope="module")
def sites(tmp_path_factory):
    settings = {"stall_seconds": 2, "max_task_memory_mb": 300, "stop_grace_seconds": 1, "extra_modules": True}
    with paired(tmp_path_factory.mktemp("pair"), **settings) as servers:
        yield servers


def causes(sites, job_id):
    jobs = [site.wait(job_id) for site in sites]
    assert {job["state"] for job in jobs} == {"failed"}
    return [job["cause"] for job in jobs]


def test_tasks_that_wait_for_each_other_are_reported_and_log_their_stacks(sites):
    job_id = sites[0].submit(*misbehaving_job({"act": "wait"}, {"act": "wait"}))
    at_guest, at_host = causes(sites, job_id)
    assert at_guest["code"] == at_host["code"] == "deadlock"
    assert "guest 9999 waits for 'word' from host 10000" in at_guest["message"]
    for site in sites:
        assert re.search(r'misbehave.py", line \d+ in run', site.task_log(job_id, "bad"))


def test_a_stalled_task_logs_its_stack_and_is_blamed_instead_of_the_one_that_waits(sites):
    job_id = sites[0].submit(*misbehaving_job({"act": "wait"}, {"act": "sleep"}))
    assert {(cause["code"], cause["party_id"]) for cause in causes(sites, job_id)} == {("stalled", 10000)}
    assert re.search(r'misbehave.py", line \d+ in run', sites[1].task_log(job_id, "bad"))


def test_a_task_over_its_memory_limit_is_ended_and_the_next_job_runs(sites):
    guest = sites[0]
    at_guest, at_host = causes(sites, guest.submit(*misbehaving_job({"act": "wait"}, {"act": "hoard"})))
    assert (at_guest["code"], at_guest["party_id"]) == ("out_of_memory", 10000)
    assert "limit is 300 MB" in at_host["message"]
    assert guest.wait(guest.submit(*probe_job()))["state"] == "success"


def test_a_frozen_site_process_fails_readyz_and_is_replaced_and_its_tasks_are_not_blamed(sites, chat):
    site = sites[0]
    frozen = site.site_process()
    frozen.send_signal(signal.SIGSTOP)
    reply = site.http.get(f"{site.url}/readyz")
    assert reply.status_code == 503
    assert "scheduler" in reply.json()["error"]["message"]

    wait_for(lambda: is_gone(frozen.pid), "the supervisor to kill it", pause=0.1)
    site.wait_until_healthy()
    chat.wait_until_flowing()
    assert chat.finish() == [["success"], ["success"]]
