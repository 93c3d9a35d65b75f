"""Count a server's HTTP replies in memory that all its processes share. Made before they fork."""

import mmap
import threading
from collections import Counter

from flask import Flask, Response

_STATUSES = 600
_NAME = "fedflow.replies"


class Replies:
    """Each worker adds to a row of its own, so none waits for another. One that replaces it goes on in that row."""

    def __init__(self, app: Flask, workers: int) -> None:
        self.rows, self.row = 2 * workers, 0  # a reload starts new workers before it ends the old
        self._counts = memoryview(mmap.mmap(-1, 8 * _STATUSES * self.rows)).cast("Q")
        self._lock = threading.Lock()
        app.extensions[_NAME] = self
        app.after_request(self._count)

    @staticmethod
    def of(app: Flask) -> "Replies":
        replies: Replies = app.extensions[_NAME]
        return replies

    def by_status(self) -> dict[int, int]:
        totals = Counter[int]()
        for place, count in enumerate(self._counts):
            if count:
                totals[place % _STATUSES] += count
        return totals

    def _count(self, response: Response) -> Response:
        with self._lock:
            self._counts[self.row * _STATUSES + response.status_code] += 1
        return response
