import json
import shlex
import sys

import pytest

from fedflow import doorbell
from fedflow.runtime.line import dial
from fedflow.services.operation import executor_checks
from fedflow.services.site import Site
from tests.executors.conformance import Conformance, conforming_site, free_port, lone_job
from tests.executors.ray_cluster import loopback_only
from tests.executors.slurm_cluster import slurm_cluster
from tests.sites import Server, probe_job, running, wait_for


@pytest.fixture(scope="module")
def slurm():
    with loopback_only(), slurm_cluster() as cluster:
        yield cluster


@pytest.fixture(scope="module")
def site(slurm, tmp_path_factory):
    """Its home's name would run a command in a shell, and holds a pattern of sbatch's."""
    folder = tmp_path_factory.mktemp("slurm") / "a b;$(false)'%j"
    limits = {"slurm_minutes": 30, "slurm_account": "risk", "max_task_memory_mb": 800}
    with conforming_site(folder, cold=True, **slurm.settings, **limits) as server:
        yield server


class TestSlurm(Conformance):
    pass


def reason_with(site, job_id, words):
    return wait_for(lambda: words in (reason := site.job(job_id).get("reason") or "") and reason, words)


def test_a_queued_attempt_has_the_sites_limits_says_why_it_waits_and_can_be_stopped(site, slurm):
    with slurm.closed():
        job_id = site.submit(*probe_job(hosts=(), job={"task_cores": 2}))
        assert "probe_0 waits in Slurm's queue as job" in reason_with(site, job_id, "PartitionDown")
        assert slurm.jobs(job_id, "%P %a %l %c %m") == ["main risk 30:00 2 1000M"]

        (ticket,) = site.home.job(job_id).rglob(".ticket.json")
        credential = json.loads(ticket.read_text())["site"]["credential"]
        assert credential not in slurm.run("scontrol", "show", "job") + site.log.read_text()
        files = [path for path in site.home.root.rglob("*") if path.is_file()]
        assert [path for path in files if credential.encode() in path.read_bytes()] == [ticket]

        site.kill()
        site.start()
        reason_with(site, job_id, "PartitionDown")
        site.call("POST", f"/jobs/{job_id}/stop", json={})
        assert site.wait(job_id)["state"] == "canceled"
        wait_for(lambda: slurm.jobs(job_id) == ["CANCELLED"], "the batch job to go")
        assert not ticket.exists()


def test_a_credential_serves_only_its_own_attempt_while_that_is_live(site, slurm):
    def reply(request, attempt=0, role="guest"):
        with dial(given["address"], given["certificate"]) as line:
            key = [job_id, "probe_0", [role, 9999], attempt]
            welcome = doorbell.call(line, {"op": "hello", "attempt": key, "credential": given["credential"]})[0]
            answer = doorbell.call(line, request)[0] if welcome["op"] == "welcome" else welcome
        return answer.get("code", answer["op"])

    def letter(op, sender, receiver, attempt=0):
        return {"op": op, "letter": [job_id, "probe_0", attempt, sender, receiver, "ping", 0]}

    guest, host = ["guest", 9999], ["host", 10000]
    with slurm.closed():
        job_id = site.submit(*probe_job(rounds=1))
        reason_with(site, job_id, "PartitionDown")
        given = json.loads(next(site.home.job(job_id).glob("guest/**/.ticket.json")).read_text())["site"]
        own = letter("send", guest, host)
        assert reply(own) == "sent"
        assert reply(own, attempt=1) == reply(own, role="host") == "lost"
        others = [letter("send", host, guest), letter("receive", guest, host), letter("send", guest, host, 1)]
        assert {reply(request) for request in [*others, {"op": "health"}]} == {"refused"}
        site.call("POST", f"/jobs/{job_id}/stop", json={})
        site.wait(job_id)
        assert reply(own) == "lost"
        wait_for(lambda: slurm.jobs(job_id) == ["CANCELLED"] * 2, "the batch jobs to go")


def test_a_cancelled_batch_job_is_named_in_the_cause(site, slurm, tmp_path):
    job_id = site.submit(*lone_job("raise_later", tmp_path / "go"))
    site.wait_until_working(job_id)
    (number,) = slurm.jobs(job_id, "%i")
    with slurm.closed():
        slurm.run("scancel", number)
        cause = wait_for(lambda: site.attempts(job_id, "bad")[0]["cause"], "the attempt's end")
        site.call("POST", f"/jobs/{job_id}/stop", json={})
        site.wait(job_id)
    assert cause["code"] == "lost"
    assert f"Slurm job {number}: it was cancelled" in cause["message"]


def test_a_job_waits_out_an_absent_controller_and_is_submitted_once(site, slurm):
    slurm.stop_controller()
    try:
        job_id = site.submit(*lone_job("return"))
        assert "Unable to contact slurm controller" in reason_with(site, job_id, "which does not answer")
    finally:
        slurm.start_controller()
    assert site.wait(job_id)["state"] == "success"
    assert len(slurm.jobs(job_id)) == 1


def test_time_in_the_queue_is_no_stall_and_no_timeout_at_either_site(slurm, tmp_path):
    guest = Server(tmp_path / "guest", 9999, cold=True, slots=2, stall_seconds=2)
    remote = {"worker_port": free_port(), "executor_poll_seconds": 0.5}
    host = Server(tmp_path / "host", 10000, cold=True, stall_seconds=2, **slurm.settings, **remote)
    guest.trust(host.card)
    host.trust(guest.card)
    paired, witness = probe_job(rounds=2, bytes=3_000_000), probe_job(hosts=(), seconds=600)
    for _, dsl in (paired, witness):
        dsl["components"]["probe_0"]["timeout"] = 5
    with running(guest, host):
        guest.wait_for_links()
        with slurm.closed():
            job_id = guest.submit(*paired)
            reason_with(host, job_id, "PartitionDown")
            reason_with(guest, job_id, "probe_0 waits for a machine at party 10000")
            guest.wait_until_working(job_id)
            assert guest.wait(guest.submit(*witness))["state"] == "timeout"  # so as much time has passed
        assert guest.wait(job_id)["state"] == "success"
        assert [len(each.attempts(job_id, "probe_0")) for each in (guest, host)] == [1, 1]


def test_doctor_tries_a_worker(site):
    checkup = site.get("/doctor")
    found = [finding for finding in checkup["findings"] if finding["subject"] == "executor"]
    assert [finding["level"] for finding in found] == ["ok", "ok"], found
    assert "shares the folders" in found[1]["message"]
    assert not list(site.home.root.glob("*/.trial-*"))


def faults_with(site, **changes):
    opened = Site.open(site.home, site.settings | changes)
    try:
        return {each.code: each.message for each in executor_checks.findings(opened) if each.level == "fault"}
    finally:
        opened.db.close()


def test_doctor_names_a_wrong_partition_and_a_missing_python(site):
    assert "invalid partition" in faults_with(site, slurm_partition="nowhere")["rejected"].lower()
    assert "/no/python" in faults_with(site, worker_python="/no/python")["no_trial"]


def test_doctor_finds_a_folder_that_is_not_shared_and_a_port_that_is_not_reached(site, tmp_path):
    python = tmp_path / "python"
    hide = 'mount -t tmpfs none "$0" && exec "$@"'
    words = shlex.join(["unshare", "--mount", "sh", "-c", hide, str(site.home.root / "models"), sys.executable])
    python.write_text(f'#!/bin/sh\nexec {words} "$@"\n')
    python.chmod(0o700)
    faults = faults_with(site, worker_python=str(python), worker_port=free_port())
    assert faults.keys() == {"not_shared", "port"}
    assert faults["not_shared"].endswith(" in models")


def test_a_refused_submission_fails_the_job_with_slurms_words(site, slurm):
    slurm.run("scontrol", "update", "PartitionName=main", "State=INACTIVE")
    try:
        job_id = site.submit(*lone_job("return"))
        cause = site.wait(job_id)["cause"]
    finally:
        slurm.run("scontrol", "update", "PartitionName=main", "State=UP")
    assert cause["code"] == "not_started"
    assert "Required partition not available" in cause["message"]
    assert len(site.attempts(job_id, "bad")) == 1
