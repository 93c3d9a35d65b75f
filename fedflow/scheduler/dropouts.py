"""The coordinator's decision to go on without a party, where a component has declared a quorum.

A dropped party takes no further part in this run of the job. It stays a member, and is told the outcome.
"""

from collections.abc import Collection
from dataclasses import replace

from fedflow.spec.causes import Cause
from fedflow.spec.job import Job, with_status
from fedflow.spec.plan import Component
from fedflow.spec.states import DONE, State

# These say nothing of the party that happened to meet them first.
_NOBODYS_FAULT = frozenset({"deadlock", "task_timeout", "changed"})


def after_failure(job: Job, component: Component, cause: Cause) -> Job | None:
    """The job without the party whose task failed, or None if it cannot do without."""
    spared = component.quorum and cause.code not in _NOBODYS_FAULT and _can_spare(job, {cause.party})
    return _drop(job, cause) if spared else None


def after_absence(job: Job, reachable: Collection[int], now: float) -> Job:
    """Time the absences that hold up a component with a quorum, and drop the parties that have been away too long."""
    due = [component for component in job.plan.components if component.quorum and _is_due(job, component)]
    present = job.present_followers
    away = {party for party in present if party not in reachable} if due else set()
    for party, follower in present.items():
        since = min(now, now if follower.away_since is None else follower.away_since) if party in away else None
        if since != follower.away_since:
            job = with_status(job, followers={**job.status.followers, party: replace(follower, away_since=since)})
    # A coordinator that is itself cut off gains nothing by dropping some, and would lose them for good.
    if not away or not _can_spare(job, away):
        return job
    patience, name = max((c.quorum.patience, c.name) for c in due if c.quorum)
    for party in sorted(away):
        if (since := job.status.followers[party].away_since) is not None and now - since >= patience:
            job = _drop(job, Cause("unreachable", party, None, name))
    return job


def _is_due(job: Job, component: Component) -> bool:
    status, state = job.status, job.status.steps[component.name].state
    if status.outcome is not None or status.started is None:
        return False
    ready = state is State.WAITING and all(status.steps[name].state in DONE for name in component.upstream)
    return state is State.RUNNING or (ready and not job.gates)


def _can_spare(job: Job, parties: set[int]) -> bool:
    """Whether every component that is still to finish can do without them."""
    if job.coordinator in parties:
        return False
    for component in job.plan.components:
        runners = job.runners(component)
        lost = [member for member in runners if member.party in parties]
        if not lost or component.independent or job.status.steps[component.name].state in DONE:
            continue
        left = {member.party for member in runners} - parties
        if component.quorum is None or len(left) < component.quorum.parties or any(m.role == "guest" for m in lost):
            return False
    return True


def _drop(job: Job, cause: Cause) -> Job:
    """What it shared with the others starts again, so that no attempt spans two sets of members."""
    steps, followers = dict(job.status.steps), dict(job.status.followers)
    for component in job.plan.components:
        step = steps[component.name]
        shared = not component.independent and any(member.party == cause.party for member in component.runners)
        if shared and step.state is State.RUNNING:
            steps[component.name] = replace(step, attempt=step.attempt + 1, state=State.WAITING)
    if follower := followers.get(cause.party):
        reservation = replace(follower.reservation, asked=False)
        followers[cause.party] = replace(follower, reservation=reservation, gates=frozenset(), away_since=None)
    return with_status(job, steps=steps, followers=followers, dropped=(*job.status.dropped, cause))
