"""An event, as the stream and the webhooks give it."""

from datetime import datetime

from pydantic import BaseModel, ConfigDict, Field

from fedflow.spec.errors import FedflowError


class CursorGone(FedflowError):
    code, status, exit_code = "cursor_gone", 410, 2


class Event(BaseModel):
    """A job, or one of its attempts, entered a state; or a schedule's job was refused."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    id: int = Field(description="Rises with each event at this site, and serves as a cursor.")
    type: str = Field(description="`job.`, `attempt.` or `schedule.`, then the state.")
    at: datetime
    job_id: str | None = Field(description="Null for a schedule's event.")
    state: str = Field(description="A state of a job or an attempt, or else `removed` or `imported`.")
    component: str | None = Field(description="Null for a job's own event, as are the next three.")
    role: str | None
    party_id: int | None
    attempt: int | None
    schedule: str | None = Field(None, description="The schedule's name, in its own event.")
