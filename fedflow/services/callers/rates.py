"""Limit how often something may happen, in bounded memory."""

import math
import threading
import time
from collections import OrderedDict
from collections.abc import Hashable

from fedflow.spec.errors import FedflowError

MAX_KEYS = 10_000


class TooOften(FedflowError):
    code, status, exit_code = "too_many_requests", 429, 3

    def __init__(self, problem: str, seconds: float) -> None:
        self.retry_after = math.ceil(seconds)
        super().__init__(f"{problem} Try again in {self.retry_after} s.")


class Rate:
    """A leaky bucket for each key. Past MAX_KEYS the longest idle is forgotten, which can only let its owner in."""

    def __init__(self, per_second: float, burst: int) -> None:
        self._per_second, self._burst = per_second, burst
        self._levels: OrderedDict[Hashable, tuple[float, float]] = OrderedDict()  # what is left, and as of when
        self._lock = threading.Lock()

    def __len__(self) -> int:
        return len(self._levels)

    def take(self, key: Hashable) -> float:
        """Zero if it may happen now, and otherwise the seconds until it may."""
        with self._lock:
            now = time.monotonic()
            left, then = self._levels.pop(key, (self._burst, now))
            left = min(self._burst, left + (now - then) * self._per_second)
            self._levels[key] = (left - 1 if left >= 1 else left), now
            if len(self._levels) > MAX_KEYS:
                self._levels.popitem(last=False)
        return max(0.0, (1 - left) / self._per_second)

    def forget(self, key: Hashable) -> None:
        with self._lock:
            self._levels.pop(key, None)
