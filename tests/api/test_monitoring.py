import shutil
from dataclasses import replace

import pytest

from fedflow.services.site import Site
from fedflow.spec.health import Health
from fedflow.store.schema import JobRow
from tests.scraping import samples


def scrape(served):
    reply = served.http.get("/metrics")
    assert (reply.status_code, reply.content_type) == (200, "text/plain; version=0.0.4; charset=utf-8")
    return samples(reply.text)


def probes(served):
    return [served.http.get(path).status_code for path in ("/healthz", "/readyz")]


@pytest.fixture
def scheduled(alone, monkeypatch):
    monkeypatch.setattr(Site, "health", lambda _: Health())
    return alone


def test_the_queue_is_measured_with_no_scheduler_and_what_only_that_knows_is_absent(alone, probe):
    first, second, _ = (alone.submit(probe) for _ in range(3))
    alone.submit(probe | {"after": first})
    alone.succeed(second)
    with alone.site.db.writing():
        alone.site.db.change(JobRow.update(created=JobRow.created - 500).where(JobRow.id == first))
    found = scrape(alone)
    assert (found["jobs waiting"], found["jobs running"], found["queue_depth"]) == (3, 0, 2)
    assert 500 <= found["queue_longest_wait_seconds"] < 800
    assert (found["database_up"], found["scheduler_up"], found["http_requests_total 201"]) == (1, 0, 4)
    assert not {"slots", "tick_seconds_count"} & set(found)
    assert probes(alone) == [200, 503]


def test_a_rerun_waits_from_when_it_joined_the_queue_again(alone, probe):
    job_id = alone.submit(probe)
    alone.change(job_id, lambda job: replace(job, status=replace(job.status, queued=job.created)))
    with alone.site.db.writing():
        alone.site.db.change(JobRow.update(created=1))
    assert scrape(alone)["queue_longest_wait_seconds"] < 300


def test_a_scrape_takes_no_more_steps_with_a_long_history(alone, probe):
    db, job_id = alone.site.db, alone.submit(probe)
    alone.succeed(job_id)
    alone.submit(probe)

    def steps():
        counted = []
        db.engine.connection().set_progress_handler(lambda: counted.append(1), 1)
        assert scrape(alone)["queue_depth"] == 1
        db.engine.connection().set_progress_handler(None, 1)
        return len(counted)

    before, row = steps(), db.row(JobRow.select().where(JobRow.id == job_id))
    with db.writing():
        db.change(JobRow.insert_many([row | {"id": str(number)} for number in range(500)]))
    assert 0 < steps() < before + 50


def test_a_database_that_is_down_makes_a_site_unready_but_not_dead(scheduled):
    assert probes(scheduled) == [200, 200]
    scheduled.site.db.close()
    scheduled.site.home.database.write_bytes(b"not a database" * 100)
    assert probes(scheduled) == [200, 503]
    assert "database is not available" in scheduled.http.get("/readyz").text
    found = scrape(scheduled)
    assert found["database_up"] == 0
    assert "queue_depth" not in found


def test_a_full_disk_makes_a_site_unready_but_not_dead(scheduled, monkeypatch):
    full = shutil.disk_usage(scheduled.site.home.root)._replace(free=4096)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: full)
    assert probes(scheduled) == [200, 503]
    assert "disk is full" in scheduled.http.get("/readyz").text
    assert scrape(scheduled)["disk_free_bytes"] == 4096


def test_a_drained_queue_leaves_a_site_ready(scheduled):
    assert scheduled.http.patch("/api/v1/queue", json={"mode": "draining"}).status_code == 200
    found = scrape(scheduled)
    assert (found["queue_mode draining"], found["queue_mode open"], probes(scheduled)) == (1, 0, [200, 200])


def test_the_disk_budget_counts_the_servers_log_and_leaves_it(alone):
    log = alone.site.home.server_log
    log.parent.mkdir(exist_ok=True)
    files = [log, log.with_name("server.log.1")]
    for path in files:
        path.write_bytes(bytes(50_000))

    def clean(budget):
        reply = alone.http.post("/api/v1/retention", json={"disk_budget_gb": budget, "keep_logs_days": 0})
        assert reply.status_code == 200, reply.text
        return reply.json

    assert not clean(0.00011)["problem"]
    assert clean(0.00009)["problem"]
    assert all(path.exists() for path in files)
