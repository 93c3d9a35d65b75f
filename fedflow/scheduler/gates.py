"""A job with a closed gate at any site asks for no slots, starts no component, and does not use up its time."""

from collections.abc import Iterable

from fedflow.spec.job import AFTER, HELD, Job, with_status
from fedflow.spec.states import State


def close(job: Job, gates: Iterable[str], now: float) -> Job:
    return _place(settle(with_status(job, gates=job.status.gates.union(gates)), now))


def open(job: Job, gate: str, now: float) -> Job:
    return _place(settle(with_status(job, gates=job.status.gates - {gate}), now))


def is_aside(job: Job) -> bool:
    status = job.status
    unknown = not any(follower.told for follower in status.followers.values())
    return bool(status.gates & {HELD, AFTER}) and unknown and status.started is None and status.outcome is None


def settle(job: Job, now: float) -> Job:
    """Bring the job's clock, and at the coordinator its state, in line with its gates."""
    status = job.status
    if status.outcome is not None:
        return job
    still = bool(job.gates) and job.is_resting
    if still and status.paused is None:
        job = with_status(job, paused=now)
    elif not still and status.paused is not None:
        job = with_status(job, paused=None, deadline=status.deadline + max(0.0, now - status.paused))
    if not job.coordinating:
        return job
    if HELD not in status.gates:
        return with_status(job, state=State.WAITING) if status.state is State.SUSPENDED else job
    gone = still and all(attempt.state is not State.RUNNING for attempt in job.attempts)
    return with_status(job, state=State.SUSPENDED) if gone and status.started is not None else job


def _place(job: Job) -> Job:
    if is_aside(job) and not job.status.reservation.held:
        return with_status(job, phase="aside")
    if job.status.phase in ("aside", "parked"):  # only an active job is looked at for its tables
        return with_status(job, phase="active" if job.gates else "parked")
    return job
