"""Talk to the site process from another process on its machine, over its socket."""

import socket
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from fedflow.spec import frames

_SMALL = 65_536


def connect(path: Path, timeout: float | None = None) -> socket.socket:
    connection = socket.socket(socket.AF_UNIX)
    try:
        connection.settimeout(timeout)
        connection.connect(str(path))
    except OSError:
        connection.close()
        raise
    return connection


def call(
    connection: socket.socket, header: dict[str, Any], body: Sequence[bytes | bytearray | memoryview] = ()
) -> tuple[dict[str, Any], bytearray]:
    """Send one frame and wait for the one that answers it."""
    send(connection, header, body)
    return receive(connection)


def send(connection: socket.socket, header: dict[str, Any], body: Sequence[bytes | bytearray | memoryview]) -> None:
    size = sum(map(len, body))
    pieces = [frames.head(header, size), *body]
    for piece in [b"".join(pieces)] if size < _SMALL else pieces:
        connection.sendall(piece)


def receive(connection: socket.socket) -> tuple[dict[str, Any], bytearray]:
    header_size, body_size = frames.sizes(_read(connection, frames.PREFIX.size))
    return frames.parse(_read(connection, header_size)), _read(connection, body_size)


def ring(path: Path) -> None:
    """Ask for a tick now. If nobody hears it, the next poll does the same work."""
    with suppress(OSError), connect(path, timeout=0.2) as connection:
        connection.sendall(frames.head({"op": "wake"}))


def _read(connection: socket.socket, size: int) -> bytearray:
    data = bytearray(size)
    rest = memoryview(data)
    while rest:
        count = connection.recv_into(rest)
        if not count:
            raise ConnectionResetError("the site process closed the connection")
        rest = rest[count:]
    return data
