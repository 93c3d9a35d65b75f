"""Find the jobs that hold a model, by an index of their own: other jobs cost nothing."""

from fedflow.store.database import Database
from fedflow.store.schema import JobRow, JobTagRow


def newest(db: Database, offset: int, limit: int | None, tag: str | None = None) -> tuple[list[str], int]:
    """A page of their ids, and how many there are."""
    query = JobRow.select(JobRow.id).where(JobRow.has_model == 1)
    if tag is not None:
        query = query.where(JobRow.id.in_(JobTagRow.select(JobTagRow.job_id).where(JobTagRow.tag == tag)))
    rows = db.rows(query.order_by(JobRow.id.desc()).offset(offset).limit(limit))
    return [row["id"] for row in rows], db.count(query)
