"""Shows an upload's progress on a terminal."""

import os
import stat
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import IO, cast

from fedflow.cli import screen


class _Counted:
    def __init__(self, file: IO[bytes], length: int | None, report: Callable[[int], None]) -> None:
        self._file, self._report = file, report
        self.len = length or 0  # requests states this as the body's length; at 0 it sends chunks

    def read(self, size: int = -1, /) -> bytes:
        data = self._file.read(size)
        self._report(len(data))
        return data


@contextmanager
def sending(file: IO[bytes], label: str) -> Iterator[IO[bytes]]:
    """The file to send in place of `file`: reading it moves the bar."""
    if not sys.stderr.isatty():
        yield file
        return
    from rich.console import Console
    from rich.progress import BarColumn, DownloadColumn, Progress, TextColumn, TimeElapsedColumn

    status = os.fstat(file.fileno())
    length = status.st_size - file.tell() if stat.S_ISREG(status.st_mode) else None
    columns = TextColumn("{task.description}", markup=False), BarColumn(), DownloadColumn(), TimeElapsedColumn()
    with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as progress:
        sent = progress.add_task(f"Sending {screen.harmless(label)}", total=length)

        def report(count: int) -> None:
            progress.advance(sent, count)
            if not count and len(progress.tasks) == 1:
                total = progress.tasks[0].completed
                progress.update(sent, visible=False)
                progress.add_task("Sent. Checking the rows", total=None, completed=int(total))

        yield cast(IO[bytes], _Counted(file, length, report))
