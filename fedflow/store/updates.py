"""Confs that wait for a job's next rerun. Until then the job's documents stay those that made its results."""

import json

from fedflow.spec.plan import Json
from fedflow.store import jobs
from fedflow.store.database import Database
from fedflow.store.schema import JobUpdateRow


def put(db: Database, job_id: str, conf: Json) -> None:
    with db.writing():
        db.change(JobUpdateRow.insert(job_id=job_id, conf=json.dumps(conf)).on_conflict_replace())


def next_conf(db: Database, job_id: str) -> Json:
    """The one that waits, or else the one that ran."""
    row = db.row(JobUpdateRow.select().where(JobUpdateRow.job_id == job_id))
    return dict(json.loads(row["conf"])) if row else jobs.documents(db, job_id).conf


def remove(db: Database, job_id: str) -> None:
    with db.writing():
        db.change(JobUpdateRow.delete().where(JobUpdateRow.job_id == job_id))
