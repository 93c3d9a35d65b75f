"""Say why a job is not moving. Worked out on request, because links and queues change far more often than jobs."""

import math
import time

from fedflow.scheduler import prerequisites
from fedflow.services.running import tasks
from fedflow.services.site import Site
from fedflow.spec.health import Health, Load
from fedflow.spec.job import AFTER, APPROVAL, HELD, Job
from fedflow.spec.states import State
from fedflow.store import queue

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
    if gated := _gated(site, job):
        return f"{gated}; {unreachable}" if unreachable and status.phase != "aside" else gated
    if unreachable or not job.is_resting:
        return unreachable or health.pending.get(job.id) or _pending_elsewhere(job)
    return _retrying(job) or _queueing(site, job, health)


def _gated(site: Site, job: Job) -> str | None:
    status = job.status
    by = "" if job.coordinating else f" by party {job.coordinator}"
    if HELD in job.gates and status.started is None:
        return f"it is held{by or ' until it is released'}"
    if HELD in job.gates and status.state is State.SUSPENDED:
        return f"it is suspended{by or ' until it is resumed'}"
    if HELD in job.gates:
        return f"it is being suspended{by}, at its next checkpoint or component boundary"
    if AFTER in status.gates:
        return f"waiting for job {job.plan.after} to succeed"
    if APPROVAL in status.gates:
        return "waiting for this site's approval; see `fedflow approval list`"
    owners = sorted(party for party, follower in status.followers.items() if APPROVAL in follower.gates)
    late = {party for party, follower in status.followers.items() if follower.gates and party not in owners}
    waits = (
        [f"the table {table}" for *_, table in prerequisites.unpinned(site.db, job, site.modules)]
        if status.gates
        else []
    )
    waits += [f"{_a_table(site, job, party)} at party {party}" for party in sorted(late)]
    waits += [f"the approval of party {party}" for party in owners]
    if waits:
        return f"waiting for {', '.join(dict.fromkeys(waits))}"
    if APPROVAL in job.gates:
        return "waiting for another party's approval"
    return "waiting for a table at another party" if job.gates else None


def _a_table(site: Site, job: Job, party: int) -> str:
    """A peer says only that it lacks one."""
    tasks_there = ((c, member) for c in job.plan.components for member in c.runners if member.party == party)
    read = {str(table) for component, member in tasks_there if (table := tasks.source_table(site, component, member))}
    return f"the table {' or '.join(sorted(read))}" if read else "a table"


def _retrying(job: Job) -> str | None:
    for component in job.plan.components:
        step = job.status.steps[component.name]
        if step.not_before and (left := step.not_before - time.time()) > 0:
            return (
                f"{component.name} failed; retry {step.retries} of {component.policy.retries} is in {math.ceil(left)} s"
            )
    return None


def _pending_elsewhere(job: Job) -> str | None:
    """A peer says only that it waits."""
    for name, step in job.status.steps.items():
        members = job.pending_members(name)
        if others := [member.party for member in members if not job.hosts(member.party)]:
            return f"{name} waits for a machine at party {others[0]}"
        if step.pending and not members:
            return f"{name} waits for a machine at another party"
    return None


def _unreachable(job: Job, health: Health) -> str | None:
    needed = [p for p, f in job.status.followers.items() if not f.closed] if job.coordinating else [job.coordinator]
    needed = [party for party in needed if job.status.outcome or party not in job.dropped]
    problems = []
    for party in needed:
        link = health.links.get(party)
        if link is None or not link.up:
            problems.append(f"party {party} cannot be reached ({link.problem if link else 'it is not paired'})")
    return "; ".join(problems) or None


def _queueing(site: Site, job: Job, health: Health) -> str | None:
    status = job.status
    loads: dict[str, Load | None] = {}
    own = "this site" if job.party is None else f"party {job.party}"
    if not status.reservation.held:
        loads[own] = health.load
    for party, follower in job.present_followers.items():
        if not follower.reservation.held:
            loads[f"party {party}"] = health.links[party].load
    barred = [f"party {party}" for party, follower in status.followers.items() if follower.reservation.barred]
    if status.reservation.barred or (status.phase == "parked" and job.arrived > queue.controls(site.db).admits_until):
        barred.insert(0, own)
    if barred:
        load = loads.get(barred[0])
        return f"the queue of {barred[0]} is {load.queue if load and load.queue != 'open' else 'paused'}"
    capped = [f"party {party}" for party, follower in status.followers.items() if follower.reservation.capped]
    if status.reservation.capped or capped:
        owner = capped[0] if capped else own
        return f"other jobs of party {job.coordinator} hold the slots that {owner} allows one party (max_peer_slots)"
    parts = [
        f"{owner} has {load.free} of {load.slots} slots free"
        for owner, load in loads.items()
        if load and load.free < min(job.plan.cores, load.slots)
    ]
    if status.state is State.WAITING and (ahead := queue.waiting_ahead(site.db, job, _COUNTED)):
        parts.append(f"{f'over {_COUNTED}' if ahead > _COUNTED else ahead} job{'s' if ahead > 1 else ''} ahead")
    if parts:
        return "; ".join(parts)
    if silent := [party for party, follower in status.followers.items() if follower.heard is None]:
        return f"waiting for party {silent[0]} to answer"
    if job.coordinating and not loads and job.plan.reuse:
        return "waiting for another job that is making the outputs that this one will reuse"
    if not job.coordinating:
        return f"waiting for party {job.coordinator} to start the next component"
    return "reserving slots" if loads else None
