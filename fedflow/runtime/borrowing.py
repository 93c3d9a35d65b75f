"""Run batches on a cluster's idle cores, through a lender that the executor runs beside the task.

Each `map` has a connection of its own, and closing it cancels what is still out. The task sends the function, and then
(index, chunk) for each chunk. It gets back (index, values), or (index, text) for a failure. The lender passes the
pickles on unread to `run_chunk`, on other machines of the same site.
"""

import logging
import os
import pickle
import sys
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from multiprocessing.connection import Client, Connection
from typing import Any, Self

from fedflow import __version__

log = logging.getLogger("fedflow.task")
VARIABLE = "FEDFLOW_LENDER"  # CORES:SOCKET


@dataclass
class Lender:
    cores: int  # the most that it may find
    socket: str
    has_failed: bool = False

    @classmethod
    def find(cls) -> Self | None:
        cores, _, socket = os.environ.get(VARIABLE, "").partition(":")
        return cls(int(cores), socket) if socket else None


class Loan:
    """The chunks of one `map` that are elsewhere. Any failure only ends the loan: the task then does them itself."""

    def __init__(self, lender: Lender | None, function: Callable[[Any], Any]) -> None:
        self.connection: Connection | None = None
        self._lender, self._function, self._out = lender, function, 0

    @property
    def has_room(self) -> bool:
        return self._lender is not None and self._out < self._lender.cores

    def send(self, index: int, chunk: Sequence[Any]) -> None:
        assert self._lender
        try:
            if self.connection is None:
                function = pickle.dumps((__version__, sys.path, pickle.dumps(self._function)))
                self.connection = Client(self._lender.socket, "AF_UNIX")
                self.connection.send_bytes(function)
            self.connection.send((index, pickle.dumps(chunk)))
            self._out += 1
        except Exception as error:  # noqa: BLE001 - pickling runs a module's own code
            self._give_up(f"{type(error).__name__}: {error}")

    def receive(self) -> tuple[int, list[Any]] | None:
        assert self.connection
        try:
            index, answer = self.connection.recv()
        except (EOFError, OSError):
            answer = "the lender went away"
        if isinstance(answer, str):
            self._give_up(answer)
            return None
        self._out -= 1
        return index, pickle.loads(answer)

    def close(self) -> None:
        if self.connection:
            self.connection.close()
        self.connection = self._lender = None

    def _give_up(self, why: str) -> None:
        if self._lender and not self._lender.has_failed:
            self._lender.has_failed = True
            log.warning("Batches could not run elsewhere on the cluster, so the task runs them itself: %s", why)
        self.close()


def run_chunk(function: bytes, chunk: bytes) -> bytes:
    release, folders, pickled = pickle.loads(function)
    if release != __version__:
        raise RuntimeError(f"a node has fedflow {__version__}, and the task has {release}")
    sys.path += [folder for folder in folders if folder not in sys.path]  # that of the plug-ins
    # Cancelling interrupts the main thread. That must not leave half an import in a process that is used again.
    with ThreadPoolExecutor(1) as thread:
        apply, batches = thread.map(pickle.loads, (pickled, chunk))
    return pickle.dumps([apply(batch) for batch in batches])
