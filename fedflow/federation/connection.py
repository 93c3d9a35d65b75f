"""One authenticated connection to a peer. Both ends use it alike, whichever of them dialled."""

import asyncio
import time
from collections import deque
from collections.abc import Callable

from pydantic import ValidationError

from fedflow.federation import letters
from fedflow.federation.carrying import Incoming, Outgoing
from fedflow.federation.channel import Body, Channel, Header
from fedflow.federation.drafts import Contents
from fedflow.federation.letters import Letter
from fedflow.federation.mailboxes import Mailboxes
from fedflow.spec import frames
from fedflow.spec.frames import FrameError
from fedflow.spec.health import Load, Versions

PING_SECONDS = 2.0
SILENCE_SECONDS = 10.0
_HOLD_SECONDS = 0.02


class Connection:
    def __init__(
        self, party: int, channel: Channel, mailboxes: Mailboxes, on_message: Callable[[int, Header], None]
    ) -> None:
        self.party, self.has_room = party, channel.has_room
        self.latency_ms: float | None = None
        self.load: Load | None = None
        self.modules: dict[str, int] | None = None
        self._channel = channel
        self._mailboxes, self._border, self._on_message = mailboxes, mailboxes.border, on_message
        self._outgoing, self._incoming = Outgoing(self, mailboxes), Incoming(self, mailboxes)
        self._held: list[bytes] = []
        self._releasing = False
        self._pinged: deque[float] = deque()

    def send(self, header: Header, body: bytes = b"") -> None:
        if not self._channel.transport.is_closing():
            if header["op"] in ("snapshot", "report"):
                self._border.note_control("out", self.party, header)
            self._write(frames.head(header, len(body)), body)

    def send_soon(self, header: Header) -> None:
        """With the next frame, if one goes soon: a write of its own would wake the peer for nothing urgent."""
        self._held.append(frames.head(header))
        if not self._releasing:
            self._releasing = True
            asyncio.get_running_loop().call_later(_HOLD_SECONDS, self._release)

    def carry(self, letter: Letter, contents: Contents | None = None) -> None:
        self._outgoing.add(letter, contents)

    def close(self) -> None:
        self._channel.transport.abort()

    async def run(self) -> None:
        """Serve the connection until it breaks, and raise the OSError that says how."""
        listening = self._channel.serve(self._handle)
        duties = [asyncio.create_task(duty) for duty in (listening, *self._outgoing.duties(), self._ping())]
        try:
            done, _ = await asyncio.wait(duties, return_when=asyncio.FIRST_COMPLETED)
            raise next(error for error in [duty.exception() for duty in done] if error)
        finally:
            for duty in duties:
                duty.cancel()
            self._incoming.discard()
            self.close()

    def _write(self, head: bytes = b"", body: bytes = b"") -> None:
        self._channel.write(b"".join([head, body, *self._held]))
        self._held.clear()

    def _release(self) -> None:
        self._releasing = False
        if self._held:
            self._write()

    def _handle(self, header: Header, size: int) -> Body | None:
        """Unknown ops are passed over, so that a newer release may add some."""
        match header["op"]:
            case "letter":
                return self._incoming.take_part(header, size)
            case _ if size:
                pass  # the channel refuses it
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
                    self._outgoing.add_later(letter)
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
        return None

    async def _ping(self) -> None:
        while time.monotonic() - self._channel.heard < SILENCE_SECONDS:
            self._pinged.append(time.monotonic())
            self.send({"op": "ping"})
            await asyncio.sleep(PING_SECONDS)
        raise TimeoutError
