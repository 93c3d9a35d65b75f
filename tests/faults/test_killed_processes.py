"""SIGKILL each of a site's processes while it works."""

import itertools
import signal

import pytest

from fedflow.scheduler.steps import MAX_RESTARTS
from tests.sites import is_gone, misbehaving_job, paired, probe_job, wait_for

ADOPTED = [["success"], ["success"]]
either_site = pytest.mark.parametrize("victim", [0, 1], ids=["coordinator", "host"])


@pytest.fixture(scope="module")
def sites(tmp_path_factory):
    with paired(tmp_path_factory.mktemp("pair"), slots=1, stop_grace_seconds=0.3, extra_modules=True) as servers:
        yield servers


@either_site
def test_a_killed_api_is_started_again_and_the_job_does_not_notice(sites, chat, victim):
    site = sites[victim]
    master, *workers = site.api_processes()
    site.http.close()
    for process in [master, *workers] if victim else [master]:  # a worker must not outlive its master either
        process.kill()
    chat.wait_until_flowing()
    wait_for(lambda: all(is_gone(worker.pid) for worker in workers), "the workers to end")
    site.wait_until_healthy()
    assert chat.finish() == ADOPTED


@either_site
def test_a_killed_site_process_is_started_again_and_adopts_its_attempt(sites, chat, victim):
    site = sites[victim]
    fork_server = site.fork_server()
    site.site_process().kill()
    wait_for(lambda: site.http.get(f"{site.url}/readyz").status_code == 503, "/readyz to fail")
    site.wait_until_healthy()
    chat.wait_until_flowing()
    assert chat.finish() == ADOPTED
    assert is_gone(fork_server.pid)


@either_site
def test_a_killed_server_adopts_its_attempt_and_then_runs_its_queue(sites, chat, victim):
    guest, host = sites
    queued = [one.submit(*probe_job(one.party, [other.party], rounds=2)) for one, other in (sites, (host, guest))]
    sites[victim].kill()
    (sites[victim].home.job(chat.id) / ".0123.partial").touch()  # as if it had been writing the job's folder
    wait_for(lambda: f"party {sites[victim].party} cannot be reached" in str(sites[1 - victim].job(chat.id)["reason"]))
    sites[victim].start()
    chat.wait_until_flowing()
    assert chat.finish() == ADOPTED
    for job_id, site in itertools.product(queued, sites):
        assert site.wait(job_id)["state"] == "success"
        assert len(site.attempts(job_id, "probe_0")) == 1


def test_a_killed_fork_server_is_replaced_and_its_attempts_go_on(sites, chat):
    for site in sites:
        site.fork_server().kill()
    chat.wait_until_flowing()
    assert chat.finish() == ADOPTED
    assert sites[0].wait(sites[0].submit(*probe_job()))["state"] == "success"
    assert "The fork server ended" in sites[0].log.read_text()


def test_a_launch_that_dies_with_the_fork_server_is_named_and_repeated(sites):
    guest, host = sites
    fork_server = host.fork_server()
    fork_server.send_signal(signal.SIGSTOP)
    job_id = guest.submit(*probe_job(rounds=1))
    wait_for(lambda: list(host.home.logs(job_id).glob("**/0.log")), "the launch")
    guest.wait_until_working(job_id)
    fork_server.kill()

    assert host.wait(job_id)["state"] == "success"
    first, _ = host.attempts(job_id, "probe_0")
    assert "fork server" in first["cause"]["message"]


def test_a_killed_keeper_leaves_no_descendant_and_all_members_start_again(sites, tmp_path):
    guest, host = sites
    file = tmp_path / "pids"
    job_id = guest.submit(*misbehaving_job({"act": "wait"}, {"act": "spawn", "file": str(file)}))
    wait_for(lambda: file.exists() and file.read_text().endswith("\n"), "the children")
    pids = [int(pid) for pid in file.read_text().split()]
    (keeper,) = (process for process in host.attempt_processes() if process.pid != pids[0])
    keeper.kill()

    for site in sites:
        wait_for(lambda site=site: " starts as " in site.task_log(job_id, "bad", 1), "the next attempt")
    survivors = [pid for pid in pids if not is_gone(pid)]
    guest.call("POST", f"/jobs/{job_id}/stop")
    assert not survivors
    assert host.attempts(job_id, "bad")[0]["cause"]["code"] == "lost"


def test_a_task_that_is_killed_every_time_fails_once_its_restarts_are_used_up(sites):
    guest, host = sites
    job_id = guest.submit(*misbehaving_job({"act": "wait"}, {"act": "vanish"}))
    for site in sites:
        job = site.wait(job_id)
        assert (job["state"], job["cause"]["code"], job["cause"]["party_id"]) == ("failed", "lost", host.party)
        assert len(site.attempts(job_id, "bad")) == 1 + MAX_RESTARTS
