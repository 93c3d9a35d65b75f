"""The jobs that wait for a table or an approval. There can be hundreds, so a tick looks only after a change."""

import time
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from fedflow.home import Home
from fedflow.scheduler import enrol, permission, prerequisites
from fedflow.spec.job import APPROVAL, TABLES, Job, halt
from fedflow.spec.module import JobOutput, Module
from fedflow.spec.states import State
from fedflow.store import grants
from fedflow.store.database import Database
from fedflow.store.settings import Settings

_ANYWAY_SECONDS = 10  # for what the stamp misses, such as a grant's last use coming free


@dataclass
class Waiting:
    db: Database
    home: Home
    settings: Settings
    modules: Mapping[str, Module]
    _in_vain: dict[str, object] = field(default_factory=dict)  # how things stood at each job's last look

    def release(self, current: Iterable[Job], now: float) -> list[Job]:
        """All the jobs, each with the gates opened that it no longer waits behind."""
        result = {job.id: job for job in current}
        gated = [
            job for job in result.values() if job.status.gates & {TABLES, APPROVAL} and job.status.phase == "active"
        ]
        stamp = grants.stamp(self.db) if gated else None
        in_vain: dict[str, object] = {}
        for job in gated:
            turn = (time.monotonic() + hash(job.id) % 10_000 / 100) // _ANYWAY_SECONDS  # not all in one tick
            standing = job.version, stamp, turn
            if self._in_vain.get(job.id) != standing:
                result[job.id] = self._look(job, now)
                if result[job.id] != job or self._awaits_an_output(job):
                    continue
            in_vain[job.id] = standing
        self._in_vain = in_vain
        return list(result.values())

    def _look(self, job: Job, now: float) -> Job:
        for cause in enrol.obstacles(self.db, job, self.modules):  # a module may have been removed or upgraded
            job = halt(job, State.FAILED, cause)
        job = permission.check(self.db, self.settings, self.modules, job, now)
        return prerequisites.check_tables(self.db, self.home, job, self.modules, now)

    def _awaits_an_output(self, job: Job) -> bool:
        if APPROVAL in job.status.gates or job.status.outcome is not None:
            return False
        return any(isinstance(table, JobOutput) for *_, table in prerequisites.unpinned(self.db, job, self.modules))
