"""One authenticated connection to a peer. Both ends use it alike, whichever of them dialled."""

import asyncio
import os
import time
from collections import deque
from collections.abc import Callable
from typing import Any

from pydantic import ValidationError

from fedflow.federation import letters, streams
from fedflow.federation.letters import Letter
from fedflow.federation.mailboxes import Draft, Mailboxes
from fedflow.spec import frames
from fedflow.spec.causes import TaskError
from fedflow.spec.frames import FrameError
from fedflow.spec.health import Load

PROTOCOL = 1
OLDEST_PROTOCOL = 1  # that this release still speaks
PING_SECONDS = 2.0
SILENCE_SECONDS = 10.0


async def greet(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    writer.write(frames.head({"op": "hello", "protocol": PROTOCOL, "oldest": OLDEST_PROTOCOL}))
    hello, size = await streams.read_head(reader)
    newest, oldest = hello.get("protocol"), hello.get("oldest")
    if hello["op"] != "hello" or size or not isinstance(newest, int) or not isinstance(oldest, int):
        raise FrameError("it does not speak fedflow's protocol")
    if newest < OLDEST_PROTOCOL or oldest > PROTOCOL:
        raise FrameError(f"it speaks protocol {newest} and this site {PROTOCOL}; upgrade the older one")


class Connection:
    def __init__(
        self,
        party: int,
        streams_: tuple[asyncio.StreamReader, asyncio.StreamWriter],
        mailboxes: Mailboxes,
        on_message: Callable[[int, dict[str, Any]], None],
    ) -> None:
        self.party = party
        self.latency_ms: float | None = None
        self.load: Load | None = None
        self._reader, self._writer = streams_
        self._mailboxes, self._on_message = mailboxes, on_message
        self._queue: deque[Letter] = deque()
        self._queued = asyncio.Event()
        self._incoming: tuple[Letter, Draft] | None = None
        self._heard = time.monotonic()
        self._pinged: deque[float] = deque()

    def send(self, header: dict[str, Any], body: bytes = b"") -> None:
        if not self._writer.is_closing():
            self._writer.write(frames.head(header, len(body)) + body)

    def carry(self, letter: Letter) -> None:
        self._queue.append(letter)
        self._queued.set()

    def close(self) -> None:
        self._writer.transport.abort()

    async def run(self) -> None:
        """Serve the connection until it breaks, and raise the OSError that says how."""
        duties = [asyncio.create_task(duty()) for duty in (self._listen, self._carry_letters, self._ping)]
        try:
            done, _ = await asyncio.wait(duties, return_when=asyncio.FIRST_COMPLETED)
            raise next(error for error in [duty.exception() for duty in done] if error)
        finally:
            for duty in duties:
                duty.cancel()
            if self._incoming:
                self._incoming[1].discard()
            self.close()

    async def _listen(self) -> None:
        while True:
            header, size = await streams.read_head(self._reader)
            self._heard = time.monotonic()
            if header["op"] == "letter":
                await self._take_part(header, size)
            elif size:
                raise FrameError("it sent a body where none belongs")
            else:
                self._handle(header)

    def _handle(self, header: dict[str, Any]) -> None:
        """Unknown ops are passed over, so that a newer release may add some."""
        match header["op"]:
            case "snapshot" | "report" | "ask" | "answer":
                self._on_message(self.party, header)
            case "got":
                self._mailboxes.delivered(letters.parse(header.get("letter")), self.party)
            case "again":
                letter = letters.parse(header.get("letter"))
                if letter in self._mailboxes.bound_for(self.party):
                    asyncio.get_running_loop().call_later(1.0, self.carry, letter)
            case "ping":
                self.send({"op": "pong"})
            case "pong" if self._pinged:
                self.latency_ms = (time.monotonic() - self._pinged.popleft()) * 1000
            case "load":
                try:
                    self.load = Load.model_validate(header)
                except ValidationError as error:
                    raise FrameError("it sent a malformed load") from error

    async def _take_part(self, header: dict[str, Any], size: int) -> None:
        if self._incoming is None:
            letter = letters.parse(header.get("letter"))
            self._incoming = letter, self._mailboxes.draft(letter, self.party)
        letter, draft = self._incoming
        async for chunk in streams.read_body(self._reader, size):
            self._heard = time.monotonic()
            draft.write(chunk)
        if not header.get("more"):
            self._incoming = None
            try:
                self._mailboxes.post(letter, draft)
            except TaskError:
                self.send({"op": "again", "letter": letter})
            else:
                self.send({"op": "got", "letter": letter})

    async def _carry_letters(self) -> None:
        """One letter at a time, in parts, so that snapshots and pings pass a large one."""
        while True:
            await self._queued.wait()
            self._queued.clear()
            while self._queue:
                letter = self._queue.popleft()
                try:
                    file = self._mailboxes.path(letter).open("rb")
                except FileNotFoundError:  # acknowledged already, or its attempt is over
                    continue
                with file:
                    size = os.fstat(file.fileno()).st_size
                    for start in range(0, max(size, 1), streams.CHUNK):
                        more = start + streams.CHUNK < size
                        self.send({"op": "letter", "letter": letter, "more": more}, file.read(streams.CHUNK))
                        await self._writer.drain()
                        if more:
                            await asyncio.sleep(0)

    async def _ping(self) -> None:
        while time.monotonic() - self._heard < SILENCE_SECONDS:
            self._pinged.append(time.monotonic())
            self.send({"op": "ping"})
            await asyncio.sleep(PING_SECONDS)
        raise TimeoutError
