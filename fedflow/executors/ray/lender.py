"""Turn a task's chunks of batches into Ray tasks of one core each. `runtime/borrowing.py` has the protocol.

The attempt's actor owns them, so Ray ends them, and frees the function with its keys, when the attempt ends.
"""

import threading
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from multiprocessing.connection import Connection, Listener
from typing import Any

import ray

from fedflow.runtime.borrowing import run_chunk


def serve(listener: Listener) -> None:
    task = ray.remote(num_cpus=1, max_retries=0)(run_chunk)
    while True:
        threading.Thread(target=_lend, args=[listener.accept(), task], daemon=True).start()


def _lend(connection: Connection, task: Any) -> None:
    out: dict[int, Any] = {}

    def answer(index: int, done: Future[bytes]) -> None:
        out.pop(index, None)
        error = done.exception()
        why = error and getattr(error, "cause", error)
        connection.send((index, f"{type(why).__name__}: {why}"[:300] if why else done.result()))

    def queue(index: int, done: Future[bytes]) -> None:
        with suppress(RuntimeError):  # the map is over
            writer.submit(answer, index, done)

    # Another thread writes, or this end and the task could each wait for the other to read.
    with connection, ThreadPoolExecutor(1) as writer:
        try:
            function = ray.put(connection.recv_bytes())
            while True:
                index, chunk = connection.recv()
                out[index] = reference = task.remote(function, chunk)
                reference.future().add_done_callback(partial(queue, index))
        except (EOFError, OSError):
            for reference in out.copy().values():
                ray.cancel(reference)
