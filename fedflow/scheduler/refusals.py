"""End the job of a letter that was refused on a link. Its sender has gone on, and its receiver would wait for ever."""

from fedflow.federation.letters import Letter
from fedflow.spec.causes import Cause, TaskError
from fedflow.spec.job import halt
from fedflow.spec.states import State
from fedflow.store import jobs, lease
from fedflow.store.database import Database


class Refusals:
    def __init__(self, db: Database, epoch: int) -> None:
        self._db, self._epoch = db, epoch
        self._pending: dict[str, tuple[Letter, TaskError]] = {}

    def add(self, letter: Letter, error: TaskError) -> None:
        """Called from the links' thread."""
        self._pending.setdefault(letter.job_id, (letter, error))

    def end_jobs(self, now: float) -> None:
        for job_id, (letter, error) in self._pending.copy().items():
            with self._db.writing():
                lease.check(self._db, self._epoch)
                job = jobs.find(self._db, job_id)
                if job and job.status.outcome is None:
                    role = next((end.role for end in (letter.sender, letter.receiver) if job.hosts(end.party)), None)
                    cause = Cause(error.code, job.own_party, role, letter.component, error.detail)
                    jobs.save(self._db, job, halt(job, State.FAILED, cause), now)
            del self._pending[job_id]
