"""What `scheduler/tick.py` and `scheduler/exchange.py` do around the decisions. A crash loses all of this object."""

from dataclasses import replace
from pathlib import Path

from fedflow.home import AttemptKey, Home
from fedflow.scheduler import attempts, gates, hearing, prerequisites, reuse, telling
from fedflow.scheduler.decide import World, decide
from fedflow.scheduler.exchange import RENEWAL_SECONDS
from fedflow.scheduler.outbox import RESEND_SECONDS, Outbox
from fedflow.scheduler.protocol import Report, Snapshot
from fedflow.scheduler.tick import _route
from fedflow.spec.attempt import Exit
from fedflow.spec.causes import Cause
from fedflow.spec.job import AFTER, HELD, TABLES, halt
from fedflow.spec.states import State
from tests.simulation import invariants

MODULES = {}
HOME = Home(Path(__file__).parent / "nowhere")  # only gives outputs their names


class Server:
    def __init__(self, machine):
        machine.epoch += 1
        self._machine, self._world, self._store = machine, machine.world, machine.store
        self._outbox = Outbox(machine.epoch)
        self._stored, self._renewed = {}, {}
        self._up_since, self._unlaunched = {}, {}
        self.news, self.routes = {}, {}
        self.frozen_until = 0.0
        self.crash_before = None  # "tell" or "launch": where the next tick that starts an attempt dies

    def tick(self):
        """Gives False if the server died on the way."""
        machine, now = self._machine, self._machine.now
        if self._world.clock < self.frozen_until:
            return True
        reachable = self._world.network.reachable(machine.party)
        reconnected = reachable - self._up_since.keys()
        self._up_since = {party: self._up_since.get(party, self._world.clock) for party in reachable}
        news, self.news = self.news, {}
        for job in self._store.with_ended_prerequisite():
            self._store.save(job, _check_tables(machine, prerequisites.check_earlier_job(self._store, job, now)))
        before = self._read(now, [job_id for job_id, _ in news])
        if not (before or news or self._stored):  # only to save time
            return True
        self._enrol_new(news, before, now)
        current = self._apply(news, dict(before), now)
        unrenewed = self._unrenewed(current.values())
        reached = reachable - self._returning([current[job_id] for job_id in unrenewed])
        world = World(now, machine.slots, f"boot{machine.boots}", reached, unrenewed, machine.controls.admits_until)
        observed = [self._with_tables(self._with_exits(job, now)) for job in current.values()]
        after = decide(reuse.choose(self._store, MODULES, observed), world)

        after = [job if job == before[job.id] else self._save(before[job.id], job) for job in after]
        invariants.check_tick(machine, before, after)
        self._stored, self._unlaunched = {job.id: job for job in after}, {}
        self.routes = {job.id: _route(job) for job in after}
        machine.sweep()

        running = [(job, attempt) for job in after for attempt in job.running_here]
        launched = {_key(job, a) for job in before.values() for a in job.running_here}
        crash = self.crash_before if any(_key(*pair) not in launched for pair in running) else None
        if crash == "tell":
            return False
        self._tell(after, reachable, reconnected, now)
        if crash == "launch":
            return False
        for job, attempt in running:
            if (key := _key(job, attempt)) not in launched:
                self._launch(job, key, now)
            elif not attempts.is_wanted(job, attempt):
                machine.stop(key, force=job.status.outcome is not None and job.status.outcome.force)
            elif HELD in job.gates:
                machine.suspend(key)
        return True

    def _read(self, now, mentioned):
        store, found = self._store, {}
        for job_id in [*store.due(now, self._machine.window, self._machine.controls.drains_until), *mentioned]:
            if job_id in store.jobs and job_id not in found:
                known = self._stored.get(job_id)
                found[job_id] = known if known and known.version == store.jobs[job_id].version else store.load(job_id)
        return found

    def _enrol_new(self, news, known, now):
        party = self._machine.party
        for (job_id, sender), snapshot in news.items():
            ended = known.get(job_id)
            if not isinstance(snapshot, Snapshot) or (ended and snapshot.run <= ended.status.run):
                continue
            order = self._world.orders[job_id][snapshot.run]
            if not snapshot.introduces or order.refused_by == party:
                self._world.network.send(party, sender, telling.refusal(job_id, snapshot.run, party))
                continue
            plan = order.plan.for_party(party)
            job = checked(self._machine, hearing.introduce(ended, plan, snapshot, party, now))
            known[job_id] = self._store.save(ended, job) if ended else self._store.insert(job)

    def _apply(self, news, current, now):
        for (job_id, sender), message in news.items():
            if (job := current.get(job_id)) and message.run < job.status.run:
                kind = "refusal" if message == telling.refusal(job_id, message.run, sender) else message.op
                self._world.note("fault", f"{kind}_of_an_earlier_run", job_id)
            if job and isinstance(message, Report):
                current[job_id] = hearing.take_report(job, sender, message, now)
            elif job:
                current[job_id] = job = hearing.take_snapshot(job, message, now)
                self._renewed[job_id] = self._world.clock
                if (job.status.run, job.status.heard) == (message.run, message.stamp):
                    self._machine.told_states[job_id] = message.state
        return current

    def _unrenewed(self, current):
        clock = self._world.clock
        self._renewed = {job.id: self._renewed.get(job.id, clock) for job in current if not job.coordinating}
        return frozenset(job_id for job_id, at in self._renewed.items() if clock - at > RENEWAL_SECONDS)

    def _returning(self, unrenewed):
        just_back = {party for party, since in self._up_since.items() if self._world.clock - since < RESEND_SECONDS}
        return frozenset(job.coordinator for job in unrenewed if job.running_here and job.coordinator in just_back)

    def _with_tables(self, job):
        waiting = TABLES in job.status.gates and job.status.phase == "active"
        return _check_tables(self._machine, job) if waiting else job

    def _with_exits(self, job, now):
        for attempt in job.running_here:
            key = _key(job, attempt)
            if exit := self._unlaunched.get(key) or self._machine.poll(key):
                if not exit.code:
                    component = job.plan.component(attempt.component)
                    mark = reuse.of_attempt(self._store, MODULES, job, component, attempt.number)
                    exit = replace(exit, fingerprint=mark)
                self._machine.exits[key] = exit
                job = attempts.record_exit(job, attempt, exit, now)
            else:
                job = attempts.record_wait(job, attempt, self._machine.tasks[key].long_wait, pending=False)
        return job

    def _save(self, before, job):
        if job.coordinating:
            reuse.offer(self._store, MODULES, before, job)
        return self._store.save(before, job)

    def _launch(self, job, key, now):
        invariants.check_launch(self._machine, job, key)
        sources = [name for name in job.plan.component(key.component).sources if job.plan.component(name).runners]
        if origin := job.status.steps[key.component].origin:
            self._machine.origins[key] = origin.job_id, origin.attempt
            self._unlaunched[key] = reuse.take_over(self._store, HOME, MODULES, job, key, origin)
        elif any(job.latest(name, key.member).state is State.CANCELED for name in sources):
            self._unlaunched[key] = Exit("outputs_missing")
        else:
            self._machine.launch(job, key, job.status.deadline - now)

    def _tell(self, current, reachable, reconnected, now):
        for party, job, message in self._outbox.due(current, reconnected, self._world.clock):
            if party not in reachable:
                continue
            if isinstance(message, Snapshot) and message.introduces:
                remaining = max(0.0, job.status.deadline - (job.status.paused or now))
                message = message.model_copy(update={"remaining_seconds": remaining})
            self._world.network.send(self._machine.party, party, message.model_validate_json(message.model_dump_json()))


def checked(machine, job):
    """What `scheduler/enrol.py` does before it stores a run."""
    if job.coordinating and all(attempt.started is None for attempt in job.attempts):
        job = prerequisites.check_earlier_job(machine.store, job, job.arrived)
    return _check_tables(machine, job)


def _check_tables(machine, job):
    order = machine.world.order(job)
    if job.status.outcome is not None or AFTER in job.status.gates:
        return job
    if order.table_missing_at == machine.party:
        return halt(job, State.FAILED, Cause("table_missing", machine.party))
    if order.tables_due.get(machine.party, 0) > machine.world.clock:
        return gates.close(job, [TABLES], machine.now)
    machine.store.pin(job, machine.table_version)
    return gates.open(job, TABLES, machine.now)


def _key(job, attempt):
    return AttemptKey(job.id, *attempt.key)
