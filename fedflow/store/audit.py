"""The audit log. Each entry's digest covers the one before it, so none can change without breaking the chain."""

import hashlib
import json
from collections.abc import Iterator
from contextvars import ContextVar
from typing import Any, NamedTuple

from fedflow.spec.job import Job
from fedflow.store.database import Database
from fedflow.store.schema import AuditRow

FIRST_DIGEST = "0" * 64
_BATCH = 500
actor: ContextVar[str] = ContextVar("actor", default="site")  # whom this thread works for: a token's name, or the site


class Entry(NamedTuple):
    number: int
    at: float
    actor: str
    action: str
    details: dict[str, Any]
    digest: str


def record(db: Database, action: str, now: float, **details: Any) -> None:
    """Call it in the transaction of what it records. `details` are JSON values, and hold no secret and no row."""
    with db.writing():
        last, previous = head(db)
        number = last + 1
        entry = json.dumps({"number": number, "at": now, "actor": actor.get(), "action": action, "details": details})
        db.change(AuditRow.insert(number=number, action=action, entry=entry, digest=chain(previous, entry)))


def record_job(db: Database, job: Job, now: float) -> None:
    """A run of a job, of this site's or of a peer's, has been taken in."""
    plan = job.plan
    details = {
        "party_id": job.coordinator,
        "party_ids": plan.parties,
        "modules": plan.modules,
        "job_type": plan.job_type,
    }
    record(db, "job.rerun" if job.status.run else "job.submit", now, job_id=job.id, run=job.status.run, **details)


def head(db: Database) -> tuple[int, str]:
    """The newest entry's number and digest."""
    last = db.row(AuditRow.select(AuditRow.number, AuditRow.digest).order_by(AuditRow.number.desc()))
    return (last["number"], last["digest"]) if last else (0, FIRST_DIGEST)


def newest(db: Database, action: str | None, offset: int, limit: int) -> tuple[list[Entry], int]:
    """A page, and how many there are in all."""
    query = AuditRow.select() if action is None else AuditRow.select().where(AuditRow.action == action)
    rows = db.rows(query.order_by(AuditRow.number.desc()).offset(offset).limit(limit)) if limit else []
    return list(map(_entry, rows)), db.count(query)


def up_to(db: Database, last: int) -> Iterator[dict[str, Any]]:
    """The rows as they are stored, oldest first."""
    query = AuditRow.select().where(AuditRow.number <= last).order_by(AuditRow.number).limit(_BATCH)
    rows = db.rows(query.clone())
    while rows:
        yield from rows
        rows = db.rows(query.where(AuditRow.number > rows[-1]["number"]))


def chain(previous: str, entry: str) -> str:
    return hashlib.sha256(f"{previous}\n{entry}".encode()).hexdigest()


def _entry(row: dict[str, Any]) -> Entry:
    """One that was tampered with must not hide the others."""
    try:
        told = json.loads(row["entry"])
        content = float(told["at"]), str(told["actor"]), row["action"], dict(told["details"])
    except (ValueError, LookupError, TypeError):
        content = 0.0, "", row["action"], {"unreadable": row["entry"]}
    return Entry(row["number"], *content, row["digest"])
