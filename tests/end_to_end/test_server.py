"""The life of the server's own processes."""

import socket
import subprocess
import sys

import psutil

from tests.sites import Server, is_gone, probe_job, running, standalone, wait_for


def test_sigterm_ends_every_process_and_the_next_server_adopts_the_attempts(tmp_path):
    with standalone(tmp_path / ("deep" * 30), cold=True) as site:
        job_id = site.submit(*probe_job(length=2, seconds=1.5))
        site.wait_until_working(job_id)
        wait_for(lambda: len(site.attempt_processes()) == 4, "both members and their keepers")
        own = [process.pid for process in site.own_processes()]
        site.stop()
        assert site.process.returncode == 0
        assert all(map(is_gone, own))
        assert not site.home.url_file.exists()

        assert site.start().wait(job_id)["state"] == "success"
        assert {len(task["attempts"]) for task in site.tasks(job_id)} == {1}
    assert "Traceback" not in site.log.read_text()


def test_a_killed_supervisor_takes_its_children_with_it_and_a_taken_port_is_named(tmp_path):
    with running(Server(tmp_path / "first", cold=True)) as (site,):
        port = site.url.rpartition(":")[2]
        command = [sys.executable, "-m", "fedflow", "server", "--home", tmp_path / "second", "--port", port]
        second = subprocess.run(command, capture_output=True, text=True, timeout=60)
        assert second.returncode != 0
        assert f"Cannot listen on 127.0.0.1:{port}" in second.stderr

        own = [process.pid for process in site.own_processes()]
        site.http.close()
        site.process.kill()
        site.process.wait()
        wait_for(lambda: all(map(is_gone, own)), "the children to follow")


def test_workers_that_lost_gunicorns_master_follow_the_supervisor_and_free_the_port(tmp_path):
    with standalone(tmp_path, api_workers=1) as site:
        master, worker = site.api_processes()
        port = int(site.url.rpartition(":")[2])
        site.http.close()
        with socket.create_connection(("127.0.0.1", port)) as unfinished:  # gunicorn would linger for it
            unfinished.sendall(b"GET /healthz HTTP/1.1\r\n")
            wait_for(lambda: any(c.raddr == unfinished.getsockname() for c in worker.net_connections()), "the worker")
            master.kill()
            wait_for(lambda: not master.is_running(), "the supervisor to reap the master")
            supervisor = psutil.Process(site.process.pid)
            wait_for(lambda: len(supervisor.children()) == 2 and site.api_processes()[1:], "a new worker")
            own = [worker, *site.own_processes()]
            site.process.kill()
            site.process.wait()
            wait_for(lambda: all(is_gone(process.pid) for process in own), "the children to follow")
            site.start(port)
    assert "Traceback" not in site.log.read_text()
