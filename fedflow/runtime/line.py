"""A task's line to its site: the site's socket on the same machine, or its worker port from another."""

import logging
import mmap
import os
import socket
import ssl
import time
from collections.abc import Callable, Sequence
from typing import Any

from pydantic import Field

from fedflow import doorbell
from fedflow.home import AttemptKey, Home
from fedflow.spec.causes import TaskError
from fedflow.spec.plan import Record

log = logging.getLogger("fedflow.task")
_WAKING = 0.5  # seconds; waking now and then shows the keeper that this is a wait, not a stall
_FIRST_CONTACT = 60.0  # seconds for a worker that has never reached its site, whose address may be wrong
_MAPPED = 16 * 2**20
_KEEPALIVE = {"TCP_KEEPIDLE": 20, "TCP_KEEPINTVL": 10, "TCP_KEEPCNT": 4}  # a site's machine can vanish without a word


class Pass(Record):
    """Admits one attempt to the worker port."""

    address: str
    certificate: str  # PEM
    credential: str = Field(repr=False)


def dial(address: str, certificate: str) -> socket.socket:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.minimum_version, context.check_hostname = ssl.TLSVersion.TLSv1_3, False
    context.load_verify_locations(cadata=certificate)
    host, _, port = address.rpartition(":")
    with socket.create_connection((host.strip("[]"), int(port)), timeout=10) as plain:
        plain.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        plain.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
        for name in filter(vars(socket).__contains__, _KEEPALIVE):
            plain.setsockopt(socket.IPPROTO_TCP, getattr(socket, name), _KEEPALIVE[name])
        return context.wrap_socket(plain)


class Line:
    def __init__(self, home: Home, key: AttemptKey, remote: Pass | None) -> None:
        self._home, self._key, self._remote = home, key, remote
        self._connection: socket.socket | None = None
        self._reached = False

    def call(
        self,
        op: str,
        address: list[Any],
        body: Sequence[bytes | bytearray | memoryview] = (),
        meanwhile: Callable[[], None] = lambda: None,
    ) -> bytearray | memoryview:
        """Both requests may be repeated, so a restart of the server only delays them."""
        key, began = self._key, time.monotonic()
        header = {"op": op, "letter": [key.job_id, key.component, key.attempt, *address]}
        while True:
            try:
                self._connection = self._connection or self._connect()
                return _body(*doorbell.call(self._connection, header, body, meanwhile))
            except OSError as error:
                self._check_hope(error, time.monotonic() - began)
                if self._connection:
                    log.warning("The site's server went away; waiting for it to return")
                    self._connection.close()
                    self._connection = None
                time.sleep(_WAKING if self._remote else 0.1)

    def _connect(self) -> socket.socket:
        if self._remote is None:
            return doorbell.connect(self._home.socket, timeout=_WAKING)
        connection = dial(self._remote.address, self._remote.certificate)
        try:
            hello = {"op": "hello", "attempt": self._key, "credential": self._remote.credential}
            _body(*doorbell.call(connection, hello))
        except BaseException:
            connection.close()
            raise
        self._reached = True
        connection.settimeout(_WAKING)
        return connection

    def _check_hope(self, error: OSError, waited: float) -> None:
        if self._remote is None:
            # The last two come of a full backlog.
            if not isinstance(error, ConnectionError | FileNotFoundError | BlockingIOError | TimeoutError):
                raise error
        elif self._reached and isinstance(error, ssl.SSLCertVerificationError):
            raise TaskError("lost", f"another site now has the worker port at {self._remote.address}") from error
        elif not self._reached and waited > _FIRST_CONTACT:
            detail = f"{socket.gethostname()} cannot reach the site's worker port at {self._remote.address}: {error}"
            raise TaskError("lost", detail) from error


def _body(reply: dict[str, Any], data: bytearray) -> bytearray | memoryview:
    if reply["op"] == "error":
        raise TaskError(reply["code"], reply["detail"])
    return _read(reply["path"]) if reply["op"] == "file" else data


def _read(path: str) -> bytearray | memoryview:
    """A large file is mapped, which spares its memory and a copy. A map holds a descriptor, so a small one is not."""
    with open(path, "rb") as file:  # noqa: PTH123
        if (size := os.fstat(file.fileno()).st_size) >= _MAPPED:
            return memoryview(mmap.mmap(file.fileno(), size, access=mmap.ACCESS_COPY))
        file.readinto(data := bytearray(size))
    return data
