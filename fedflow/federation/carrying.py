"""Letters over one connection, in parts, so that a large one holds up nothing else.

Each letter takes the lane for its size. A lane carries one letter at a time, and the lanes take turns, part by part.
"""

# ruff: noqa: PTH116, PTH123 - see Mailboxes.path

import asyncio
import hashlib
import os
from bisect import bisect_left
from collections.abc import Callable, Coroutine
from typing import IO, Any, Protocol

from fedflow.federation import letters, streams
from fedflow.federation.drafts import Draft
from fedflow.federation.letters import Letter
from fedflow.federation.mailboxes import Mailboxes
from fedflow.spec.causes import TaskError
from fedflow.spec.frames import FrameError

_RETRY_SECONDS = 1.0
_LANE_LIMITS = (streams.CHUNK, 4 * 2**20, 64 * 2**20)  # a last lane takes the rest
_LANES = len(_LANE_LIMITS) + 1


class Link(Protocol):
    party: int

    def send(self, header: dict[str, Any], body: bytes = b"") -> None: ...

    def send_soon(self, header: dict[str, Any]) -> None: ...

    async def drain(self) -> None: ...


class Outgoing:
    def __init__(self, link: Link, mailboxes: Mailboxes) -> None:
        self._link, self._mailboxes, self._border = link, mailboxes, mailboxes.border
        self._lanes = [asyncio.Queue[Letter]() for _ in range(_LANES)]

    def add(self, letter: Letter) -> None:
        try:
            size = os.stat(self._mailboxes.path(letter)).st_size
        except FileNotFoundError:  # acknowledged already, or its attempt is over
            return
        self._lanes[bisect_left(_LANE_LIMITS, size)].put_nowait(letter)

    def add_later(self, letter: Letter) -> None:
        asyncio.get_running_loop().call_later(_RETRY_SECONDS, self.add, letter)

    def duties(self) -> list[Coroutine[None, None, None]]:
        return [self._serve(lane) for lane in self._lanes]

    async def _serve(self, lane: asyncio.Queue[Letter]) -> None:
        while True:
            letter = await lane.get()
            try:
                file = open(self._mailboxes.path(letter), "rb", buffering=0)  # noqa: SIM115
            except FileNotFoundError:
                continue
            with file:
                await self._carry(letter, file)
            if not lane.empty():
                await asyncio.sleep(0)

    async def _carry(self, letter: Letter, file: IO[bytes]) -> None:
        size = os.fstat(file.fileno()).st_size
        # It was checked as it was stored, but perhaps under the settings of an earlier server.
        if objection := self._border.objection(letter, size, on_link=True):
            self._border.refuse(letter, objection)
            return
        first = file.read(min(size, streams.CHUNK))
        digest = hashlib.sha256(first)
        if size > streams.CHUNK:
            while chunk := file.read(streams.CHUNK):
                digest.update(chunk)
                await asyncio.sleep(0)
            file.seek(streams.CHUNK)
        if not self._border.note_letter("out", self._link.party, letter, size, digest.hexdigest()):
            self.add_later(letter)
            return
        for start in range(0, max(size, 1), streams.CHUNK):
            more = start + streams.CHUNK < size
            header = {"op": "letter", "letter": letter, "more": more, "size": size}
            self._link.send(header, file.read(streams.CHUNK) if start else first)
            await self._link.drain()
            if more:
                await asyncio.sleep(0)


class _Arriving:
    def __init__(self, draft: Draft) -> None:
        self.draft = draft
        self.size, self.digest, self.refused = 0, hashlib.sha256(), False


class Incoming:
    """`heard` is called with every chunk, because one part can take long on a slow link."""

    def __init__(self, link: Link, mailboxes: Mailboxes, heard: Callable[[], None]) -> None:
        self._link, self._mailboxes, self._border, self._heard = link, mailboxes, mailboxes.border, heard
        self._arriving: dict[Letter, _Arriving] = {}

    async def take_part(self, header: dict[str, Any], size: int, reader: asyncio.StreamReader) -> None:
        letter = letters.parse(header.get("letter"))
        if letter not in self._arriving:
            if len(self._arriving) == _LANES:
                raise FrameError(f"it sent over {_LANES} messages at once")
            self._arriving[letter] = _Arriving(self._mailboxes.draft(letter, self._link.party))
        arriving, announced = self._arriving[letter], header.get("size")
        arriving.size += size
        least = max(arriving.size, announced if isinstance(announced, int) else 0)
        if arriving.draft.is_open and (objection := self._border.objection(letter, least, on_link=True)):
            arriving.draft.discard()
            arriving.refused = True
            self._border.refuse(letter, objection)
        async for chunk in streams.read_body(reader, size):
            self._heard()
            arriving.digest.update(chunk)
            arriving.draft.write(chunk)
        if not header.get("more"):
            self._finish(letter, self._arriving.pop(letter))

    def discard(self) -> None:
        for arriving in self._arriving.values():
            arriving.draft.discard()

    def _finish(self, letter: Letter, arrived: _Arriving) -> None:
        noted = self._border.note_letter("in", self._link.party, letter, arrived.size, arrived.digest.hexdigest())
        if arrived.refused:
            return  # unanswered, it comes again only on a new link: as it must, if this server dies before the job ends
        if not noted:
            arrived.draft.discard()
            self._link.send({"op": "again", "letter": letter})
            return
        try:
            self._mailboxes.post(letter, arrived.draft)
        except TaskError:
            self._link.send({"op": "again", "letter": letter})
        else:
            self._link.send_soon({"op": "got", "letter": letter})
