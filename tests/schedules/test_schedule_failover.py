"""Two servers on one MySQL database fire each tick once."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from fedflow.spec.errors import Unavailable
from fedflow.store import lease, schedules
from tests.failover import scheduling_first, twins
from tests.schedules.driving import fire, opened
from tests.sites import probe_job, wait_for


def test_each_tick_fires_once_through_a_race_a_lost_commit_and_a_takeover(tmp_path, mysql, monkeypatch):
    with twins(tmp_path, mysql.new_url()) as servers:
        first, second = scheduling_first(servers)
        conf, dsl = probe_job()
        wanted = {"name": "leap", "cron": "0 0 29 2 *", "missed": "all", "conf": conf, "dsl": dsl}
        ticks = second.call("POST", "/schedules", json=wanted)["next_ticks"]

        def lost(*_):
            raise Unavailable("The link broke.")

        with monkeypatch.context() as patch, pytest.raises(Unavailable):
            patch.setattr(schedules, "save", lost)  # the last write of a firing
            fire(first, ticks[0])
        assert second.get("/jobs")["total"] == second.get("/schedules/leap/firings")["total"] == 0

        with ThreadPoolExecutor(4) as pool:
            list(pool.map(fire, [first, second] * 2, [ticks[0]] * 4))
        (job,) = second.get("/jobs")["items"]
        assert second.wait(job["job_id"])["state"] == "success"

        second.call("POST", "/schedules", json={**wanted, "name": "hourly", "cron": "0 * * * *"})
        with opened(second) as site:
            deposed, hourly = lease.read(site.db).epoch, schedules.find(site.db, "hourly")
            schedules.save(site.db, replace(hourly, due=hourly.due - 3 * 3600))  # three ticks are due by any clock
        wait_for(lambda: second.get("/schedules/hourly/firings")["total"], "the first server to fire", pause=0.05)
        first.kill()
        second.wait_until_scheduling()
        with pytest.raises(lease.Fenced):
            fire(first, ticks[1], epoch=deposed)
        wait_for(lambda: second.get("/schedules/hourly/firings")["total"] >= 3, "the second server to fire")
        second.call("PATCH", "/schedules/hourly", json={"paused": True})
        fired = [firing["job_id"] for firing in second.get("/schedules/hourly/firings")["items"]]
        assert [job["job_id"] for job in second.get("/jobs")["items"]] == [*fired, job["job_id"]]
