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

LOOKS = 200  # in one tick; thousands would make it so long that the site process is taken to hang
_ANYWAY_SECONDS = 10  # for what the stamp misses, such as a grant's last use coming free


@dataclass
class Waiting:
    db: Database
    home: Home
    settings: Settings
    modules: Mapping[str, Module]
    # How things stood at each job's last look, if that was in vain. The longest ago comes first, so all get a turn.
    _looked: dict[str, object] = field(default_factory=dict)

    def release(self, current: Iterable[Job], now: float) -> list[Job]:
        """All the jobs, with the gates opened that those whose turn it is no longer wait behind."""
        result = {job.id: job for job in current}
        gated = {
            job.id: job
            for job in result.values()
            if job.status.gates & {TABLES, APPROVAL} and job.status.phase == "active"
        }
        stamp = grants.stamp(self.db) if gated else None
        looked = {job_id: standing for job_id, standing in self._looked.items() if job_id in gated}
        standings = {job_id: (job.version, stamp, _turn(job_id)) for job_id, job in gated.items()}
        due = [job_id for job_id in gated if job_id not in looked]
        due += [job_id for job_id, standing in looked.items() if standing != standings[job_id]]
        for job_id in sorted(due[:LOOKS], key=lambda job_id: gated[job_id].rank):  # a grant's uses may run out
            job = gated[job_id]
            result[job_id] = self._look(job, now)
            in_vain = result[job_id] == job and not self._awaits_an_output(job)
            looked.pop(job_id, None)
            looked[job_id] = standings[job_id] if in_vain else None
        self._looked = looked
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


def _turn(job_id: str) -> float:
    """It changes every `_ANYWAY_SECONDS`, at another moment for each job."""
    return (time.monotonic() + hash(job_id) % 10_000 / 100) // _ANYWAY_SECONDS
