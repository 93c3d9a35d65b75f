"""Search this site's own tasks, across jobs."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import NamedTuple

from peewee import fn

from fedflow.spec.members import Member, Role
from fedflow.spec.states import State
from fedflow.store.database import Database
from fedflow.store.schema import AttemptRow, JobRow


@dataclass(frozen=True)
class Search:
    job_id: str | None = None
    component: str | None = None
    role: Role | None = None
    party: int | None = None
    states: Collection[State] = ()  # of the latest attempt


class Found(NamedTuple):
    job_id: str
    component: str
    member: Member


def page(db: Database, search: Search, offset: int, limit: int) -> tuple[list[Found], int]:
    """A page of tasks, the newest job's first, and how many match."""
    row, other = AttemptRow, AttemptRow.alias()
    key = ("job_id", "component", "role", "party")
    same = (getattr(other, name) == getattr(row, name) for name in key)
    later = other.select(other.number).where(other.number > row.number, *same)
    query = row.select(row.job_id, row.component, row.role, row.party).join(JobRow, on=JobRow.id == row.job_id)
    query = query.where(JobRow.party.is_null() | (JobRow.party == row.party), ~fn.EXISTS(later))
    for name in key:
        if (value := getattr(search, name)) is not None:
            query = query.where(getattr(row, name) == value)
    if search.states:
        query = query.where(row.state.in_([state.value for state in search.states]))
    rows = db.rows(query.order_by(row.job_id.desc(), row.component, row.role, row.party).offset(offset).limit(limit))
    return [Found(r["job_id"], r["component"], Member(r["role"], r["party"])) for r in rows], db.count(query)
