"""Say why a job is not moving. Worked out on request, because links and queues change far more often than jobs."""

from fedflow.services.site import Site
from fedflow.spec.health import Health, Load
from fedflow.spec.job import Job
from fedflow.spec.states import State
from fedflow.store import jobs

_COUNTED = 1000  # a page of jobs must not walk a long queue once for each


def reason(site: Site, job: Job, health: Health) -> str | None:
    status = job.status
    if status.phase == "closed":
        return None
    if health.problem:
        return health.problem
    unreachable = _unreachable(job, health)
    if status.outcome:
        if job.running_here:
            return "its tasks are being stopped"
        if not status.confirmed:
            return unreachable or f"waiting for party {job.coordinator} to confirm the outcome"
        return unreachable and f"{unreachable}; it will be told the outcome when it returns"
    if unreachable or any(step.state is State.RUNNING for step in status.steps.values()):
        return unreachable
    return _queueing(site, job, health)


def _unreachable(job: Job, health: Health) -> str | None:
    needed = [p for p, f in job.status.followers.items() if not f.closed] if job.coordinating else [job.coordinator]
    problems = []
    for party in needed:
        link = health.links.get(party)
        if link is None or not link.up:
            problems.append(f"party {party} cannot be reached ({link.problem if link else 'it is not paired'})")
    return "; ".join(problems) or None


def _queueing(site: Site, job: Job, health: Health) -> str | None:
    status = job.status
    loads: dict[str, Load | None] = {}
    if not status.reservation.held:
        loads["this site" if job.party is None else f"party {job.party}"] = health.load
    for party, follower in status.followers.items():
        if not follower.reservation.held:
            loads[f"party {party}"] = health.links[party].load
    parts = [
        f"{owner} has {load.free} of {load.slots} slots free"
        for owner, load in loads.items()
        if load and load.free < min(job.plan.cores, load.slots)
    ]
    if status.state is State.WAITING and (ahead := jobs.waiting_ahead(site.db, job, _COUNTED)):
        parts.append(f"{f'over {_COUNTED}' if ahead > _COUNTED else ahead} job{'s' if ahead > 1 else ''} ahead")
    if parts:
        return "; ".join(parts)
    if silent := [party for party, follower in status.followers.items() if follower.heard is None]:
        return f"waiting for party {silent[0]} to answer"
    if not job.coordinating:
        return f"waiting for party {job.coordinator} to start the next component"
    return "reserving slots" if loads else None
