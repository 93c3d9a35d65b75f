"""What the site process knows and the database does not: how it and its links are doing right now."""

from typing import Literal

from pydantic import Field

from fedflow.spec.plan import Record

QueueMode = Literal["open", "paused", "draining"]


class Load(Record):
    slots: int = Field(ge=0)
    free: int = Field(ge=0)
    queue: QueueMode = "open"


class LinkHealth(Record):
    up: bool
    problem: str | None = None  # why it is down
    latency_ms: float | None = None
    load: Load | None = None


class Health(Record):
    problem: str | None = None  # why the scheduler cannot move jobs
    load: Load | None = None
    links: dict[int, LinkHealth] = Field(default_factory=dict)


class Finding(Record):
    """One result of `fedflow doctor`."""

    subject: Literal["home", "settings", "keys", "disk", "database", "scheduler", "link"]
    party_id: int | None = None
    direction: Literal["out", "in"] | None = None  # of a link: whether this site dials, or is dialled
    level: Literal["ok", "warning", "fault"]
    code: str
    message: str
    fix: str | None = None
