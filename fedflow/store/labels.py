"""What people at this site call their jobs: names, tags and notes. None of it crosses to a peer."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass

from fedflow.spec.errors import Conflict
from fedflow.spec.job import Job
from fedflow.store import jobs
from fedflow.store.database import Database
from fedflow.store.schema import JobRow, JobTagRow


@dataclass(frozen=True)
class Labels:
    name: str | None = None
    tags: tuple[str, ...] = ()
    note: str = ""
    pinned: bool = False  # retention leaves the job's files alone


def read(db: Database, ids: Collection[str]) -> dict[str, Labels]:
    tags = defaultdict(list)
    for row in db.rows(JobTagRow.select().where(JobTagRow.job_id.in_(ids)).order_by(JobTagRow.tag)):
        tags[row["job_id"]].append(row["tag"])
    rows = db.rows(JobRow.select(JobRow.id, JobRow.name, JobRow.note, JobRow.pinned).where(JobRow.id.in_(ids)))
    return {r["id"]: Labels(r["name"], tuple(tags[r["id"]]), r["note"], bool(r["pinned"])) for r in rows}


def write(db: Database, job: Job, labels: Labels) -> None:
    keywords = jobs.keywords(job, " ".join([labels.name or "", *labels.tags, labels.note]))
    update = JobRow.update(name=labels.name, note=labels.note, pinned=labels.pinned, keywords=keywords)
    with db.writing():
        if labels.name and (owner := named(db, labels.name)) not in (None, job.id):
            raise Conflict(f"Job {owner} already has the name {labels.name}. Choose another, or rename that job.")
        db.change(update.where(JobRow.id == job.id))
        db.change(JobTagRow.delete().where(JobTagRow.job_id == job.id))
        if labels.tags:
            db.change(JobTagRow.insert_many([{"tag": tag, "job_id": job.id} for tag in set(labels.tags)]))


def named(db: Database, name: str) -> str | None:
    row = db.row(JobRow.select(JobRow.id).where(JobRow.name == name))
    return row["id"] if row else None
