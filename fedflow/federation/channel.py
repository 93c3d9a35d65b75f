"""Frames on one of the site process's sockets.

Each is handled as its bytes come in, with no task to wake. A body passes in chunks, so it never sits whole in memory.
"""

import asyncio
import time
from collections.abc import Callable, Coroutine
from typing import Any, NamedTuple, cast

from fedflow.spec import frames
from fedflow.spec.frames import FrameError

CHUNK = 256 * 1024
_LONGEST_GREETING = 2048
Header = dict[str, Any]


class Body(NamedTuple):
    """Where a frame's body goes."""

    write: Callable[[memoryview], None]
    finish: Callable[[], None]


class Channel(asyncio.Protocol):
    """A listener gives `on_open`, which runs for the connection that it has accepted."""

    def __init__(self, on_open: Callable[["Channel"], Coroutine[None, None, None]] | None = None) -> None:
        self.heard = time.monotonic()
        self.has_room = asyncio.Event()  # clear while the other end is behind with what was written
        self.has_room.set()
        self._on_open = on_open
        self._on_frame: Callable[[Header, int], Body | None] | None = None
        self._unread, self._wanted = bytearray(), 0  # the start of a frame, and how much of it can be parsed
        self._body: Body | None = None
        self._left = 0  # of that body
        self._longest: int | None = None
        self._error: Exception | None = None
        self._resting = asyncio.Event()  # set when frames are no longer handled

    async def greeting(self) -> Header:
        """The next frame, which is short and has no body. What follows it waits for `serve`."""
        heard = []

        def take(header: Header, size: int) -> None:
            heard.append(header)
            self._rest()

        self._longest = _LONGEST_GREETING
        await self._handle(take)
        self._longest = None
        if not heard or isinstance(self._error, FrameError):
            raise cast(Exception, self._error)
        return heard[0]

    async def serve(self, on_frame: Callable[[Header, int], Body | None]) -> None:
        """Give it each header and the size of its body, until it raises an error or the connection does."""
        await self._handle(on_frame)
        raise cast(Exception, self._error)

    def write(self, data: bytes) -> None:
        if not self.transport.is_closing():
            self.transport.write(data)

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast(asyncio.Transport, transport)
        if self._on_open:
            self._task = asyncio.create_task(self._on_open(self))

    def connection_lost(self, error: Exception | None) -> None:
        self._rest(error or ConnectionResetError("the connection was closed"))

    def pause_writing(self) -> None:
        self.has_room.clear()

    def resume_writing(self) -> None:
        self.has_room.set()

    def data_received(self, data: bytes) -> None:
        self.heard = time.monotonic()
        if self._unread or self._on_frame is None:
            self._unread += data
            if len(self._unread) < self._wanted or self._on_frame is None:
                return
            data, self._unread = bytes(self._unread), bytearray()
        try:
            self._unread += data[self._split(data) :]
        except Exception as error:  # noqa: BLE001 - `serve` raises it
            self._rest(error)

    async def _handle(self, on_frame: Callable[[Header, int], Body | None]) -> None:
        self._on_frame = on_frame
        self._resting.clear()
        try:
            self.data_received(b"")
            if self._error is None:
                await self._resting.wait()
        finally:
            self._on_frame = None

    def _rest(self, error: Exception | None = None) -> None:
        self._on_frame, self._error = None, self._error or error
        self._resting.set()

    def _split(self, data: bytes) -> int:
        """Handle as much as can be, and say how much that was."""
        at, self._wanted = 0, 0
        while self._on_frame and at < len(data):
            if self._body:
                chunk = memoryview(data)[at : at + self._left]
                at, self._left = at + len(chunk), self._left - len(chunk)
                # A view keeps all of the data in memory for as long as it is held.
                self._body.write(chunk if 8 * len(chunk) > len(data) else memoryview(bytes(chunk)))
            else:
                if (start := at + frames.PREFIX.size) > len(data):
                    break
                header_size, self._left = frames.sizes(data[at:start])
                if self._longest and header_size > self._longest:
                    raise FrameError("it does not speak fedflow's protocol")
                if start + header_size > len(data):
                    self._wanted = frames.PREFIX.size + header_size
                    break
                at = start + header_size
                self._body = self._on_frame(frames.parse(data[start:at]), self._left)
                if self._left and not self._body:
                    raise FrameError("it sent a body where none belongs")
            if self._body and not self._left:
                body, self._body = self._body, None
                body.finish()
        return at
