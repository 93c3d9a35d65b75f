"""MySQL and MariaDB, through PyMySQL."""

import hashlib
import ssl
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, unquote, urlsplit

import peewee as pw
from pymysql.constants import CLIENT, ER

from fedflow.spec.errors import Invalid

_SCHEMES = ("mysql", "mariadb", "mysql+pymysql", "mariadb+pymysql")
_OPTIONS = ("unix_socket", "ssl_ca", "ssl_cert", "ssl_key")
# A server that freezes inside a transaction is cut off after this long, so that it cannot block the others.
_FROZEN_SECONDS = 3
_LOCK_SECONDS = 10
_LOCK_TRIES = 3


class Mysql(pw.MySQLDatabase):
    def __init__(self, url: str) -> None:
        name, options = parse(url)
        self._writer, self._packet_limit = threading.Lock(), 0
        super().__init__(
            name,
            **options,
            field_types={"DOCUMENT": "LONGTEXT"},
            sql_mode="STRICT_ALL_TABLES",
            client_flag=CLIENT.FOUND_ROWS,  # compare-and-set counts the rows that matched, changed or not
            connect_timeout=5,
            read_timeout=120,
            write_timeout=120,
        )

    def _initialize_connection(self, connection: Any) -> None:
        with connection.cursor() as cursor:
            cursor.execute("SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED")
            cursor.execute("SET SESSION innodb_lock_wait_timeout = %s, lock_wait_timeout = %s", [_LOCK_SECONDS] * 2)
            cursor.execute("SELECT @@max_allowed_packet")
            (self._packet_limit,) = cursor.fetchone()

    @property
    def table_settings(self) -> list[str]:
        """Names are compared byte for byte, as in SQLite: letter case, accents and trailing spaces all count."""
        (version,) = self.execute_sql("SELECT VERSION()").fetchone()
        collation = "utf8mb4_nopad_bin" if "mariadb" in version.lower() else "utf8mb4_0900_bin"
        return ["ENGINE=InnoDB", "DEFAULT CHARSET=utf8mb4", f"COLLATE={collation}"]

    def execute_sql(self, sql: str, params: Any = None) -> Any:
        """A server drops idle connections. Outside a transaction nothing was lost, so one more try is safe."""
        was_open = not self.is_closed()
        try:
            self._refuse_oversized(sql, params)
            return super().execute_sql(sql, params)
        except (pw.OperationalError, pw.InterfaceError):
            if self.in_transaction() or not was_open or self.connection().open:
                raise
        self.close()
        return super().execute_sql(sql, params)

    @contextmanager
    def migrating(self) -> Iterator[None]:
        name = f"fedflow {hashlib.sha256(self.database.encode()).hexdigest()[:32]}"
        if self.execute_sql("SELECT GET_LOCK(%s, 100)", (name,)).fetchone() != (1,):
            raise pw.OperationalError("another process has been migrating it for a long time")
        try:
            yield
        finally:
            with suppress(pw.PeeweeException):  # the lock has gone with the connection
                super().execute_sql("SELECT RELEASE_LOCK(%s)", (name,))

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Every writer locks the site's one row first, so two of them can never deadlock."""
        # Threads queue here. At the server, each of a frozen process's threads would hold the row in its turn.
        if not self._writer.acquire(timeout=_LOCK_SECONDS * _LOCK_TRIES):
            raise pw.OperationalError("other writers have been waiting for it for a long time")
        try:
            self.execute_sql(f"SET SESSION wait_timeout = {_FROZEN_SECONDS}")
            with self.transaction():
                self._take_turn()
                yield
        finally:
            self._writer.release()
            if not self.is_closed():
                with suppress(pw.PeeweeException):
                    super().execute_sql("SET SESSION wait_timeout = DEFAULT")

    def rollback(self) -> None:
        """A broken connection has rolled back already, and a second error would hide the first."""
        with suppress(pw.OperationalError, pw.InterfaceError):
            super().rollback()

    def _refuse_oversized(self, sql: str, params: Any) -> None:
        """The server would only hang up, which looks like an outage, and so would be tried again for ever."""
        if self.in_transaction() and sum(len(value) for value in params or () if isinstance(value, str)) > 10_000:
            size = len(self.cursor().mogrify(sql, params).encode())
            if size + 1 >= self._packet_limit:
                raise Invalid(
                    f"That takes {size} bytes to store, and the database's max_allowed_packet is {self._packet_limit}."
                )

    def _take_turn(self) -> None:
        for left in reversed(range(_LOCK_TRIES)):
            try:
                self.execute_sql("SELECT id FROM site FOR UPDATE")
                return
            except pw.OperationalError as error:  # another program, such as a backup, may hold locks too
                if not left or error.args[0] not in (ER.LOCK_DEADLOCK, ER.LOCK_WAIT_TIMEOUT):
                    raise
                self.begin()


def parse(url: str, setting: str = "database_url") -> tuple[str, dict[str, Any]]:
    form = f"{setting} must look like mysql://USER:PASSWORD@HOST:3306/DATABASE, with special characters %-encoded"
    try:
        parts = urlsplit(url)
        port = parts.port or 3306
    except ValueError:
        raise Invalid(f"{form}.") from None  # the cause would quote the password
    options: dict[str, Any] = dict(parse_qsl(parts.query, keep_blank_values=True))
    # After a bare / or ? in a password, the rest of it would be taken for a name, and quoted in errors.
    misread = parts.fragment or "@" in parts.path + parts.query
    if parts.scheme not in _SCHEMES or not parts.path[1:] or not parts.hostname or misread:
        raise Invalid(f"{form}.")
    if unknown := options.keys() - set(_OPTIONS):
        raise Invalid(f"{setting} has no option {min(unknown)!r}. It takes {', '.join(_OPTIONS)}.")
    _check_tls_files(options, setting)
    if "ssl_ca" in options:
        options |= {"ssl_verify_cert": True, "ssl_verify_identity": True}
    credentials = {"user": unquote(parts.username or ""), "password": unquote(parts.password or "").encode()}
    return unquote(parts.path[1:]), {**options, **credentials, "host": parts.hostname, "port": port}


def _check_tls_files(options: dict[str, Any], setting: str) -> None:
    """PyMySQL ignores a key that has no certificate, and lets OpenSSL's errors and passphrase prompt through."""
    for name, file in options.items():
        if name.startswith("ssl_") and not Path(file).is_file():
            raise Invalid(f"The {name} of {setting} must be a file, and {file!r} is not.")
    if "ssl_key" in options and "ssl_cert" not in options:
        raise Invalid(f"The ssl_key of {setting} needs its ssl_cert.")
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    try:
        if "ssl_ca" in options:
            context.load_verify_locations(options["ssl_ca"])
    except OSError as error:
        raise Invalid(f"The ssl_ca of {setting} cannot be read as PEM certificates: {error}") from error
    try:
        if "ssl_cert" in options:
            context.load_cert_chain(options["ssl_cert"], options.get("ssl_key"), password="")
    except OSError as error:
        raise Invalid(
            f"The ssl_cert and ssl_key of {setting} must be a PEM pair with no passphrase: {error}"
        ) from error
