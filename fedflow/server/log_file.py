"""A log file that several processes append to, and that any of them rotates. None ever waits for another."""

import fcntl
import logging
import os
from contextlib import suppress
from pathlib import Path


class LogFile(logging.Handler):
    """Keeps `count` files: `path`, then `path.1` and so on, from the newest. Each passes `size` by about a line."""

    def __init__(self, path: Path, size: int, count: int) -> None:
        super().__init__()
        self._path, self._size, self._count = path, size, count

    def emit(self, record: logging.LogRecord) -> None:
        try:
            self._append(f"{self.format(record)}\n".encode(errors="backslashreplace"))
        except Exception:  # noqa: BLE001 - a handler must not raise into the code that logs
            self.handleError(record)

    def _append(self, line: bytes) -> None:
        """Opened for each line, so that a fork shares nothing, and a file that was moved or removed is noticed."""
        self._path.parent.mkdir(mode=0o700, exist_ok=True)
        descriptor = os.open(self._path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)
        try:
            os.write(descriptor, line)  # in one call, so that lines do not mix
            if (written := os.fstat(descriptor)).st_size >= self._size:
                with suppress(BlockingIOError, FileNotFoundError):  # another process rotates it, or has
                    fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    if os.path.samestat(written, self._path.stat()):
                        self._rotate()
        finally:
            os.close(descriptor)

    def _rotate(self) -> None:
        """The locked file moves last, so that the next rotation cannot overlap this one."""
        suffixes = (path.suffix[1:] for path in self._path.parent.glob(f"{self._path.name}.*"))
        for number in [*sorted((int(suffix) for suffix in suffixes if suffix.isdecimal()), reverse=True), 0]:
            if number + 1 < self._count:
                with suppress(FileNotFoundError):
                    self._numbered(number).replace(self._numbered(number + 1))
            else:
                self._numbered(number).unlink(missing_ok=True)

    def _numbered(self, number: int) -> Path:
        return self._path.with_name(f"{self._path.name}.{number}") if number else self._path
