"""A real MariaDB or MySQL server for tests, in a temporary folder and on loopback.

It is `mariadbd` or `mysqld` from the path, or the program that the variable TEST_DATABASE_SERVER names.
"""

import getpass
import itertools
import os
import random
import shutil
import socket
import subprocess
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.parse import quote

import pymysql

from tests.sites import need, wait_for

PASSWORD = "p@ss/wörd"


def server_program():
    path = f"{os.environ.get('PATH', '')}:/usr/sbin"
    names = [os.environ["TEST_DATABASE_SERVER"]] if os.environ.get("TEST_DATABASE_SERVER") else ["mariadbd", "mysqld"]
    return next(filter(None, (shutil.which(name, path=path) for name in names)), None)


class DatabaseServer:
    def __init__(self, folder):
        self._program, self._folder, self._names, self.process = server_program(), Path(folder), itertools.count(), None
        self._folder.mkdir(parents=True, exist_ok=True)
        self._is_mariadb = b"MariaDB" in subprocess.check_output([self._program, "--version"])
        self._common = ["--no-defaults", f"--user={getpass.getuser()}", f"--datadir={self._folder / 'data'}"]
        self._common += ["--innodb-buffer-pool-size=32M", "--innodb-log-file-size=16M"] if self._is_mariadb else []
        self.port = quiet_port()
        if self._is_mariadb:
            install = ["mariadb-install-db", *self._common, "--auth-root-authentication-method=normal"]
            install.append("--skip-test-db")
        else:
            install = [self._program, *self._common, "--initialize-insecure"]
        subprocess.run(install, check=True, capture_output=True)

    def start(self):
        command = [self._program, *self._common, "--socket=db.sock", "--bind-address=127.0.0.1", f"--port={self.port}"]
        command += [] if self._is_mariadb else ["--mysqlx=OFF"]
        with (self._folder / "server.log").open("ab") as log:
            self.process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log)

        def answers():
            assert self.process.poll() is None, (self._folder / "server.log").read_text()
            with suppress(pymysql.OperationalError):
                return self.run("SELECT 1")

        wait_for(answers, "the database server", pause=0.1)

    def kill(self):
        self.process.kill()
        self.process.wait()

    def connect(self, database=None):
        options = {"user": "root", "database": database, "autocommit": True, "ssl_disabled": True}
        return pymysql.connect(host="127.0.0.1", port=self.port, **options)

    def run(self, *statements):
        with self.connect() as connection, connection.cursor() as cursor:
            for statement in statements:
                cursor.execute(statement)
            return cursor.fetchall()

    def new_url(self):
        """An empty database with the worst defaults, and a user who may use nothing else."""
        name = f"site{next(self._names)}"
        self.run(
            f"CREATE DATABASE {name} CHARACTER SET latin1",
            f"CREATE USER {name}@'127.0.0.1' IDENTIFIED BY '{PASSWORD}'",
            f"GRANT ALL ON {name}.* TO {name}@'127.0.0.1'",
        )
        return f"mysql://{name}:{quote(PASSWORD, safe='')}@127.0.0.1:{self.port}/{name}"

    def lock_waits(self):
        """How often anyone has had to wait for a row."""
        return int(self.run("SHOW GLOBAL STATUS LIKE 'Innodb_row_lock_waits'")[0][1])

    def connections(self, url):
        found = self.run(f"SELECT id FROM information_schema.processlist WHERE user = '{database_name(url)}'")
        return [number for (number,) in found]

    def drop_connections(self, url):
        dropped = self.connections(url)
        for number in dropped:
            with suppress(pymysql.OperationalError):  # it has just gone by itself
                self.run(f"KILL {number}")
        wait_for(lambda: not set(dropped) & set(self.connections(url)), "the connections to end")


def database_name(url):
    """Also the name of its user."""
    return url.rpartition("/")[2]


def quiet_port():
    """Below the range of outgoing connections, so that it is still free when the server restarts."""
    while True:
        with suppress(OSError), socket.create_server(("127.0.0.1", random.randrange(10_000, 32_000))) as probe:
            return probe.getsockname()[1]


@contextmanager
def database_server(folder):
    need(server_program(), "a MariaDB or MySQL server program")
    server = DatabaseServer(folder)
    try:
        server.start()
        yield server
    finally:
        if server.process:
            server.kill()
