"""More jobs wait for tables than one tick looks at."""

import time
from contextlib import closing

import pytest

from fedflow.home import Home
from fedflow.scheduler import waiting
from fedflow.services.data import tables
from fedflow.services.running import jobs
from fedflow.services.site import Site
from fedflow.spec.module import TableName
from tests.control.driving import intersecting


@pytest.fixture
def site(tmp_path, monkeypatch):
    monkeypatch.setattr(waiting, "LOOKS", 2)
    site = Site.open(Home.at(tmp_path), {})
    with closing(site.db):
        yield site


def upload(site, name):
    tables.upload(site, TableName("test", name), [b"id,x\na,1\n"], {}, drop=False)


def ticks(site, names):
    """Submits a job for each table. Gives a function that runs a tick, and names the tables still waited for."""
    current = [jobs.submit(site, *intersecting(name, wait_for_tables=True)).job for name in names]
    looking = waiting.Waiting(site.db, site.home, site.settings, site.modules)

    def tick():
        current[:] = looking.release(current, time.time())
        return "".join(name for name, job in zip(names, current, strict=True) if job.gates)

    return tick


def test_a_tick_looks_at_only_some_jobs_and_the_next_goes_on(site):
    tick = ticks(site, "abcde")
    for name in "abcde":
        upload(site, name)
    assert [tick() for _ in range(3)] == ["cde", "e", ""]


def test_the_last_job_gets_its_turn_though_an_upload_before_each_tick_makes_all_due(site):
    tick = ticks(site, "abcdef")
    assert [tick() for _ in range(3)] == ["abcdef"] * 3
    upload(site, "f")
    for other in "xyz":
        upload(site, other)
        left = tick()
    assert left == "abcde"
