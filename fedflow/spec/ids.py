"""Job ids, and the names that may become part of a path."""

import unicodedata
from datetime import UTC, datetime, timedelta

from fedflow.spec.errors import Invalid

JOB_ID = r"^[0-9]{20,25}$"
MAX_NAME = 100
NAME = rf"^[A-Za-z0-9_][A-Za-z0-9_-]{{0,{MAX_NAME - 1}}}$"  # components, outputs and kinds of message
MODULE_NAME = r"^[A-Za-z][A-Za-z0-9_]{0,63}$"
MODULE_NAME_RULE = "a module's name has 1 to 64 ASCII letters, digits or _, and starts with a letter"
# What users call their jobs, tags, sweeps and schedules. The first letter keeps it apart from any part of an id.
LABEL = rf"^[A-Za-z][A-Za-z0-9_.-]{{0,{MAX_NAME - 1}}}$"
LABEL_RULE = f"a name starts with an ASCII letter, and has up to {MAX_NAME} letters, digits, dots, _ or -"
MAX_TABLE_NAME = 200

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


def table_name_problem(text: str) -> str | None:
    if not 1 <= len(text) <= MAX_TABLE_NAME:
        return f"must have from 1 to {MAX_TABLE_NAME} characters"
    if "/" in text or any(unicodedata.category(character) in ("Cc", "Cs") for character in text):
        return "must not hold a slash or a control character"
    if text in (".", ".."):
        return "must not be . or .., which no URL can name"
    return None


def split_table_name(text: str) -> tuple[str, str]:
    namespace, _, name = text.partition(".")
    if not (namespace and name):
        raise Invalid(f"{text!r} is not a table's name. Write it as NAMESPACE.NAME, such as experiment.customers.")
    return namespace, name
