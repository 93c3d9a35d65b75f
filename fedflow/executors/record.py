"""An attempt's process record: one small file that says who runs it and, later, how it ended.

Creating the file claims the attempt, so it can start only once. Its keeper holds a lock on it for life, which
tells a later server whether it still runs without trusting a pid or a clock. The exit goes into the disk block
that the first line took, so that it can be written on a full disk.
"""

import fcntl
import json
import os
import secrets
import signal
from dataclasses import dataclass
from pathlib import Path
from typing import IO

import psutil
from pydantic import TypeAdapter

from fedflow.spec.attempt import Exit

NAME = "process.jsonl"
EXIT = TypeAdapter(Exit)
FORCE = signal.SIGUSR1  # tells the keeper that a record names to kill its task at once


@dataclass(frozen=True)
class Seen:
    alive: bool
    pid: int | None  # the keeper's, which is also the id of the attempt's session
    boot_time: float | None
    exit: Exit | None


def claim(folder: Path, *, shared: bool = False) -> IO[bytes] | None:
    """The locked record, or None if the attempt must not start."""
    draft = folder / f".{secrets.token_hex(8)}.partial"
    file = draft.open("wb", buffering=0)
    try:
        fcntl.flock(file, fcntl.LOCK_EX)
        file.write(json.dumps({"pid": os.getpid(), "boot_time": psutil.boot_time()}).encode() + b"\n")
        if shared:  # another machine must never see it empty, which means revoked
            os.fsync(file.fileno())
        os.link(draft, folder / NAME)
    except OSError:  # claimed before, or the disk is full
        file.close()
        revoke(folder)
        return None
    finally:
        draft.unlink()
    return file


def revoke(folder: Path) -> None:
    """Claim the attempt for nobody, unless it has been claimed."""
    if folder.is_dir():
        os.close(os.open(folder / NAME, os.O_CREAT | os.O_RDONLY, 0o600))


def close(file: IO[bytes], exit: Exit) -> None:
    with file:
        file.write(EXIT.dump_json(exit) + b"\n")


def read(folder: Path) -> Seen | None:
    try:
        file = (folder / NAME).open("rb")
    except FileNotFoundError:
        return None
    with file:
        try:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
            alive = False
        except BlockingIOError:
            alive = True
        lines = file.read().split(b"\n")[:-1]
    try:
        keeper = json.loads(lines[0]) if lines else {}
        exit = EXIT.validate_json(lines[1]) if len(lines) > 1 else None
    except ValueError:  # torn by a power cut
        keeper, exit = {}, None
    return Seen(alive, keeper.get("pid"), keeper.get("boot_time"), exit)
