"""The site process's own socket, where its tasks send and receive, and the API asks things of it or of a peer."""

import asyncio
import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fedflow.federation import letters, streams
from fedflow.federation.letters import Letter
from fedflow.federation.mailboxes import Mailboxes
from fedflow.federation.questions import Questions
from fedflow.home import AttemptKey
from fedflow.spec import frames
from fedflow.spec.causes import TaskError
from fedflow.spec.errors import Forbidden, Unavailable
from fedflow.spec.health import Health


@dataclass(frozen=True)
class Caller:
    """An attempt that came in by the worker port."""

    key: AttemptKey
    is_live: Callable[[], bool]

    def objection(self, header: dict[str, Any]) -> TaskError | None:
        if not self.is_live():
            return TaskError("lost", "the site has given this attempt up")
        if header["op"] in ("send", "receive"):
            letter = letters.parse(header.get("letter"))
            member = letter.sender if header["op"] == "send" else letter.receiver
            if (letter.job_id, letter.component, member, letter.attempt) == self.key:
                return None
        return TaskError("refused", "an attempt may only send and receive its own messages")


class Counter:
    def __init__(
        self, mailboxes: Mailboxes, questions: Questions, wake: Callable[[], None], health: Callable[[], Health]
    ) -> None:
        self._mailboxes, self._questions, self._wake, self._health = mailboxes, questions, wake, health

    async def listen(self, path: Path) -> asyncio.Server:
        """Only the site's own user can reach the socket, which is all the authentication that it has."""
        path.parent.mkdir(mode=0o700, exist_ok=True)
        folder = path.parent.lstat()
        if folder.st_uid != os.getuid() or folder.st_mode & 0o077:
            raise Forbidden(f"{path.parent} must belong to this user, and be closed to others (mode 700).")
        path.unlink(missing_ok=True)
        return await asyncio.start_unix_server(self.serve, path, limit=streams.CHUNK, backlog=1024)

    async def serve(
        self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter, caller: Caller | None = None
    ) -> None:
        handed: Letter | None = None
        handing: asyncio.Task[None] | None = None
        try:
            while True:
                header, size = await streams.read_head(reader)
                if handed:  # another request shows that the task has read it
                    self._mailboxes.remove(handed)
                    handed = None
                if caller and (objection := caller.objection(header)):
                    writer.write(refusal(objection))
                    return
                if header["op"] == "send":
                    writer.write(await self._take(letters.parse(header.get("letter")), reader, size))
                elif header["op"] == "receive":
                    # In a task of its own, so that this loop still notices a receiver that dies while it waits.
                    handed = letters.parse(header.get("letter"))
                    handing = asyncio.create_task(self._hand(handed, writer))
                elif header["op"] == "health":
                    writer.write(frames.head({"op": "health", "health": self._health().model_dump(mode="json")}))
                elif header["op"] == "ask":
                    writer.write(await self._ask(header["party"], header["topic"], header["body"]))
                elif header["op"] == "wake":
                    self._wake()
                else:
                    raise frames.FrameError("unknown op")
        except (ConnectionError, asyncio.CancelledError):
            pass
        finally:
            if handing:
                handing.cancel()
            writer.close()

    async def _ask(self, party: int, topic: str, body: dict[str, Any]) -> bytes:
        try:
            if (link := self._health().links.get(party)) is None or not link.up:
                raise Unavailable(f"party {party} cannot be reached ({link.problem if link else 'it is not paired'})")
            return frames.head({"op": "answer", "body": await self._questions.ask(party, topic, body)})
        except Unavailable as error:
            return frames.head({"op": "answer", "problem": error.message})

    async def _take(self, letter: Letter, reader: asyncio.StreamReader, size: int) -> bytes:
        if objection := self._mailboxes.border.objection(letter, size, on_link=False):
            async for _ in streams.read_body(reader, size):  # the task reads no reply until it has written all
                pass
            return refusal(objection)
        draft = self._mailboxes.draft(letter, None)
        try:
            async for chunk in streams.read_body(reader, size):
                draft.write(chunk)
            self._mailboxes.post(letter, draft)
        except TaskError as error:
            return refusal(error)
        except BaseException:
            draft.discard()
            raise
        return frames.head({"op": "sent"})

    async def _hand(self, letter: Letter, writer: asyncio.StreamWriter) -> None:
        # The file is gone only if the attempt is over, and then its task is about to be stopped.
        with suppress(ConnectionError, FileNotFoundError):
            try:
                await self._mailboxes.arrival(letter)
            except TaskError as error:
                writer.write(refusal(error))
                return
            with open(self._mailboxes.path(letter), "rb", buffering=0) as file:  # noqa: PTH123
                size = os.fstat(file.fileno()).st_size
                writer.write(frames.head({"op": "letter"}, size) + file.read(min(size, streams.CHUNK)))
                for _ in range(streams.CHUNK, size, streams.CHUNK):
                    await writer.drain()
                    await asyncio.sleep(0)  # drain does not yield to a task that keeps up
                    writer.write(file.read(streams.CHUNK))


def refusal(error: TaskError) -> bytes:
    return frames.head({"op": "error", "code": error.code, "detail": error.detail})
