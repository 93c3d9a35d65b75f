"""Ask a peer's site something and wait for its answer. Unlike a job's snapshots, nothing is stored or repeated."""

import asyncio
import itertools
import logging
from collections import Counter
from collections.abc import Callable
from typing import Any

from fedflow.spec.errors import FedflowError, Unavailable

log = logging.getLogger(__name__)
Json = dict[str, Any]
PATIENCE = 10.0
_AT_ONCE = 4  # of one peer's questions


class Questions:
    """Used from the event loop's thread only. `answer` runs in another, and is given the party, topic and body."""

    def __init__(self, send: Callable[[int, Json], None], answer: Callable[[int, str, Json], Json]) -> None:
        self._send, self._answer = send, answer
        self._numbers = itertools.count()
        self._open: dict[tuple[int, int], asyncio.Future[Json]] = {}
        self._answering: Counter[int] = Counter()
        self._tasks: set[asyncio.Task[None]] = set()

    async def ask(self, party: int, topic: str, body: Json) -> Json:
        key = party, next(self._numbers)
        self._open[key] = asyncio.get_running_loop().create_future()
        self._send(party, {"op": "ask", "number": key[1], "topic": topic, "body": body})
        try:
            reply = await asyncio.wait_for(self._open[key], PATIENCE)
        except TimeoutError:
            raise Unavailable(f"party {party} did not answer within {PATIENCE:.0f} s") from None
        finally:
            del self._open[key]
        if not isinstance(answer := reply.get("body"), dict):
            raise Unavailable(f"party {party} could not answer: {reply.get('problem')!r:.200}")
        return answer

    def receive(self, party: int, header: Json) -> None:
        number, topic, body = header.get("number"), header.get("topic"), header.get("body")
        if not isinstance(number, int):
            return
        if header["op"] == "answer":
            if (waiter := self._open.get((party, number))) and not waiter.done():
                waiter.set_result(header)
        elif not isinstance(topic, str) or not isinstance(body, dict):
            self._send(party, {"op": "answer", "number": number, "problem": "the question is malformed"})
        elif self._answering[party] >= _AT_ONCE:
            self._send(party, {"op": "answer", "number": number, "problem": "too many questions at once"})
        else:
            self._answering[party] += 1
            self._tasks.add(task := asyncio.create_task(self._reply(party, number, topic, body)))
            task.add_done_callback(self._tasks.discard)

    async def _reply(self, party: int, number: int, topic: str, body: Json) -> None:
        reply: Json
        try:
            reply = {"body": await asyncio.to_thread(self._answer, party, topic, body)}
        except Exception as error:  # only a code crosses, as with a task's failure
            known = isinstance(error, FedflowError)
            log.warning("Could not answer party %s about %.40r: %.300r", party, topic, str(error), exc_info=not known)
            reply = {"problem": error.code if isinstance(error, FedflowError) else "error"}
        finally:
            self._answering[party] -= 1
        self._send(party, {"op": "answer", "number": number, **reply})
