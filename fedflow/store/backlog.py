"""How many of another party's jobs wait at this site."""

from fedflow.spec.job import Job
from fedflow.spec.states import State
from fedflow.store.database import Database
from fedflow.store.schema import JobRow


def waiting_beside(db: Database, job: Job) -> int:
    """Its initiator's other jobs that have not started, whether they wait for slots, a table or an approval."""
    waiting = JobRow.select(JobRow.id).where(JobRow.phase == "active", JobRow.state == State.WAITING.value)
    return db.count(waiting.where(JobRow.coordinator == job.coordinator, JobRow.id != job.id))
