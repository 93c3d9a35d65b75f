"""Search and page through all the jobs that a site has seen, and keep people's notes on them."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Literal

from peewee import Field

from fedflow.spec.job import Job
from fedflow.spec.states import State
from fedflow.store import jobs
from fedflow.store.database import Database
from fedflow.store.schema import JobRow

Sort = Literal["created", "duration", "state"]
_SORT_COLUMNS: dict[Sort, tuple[Field, ...]] = {"created": (), "duration": (JobRow.duration,), "state": (JobRow.state,)}


@dataclass(frozen=True)
class Search:
    states: Collection[State] = ()
    words: str = ""  # each must be part of the job's id, note, modules or parties
    job_type: str | None = None
    initiator: int | None = None
    sort: Sort = "created"
    descending: bool = True


def page(db: Database, search: Search, offset: int, limit: int) -> tuple[list[Job], int]:
    """A page of jobs, and how many match. Ids are found first, so only the page's jobs are loaded."""
    matching = JobRow.select(JobRow.id)
    if search.states:
        matching = matching.where(JobRow.state.in_([state.value for state in search.states]))
    if search.job_type:
        matching = matching.where(JobRow.job_type == search.job_type)
    if search.initiator is not None:
        matching = matching.where(JobRow.coordinator == search.initiator)
    for word in search.words.casefold().split():
        matching = matching.where(JobRow.keywords.contains(word))
    order = [c.desc() if search.descending else c.asc() for c in (*_SORT_COLUMNS[search.sort], JobRow.id)]
    ids = [row["id"] for row in db.rows(matching.order_by(*order).offset(offset).limit(limit))]
    found = jobs.load(db, ids)
    total = offset + len(ids) if len(ids) < limit and (ids or not offset) else db.count(matching)
    return [found[job_id] for job_id in ids if job_id in found], total


def notes(db: Database, ids: Collection[str]) -> dict[str, str]:
    return {row["id"]: row["note"] for row in db.rows(JobRow.select(JobRow.id, JobRow.note).where(JobRow.id.in_(ids)))}


def set_note(db: Database, job: Job, note: str) -> None:
    with db.writing():
        db.change(JobRow.update(note=note, keywords=jobs.keywords(job, note)).where(JobRow.id == job.id))
