"""What removal and retention ask of the database, and the rows that they delete."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass

from peewee import chunked

from fedflow.spec.module import TableName
from fedflow.store import events
from fedflow.store.database import Database
from fedflow.store.schema import (
    AttemptRow,
    DocumentsRow,
    EventRow,
    JobRow,
    JobTagRow,
    JobUpdateRow,
    PinRow,
    ReusableRow,
    TableNameRow,
    TableVersionRow,
)

REMOVED = "removed"  # the state in a job's last event
_OPEN = ("aside", "parked", "active")
_BATCH = 500


@dataclass(frozen=True)
class OldVersion:
    """A version of a table that no name points at."""

    id: str
    table: TableName
    replaced: bool  # otherwise it never had a name: it is an earlier job's output, as a Reader took it
    since: float  # when it was replaced, or else when its job ended


def open_jobs(db: Database) -> dict[str, int]:
    """Their versions, by id."""
    rows = db.rows(JobRow.select(JobRow.id, JobRow.version).where(JobRow.phase.in_(_OPEN)))
    return {row["id"]: row["version"] for row in rows}


def ends(db: Database, ids: Collection[str]) -> dict[str, float]:
    """When those of the jobs ended that are closed and not pinned."""
    query = JobRow.select(JobRow.id, JobRow.created, JobRow.duration, JobRow.phase, JobRow.pinned)
    rows = (row for batch in chunked(ids, _BATCH) for row in db.rows(query.where(JobRow.id.in_(batch))))
    return {r["id"]: r["created"] + r["duration"] for r in rows if r["phase"] == "closed" and not r["pinned"]}


def exists(db: Database, job_id: str) -> bool:
    return db.row(JobRow.select(JobRow.id).where(JobRow.id == job_id)) is not None


def readers(db: Database, version_ids: Collection[str]) -> dict[str, set[str]]:
    """The jobs that have pinned each version."""
    found = defaultdict(set)
    for batch in chunked(version_ids, _BATCH):
        for row in db.rows(PinRow.select(PinRow.version_id, PinRow.job_id).where(PinRow.version_id.in_(batch))):
            found[row["version_id"]].add(row["job_id"])
    return found


def version_ids(db: Database) -> set[str]:
    return {row["id"] for row in db.rows(TableVersionRow.select(TableVersionRow.id))}


def old_versions(db: Database) -> list[OldVersion]:
    version, name = TableVersionRow, TableNameRow
    query = version.select(version.id, version.namespace, version.name, version.created, name.version_id)
    query = query.left_outer_join(name, on=(name.namespace == version.namespace) & (name.name == version.name))
    rows = db.rows(query.order_by(version.created.desc()))
    read_by = readers(db, [row["id"] for row in rows if row["version_id"] is None])
    ended = ends(db, set().union(*read_by.values()))
    found, next_created = [], dict[TableName, float]()
    for row in rows:
        table = TableName(row["namespace"], row["name"])
        if row["version_id"] is None:
            since = max([row["created"], *(ended.get(job_id, 0) for job_id in read_by[row["id"]])])
            found.append(OldVersion(row["id"], table, False, since))
        elif row["version_id"] != row["id"]:
            found.append(OldVersion(row["id"], table, True, next_created.get(table, row["created"])))
        next_created[table] = row["created"]
    return found


def delete_version(db: Database, version_id: str) -> None:
    """Its pins stay, as the record of what those jobs read."""
    with db.writing():
        db.change(TableVersionRow.delete().where(TableVersionRow.id == version_id))


def pins(db: Database, job_id: str) -> dict[tuple[str, str, int], str]:
    """The id of the version that each component, role and party read, even if that version is gone."""
    rows = db.rows(PinRow.select().where(PinRow.job_id == job_id))
    return {(row["component"], row["role"], row["party"]): row["version_id"] for row in rows}


def withdraw_outputs(db: Database, job_id: str) -> None:
    """No later job is sent to take them over."""
    with db.writing():
        db.change(ReusableRow.delete().where(ReusableRow.job_id == job_id))


def delete_job(db: Database, job_id: str, now: float) -> list[str]:
    """Gives the versions that went with it: those that never had a name, and that no other job has read."""
    version, name = TableVersionRow, TableNameRow
    query = version.select(version.id).join(PinRow, on=PinRow.version_id == version.id)
    query = query.left_outer_join(name, on=(name.namespace == version.namespace) & (name.name == version.name))
    with db.writing():
        unnamed = {row["id"] for row in db.rows(query.where(PinRow.job_id == job_id, name.version_id.is_null()))}
        own = [version_id for version_id, read_by in readers(db, unnamed).items() if read_by == {job_id}]
        for version_id in own:
            delete_version(db, version_id)
        for table in (AttemptRow, DocumentsRow, PinRow, JobTagRow, JobUpdateRow, ReusableRow):
            db.change(table.delete().where(table.job_id == job_id))
        db.change(JobRow.delete().where(JobRow.id == job_id))
        db.change(EventRow.insert(job_id=job_id, at=now, state=REMOVED))
    return own


def jobs_with_events(db: Database, after: int) -> set[str]:
    query = EventRow.select(EventRow.job_id).where(EventRow.id > after, EventRow.schedule.is_null())
    return {row["job_id"] for row in db.rows(query.distinct())}


def count_old_events(db: Database, before: float) -> int:
    """As many as `events.prune` would remove."""
    young = db.row(EventRow.select(EventRow.id).where(EventRow.at >= before).order_by(EventRow.id))
    return db.count(EventRow.select(EventRow.id).where(EventRow.id < (young["id"] if young else events.newest(db))))
