"""Schedules and their firings as values, and which tick is next to fire."""

from dataclasses import dataclass
from typing import Any, Literal

from fedflow.spec import cron
from fedflow.spec.plan import Json

Missed = Literal["latest", "all", "skip"]
Overlap = Literal["allow", "skip", "replace"]
Outcome = Literal["submitted", "failed", "skipped", "missed"]

GRACE_SECONDS = 300  # enough for a restart or a failover


@dataclass(frozen=True)
class Definition:
    cron: str
    time_zone: str
    missed: Missed
    overlap: Overlap
    conf: Json
    dsl: Any
    options: Json  # of each submit
    created: float


@dataclass(frozen=True)
class Schedule:
    name: str
    definition: Definition
    due: int | None  # the first tick that has not been dealt with; None while paused
    settled: int = 0  # the last tick that has
    job_id: str | None = None  # of the last job that it submitted


@dataclass(frozen=True)
class Firing:
    tick: int
    at: float
    outcome: Outcome
    job_id: str | None = None
    reason: str | None = None


def next_tick(definition: Definition, after: float) -> int | None:
    return next(cron.ticks(definition.cron, definition.time_zone, after), None)


def first_to_fire(definition: Definition, due: int, now: float) -> int | None:
    """The ticks from `due` up to this one are missed. It may lie in the future."""
    if definition.missed == "all":
        return due
    latest = cron.last_tick(definition.cron, definition.time_zone, due, now)
    if definition.missed == "skip" and now - latest > GRACE_SECONDS:
        return next_tick(definition, latest)
    return latest
