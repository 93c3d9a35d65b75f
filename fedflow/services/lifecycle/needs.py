"""What open jobs still need of earlier jobs and of tables, which neither removal nor retention may take."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal

from fedflow.scheduler import prerequisites
from fedflow.services.site import Site
from fedflow.spec.job import AFTER, TABLES, Job
from fedflow.spec.module import JobOutput, TableName
from fedflow.spec.states import DONE
from fedflow.store import jobs, lifecycle


@dataclass(frozen=True)
class Need:
    user: str  # the open job
    kind: Literal["order", "model", "outputs", "table"]
    of: str | TableName  # an earlier job's id, or a table that the job is about to pin


@dataclass
class Needs:
    """Reads again only the jobs that have changed, so that asking inside a transaction is quick with a long queue."""

    site: Site
    _known: dict[str, tuple[int, list[Need]]] = field(default_factory=dict)

    def current(self) -> dict[str | TableName, list[Need]]:
        versions = lifecycle.open_jobs(self.site.db)
        self._known = {job_id: known for job_id, known in self._known.items() if versions.get(job_id) == known[0]}
        for job in jobs.load(self.site.db, versions.keys() - self._known.keys()).values():
            self._known[job.id] = job.version, list(_needs(self.site, job))
        found: dict[str | TableName, list[Need]] = {}
        for _, needs in self._known.values():
            for need in needs:
                found.setdefault(need.of, []).append(need)
        return found


def _needs(site: Site, job: Job) -> Iterator[Need]:
    if job.status.outcome is not None and not job.running_here:
        return
    if job.plan.after:
        yield Need(job.id, "order", job.plan.after)
    if job.plan.trained_by:
        yield Need(job.id, "model", job.plan.trained_by)
    for step in job.status.steps.values():
        if step.origin and step.state not in DONE:
            yield Need(job.id, "outputs", step.origin.job_id)
    pins_later = job.status.outcome is None and job.status.gates & {AFTER, TABLES}
    for _, _, table in prerequisites.unpinned(site.db, job, site.modules) if pins_later else ():
        if TABLES in job.status.gates:  # a tick finds and pins the version in two steps
            yield Need(job.id, "table", TableName(table.namespace, table.name))
        if isinstance(table, JobOutput) and prerequisites.maker_of(site.db, job, table):
            yield Need(job.id, "outputs", table.job_id)
