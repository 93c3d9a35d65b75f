"""Letters at rest. Each is a file until its next holder has it, so a killed server loses none.

The files are not synced: after a crash of the machine, the attempts that they belong to start again.
A repeat of a letter that was already read is stored again, never asked for, and swept with its attempt.
"""

# ruff: noqa: PTH110 - see Mailboxes.path

import asyncio
import itertools
import logging
import os
import re
import shutil
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey

from fedflow.federation import letters, seal
from fedflow.federation.border import Border
from fedflow.federation.drafts import Draft, delete
from fedflow.federation.letters import Letter, Route
from fedflow.spec.causes import TaskError

log = logging.getLogger(__name__)


class Mailboxes:
    """Used from the event loop's thread only."""

    def __init__(self, folder: Path, party: int | None, key: X25519PrivateKey | None, border: Border) -> None:
        self.key, self.border = key, border
        self.pinned_keys: dict[int, str] = {}
        self.forward: Callable[[int, Letter], None] = lambda party, letter: None
        self._folder, self._party = folder, party
        self._routes: dict[str, Route] = {}
        self._awaited: dict[Letter, asyncio.Future[None]] = {}
        self._drafts = itertools.count()
        folder.mkdir(mode=0o700, exist_ok=True)
        self._boxes = {box.name for box in folder.iterdir() if re.fullmatch(r"\d+\.[\w-]+\.\d+", box.name)}
        for partial in folder.glob("*/*.partial"):
            partial.unlink()

    def set_routes(self, routes: dict[str, Route]) -> None:
        """Take the scheduler's view, and drop the letters of attempts that are over."""
        self._routes = routes
        self.border.set_routes(routes)
        for box in list(self._boxes):
            job_id, component, attempt = box.split(".")
            if job_id not in routes or not routes[job_id].is_open(component, int(attempt)):
                with suppress(OSError):
                    for path in (self._folder / box).iterdir():
                        delete(str(path))
                shutil.rmtree(self._folder / box, ignore_errors=True)
                self._boxes.remove(box)

    def path(self, letter: Letter) -> str:
        """Text, because it is needed several times for each letter, and a Path is slow to make."""
        return f"{self._folder}/{letter.box}/{letter.file}"

    def draft(self, letter: Letter, carrier: int | None) -> Draft:
        """Start to store a letter from the peer `carrier`, or from one of this site's tasks."""
        route = self._routes.get(letter.job_id)
        if route is None or not route.is_open(letter.component, letter.attempt):
            return Draft(None, lambda: None)
        if not route.is_between_members(letter) or not self._may_hand_over(route, letter, carrier):
            log.warning("Dropped a message of job %s that party %s may not send", letter.job_id, carrier)
            return Draft(None, lambda: None)
        if (
            carrier is None
            and route.is_relayed(letter)
            and (os.path.exists(self.path(letter)) or self.border.has_left(letter))
        ):
            return Draft(None, lambda: None)
        self._boxes.add(letter.box)
        return Draft(f"{self._folder}/{letter.box}/{next(self._drafts)}.partial", lambda: self._seal(route, letter))

    def post(self, letter: Letter, draft: Draft) -> None:
        """Finish a draft, then wake its receiver or send it on. Raises TaskError, which a waiting receiver gets too."""
        try:
            stored = draft.finish(self.path(letter))
        except TaskError as error:
            if (waiter := self._awaited.get(letter)) and not waiter.done():
                waiter.set_exception(error)
            raise
        if stored and (party := self._next_hop(letter)) is not None:
            self.forward(party, letter)
        elif stored and (waiter := self._awaited.get(letter)) and not waiter.done():
            waiter.set_result(None)

    async def arrival(self, letter: Letter) -> None:
        if os.path.exists(self.path(letter)):
            return
        waiter = self._awaited[letter] = asyncio.get_running_loop().create_future()
        try:
            await waiter
        finally:
            if self._awaited.get(letter) is waiter:
                del self._awaited[letter]

    def remove(self, letter: Letter) -> None:
        delete(self.path(letter))

    def delivered(self, letter: Letter, party: int) -> None:
        if self._next_hop(letter) == party:
            self.remove(letter)

    def bound_for(self, party: int) -> Iterator[Letter]:
        """The letters that this peer has not acknowledged."""
        for box in list(self._boxes):
            names = [path.name for path in (self._folder / box).glob("*[0-9]")]
            stored = sorted((letters.from_path(box, name) for name in names), key=lambda letter: letter.sequence)
            yield from (letter for letter in stored if self._next_hop(letter) == party)

    def _may_hand_over(self, route: Route, letter: Letter, carrier: int | None) -> bool:
        if carrier is None:
            return self._party in (None, letter.sender.party)
        return any(hop == (carrier, self._party) for hop in itertools.pairwise(route.hops(letter)))

    def _next_hop(self, letter: Letter) -> int | None:
        route = self._routes.get(letter.job_id)
        if route is None or self._party is None:
            return None
        return dict(itertools.pairwise(route.hops(letter))).get(self._party)

    def _seal(self, route: Route, letter: Letter) -> seal.Sealer | seal.Opener | None:
        if self.key is None or self._party in (None, route.coordinator) or not route.is_relayed(letter):
            return None
        sending = letter.sender.party == self._party
        other = letter.receiver.party if sending else letter.sender.party
        secret = seal.agree(self.key, self.pinned_keys.get(other) or route.plan.seal_keys.get(other))
        return seal.Sealer(secret, letter) if sending else seal.Opener(secret, letter)
