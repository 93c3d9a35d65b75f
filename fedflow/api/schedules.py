"""Routes for schedules."""

import time
from datetime import datetime
from itertools import islice
from typing import Any

from pydantic import Field

from fedflow.api import presenting, views
from fedflow.api.routing import Paging, route
from fedflow.services.arguments import Arguments, Label
from fedflow.services.automation import schedules
from fedflow.services.running import jobs
from fedflow.services.site import Site
from fedflow.spec import cron
from fedflow.spec import schedules as spec
from fedflow.spec.plan import MAX_PRIORITY, Json
from fedflow.spec.states import State
from fedflow.store import jobs as stored_jobs
from fedflow.store import schedules as stored

_TICKS_SHOWN = 5


class NewSchedule(Arguments):
    name: Label = Field(description="Unique at this site. Each of its jobs gets it as a tag.")
    cron: str = Field(max_length=500, description="Minute, hour, day of the month, month and weekday.")
    time_zone: str = Field("UTC", description="An IANA name, such as Europe/Berlin.")
    missed: spec.Missed = Field("latest", description="Which of the ticks that passed during an outage fire after it.")
    overlap: spec.Overlap = Field("allow", description="What a tick does if the schedule's last job has not ended.")
    conf: dict[Any, Any] = Field(description="Its strings may hold `{tick:%Y%m}` or `{tick-1month:%Y%m}`.")
    dsl: Any = Field(None, description="By default, the conf's `dsl`, or the model's.")
    tags: tuple[Label, ...] = Field((), max_length=jobs.MAX_TAGS - 1)
    priority: int = Field(0, ge=-MAX_PRIORITY, le=MAX_PRIORITY)
    reuse: bool = False


class ScheduleChange(Arguments):
    paused: bool = Field(description="The ticks during a pause never fire.")


class Firing(views.View):
    tick: datetime = Field(description="In the schedule's time zone.")
    fired_at: datetime
    outcome: spec.Outcome
    job_id: str | None
    job_state: State | None = Field(description="Null if there was no job, or it has been removed.")
    reason: str | None


class ScheduleSummary(views.View):
    name: str
    cron: str
    time_zone: str
    missed: spec.Missed
    overlap: spec.Overlap
    tags: list[str]
    priority: int
    reuse: bool
    paused: bool
    created_at: datetime
    next_ticks: list[datetime] = Field(description="The next five, in its time zone. None while it is paused.")
    last_firing: Firing | None


class Schedule(ScheduleSummary):
    conf: Json
    dsl: Json | None


class AddedSchedule(Schedule):
    notes: list[views.Remark]


class RemovedSchedule(views.View):
    name: str


@route("POST", "schedules", statuses=(201,), needs="submitter")
def add_schedule(site: Site, body: NewSchedule) -> AddedSchedule:
    """Add a schedule.

    Its job is checked as the first tick would submit it, except that a model tag need not exist yet.
    """
    options = {"tags": list(dict.fromkeys([body.name, *body.tags])), "priority": body.priority, "reuse": body.reuse}
    line = " ".join(body.cron.split())
    wanted = spec.Definition(line, body.time_zone, body.missed, body.overlap, body.conf, body.dsl, options, time.time())
    schedule, notes = schedules.add(site, body.name, wanted)
    return AddedSchedule(**dict(_detail(site, schedule)), notes=presenting.remarks(notes))


@route("GET", "schedules", needs="viewer")
def list_schedules(site: Site, query: Paging) -> views.Page[ScheduleSummary]:
    """List schedules by name."""
    found, total = stored.page(site.db, query.offset, query.limit)
    return query.page([_summary(site, schedule) for schedule in found], total)


@route("GET", "schedules/<name>", needs="viewer")
def get_schedule(site: Site, name: str) -> Schedule:
    """Show a schedule."""
    return _detail(site, schedules.get(site, name))


@route("PATCH", "schedules/<name>", needs="submitter")
def change_schedule(site: Site, name: str, body: ScheduleChange) -> Schedule:
    """Pause or resume a schedule."""
    return _detail(site, schedules.set_paused(site, name, body.paused, time.time()))


@route("DELETE", "schedules/<name>", needs="submitter")
def remove_schedule(site: Site, name: str) -> RemovedSchedule:
    """Remove a schedule and its list of firings. Its jobs stay, and go on."""
    schedules.remove(site, name)
    return RemovedSchedule(name=name)


@route("GET", "schedules/<name>/firings", needs="viewer")
def list_firings(site: Site, name: str, query: Paging) -> views.Page[Firing]:
    """List what became of a schedule's ticks, newest first. The last 1000 are kept."""
    found = _firings(site, schedules.get(site, name), query.offset, query.limit)
    return query.page(found, stored.count_firings(site.db, name))


def _firings(site: Site, schedule: spec.Schedule, offset: int, limit: int) -> list[Firing]:
    found = stored.firings(site.db, schedule.name, offset, limit)
    submitted = stored_jobs.load(site.db, [firing.job_id for firing in found if firing.job_id])
    return [
        Firing(
            tick=cron.local(firing.tick, schedule.definition.time_zone),
            fired_at=presenting.moment(firing.at),
            outcome=firing.outcome,
            job_id=firing.job_id,
            job_state=submitted[firing.job_id].shown_state if firing.job_id in submitted else None,
            reason=firing.reason,
        )
        for firing in found
    ]


def _summary(site: Site, schedule: spec.Schedule) -> ScheduleSummary:
    definition, zone = schedule.definition, schedule.definition.time_zone
    ticks = []
    if schedule.due is not None:
        ticks = [schedule.due, *islice(cron.ticks(definition.cron, zone, schedule.due), _TICKS_SHOWN - 1)]
    return ScheduleSummary(
        name=schedule.name,
        cron=definition.cron,
        time_zone=zone,
        missed=definition.missed,
        overlap=definition.overlap,
        **definition.options,
        paused=schedule.due is None,
        created_at=presenting.moment(definition.created),
        next_ticks=[cron.local(tick, zone) for tick in ticks],
        last_firing=next(iter(_firings(site, schedule, 0, 1)), None),
    )


def _detail(site: Site, schedule: spec.Schedule) -> Schedule:
    return Schedule(**dict(_summary(site, schedule)), conf=schedule.definition.conf, dsl=schedule.definition.dsl)
