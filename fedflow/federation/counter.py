"""The site process's own socket, where its tasks send and receive, and the API asks things of it or of a peer."""

import asyncio
import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from fedflow.federation import letters
from fedflow.federation.channel import CHUNK, Body, Channel, Header
from fedflow.federation.drafts import Contents, Draft
from fedflow.federation.letters import Letter
from fedflow.federation.mailboxes import Mailboxes
from fedflow.federation.questions import Questions
from fedflow.home import AttemptKey
from fedflow.spec import frames
from fedflow.spec.causes import TaskError
from fedflow.spec.errors import Forbidden, Unavailable
from fedflow.spec.health import Health

_SENT = frames.head({"op": "sent"})


@dataclass(frozen=True)
class Caller:
    """An attempt that came in by the worker port."""

    key: AttemptKey
    is_live: Callable[[], bool]

    def objection(self, header: Header) -> TaskError | None:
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
        self.mailboxes, self.questions, self.wake, self.health = mailboxes, questions, wake, health

    async def listen(self, path: Path) -> asyncio.Server:
        """Only the site's own user can reach the socket, which is all the authentication that it has."""
        path.parent.mkdir(mode=0o700, exist_ok=True)
        folder = path.parent.lstat()
        if folder.st_uid != os.getuid() or folder.st_mode & 0o077:
            raise Forbidden(f"{path.parent} must belong to this user, and be closed to others (mode 700).")
        path.unlink(missing_ok=True)
        return await asyncio.get_running_loop().create_unix_server(partial(Channel, self.serve), path, backlog=1024)

    async def serve(self, channel: Channel, caller: Caller | None = None) -> None:
        visit = _Visit(self, channel, caller)
        try:
            await channel.serve(visit.handle)
        except TaskError as error:
            channel.write(refusal(error))
        except (ConnectionError, asyncio.CancelledError):
            pass
        finally:
            visit.end()
            channel.transport.close()


class _Visit:
    """One connection's requests. Each is answered before the next is made."""

    def __init__(self, counter: Counter, channel: Channel, caller: Caller | None) -> None:
        self._counter, self._mailboxes, self._channel, self._caller = counter, counter.mailboxes, channel, caller
        self._asked: Letter | None = None
        self._draft = Draft()
        self._answering: asyncio.Task[None] | None = None

    def handle(self, header: Header, size: int) -> Body | None:
        if self._asked:  # another request shows that the task has read it
            self._mailboxes.remove(self._asked)
            self._asked = None
        if self._caller and (objection := self._caller.objection(header)):
            raise objection
        match header["op"]:
            case "send":
                return self._take(letters.parse(header.get("letter")), size)
            case "receive":
                self._asked = letters.parse(header.get("letter"))
                self._mailboxes.expect(self._asked, self._hand)
            case "health":
                health = self._counter.health().model_dump(mode="json")
                self._channel.write(frames.head({"op": "health", "health": health}))
            case "ask":
                self._answering = asyncio.create_task(self._ask(header["party"], header["topic"], header["body"]))
            case "wake":
                self._counter.wake()
            case _:
                raise frames.FrameError("unknown op")
        return None

    def end(self) -> None:
        self._draft.discard()
        if self._asked:
            self._mailboxes.forget(self._asked, self._hand)
        if self._answering:
            self._answering.cancel()

    async def _ask(self, party: int, topic: str, body: dict[str, Any]) -> None:
        try:
            if (link := self._counter.health().links.get(party)) is None or not link.up:
                raise Unavailable(f"party {party} cannot be reached ({link.problem if link else 'it is not paired'})")
            answer = {"op": "answer", "body": await self._counter.questions.ask(party, topic, body)}
        except Unavailable as error:
            answer = {"op": "answer", "problem": error.message}
        self._channel.write(frames.head(answer))

    def _take(self, letter: Letter, size: int) -> Body:
        if objection := self._mailboxes.border.objection(letter, size, on_link=False):
            # The task reads no reply until it has written all.
            return Body(Draft().write, partial(self._channel.write, refusal(objection)))
        self._draft = self._mailboxes.draft(letter, None)
        return Body(self._draft.write, partial(self._post, letter))

    def _post(self, letter: Letter) -> None:
        try:
            self._mailboxes.post(letter, self._draft)
        except TaskError as error:
            self._channel.write(refusal(error))
        else:
            self._channel.write(_SENT)

    def _hand(self, letter: Letter, contents: Contents | TaskError) -> None:
        if isinstance(contents, TaskError):
            self._channel.write(refusal(contents))
        elif contents.body is not None:
            self._channel.write(frames.head({"op": "letter"}, contents.size) + contents.body)
        elif self._caller is None:  # a task on this machine reads the file itself
            self._channel.write(frames.head({"op": "file", "path": self._mailboxes.path(letter)}))
        else:
            self._answering = asyncio.create_task(self._stream(letter))

    async def _stream(self, letter: Letter) -> None:
        # The file is gone only if the attempt is over, and then its task is about to be stopped.
        with suppress(FileNotFoundError), Path(self._mailboxes.path(letter)).open("rb", buffering=0) as file:
            self._channel.write(frames.head({"op": "letter"}, os.fstat(file.fileno()).st_size))
            while chunk := file.read(CHUNK):
                self._channel.write(chunk)
                await asyncio.sleep(0)
                await self._channel.has_room.wait()


def refusal(error: TaskError) -> bytes:
    return frames.head({"op": "error", "code": error.code, "detail": error.detail})
