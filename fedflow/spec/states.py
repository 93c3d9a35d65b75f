"""The states of jobs and attempts, and the one table of legal transitions."""

from enum import StrEnum


class State(StrEnum):
    WAITING = "waiting"
    RUNNING = "running"
    SUSPENDED = "suspended"
    SUCCESS = "success"
    FAILED = "failed"
    CANCELED = "canceled"
    TIMEOUT = "timeout"
    SKIPPED = "skipped"

    @property
    def ended(self) -> bool:
        return self not in TRANSITIONS


DONE = frozenset({State.SUCCESS, State.SKIPPED})  # what lets the components that read it start
_ENDS = frozenset({State.SUCCESS, State.FAILED, State.CANCELED, State.TIMEOUT})

# `waiting` may reach any end directly: a site can hear of a peer's result without having heard of its start.
TRANSITIONS: dict[State, frozenset[State]] = {
    State.WAITING: _ENDS | {State.RUNNING, State.SUSPENDED, State.SKIPPED},
    State.RUNNING: _ENDS | {State.SUSPENDED},
    State.SUSPENDED: _ENDS | {State.WAITING, State.RUNNING},
}


def is_legal(before: State, after: State, *, rerun: bool = False) -> bool:
    """Only a rerun takes a job out of its end state, and nothing takes an attempt out of its own."""
    return (rerun and after is State.WAITING) or after in TRANSITIONS.get(before, ())
