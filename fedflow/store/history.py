"""Search and page through all the jobs that a site has seen."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any, Literal

from peewee import SQL, Field, fn

from fedflow.spec.job import Job
from fedflow.spec.states import State
from fedflow.store import jobs
from fedflow.store.database import Database
from fedflow.store.schema import JobRow, JobTagRow

Sort = Literal["created", "duration", "state"]
_SORT_COLUMNS: dict[Sort, tuple[Field, ...]] = {"created": (), "duration": (JobRow.duration,), "state": (JobRow.state,)}


@dataclass(frozen=True)
class Search:
    states: Collection[State] = ()
    words: str = ""  # each must be part of the job's id, name, tags, note, modules or parties
    job_type: str | None = None
    initiator: int | None = None
    sort: Sort = "created"
    descending: bool = True
    tag: str | None = None


def page(db: Database, search: Search, offset: int, limit: int) -> tuple[list[Job], int]:
    """A page of jobs, and how many match. Ids are found first, so only the page's jobs are loaded."""
    ids = [row["id"] for row in db.rows(_in_order(search).offset(offset).limit(limit))]
    found = jobs.load(db, ids)
    total = offset + len(ids) if len(ids) < limit and (ids or not offset) else _count(db, search)
    return [found[job_id] for job_id in ids if job_id in found], total


def ids(db: Database, search: Search) -> list[str]:
    return [row["id"] for row in db.rows(_in_order(search))]


def ids_with(db: Database, digits: str, limit: int) -> list[str]:
    """The id that is these digits or, failing that, the newest that start or end with them."""
    query = JobRow.select(JobRow.id)
    partial = query.where(JobRow.id.startswith(digits) | JobRow.id.endswith(digits)).order_by(JobRow.id.desc())
    return [row["id"] for row in db.rows(query.where(JobRow.id == digits)) or db.rows(partial.limit(limit))]


def _count(db: Database, search: Search) -> int:
    """SQLite answers a bare COUNT(*) from the pages of its smallest index, without reading the entries."""
    return int(db.rows(_matching(search).select(fn.COUNT(SQL("*")).alias("jobs")))[0]["jobs"])


def _in_order(search: Search) -> Any:
    order = [c.desc() if search.descending else c.asc() for c in (*_SORT_COLUMNS[search.sort], JobRow.id)]
    return _matching(search).order_by(*order)


def _matching(search: Search) -> Any:
    matching = JobRow.select(JobRow.id)
    if search.states:
        matching = matching.where(JobRow.state.in_([state.value for state in search.states]))
    if search.job_type:
        matching = matching.where(JobRow.job_type == search.job_type)
    if search.initiator is not None:
        matching = matching.where(JobRow.coordinator == search.initiator)
    for word in search.words.casefold().split():
        matching = matching.where(JobRow.keywords.contains(word))
    if search.tag:
        matching = matching.where(JobRow.id.in_(JobTagRow.select(JobTagRow.job_id).where(JobTagRow.tag == search.tag)))
    return matching
