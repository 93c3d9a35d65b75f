"""What the site process knows and the database does not: how it and its links are doing right now."""

import hashlib
from typing import Literal

from pydantic import Field

from fedflow.spec.activity import Activity
from fedflow.spec.plan import Record

QueueMode = Literal["open", "paused", "draining"]


class Load(Record):
    slots: int = Field(ge=0)
    free: int = Field(ge=0)
    queue: QueueMode = "open"


def name_digest(module: str) -> str:
    """How a module is named to a peer, which can then look up only those that it knows or guesses, as by a dry run."""
    return hashlib.sha256(module.encode()).hexdigest()[:16]


class Versions(Record):
    modules: dict[str, int] = Field(max_length=10_000)  # by the digests of their names


class LinkHealth(Record):
    up: bool
    problem: str | None = None  # why it is down
    latency_ms: float | None = None
    load: Load | None = None
    modules: dict[str, int] | None = None  # as in Versions, once the peer has said


class Health(Record):
    problem: str | None = None  # why the scheduler cannot move jobs
    load: Load | None = None
    links: dict[int, LinkHealth] = Field(default_factory=dict)
    activity: Activity | None = None
    pending: dict[str, str] = Field(default_factory=dict)  # by job: why an attempt waits for a machine


class Finding(Record):
    """One result of `fedflow doctor`."""

    subject: Literal["home", "settings", "keys", "disk", "database", "scheduler", "executor", "plugin", "link"]
    party_id: int | None = None
    direction: Literal["out", "in"] | None = None  # of a link: whether this site dials, or is dialled
    level: Literal["ok", "warning", "fault"]
    code: str
    message: str
    fix: str | None = None
