from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace

import pytest

from fedflow.components import catalog
from fedflow.spec.errors import Conflict
from fedflow.spec.ids import next_job_id
from fedflow.spec.job import AFTER, Documents, new_job, with_status
from fedflow.spec.members import MAX_PARTY_ID
from fedflow.spec.planning import plan_job
from fedflow.spec.states import State
from fedflow.store import history, jobs, labels, lease, queue, schema
from tests.sites import probe_job


def add(db, hosts=(2,), now=1000.0, timeout=50.0, extra=None, idempotency=None):
    conf, dsl = probe_job(1, hosts)
    plan = plan_job(conf, dsl, modules=catalog.installed(), local_party=1, peers=hosts, seed=0).plan
    job = new_job(jobs.new_id(db, now), plan, 1, now, timeout)
    jobs.insert(db, job, Documents(plan=plan, dsl=dsl, conf=conf, pipeline_dsl=extra or {}), idempotency)
    return job


def states(db):
    return [row["state"] for row in db.rows(schema.EventRow.select().order_by(schema.EventRow.id))]


def test_a_job_comes_back_as_it_was_stored(db):
    job = add(db, hosts=(MAX_PARTY_ID,), now=1_800_000_000.123456)
    assert jobs.get(db, job.id) == job
    assert jobs.load(db, [f"{job.id} ", f"0{job.id}", "😀"]) == {}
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
    assert set(queue.active(db)) == {one[0].id}
    next_up = queue.next_in_line(db, {jobs.lane(one[0]): [one[0].rank]}, window=2, now=1010)
    assert set(next_up) == {job.id for job in [one[1], *other[:2], late]}
    assert queue.waiting_ahead(db, late, 100) == 5
    assert queue.waiting_ahead(db, late, 1) == 3


def test_a_new_lease_fences_the_old_holder(db):
    first = lease.take(db, lease.read(db), "a")
    seen = lease.read(db)
    lease.renew(db, first)
    assert lease.take(db, seen, "b") is None
    assert lease.take(db, lease.read(db), "b") == first + 1
    with pytest.raises(lease.Fenced):
        lease.renew(db, first)


def test_of_several_who_saw_a_free_lease_one_takes_it(db):
    seen = lease.read(db)
    epochs = at_once(db, lambda number: lease.take(db, seen, str(number)), 6)
    assert [epoch for epoch in epochs if epoch] == [seen.epoch + 1]
    lease.release(db, seen.epoch)
    assert lease.read(db).holder == str(epochs.index(seen.epoch + 1))
    lease.release(db, seen.epoch + 1)
    assert lease.read(db).holder is None


def at_once(db, work, count):
    def run(number):
        with closing(db):
            return work(number)

    with ThreadPoolExecutor(6) as pool:
        return list(pool.map(run, range(count)))


def test_writers_in_the_same_instant_get_distinct_ids(db):
    assert len(set().union(*at_once(db, lambda _: {jobs.new_id(db, 1000) for _ in range(5)}, 6))) == 30


def test_a_failed_transaction_leaves_nothing(db):
    with pytest.raises(ZeroDivisionError), db.writing():
        add(db, idempotency=jobs.Idempotency("key", "request"))
        assert jobs.submitted_with(db, "key")[1] == "request"
        raise ZeroDivisionError
    assert jobs.submitted_with(db, "key") is None
    assert states(db) == []


def test_documents_may_be_larger_than_a_plain_text_column(db):
    large = {"text": "é😀'\\\0" * 100_000}
    job = add(db, extra=large)
    labels.write(db, job, labels.Labels(note="😀" * 70_000))
    assert jobs.documents(db, job.id).pipeline_dsl == large
    assert labels.read(db, [job.id])[job.id].note == "😀" * 70_000


def test_a_search_takes_every_character_literally_and_ignores_only_case(db):
    notes = ["100%", "100x", "a_b", "axb", "😀", "😁", "Café", "cafe", "c:\\d", "it's", "STRASSE"]
    by_id = {}
    for note in notes:
        job = add(db)
        labels.write(db, job, labels.Labels(note=note))
        by_id[job.id] = note

    def found(words):
        return [by_id[job.id] for job in history.page(db, history.Search(words=words), 0, 50)[0]]

    wanted = {"%": "100%", "_": "a_b", "😀": "😀", "CAFÉ": "Café", "cafe": "cafe", "\\": "c:\\d", "'": "it's"}
    assert {words: found(words) for words in wanted} == {words: [note] for words, note in wanted.items()}
    assert found("straße probe") == ["STRASSE"]


def test_history_is_filtered_sorted_and_paged_alike_on_each_engine(db):
    waiting, slow, quick = (add(db) for _ in range(3))
    for job, ended in ((slow, 1009), (quick, 1002)):
        jobs.save(db, job, with_status(job, state=State.CANCELED, ended=ended), ended)

    def page(offset=0, limit=9, **search):
        found, total = history.page(db, history.Search(**search), offset, limit)
        return [job.id for job in found], total

    assert page(sort="duration") == ([slow.id, quick.id, waiting.id], 3)
    assert page(sort="state", descending=False) == ([slow.id, quick.id, waiting.id], 3)
    assert page(1, 1, states=[State.CANCELED]) == ([slow.id], 2)
    assert page(5, initiator=1, job_type="train") == ([], 3)


def test_a_job_is_due_once_the_one_it_follows_has_ended_however_often_it_is_saved(db):
    earlier, job = add(db), add(db)
    following = replace(job, plan=job.plan.model_copy(update={"after": earlier.id}))
    following = jobs.save(db, job, with_status(following, gates=frozenset([AFTER]), phase="aside"), 1000)
    assert queue.with_ended_prerequisite(db) == []
    jobs.save(db, earlier, with_status(earlier, state=State.CANCELED), 1001)
    assert queue.with_ended_prerequisite(db) == [job.id]
    jobs.save(db, following, following, 1002)
    assert queue.with_ended_prerequisite(db) == [job.id]
