"""Write a job's directory from the database. Nothing reads it back, so it need not outlive a power cut."""

import json
import logging
from pathlib import Path

from fedflow.home import Home, publish
from fedflow.spec.job import Documents, Job
from fedflow.spec.members import Member
from fedflow.spec.plan import Json
from fedflow.spec.views import conf_for_member
from fedflow.store import jobs
from fedflow.store.database import Database

log = logging.getLogger(__name__)
MEMBER_CONF = "job_runtime_on_party_conf.json"


def write(db: Database, home: Home, job: Job, documents: Documents) -> None:
    folder = home.job(job.id)
    for member in job.own_members:
        _write(home.member(job.id, member) / MEMBER_CONF, conf_for_member(documents.conf, job.plan, member))
    _write(folder / "job_runtime_conf.json", documents.conf)
    _write(folder / "train_runtime_conf.json", train_conf(db, job))
    _write(folder / "pipeline_dsl.json", documents.pipeline_dsl)
    _write(folder / "job_dsl.json", documents.dsl)


def write_if_possible(db: Database, home: Home, job: Job, documents: Documents) -> None:
    """For a job that has been accepted already. Its first launch tries again, and fails it with the cause."""
    try:
        write(db, home, job, documents)
    except Exception as error:  # noqa: BLE001 - see above
        log.warning("The folder of job %s could not be written: %s", job.id, error)


def train_conf(db: Database, job: Job) -> Json:
    """The conf of the job whose model this one predicts with, if this site still has it."""
    trained_by = job.plan.predicts_with
    return jobs.documents(db, trained_by).conf if trained_by and jobs.find(db, trained_by) else {}


def is_whole(home: Home, job_id: str) -> bool:
    last = home.job(job_id) / "job_dsl.json"
    return last.exists() and last.stat().st_size > 0


def write_for_attempt(folder: Path, documents: Documents, member: Member) -> None:
    _write(folder / "job_dsl.json", documents.dsl)
    _write(folder / MEMBER_CONF, conf_for_member(documents.conf, documents.plan, member))


def _write(path: Path, document: Json) -> None:
    with publish(path, durable=False) as file:
        file.write(json.dumps(document, indent=2).encode() + b"\n")
