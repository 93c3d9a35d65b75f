"""Remove what a killed or failed writer left behind."""

import fcntl
import shutil
from contextlib import suppress
from pathlib import Path

from fedflow.home import AttemptKey, Home
from fedflow.spec.model_file import NPZ

_LOCKING_SECONDS = 2  # a writer locks its file just after creating it


def sweep_site(home: Home, now: float) -> None:
    for path in [*home.uploads.glob(".*.partial"), *home.run.glob(".*.partial")]:
        with suppress(FileNotFoundError):
            if now - path.stat().st_mtime > _LOCKING_SECONDS:
                _remove_if_abandoned(path)


def sweep_job(home: Home, job_id: str) -> None:
    """Of a job that has ended: whatever a server was writing for it when it was killed."""
    with suppress(OSError):
        for path in [*home.job(job_id).rglob(".*.partial"), *home.logs(job_id).rglob(".*.partial")]:
            _remove_if_abandoned(path)


def discard_outputs(home: Home, key: AttemptKey) -> None:
    """Of an attempt that has ended without success. Its log, results and checkpoints stay."""
    shutil.rmtree(home.output_tables(key), ignore_errors=True)
    home.output_model(key).unlink(missing_ok=True)
    home.output_model(key).with_suffix(NPZ).unlink(missing_ok=True)
    for folder in (home.attempt(key), *home.attempt(key).parent.glob("checkpoints*"), home.output_model(key).parent):
        for path in folder.glob(".*.partial"):
            path.unlink(missing_ok=True)


def _remove_if_abandoned(path: Path) -> None:
    with suppress(FileNotFoundError, BlockingIOError), path.open("rb") as file:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        path.unlink()
