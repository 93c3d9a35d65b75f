"""What a site's owner lets another party's jobs do with its tables."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Literal

from fedflow.spec.module import TableName
from fedflow.spec.plan import Record

READER = "Reader"  # it only brings the table in, so every grant allows it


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
    expires: float | None = None
    max_jobs: int | None = None  # each rerun counts as one
    created: float
    revoked: float | None = None

    def names(self, table: TableName) -> bool:
        return self.namespace == table.namespace and self.name in (None, table.name)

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
        if lacking := use.columns.difference(self.columns):
            return f"lacks the columns {_listed(lacking)}, which went into what the job reads"
        return None


def _listed(names: Collection[str]) -> str:
    return ", ".join(sorted(names)[:10]) + (" and more" if len(names) > 10 else "")
