"""What deleting a table asks of the database."""

from collections.abc import Collection

from peewee import chunked

from fedflow.spec.module import TableName
from fedflow.store.database import Database
from fedflow.store.schema import JobRow, TableNameRow, TableVersionRow
from fedflow.store.sqlite import Sqlite

_BATCH = 500


def versions_of(db: Database, table: TableName) -> set[str]:
    query = TableVersionRow.select(TableVersionRow.id).where(TableVersionRow.namespace == table.namespace)
    return {row["id"] for row in db.rows(query.where(TableVersionRow.name == table.name))}


def versions_written_by(db: Database, job_ids: Collection[str]) -> dict[str, TableName]:
    query = TableVersionRow.select(TableVersionRow.id, TableVersionRow.namespace, TableVersionRow.name)
    batches = (db.rows(query.where(TableVersionRow.job_id.in_(batch))) for batch in chunked(job_ids, _BATCH))
    return {row["id"]: TableName(row["namespace"], row["name"]) for rows in batches for row in rows}


def users_of_models(db: Database, job_ids: Collection[str]) -> set[str]:
    query = JobRow.select(JobRow.id)
    batches = (db.rows(query.where(JobRow.trained_by.in_(batch))) for batch in chunked(job_ids, _BATCH))
    return {row["id"] for rows in batches for row in rows}


def delete_versions(db: Database, version_ids: Collection[str]) -> None:
    """With the names that point at them. Their pins stay, as the record of what jobs read."""
    with db.writing():
        for batch in chunked(version_ids, _BATCH):
            db.change(TableNameRow.delete().where(TableNameRow.version_id.in_(batch)))
            db.change(TableVersionRow.delete().where(TableVersionRow.id.in_(batch)))


def drop_old_pages(db: Database) -> bool:
    """SQLite's write-ahead log holds rows as they were. False if it is in use. Call it outside a transaction."""
    return not isinstance(db.engine, Sqlite) or db.engine.empty_log()
