"""Spread batches over the cores of this machine.

Big-integer arithmetic holds the interpreter's lock, so the workers are processes. They are forked for each call, and
so share the task's tables and keys without copying them.
"""

from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from multiprocessing import get_context
from typing import Any, TypeVar

from fedflow.spec.causes import TaskError

Batch = TypeVar("Batch")
Value = TypeVar("Value")

_held: list[Any] = []  # in a worker: the function and the batches


def map_in_forks(function: Callable[[Batch], Value], batches: Sequence[Batch], cores: int) -> list[Value]:
    workers = min(cores, len(batches))
    try:
        with ProcessPoolExecutor(workers, get_context("fork"), _hold, (function, batches)) as pool:
            return list(pool.map(_apply, range(len(batches)), chunksize=max(1, len(batches) // (8 * workers))))
    except BrokenProcessPool as error:
        raise TaskError("crashed", "a worker of the task was killed, perhaps for want of memory") from error


def _hold(*work: Any) -> None:
    _held[:] = work


def _apply(index: int) -> Any:
    function, batches = _held
    return function(batches[index])
