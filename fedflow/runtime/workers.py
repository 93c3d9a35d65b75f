"""Spread batches over the task's own cores, and over any that it can borrow.

Big-integer arithmetic holds the interpreter's lock, so the workers are processes. They are forked for each call, and
so share the task's tables and keys without copying them.

They take chunks of batches from the front, and borrowed cores from the back. A worker with nothing else to do repeats a
chunk that is out on loan, and the first result counts. So a task never waits for a core that it does not hold.
"""

import time
import traceback
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from multiprocessing import get_context
from multiprocessing.connection import Connection, wait
from typing import Any, NamedTuple, TypeVar

from fedflow.runtime.borrowing import Lender, Loan
from fedflow.spec.causes import TaskError

Batch = TypeVar("Batch")
Value = TypeVar("Value")

_SMALL_MAP = 0.2  # seconds; a call that is done sooner borrows nothing


class _Failure(NamedTuple):
    error: Exception
    trace: str


def map_in_forks(
    function: Callable[[Batch], Value], batches: Sequence[Batch], cores: int, lender: Lender | None = None
) -> list[Value]:
    size = max(1, len(batches) // (8 * (cores + (lender.cores if lender else 0))))
    chunks = [batches[start : start + size] for start in range(0, len(batches), size)]
    values: list[Value] = []
    with ExitStack() as stack:
        workers = [stack.enter_context(_fork(function, chunks)) for _ in range(min(cores, len(chunks)))]
        dealer = _Dealer(chunks, workers, stack.enter_context(closing(Loan(lender, function))))
        for index in range(len(chunks)):
            if isinstance(outcome := dealer.wait_for(index), _Failure):
                raise outcome.error from RuntimeError(f"in a worker of the task:\n{outcome.trace}")
            values += outcome
    return values


class _Dealer:
    def __init__(self, chunks: Sequence[Sequence[Any]], workers: list[Connection], loan: Loan) -> None:
        self._chunks, self._idle, self._loan = chunks, workers, loan
        self._fresh = deque(range(len(chunks)))
        self._lent: list[int] = []  # and not taken back
        self._busy: dict[Connection, int] = {}
        self._outcomes: dict[int, list[Any] | _Failure] = {}
        self._borrow_at = time.monotonic() + _SMALL_MAP

    def wait_for(self, index: int) -> list[Any] | _Failure:
        try:
            while index not in self._outcomes:
                self._collect(timeout=self._deal())
        except (EOFError, ConnectionError) as error:
            raise TaskError("crashed", "a worker of the task was killed, perhaps for want of memory") from error
        return self._outcomes[index]

    def _deal(self) -> float | None:
        """Returns how soon there may be more to hand out, even if no result comes."""
        while self._idle and (self._fresh or self._lent):
            worker = self._idle.pop()
            self._busy[worker] = self._fresh.popleft() if self._fresh else self._lent.pop()
            worker.send(self._busy[worker])
        while self._fresh and self._loan.has_room:
            if (early := self._borrow_at - time.monotonic()) > 0:
                return early
            self._lent.append(index := self._fresh.pop())
            self._loan.send(index, self._chunks[index])
        return None

    def _collect(self, timeout: float | None) -> None:
        ready = wait([*self._busy, *filter(None, [self._loan.connection])], timeout)
        for worker in [worker for worker in self._busy if worker in ready]:
            self._outcomes.setdefault(self._busy.pop(worker), worker.recv())
            self._idle.append(worker)
        if self._loan.connection in ready and (returned := self._loan.receive()):
            self._outcomes.setdefault(*returned)
            self._lent = [index for index in self._lent if index not in self._outcomes]


@contextmanager
def _fork(function: Callable[[Batch], Value], chunks: Sequence[Sequence[Batch]]) -> Iterator[Connection]:
    forks = get_context("fork")
    near, far = forks.Pipe()
    process = forks.Process(target=_work, args=(function, chunks, near, far))
    with near:
        with far:
            process.start()
        try:
            yield near
        finally:
            process.kill()  # it may be repeating a chunk that has come back
            process.join()
            process.close()


def _work(
    function: Callable[[Batch], Value], chunks: Sequence[Sequence[Batch]], near: Connection, far: Connection
) -> None:
    near.close()
    while True:
        chunk = chunks[far.recv()]
        try:
            far.send([function(batch) for batch in chunk])
        except Exception as error:  # noqa: BLE001 - the task raises it
            far.send(_Failure(error, traceback.format_exc()))
