"""The site's boundary: which letters may cross it, and a line in the job's journal for each message that does."""

import hashlib
import logging
import re
import time
from collections import Counter, OrderedDict
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

from fedflow.federation import seal
from fedflow.federation.letters import Letter, Route
from fedflow.home import Home
from fedflow.spec import frames
from fedflow.spec.causes import TaskError
from fedflow.spec.ids import JOB_ID
from fedflow.spec.ledger import Crossing, Direction, Flow
from fedflow.spec.module import Module
from fedflow.store import journals
from fedflow.store.settings import Settings

log = logging.getLogger(__name__)
_REMEMBERED = 200  # jobs that have closed, whose last letters may still be on a link
_MAX_RUN = 2**31 - 1


class Border:
    """Used from the event loop's thread only. `refuse` must end the job of a letter that no task of ours holds."""

    def __init__(
        self, home: Home, settings: Settings, modules: Mapping[str, Module], refuse: Callable[[Letter, TaskError], None]
    ) -> None:
        self.refuse = refuse
        self.crossed: Counter[tuple[int, str]] = Counter()  # bytes of task messages, by party and direction
        self._folder, self._settings, self._modules = home.journals, settings, modules
        self._routes: OrderedDict[str, Route] = OrderedDict()
        self._newest: dict[tuple[str, int, Direction], str] = {}  # the digest of the last snapshot or report
        self._left: dict[str, dict[Flow, int]] = {}  # by job: the highest sequence that has gone out
        self._failing = False
        self._folder.mkdir(mode=0o700, exist_ok=True)

    def set_routes(self, routes: dict[str, Route]) -> None:
        for job_id, route in routes.items():
            self._routes[job_id] = route
            self._routes.move_to_end(job_id)
        while len(self._routes) > len(routes) + _REMEMBERED:
            self._routes.popitem(last=False)
        self._newest = {key: digest for key, digest in self._newest.items() if key[0] in routes}
        self._left = {job_id: flows for job_id, flows in self._left.items() if job_id in routes}

    def objection(self, letter: Letter, size: int, *, on_link: bool) -> TaskError | None:
        """Why this site does not take or pass on a letter of this size, if there is a reason."""
        route, limit = self._routes.get(letter.job_id), self._settings.max_message_mb
        if route is None or (course := route.course(letter)).module is None:
            return None  # the mailboxes drop it
        module, sender, receiver = self._modules.get(course.module), letter.sender, letter.receiver
        if module is None or not module.allows(letter.kind, sender.role, receiver.role):
            return TaskError("policy", f"{course.module} does not declare {_name(letter)} to {receiver}")
        forbidden = self._settings.forbidden_messages
        leaves = sender.party == self._settings.party_id != receiver.party
        if forbidden and leaves and (letter.kind in forbidden or f"{course.module}.{letter.kind}" in forbidden):
            return TaskError("policy", f"{_name(letter)} may not leave this site, because forbidden_messages lists it")
        if size > limit * 2**20 + (seal.OVERHEAD if on_link and course.is_relayed else 0):
            return TaskError("policy", f"{_name(letter)} is over this site's max_message_mb of {limit}")
        return None

    def has_left(self, letter: Letter) -> bool:
        """A task repeats its last letter to a restarted server. Sealed anew, it would cross as a second one."""
        flow = _flow("out", letter, self._routes[letter.job_id])
        return letter.sequence <= self._highest(letter.job_id).get(flow, -1)

    def note_letter(self, direction: Direction, peer: int, letter: Letter, size: int, digest: str) -> bool:
        """False if the letter must not move on, because its line could not be written."""
        route = self._routes.get(letter.job_id)
        if route is None or peer not in route.parties:
            return direction == "in"  # the mailboxes drop it
        flow = _flow(direction, letter, route)
        crossing = Crossing(peer, flow, letter.sequence, size, digest, time.time())
        if not self._write((letter.job_id, route.run), crossing):
            return False
        self.crossed[peer, direction] += size
        if (highest := self._left.get(letter.job_id)) is not None:
            highest[flow] = max(letter.sequence, highest.get(flow, -1))
        return True

    def note_control(self, direction: Direction, peer: int, header: dict[str, Any]) -> None:
        """A snapshot or report moves even if its line cannot be written, or a full disk could never end a job."""
        job_id, run = header.get("job_id"), header.get("run", 0)
        if not (isinstance(job_id, str) and re.fullmatch(JOB_ID, job_id) and type(run) is int and 0 <= run <= _MAX_RUN):
            return
        data = frames.head(header)
        digest = hashlib.sha256(data).hexdigest()
        crossing = Crossing(peer, Flow(direction, header["op"]), 0, len(data), digest, time.time())
        if self._newest.get((job_id, peer, direction)) != digest and self._write((job_id, run), crossing):
            self._newest[job_id, peer, direction] = digest

    def _highest(self, job_id: str) -> dict[Flow, int]:
        if job_id not in self._left:
            highest = self._left[job_id] = {}
            for path in journals.listed(self._folder).get((job_id, self._routes[job_id].run), ()):
                with suppress(OSError):
                    for crossing in journals.read(path):
                        highest[crossing.flow] = max(crossing.sequence, highest.get(crossing.flow, -1))
        return self._left[job_id]

    def _write(self, run: journals.Run, crossing: Crossing) -> bool:
        try:
            journals.append(self._folder, run, crossing)
        except OSError as error:
            if not self._failing:
                log.error("The ledger of job %s cannot be written, so its messages wait: %s", run[0], error.strerror)
            self._failing = True
            return False
        self._failing = False
        return True


def _flow(direction: Direction, letter: Letter, route: Route) -> Flow:
    course, ends = route.course(letter), (letter.sender, letter.receiver)
    return Flow(direction, letter.kind, letter.component, letter.attempt, course.module, *ends, course.is_relayed)


def _name(letter: Letter) -> str:
    return f"the message {letter.kind!r} from {letter.sender}"
