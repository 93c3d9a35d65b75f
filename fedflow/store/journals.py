"""A run's crossings, one line each, until they are folded into its ledger.

A line is in the kernel's hands before its message moves, so a killed server loses none. Lines are not synced.
The site process appends to `JOB.RUN.open`. To fold that file, it first renames it to `JOB.RUN.TOKEN`.
"""

import errno
import os
import re
import secrets
import threading
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from pydantic import TypeAdapter, ValidationError
from pydantic_core import to_json

from fedflow.spec.ledger import Crossing

Run = tuple[str, int]  # a job's id, and which run of it
_CROSSING = TypeAdapter(Crossing)
_NAME = re.compile(r"([0-9]+)\.([0-9]+)\.\w+")
_writing = threading.Lock()  # no line may land in a file that is being folded


def append(folder: Path, run: Run, crossing: Crossing) -> None:
    """Raises OSError unless the whole line was written."""
    line = b"\n" + to_json(crossing)  # the break comes first, so that a torn line cannot spoil the next
    with _writing:
        descriptor = os.open(f"{folder}/{run[0]}.{run[1]}.open", os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)
        try:
            if os.write(descriptor, line) < len(line):
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        finally:
            os.close(descriptor)


def listed(folder: Path) -> dict[Run, list[Path]]:
    found = defaultdict(list)
    for path in sorted(folder.glob("*")):
        if name := _NAME.fullmatch(path.name):
            found[name[1], int(name[2])].append(path)
    return dict(found)


def set_aside(path: Path) -> Path:
    """Give a journal a name of its own, under which it never changes."""
    if path.suffix != ".open":
        return path
    with _writing:
        return path.rename(path.with_suffix(f".{secrets.token_hex(8)}"))


def read(path: Path) -> Iterator[Crossing]:
    with path.open("rb") as file:
        for line in file:
            try:
                yield _CROSSING.validate_json(line)
            except ValidationError:  # torn, so its message did not move; or still being written
                continue
