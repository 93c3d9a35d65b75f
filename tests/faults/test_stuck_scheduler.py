"""A scheduler or fork server that lives and does not work, and timers after a step of the clock."""

import fcntl
import signal
import threading
from datetime import UTC, datetime, timedelta

import pytest
from apscheduler.schedulers.background import BackgroundScheduler

from fedflow.server.duties import Every, catch_up
from tests.sites import Server, is_gone, probe_job, running, wait_for


@pytest.fixture(scope="module")
def sites(tmp_path_factory):
    server = Server(tmp_path_factory.mktemp("stuck") / "site", extra_modules=True)
    server.variables["TEST_SHORT_WATCHDOGS"] = "1"
    with running(server) as servers:
        yield servers


def test_a_scheduler_that_stops_ticking_fails_readyz_and_is_replaced(sites):
    (site,) = sites
    stuck, job_id = site.site_process(), site.submit(*probe_job(length=2, seconds=1))
    with (site.home.run / "write.lock").open("a") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # the next tick that writes waits here
        wait_for(lambda: "stopped ticking" in site.http.get(f"{site.url}/readyz").text, "/readyz to fail", pause=0.2)
        wait_for(lambda: is_gone(stuck.pid), "the supervisor to kill it", pause=0.2)
    assert site.wait_until_healthy().wait(job_id)["state"] == "success"


def test_a_frozen_fork_server_is_replaced_and_its_attempts_start_again(sites):
    (site,) = sites
    (frozen,) = (p for p in site.site_process().children() if "fedflow.executors.fork_server" in p.cmdline())
    frozen.send_signal(signal.SIGSTOP)
    job_id = site.submit(*probe_job(hosts=()))
    assert site.wait(job_id)["state"] == "success"
    first = site.attempts(job_id, "probe_0")[0]
    assert (first["cause"]["code"], is_gone(frozen.pid)) == ("lost", True)


def test_timers_run_again_after_the_clock_steps_back():
    timers, ran, now = BackgroundScheduler(timezone="UTC"), threading.Event(), datetime.now(UTC)
    timers.add_job(ran.set, "interval", seconds=5, next_run_time=now + timedelta(hours=1), misfire_grace_time=None)
    distant = timers.add_job(print, "interval", hours=2, next_run_time=now + timedelta(hours=1))
    timers.start()
    catch_up(timers, now)
    assert ran.wait(60)
    assert timers.get_job(distant.id).next_run_time == now + timedelta(hours=1)
    timers.shutdown()


def test_a_timer_keeps_its_beat_and_passes_over_what_a_long_sleep_missed():
    timer, now = Every(0.25), datetime(2030, 1, 8, tzinfo=UTC)
    assert timer.get_next_fire_time(now - timedelta(seconds=0.1), now) == now + timedelta(seconds=0.15)
    assert timer.get_next_fire_time(now - timedelta(days=7), now) == now + timedelta(seconds=0.25)
