"""Add, pause and remove schedules, and fire the ticks that are due."""

import logging
import re
from dataclasses import replace
from typing import Any

from fedflow.services.running import control, jobs
from fedflow.services.site import Site
from fedflow.spec import cron, planning, schedule_dates
from fedflow.spec.errors import Conflict, FedflowError, Invalid, NotFound, Remark, Unavailable
from fedflow.spec.findings import Findings, show
from fedflow.spec.ids import LABEL
from fedflow.spec.schedules import Definition, Firing, Schedule, first_to_fire, next_tick
from fedflow.store import jobs as stored_jobs
from fedflow.store import lease, model_tags, schedules

log = logging.getLogger(__name__)


def add(site: Site, name: str, definition: Definition) -> tuple[Schedule, tuple[Remark, ...]]:
    """The job is checked as its first tick would submit it. Gives the schedule, and the notes on that job."""
    found = Findings()
    for path, problem in (
        ("cron", cron.line_problem(definition.cron, definition.created)),
        ("time_zone", cron.zone_problem(definition.time_zone)),
    ):
        if problem:
            found.fault(path, problem)
    if found.faults:
        raise found.refuse("The schedule")
    schedule = Schedule(name, definition, next_tick(definition, definition.created))
    assert schedule.due is not None  # or the line would have been refused
    notes = _check(site, *_documents(definition, schedule.due))
    with site.db.writing():
        if schedules.find(site.db, name):
            raise Conflict(f"There is already a schedule named {name}. Choose another name, or remove that one.")
        schedules.add(site.db, schedule)
    return schedule, notes


def get(site: Site, name: str) -> Schedule:
    if re.fullmatch(LABEL, name) and (schedule := schedules.find(site.db, name)):
        return schedule
    raise NotFound(f"There is no schedule {show(name)} at this site.")


def set_paused(site: Site, name: str, paused: bool, now: float) -> Schedule:
    """The ticks during a pause never fire."""
    with site.db.writing():
        schedule = get(site, name)
        if paused != (schedule.due is None):
            due = None if paused else next_tick(schedule.definition, max(now, schedule.settled))
            schedules.save(site.db, schedule := replace(schedule, due=due))
    return schedule


def remove(site: Site, name: str) -> None:
    with site.db.writing():
        schedules.remove(site.db, get(site, name).name)


def fire_due(site: Site, epoch: int, now: float) -> None:
    """At most one job for each schedule, so that one with much to catch up leaves the others their turn."""
    for schedule in schedules.due(site.db, now):
        assert schedule.due is not None
        tick = first_to_fire(schedule.definition, schedule.due, now)
        try:
            _settle(site, epoch, schedule, tick, now, None)
        except (Unavailable, lease.Fenced, OSError):
            raise  # nothing was stored, so the tick is still due
        except Exception as error:
            unforeseen = not isinstance(error, FedflowError)
            log.error("Schedule %s could not submit: %s", schedule.name, error, exc_info=unforeseen)
            _settle(site, epoch, schedule, tick, now, str(error))
        site.wake()


def _settle(site: Site, epoch: int, schedule: Schedule, tick: int | None, now: float, failure: str | None) -> None:
    """The firing, its job and the step to the next tick are stored together, or not at all."""
    definition, missed = schedule.definition, schedule.due
    with site.fenced(epoch):
        if missed is None or schedules.find(site.db, schedule.name) != schedule:
            return
        if tick != missed:
            until = f" before {cron.local(tick, definition.time_zone):%Y-%m-%d %H:%M}" if tick else ""
            reason = f"the site was not scheduling at this tick, or at any other{until}"
            schedules.record(site.db, schedule.name, Firing(missed, now, "missed", reason=reason))
            schedule = replace(schedule, due=tick, settled=missed)
        if tick is not None and tick <= now:
            firing = _fire(site, schedule, tick, now) if failure is None else Firing(tick, now, "failed", None, failure)
            schedules.record(site.db, schedule.name, firing)
            job_id = firing.job_id or schedule.job_id
            schedule = replace(schedule, due=next_tick(definition, tick), settled=tick, job_id=job_id)
        schedules.save(site.db, schedule)


def _fire(site: Site, schedule: Schedule, tick: int, now: float) -> Firing:
    definition, reason = schedule.definition, None
    earlier = stored_jobs.find(site.db, schedule.job_id) if schedule.job_id else None
    if earlier and earlier.status.outcome is None:
        if definition.overlap == "skip":
            return Firing(tick, now, "skipped", reason=f"job {earlier.id} was still {earlier.shown_state}")
        if definition.overlap == "replace":
            control.stop_all(site, [earlier.id])
            reason = f"it stopped job {earlier.id}, which was still {earlier.shown_state}"
    submitted = jobs.submit(site, *_documents(definition, tick), options=jobs.Options(**definition.options))
    return Firing(tick, now, "submitted", submitted.job.id, reason)


def _documents(definition: Definition, tick: int) -> tuple[Any, Any]:
    found, moment = Findings(), cron.local(tick, definition.time_zone)
    conf = schedule_dates.fill(found.storable(definition.conf, "conf"), "conf", moment, found)
    dsl = schedule_dates.fill(found.storable(definition.dsl, "dsl"), "dsl", moment, found)
    if found.faults:
        raise found.refuse("The schedule")
    return conf, dsl


def _check(site: Site, conf: object, dsl: object) -> tuple[Remark, ...]:
    """A model tag may be yet to come, such as from another schedule's first job."""
    try:
        return jobs.check(site, conf, dsl).notes
    except Invalid as error:
        _, version = planning.wanted_model(conf) or (None, "")
        if not re.fullmatch(LABEL, version) or model_tags.find(site.db, version):
            raise
        found = Findings()
        for fault in error.faults:
            if fault.path.startswith("conf.job_parameters") and fault.path.endswith(".model_version"):
                found.note(fault.path, f"there is no model tag {version} yet, and a tick fails until there is")
            else:
                found.fault(fault.path, fault.message)
        if found.faults:
            raise found.refuse("The job") from None
        return tuple(found.notes)
