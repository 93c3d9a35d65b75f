"""Find and delete a job's files.

A folder is first renamed into a bin, which is quick enough to do inside a transaction and leaves no half of it behind.
Each top folder has its own bin, because it may be on a disk of its own.
"""

import os
import re
import secrets
import shutil
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from fedflow.home import Home
from fedflow.spec.ids import JOB_ID

_TOPS = ("logs", "tables", "models", "jobs")
_BIN = ".removed"


def job_ids(home: Home, top: str) -> set[str]:
    """The jobs that have a folder in `logs` or `tables`."""
    return {name for name in _names(home.root / top) if re.fullmatch(JOB_ID, name)}


def upload_ids(home: Home) -> set[str]:
    return {name[:32] for name in _names(home.uploads) if re.fullmatch(r"[0-9a-f]{32}\.parquet", name)}


def tables_of(home: Home, job_id: str) -> Path:
    return home.root / "tables" / job_id


def checkpoints_of(home: Home, job_id: str) -> list[Path]:
    return sorted(home.job(job_id).glob("*/*/*/*/checkpoints*"))  # role, party, component, task


def folders_of(home: Home, job_id: str) -> list[Path]:
    return [home.root / top / job_id for top in _TOPS]


def files_in(paths: Iterable[Path]) -> Iterator[os.stat_result]:
    for path in paths:
        inside = (Path(folder, name) for folder, _, names in os.walk(path) for name in names)
        for file in inside if path.is_dir() else [path]:
            with suppress(FileNotFoundError):
                yield file.lstat()


def discard(home: Home, path: Path) -> None:
    if path.exists():
        folder = home.root / path.relative_to(home.root).parts[0] / _BIN
        folder.mkdir(mode=0o700, exist_ok=True)
        path.rename(folder / secrets.token_hex(8))


def empty_bins(home: Home) -> None:
    """Several processes may do this at once. What cannot be deleted now stays for the next time."""
    for folder in (home.root / top / _BIN for top in _TOPS):
        for path in (folder / name for name in _names(folder)):
            shutil.rmtree(path, ignore_errors=True)
            with suppress(OSError):
                path.unlink()


def _names(folder: Path) -> list[str]:
    try:
        return [path.name for path in folder.iterdir()]
    except FileNotFoundError:
        return []
