"""Run a user's query on a database that the operator has configured, so that it can only read."""

import re
import sqlite3
import time
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

import pymysql
from pymysql.converters import encoders
from pymysql.cursors import SSCursor

from fedflow.home import Home
from fedflow.spec.errors import Invalid, Unavailable
from fedflow.store import mysql
from fedflow.store.settings import Settings

Row = Sequence[object]
SQLITE = "sqlite:///"
_LONGEST_VALUE = 2**20
_READING = {sqlite3.SQLITE_SELECT, sqlite3.SQLITE_READ, sqlite3.SQLITE_FUNCTION, sqlite3.SQLITE_RECURSIVE}
_SELECT = re.compile(r"(?is)(?:[\s(]|--\s[^\n]*\n|/\*.*?\*/)*+(select|with)\b")
# A read-only transaction does not stop these. They are sought in strings too, whose ends depend on the server's mode.
_BEYOND_TABLES = re.compile(r"(?i)(outfile|dumpfile|load_file)(?![a-z0-9_])|/\*m?!")


def rows(home: Home, settings: Settings, source: str, query: str) -> Generator[Row]:
    """The names of the columns, and then each row as it arrives."""
    if not _SELECT.match(query):
        raise Invalid("A query may only read: it must be one statement that starts with SELECT or WITH.")
    url, deadline = settings.sources[source], time.monotonic() + settings.max_query_seconds
    if url.startswith(SQLITE):
        found = _from_sqlite(_sqlite_file(home, settings, source), query, deadline)
    else:
        found = _from_mysql(_mysql_account(settings, source), source, query, settings.max_query_seconds)
    try:
        with closing(found):
            for row in found:
                if time.monotonic() > deadline:
                    break
                yield row
            else:
                return
    except (sqlite3.Error, pymysql.Error) as error:
        if time.monotonic() < deadline:
            # MySQL names the account when it denies something.
            reason = re.sub(r" (to|for) user '.*'@'[^']*'", "", str(error.args[-1]))
            raise Invalid(f"The source {source} did not run the query, which may only read: {reason}") from None
    raise Invalid(
        f"The query took over {settings.max_query_seconds:g} seconds. The site's setting max_query_seconds raises that."
    )


def sqlite_files(home: Home, settings: Settings) -> list[Path]:
    """Of the sources, and of a site's database that `database_url` places."""
    urls = [settings.database_url or "", *settings.sources.values()]
    return [home.root / url.removeprefix(SQLITE) for url in urls if url.startswith(SQLITE)]


def _own_database(source: str) -> Invalid:
    return Invalid(f"The source {source} would show the site's own database. Give it another database and account.")


def _sqlite_file(home: Home, settings: Settings, source: str) -> Path:
    path = home.root / settings.sources[source].removeprefix(SQLITE)
    if not path.is_file():
        raise Unavailable(f"The file of the source {source} does not exist. Check the site's setting `sources`.")
    own = home.root / settings.database_url.removeprefix(SQLITE) if settings.database_url else home.database
    if own.exists() and path.samefile(own):
        raise _own_database(source)
    return path.resolve()


def _mysql_account(settings: Settings, source: str) -> dict[str, Any]:
    database, account = mysql.parse(settings.sources[source], f"source {source}")
    if settings.database_url and not settings.database_url.startswith("sqlite"):
        own_database, own = mysql.parse(settings.database_url)
        same_server = all(own[key] == account[key] for key in ("host", "port"))
        if same_server and (own["user"] == account["user"] or own_database == database):
            raise _own_database(source)
    return {**account, "database": database}


def _from_sqlite(path: Path, query: str, deadline: float) -> Generator[Row]:
    with closing(sqlite3.connect(f"{path.as_uri()}?mode=ro", uri=True)) as connection:
        connection.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, _LONGEST_VALUE)
        connection.set_authorizer(lambda action, *_: sqlite3.SQLITE_OK if action in _READING else sqlite3.SQLITE_DENY)
        connection.set_progress_handler(lambda: time.monotonic() > deadline, 10_000)
        yield from _result(connection.execute(query))


def _from_mysql(account: dict[str, Any], source: str, query: str, seconds: float) -> Generator[Row]:
    if word := _BEYOND_TABLES.search(query):
        raise Invalid(f"A query may only read tables, so it may not contain {word[0]}, even in a string.")
    # Without decoders every value comes as the server writes it, so a DECIMAL or a date loses nothing.
    conversions: Any = dict(encoders)
    try:
        connection = pymysql.connect(**account, conv=conversions, connect_timeout=5, read_timeout=seconds + 1)
    except pymysql.Error as error:
        problem = f"The source {source} cannot be reached, or refuses its account (MySQL error {error.args[0]})."
        raise Unavailable(f"{problem} Check the site's setting `sources`.") from None
    cursor: Any = connection.cursor(SSCursor)
    try:
        if "mariadb" in connection.get_server_info().lower():
            cursor.execute("SET SESSION max_statement_time = %s", [seconds])
        else:
            cursor.execute("SET SESSION max_execution_time = %s", [round(seconds * 1000)])
        cursor.execute("SET SESSION TRANSACTION READ ONLY")
        cursor.execute("START TRANSACTION READ ONLY")
        cursor.execute(query)
        yield from _result(cursor)
    finally:
        if cursor._result:  # PyMySQL would otherwise read an abandoned result to its end
            cursor._result.unbuffered_active = False
        cursor.connection = None
        connection.close()


def _result(cursor: Any) -> Iterator[Row]:
    yield [column[0] for column in cursor.description or ()]
    yield from iter(cursor.fetchone, None)
