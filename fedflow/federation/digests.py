"""A letter's SHA-256, for the ledger."""

import hashlib
from concurrent.futures import Future, ThreadPoolExecutor

_BATCH, _MOST_CHUNKS = 2**21, 1000


class Digest:
    """Hashing is the slowest step of a large letter, so a thread does it while the next chunks come in."""

    def __init__(self) -> None:
        self.size = 0
        self._hash = hashlib.sha256()
        self._batch: list[bytes | memoryview] = []
        self._handed = 0
        self._thread: ThreadPoolExecutor | None = None  # it ends when it is let go
        self._hashing: Future[None] | None = None

    def update(self, chunk: bytes | memoryview) -> None:
        """The chunk must not change afterwards."""
        self._batch.append(chunk)
        self.size += len(chunk)
        if self.size - self._handed >= _BATCH or len(self._batch) == _MOST_CHUNKS:
            self._thread = self._thread or ThreadPoolExecutor(1, "digest")
            self._hashing = self._thread.submit(self._add, self._next_batch())

    def finish(self) -> str:
        self._add(self._next_batch())
        self._thread = None
        return self._hash.hexdigest()

    def _next_batch(self) -> list[bytes | memoryview]:
        if self._hashing:
            self._hashing.result()
        batch, self._batch, self._handed = self._batch, [], self.size
        return batch

    def _add(self, batch: list[bytes | memoryview]) -> None:
        for chunk in batch:
            self._hash.update(chunk)
