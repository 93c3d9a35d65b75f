"""A letter's file: written under a name of its own until it is whole, and removed without holding up the site."""

# ruff: noqa: PTH105, PTH108, PTH116 - see Mailboxes.path

import os
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

from fedflow.federation import seal
from fedflow.federation.channel import CHUNK
from fedflow.federation.digests import Digest
from fedflow.spec.causes import TaskError, is_disk_full

_SLOW_TO_FREE = 4 * 2**20
Transform = seal.Sealer | seal.Opener | None


class Contents(NamedTuple):
    """What is known of a letter without reading its file."""

    size: int
    digest: str | None = None
    body: bytes | None = None  # if it is one chunk at most


class Draft:
    """A letter being written. It takes every chunk whatever happens, and tells of a failure at the end."""

    def __init__(
        self, partial: str = "", prepare: Callable[[], Transform] = lambda: None, hashed: bool = False
    ) -> None:
        """With no name for its file, the letter is dropped."""
        self.is_open = bool(partial)
        self._partial, self._digest = partial, Digest() if hashed else None
        self._size = 0
        self._unwritten: list[bytes | memoryview] = []  # a small letter stays here until it is stored
        self._descriptor: int | None = None
        self._error: TaskError | None = None
        try:
            self._transform = prepare()
        except (OSError, seal.BrokenSeal) as error:
            self._fail(error)

    def write(self, chunk: bytes | memoryview) -> None:
        if self.is_open:
            self._add(self._transform.update(chunk) if self._transform else chunk)

    def finish(self) -> Contents | None:
        """None if the letter is dropped. Raises TaskError if it should be kept and cannot be."""
        if self.is_open and self._transform:
            try:
                self._add(self._transform.finalize())
            except seal.BrokenSeal as error:
                self._fail(error)
        if self._error:
            raise self._error
        if not self.is_open:
            return None
        body = b"".join(self._unwritten) if self._size <= CHUNK else None
        return Contents(self._size, self._digest.finish() if self._digest else None, body)

    def store(self, path: str) -> None:
        """After `finish`. Raises TaskError."""
        try:
            self._flush()
            self._close()
            os.replace(self._partial, path)
        except OSError as error:
            raise self._fail(error) from error
        self.is_open = False

    def discard(self) -> None:
        if self.is_open:
            self.is_open = False
            with suppress(OSError):
                self._close()
            with suppress(OSError):
                delete(self._partial)

    def _add(self, chunk: bytes | memoryview) -> None:
        self._size += len(chunk)
        self._unwritten.append(chunk)
        if self._digest:
            self._digest.update(chunk)
        if self._size > CHUNK:
            try:
                self._flush()
            except OSError as error:
                self._fail(error)

    def _flush(self) -> None:
        if self._descriptor is None:
            self._descriptor = os.open(self._partial, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600)
        for chunk in self._unwritten:
            while chunk:
                chunk = chunk[os.write(self._descriptor, chunk) :]
        self._unwritten.clear()

    def _close(self) -> None:
        descriptor, self._descriptor = self._descriptor, None
        if descriptor is not None:
            os.close(descriptor)

    def _fail(self, error: OSError | seal.BrokenSeal) -> TaskError:
        self.discard()
        if isinstance(error, seal.BrokenSeal):
            self._error = TaskError("bad_message", str(error))
        else:
            code = "disk_full" if is_disk_full(error) else "crashed"
            self._error = TaskError(code, f"a message could not be stored: {error.strerror}")
        return self._error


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
