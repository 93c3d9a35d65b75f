"""The queue: which jobs a tick must look at, and what the operator has changed about it while the site runs."""

import math
import sys
from collections.abc import Mapping
from typing import Any

from peewee import SQL, Expression, Select, fn

from fedflow.spec.health import QueueMode
from fedflow.spec.job import Job
from fedflow.spec.plan import Record
from fedflow.spec.states import State
from fedflow.store import jobs
from fedflow.store.database import Database
from fedflow.store.prepared import prepared
from fedflow.store.schema import JobRow, SiteRow

_BATCH = 20  # a tick must stay short, or the lease runs out; what it changes calls for the next one


class Controls(Record):
    slots: int | None = None  # in place of the setting
    mode: QueueMode = "open"
    since: float = 0.0

    @property
    def admits_until(self) -> float:
        return {"open": math.inf, "paused": -math.inf, "draining": self.since}[self.mode]

    @property
    def drains_until(self) -> float:
        """Jobs that arrived later must not crowd out those that a draining queue has yet to run."""
        return self.since if self.mode == "draining" else math.inf


def controls(db: Database) -> Controls:
    return Controls.model_validate_json(db.rows(_controls())[0]["queue"] or "{}")


def set_controls(db: Database, changed: Controls) -> None:
    with db.writing():
        db.change(SiteRow.update(queue=changed.model_dump_json()))


def active(db: Database) -> dict[str, int]:
    """The active jobs' versions, by id."""
    return {row["id"]: row["version"] for row in db.rows(_active())}


def next_in_line(
    db: Database, waiting: Mapping[str, list[float]], window: int, now: float, until: float = math.inf
) -> list[str]:
    """The parked jobs that are among the first `window` of their lanes, and any that have run out of time.

    `waiting` has the places of the active jobs that are queueing, by lane. Those submitted after `until` stay parked.
    """
    lane, found, until = "", [], min(until, sys.float_info.max)  # MySQL has no infinity
    while heads := db.rows(_heads_after(lane, until, window)):
        lane = heads[0]["lane"]
        for ahead, row in enumerate(row for row in heads if row["lane"] == lane):
            if ahead + sum(place <= row["place"] for place in waiting.get(lane, ())) < window:
                found.append(row["id"])
    if lane:
        found += [row["id"] for row in db.rows(_late(now))]
    return found


def first_waiting(db: Database, limit: int) -> list[str]:
    """Of all lanes, by place."""
    query = JobRow.select(JobRow.id).where(JobRow.state == State.WAITING.value, JobRow.phase != "aside")
    return [row["id"] for row in db.rows(query.order_by(JobRow.place, JobRow.id).limit(limit))]


def has_parked(db: Database, until: float) -> bool:
    """Whether any was submitted by then."""
    return bool(db.rows(_brief().where(JobRow.phase == "parked", JobRow.created <= until).limit(1)))


def with_ended_prerequisite(db: Database) -> list[str]:
    """The jobs that follow one that has ended."""
    return [row["id"] for row in db.rows(_done_following())]


def waiting_ahead(db: Database, job: Job, enough: int) -> int:
    """How many of its initiator's jobs need the same sites and come first. Counting stops soon after `enough`."""
    (row,) = db.rows(_count_ahead(jobs.lane(job), job.rank, job.id, job.coordinator, enough + 1))
    return int(row["jobs"])


def waiting_beside(db: Database, job: Job) -> int:
    """Its initiator's other jobs that have not started, whether they wait for slots, a table or an approval."""
    return db.count(JobRow.select(JobRow.id).where(_is_queueing(job.coordinator), JobRow.id != job.id))


def _is_queueing(coordinator: int) -> Any:
    """COALESCE keeps the database off the index of states, where it would walk the whole queue."""
    waiting = fn.COALESCE(JobRow.state, "") == State.WAITING.value
    return (JobRow.phase == "active") & waiting & (JobRow.coordinator == coordinator)


def _brief() -> Any:
    return JobRow.select(JobRow.id, JobRow.version, JobRow.lane, JobRow.place)


@prepared
def _controls() -> Any:
    return SiteRow.select(SiteRow.queue)


@prepared
def _active() -> Any:
    return _brief().where(JobRow.phase == "active")


@prepared
def _heads_after(lane: str, until: float, window: int) -> Any:
    line = _brief().where(JobRow.phase == "parked", JobRow.lane > lane, JobRow.created <= until)
    return line.order_by(JobRow.lane, JobRow.place, JobRow.id).limit(window)


@prepared
def _late(now: float) -> Any:
    return _brief().where(JobRow.phase == "parked", JobRow.deadline <= now).limit(_BATCH)


@prepared
def _done_following() -> Any:
    return _brief().where(JobRow.phase == "aside", JobRow.awaits == jobs.ENDED).limit(_BATCH)


@prepared
def _count_ahead(lane: str, rank: float, job_id: str, coordinator: int, limit: int) -> Any:
    earlier = (JobRow.place < rank) | (JobRow.id < job_id)
    ahead = JobRow.select(JobRow.id).where(JobRow.lane == lane, JobRow.place <= rank, earlier)
    counted = ahead.where(JobRow.phase == "parked").limit(limit), ahead.where(_is_queueing(coordinator))
    parked, active = (Select([query.alias("ahead")], [fn.COUNT(SQL("*"))]) for query in counted)
    return Select(columns=[Expression(parked, "+", active).alias("jobs")])
