"""Copy every row out of one database as it is at one moment, and into another of any kind.

A table is a line of JSON with its columns' names, and then one line of values for each row.
"""

import json
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from typing import Any

import peewee as pw
import pymysql
from pymysql.cursors import SSCursor

from fedflow.spec.errors import Conflict, Invalid, Unavailable
from fedflow.store.mysql import Mysql
from fedflow.store.schema import TABLES
from fedflow.store.sqlite import Sqlite

_BATCH_ROWS, _BATCH_BYTES = 500, 250_000


@dataclass(frozen=True)
class Snapshot:
    schema: int
    tables: tuple[str, ...]
    _cursor: Any

    def select(self, table: str, *columns: str) -> Iterator[Any]:
        """Read it to its end before the next."""
        self._cursor.execute(f"SELECT {', '.join(columns) or '*'} FROM `{table}`")
        return iter(self._cursor.fetchone, None)

    def lines(self, table: str) -> Iterator[bytes]:
        rows = self.select(table)
        yield _line([column[0] for column in self._cursor.description])
        yield from map(_line, rows)


@contextmanager
def reading(engine: Sqlite | Mysql) -> Iterator[Snapshot]:
    """No writer waits for it. It uses the driver's own cursor, which streams, and never reconnects unseen."""
    with _named_errors():
        tables = tuple(sorted({table._meta.table_name for table in TABLES}.intersection(engine.get_tables())))
        connection = engine.connection()  # type: ignore[no-untyped-call]
        if isinstance(engine, Mysql):
            cursor = connection.cursor(SSCursor)
            cursor.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
            cursor.execute("START TRANSACTION WITH CONSISTENT SNAPSHOT, READ ONLY")
        else:
            cursor = connection.execute("BEGIN DEFERRED")
        with closing(engine), closing(cursor):  # which ends the transaction
            cursor.execute("SELECT MAX(number) FROM migration")  # SQLite's moment is that of the first read
            yield Snapshot(cursor.fetchall()[0][0], tables, cursor)


@contextmanager
def filling(engine: Sqlite | Mysql) -> Iterator[None]:
    """Keep others out of an empty database, and leave it empty on a failure."""
    with _named_errors(), closing(engine), engine.migrating():
        if engine.get_tables():
            raise Conflict(f"The database {engine.database} has tables. Restore into a new, empty one.")
        with emptied_on_failure(engine):
            yield


@contextmanager
def emptied_on_failure(engine: Sqlite | Mysql) -> Iterator[None]:
    try:
        yield
    except BaseException:
        with suppress(pw.PeeweeException):  # the first failure is the one to report
            for table in engine.get_tables():
                engine.execute_sql(f"DROP TABLE `{table}`")
        raise


def load(engine: Sqlite | Mysql, table: str, lines: Iterable[bytes]) -> None:
    """In place of the table's rows. Ids are kept, so each counter goes on after the highest."""
    rest = iter(lines)
    try:
        columns = json.loads(next(rest, b""))
        if table not in engine.get_tables() or sorted(columns) != sorted(c.name for c in engine.get_columns(table)):
            raise ValueError("its schema has no such table")
        insert = f"INSERT INTO `{table}` (`{'`, `'.join(columns)}`) VALUES "
        row = f"({', '.join([engine.param] * len(columns))})"
        with engine.transaction():
            engine.execute_sql(f"DELETE FROM `{table}`")
            for batch in _batches(rest):
                engine.execute_sql(insert + ", ".join([row] * len(batch)), [value for each in batch for value in each])
    except (ValueError, TypeError, pw.IntegrityError, pw.DataError, pw.ProgrammingError) as error:
        raise Invalid(f"The backup's rows of {table!r} do not fit the database: {error}.") from error


def _batches(lines: Iterable[bytes]) -> Iterator[list[Any]]:
    """Small enough for any max_allowed_packet that lets the largest row through."""
    batch: list[Any] = []
    size = 0
    for line in lines:
        if batch and (len(batch) == _BATCH_ROWS or size + len(line) > _BATCH_BYTES):
            yield batch
            batch, size = [], 0
        batch.append(json.loads(line))
        size += len(line)
    if batch:
        yield batch


def _line(values: object) -> bytes:
    return json.dumps(values, separators=(",", ":")).encode() + b"\n"


@contextmanager
def _named_errors() -> Iterator[None]:
    try:
        yield
    except (pw.DatabaseError, pw.InterfaceError, pymysql.Error, sqlite3.Error) as error:
        raise Unavailable(f"The database is not available: {error.args[-1] or 'the link broke'}.") from error
