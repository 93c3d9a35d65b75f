"""Grants, and the jobs that rely on them."""

from collections.abc import Mapping

from peewee import SQL, fn

from fedflow.spec.grants import Grant, Standing
from fedflow.spec.job import Job
from fedflow.spec.module import TableName
from fedflow.store.database import Database
from fedflow.store.schema import GrantRow, GrantUseRow, JobRow, TableVersionRow


def put(db: Database, grant: Grant) -> None:
    with db.writing():
        db.change(GrantRow.insert(id=grant.id, party=grant.party, record=grant.model_dump_json()).on_conflict_replace())


def revoke(db: Database, grant: Grant, now: float) -> Grant:
    put(db, revoked := grant.model_copy(update={"revoked": now}))
    return revoked


def listing(db: Database, party: int | None = None) -> list[Grant]:
    """Oldest first, with those that have lapsed."""
    query = GrantRow.select() if party is None else GrantRow.select().where(GrantRow.party == party)
    return sorted((Grant.model_validate_json(row["record"]) for row in db.rows(query)), key=lambda g: (g.created, g.id))


def find(db: Database, grant_id: str) -> Grant | None:
    row = db.row(GrantRow.select().where(GrantRow.id == grant_id))
    return Grant.model_validate_json(row["record"]) if row else None


def standing(db: Database, grant: Grant) -> Standing:
    return Standing(grant=grant, jobs_used=jobs_used(db, grant))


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


def in_use(db: Database) -> list[tuple[str, int, Grant]]:
    """The id and the run of each open job that relies on a grant, or did so in that earlier run."""
    query = JobRow.select(GrantUseRow.job_id, GrantUseRow.run, GrantRow.record)
    query = query.join(GrantUseRow, on=GrantUseRow.job_id == JobRow.id)
    query = query.join(GrantRow, on=GrantRow.id == GrantUseRow.grant_id)
    rows = db.rows(query.where(JobRow.phase == "active"))  # a peer's job is in no other phase until it is closed
    return [(row["job_id"], row["run"], Grant.model_validate_json(row["record"])) for row in rows]


def peers_open_jobs(db: Database) -> list[str]:
    """Oldest first."""
    query = JobRow.select(JobRow.id).where(JobRow.phase == "active", JobRow.party != JobRow.coordinator)
    return [row["id"] for row in db.rows(query.order_by(JobRow.created, JobRow.id))]


def stamp(db: Database) -> tuple[object, ...]:
    """It changes with each new grant and each new version of a table."""
    versions = TableVersionRow.select(
        fn.COUNT(SQL("*")).alias("total"), fn.MAX(TableVersionRow.created).alias("newest")
    )
    return db.count(GrantRow.select()), *db.rows(versions)[0].values()


def rely(db: Database, job: Job, chosen: Mapping[TableName, Grant]) -> None:
    with db.writing():
        for table, grant in chosen.items():
            row = GrantUseRow.insert(job_id=job.id, run=job.status.run, **table._asdict(), grant_id=grant.id)
            db.change(row.on_conflict_replace())
