"""The scheduler's core: from jobs as they are to jobs as they should be. No I/O, and the clock is an argument."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from fedflow.scheduler import admission, attempts, dropouts, gates, steps
from fedflow.spec.causes import Cause
from fedflow.spec.job import Job, halt, with_status
from fedflow.spec.states import State


@dataclass(frozen=True)
class World:
    now: float
    slots: int
    boot: str = ""  # changes when the machine restarts
    reachable: frozenset[int] = frozenset()  # the parties whose links are up
    unrenewed: frozenset[str] = frozenset()  # the jobs whose coordinator has gone quiet
    admits_until: float = math.inf  # jobs that arrived later wait: the queue is paused or draining
    max_peer_slots: int | None = None  # the most that the jobs of one other party may hold


def decide(jobs: Sequence[Job], world: World) -> list[Job]:
    """Apply every rule until none changes anything. The jobs come back in the order of their rank."""
    current = sorted((_notice(job, world) for job in jobs), key=lambda job: (job.rank, job.id))
    while True:
        moved = admission.ask(current, world.reachable, world.now)
        moved = admission.grant(moved, world.slots, world.admits_until, world.now, world.max_peer_slots)
        moved = [_advance(job, world) for job in moved]
        if moved == current:
            return admission.give_way(current, world.reachable, world.unrenewed)
        current = moved


def end_if_queued(before: Job, halted: Job, now: float) -> Job:
    """A job that was parked or aside holds nothing, so it can end without a tick, which thousands would swamp."""
    return decide([halted], World(now, slots=0))[0] if before.status.phase in ("parked", "aside") else halted


def _notice(job: Job, world: World) -> Job:
    job = gates.settle(job, world.now)
    if job.status.phase == "parked":
        job = with_status(job, phase="active")
    if job.status.boot != world.boot and job.status.phase != "closed":
        job = steps.after_reboot(job, world.now) if job.coordinating else job
        job = with_status(job, boot=world.boot)
    if (world.now if job.status.paused is None else job.status.paused) >= job.status.deadline:
        job = halt(job, State.TIMEOUT, Cause("timeout", job.own_party))
    if job.coordinating:
        job = dropouts.after_absence(job, world.reachable, world.now)
    return admission.expire(job) if job.id in world.unrenewed else job


def _advance(job: Job, world: World) -> Job:
    if job.coordinating:
        job = steps.start(steps.conclude(job, world.now), world.now)
    job = admission.release(attempts.follow(job, world.now))
    return _finish(gates.settle(job, world.now), world.now)


def _finish(job: Job, now: float) -> Job:
    """A job shows its end only once nothing of it runs here."""
    status = job.status
    if status.outcome is None or not status.confirmed or job.running_here:
        return job
    if not status.state.ended:
        job = with_status(job, state=status.outcome.state, ended=max(now, status.started or job.created))
    return with_status(job, phase="active" if job.open_followers else "closed")
