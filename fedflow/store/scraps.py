"""Remove what a killed or failed writer left behind."""

import fcntl
import shutil
from contextlib import suppress

from fedflow.home import AttemptKey, Home

_LOCKING_SECONDS = 2  # a writer locks its file just after creating it


def sweep_uploads(home: Home, now: float) -> None:
    for path in home.uploads.glob(".*.partial"):
        with suppress(FileNotFoundError, BlockingIOError), path.open("rb") as file:
            if now - path.stat().st_mtime > _LOCKING_SECONDS:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                path.unlink()


def discard_outputs(home: Home, key: AttemptKey) -> None:
    """Of an attempt that has ended without success. Its log, results and checkpoints stay."""
    shutil.rmtree(home.output_tables(key), ignore_errors=True)
    home.output_model(key).unlink(missing_ok=True)
    for folder in (home.attempt(key), home.checkpoints(key), home.output_model(key).parent):
        for path in folder.glob(".*.partial"):
            path.unlink(missing_ok=True)
