"""One turn of the scheduler: read, decide, store, act."""

import errno
import logging
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from pydantic import TypeAdapter, ValidationError

from fedflow.executors.executor import Executor
from fedflow.federation.letters import Route
from fedflow.home import AttemptKey, Home
from fedflow.scheduler import attempts
from fedflow.scheduler.assign import assign
from fedflow.scheduler.decide import World, decide
from fedflow.scheduler.exchange import Exchange
from fedflow.spec.causes import TaskError
from fedflow.spec.errors import Unavailable
from fedflow.spec.health import Load
from fedflow.spec.job import Attempt, Exit, Job, Traffic
from fedflow.spec.states import State
from fedflow.store import job_folders, jobs, lease, scraps
from fedflow.store.database import Database
from fedflow.store.settings import Settings

log = logging.getLogger(__name__)
_TRAFFIC = TypeAdapter(Traffic)
WINDOW = 8  # waiting jobs of each lane that are active, and so known to peers


@dataclass
class Scheduler:
    db: Database
    home: Home
    settings: Settings
    epoch: int
    boot: str
    executor: Executor
    exchange: Exchange
    reachable: Callable[[], frozenset[int]]
    publish: Callable[[dict[str, Route], Load], None]  # tells the mailboxes and links where things stand
    _stored: dict[str, Job] = field(default_factory=dict)  # as last read or written; trusted while versions match
    _unlaunched: dict[AttemptKey, Exit] = field(default_factory=dict)

    def tick(self) -> bool:
        """Gives True if another tick should follow at once."""
        now, reachable, news = time.time(), self.reachable(), self.exchange.peek()
        before = self._read(now, {job_id for job_id, _ in news})
        self.exchange.enrol_new(news, before, now)

        current = dict(before)
        self.exchange.apply(news, current, now)
        unrenewed = self.exchange.unrenewed(current.values())
        returning = self.exchange.returning(reachable, [current[job_id] for job_id in unrenewed])
        world = World(now, self.settings.slots, self.boot, reachable - returning, unrenewed)
        after = decide([self._with_exits(job, now) for job in current.values()], world)

        try:
            after = self._store(before, after, now)
        except jobs.Stale:  # someone stopped a job meanwhile
            return True
        self._stored = {job.id: job for job in after}
        self.exchange.settle(news)

        free = self.settings.slots - sum(job.status.slots for job in after)
        self.publish({job.id: _route(job) for job in after}, Load(slots=self.settings.slots, free=max(0, free)))
        self._unlaunched = {}
        try:
            self.exchange.tell(after, reachable, now)  # first, so that peers start their attempts meanwhile
        finally:
            for job in after:
                self._act(before[job.id], job)
        return bool(self._unlaunched) or any(job.status.state is not before[job.id].status.state for job in after)

    def count_running(self) -> int:
        return sum(len(job.running_here) for job in self._stored.values())

    def _read(self, now: float, mentioned: set[str]) -> dict[str, Job]:
        versions = jobs.due(self.db, now, WINDOW)
        fresh = {job.id: job for job in self._stored.values() if versions.get(job.id) == job.version}
        return fresh | jobs.load(self.db, (versions.keys() | mentioned) - fresh.keys())

    def _with_exits(self, job: Job, now: float) -> Job:
        for key, attempt in _running(job):
            if exit := self._unlaunched.get(key) or self.executor.poll(key):
                if exit.code:
                    scraps.discard_outputs(self.home, key)
                job = attempts.record_exit(job, attempt, exit, now)
            else:
                job = attempts.record_traffic(job, attempt, self._long_wait(key))
        return job

    def _long_wait(self, key: AttemptKey) -> Traffic | None:
        try:
            return _TRAFFIC.validate_json(self.home.waiting(key).read_bytes())
        except (FileNotFoundError, ValidationError):
            return None

    def _store(self, before: dict[str, Job], after: list[Job], now: float) -> list[Job]:
        if all(job == before[job.id] for job in after):
            return after
        with self.db.writing():
            lease.check(self.db, self.epoch)
            saved = [job if job == before[job.id] else jobs.save(self.db, before[job.id], job, now) for job in after]
        for job in saved:
            if job.status.state is not before[job.id].status.state:
                cause = job.status.outcome and job.status.outcome.cause
                log.info("Job %s: %s%s", job.id, job.status.state, f" ({cause})" if cause else "")
        return saved

    def _act(self, before: Job, job: Job) -> None:
        """An attempt is launched once, after its row says so. If that launch is lost, so is the attempt."""
        launched = {attempt.key for attempt in before.attempts if attempt.state is State.RUNNING}
        for key, attempt in _running(job):
            if attempt.key not in launched:
                self._launch(job, key, attempt)
            elif not attempts.is_wanted(job, attempt):
                self.executor.stop(key)
        if job.status.state.ended and not before.status.state.ended:
            scraps.sweep_job(self.home, job.id)

    def _launch(self, job: Job, key: AttemptKey, attempt: Attempt) -> None:
        try:
            documents = jobs.documents(self.db, job.id)
            if not job_folders.is_whole(self.home, job.id):
                job_folders.write(self.db, self.home, job, documents)
            job_folders.write_for_attempt(self.home.attempt(key), documents, attempt.member)
            self.executor.launch(assign(self.db, self.home, self.settings, job, attempt, time.time()))
        except TaskError as error:
            self._unlaunched[key] = Exit(error.code, error.detail)
        except OSError as error:
            code = "disk_full" if error.errno in (errno.ENOSPC, errno.EDQUOT) else "crashed"
            self._unlaunched[key] = Exit(code, f"the task could not be started: {error.strerror}")
        except Unavailable as error:
            self._unlaunched[key] = Exit("lost", f"the task could not be started: {error}")
        except Exception as error:  # one job's fault must not cost the others their launches
            log.exception("An attempt of job %s could not be started", job.id)
            self._unlaunched[key] = Exit("crashed", f"the task could not be started: {error!r:.300}")


def _running(job: Job) -> Iterator[tuple[AttemptKey, Attempt]]:
    for attempt in job.running_here:
        yield AttemptKey(job.id, attempt.component, attempt.member, attempt.number), attempt


def _route(job: Job) -> Route:
    steps = job.status.steps.items() if job.status.outcome is None else ()
    return Route(job.plan, {name: step.attempt for name, step in steps if not step.state.ended})
