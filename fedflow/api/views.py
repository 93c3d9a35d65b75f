"""The shapes of replies that several files of routes share. The others stand beside their routes."""

from datetime import datetime
from typing import Generic, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, Field

from fedflow.spec.members import Role
from fedflow.spec.states import State


class View(BaseModel):
    model_config = ConfigDict(
        frozen=True, protected_namespaces=(), json_schema_serialization_defaults_required=True, defer_build=True
    )


Item = TypeVar("Item", bound=View)


class Page(View, Generic[Item]):
    items: list[Item]
    total: int
    offset: int
    limit: int


class Remark(View):
    path: str = Field(description="A place in the request, such as `conf.role.guest[0]`.")
    message: str


class Error(View):
    code: str
    message: str
    faults: list[Remark]


class Failure(View):
    error: Error


class Checked(View):
    valid: bool
    faults: list[Remark]
    notes: list[Remark]


class Submitted(View):
    job_id: str
    board_url: str
    state: State
    model_id: str
    model_version: str
    notes: list[Remark]


class Member(View):
    role: Role
    party_id: int


class Cause(View):
    code: str
    party_id: int
    role: Role | None
    component: str | None
    message: str
    fix: str


class JobSummary(View):
    job_id: str
    state: State
    provisional: bool = Field(description="This site has ended its part, and the coordinator has yet to confirm.")
    reason: str | None = Field(description="Why the job is not moving.")
    cause: Cause | None = Field(description="Why the job did not succeed.")
    name: str | None
    tags: list[str]
    note: str
    pinned: bool
    priority: int
    held: bool = Field(description="It is held or suspended, or being suspended, until it is resumed.")
    coordinated_here: bool = Field(description="Only then can this site suspend, resume or rerun it.")
    after: str | None = Field(description="The job that must succeed first.")
    reruns: int
    job_type: Literal["train", "predict"]
    modules: list[str]
    initiator: Member
    members: list[Member]
    progress: int = Field(description="The percentage of components that are done.")
    created_at: datetime
    started_at: datetime | None
    ended_at: datetime | None
    elapsed_seconds: float = Field(description="Since the job was submitted.")
    timeout_seconds: float
    board_url: str
    model_id: str
    model_version: str = Field(description="The id of the job that trains the model.")


class JobParty(View):
    party_id: int
    roles: list[Role]
    state: State
    local: bool


class JobComponent(View):
    name: str
    module: str
    state: State
    attempt: int
    upstream: list[str]
    when: str | None = Field(description="The condition on which it runs.")
    retries: int = Field(description="How many it has used.")
    reused_from: str | None = Field(description="The job whose outputs it took over.")
    elapsed_seconds: float | None = Field(description="Null until a task of it has started.")


class JobTable(View):
    component: str
    role: Role
    party_id: int
    namespace: str
    name: str
    rows: int | None = Field(description="Null unless this site holds the table.")


class Job(JobSummary):
    parties: list[JobParty]
    components: list[JobComponent]
    tables: list[JobTable]
    remarks: list[str] = Field(description="What `on_success` did.")
    dropped: list[Cause] = Field(description="The parties that the job went on without, and why.")


class Attempt(View):
    attempt: int
    state: State
    created_at: datetime
    started_at: datetime | None
    ended_at: datetime | None
    cause: Cause | None
    queued_seconds: float | None = Field(description="From when its inputs were ready until it started.")
    startup_seconds: float | None = None
    computing_seconds: float | None = None
    waiting_seconds: float | None = Field(None, description="For other members' messages.")
    cpu_seconds: float | None = None
    peak_memory_mb: float | None = None
    sent_bytes: int | None = Field(None, description="Of its messages to other members.")
    received_bytes: int | None = None
    release: str | None = Field(None, description="Of fedflow, that ran it.")


class Task(View):
    task_id: str
    component: str
    module: str
    role: Role
    party_id: int
    local: bool = Field(description="Whether this site runs it, and so has its log, results and outputs.")
    state: State
    attempts: list[Attempt]
