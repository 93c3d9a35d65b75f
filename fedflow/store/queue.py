"""The queue: which jobs a tick must look at, and what the operator has changed about it while the site runs."""

import math
from collections.abc import Mapping
from typing import Any

from fedflow.spec.health import QueueMode
from fedflow.spec.job import Job
from fedflow.spec.plan import Record
from fedflow.spec.states import State
from fedflow.store import jobs
from fedflow.store.database import Database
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
    return Controls.model_validate_json(db.rows(SiteRow.select(SiteRow.queue))[0]["queue"] or "{}")


def set_controls(db: Database, changed: Controls) -> None:
    with db.writing():
        db.change(SiteRow.update(queue=changed.model_dump_json()))


def active(db: Database) -> dict[str, int]:
    """The active jobs' versions, by id."""
    return {row["id"]: row["version"] for row in db.rows(_brief().where(JobRow.phase == "active"))}


def next_in_line(
    db: Database, waiting: Mapping[str, list[float]], window: int, now: float, until: float = math.inf
) -> list[str]:
    """The parked jobs that are among the first `window` of their lanes, and any that have run out of time.

    `waiting` has the places of the active jobs that are queueing, by lane. Those submitted after `until` stay parked.
    """
    parked, lane, found = _brief().where(JobRow.phase == "parked"), "", []
    line = parked if until == math.inf else parked.where(JobRow.created <= until)
    while heads := db.rows(line.where(JobRow.lane > lane).order_by(JobRow.lane, JobRow.place, JobRow.id).limit(window)):
        lane = heads[0]["lane"]
        for ahead, row in enumerate(row for row in heads if row["lane"] == lane):
            if ahead + sum(place <= row["place"] for place in waiting.get(lane, ())) < window:
                found.append(row["id"])
    if lane:
        found += [row["id"] for row in db.rows(parked.where(JobRow.deadline <= now).limit(_BATCH))]
    return found


def first_waiting(db: Database, limit: int) -> list[str]:
    """Of all lanes, by place."""
    query = JobRow.select(JobRow.id).where(JobRow.state == State.WAITING.value, JobRow.phase != "aside")
    return [row["id"] for row in db.rows(query.order_by(JobRow.place, JobRow.id).limit(limit))]


def has_parked(db: Database, until: float) -> bool:
    """Whether any was submitted by then."""
    return bool(db.rows(_brief().where(JobRow.phase == "parked", JobRow.created <= until).limit(1)))


def with_ended_prerequisite(db: Database) -> list[str]:
    """The jobs that follow one that has ended, or has been removed."""
    earlier = JobRow.alias()
    query = JobRow.select(JobRow.id).left_outer_join(earlier, on=earlier.id == JobRow.awaits)
    over = earlier.id.is_null() | earlier.state.in_([state.value for state in State if state.ended])
    return [row["id"] for row in db.rows(query.where(JobRow.phase == "aside", JobRow.awaits > "", over).limit(_BATCH))]


def waiting_ahead(db: Database, job: Job, enough: int) -> int:
    """How many of its initiator's jobs need the same sites and come first. Counting stops soon after `enough`."""
    earlier = (JobRow.place < job.rank) | ((JobRow.place == job.rank) & (JobRow.id < job.id))
    ahead = JobRow.select(JobRow.id).where(JobRow.lane == jobs.lane(job), JobRow.place <= job.rank, earlier)
    parked = db.count(ahead.where(JobRow.phase == "parked").limit(enough + 1))
    queueing = (JobRow.phase == "active", JobRow.state == State.WAITING.value, JobRow.coordinator == job.coordinator)
    return parked + db.count(ahead.where(*queueing))


def waiting_beside(db: Database, job: Job) -> int:
    """Its initiator's other jobs that have not started, whether they wait for slots, a table or an approval."""
    waiting = JobRow.select(JobRow.id).where(JobRow.phase == "active", JobRow.state == State.WAITING.value)
    return db.count(waiting.where(JobRow.coordinator == job.coordinator, JobRow.id != job.id))


def _brief() -> Any:
    return JobRow.select(JobRow.id, JobRow.version, JobRow.lane, JobRow.place)
