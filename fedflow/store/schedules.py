"""Store and load schedules, and what became of their ticks."""

import json
from typing import Any

from fedflow.spec.schedules import Definition, Firing, Schedule
from fedflow.store.database import Database
from fedflow.store.prepared import prepared
from fedflow.store.schema import EventRow, FiringRow, ScheduleRow

KEPT_FIRINGS = 1000


def add(db: Database, schedule: Schedule) -> None:
    definition = json.dumps(vars(schedule.definition))
    with db.writing():
        db.change(ScheduleRow.insert(name=schedule.name, definition=definition, **_status_columns(schedule)))


def save(db: Database, schedule: Schedule) -> None:
    with db.writing():
        db.change(ScheduleRow.update(**_status_columns(schedule)).where(ScheduleRow.name == schedule.name))


def find(db: Database, name: str) -> Schedule | None:
    row = db.row(ScheduleRow.select().where(ScheduleRow.name == name))
    return _schedule(row) if row else None


def page(db: Database, offset: int, limit: int) -> tuple[list[Schedule], int]:
    query = ScheduleRow.select().order_by(ScheduleRow.name)
    return [_schedule(row) for row in db.rows(query.offset(offset).limit(limit))], db.count(query)


def due(db: Database, now: float) -> list[Schedule]:
    return [_schedule(row) for row in db.rows(_due(now))]


def remove(db: Database, name: str) -> None:
    with db.writing():
        db.change(FiringRow.delete().where(FiringRow.schedule == name))
        db.change(ScheduleRow.delete().where(ScheduleRow.name == name))


def record(db: Database, name: str, firing: Firing) -> None:
    """A tick's second firing breaks the table's key, and with it the transaction. A failure is an event too."""
    rest = json.dumps({"at": firing.at, "outcome": firing.outcome, "reason": firing.reason})
    with db.writing():
        db.change(FiringRow.insert(schedule=name, tick=firing.tick, job_id=firing.job_id, record=rest))
        if firing.outcome == "failed":
            db.change(EventRow.insert(job_id="", schedule=name, at=firing.at, state=firing.outcome))
        for old in firings(db, name, KEPT_FIRINGS, 1):
            db.change(FiringRow.delete().where(FiringRow.schedule == name, FiringRow.tick <= old.tick))


def firings(db: Database, name: str, offset: int, limit: int) -> list[Firing]:
    """Newest first."""
    query = FiringRow.select().where(FiringRow.schedule == name).order_by(FiringRow.tick.desc())
    rows = db.rows(query.offset(offset).limit(limit))
    return [Firing(tick=row["tick"], job_id=row["job_id"], **json.loads(row["record"])) for row in rows]


def count_firings(db: Database, name: str) -> int:
    return db.count(FiringRow.select().where(FiringRow.schedule == name))


def _status_columns(schedule: Schedule) -> dict[str, Any]:
    return {"due": schedule.due, "status": json.dumps({"settled": schedule.settled, "job_id": schedule.job_id})}


def _schedule(row: dict[str, Any]) -> Schedule:
    tick = None if row["due"] is None else int(row["due"])
    return Schedule(row["name"], Definition(**json.loads(row["definition"])), tick, **json.loads(row["status"]))


@prepared
def _due(now: float) -> Any:
    return ScheduleRow.select().where(ScheduleRow.due <= now).order_by(ScheduleRow.due, ScheduleRow.name)
