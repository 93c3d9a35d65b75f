"""Whether another party's job may use this site's tables and modules. Until it may, it waits for the owner.

Nothing here looks at whether a table exists, so to a party without a grant a missing table is like a forbidden one.
"""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from typing import Literal

from fedflow.scheduler import gates, prerequisites
from fedflow.spec.grants import Grant, Use
from fedflow.spec.job import APPROVAL, Job
from fedflow.spec.module import JobOutput, Module, TableName
from fedflow.spec.plan import Component
from fedflow.store import grants, lineage
from fedflow.store.database import Database
from fedflow.store.settings import Settings


@dataclass(frozen=True)
class Verdict:
    """Its sentences hold only what the job's initiator knows or was granted, so they may be told to it."""

    granted: dict[TableName, Grant]
    tables: dict[TableName, str]  # that no grant covers, and why
    modules: dict[str, str]  # that need the owner's consent, and why

    @property
    def allowed(self) -> bool:
        return not self.tables and not self.modules


def check(db: Database, settings: Settings, modules: Mapping[str, Module], job: Job, now: float) -> Job:
    """Call it before any of the job's tables is pinned."""
    if job.coordinating or job.status.outcome is not None:
        return job
    if job.status.approved:
        return gates.open(job, APPROVAL, now)
    verdict = assess(db, settings, modules, job, now)
    if verdict.allowed and verdict.granted and verdict.granted != grants.relied_on(db, job):
        with db.writing():  # looked at again, so that no revocation and no other job's use comes between
            if (verdict := assess(db, settings, modules, job, now)).allowed:
                grants.rely(db, job, verdict.granted)
    return gates.open(job, APPROVAL, now) if verdict.allowed else gates.close(job, [APPROVAL], now)


def assess(db: Database, settings: Settings, modules: Mapping[str, Module], job: Job, now: float) -> Verdict:
    """The job need not be stored. This site must have its modules, and accept its parameters."""
    run_here, purpose = frozenset(modules_run(job)), job_type(modules, job)
    wanted = wanted_columns(db, modules, job)
    held = grants.listing(db, job.coordinator) if wanted else []
    unusual = {name: why for name, why in _unusual(modules, job) if name not in settings.peer_modules}
    granted, refused = {}, {}
    for table, columns in wanted.items():
        use = Use(table, columns, run_here, purpose)
        naming = [grant for grant in held if grant.names(table)]
        objections = [(g, g.objection(use, grants.jobs_used(db, g, job) if g.max_jobs else 0, now)) for g in naming]
        if covering := [grant for grant, objection in objections if objection is None]:
            granted[table] = max(covering, key=lambda grant: _preference(grant, unusual))
        else:
            refused[table] = f"grant {objections[-1][0].id} {objections[-1][1]}" if objections else "it has no grant"
    # Consent for one table must not open another to the module.
    named = set.intersection(*(set(grant.modules or ()) for grant in granted.values())) if granted else set()
    return Verdict(granted, refused, {name: why for name, why in unusual.items() if name not in named})


def wanted_columns(db: Database, modules: Mapping[str, Module], job: Job) -> lineage.Lineage:
    """Each named table that the job draws on here. One that it has yet to read it takes with the columns it gets."""
    earlier, wanted = [job.id, job.plan.trained_by], dict[TableName, frozenset[str]]()
    for *_, table in prerequisites.unpinned(db, job, modules):
        if not isinstance(table, JobOutput):
            wanted[table] = frozenset()
        elif prerequisites.maker_of(db, job, table):
            earlier.append(table.job_id)
    for job_id in filter(None, earlier):
        for source, columns in lineage.of_job(db, job_id).items():
            wanted[source] = columns | wanted.get(source, frozenset())
    return wanted


def unread_tables(db: Database, modules: Mapping[str, Module], job: Job) -> set[TableName]:
    return {table for *_, table in prerequisites.unpinned(db, job, modules) if not isinstance(table, JobOutput)}


def modules_run(job: Job) -> tuple[str, ...]:
    return tuple(dict.fromkeys(component.module for component in _components_run(job)))


def job_type(modules: Mapping[str, Module], job: Job) -> Literal["train", "predict"]:
    """What the job does here, whatever its initiator calls it: it predicts only if it fits nothing."""
    fits = any(
        modules[c.module].gives_model and not (c.model and c.model.trained and "train_data" not in c.inputs)
        for c in _components_run(job)
    )
    return "predict" if job.plan.job_type == "predict" and job.plan.trained_by and not fits else "train"


def _preference(grant: Grant, unusual: Collection[str]) -> tuple[bool, int, bool, float]:
    consents = set(unusual) <= set(grant.modules or ())
    return consents, len(grant.columns), grant.max_jobs is None, grant.created


def _components_run(job: Job) -> list[Component]:
    return [c for c in job.plan.components if any(job.hosts(member.party) for member in c.runners)]


def _unusual(modules: Mapping[str, Module], job: Job) -> Iterator[tuple[str, str]]:
    for component in job.plan.components:
        for part in component.parts:
            if part.run and job.hosts(part.member.party):
                module = modules[component.module]
                if not module.built_in:
                    yield module.name, "it is a plug-in"
                elif excess := module.parameters.model_validate(part.parameters or {}).excess():
                    yield module.name, excess
