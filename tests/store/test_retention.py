"""Retention and removal over stored jobs and files, with the clock as an argument."""

import os
import secrets
import time
from dataclasses import replace

import pytest

from fedflow.components import catalog
from fedflow.home import AttemptKey
from fedflow.services.lifecycle import removal, retention
from fedflow.services.lifecycle.retention_choice import DAY, GB, Limits
from fedflow.services.site import Site
from fedflow.spec.job import AFTER, TABLES, Documents, Follower, Origin, Outcome, new_job, with_status
from fedflow.spec.module import TableName
from fedflow.spec.planning import plan_job
from fedflow.spec.states import State
from fedflow.store import jobs, labels, lease, lifecycle, removal_files, reusable, schema, tables, updates
from fedflow.store.settings import Settings
from tests.sites import probe_job

TABLE = TableName("t", "rows")


@pytest.fixture
def site(home, db):
    return Site(home, Settings(), db, catalog.installed())


def write(path, size):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(bytes(size))
    return path


def add_job(site, day, *, reads=None, **status):
    """A job that ended on that day. Gives it and the key of its attempt."""
    conf, dsl = probe_job(1, (2,))
    if reads:
        conf["component_parameters"] = {"common": {"probe_0": {"table": reads}}}
        dsl["components"]["probe_0"]["module"] = "Reader"
    plan = plan_job(conf, dsl, modules=site.modules, local_party=1, peers=(2,), seed=0).plan
    ended = {"state": State.SUCCESS, "outcome": Outcome(State.SUCCESS), "phase": "closed", "ended": day * DAY}
    job = new_job(jobs.new_id(site.db, 0), plan, 1, day * DAY, 50)
    job = with_status(job, **(status if reads else {**ended, "confirmed": True, **status}))
    jobs.insert(site.db, job, Documents(plan=plan, dsl=dsl, conf=conf, pipeline_dsl={}))
    return job, AttemptKey(job.id, "probe_0", plan.initiator, 0)


def add_version(site, day, table=TABLE):
    version = tables.Version(secrets.token_hex(16), table, day * DAY, 1, 100, ())
    write(tables.path(site.home, version.id), 100)
    tables.add(site.db, version, replace=True)
    return version


def clean(site, day, **limits):
    cleaned = retention.clean(site, Limits(**limits), day * DAY)
    return [choice.item.job_id or choice.item.version_id for choice, _ in cleaned.removed]


def events(site):
    return [
        (row["job_id"], row["state"]) for row in site.db.rows(schema.EventRow.select().order_by(schema.EventRow.id))
    ]


def test_a_replaced_version_ages_from_its_replacement(site):
    first, second, current = (add_version(site, day) for day in (1, 100, 103))
    assert clean(site, 104, keep_replaced_days=5) == []
    assert clean(site, 105, keep_replaced_days=5) == [first.id]
    assert clean(site, 999, keep_replaced_days=5) == [second.id]
    assert removal_files.upload_ids(site.home) == lifecycle.version_ids(site.db) == {current.id}


def test_the_budget_takes_the_oldest_first_and_spares_what_would_free_nothing(site):
    (_, saving), (old, older), (new, newer) = (add_job(site, day) for day in (1, 2, 3))
    saved = site.home.output_table(saving, "data")
    saved.parent.mkdir(parents=True)
    os.link(tables.path(site.home, add_version(site, 1).id), saved)
    for key in (older, newer):
        write(site.home.log(key), 1000)
    assert clean(site, 4, disk_budget_gb=2100 / GB) == []
    assert clean(site, 4, disk_budget_gb=2099 / GB) == [old.id]
    cleaned = retention.clean(site, Limits(disk_budget_gb=99 / GB), 4 * DAY)
    assert [choice.item.job_id for choice, _ in cleaned.removed] == [new.id]
    assert "100 bytes stay" in cleaned.shortfall
    assert saved.exists()


def test_checkpoints_go_even_after_the_logs_and_events_and_a_pruned_job_is_never_visited(site, monkeypatch):
    (job, key), _ = add_job(site, 1), add_job(site, 2)
    write(site.home.log(key), 10)
    checkpoint = write(site.home.checkpoints(key, 0) / "3.checkpoint", 10)
    assert clean(site, 9, keep_logs_days=1) == [job.id]
    assert checkpoint.exists()
    assert clean(site, 9, keep_intermediate_days=1) == [job.id]
    assert not checkpoint.exists()
    visited = []
    monkeypatch.setattr(removal_files, "checkpoints_of", lambda _, job_id: visited.append(job_id) or [])
    assert clean(site, 9, keep_logs_days=0, keep_intermediate_days=0, disk_budget_gb=1) == visited == []


@pytest.mark.parametrize("gate", [AFTER, TABLES])
def test_outputs_that_an_open_job_has_yet_to_read_stay_with_the_version_behind_them(site, gate):
    (job, key), version, _ = add_job(site, 1), add_version(site, 1), add_version(site, 2)
    tables.pin(site.db, job.id, "probe_0", key.member, version)
    write(site.home.output_table(key, "data"), 10)
    reusable.put(site.db, "mark", Origin(job.id, 0))
    reader, _ = add_job(site, 2, reads={"job_id": job.id, "component_name": "probe_0"}, gates=frozenset({gate}))
    assert clean(site, 9, keep_intermediate_days=0, keep_replaced_days=0) == []
    jobs.save(site.db, reader, with_status(reader, outcome=Outcome(State.CANCELED)), 3 * DAY)
    assert clean(site, 9, keep_intermediate_days=0, keep_replaced_days=0) == [job.id, version.id]
    assert reusable.find(site.db, "mark") is None


def test_old_events_go_but_never_the_newest(site):
    ids = [add_job(site, day)[0].id for day in (1, 2, 3, 4, 5)]
    for dry_run in (True, False):
        assert retention.clean(site, Limits(keep_logs_days=1.5), 5 * DAY, dry_run=dry_run).events == 3
    assert [job_id for job_id, _ in events(site)] == ids[3:]
    clean(site, 99, keep_logs_days=0)
    assert [job_id for job_id, _ in events(site)] == ids[4:]


def test_a_stray_upload_goes_only_on_request_after_an_hour_and_if_the_database_has_tables(site):
    stray, later = write(tables.path(site.home, "f" * 32), 10), time.time() + 3700
    assert clean(site, later / DAY) == []
    add_version(site, 1)
    assert clean(site, time.time() / DAY) == []
    retention.enforce(replace(site, settings=Settings(disk_budget_gb=1e-9)), lease.read(site.db).epoch, later)
    assert clean(site, later / DAY) == [stray.stem]
    assert not stray.exists()


def test_a_deposed_server_removes_nothing(site):
    log = write(site.home.log(add_job(site, 1)[1]), 10)
    with pytest.raises(lease.Fenced):
        retention.enforce(replace(site, settings=Settings(keep_logs_days=1)), lease.read(site.db).epoch - 1, 9 * DAY)
    assert log.exists()


def test_an_output_that_several_jobs_read_goes_with_the_last_of_them(site):
    shared = tables.Version("c" * 32, TableName("job 1", "reader"), 0, 1, 1, ())
    tables.add_unnamed(site.db, shared)
    file, keys = write(tables.path(site.home, shared.id), 1), [add_job(site, 1)[1] for _ in range(2)]
    for key in keys:
        tables.pin(site.db, key.job_id, key.component, key.member, shared)
    for key in keys:
        assert file.exists()
        removal.remove(site, [key.job_id])
    assert not file.exists()


def test_a_removal_that_is_cut_short_is_finished_by_the_duty(site, monkeypatch):
    (job, key), upload = add_job(site, 1), add_version(site, 1)
    copy = replace(upload, id="c" * 32, table=TableName("job 1", "reader"))
    tables.add_unnamed(site.db, copy)
    for component, version in (("a", upload), ("b", copy)):
        tables.pin(site.db, job.id, component, key.member, version)
    labels.write(site.db, job, labels.Labels("name", ("tag",)))
    reusable.put(site.db, "mark", Origin(job.id, 0))
    updates.put(site.db, job.id, {})
    home = site.home
    places = (home.log(key), home.output_model(key), home.output_table(key, "data"), home.summary(key))
    left = [write(path, 1) for path in (*places, tables.path(home, copy.id))]

    def die(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(removal_files, "discard", die)
        removal.remove(site, [job.id])
    kinds = (schema.JobRow, schema.AttemptRow, schema.DocumentsRow, schema.PinRow, schema.JobTagRow, schema.ReusableRow)
    assert not any(site.db.count(table.select()) for table in (*kinds, schema.JobUpdateRow))
    assert events(site) == [(job.id, "success"), (job.id, "removed")]
    assert all(path.exists() for path in left)
    retention.enforce(site, 0, 2 * DAY)
    assert [path for path in home.root.glob("*/*/**/*") if path.is_file()] == [tables.path(home, upload.id)]


def test_a_job_whose_peer_has_not_heard_of_its_end_is_kept(site, monkeypatch):
    monkeypatch.setattr(removal, "_PATIENCE", 0)
    job, _ = add_job(site, 1, phase="active", followers={2: Follower(told=True)})
    (verdict,) = removal.remove(site, [job.id])
    assert verdict.message == f"Job {job.id} was not removed: party 2 has yet to be told of its end."
