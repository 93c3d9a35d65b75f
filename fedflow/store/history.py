"""Page through all the jobs that a site has seen."""

from fedflow.spec.job import Job
from fedflow.spec.states import State
from fedflow.store import jobs
from fedflow.store.database import Database
from fedflow.store.schema import JobRow


def page(db: Database, state: State | None, offset: int, limit: int) -> tuple[list[Job], int]:
    """Newest first, and how many match. Both queries read an index alone, so only the page's jobs are loaded."""
    matching = JobRow.select(JobRow.id)
    if state is not None:
        matching = matching.where(JobRow.state == state.value)
    ids = [row["id"] for row in db.rows(matching.order_by(JobRow.id.desc()).offset(offset).limit(limit))]
    found = jobs.load(db, ids)
    return [found[job_id] for job_id in ids if job_id in found], db.count(matching)
