"""Give the scheduler, which is another process, a moment to act on what a request has stored."""

import time
from collections.abc import Callable
from typing import TypeVar

_Value = TypeVar("_Value")


def until(read: Callable[[], _Value], is_done: Callable[[_Value], object], seconds: float, pause: float) -> _Value:
    """What was read last, done or not."""
    give_up = time.monotonic() + seconds
    while not is_done(value := read()) and time.monotonic() < give_up:
        time.sleep(pause)
    return value
