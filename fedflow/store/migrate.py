"""Bring a database up to this release, by running the numbered files of `migrations/` in order."""

import runpy
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import peewee as pw
from playhouse.migrate import SchemaMigrator

from fedflow import bundled
from fedflow.spec.errors import Conflict


def known() -> dict[int, Path]:
    return {int(path.name[:4]): path for path in bundled.folder("migrations").glob("[0-9][0-9][0-9][0-9]_*.py")}


def migrate(db: pw.Database, until: int | None = None) -> None:
    """The caller keeps other processes out. `until` stops at an older schema, to take in rows of that time."""
    files = {number: path for number, path in known().items() if until is None or number <= until}
    db.execute_sql("CREATE TABLE IF NOT EXISTS migration (number INTEGER NOT NULL PRIMARY KEY)")
    applied = {number for (number,) in db.execute_sql("SELECT number FROM migration").fetchall()}
    if applied - set(files):
        raise Conflict(
            f"The database has schema {max(applied)}, and this release knows up to {max(files)}. Upgrade fedflow."
        )
    for number in sorted(set(files) - applied):
        with db.atomic():
            runpy.run_path(str(files[number]))["migrate"](db)
            db.execute_sql(f"INSERT INTO migration (number) VALUES ({db.param})", (number,))


def create_tables(db: pw.Database, tables: Iterable[Any]) -> None:
    """MySQL commits each statement by itself, so this must be able to finish a run that was cut short."""
    for table in tables:
        table._schema.create_table(safe=True)
        present = {index.name for index in db.get_indexes(table._meta.table_name)}
        for index in table._meta.fields_to_index():
            if index._name not in present:
                db.execute(table._schema._create_index(index, safe=False))


def add_columns(db: pw.Database, table: str, **columns: Any) -> None:
    """They must allow null. Like the rest, it passes over what an earlier run has done."""
    present = {column.name for column in db.get_columns(table)}
    for name, column in columns.items():
        if name not in present:
            SchemaMigrator.from_database(db).add_column(table, name, column).run()


def add_index(db: pw.Database, table: str, name: str, columns: Iterable[str], *, unique: bool = False) -> None:
    if name not in {index.name for index in db.get_indexes(table)}:
        target = pw.Table(table)
        db.execute(pw.Index(name, target, [pw.Entity(column) for column in columns], unique=unique))


def drop_index(db: pw.Database, table: str, name: str) -> None:
    if name in {index.name for index in db.get_indexes(table)}:
        SchemaMigrator.from_database(db).drop_index(table, name).run()
