"""What `fedflow/store` does, in memory."""

import io
from collections import defaultdict
from contextlib import nullcontext
from dataclasses import replace
from types import SimpleNamespace

from fedflow.spec.job import AFTER
from fedflow.spec.states import DONE, State
from tests.simulation import invariants, transitions


class Store:
    def __init__(self, site):
        self._site = site
        self.jobs, self.reusable = {}, {}
        self.pinned = defaultdict(dict)
        self.removed = set()

    def insert(self, job):
        self.jobs[job.id] = job
        self._site.world.trace(f"site {self._site.party} takes job {job.id}")
        if job.id in self.removed and job.status.run:
            self._site.world.note("transition", "rerun at a site that removed the job", job.id)
        invariants.start_run(self._site, job)
        return job

    def save(self, before, after):
        assert self.jobs[before.id].version == before.version
        for name, subject in transitions.between(before, after):
            self._site.world.note("transition", name, f"site {self._site.party}, job {after.id} {subject}")
        invariants.check_change(self._site, before, after)
        self.jobs[after.id] = replace(after, version=before.version + 1)
        return self.jobs[after.id]

    def load(self, job_id):
        job = self.jobs[job_id]
        places = [(component.name, part.member) for component in job.plan.components for part in component.parts]
        attempts = sorted(job.attempts, key=lambda a: (a.number, places.index((a.component, a.member))))
        return replace(job, attempts=tuple(attempts))

    def remove(self, job_id):
        del self.jobs[job_id]
        self.pinned.pop(job_id, None)
        self.removed.add(job_id)

    def pin(self, job, version):
        for component in job.plan.components:
            for member in component.runners if job.status.steps[component.name].state not in DONE else ():
                self.pinned[job.id][component.name, member] = SimpleNamespace(id=version)

    def due(self, now, window, until):
        found = [job for job in self.jobs.values() if job.status.phase == "active"]
        parked = [job for job in self.jobs.values() if job.status.phase == "parked"]
        ahead = defaultdict(list)
        for job in found if parked else ():
            if job.coordinating and job.status.state is State.WAITING and not job.gates and job.arrived <= until:
                ahead[job.lane].append(job.rank)
        for job in sorted(parked, key=lambda job: (job.rank, job.id)):
            next_in_line = job.created <= until and sum(rank <= job.rank for rank in ahead[job.lane]) < window
            if next_in_line or job.status.deadline <= now:
                found.append(job)
            if job.created <= until:
                ahead[job.lane].append(job.rank)
        return [job.id for job in found]

    def with_ended_prerequisite(self):
        waiting = [job for job in self.jobs.values() if job.status.phase == "aside" and AFTER in job.status.gates]
        earlier = ((job, self.jobs.get(job.plan.after)) for job in waiting)
        return [self.load(job.id) for job, other in earlier if other is None or other.shown_state.ended]


# With these the real `reuse` and `prerequisites` take a Store for their database, and keep off the disk.
STAND_INS = {
    "fedflow.store.jobs.load": lambda db, ids: {job_id: db.jobs[job_id] for job_id in ids if job_id in db.jobs},
    "fedflow.store.tables.pinned": lambda db, job_id: db.pinned[job_id],
    "fedflow.store.reusable.find": lambda db, mark: db.reusable.get(mark),
    "fedflow.store.reusable.put": lambda db, mark, origin: db.reusable.update({mark: origin}),
    "fedflow.scheduler.reuse.allowed_columns": lambda db, job, version: None,
    "fedflow.scheduler.reuse.link": lambda *paths: None,
    "fedflow.scheduler.reuse.publish": lambda path, durable: nullcontext(io.BytesIO()),
}
