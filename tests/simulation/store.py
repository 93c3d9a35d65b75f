"""What `fedflow/store/jobs.py` does, in memory."""

from collections import Counter
from dataclasses import replace

from fedflow.spec.states import State
from tests.simulation import invariants


class Store:
    def __init__(self, site):
        self._site = site
        self.jobs = {}

    def insert(self, job):
        self.jobs[job.id] = job
        self._site.world.trace(f"site {self._site.party} takes job {job.id}")

    def save(self, before, after):
        assert self.jobs[before.id].version == before.version
        for name, subject in _transitions(before, after):
            self._site.world.note("transition", name, f"site {self._site.party}, job {after.id} {subject}")
        invariants.check_change(self._site.world, before, after)
        self.jobs[after.id] = replace(after, version=before.version + 1)
        return self.jobs[after.id]

    def load(self, job_id):
        job = self.jobs[job_id]
        places = [(component.name, part.member) for component in job.plan.components for part in component.parts]
        attempts = sorted(job.attempts, key=lambda a: (a.number, places.index((a.component, a.member))))
        return replace(job, attempts=tuple(attempts))

    def due(self, now, window):
        found = [job for job in self.jobs.values() if job.status.phase == "active"]
        parked = [job for job in self.jobs.values() if job.status.phase == "parked"]
        waiting = Counter(job.lane for job in found if parked and job.coordinating and job.shown_state is State.WAITING)
        for job in parked:
            waiting[job.lane] += 1
            if waiting[job.lane] <= window or job.status.deadline <= now:
                found.append(job)
        return [job.id for job in found]


def _transitions(before, after):
    old, new = before.status, after.status
    if old.state is not new.state:
        yield f"job {old.state} -> {new.state}", ""
    if old.phase != new.phase:
        yield f"phase {old.phase} -> {new.phase}", ""
    if old.outcome != new.outcome:
        code = new.outcome.cause.code if new.outcome and new.outcome.cause else "none"
        yield "outcome overruled" if old.outcome else f"outcome with cause {code}", code
    for flag in ("ready", "asked", "held"):
        if getattr(old.reservation, flag) != (value := getattr(new.reservation, flag)):
            yield f"reservation {'' if value else 'no longer '}{flag}", ""
    for name, step in new.steps.items() if after.coordinating else ():
        if step.attempt != old.steps[name].attempt:
            failed = any(a.key[::2] == (name, old.steps[name].attempt) and a.cause for a in after.attempts)
            yield f"step restarted after {'a failure' if failed else 'a reboot'}", f"{name} #{step.attempt}"
        elif step.state is not old.steps[name].state:
            yield f"step {old.steps[name].state} -> {step.state}", name
    earlier = {attempt.key: attempt.state for attempt in before.attempts}
    for a in after.attempts:
        if (state := earlier.get(a.key, State.WAITING)) is not a.state and after.hosts(a.member.party):
            cause = f" ({a.cause.code})" if a.cause else ""
            yield f"attempt {state} -> {a.state}{cause}", f"{a.component} {a.member} #{a.number}"
