"""What FATE's records of jobs and tasks share: their filters, statuses and times."""

from datetime import UTC, datetime
from typing import Any, Literal

from pydantic import Field

from fedflow.services.arguments import Arguments
from fedflow.spec.job import Job
from fedflow.spec.members import MAX_PARTY_ID, Member, Role
from fedflow.spec.plan import Json
from fedflow.spec.states import State

MOST = 1000  # records in one reply
Status = Literal["waiting", "running", "success", "failed", "canceled", "timeout", "pass"]
_RENAMED = {State.SUSPENDED: "waiting", State.SKIPPED: "pass"}  # FATE's pipeline fails on a status that it lacks


class Filter(Arguments):
    job_id: str | None = None
    role: Role | None = None
    party_id: int | None = Field(None, ge=0, le=MAX_PARTY_ID)
    component_name: str | None = None
    status: Status | None = None
    local: Any = None  # FATE's client repeats the role and the party here

    def members(self, job: Job) -> list[Member]:
        """Those at this site that fit."""
        return [m for m in job.own_members if self.role in (None, m.role) and self.party_id in (None, m.party)]


class Paging(Arguments):
    limit: int = Field(MOST, ge=1, le=MOST)
    page: int = Field(1, ge=1, le=2**31)

    @property
    def offset(self) -> int:
        return self.limit * (self.page - 1)


def status(state: State) -> str:
    return _RENAMED.get(state, state.value)


def states(wanted: Status | None) -> list[State]:
    """Empty if any will do."""
    return [state for state in State if status(state) == wanted]


def completeness(count: int) -> str:
    """The `retmsg` of a query that found this many."""
    return "success" if count <= MOST else f"only the newest {MOST} records are shown; add a filter to see others"


def times(**events: float | None) -> Json:
    """Two fields for each event: milliseconds, and the date in UTC."""
    fields: Json = {}
    for event, at in events.items():
        fields[f"f_{event}_time"] = None if at is None else round(1000 * at)
        fields[f"f_{event}_date"] = None if at is None else f"{datetime.fromtimestamp(at, UTC):%Y-%m-%d %H:%M:%S}"
    return fields


def unprefixed(record: Json) -> Json:
    """As the list routes spell it."""
    return {name.removeprefix("f_"): value for name, value in record.items()}
