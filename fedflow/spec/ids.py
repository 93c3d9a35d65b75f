"""Job ids, and the names that may become part of a path."""

from datetime import UTC, datetime, timedelta

JOB_ID = r"^[0-9]{20,25}$"
MAX_NAME = 100
NAME = rf"^[A-Za-z0-9_][A-Za-z0-9_-]{{0,{MAX_NAME - 1}}}$"  # components, outputs and kinds of message

_STAMP = "%Y%m%d%H%M%S%f"
SUFFIXES = 100_000


def next_job_id(now: float, newest: str | None, suffix: int) -> str:
    """An id for the moment `now` that sorts after `newest`, even if the clock has stepped back.

    A site's own ids differ in their timestamps; a random suffix keeps different sites apart.
    """
    moment = datetime.fromtimestamp(now, UTC)
    if newest is not None:
        previous = datetime.strptime(newest[:20], _STAMP).replace(tzinfo=UTC)
        moment = max(moment, previous + timedelta(microseconds=1))
    return f"{moment.strftime(_STAMP)}{suffix:05d}"


def task_id(job_id: str, component: str) -> str:
    return f"{job_id}_{component}"
