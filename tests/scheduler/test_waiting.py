"""Which of the jobs that wait for a table or an approval a tick looks at, and in what order."""

import time
from contextlib import closing

import pytest

from fedflow.home import Home
from fedflow.scheduler import waiting
from fedflow.scheduler.enrol import enrol
from fedflow.services.data import tables
from fedflow.services.running import jobs
from fedflow.services.site import Site
from fedflow.spec.grants import Grant
from fedflow.spec.job import new_job
from fedflow.spec.module import TableName
from fedflow.store import grants
from fedflow.store import jobs as stored
from tests.control.driving import GUEST, HOST, intersecting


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


def test_a_job_is_released_again_if_the_tick_that_released_it_stored_nothing(site):
    job = jobs.submit(site, *intersecting("a", wait_for_tables=True)).job
    looking = waiting.Waiting(site.db, site.home, site.settings, site.modules)
    assert job.gates
    upload(site, "a")
    assert not any(looking.release([job], time.time())[0].gates for _ in range(2))


def test_a_grants_only_use_goes_to_the_first_in_line_though_it_was_looked_at_last(site):
    upload(site, "a")
    documents = stored.documents(site.db, jobs.submit(site, *intersecting("a")).job.id)
    arriving = (new_job(job_id, documents.plan, HOST, time.time(), 600) for job_id in ("20260101", "20260102"))
    first, second = (enrol(site.db, site.home, site.settings, job, documents, site.modules) for job in arriving)
    looking = waiting.Waiting(site.db, site.home, site.settings, site.modules)
    looking.release([second], time.time())
    assert all(job.gates for job in looking.release([first, second], time.time()))
    terms = {"columns": ("x",), "modules": None, "job_type": None, "expires": None, "max_jobs": 1}
    grants.put(site.db, Grant(id="abcd0123", party=GUEST, namespace="test", name="a", created=time.time(), **terms))
    assert [bool(job.gates) for job in looking.release([first, second], time.time())] == [False, True]
