"""Read and prune events. Writers take turns, so ids are in the order of their commits, though with gaps."""

from datetime import UTC, datetime
from typing import Any

from fedflow.spec.events import Event
from fedflow.store import progress
from fedflow.store.database import Database
from fedflow.store.schema import EventRow

_PRUNING = "events"
_BATCH = 5000


def newest(db: Database) -> int:
    row = db.row(EventRow.select(EventRow.id).order_by(EventRow.id.desc()))
    return row["id"] if row else 0


def horizon(db: Database) -> int:
    """The id of the newest event that was pruned. Every later one is kept."""
    return int((progress.read(db, _PRUNING) or {}).get("pruned", 0))


def between(db: Database, after: int, until: int, limit: int, job_id: str | None = None) -> list[Event]:
    query = EventRow.select().where(EventRow.id > after, EventRow.id <= until)
    if job_id is not None:
        query = query.where(EventRow.job_id == job_id)
    return [_event(row) for row in db.rows(query.order_by(EventRow.id).limit(limit))]


def count_after(db: Database, after: int) -> int:
    return db.count(EventRow.select().where(EventRow.id > after))


def mention(db: Database, job_id: str) -> bool:
    return db.row(EventRow.select(EventRow.id).where(EventRow.job_id == job_id)) is not None


def prune(db: Database, before: float) -> int:
    """Remove the events up to the first that is not older than `before`, and count them.

    The newest always stays, because the database would give its id to another.
    """
    young = db.row(EventRow.select(EventRow.id).where(EventRow.at >= before).order_by(EventRow.id))
    old = EventRow.select(EventRow.id).where(EventRow.id < (young["id"] if young else newest(db)))
    removed = 0
    while batch := db.rows(old.order_by(EventRow.id).limit(_BATCH)):
        with db.writing():
            removed += db.change(EventRow.delete().where(EventRow.id <= batch[-1]["id"]))
            progress.write(db, _PRUNING, {"pruned": max(batch[-1]["id"], horizon(db))})
    return removed


def _event(row: dict[str, Any]) -> Event:
    subject = "schedule" if row["schedule"] else "job" if row["component"] is None else "attempt"
    return Event(
        **{name: row[name] for name in ("id", "schedule", "state", "component", "role", "attempt")},
        job_id=row["job_id"] or None,
        type=f"{subject}.{row['state']}",
        at=datetime.fromtimestamp(row["at"], UTC),
        party_id=row["party"],
    )
