"""Grants, and the jobs that rely on them."""

from collections.abc import Mapping

from fedflow.spec.grants import Grant
from fedflow.spec.job import Job
from fedflow.spec.module import TableName
from fedflow.store.database import Database
from fedflow.store.schema import GrantRow, GrantUseRow


def put(db: Database, grant: Grant) -> None:
    with db.writing():
        db.change(GrantRow.insert(id=grant.id, party=grant.party, record=grant.model_dump_json()).on_conflict_replace())


def listing(db: Database, party: int | None = None) -> list[Grant]:
    """Oldest first, with those that have lapsed."""
    query = GrantRow.select() if party is None else GrantRow.select().where(GrantRow.party == party)
    return sorted((Grant.model_validate_json(row["record"]) for row in db.rows(query)), key=lambda g: (g.created, g.id))


def jobs_used(db: Database, grant: Grant, besides: Job | None = None) -> int:
    runs = GrantUseRow.select(GrantUseRow.job_id, GrantUseRow.run).where(GrantUseRow.grant_id == grant.id).distinct()
    if besides:
        runs = runs.where((GrantUseRow.job_id != besides.id) | (GrantUseRow.run != besides.status.run))
    return db.count(runs)


def relied_on(db: Database, job: Job) -> dict[TableName, Grant]:
    """By the job's current run."""
    query = GrantUseRow.select(GrantUseRow.namespace, GrantUseRow.name, GrantRow.record)
    query = query.join(GrantRow, on=GrantRow.id == GrantUseRow.grant_id)
    rows = db.rows(query.where(GrantUseRow.job_id == job.id, GrantUseRow.run == job.status.run))
    return {TableName(row["namespace"], row["name"]): Grant.model_validate_json(row["record"]) for row in rows}


def rely(db: Database, job: Job, chosen: Mapping[TableName, Grant]) -> None:
    with db.writing():
        for table, grant in chosen.items():
            row = GrantUseRow.insert(job_id=job.id, run=job.status.run, **table._asdict(), grant_id=grant.id)
            db.change(row.on_conflict_replace())
