from dataclasses import replace

import peewee
import pytest

from fedflow.components import catalog
from fedflow.home import Home
from fedflow.spec.errors import Conflict
from fedflow.spec.ids import next_job_id
from fedflow.spec.job import Documents, new_job, with_status
from fedflow.spec.planning import plan_job
from fedflow.spec.states import State
from fedflow.store import jobs, lease, schema
from fedflow.store.database import Database
from tests.sites import probe_job


@pytest.fixture
def db(tmp_path):
    database = Database(Home.at(tmp_path))
    yield database
    database.close()


def add(db, hosts=(2,), now=1000.0, timeout=50.0):
    conf, dsl = probe_job(1, hosts)
    plan = plan_job(conf, dsl, modules=catalog.installed(), local_party=1, peers=hosts, seed=0).plan
    job = new_job(jobs.new_id(db, now), plan, 1, now, timeout)
    jobs.insert(db, job, Documents(plan=plan, dsl=dsl, conf=conf, pipeline_dsl={}))
    return job


def states(db):
    return [row["state"] for row in db.rows(schema.EventRow.select().order_by(schema.EventRow.id))]


def test_a_job_comes_back_as_it_was_stored(db):
    job = add(db)
    assert jobs.get(db, job.id) == job
    assert jobs.get(db, job.id).plan == job.plan


def test_ids_sort_by_time_even_when_the_clock_steps_back(db):
    ids = [jobs.new_id(db, now) for now in (2e9, 2e9, 1e9, 2.1e9)]
    assert ids == sorted(set(ids))
    assert next_job_id(0, None, 7) == "1970010100000000000000007"


def test_a_transition_and_its_event_are_stored_together_or_not_at_all(db):
    job = add(db)
    running = jobs.save(db, job, with_status(job, state=State.RUNNING), 1001)
    with pytest.raises(jobs.Stale):
        jobs.save(db, job, with_status(job, state=State.CANCELED), 1002)
    assert states(db) == ["waiting", "running"]
    assert jobs.get(db, job.id) == running


def test_an_end_state_never_changes(db):
    job = add(db)
    failed = replace(job, attempts=tuple(replace(attempt, state=State.FAILED) for attempt in job.attempts))
    failed = jobs.save(db, job, with_status(failed, state=State.FAILED), 1001)
    for change in (with_status(failed, state=State.SUCCESS), replace(failed, attempts=job.attempts)):
        with pytest.raises(Conflict, match="cannot go from failed"):
            jobs.save(db, failed, change, 1002)


def test_a_tick_sees_the_head_of_each_lane_and_what_has_run_out_of_time(db):
    one = [add(db, hosts=(2,)) for _ in range(5)]
    other = [add(db, hosts=(3,)) for _ in range(3)]
    late = add(db, hosts=(2,), timeout=1)
    jobs.save(db, one[0], with_status(one[0], phase="active"), 1000)
    assert set(jobs.due(db, 1010, window=2)) == {job.id for job in [*one[:2], *other[:2], late]}
    assert jobs.waiting_ahead(db, late, 100) == 5
    assert jobs.waiting_ahead(db, late, 1) == 3


def test_a_new_lease_fences_the_old_holder(db):
    first = lease.take(db, lease.read(db), "a")
    seen = lease.read(db)
    lease.renew(db, first)
    assert lease.take(db, seen, "b") is None
    assert lease.take(db, lease.read(db), "b") == first + 1
    with pytest.raises(lease.Fenced):
        lease.renew(db, first)


def test_the_migrations_build_the_schema_that_the_code_declares(db, tmp_path):
    def shape(engine):
        tables = set(engine.get_tables()) - {"migration"}
        return {table: (engine.get_columns(table), sorted(engine.get_indexes(table))) for table in tables}

    fresh = peewee.SqliteDatabase(tmp_path / "fresh.db", field_types={"DOCUMENT": "TEXT"})
    with fresh, fresh.bind_ctx(schema.TABLES):
        fresh.create_tables(schema.TABLES)
        assert shape(db.engine) == shape(fresh)


def test_a_database_from_a_later_release_is_refused(db, tmp_path):
    db.engine.execute_sql("INSERT INTO migration (number) VALUES (9999)")
    with pytest.raises(Conflict, match="schema 9999"):
        Database(Home.at(tmp_path))
