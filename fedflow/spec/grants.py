"""What a site's owner lets another party's jobs do with its tables."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import Field

from fedflow.spec.module import TableName
from fedflow.spec.plan import Record

READER = "Reader"  # it only brings the table in, so every grant allows it
WARNING_SECONDS = 7 * 86_400
LATEST = 32_503_680_000  # the year 3000: a peer's grants are shown as dates too
Moment = Annotated[float, Field(ge=0, le=LATEST)]
GrantState = Literal["active", "used_up", "expired", "revoked"]


@dataclass(frozen=True)
class Use:
    """What a job wants of one table."""

    table: TableName
    columns: frozenset[str]  # that it cannot do without, because they are in a model or an output that it reads
    modules: frozenset[str]  # all that it runs at this site
    job_type: str


class Grant(Record):
    id: str
    party: int
    namespace: str
    name: str | None  # None: every table of the namespace, now and later
    columns: tuple[str, ...]  # besides the id. Fixed when it is made, so a new column is never granted by chance.
    modules: tuple[str, ...] | None = None  # None: any that is built in
    job_type: Literal["train", "predict"] | None = None
    expires: Moment | None = None
    max_jobs: int | None = None  # each rerun counts as one
    created: Moment
    revoked: Moment | None = None

    @property
    def subject(self) -> str:
        return f"the namespace {self.namespace}" if self.name is None else f"{self.namespace}.{self.name}"

    def names(self, table: TableName) -> bool:
        return self.namespace == table.namespace and self.name in (None, table.name)

    def includes(self, other: "Grant") -> bool:
        """Whether it allows all that the other does, for as long and as often as it lasts."""
        modules = self.modules is None or (other.modules is not None and set(other.modules) <= set(self.modules))
        tables = self.namespace == other.namespace and self.name in (None, other.name)
        return (
            tables and modules and self.job_type in (None, other.job_type) and set(other.columns) <= set(self.columns)
        )

    def lapse(self, now: float) -> str | None:
        if self.revoked is not None:
            return "has been revoked"
        return "has expired" if self.expires is not None and now >= self.expires else None

    def objection(self, use: Use, jobs_used: int, now: float) -> str | None:
        """Why it does not cover this use of a table that it names."""
        if lapse := self.lapse(now):
            return lapse
        if self.max_jobs is not None and jobs_used >= self.max_jobs:
            return f"has been used for all its {self.max_jobs} jobs"
        if self.job_type not in (None, use.job_type):
            return f"is only for jobs of the type {self.job_type}"
        if self.modules is not None and (others := use.modules - {READER, *self.modules}):
            return f"does not allow {_listed(others)}"
        if use.columns.difference(self.columns):  # unnamed, since an approved job's initiator never saw their names
            return "lacks columns that went into a model or an output that the job uses"
        return None


class Standing(Record):
    """A grant, and how far it has been used."""

    grant: Grant
    jobs_used: int

    def state(self, now: float) -> GrantState:
        if self.grant.lapse(now):
            return "expired" if self.grant.revoked is None else "revoked"
        return "used_up" if self.grant.max_jobs is not None and self.jobs_used >= self.grant.max_jobs else "active"

    def expires_soon(self, now: float) -> bool:
        expires = self.grant.expires
        return self.state(now) == "active" and expires is not None and expires - now <= WARNING_SECONDS


def _listed(names: Collection[str]) -> str:
    return ", ".join(sorted(names)[:10]) + (" and more" if len(names) > 10 else "")
