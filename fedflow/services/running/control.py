"""Stop, suspend and resume jobs."""

import time
from collections.abc import Callable, Sequence
from itertools import islice

from fedflow.scheduler import gates
from fedflow.scheduler.decide import end_if_queued
from fedflow.services import waiting
from fedflow.services.site import Site
from fedflow.spec.causes import Cause
from fedflow.spec.errors import Conflict
from fedflow.spec.job import HELD, Job, halt
from fedflow.spec.states import State
from fedflow.store import jobs

_PATIENCE = 2.0
_BATCH = 20


def stop(site: Site, job_id: str, *, force: bool = False) -> tuple[Job, bool]:
    """Gives the job, and whether this call stopped it. Waits a moment, so that the job usually shows its end."""
    stopped = stop_all(site, [job_id], force=force)
    return settled(site, job_id, lambda job: job.shown_state.ended), any(stopping for _, stopping in stopped)


def stop_all(site: Site, ids: Sequence[str], *, force: bool = False, why: str | None = None) -> list[tuple[Job, bool]]:
    """The newest first, so that a queued job does not start in the slot of one that was just stopped."""
    stopped, remaining = [], iter(sorted(ids, reverse=True))
    while batch := list(islice(remaining, _BATCH)):
        with site.db.writing():
            for job in jobs.load(site.db, batch).values():
                halted = halt(job, State.CANCELED, Cause("stopped", job.own_party, detail=why), force=force)
                halted = end_if_queued(job, halted, time.time())
                saved = job if halted is job else jobs.save(site.db, job, halted, time.time())
                stopped.append((saved, job.status.outcome is None))
    site.wake()
    return sorted(stopped, key=lambda pair: pair[0].id)


def describe_stop(job: Job, stopped: bool) -> str:
    """Takes what `stop` gave."""
    state = job.shown_state
    if stopped:
        return f"Job {job.id} is {state if state.ended else 'being stopped'}."
    if state.ended:
        return f"Job {job.id} had already ended, so its state stays {state}."
    return f"Job {job.id} was already ending, so nothing was changed."


def suspend(site: Site, job_id: str) -> Job:
    """A job that has not started is held. One that has goes on to its next checkpoint or component boundary."""
    return _change(site, job_id, "suspend", lambda job, now: gates.close(job, [HELD], now))


def resume(site: Site, job_id: str) -> Job:
    """Releases a held job too. A job that is neither stays as it is."""
    return _change(site, job_id, "resume", lambda job, now: gates.open(job, HELD, now))


def refuse_elsewhere(job: Job, verb: str) -> None:
    if not job.coordinating:
        raise Conflict(f"Party {job.coordinator} initiated job {job.id}, and only it can {verb} the job.")


def settled(site: Site, job_id: str, is_done: Callable[[Job], bool]) -> Job:
    """The job, once the scheduler has brought it there or a moment has passed."""
    return waiting.until(lambda: jobs.get(site.db, job_id), is_done, _PATIENCE, pause=0.02)


def _change(site: Site, job_id: str, verb: str, change: Callable[[Job, float], Job]) -> Job:
    with site.db.writing():
        job, now = jobs.get(site.db, job_id), time.time()
        refuse_elsewhere(job, verb)
        if job.status.outcome is not None:
            raise Conflict(f"Job {job.id} has ended as {job.status.outcome.state}, so there is nothing to {verb}.")
        if (changed := change(job, now)) != job:
            job = jobs.save(site.db, job, changed, now)
    site.wake()
    return job
