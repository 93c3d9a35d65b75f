"""Talk to the site process from another process on its machine, over its socket."""

import socket
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from fedflow.spec import frames

_SMALL = 65_536
_AHEAD = 2**20  # bytes of a large body that may wait for the site, so that it never waits for them


def connect(path: Path, timeout: float | None = None) -> socket.socket:
    connection = socket.socket(socket.AF_UNIX)
    try:
        connection.settimeout(timeout)
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, _AHEAD)
        connection.connect(str(path))
    except OSError:
        connection.close()
        raise
    return connection


def call(
    connection: socket.socket,
    header: dict[str, Any],
    body: Sequence[bytes | bytearray | memoryview] = (),
    meanwhile: Callable[[], None] | None = None,
) -> tuple[dict[str, Any], bytearray]:
    """Send one frame and wait for the one that answers it.

    With `meanwhile`, the connection's timeout is no error: each time that it passes, that function is called.
    """
    size = sum(map(len, body))
    pieces = [frames.head(header, size), *body]
    for piece in [b"".join(pieces)] if size < _SMALL else pieces:
        _move(connection.send, memoryview(piece), meanwhile)

    def read(size: int) -> bytearray:
        data = bytearray(size)
        _move(connection.recv_into, memoryview(data), meanwhile)
        return data

    header_size, body_size = frames.sizes(read(frames.PREFIX.size))
    return frames.parse(read(header_size)), read(body_size)


def ring(path: Path) -> None:
    """Ask for a tick now. If nobody hears it, the next poll does the same work."""
    with suppress(OSError), connect(path, timeout=0.2) as connection:
        connection.sendall(frames.head({"op": "wake"}))


def _move(transfer: Callable[[memoryview], int], rest: memoryview, meanwhile: Callable[[], None] | None) -> None:
    while rest:
        try:
            count = transfer(rest)
        except TimeoutError as error:
            if meanwhile is None or error.errno:  # with a number, the network has given the connection up
                raise
            meanwhile()
            continue
        if not count:
            raise ConnectionResetError("the site process closed the connection")
        rest = rest[count:]
