"""Hang up on a client that stops sending its request or reading the reply. gunicorn would give it a thread for ever."""

import errno
import socket
import ssl
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from gunicorn.workers.gthread import ThreadWorker

HEAD_SECONDS = 20.0  # in the TLS handshake and the headers
BODY_SECONDS = 600.0  # an upload may be piped from a slow program, and a reply into one
_WRITE_BYTES = 2**16  # over TLS, one `send` writes all that it is given, under one timeout


class _Socket(socket.socket):
    """gunicorn keeps making its sockets blocking, which clears a timeout, so each read and write sets its own."""

    patience = HEAD_SECONDS

    def recv(self, *arguments: Any) -> bytes:
        with self._limited():
            return super().recv(*arguments)

    def sendall(self, data: Any, flags: int = 0) -> None:
        """The inherited one counts its timeout over all the data, which would drop a slow but steady reader."""
        left = memoryview(data).cast("B")
        with self._limited():
            while left:
                left = left[self.send(left[:_WRITE_BYTES], flags) :]

    def sendfile(self, *arguments: Any, **options: Any) -> int:
        with self._limited():
            return super().sendfile(*arguments, **options)

    @contextmanager
    def _limited(self) -> Iterator[None]:
        if self.gettimeout() is not None:  # gunicorn has set one
            yield
            return
        self.settimeout(self.patience)
        try:
            yield
        except TimeoutError as error:
            with suppress(OSError):  # or gunicorn's main thread would wait two seconds more for the client to hang up
                socket.socket.shutdown(self, socket.SHUT_RD)
            raise ConnectionResetError(errno.ECONNRESET, "the client fell silent") from error
        finally:
            self.settimeout(None)


class _TlsSocket(_Socket, ssl.SSLSocket):
    def do_handshake(self, block: bool = False) -> None:
        with self._limited():
            super().do_handshake(block)


class Worker(ThreadWorker):  # type: ignore[misc]
    def enqueue_req(self, connection: Any) -> None:
        if not isinstance(connection.sock, _Socket):
            connection.sock = _Socket(fileno=connection.sock.detach())
        connection.sock.patience = HEAD_SECONDS
        super().enqueue_req(connection)


def tls_context(_: Any, default: Callable[[], ssl.SSLContext]) -> ssl.SSLContext:
    context = default()
    context.sslsocket_class = _TlsSocket
    return context


def await_body(request: Any) -> None:
    request.unreader.sock.patience = BODY_SECONDS
