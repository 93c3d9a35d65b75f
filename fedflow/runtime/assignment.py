"""All that an attempt's process is told. It holds no secret."""

from fedflow.home import AttemptKey, Home
from fedflow.spec.members import Member
from fedflow.spec.plan import Json, Record

SCRATCH = "scratch"  # a folder that a task may make where it starts. It is removed however the attempt ends.


class Assignment(Record):
    home: str
    job_id: str
    component: str
    member: Member
    attempt: int
    module: str
    module_version: int
    parameters: Json
    members: tuple[Member, ...]
    inputs: dict[str, dict[str, str]]  # input -> source -> path under the home
    columns: tuple[str, ...] | None  # of the input `table`, if the task may not read them all
    model: str | None
    consulted: tuple[tuple[str, str, str], ...] = ()  # component, module, path
    data_outputs: tuple[str, ...]
    model_output: str | None
    seed: int
    cores: int
    launched: float
    remaining_seconds: float
    grace_seconds: float
    stall_seconds: float
    memory_mb: int | None
    checkpoint_seconds: float
    first_attempt: int
    timeout_seconds: float | None  # of this attempt alone
    log_pattern: str | None
    min_intersection: int = 0
    gpus: int = 0
    sharers: int = 1  # the most attempts of its job that run here at once, and so share its cores

    @property
    def key(self) -> AttemptKey:
        return AttemptKey(self.job_id, self.component, self.member, self.attempt)

    @property
    def site(self) -> Home:
        return Home.at(self.home)
