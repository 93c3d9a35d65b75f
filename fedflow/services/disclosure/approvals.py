"""The inbox of other parties' jobs that no grant covers, and the owner's answers to them."""

import time
from dataclasses import dataclass
from typing import Literal

from fedflow.scheduler import permission
from fedflow.services.site import Site
from fedflow.spec.causes import Cause, printable
from fedflow.spec.errors import Conflict
from fedflow.spec.job import APPROVAL, Job, halt, with_status
from fedflow.spec.module import TableName
from fedflow.spec.states import State
from fedflow.store import audit, grants, jobs, tables


@dataclass(frozen=True)
class Asked:
    """One table that the job draws on."""

    table: TableName
    exists: bool
    columns: tuple[str, ...]  # besides the id, that an approval would let the job use
    grant: str | None  # that covers it
    problem: str | None  # why none does


@dataclass(frozen=True)
class Request:
    job_type: Literal["train", "predict"]
    tables: tuple[Asked, ...]
    modules: dict[str, str | None]  # all that would run here, each with why it needs consent


def waiting(site: Site) -> list[Job]:
    """Oldest first."""
    found = jobs.load(site.db, grants.peers_open_jobs(site.db)).values()
    return sorted(filter(_waits, found), key=lambda job: (job.arrived, job.id))


def get(site: Site, job_id: str) -> Job:
    if not _waits(job := jobs.get(site.db, job_id)):
        raise Conflict(f"Job {job.id} is not waiting for this site's approval. `fedflow approval list` shows what is.")
    return job


def request(site: Site, job: Job) -> Request:
    verdict = permission.assess(site.db, site.settings, site.modules, job, time.time())
    unread, asked = permission.unread_tables(site.db, site.modules, job), []
    for table, columns in permission.wanted_columns(site.db, site.modules, job).items():
        version, grant = tables.current(site.db, table), verdict.granted.get(table)
        whole = [name for name, _ in version.columns[1:]] if version and table in unread else []
        names = tuple(dict.fromkeys([*whole, *sorted(columns)]))
        asked.append(Asked(table, version is not None, names, grant.id if grant else None, verdict.tables.get(table)))
    modules = {name: verdict.modules.get(name) for name in permission.modules_run(job)}
    return Request(permission.job_type(site.modules, job), tuple(asked), modules)


def approve(site: Site, job_id: str, run: int) -> Job:
    """`run` is the one that the owner looked at: a rerun can ask for other tables under the same id."""
    with site.db.writing():
        job, now = get(site, job_id), time.time()
        if run != job.status.run:
            raise Conflict(
                f"Job {job.id} is at run {job.status.run}, not {run}, and a rerun can ask for other things. "
                f"Look at it again, then approve run {job.status.run}."
            )
        asked = request(site, job)
        columns = {str(each.table): list(each.columns) for each in asked.tables}
        details = {"job_id": job.id, "run": run, "party_id": job.coordinator}
        audit.record(site.db, "job.approve", now, **details, tables=columns, modules=list(asked.modules))
        job = jobs.save(site.db, job, with_status(job, approved=True), now)
    site.wake()
    return job


def reject(site: Site, job_id: str, reason: str) -> Job:
    with site.db.writing():
        job, now = get(site, job_id), time.time()
        cause = Cause("rejected", job.own_party, reason=printable(reason))
        audit.record(
            site.db, "job.reject", now, job_id=job.id, run=job.status.run, party_id=job.coordinator, reason=reason
        )
        job = jobs.save(site.db, job, halt(job, State.FAILED, cause), now)
    site.wake()
    return job


def _waits(job: Job) -> bool:
    return APPROVAL in job.status.gates and job.status.outcome is None and not job.status.approved
