"""Turn a site's jobs and tasks into the API's views."""

import time
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime

from fedflow.api import views
from fedflow.services.callers import shown
from fedflow.services.running import jobs, reasons, tasks
from fedflow.services.site import Site
from fedflow.spec.attempt import Attempt, Cost
from fedflow.spec.causes import Cause
from fedflow.spec.errors import Remark
from fedflow.spec.health import Health
from fedflow.spec.ids import task_id
from fedflow.spec.job import HELD, Job
from fedflow.spec.members import Member
from fedflow.spec.plan import Component
from fedflow.spec.states import DONE, State
from fedflow.store import labels, tables


def remarks(found: Iterable[Remark]) -> list[views.Remark]:
    return [views.Remark(path=remark.path, message=remark.message) for remark in found]


def moment(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)


def job_summaries(site: Site, found: list[Job]) -> list[views.JobSummary]:
    # Only a job that is still open has a reason, so a page of past jobs need not ask the site process.
    health = site.health() if any(job.status.phase != "closed" for job in found) else Health()
    given = labels.read(site.db, [job.id for job in found])
    return [_job_summary(site, job, health, given.get(job.id, labels.Labels())) for job in found]


def submitted(site: Site, accepted: jobs.Submitted) -> views.Submitted:
    job = accepted.job
    return views.Submitted(
        job_id=job.id,
        board_url=jobs.board_url(site, job),
        state=job.shown_state,
        model_id=job.plan.model_id,
        model_version=job.plan.predicts_with or job.id,
        notes=remarks(accepted.notes),
    )


def _job_summary(site: Site, job: Job, health: Health, labelled: labels.Labels) -> views.JobSummary:
    status = job.status
    return views.JobSummary(
        job_id=job.id,
        state=job.shown_state,
        provisional=job.provisional,
        reason=reasons.reason(site, job, health),
        cause=_cause(site, job, status.outcome.cause if status.outcome else None),
        name=labelled.name,
        tags=list(labelled.tags),
        note=labelled.note,
        pinned=labelled.pinned,
        priority=job.plan.priority,
        held=HELD in job.gates and status.outcome is None,
        coordinated_here=job.coordinating,
        after=job.plan.after,
        reruns=status.run,
        job_type=job.plan.job_type,
        modules=list(job.plan.modules),
        initiator=member_view(job.plan.initiator),
        members=[member_view(member) for member in job.plan.members],
        progress=job.progress,
        created_at=moment(job.created),
        started_at=moment_if(status.started),
        ended_at=moment_if(status.ended),
        elapsed_seconds=_elapsed(job.created, status.ended),
        timeout_seconds=job.plan.timeout,
        board_url=jobs.board_url(site, job),
        model_id=job.plan.model_id,
        model_version=job.plan.predicts_with or job.id,
    )


def job_detail(site: Site, job: Job) -> views.Job:
    return views.Job(
        **dict(job_summaries(site, [job])[0]),
        parties=[_party(job, party) for party in job.plan.parties],
        components=[_component(job, component) for component in job.plan.components],
        tables=list(_tables(site, job)),
        remarks=list(job.status.remarks),
        dropped=[view for cause in job.status.dropped if (view := _cause(site, job, cause))],
    )


def task(site: Site, found: tasks.Task) -> views.Task:
    return views.Task(
        task_id=task_id(found.job.id, found.component.name),
        component=found.component.name,
        module=found.component.module,
        role=found.member.role,
        party_id=found.member.party,
        local=found.local,
        state=found.attempt.state,
        attempts=[_attempt(site, found.job, attempt) for attempt in found.attempts],
    )


def _party(job: Job, party: int) -> views.JobParty:
    """A party shares the job's state, except that it waits until a task of its own has begun."""
    states = {attempt.state for attempt in job.attempts if attempt.member.party == party} - {State.SKIPPED}
    waiting = not job.shown_state.ended and states == {State.WAITING}
    return views.JobParty(
        party_id=party,
        roles=[member.role for member in job.plan.members if member.party == party],
        state=State.WAITING if waiting else job.shown_state,
        local=job.hosts(party),
    )


def _component(job: Job, component: Component) -> views.JobComponent:
    step = job.status.steps[component.name]
    attempts = [a for a in job.attempts if (a.component, a.number) == (component.name, step.attempt)]
    spans = [(a.started, a.ended or job.status.ended or time.time()) for a in attempts if a.started is not None]
    return views.JobComponent(
        name=component.name,
        module=component.module,
        state=step.state,
        attempt=step.attempt,
        upstream=sorted(component.upstream),
        when=component.when and str(component.when),
        retries=step.retries,
        reused_from=step.origin.job_id if step.origin and step.state is State.SUCCESS else None,
        elapsed_seconds=_elapsed(min(spans)[0], max(end for _, end in spans)) if spans else None,
    )


def _tables(site: Site, job: Job) -> Iterator[views.JobTable]:
    pinned = tables.pinned(site.db, job.id)
    for component in job.plan.components:
        for member in component.runners:
            version = pinned.get((component.name, member))
            if table := version.table if version else tasks.source_table(site, component, member):
                yield views.JobTable(
                    component=component.name,
                    role=member.role,
                    party_id=member.party,
                    namespace=table.namespace,
                    name=table.name,
                    rows=version.rows if version else None,
                )


def _attempt(site: Site, job: Job, attempt: Attempt) -> views.Attempt:
    cost = attempt.cost or Cost()
    spent = dict(vars(cost))
    if attempt.started is not None and cost.startup_seconds is not None and cost.waiting_seconds is not None:
        idle = cost.startup_seconds + cost.waiting_seconds
        spent["computing_seconds"] = _elapsed(attempt.started + idle, attempt.ended)
    return views.Attempt(
        attempt=attempt.number,
        state=attempt.state,
        created_at=moment(attempt.created),
        started_at=moment_if(attempt.started),
        ended_at=moment_if(attempt.ended),
        cause=_cause(site, job, attempt.cause),
        queued_seconds=_queued(job, attempt),
        **spent,
    )


def _queued(job: Job, attempt: Attempt) -> float | None:
    component = job.plan.component(attempt.component)
    upstream = component.upstream if component else frozenset()
    if attempt.state is State.SKIPPED or any(job.status.steps[name].state not in DONE for name in upstream):
        return None
    ready = max([attempt.created, *(a.ended for a in job.attempts if a.component in upstream and a.ended)])
    return _elapsed(ready, attempt.started or attempt.ended or job.status.ended)


def _cause(site: Site, job: Job, stored: Cause | None) -> views.Cause | None:
    cause = shown.cause(site, job, stored)
    if cause is None:
        return None
    return views.Cause(
        code=cause.code,
        party_id=cause.party,
        role=cause.role,
        component=cause.component,
        message=cause.message,
        fix=cause.advice,
    )


def member_view(member: Member) -> views.Member:
    return views.Member(role=member.role, party_id=member.party)


def moment_if(seconds: float | None) -> datetime | None:
    return None if seconds is None else moment(seconds)


def _elapsed(start: float, end: float | None) -> float:
    """Never negative, even if the clock has stepped back."""
    return max(0.0, round((time.time() if end is None else end) - start, 6))
