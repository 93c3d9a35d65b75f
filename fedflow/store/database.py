"""A site's database: the one place that opens connections and transactions."""

import fcntl
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import peewee as pw

from fedflow.home import Home
from fedflow.spec.errors import Unavailable
from fedflow.store.migrate import migrate


class Database:
    """Each thread gets its own connection. Close it before a fork."""

    def __init__(self, home: Home) -> None:
        home.root.mkdir(mode=0o700, parents=True, exist_ok=True)
        home.run.mkdir(mode=0o700, exist_ok=True)
        home.database.touch(mode=0o600)
        self._turnstile = home.run / "write.lock"
        self.engine = pw.SqliteDatabase(
            str(home.database),
            pragmas={"journal_mode": "wal", "synchronous": "full"},
            timeout=30,
            lock_type="IMMEDIATE",
            field_types={"DOCUMENT": "TEXT"},
        )
        with self._named_errors(), self._turn():
            migrate(self.engine)

    def rows(self, query: Any) -> list[dict[str, Any]]:
        with self._named_errors():
            return list(query.dicts().execute(self.engine))

    def row(self, query: Any) -> dict[str, Any] | None:
        return next(iter(self.rows(query.limit(1))), None)

    def count(self, query: Any) -> int:
        with self._named_errors():
            return int(query.count(self.engine))

    def change(self, query: Any) -> int:
        """Run an insert, update or delete inside `writing`, and give the number of rows that it matched."""
        return int(self.engine.execute(query).rowcount)

    @contextmanager
    def writing(self) -> Iterator[None]:
        """A transaction. Writers take turns, so what one reads inside it stays true until it commits."""
        if self.engine.in_transaction():
            yield
            return
        with self._named_errors(), self._turn(), self.engine.transaction():
            yield

    def close(self) -> None:
        self.engine.close()

    @contextmanager
    def _turn(self) -> Iterator[None]:
        # SQLite's own wait is a sleep and retry, in which a busy API can starve the scheduler.
        with self._turnstile.open("a") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            yield

    @contextmanager
    def _named_errors(self) -> Iterator[None]:
        try:
            yield
        except pw.OperationalError as error:
            raise Unavailable(f"The site's database is not available: {error}.") from error
