"""Firings and events, on each database."""

import peewee
import pytest

from fedflow.spec.schedules import Firing
from fedflow.store import events, schedules
from fedflow.store.schema import EventRow


def test_a_tick_is_recorded_once_and_each_schedule_keeps_its_newest_firings(db, monkeypatch):
    monkeypatch.setattr(schedules, "KEPT_FIRINGS", 2)
    for name, tick in [("other", 60), ("one", 60), ("one", 120), ("one", 180)]:
        schedules.record(db, name, Firing(tick, 0, "skipped"))
    with pytest.raises(peewee.IntegrityError):
        schedules.record(db, "one", Firing(180, 1, "failed"))
    assert schedules.firings(db, "one", 0, 10) == [Firing(180, 0, "skipped"), Firing(120, 0, "skipped")]
    assert schedules.count_firings(db, "other") == 1


def test_pruning_leaves_no_hole_when_the_clock_stepped_back_and_frees_no_id(db):
    def add(*times):
        with db.writing():
            db.change(EventRow.insert_many([{"job_id": "1", "at": at, "state": "waiting"} for at in times]))

    add(10, 30, 15, 40)
    assert (events.prune(db, 20), events.horizon(db)) == (1, 1)
    assert (events.prune(db, 50), events.horizon(db)) == (2, 3)
    add(60)
    assert [event.at.timestamp() for event in events.between(db, 3, events.newest(db), 10)] == [40, 60]
