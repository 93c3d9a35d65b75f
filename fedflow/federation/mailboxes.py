"""Letters at rest. Each is a file until its next holder has it, so a killed server loses none.

The files are not synced: after a crash of the machine, the attempts that they belong to start again.
A repeat of a letter that was already read is stored again, never asked for, and swept with its attempt.
"""

# ruff: noqa: PTH116 - see Mailboxes.path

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
from fedflow.federation.drafts import Contents, Draft, Transform, delete
from fedflow.federation.letters import Course, Letter, Route
from fedflow.spec.causes import TaskError

log = logging.getLogger(__name__)
Receiver = Callable[[Letter, Contents | TaskError], None]


class Mailboxes:
    """Used from the event loop's thread only."""

    def __init__(self, folder: Path, party: int | None, key: X25519PrivateKey | None, border: Border) -> None:
        self.key, self.border = key, border
        self.pinned_keys: dict[int, str] = {}
        self.forward: Callable[[int, Letter, Contents], None] = lambda party, letter, contents: None
        self._folder, self._party = str(folder), party
        self._routes: dict[str, Route] = {}
        self._awaited: dict[Letter, Receiver] = {}
        self._drafts = itertools.count()
        folder.mkdir(mode=0o700, exist_ok=True)
        self._boxes = {box.name for box in folder.iterdir() if re.fullmatch(r"\d+\.[\w-]+\.\d+", box.name)}
        for unfinished in folder.glob("*/*.partial"):
            unfinished.unlink()

    def set_routes(self, routes: dict[str, Route]) -> None:
        """Take the scheduler's view, and drop the letters of attempts that are over."""
        self._routes = routes
        self.border.set_routes(routes)
        for box in list(self._boxes):
            job_id, component, attempt = box.split(".")
            if job_id not in routes or not routes[job_id].is_open(component, int(attempt)):
                with suppress(OSError):
                    for path in Path(self._folder, box).iterdir():
                        delete(str(path))
                shutil.rmtree(Path(self._folder, box), ignore_errors=True)
                self._boxes.remove(box)

    def path(self, letter: Letter) -> str:
        """Text, because it is needed several times for each letter, and a Path is slow to make."""
        return f"{self._folder}/{letter.box}/{letter.file}"

    def draft(self, letter: Letter, carrier: int | None) -> Draft:
        """Start to store a letter from the peer `carrier`, or from one of this site's tasks."""
        route = self._open_route(letter)
        if route is None:
            return Draft()
        course = route.course(letter)
        is_due = self._party in (None, letter.sender.party) if carrier is None else self._follows(course, carrier)
        if not course.is_between_members or not is_due:
            log.warning("Dropped a message of job %s that party %s may not send", letter.job_id, carrier)
            return Draft()
        sealed = course.is_relayed and self._party not in (None, route.coordinator)
        leaves = carrier is None and self._party in course.onward
        if leaves and (self.stored(letter) or (sealed and self.border.has_left(letter))):
            return Draft()  # a repeat must not take the place of bytes whose digest is on its way to the ledger

        def prepare() -> Transform:
            if box not in self._boxes:
                Path(self._folder, box).mkdir(mode=0o700, exist_ok=True)
                self._boxes.add(box)
            return self._seal(self.key, route, letter) if sealed and self.key else None

        # A peer could replace a letter with other bytes while it waits to go on, so that one is hashed as it leaves.
        box = letter.box
        return Draft(f"{self._folder}/{box}/{next(self._drafts)}.partial", prepare, hashed=leaves)

    def post(self, letter: Letter, draft: Draft) -> None:
        """Finish a draft, and give it to its receiver or send it on. Raises TaskError, which the receiver gets too."""
        try:
            if (route := self._open_route(letter)) is None or (contents := draft.finish()) is None:
                draft.discard()
                return
            course = route.course(letter)
            # A small letter goes on first: its last holder keeps it until this returns, and would give a restarted
            # server the same bytes. A relayed one would be sealed anew, so it is stored first.
            if goes_first := contents.body is not None and not course.is_relayed:
                self._pass_on(letter, course, contents)
            draft.store(self.path(letter))
            if not goes_first:
                self._pass_on(letter, course, contents)
        except TaskError as error:
            if receiver := self._awaited.pop(letter, None):
                receiver(letter, error)
            raise

    def expect(self, letter: Letter, receiver: Receiver) -> None:
        """It is called once, as soon as the letter is here."""
        if contents := self.stored(letter):
            receiver(letter, contents)
        else:
            self._awaited[letter] = receiver

    def forget(self, letter: Letter, receiver: Receiver) -> None:
        if self._awaited.get(letter) == receiver:
            del self._awaited[letter]

    def stored(self, letter: Letter) -> Contents | None:
        try:
            return Contents(os.stat(self.path(letter)).st_size)
        except FileNotFoundError:
            return None

    def remove(self, letter: Letter) -> None:
        delete(self.path(letter))

    def delivered(self, letter: Letter, party: int) -> None:
        if self._next_hop(letter) == party:
            self.remove(letter)

    def bound_for(self, party: int) -> Iterator[Letter]:
        """The letters that this peer has not acknowledged."""
        for box in list(self._boxes):
            names = [path.name for path in Path(self._folder, box).glob("*[0-9]")]
            stored = sorted((letters.from_path(box, name) for name in names), key=lambda letter: letter.sequence)
            yield from (letter for letter in stored if self._next_hop(letter) == party)

    def _open_route(self, letter: Letter) -> Route | None:
        route = self._routes.get(letter.job_id)
        return route if route and route.is_open(letter.component, letter.attempt) else None

    def _follows(self, course: Course, carrier: int) -> bool:
        return self._party is not None and course.onward.get(carrier) == self._party

    def _next_hop(self, letter: Letter) -> int | None:
        route = self._routes.get(letter.job_id)
        return route.course(letter).onward.get(self._party) if route else None

    def _pass_on(self, letter: Letter, course: Course, contents: Contents) -> None:
        if (party := course.onward.get(self._party)) is not None:
            self.forward(party, letter, contents)
        elif receiver := self._awaited.pop(letter, None):
            receiver(letter, contents)

    def _seal(self, key: X25519PrivateKey, route: Route, letter: Letter) -> Transform:
        sending = letter.sender.party == self._party
        other = letter.receiver.party if sending else letter.sender.party
        secret = seal.agree(key, self.pinned_keys.get(other) or route.plan.seal_keys.get(other))
        return seal.Sealer(secret, letter) if sending else seal.Opener(secret, letter)
