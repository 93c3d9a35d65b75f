"""What `scheduler/tick.py` and `scheduler/exchange.py` do around the decisions. A crash loses all of this object."""

from fedflow.scheduler import attempts, protocol
from fedflow.scheduler.decide import World, decide
from fedflow.scheduler.exchange import RENEWAL_SECONDS
from fedflow.scheduler.outbox import RESEND_SECONDS, Outbox
from fedflow.scheduler.protocol import Report, Snapshot
from fedflow.scheduler.tick import _route
from fedflow.spec.causes import Cause
from fedflow.spec.job import halt, new_job
from fedflow.spec.states import State


class Server:
    def __init__(self, machine):
        machine.epoch += 1
        self._machine, self._world = machine, machine.world
        self._outbox = Outbox(machine.epoch)
        self._stored, self._renewed = {}, {}
        self._up_since = {}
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
        before = self._read(now, [job_id for job_id, _ in news])
        if not (before or news or self._stored):  # only to save time
            return True
        self._enrol_new(news, before, now)
        current = self._apply(news, dict(before), now)
        unrenewed = self._unrenewed(current.values())
        returning = self._returning([current[job_id] for job_id in unrenewed])
        world = World(now, machine.slots, f"boot{machine.boots}", reachable - returning, unrenewed)
        after = decide([self._with_exits(job, now) for job in current.values()], world)

        after = [job if job == before[job.id] else machine.store.save(before[job.id], job) for job in after]
        self._stored = {job.id: job for job in after}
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
            if _key(job, attempt) not in launched:
                machine.launch(_key(job, attempt), job.status.deadline - now)
            elif not attempts.is_wanted(job, attempt):
                machine.stop(_key(job, attempt))
        return True

    def _read(self, now, mentioned):
        store = self._machine.store
        found = {}
        for job_id in [*store.due(now, self._machine.window), *mentioned]:
            if job_id in store.jobs and job_id not in found:
                known = self._stored.get(job_id)
                found[job_id] = known if known and known.version == store.jobs[job_id].version else store.load(job_id)
        return found

    def _enrol_new(self, news, known, now):
        party = self._machine.party
        for (job_id, sender), snapshot in news.items():
            if not isinstance(snapshot, Snapshot) or job_id in known:
                continue
            order = self._world.orders[job_id]
            if not snapshot.introduces or order.refused_by == party:
                self._world.network.send(party, sender, protocol.refusal(job_id, party))
            else:
                known[job_id] = enrol(self._machine, job_id, order, snapshot.remaining_seconds)

    def _apply(self, news, current, now):
        for (job_id, sender), message in news.items():
            if (job := current.get(job_id)) and isinstance(message, Report):
                current[job_id] = protocol.take_report(job, sender, message, now)
            elif job:
                current[job_id] = protocol.take_snapshot(job, message, now)
                self._renewed[job_id] = self._world.clock
        return current

    def _unrenewed(self, current):
        clock = self._world.clock
        self._renewed = {job.id: self._renewed.get(job.id, clock) for job in current if not job.coordinating}
        return frozenset(job_id for job_id, at in self._renewed.items() if clock - at > RENEWAL_SECONDS)

    def _returning(self, unrenewed):
        just_back = {party for party, since in self._up_since.items() if self._world.clock - since < RESEND_SECONDS}
        return frozenset(job.coordinator for job in unrenewed if job.running_here and job.coordinator in just_back)

    def _with_exits(self, job, now):
        for attempt in job.running_here:
            if exit := self._machine.poll(_key(job, attempt)):
                job = attempts.record_exit(job, attempt, exit, now)
            else:
                job = attempts.record_traffic(job, attempt, self._machine.tasks[_key(job, attempt)].long_wait)
        return job

    def _tell(self, current, reachable, reconnected, now):
        for party, job, message in self._outbox.due(current, reconnected, self._world.clock):
            if party not in reachable:
                continue
            if isinstance(message, Snapshot) and message.introduces:
                message = message.model_copy(update={"remaining_seconds": max(0.0, job.status.deadline - now)})
            self._world.network.send(self._machine.party, party, message.model_validate_json(message.model_dump_json()))


def enrol(machine, job_id, order, remaining):
    job = new_job(job_id, order.plan, machine.party, machine.now, remaining)
    if order.table_missing_at == machine.party:
        job = halt(job, State.FAILED, Cause("table_missing", machine.party))
    machine.store.insert(job)
    return job


def _key(job, attempt):
    return job.id, *attempt.key
