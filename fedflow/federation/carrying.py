"""Letters over one connection, in parts, so that a large one holds up nothing else.

Each letter takes the lane for its size. A lane carries one letter at a time, and the lanes take turns, part by part.
"""

# ruff: noqa: PTH123 - see Mailboxes.path

import asyncio
import os
from bisect import bisect_left
from collections.abc import Coroutine
from functools import partial
from typing import IO, Protocol

from fedflow.federation import letters
from fedflow.federation.channel import CHUNK, Body, Header
from fedflow.federation.digests import Digest
from fedflow.federation.drafts import Contents, Draft
from fedflow.federation.letters import Letter
from fedflow.federation.mailboxes import Mailboxes
from fedflow.spec.causes import TaskError
from fedflow.spec.frames import FrameError

_RETRY_SECONDS = 1.0
_LANE_LIMITS = (CHUNK, 4 * 2**20, 64 * 2**20)  # a last lane takes the rest
_LANES = len(_LANE_LIMITS) + 1


class Link(Protocol):
    party: int
    has_room: asyncio.Event

    def send(self, header: Header, body: bytes = b"") -> None: ...

    def send_soon(self, header: Header) -> None: ...


class Outgoing:
    def __init__(self, link: Link, mailboxes: Mailboxes) -> None:
        self._link, self._mailboxes, self._border = link, mailboxes, mailboxes.border
        self._lanes = [asyncio.Queue[tuple[Letter, str | None]]() for _ in range(_LANES)]

    def add(self, letter: Letter, contents: Contents | None = None) -> None:
        if (contents := contents or self._mailboxes.stored(letter)) is None:
            return  # acknowledged already, or its attempt is over
        size, digest, body = contents
        lane = self._lanes[bisect_left(_LANE_LIMITS, size)]
        if body is None or digest is None or not lane.empty() or not self._link.has_room.is_set():
            lane.put_nowait((letter, digest))  # it waits on disk, not in memory
        elif self._may_leave(letter, size, digest):
            self._link.send({"op": "letter", "letter": letter, "more": False, "size": size}, body)

    def add_later(self, letter: Letter) -> None:
        asyncio.get_running_loop().call_later(_RETRY_SECONDS, self.add, letter)

    def duties(self) -> list[Coroutine[None, None, None]]:
        return [self._serve(lane) for lane in self._lanes]

    async def _serve(self, lane: asyncio.Queue[tuple[Letter, str | None]]) -> None:
        while True:
            letter, digest = await lane.get()
            try:
                file = open(self._mailboxes.path(letter), "rb", buffering=0)  # noqa: SIM115
            except FileNotFoundError:
                continue
            with file:
                await self._carry(letter, digest, file)

    async def _carry(self, letter: Letter, digest: str | None, file: IO[bytes]) -> None:
        size = os.fstat(file.fileno()).st_size
        # It was checked as it was stored, but perhaps under the settings of an earlier server.
        if objection := self._border.objection(letter, size, on_link=True):
            self._border.refuse(letter, objection)
        elif self._may_leave(letter, size, digest or await _hash(file)):
            for start in range(0, max(size, 1), CHUNK):
                header = {"op": "letter", "letter": letter, "more": start + CHUNK < size, "size": size}
                self._link.send(header, file.read(CHUNK))
                await asyncio.sleep(0)
                await self._link.has_room.wait()

    def _may_leave(self, letter: Letter, size: int, digest: str) -> bool:
        if not (noted := self._border.note_letter("out", self._link.party, letter, size, digest)):
            self.add_later(letter)
        return noted


async def _hash(file: IO[bytes]) -> str:
    digest = Digest()
    while chunk := file.read(CHUNK):
        digest.update(chunk)
        await asyncio.sleep(0)
    file.seek(0)
    return digest.finish()


class _Arriving:
    def __init__(self, draft: Draft) -> None:
        self.draft, self.digest, self.refused = draft, Digest(), False

    def write(self, chunk: memoryview) -> None:
        self.digest.update(chunk)
        self.draft.write(chunk)


class Incoming:
    def __init__(self, link: Link, mailboxes: Mailboxes) -> None:
        self._link, self._mailboxes, self._border = link, mailboxes, mailboxes.border
        self._arriving: dict[Letter, _Arriving] = {}

    def take_part(self, header: Header, size: int) -> Body:
        letter = letters.parse(header.get("letter"))
        if (arriving := self._arriving.get(letter)) is None:
            if len(self._arriving) == _LANES:
                raise FrameError(f"it sent over {_LANES} messages at once")
            arriving = self._arriving[letter] = _Arriving(self._mailboxes.draft(letter, self._link.party))
        announced = header.get("size")
        least = max(arriving.digest.size + size, announced if isinstance(announced, int) else 0)
        if arriving.draft.is_open and (objection := self._border.objection(letter, least, on_link=True)):
            arriving.draft.discard()
            arriving.refused = True
            self._border.refuse(letter, objection)
        return Body(arriving.write, (lambda: None) if header.get("more") else partial(self._finish, letter))

    def discard(self) -> None:
        for arriving in self._arriving.values():
            arriving.draft.discard()

    def _finish(self, letter: Letter) -> None:
        arrived = self._arriving.pop(letter)
        noted = self._border.note_letter("in", self._link.party, letter, arrived.digest.size, arrived.digest.finish())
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
