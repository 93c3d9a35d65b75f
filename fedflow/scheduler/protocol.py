"""What sites tell each other about a job. `telling.py` writes these messages, and `hearing.py` applies them.

The coordinator sends a snapshot of what should be running; a site answers with a report of what is. Each holds
the whole truth and is ordered by (epoch, revision), so loss, repeats and reordering do no harm. Neither holds a
time of day, nor a failure's details.
"""

from typing import Annotated, Literal, Self, get_args

from pydantic import Field, model_validator

from fedflow.spec import limits
from fedflow.spec.causes import MAX_REASON
from fedflow.spec.members import MAX_PARTY_ID, Member, Role
from fedflow.spec.plan import JobId, Json, Name, Record
from fedflow.spec.states import State

Seconds = Annotated[float, Field(ge=0)]
AttemptNumber = Annotated[int, Field(ge=0, le=10_000)]
Count = Annotated[int, Field(ge=0, lt=2**62)]
RunNumber = Annotated[int, Field(strict=True, ge=0, lt=2**31)]  # as the ledger and the database hold it
Stamp = tuple[Count, Count]
Gates = Annotated[tuple[Name, ...], Field(max_length=16)]
OpenState = Literal["waiting", "running", "suspended"]
OPEN_STATES: dict[State, OpenState] = {State(name): name for name in get_args(OpenState)}


class Notice(Record):
    """A cause, without its details."""

    code: Name
    party: int = Field(ge=0, le=MAX_PARTY_ID)
    role: Role | None = None
    component: Name | None = None


class Ending(Record):
    state: Literal["success", "failed", "canceled", "timeout"]
    notice: Notice | None = None
    force: bool = False


class Order(Record):
    """What another site needs to know of a step."""

    attempt: AttemptNumber
    state: State
    first_attempt: AttemptNumber = 0
    origin: tuple[JobId, AttemptNumber] | None = None
    bypassed: bool = False
    pending: bool = False


class Snapshot(Record):
    op: Literal["snapshot"] = "snapshot"
    job_id: JobId
    stamp: Stamp = (0, 0)
    run: RunNumber = 0
    asked: bool
    started: bool
    state: OpenState | None = None
    gates: Gates = ()
    steps: dict[Name, Order] = Field(max_length=limits.MAX_COMPONENTS)
    ending: Ending | None = None
    dropped: tuple[Notice, ...] = Field((), max_length=limits.MAX_PARTIES)
    # Only until the site has answered:
    introduces: bool = False
    documents: Json | None = None
    remaining_seconds: Seconds = 0

    @model_validator(mode="after")
    def _is_bounded(self) -> Self:
        """A site accounts for every attempt up to the ordered one."""
        if sum(order.attempt for order in self.steps.values()) > limits.MAX_ATTEMPTS:
            raise ValueError(f"it orders more than {limits.MAX_ATTEMPTS} attempts")
        return self


class Progress(Record):
    component: Name
    role: Role
    number: AttemptNumber
    state: State
    code: Name | None = None
    seconds: Seconds | None = None  # how long it ran, once it has ended
    startup_seconds: Seconds | None = None
    waiting_seconds: Seconds | None = None
    sent: tuple[tuple[Member, Name, Count], ...] | None = Field(None, max_length=limits.MAX_TASKS)
    awaits: tuple[Member, Name, Count] | None = None
    pending: bool = False


class Report(Record):
    op: Literal["report"] = "report"
    job_id: JobId
    stamp: Stamp = (0, 0)
    run: RunNumber = 0
    ready: bool = False
    held: bool = False
    barred: bool = False
    capped: bool = False
    gates: Gates = ()
    attempts: tuple[Progress, ...] = Field((), max_length=limits.MAX_ATTEMPTS)
    ending: Ending | None = None  # the site has stopped its part
    reason: str | None = Field(None, max_length=MAX_REASON)  # for a rejection; no snapshot passes it on
    closed: bool = False
    boot: Name | None = None
