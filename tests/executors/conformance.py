"""What every executor must do. A subclass gives the fixture `site`, from `conforming_site`."""

import socket
from contextlib import contextmanager, suppress

import psutil

from tests.sites import is_gone, misbehaving_job, probe_job, standalone, wait_for


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextmanager
def conforming_site(folder, **settings):
    usual = {"slots": 2, "stop_grace_seconds": 0.5, "executor_poll_seconds": 0.5, "worker_port": free_port()}
    with standalone(folder, extra_modules=True, **usual | settings) as site:
        yield site


def lone_job(act, file="", **policy):
    """Misbehave on the guest alone, since each remote attempt costs a new interpreter."""
    conf, _ = probe_job(hosts=())
    conf["component_parameters"] = {"common": {"bad": {"act": act, "file": str(file)}}}
    return conf, {"components": {"bad": {"module": "Misbehave", **policy}}}


def spawn(site, file):
    """A task that ignores SIGTERM, with a child in its group and one in a session of its own."""
    job_id = site.submit(*lone_job("spawn", file))
    wait_for(lambda: file.exists() and file.read_text().endswith("\n"), "the task's children")
    return job_id, [int(pid) for pid in file.read_text().split()]


class Conformance:
    def test_members_talk_and_log_live_and_are_adopted_after_the_server_is_killed(self, site, tmp_path):
        chat = {"act": "chat", "file": str(tmp_path / "enough")}
        job_id = site.submit(*misbehaving_job(chat, chat))
        wait_for(lambda: "round 3" in site.task_log(job_id, "bad"), "messages")
        assert "round 1" in str(site.get(f"/jobs/{job_id}/tasks/bad/log"))
        assert site.job(job_id)["state"] == "running"

        site.kill()
        rounds = site.task_log(job_id, "bad").count("round")
        site.start()
        wait_for(lambda: site.task_log(job_id, "bad").count("round") > rounds + 6, "more messages")
        (tmp_path / "enough").touch()
        assert site.wait(job_id)["state"] == "success"
        assert [attempt["state"] for attempt in site.attempts(job_id, "bad")] == ["success"]
        assert site.task_log(job_id, "bad").count(" starts as ") == 2
        site.wait_until_idle()

    def test_a_failure_and_a_crash_each_have_their_cause(self, site):
        raised, crashed = (site.submit(*lone_job(act)) for act in ("raise", "segfault"))
        cause = site.wait(raised)["cause"]
        assert cause["code"] == "module_error"
        assert "patient 4711" in cause["message"]
        assert site.wait(crashed)["cause"]["code"] == "crashed"

    def test_a_stop_leaves_no_child(self, site, tmp_path):
        job_id, pids = spawn(site, tmp_path / "pids")
        site.call("POST", f"/jobs/{job_id}/stop", json={})
        assert site.wait(job_id)["state"] == "canceled"
        assert all(map(is_gone, pids))
        site.wait_until_idle()

    def test_an_attempt_ends_at_its_timeout(self, site):
        job = site.wait(site.submit(*lone_job("sleep", timeout=1)))
        assert (job["state"], job["cause"]["code"]) == ("timeout", "task_timeout")

    def test_a_lost_worker_costs_one_attempt(self, site, tmp_path):
        job_id = site.submit(*lone_job("raise_later", tmp_path / "go"))
        site.wait_until_working(job_id)
        found = set(site.attempt_processes())
        parents = {process.parent() for process in found}
        doomed = found | {parent for parent in parents if "fedflow.executors.worker" in parent.cmdline()}
        assert len(found) == 2  # the keeper and the task
        for act in (psutil.Process.suspend, psutil.Process.kill):
            for process in doomed:
                with suppress(psutil.NoSuchProcess):
                    act(process)
        (tmp_path / "go").touch()
        site.wait(job_id)
        assert [attempt["cause"]["code"] for attempt in site.attempts(job_id, "bad")] == ["lost", "module_error"]
        site.wait_until_idle()
