"""A letter's file: written under a name of its own until it is whole, and removed without holding up the site."""

# ruff: noqa: PTH102, PTH105, PTH108, PTH116, PTH120, PTH123 - see Mailboxes.path

import os
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import IO

from fedflow.federation import seal
from fedflow.spec.causes import TaskError, is_disk_full

_BUFFER = 4096  # given, so that opening does not ask the system for one
_SLOW_TO_FREE = 4 * 2**20


class Draft:
    """A letter being written. It takes every chunk whatever happens, and tells of a failure at the end."""

    def __init__(self, partial: str | None, transform: Callable[[], seal.Sealer | seal.Opener | None]) -> None:
        self._partial = partial  # None: the letter is dropped
        self._file: IO[bytes] | None = None
        self._error: OSError | seal.BrokenSeal | None = None
        try:
            self._transform = transform()
            if partial:
                self._file = _create(partial)
        except (OSError, seal.BrokenSeal) as error:
            self._error = error

    @property
    def is_open(self) -> bool:
        return self._file is not None

    def write(self, chunk: bytes) -> None:
        if self._file:
            try:
                self._file.write(self._transform.update(chunk) if self._transform else chunk)
            except OSError as error:
                self._error = error
                self.discard()

    def finish(self, path: str) -> bool:
        """Whether the letter is now stored. Raises TaskError if it should be and is not."""
        try:
            if self._error:
                raise self._error
            if self._file is None or self._partial is None:
                return False
            self._file.write(self._transform.finalize() if self._transform else b"")
            self._file.close()
            os.replace(self._partial, path)
        except FileNotFoundError:  # its attempt ended meanwhile
            return False
        except seal.BrokenSeal as error:
            self.discard()
            raise TaskError("bad_message", str(error)) from error
        except OSError as error:
            self.discard()
            code = "disk_full" if is_disk_full(error) else "crashed"
            raise TaskError(code, f"a message could not be stored: {error.strerror}") from error
        return True

    def discard(self) -> None:
        if self._file and self._partial:
            with suppress(OSError):
                self._file.close()
            delete(self._partial)
        self._file = None


def delete(path: str) -> None:
    """The name goes at once. The system frees a file when it is last closed, so a thread does that for a large one."""
    with suppress(FileNotFoundError):
        if os.stat(path).st_size < _SLOW_TO_FREE:
            os.unlink(path)
            return
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.unlink(path)
        finally:
            threading.Thread(target=os.close, args=(descriptor,), daemon=True).start()


def _create(path: str) -> IO[bytes]:
    try:
        return open(path, "wb", buffering=_BUFFER)
    except FileNotFoundError:  # the first letter of its attempt
        os.mkdir(os.path.dirname(path), 0o700)
        return open(path, "wb", buffering=_BUFFER)
