"""One authenticated connection to a peer. Both ends use it alike, whichever of them dialled."""

import asyncio
import hashlib
import os
import time
from collections import deque
from collections.abc import Callable
from typing import IO, Any

from pydantic import ValidationError

from fedflow.federation import letters, streams
from fedflow.federation.letters import Letter
from fedflow.federation.mailboxes import Draft, Mailboxes
from fedflow.spec import frames
from fedflow.spec.causes import TaskError
from fedflow.spec.frames import FrameError
from fedflow.spec.health import Load, Versions

PING_SECONDS = 2.0
SILENCE_SECONDS = 10.0
_RETRY_SECONDS = 1.0


class _Incoming:
    def __init__(self, letter: Letter, draft: Draft) -> None:
        self.letter, self.draft = letter, draft
        self.size, self.digest, self.refused = 0, hashlib.sha256(), False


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
        self.modules: dict[str, int] | None = None
        self._reader, self._writer = streams_
        self._mailboxes, self._border, self._on_message = mailboxes, mailboxes.border, on_message
        self._queue: deque[Letter] = deque()
        self._queued = asyncio.Event()
        self._incoming: _Incoming | None = None
        self._heard = time.monotonic()
        self._pinged: deque[float] = deque()

    def send(self, header: dict[str, Any], body: bytes = b"") -> None:
        if not self._writer.is_closing():
            if header["op"] in ("snapshot", "report"):
                self._border.note_control("out", self.party, header)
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
                self._incoming.draft.discard()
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
            case "snapshot" | "report":
                self._border.note_control("in", self.party, header)
                self._on_message(self.party, header)
            case "ask" | "answer":
                self._on_message(self.party, header)
            case "got":
                self._mailboxes.delivered(letters.parse(header.get("letter")), self.party)
            case "again":
                letter = letters.parse(header.get("letter"))
                if letter in self._mailboxes.bound_for(self.party):
                    asyncio.get_running_loop().call_later(_RETRY_SECONDS, self.carry, letter)
            case "ping":
                self.send({"op": "pong"})
            case "pong" if self._pinged:
                self.latency_ms = (time.monotonic() - self._pinged.popleft()) * 1000
            case "load":
                try:
                    self.load = Load.model_validate(header)
                except ValidationError as error:
                    raise FrameError("it sent a malformed load") from error
            case "modules":
                try:
                    self.modules = Versions.model_validate({"modules": header.get("modules")}).modules
                except ValidationError as error:
                    raise FrameError("it sent a malformed list of modules") from error

    async def _take_part(self, header: dict[str, Any], size: int) -> None:
        if self._incoming is None:
            letter = letters.parse(header.get("letter"))
            self._incoming = _Incoming(letter, self._mailboxes.draft(letter, self.party))
        incoming, announced = self._incoming, header.get("size")
        incoming.size += size
        least = max(incoming.size, announced if isinstance(announced, int) else 0)
        if incoming.draft.is_open and (objection := self._border.objection(incoming.letter, least, on_link=True)):
            incoming.draft.discard()
            incoming.refused = True
            self._border.refuse(incoming.letter, objection)
        async for chunk in streams.read_body(self._reader, size):
            self._heard = time.monotonic()
            incoming.digest.update(chunk)
            incoming.draft.write(chunk)
        if not header.get("more"):
            self._incoming = None
            self._finish(incoming)

    def _finish(self, incoming: _Incoming) -> None:
        letter = incoming.letter
        noted = self._border.note_letter("in", self.party, letter, incoming.size, incoming.digest.hexdigest())
        if incoming.refused:
            return  # unanswered, it comes again only on a new link: as it must, if this server dies before the job ends
        if not noted:
            incoming.draft.discard()
            self.send({"op": "again", "letter": letter})
            return
        try:
            self._mailboxes.post(letter, incoming.draft)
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
                    await self._carry_letter(letter, file)

    async def _carry_letter(self, letter: Letter, file: IO[bytes]) -> None:
        size = os.fstat(file.fileno()).st_size
        # It was checked as it was stored, but perhaps under the settings of an earlier server.
        if objection := self._border.objection(letter, size, on_link=True):
            self._border.refuse(letter, objection)
            return
        first = file.read(streams.CHUNK)
        digest = hashlib.sha256(first)
        if size > streams.CHUNK:
            while chunk := file.read(streams.CHUNK):
                digest.update(chunk)
                await asyncio.sleep(0)
            file.seek(streams.CHUNK)
        if not self._border.note_letter("out", self.party, letter, size, digest.hexdigest()):
            asyncio.get_running_loop().call_later(_RETRY_SECONDS, self.carry, letter)
            return
        for start in range(0, max(size, 1), streams.CHUNK):
            more = start + streams.CHUNK < size
            header = {"op": "letter", "letter": letter, "more": more, "size": size}
            self.send(header, file.read(streams.CHUNK) if start else first)
            await self._writer.drain()
            if more:
                await asyncio.sleep(0)

    async def _ping(self) -> None:
        while time.monotonic() - self._heard < SILENCE_SECONDS:
            self._pinged.append(time.monotonic())
            self.send({"op": "ping"})
            await asyncio.sleep(PING_SECONDS)
        raise TimeoutError
