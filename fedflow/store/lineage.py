"""Which columns of which named tables went into each job: read by it, or by a job whose output or model it uses."""

import json
from collections.abc import Mapping

from fedflow.spec.module import TableName
from fedflow.store.database import Database
from fedflow.store.schema import LineageRow, TableVersionRow

Lineage = Mapping[TableName, frozenset[str]]


def of_job(db: Database, job_id: str) -> Lineage:
    rows = db.rows(LineageRow.select().where(LineageRow.job_id == job_id))
    return {TableName(row["namespace"], row["name"]): frozenset(json.loads(row["columns"])) for row in rows}


def add(db: Database, job_id: str, more: Lineage) -> None:
    with db.writing():
        known = of_job(db, job_id) if more else {}
        for table, columns in more.items():
            names = json.dumps(sorted(columns | known.get(table, frozenset())))
            db.change(LineageRow.insert(job_id=job_id, **table._asdict(), columns=names).on_conflict_replace())


def includes(db: Database, job_id: str, other_id: str) -> bool:
    """Whether all that went into the other job is booked to this one."""
    known = of_job(db, job_id)
    return all(table in known and columns <= known[table] for table, columns in of_job(db, other_id).items())


def jobs_of(db: Database, table: TableName) -> list[str]:
    """Also those that have been removed."""
    query = LineageRow.select(LineageRow.job_id).where(LineageRow.namespace == table.namespace)
    return [row["job_id"] for row in db.rows(query.where(LineageRow.name == table.name).order_by(LineageRow.job_id))]


def with_saved_tables(db: Database, table: TableName) -> set[TableName]:
    """The table, those that jobs saved from it, those saved from them, and so on."""
    found, pending = {table}, [table]
    while pending:
        namespace, name = pending.pop()
        query = TableVersionRow.select(TableVersionRow.namespace, TableVersionRow.name).distinct()
        query = query.join(LineageRow, on=LineageRow.job_id == TableVersionRow.job_id)
        rows = db.rows(query.where(LineageRow.namespace == namespace, LineageRow.name == name))
        pending += (new := {TableName(**row) for row in rows} - found)
        found |= new
    return found
