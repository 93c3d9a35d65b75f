"""SQLite: one file in the home."""

import fcntl
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import peewee as pw

from fedflow.home import Home
from fedflow.store import ballast

_BUSY_SECONDS, _READERS_MS = 30, 20


class Sqlite(pw.SqliteDatabase):
    def __init__(self, path: Path, home: Home) -> None:
        if not path.exists():  # opening and closing it later would drop this process's locks on it
            path.touch(mode=0o600)
        self._home = home
        super().__init__(
            str(path),
            # Whether deleted rows stay in the file otherwise depends on how SQLite was built.
            pragmas={"journal_mode": "wal", "synchronous": "full", "secure_delete": "on"},
            timeout=_BUSY_SECONDS,
            lock_type="IMMEDIATE",
            field_types={"DOCUMENT": "TEXT"},
        )

    @contextmanager
    def migrating(self) -> Iterator[None]:
        # SQLite's own wait is a sleep and retry, in which a busy API can starve the scheduler.
        with (self._home.run / "write.lock").open("a") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            yield

    @contextmanager
    def writing(self) -> Iterator[None]:
        try:
            with self.migrating(), self.transaction():
                yield
        except pw.OperationalError:
            ballast.drop_if_full(self._home)
            raise

    def empty_log(self) -> bool:
        """False while a reader, such as a backup, needs it. Waiting for that one would hold up every writer."""
        with self.migrating():
            self.execute_sql(f"PRAGMA busy_timeout = {_READERS_MS}").fetchall()  # an unread row would block a commit
            try:
                ((busy, _, _),) = self.execute_sql("PRAGMA wal_checkpoint(TRUNCATE)").fetchall()
            finally:
                self.execute_sql(f"PRAGMA busy_timeout = {_BUSY_SECONDS * 1000}").fetchall()
        return not busy

    def rollback(self) -> None:
        """SQLite rolls back by itself on a full disk, and a second try would hide that cause."""
        if self.connection().in_transaction:
            super().rollback()
