"""Log and count the transitions that the scheduler has stored."""

import logging
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace

from fedflow.logs import about
from fedflow.spec.activity import Activity, Spread
from fedflow.spec.attempt import Attempt
from fedflow.spec.causes import Cause
from fedflow.spec.ids import task_id
from fedflow.spec.job import Job
from fedflow.spec.states import State

log = logging.getLogger(__name__)
_ENDS = (State.SUCCESS, State.FAILED, State.CANCELED, State.TIMEOUT)


class Tally:
    """The scheduler's thread adds to it, and any thread may read it."""

    def __init__(self) -> None:
        self._ticks = Spread.over(0.001, 0.005, 0.025, 0.1, 0.5, 2, 10)
        self._waits = Spread.over(0.1, 1, 10, 60, 300, 1800, 7200, 43_200)
        self._jobs, self._attempts = dict.fromkeys(_ENDS, 0), dict.fromkeys(_ENDS, 0)

    def read(self, crossed: Mapping[tuple[int, str], int]) -> Activity:
        """`crossed` has the bytes of messages, by peer and direction."""
        return Activity(
            ticks=self._ticks,
            waits=self._waits,
            jobs=self._jobs,
            attempts=self._attempts,
            sent={party: size for (party, direction), size in crossed.items() if direction == "out"},
            received={party: size for (party, direction), size in crossed.items() if direction == "in"},
        )

    @contextmanager
    def ticking(self) -> Iterator[None]:
        started = time.monotonic()
        try:
            yield
        finally:
            self._ticks = self._ticks.plus(time.monotonic() - started)

    def stored(self, before: Job, job: Job, now: float) -> None:
        """In the order of the events: a job starts before its attempts, and ends after them."""
        moved = job.status.state is not before.status.state
        if moved and not job.status.state.ended:
            self._job_moved(before, job, now)
        earlier = {attempt.key: attempt.state for attempt in before.attempts}
        for attempt in job.attempts:
            if attempt.state is not (was := earlier.get(attempt.key, State.WAITING)):
                self._attempt_moved(job, attempt, was)
        if moved and job.status.state.ended:
            self._job_moved(before, job, now)

    def _job_moved(self, before: Job, job: Job, now: float) -> None:
        state, cause = job.status.state, job.status.outcome.cause if job.status.outcome else None
        if state in self._jobs:
            self._jobs[state] += 1
        elif state is State.RUNNING and before.status.started is None:
            self._waits = self._waits.plus(now - job.arrived)
        fields = about(job=job.id, party=job.coordinator, state=state, cause=cause.code if cause else None)
        log.info("Job %s%s", state, _why(cause), extra=fields)

    def _attempt_moved(self, job: Job, attempt: Attempt, was: State) -> None:
        if was is State.RUNNING and attempt.state in self._attempts and job.hosts(attempt.member.party):
            self._attempts[attempt.state] += 1
        fields = about(
            job=job.id,
            task=task_id(job.id, attempt.component),
            role=attempt.member.role,
            party=attempt.member.party,
            attempt=attempt.number,
            state=attempt.state,
            cause=attempt.cause.code if attempt.cause else None,
        )
        log.info("Attempt %s%s", attempt.state, _why(attempt.cause), extra=fields)


def _why(cause: Cause | None) -> str:
    """The detail may quote a cell, and the server's log outlives a deleted table."""
    return f" ({replace(cause, detail=None, reason=None)})" if cause else ""
