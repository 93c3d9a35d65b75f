"""One run of a task, and what it leaves behind, as values. Times are seconds on this site's own clock."""

from dataclasses import dataclass
from typing import Literal

from fedflow.spec.causes import Cause
from fedflow.spec.members import Member
from fedflow.spec.states import State


@dataclass(frozen=True)
class Output:
    name: str
    kind: Literal["table", "model"]
    path: str  # under the home
    rows: int | None = None
    original: str | None = None  # of a reused output: the path at which it was first written


@dataclass(frozen=True)
class Score:
    """One number among an attempt's results, or the last point of a curve that grew."""

    name: str
    subject: str
    split: str
    value: float


@dataclass(frozen=True)
class Cost:
    """What an attempt spent, as far as this site knows. The rest of its time went on computing."""

    startup_seconds: float | None = None
    waiting_seconds: float | None = None  # for other members' messages
    cpu_seconds: float | None = None
    peak_memory_mb: float | None = None
    sent_bytes: int | None = None
    received_bytes: int | None = None
    release: str | None = None  # of fedflow, that ran it


@dataclass(frozen=True)
class Traffic:
    """How many messages an attempt had sent when it began a long wait, or when it succeeded."""

    sent: tuple[tuple[Member, str, int], ...] = ()  # receiver, kind, how many
    awaits: tuple[Member, str, int] | None = None  # sender, kind, sequence


@dataclass(frozen=True)
class Exit:
    """How an attempt's process ended: well, or with one of the codes in `causes`."""

    code: str | None = None
    detail: str | None = None
    outputs: tuple[Output, ...] = ()
    cost: Cost | None = None
    traffic: Traffic | None = None
    scores: tuple[Score, ...] = ()
    fingerprint: str | None = None


@dataclass(frozen=True)
class Attempt:
    component: str
    member: Member
    number: int
    state: State
    created: float
    started: float | None = None
    ended: float | None = None
    cause: Cause | None = None  # on a running attempt: why this site is ending it
    cost: Cost | None = None
    outputs: tuple[Output, ...] = ()
    traffic: Traffic | None = None
    scores: tuple[Score, ...] = ()
    fingerprint: str | None = None  # of all that its outputs depend on at this site; see `scheduler/reuse.py`
    pending: bool = False  # it has been launched, and waits for a machine of its site's cluster

    @property
    def key(self) -> tuple[str, Member, int]:
        return self.component, self.member, self.number
