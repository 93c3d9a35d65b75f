"""Uploaded tables: immutable versions, the names that point at them, and the versions that jobs have pinned."""

import json
import secrets
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fedflow.home import Home, link
from fedflow.spec.errors import Conflict
from fedflow.spec.members import Member
from fedflow.spec.module import TableName
from fedflow.store import audit
from fedflow.store.database import Database
from fedflow.store.prepared import prepared
from fedflow.store.schema import PinRow, TableNameRow, TableVersionRow


@dataclass(frozen=True)
class Version:
    id: str
    table: TableName
    created: float
    rows: int
    size: int
    columns: tuple[tuple[str, str], ...]  # name and type
    job_id: str | None = None  # that wrote it, if it was not uploaded


def path(home: Home, version_id: str) -> Path:
    return home.uploads / f"{version_id}.parquet"


def add(db: Database, version: Version, *, replace: bool) -> None:
    """Point the name at a version whose file is already in place."""
    namespace, name = version.table
    with db.writing():
        if not replace:
            refuse_existing(db, version.table)
        add_unnamed(db, version)
        db.change(TableNameRow.insert(namespace=namespace, name=name, version_id=version.id).on_conflict_replace())
        details = {"version": version.id, "rows": version.rows, "job_id": version.job_id}
        audit.record(db, "table.add", version.created, namespace=namespace, name=name, **details)


def add_unnamed(db: Database, version: Version) -> None:
    """A version that only pins can reach."""
    row = {"id": version.id, **version.table._asdict(), "created": version.created, "size": version.size}
    row["job_id"] = version.job_id
    with db.writing():
        db.change(TableVersionRow.insert(**row, row_count=version.rows, columns=json.dumps(version.columns)))


def from_output(
    home: Home, output: Path, table: TableName, job_id: str, now: float, version_id: str | None = None
) -> Version:
    """Put a task's output in place as a version, which then outlives the job's files."""
    from fedflow.store import export  # it loads pyarrow, which an idle site does without

    version_id = version_id or secrets.token_hex(16)
    link(output, stored := path(home, version_id))
    rows, columns = export.describe(stored)
    return Version(version_id, table, now, rows, stored.stat().st_size, columns, job_id)


def refuse_existing(db: Database, table: TableName) -> None:
    if current(db, table):
        raise Conflict(f"The table {table} exists. Upload with `drop` to replace it; running jobs keep the old rows.")


def current(db: Database, table: TableName) -> Version | None:
    row = db.row(_named().where(TableNameRow.namespace == table.namespace, TableNameRow.name == table.name))
    return _version(row) if row else None


def find(db: Database, version_id: str) -> Version | None:
    row = db.row(TableVersionRow.select().where(TableVersionRow.id == version_id))
    return _version(row) if row else None


def listing(db: Database, offset: int, limit: int) -> tuple[list[Version], int]:
    """A page of the current versions by name, and how many there are."""
    rows = db.rows(_named().order_by(TableNameRow.namespace, TableNameRow.name).offset(offset).limit(limit))
    return [_version(row) for row in rows], db.count(TableNameRow.select())


def pin(db: Database, job_id: str, component: str, member: Member, version: Version) -> None:
    with db.writing():
        place = {"job_id": job_id, "component": component, "role": member.role, "party": member.party}
        db.change(PinRow.insert(**place, version_id=version.id))


def unpin(db: Database, job_id: str, components: Collection[str]) -> None:
    with db.writing():
        db.change(PinRow.delete().where(PinRow.job_id == job_id, PinRow.component.in_(list(components))))


def pinned(db: Database, job_id: str) -> dict[tuple[str, Member], Version]:
    """The version that each of this site's tasks reads, by component and member."""
    rows = db.rows(_pins(job_id))
    return {(row["component"], Member(row["role"], row["party"])): _version(row) for row in rows}


def _named() -> Any:
    return TableVersionRow.select(TableVersionRow).join(TableNameRow, on=TableNameRow.version_id == TableVersionRow.id)


def _version(row: dict[str, Any]) -> Version:
    columns = tuple((name, kind) for name, kind in json.loads(row["columns"]))
    table = TableName(row["namespace"], row["name"])
    return Version(row["id"], table, row["created"], row["row_count"], row["size"], columns, row["job_id"])


@prepared
def _pins(job_id: str) -> Any:
    query = TableVersionRow.select(TableVersionRow, PinRow.component, PinRow.role, PinRow.party)
    return query.join(PinRow, on=PinRow.version_id == TableVersionRow.id).where(PinRow.job_id == job_id)
