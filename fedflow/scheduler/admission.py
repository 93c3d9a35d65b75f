"""Reserve slots at all of a job's sites, or at none.

1. Each site marks a job `ready` once it has had room. Until all have, the job holds nothing anywhere.
2. The coordinator then asks the sites one at a time, in the order of their party ids. Every job takes sites in
   that order, so no two can each hold what the other waits for.
3. A site grants in order of arrival, and a job that has been asked for is not overtaken.

Only the first waiting job of a lane is asked for, and none whose sites cannot all be reached.
"""

from collections.abc import Collection, Sequence
from dataclasses import replace

from fedflow.spec.causes import Cause
from fedflow.spec.job import Job, Reservation, with_status
from fedflow.spec.states import State


def reservations(job: Job) -> dict[int, Reservation]:
    """At the coordinator: each site's reservation, in the order in which they are taken."""
    found = {party: follower.reservation for party, follower in job.status.followers.items()}
    return dict(sorted({**found, job.own_party: job.status.reservation}.items()))


def is_admitted(job: Job) -> bool:
    return all(reservation.asked and reservation.held for reservation in reservations(job).values())


def ask(jobs: Sequence[Job], reachable: Collection[int]) -> list[Job]:
    busy_lanes = set()
    result = []
    for job in jobs:
        if job.coordinating:
            waiting = job.status.state is State.WAITING and job.status.outcome is None
            job = _ask(job, reachable, its_turn=not (waiting and job.lane in busy_lanes))
            if waiting:
                busy_lanes.add(job.lane)
        result.append(job)
    return result


def grant(jobs: Sequence[Job], slots: int) -> list[Job]:
    free = slots - sum(job.status.slots for job in jobs)
    result = []
    for job in jobs:
        reservation = job.status.reservation
        if not reservation.held and job.status.outcome is None:
            need = _need(job, slots)
            if reservation.asked and (need == 0 or need <= free):
                job = with_status(job, reservation=replace(reservation, held=True), slots=need)
                free -= need
            elif reservation.asked:
                free = 0
            elif not reservation.ready and (need == 0 or free > 0):
                job = with_status(job, reservation=replace(reservation, ready=True))
        result.append(job)
    return result


def expire(job: Job) -> Job:
    """Forget that a coordinator that has gone quiet asked for slots. Its next snapshot asks again."""
    return with_status(job, reservation=replace(job.status.reservation, asked=False))


def release(job: Job) -> Job:
    """Slots stay held while anything of the job runs here, whatever the coordinator says."""
    reservation = job.status.reservation
    if not reservation.held or (reservation.asked and job.status.outcome is None) or job.running_here:
        return job
    return with_status(job, reservation=replace(reservation, held=False), slots=0)


def give_way(jobs: Sequence[Job], reachable: Collection[int]) -> list[Job]:
    """End the attempts of one job that only waits for a lost site, if another job could use its slots.

    They start again from their checkpoints once the site is back.
    """

    def is_stranded(job: Job) -> bool:
        waiting = [bool(attempt.traffic and attempt.traffic.awaits) for attempt in job.running_here]
        return bool(waiting) and all(waiting) and not job.status.reservation.asked and job.status.outcome is None

    def wants_slots(job: Job) -> bool:
        own, others = job.status.reservation, job.status.followers if job.coordinating else [job.coordinator]
        blocked = not own.held and (own.asked or not own.ready)
        return blocked and job.status.outcome is None and all(party in reachable for party in others)

    stranded = [job for job in jobs if is_stranded(job)]
    leaving = any(attempt.cause for job in stranded for attempt in job.running_here)
    if not stranded or leaving or not any(map(wants_slots, jobs)):
        return list(jobs)
    youngest = stranded[-1]
    attempts = tuple(
        replace(a, cause=Cause("slot_released", a.member.party, a.member.role, a.component))
        if a in youngest.running_here
        else a
        for a in youngest.attempts
    )
    return [replace(job, attempts=attempts) if job is youngest else job for job in jobs]


def _need(job: Job, slots: int) -> int:
    runs_here = any(job.hosts(member.party) for c in job.plan.components for member in c.runners)
    return min(job.plan.cores, slots) if runs_here else 0


def _ask(job: Job, reachable: Collection[int], its_turn: bool) -> Job:
    status, sites = job.status, reservations(job)
    alive = status.outcome is None
    go = alive and its_turn and all(p in reachable for p in status.followers) and all(r.ready for r in sites.values())
    for party, reservation in sites.items():
        if reservation.asked != go:
            sites[party] = replace(reservation, asked=go)
        go = go and reservation.held
    followers = {
        party: replace(follower, told=follower.told or (alive and party in reachable), reservation=sites[party])
        for party, follower in status.followers.items()
    }
    return with_status(job, reservation=sites[job.own_party], followers=followers)
