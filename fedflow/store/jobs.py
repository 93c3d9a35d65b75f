"""Store and load jobs. `save` is the only way that a state changes."""

import hashlib
import json
import secrets
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any

from peewee import chunked
from pydantic import TypeAdapter

from fedflow.spec.attempt import Attempt
from fedflow.spec.errors import Conflict, NotFound
from fedflow.spec.ids import SUFFIXES, next_job_id
from fedflow.spec.job import AFTER, Documents, Job, Status
from fedflow.spec.plan import Plan
from fedflow.spec.states import State, is_legal
from fedflow.store.database import Database
from fedflow.store.prepared import prepared
from fedflow.store.schema import AttemptRow, DocumentsRow, EventRow, JobRow, SiteRow

_STATUS = TypeAdapter(Status)
_ATTEMPT = TypeAdapter(Attempt)
_BATCH = 500
ENDED = ""  # in the column `awaits`: the job that this one follows has ended, and a tick has yet to act on that


class Stale(Conflict):
    """The job changed after it was read."""


@dataclass(frozen=True)
class Idempotency:
    key: str  # both are SHA-256 digests
    request: str


def new_id(db: Database, now: float) -> str:
    with db.writing():
        newest = db.rows(SiteRow.select(SiteRow.newest_job_id))[0]["newest_job_id"]
        job_id = next_job_id(now, newest, secrets.randbelow(SUFFIXES))
        db.change(SiteRow.update(newest_job_id=job_id))
    return job_id


def insert(
    db: Database, job: Job, documents: Documents, idempotency: Idempotency | None = None, imported: float | None = None
) -> None:
    """A job that was `imported`, at that time, did not just reach its state, so its event says that instead."""
    event = _event(job.id, job.created, job.status.state)
    row = {
        "id": job.id,
        "version": job.version,
        "party": job.party,
        "coordinator": job.coordinator,
        "job_type": job.plan.job_type,
        "keywords": keywords(job, ""),
        "lane": lane(job),
        "trained_by": job.plan.trained_by,
        "created": job.created,
        "note": "",
        "idempotency_key": idempotency and idempotency.key,
        "request_digest": idempotency and idempotency.request,
    }
    with db.writing():
        db.change(JobRow.insert(**row, **_status_columns(db, job)))
        put_documents(db, job.id, documents)
        _insert_all(db, AttemptRow, [_attempt_row(job.id, attempt) for attempt in job.attempts])
        _insert_all(db, EventRow, [event if imported is None else event | {"at": imported, "state": "imported"}])


def put_documents(db: Database, job_id: str, documents: Documents) -> None:
    texts = {name: json.dumps(getattr(documents, name)) for name in ("dsl", "conf", "pipeline_dsl")}
    row = DocumentsRow.insert(job_id=job_id, plan=documents.plan.model_dump_json(), **texts)
    with db.writing():
        db.change(row.on_conflict_replace())


def save(db: Database, before: Job, after: Job, now: float) -> Job:
    """Apply a change by compare-and-set, with an event for each transition. Gives the job as now stored."""
    events = []
    added: list[dict[str, Any]] = []
    changed: list[dict[str, Any]] = []
    earlier = {attempt.key: attempt for attempt in before.attempts}
    for attempt in after.attempts:
        old = earlier.get(attempt.key)
        if attempt is not old and attempt != old:
            (added if old is None else changed).append(_attempt_row(after.id, attempt))
            if _moves(old.state if old else State.WAITING, attempt.state, f"{attempt.component} of job {after.id}"):
                events.append(_event(after.id, now, attempt.state, attempt))
    if _moves(before.status.state, after.status.state, f"Job {after.id}", rerun=after.status.run > before.status.run):
        events.insert(len(events) if after.status.state.ended else 0, _event(after.id, now, after.status.state))

    with db.writing():
        if not db.change(_job_update(before.id, before.version, **_status_columns(db, after))):
            raise Stale(f"Job {before.id} changed meanwhile. Try again.")
        _insert_all(db, AttemptRow, added)
        for row in changed:
            db.change(_attempt_update(**row))
        for event in events:
            db.change(_event_insert(**event))
        if after.shown_state.ended and not before.shown_state.ended:
            db.change(_dependents_update(after.id))
    return replace(after, version=before.version + 1)


def load(db: Database, ids: Collection[str]) -> dict[str, Job]:
    """Those of the jobs that exist."""
    jobs = {}
    for batch in chunked(ids, _BATCH):
        # One statement, so that a job and its attempts are read at the same moment.
        columns = (JobRow.id, JobRow.version, JobRow.party, JobRow.created, JobRow.status, AttemptRow.record)
        query = JobRow.select(*columns).left_outer_join(AttemptRow, on=AttemptRow.job_id == JobRow.id)
        rows = defaultdict(list)
        for row in db.rows(query.where(JobRow.id.in_(batch))):
            rows[row["id"]].append(row)
        plans = DocumentsRow.select(DocumentsRow.job_id, DocumentsRow.plan).where(DocumentsRow.job_id.in_(list(rows)))
        for found in db.rows(plans) if rows else ():
            jobs[found["job_id"]] = _job(rows[found["job_id"]], Plan.model_validate_json(found["plan"]))
    return jobs


def find(db: Database, job_id: str) -> Job | None:
    return load(db, [job_id]).get(job_id)


def get(db: Database, job_id: str) -> Job:
    if job := find(db, job_id):
        return job
    raise NotFound(f"There is no job {job_id!r} at this site.")


def documents(db: Database, job_id: str) -> Documents:
    row = next(iter(db.rows(_documents(job_id))), None)
    if row is None:
        raise NotFound(f"There is no job {job_id!r} at this site.")
    texts = {name: json.loads(row[name]) for name in ("dsl", "conf", "pipeline_dsl")}
    return Documents(plan=Plan.model_validate_json(row["plan"]), **texts)


def submitted_with(db: Database, key: str) -> tuple[str, str] | None:
    """The id and the request digest of the job that has this idempotency key."""
    row = db.row(JobRow.select(JobRow.id, JobRow.request_digest).where(JobRow.idempotency_key == key))
    return (row["id"], row["request_digest"]) if row else None


def predicting_with(db: Database, job_id: str) -> list[str]:
    """The open jobs that use this one's model."""
    query = JobRow.select(JobRow.id).where(JobRow.trained_by == job_id, JobRow.duration.is_null())
    return [row["id"] for row in db.rows(query.order_by(JobRow.id).limit(_BATCH))]


def keywords(job: Job, labels: str) -> str:
    return " ".join([job.id, *job.plan.modules, *map(str, job.plan.parties), labels]).casefold()


def _moves(before: State, after: State, subject: str, *, rerun: bool = False) -> bool:
    if before is not after and not is_legal(before, after, rerun=rerun):
        raise Conflict(f"{subject} cannot go from {before} to {after}.")
    return before is not after


def _job(rows: list[dict[str, Any]], plan: Plan) -> Job:
    places = ((component.name, part.member) for component in plan.components for part in component.parts)
    order = {place: index for index, place in enumerate(places)}
    attempts = [_ATTEMPT.validate_json(row["record"]) for row in rows if row["record"]]
    attempts.sort(key=lambda attempt: (attempt.number, order[attempt.component, attempt.member]))
    row = rows[0]
    status = _STATUS.validate_json(row["status"])
    return Job(row["id"], plan, row["party"], row["created"], status, tuple(attempts), row["version"])


def lane(job: Job) -> str:
    return hashlib.sha256(repr(job.lane).encode()).hexdigest()[:32]


def _status_columns(db: Database, job: Job) -> dict[str, Any]:
    status = job.status
    trained = job.plan.job_type == "train" and status.state is State.SUCCESS and job.party not in job.dropped
    return {
        "has_model": trained and any(c.model_output and c.runners for c in job.plan.components),
        "status": _STATUS.dump_json(status).decode(),
        "state": job.shown_state.value,
        "phase": status.phase,
        "deadline": status.deadline,
        "place": job.rank,
        "awaits": _awaits(db, job.plan.after) if AFTER in status.gates else None,
        "duration": None if status.ended is None else status.ended - job.created,
    }


def _awaits(db: Database, job_id: str | None) -> str | None:
    row = db.row(JobRow.select(JobRow.state).where(JobRow.id == job_id))
    return job_id if row and not State(row["state"]).ended else ENDED


def _attempt_row(job_id: str, attempt: Attempt) -> dict[str, Any]:
    return {
        "job_id": job_id,
        "component": attempt.component,
        "role": attempt.member.role,
        "party": attempt.member.party,
        "number": attempt.number,
        "state": attempt.state.value,
        "record": _ATTEMPT.dump_json(attempt).decode(),
    }


def _event(job_id: str, at: float, state: State, attempt: Attempt | None = None) -> dict[str, Any]:
    return {
        "job_id": job_id,
        "at": at,
        "state": state.value,
        "component": attempt and attempt.component,
        "role": attempt and attempt.member.role,
        "party": attempt and attempt.member.party,
        "attempt": attempt and attempt.number,
    }


def _insert_all(db: Database, table: Any, rows: list[dict[str, Any]]) -> None:
    for batch in chunked(rows, _BATCH):
        db.change(table.insert_many(batch))


@prepared
def _job_update(job_id: str, version: int, **columns: Any) -> Any:
    return JobRow.update(version=JobRow.version + 1, **columns).where(JobRow.id == job_id, JobRow.version == version)


@prepared
def _attempt_update(state: str, record: str, **key: Any) -> Any:
    return AttemptRow.update(state=state, record=record).where(*(getattr(AttemptRow, n) == v for n, v in key.items()))


@prepared
def _event_insert(**columns: Any) -> Any:
    return EventRow.insert(**columns)


@prepared
def _dependents_update(job_id: str) -> Any:
    return JobRow.update(awaits=ENDED).where(JobRow.phase == "aside", JobRow.awaits == job_id)


@prepared
def _documents(job_id: str) -> Any:
    return DocumentsRow.select().where(DocumentsRow.job_id == job_id)
