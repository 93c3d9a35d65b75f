"""Reserve slots at all of a job's sites, or at none.

1. Each site marks a job `ready` once it has had room. Until all have, the job holds nothing anywhere.
2. The coordinator then asks the sites one at a time, in the order of their party ids. Every job takes sites in
   that order, so no two can each hold what the other waits for.
3. A site grants to the initiator that holds the fewest of its slots, and among equals in turn. Priority orders only
   an initiator's own jobs. If the job whose turn it is does not fit, no smaller one overtakes it.
   But a job that would take its initiator past `max_peer_slots` waits aside, and holds up no other initiator.

Only the first waiting job of a lane is asked for, and none whose sites cannot all be reached.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any

from fedflow.scheduler import gates
from fedflow.spec.causes import Cause
from fedflow.spec.job import HELD, Job, Reservation, with_status
from fedflow.spec.states import DONE, State

_SHORT_DELAY = 5.0  # a job keeps its slots through a wait for a retry that is no longer than this
_OFFER_SECONDS = 2.0  # for a job that has just become ready to be asked for, before a larger share takes the room


def reservations(job: Job) -> dict[int, Reservation]:
    """At the coordinator: each site's reservation, in the order in which they are taken."""
    found = {party: follower.reservation for party, follower in job.present_followers.items()}
    return dict(sorted({**found, job.own_party: job.status.reservation}.items()))


def is_admitted(job: Job) -> bool:
    return all(each.asked and each.held and not each.barred for each in reservations(job).values())


def ask(jobs: Sequence[Job], reachable: Collection[int], now: float) -> list[Job]:
    busy_lanes = set()
    result = []
    for job in jobs:
        if job.coordinating:
            wanting = job.status.outcome is None and not _is_idle(job, now)
            queueing = wanting and job.status.state is not State.RUNNING
            job = _ask(job, reachable, its_turn=wanting and not (queueing and job.lane in busy_lanes))
            if queueing and not any(reservation.barred for reservation in reservations(job).values()):
                busy_lanes.add(job.lane)
        result.append(job)
    return result


def grant(
    jobs: Sequence[Job], slots: int, admits_until: float, now: float, max_peer_slots: int | None = None
) -> list[Job]:
    used: Counter[int] = Counter()
    for job in jobs:
        used[job.coordinator] += job.status.slots
    caps = {job.coordinator: slots if job.coordinating else min(slots, max_peer_slots or slots) for job in jobs}

    def is_capped(job: Job) -> bool:
        cap = caps[job.coordinator]
        return cap < slots and _need(job, cap) > max(0, cap - used[job.coordinator])

    free = slots - used.total()
    result = {job.id: _prepare(job, slots, free, is_capped(job), admits_until, now) for job in jobs}
    lines: defaultdict[int, list[Job]] = defaultdict(list)
    for job in result.values():
        if job.status.reservation.since is not None:
            lines[job.coordinator].append(job)
    turns = {party: min(job.status.reservation.since or 0.0 for job in line) for party, line in lines.items()}
    expected = {job.coordinator for job in result.values() if _is_expected(job, now)}
    while waiting := [party for party, line in lines.items() if line]:
        party = min(waiting, key=lambda party: (used[party], turns[party], party))
        job, *rest = lines[party]
        if is_capped(job):
            lines[party] = []
            continue
        need = _need(job, caps[party])
        if need > slots - used.total() or any(used[other] < used[party] for other in expected):
            break
        used[party] += need
        turns[party], lines[party] = now, [_reserve(other, since=now) for other in rest]
        result |= {
            each.id: each for each in [with_status(_reserve(job, held=True, since=None), slots=need), *lines[party]]
        }
    return list(result.values())


def expire(job: Job) -> Job:
    """Forget that a coordinator that has gone quiet asked for slots. Its next snapshot asks again."""
    return with_status(job, reservation=replace(job.status.reservation, asked=False))


def release(job: Job) -> Job:
    """Slots stay held while anything of the job runs here, whatever the coordinator says."""
    reservation = job.status.reservation
    if not reservation.held or (reservation.asked and job.status.outcome is None) or job.running_here:
        return job
    return with_status(job, reservation=replace(reservation, held=False), slots=0)


def give_way(jobs: Sequence[Job], reachable: Collection[int], unrenewed: Collection[str]) -> list[Job]:
    """End the attempts of one job that only waits for a lost site, if another job could use its slots.

    They start again from their checkpoints once the site is back.
    """

    def is_stranded(job: Job) -> bool:
        waiting = [bool(attempt.traffic and attempt.traffic.awaits) for attempt in job.running_here]
        return bool(waiting) and all(waiting) and not job.status.reservation.asked and job.status.outcome is None

    def wants_slots(job: Job) -> bool:
        own, others = job.status.reservation, job.present_followers if job.coordinating else [job.coordinator]
        blocked = not own.held and (own.asked or not own.ready)
        free_to_go = job.status.outcome is None and not (job.gates or own.barred or own.capped or job.id in unrenewed)
        return blocked and free_to_go and all(party in reachable for party in others)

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


def _is_idle(job: Job, now: float) -> bool:
    """It has no use for slots: it is behind a gate, or all that it could start is a retry that is some way off."""
    if not job.is_resting or job.gates:
        return job.is_resting
    steps = job.status.steps
    unblocked = (steps[c.name] for c in job.plan.components if all(steps[name].state in DONE for name in c.upstream))
    starts = (step.not_before or now for step in unblocked if step.state is State.WAITING)
    return min(starts, default=now) > now + _SHORT_DELAY


def _is_expected(job: Job, now: float) -> bool:
    """This site has just told its coordinator that there is room."""
    own = job.status.reservation
    recent = own.offered is not None and 0 <= now - own.offered < _OFFER_SECONDS
    return recent and not (own.asked or own.held or own.barred or job.gates) and job.status.outcome is None


def _prepare(job: Job, slots: int, free: int, capped: bool, admits_until: float, now: float) -> Job:
    """Leaves `since` set on just those jobs that contend for slots."""
    status, reservation = job.status, job.status.reservation
    if status.outcome is not None:
        return _reserve(job, since=None, capped=False)
    if status.state is not State.RUNNING and job.arrived > admits_until:
        return _reserve(job, ready=False, barred=True, since=None)  # the coordinator then gives back what it holds
    if reservation.held:
        return _reserve(job, ready=True, barred=False, capped=False, since=None)
    need = _need(job, slots)
    job = _reserve(job, barred=False, capped=capped)
    if not reservation.ready and (need == 0 or (free > 0 and not capped)):
        job = _reserve(job, ready=True, offered=now if need else None)
    if not reservation.asked or status.gates - {HELD}:
        return _reserve(job, since=None)
    if need == 0:
        return _reserve(job, held=True, since=None)
    return _reserve(job, since=min(now, now if reservation.since is None else reservation.since))  # a clock can go back


def _reserve(job: Job, **changes: Any) -> Job:
    reservation = job.status.reservation
    if all(getattr(reservation, name) == value for name, value in changes.items()):
        return job
    return with_status(job, reservation=replace(reservation, **changes))


def _need(job: Job, slots: int) -> int:
    runs_here = any(job.hosts(member.party) for c in job.plan.components for member in c.runners)
    return min(job.plan.cores, slots) if runs_here else 0


def _ask(job: Job, reachable: Collection[int], its_turn: bool) -> Job:
    status, sites, present = job.status, reservations(job), job.present_followers
    alive = status.outcome is None and not gates.is_aside(job)
    go = its_turn and all(p in reachable for p in present) and all(r.ready for r in sites.values())
    for party, reservation in sites.items():
        if reservation.asked != go:
            sites[party] = replace(reservation, asked=go)
        go = go and reservation.held
    followers = dict(status.followers)
    for party, follower in present.items():
        told = follower.told or (alive and party in reachable)
        if told != follower.told or sites[party] is not follower.reservation:
            followers[party] = replace(follower, told=told, reservation=sites[party])
    return with_status(job, reservation=sites[job.own_party], followers=followers)
