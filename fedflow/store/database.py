"""A site's database: the one place that opens connections and transactions."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import peewee as pw

from fedflow.home import Home
from fedflow.spec.errors import Invalid, Unavailable
from fedflow.store.migrate import migrate
from fedflow.store.mysql import Mysql
from fedflow.store.prepared import Statement
from fedflow.store.sqlite import Sqlite


class Database:
    """Each thread gets its own connection. Close it before a fork."""

    def __init__(self, home: Home, url: str | None = None) -> None:
        home.root.mkdir(mode=0o700, parents=True, exist_ok=True)
        home.run.mkdir(mode=0o700, exist_ok=True)
        self.home, self.engine = home, open_engine(home, url)
        try:
            with self._named_errors(), self.engine.migrating():
                migrate(self.engine)
        except BaseException:
            self.close()
            raise

    def rows(self, query: Any) -> list[dict[str, Any]]:
        with self._named_errors():
            if not isinstance(query, Statement):
                return list(query.dicts().execute(self.engine))
            cursor = query.run(self.engine)
            names = [column[0] for column in cursor.description]
            return [dict(zip(names, row, strict=True)) for row in cursor.fetchall()]

    def row(self, query: Any) -> dict[str, Any] | None:
        return next(iter(self.rows(query.limit(1))), None)

    def count(self, query: Any) -> int:
        with self._named_errors():
            return int(query.count(self.engine))

    def change(self, query: Any) -> int:
        """Run an insert, update or delete inside `writing`, and give the number of rows that it matched."""
        cursor = query.run(self.engine) if isinstance(query, Statement) else self.engine.execute(query)
        return int(cursor.rowcount)

    @contextmanager
    def writing(self) -> Iterator[None]:
        """A transaction. Writers take turns, so what one reads inside it stays true until it commits."""
        if self.engine.in_transaction():
            yield
            return
        with self._named_errors(), self.engine.writing():
            yield

    def close(self) -> None:
        self.engine.close()

    @contextmanager
    def _named_errors(self) -> Iterator[None]:
        try:
            yield
        except (pw.IntegrityError, pw.ProgrammingError, pw.DataError):
            raise  # a fault of the query, which waiting would not mend
        except (pw.DatabaseError, pw.InterfaceError) as error:
            raise Unavailable(f"The site's database is not available: {error.args[-1] or 'the link broke'}.") from error


def open_engine(home: Home, url: str | None) -> Sqlite | Mysql:
    if url is None:
        return Sqlite(home.database, home)
    if url.startswith("sqlite:///"):
        path = home.root / url.removeprefix("sqlite:///")
        if path.is_dir() or not path.parent.is_dir():
            raise Invalid(f"database_url must name a file in a folder that exists, and {path} is not one.")
        return Sqlite(path, home)
    return Mysql(url)
