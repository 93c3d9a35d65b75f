"""One turn of the scheduler: read, decide, store, act."""

import logging
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace

from pydantic import TypeAdapter, ValidationError

from fedflow.executors.executor import Executor
from fedflow.federation.letters import Route
from fedflow.home import AttemptKey, Home
from fedflow.logs import about
from fedflow.scheduler import attempts, on_success, policy, prerequisites, reuse
from fedflow.scheduler.assign import assign
from fedflow.scheduler.decide import World, decide
from fedflow.scheduler.exchange import Exchange
from fedflow.scheduler.tally import Tally
from fedflow.scheduler.waiting import Waiting
from fedflow.spec.attempt import Attempt, Exit, Traffic
from fedflow.spec.causes import TaskError, is_disk_full
from fedflow.spec.errors import Unavailable
from fedflow.spec.health import Load
from fedflow.spec.job import HELD, Job
from fedflow.spec.module import Module
from fedflow.spec.states import State
from fedflow.store import job_folders, jobs, lease, queue, scraps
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
    modules: Mapping[str, Module]
    epoch: int
    boot: str
    executor: Executor
    exchange: Exchange
    reachable: Callable[[], frozenset[int]]
    publish: Callable[[dict[str, Route], Load], None]  # tells the mailboxes and links where things stand
    tally: Tally = field(default_factory=Tally)
    _stored: dict[str, Job] = field(default_factory=dict)  # as last read or written; trusted while versions match
    _unlaunched: dict[AttemptKey, Exit] = field(default_factory=dict)
    _waiting: Waiting = field(init=False)

    def __post_init__(self) -> None:
        self._waiting = Waiting(self.db, self.home, self.settings, self.modules)

    def tick(self) -> bool:
        """Gives True if another tick should follow at once."""
        with self.tally.ticking():
            return self._tick()

    def _tick(self) -> bool:
        now, reachable, news = time.time(), self.reachable(), self.exchange.peek()
        controls = queue.controls(self.db)
        slots = controls.slots or self.settings.slots
        try:
            self._release_dependents(now)
            before = self._read(now, controls.drains_until, {job_id for job_id, _ in news})
            self.exchange.enrol_new(news, before, now)

            current = dict(before)
            self.exchange.apply(news, current, now)
            unrenewed = self.exchange.unrenewed(current.values())
            returning = self.exchange.returning(reachable, [current[job_id] for job_id in unrenewed])
            present, share = reachable - returning, self.settings.max_peer_slots
            world = World(now, slots, self.boot, present, unrenewed, controls.admits_until, max_peer_slots=share)
            observed = self._waiting.release((self._with_exits(job, now) for job in current.values()), now)
            after = self._store(before, decide(reuse.choose(self.db, self.modules, observed), world), now)
        except jobs.Stale:  # a user changed a job meanwhile
            return True
        self._stored = {job.id: job for job in after}
        self.exchange.settle(news)

        free = max(0, slots - sum(job.status.slots for job in after))
        self.publish({job.id: _route(job) for job in after}, Load(slots=slots, free=free, queue=controls.mode))
        self._unlaunched = {}
        try:
            self.exchange.tell(after, reachable, now)  # first, so that peers start their attempts meanwhile
        finally:
            for job in after:
                self._act(before[job.id], job)
        return bool(self._unlaunched) or any(_calls_for_another_tick(before[job.id], job) for job in after)

    def count_running(self) -> int:
        return sum(len(job.running_here) for job in self._stored.values())

    def pending(self) -> dict[str, str]:
        """By job, why an attempt of it waits for a machine. Any thread may ask."""
        keys = (key for job in self._stored.values() for key, attempt in _running(job) if attempt.pending)
        return {key.job_id: f"{key.component} {why}" for key in keys if (why := self.executor.pending(key))}

    def _read(self, now: float, until: float, mentioned: set[str]) -> dict[str, Job]:
        versions = queue.active(self.db)
        found = {job.id: job for job in self._stored.values() if versions.get(job.id) == job.version}
        found |= jobs.load(self.db, versions.keys() - found.keys())
        waiting = defaultdict(list)
        for job in found.values():
            if job.coordinating and job.status.state is State.WAITING and not job.gates and job.arrived <= until:
                waiting[jobs.lane(job)].append(job.rank)
        return found | jobs.load(
            self.db, {*queue.next_in_line(self.db, waiting, WINDOW, now, until), *mentioned} - found.keys()
        )

    def _release_dependents(self, now: float) -> None:
        """They join the queue like new jobs, so that many that follow one job are not all active at once."""
        if ids := queue.with_ended_prerequisite(self.db):
            with self.db.writing():
                lease.check(self.db, self.epoch)
                for job in jobs.load(self.db, ids).values():
                    released = prerequisites.check_earlier_job(self.db, job, now)
                    released = prerequisites.check_tables(self.db, self.home, released, self.modules, now)
                    jobs.save(self.db, job, released, now)

    def _with_exits(self, job: Job, now: float) -> Job:
        for key, attempt in _running(job):
            if exit := self._unlaunched.get(key) or self.executor.poll(key):
                if exit.code:
                    scraps.discard_outputs(self.home, key)
                elif (component := job.plan.component(attempt.component)) and not _outlived_its_run(job, attempt):
                    mark = reuse.of_attempt(self.db, self.modules, job, component, attempt.number)
                    exit = replace(exit, fingerprint=mark)
                job = attempts.record_exit(job, attempt, exit, now)
            else:
                job = attempts.record_wait(job, attempt, self._long_wait(key), self.executor.pending(key) is not None)
        return job

    def _long_wait(self, key: AttemptKey) -> Traffic | None:
        try:
            return _TRAFFIC.validate_json(self.home.waiting(key).read_bytes())
        except (FileNotFoundError, ValidationError):
            return None

    def _store(self, before: dict[str, Job], after: list[Job], now: float) -> list[Job]:
        changed = {job.id for job in after if job is not before[job.id] and job != before[job.id]}
        if not changed:
            return after
        with self.db.writing():
            lease.renew(self.db, self.epoch)  # ticks that follow each other at once could starve the renewal
            saved = [self._save(before[job.id], job, now) if job.id in changed else job for job in after]
        for job in saved:
            if job.id in changed:
                self.tally.stored(before[job.id], job, now)
        return saved

    def _save(self, before: Job, job: Job, now: float) -> Job:
        if job.coordinating:
            reuse.offer(self.db, self.modules, before, job)
            if job.status.state is State.SUCCESS and before.status.state is not State.SUCCESS:
                job = on_success.carry_out(self.db, self.home, job, now)
        return jobs.save(self.db, before, job, now)

    def _act(self, before: Job, job: Job) -> None:
        """An attempt is launched once, after its row says so. If that launch is lost, so is the attempt."""
        launched = {attempt.key for attempt in before.attempts if attempt.state is State.RUNNING}
        for key, attempt in _running(job):
            if attempt.key not in launched:
                self._launch(job, key, attempt)
            elif not attempts.is_wanted(job, attempt):
                self.executor.stop(key, force=job.status.outcome is not None and job.status.outcome.force)
            elif HELD in job.gates:
                with suppress(OSError):  # it then runs to its end
                    self.home.suspension(key).touch()
            if (component := job.plan.component(attempt.component)) and component.policy.timeout:
                self._set_standby(key, attempts.is_on_standby(job, attempt.component))
        if job.status.state.ended and not before.status.state.ended:
            scraps.sweep_job(self.home, job.id)

    def _set_standby(self, key: AttemptKey, on: bool) -> None:
        with suppress(OSError):  # the next tick tries again
            if on != (path := self.home.standby(key)).exists():
                path.touch() if on else path.unlink()

    def _launch(self, job: Job, key: AttemptKey, attempt: Attempt) -> None:
        try:
            if job.dropped and (component := job.plan.component(attempt.component)):
                policy.check_remaining(self.settings, self.modules[component.module], job, component)
            documents = jobs.documents(self.db, job.id)
            if not job_folders.is_whole(self.home, job.id):
                job_folders.write(self.db, self.home, job, documents)
            job_folders.write_for_attempt(self.home.attempt(key), documents, attempt.member)
            if origin := job.status.steps[attempt.component].origin:
                self._unlaunched[key] = reuse.take_over(self.db, self.home, self.modules, job, key, origin)
            else:
                self.executor.launch(assign(self.db, self.home, self.settings, job, attempt, time.time()))
        except TaskError as error:
            self._unlaunched[key] = Exit(error.code, error.detail)
        except OSError as error:
            code = "disk_full" if is_disk_full(error) else "crashed"
            self._unlaunched[key] = Exit(code, f"the task could not be started: {error.strerror}")
        except Unavailable as error:
            self._unlaunched[key] = Exit("lost", f"the task could not be started: {error}")
        except Exception as error:  # one job's fault must not cost the others their launches
            log.exception("An attempt could not be started", extra=about(job=job.id, party=key.member.party))
            self._unlaunched[key] = Exit("crashed", f"the task could not be started: {error!r:.300}")


def _calls_for_another_tick(before: Job, job: Job) -> bool:
    """There may be room in the window, or a component whose origin can now be looked for."""
    moved = job.status.state is not before.status.state or job.gates != before.gates
    return moved or (job.plan.reuse and job.version != before.version)


def _outlived_its_run(job: Job, attempt: Attempt) -> bool:
    """A peer has changed the plan under it, so a fingerprint would describe other inputs than it had."""
    return not job.coordinating and job.status.queued is not None and (attempt.started or 0) < job.status.queued


def _running(job: Job) -> Iterator[tuple[AttemptKey, Attempt]]:
    for attempt in job.running_here:
        yield AttemptKey(job.id, attempt.component, attempt.member, attempt.number), attempt


def _route(job: Job) -> Route:
    steps = job.status.steps.items() if job.status.outcome is None else ()
    return Route(job.plan, {name: step.attempt for name, step in steps if not step.state.ended}, job.status.run)
