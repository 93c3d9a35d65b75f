"""Take a job into this site, from a user or from its coordinator, for its first run or another."""

from collections.abc import Iterator, Mapping

from pydantic import ValidationError

from fedflow.home import Home
from fedflow.scheduler import permission, policy, prerequisites
from fedflow.spec.causes import Cause
from fedflow.spec.job import Documents, Job, halt
from fedflow.spec.module import Module
from fedflow.spec.states import DONE, State
from fedflow.store import jobs, lineage, tables
from fedflow.store.database import Database
from fedflow.store.settings import Settings


def enrol(
    db: Database,
    home: Home,
    settings: Settings,
    job: Job,
    documents: Documents,
    modules: Mapping[str, Module],
    idempotency: jobs.Idempotency | None = None,
) -> Job:
    """Store the job with its tables pinned. If this site cannot run its part, the job is stored as failing."""
    with db.writing():
        job = _checked(db, home, settings, job, modules)
        jobs.insert(db, job, documents, idempotency)
    return job


def enrol_again(
    db: Database,
    home: Home,
    settings: Settings,
    ended: Job,
    job: Job,
    documents: Documents,
    modules: Mapping[str, Module],
) -> Job:
    """Store a rerun. A component that runs again reads the version of its table that is current now."""
    with db.writing():
        tables.unpin(db, job.id, [name for name, step in job.status.steps.items() if step.state not in DONE])
        jobs.put_documents(db, job.id, documents)
        return jobs.save(db, ended, _checked(db, home, settings, job, modules), job.arrived)


def obstacles(db: Database, job: Job, modules: Mapping[str, Module]) -> list[Cause]:
    """Why this site cannot run its part, whoever consents."""
    return [*_missing_model(db, job), *_unfit_modules(job, modules)]


def _checked(db: Database, home: Home, settings: Settings, job: Job, modules: Mapping[str, Module]) -> Job:
    for cause in obstacles(db, job, modules):
        job = halt(job, State.FAILED, cause)
    if job.status.outcome is None and (breach := next(policy.breaches(db, settings, modules, job), None)):
        job = halt(job, State.FAILED, Cause("policy", job.own_party, None, breach.component, breach.message))
    if job.plan.trained_by and job.status.outcome is None:
        lineage.add(db, job.id, lineage.of_job(db, job.plan.trained_by))
    job = permission.check(db, settings, modules, job, job.arrived)
    if job.coordinating and all(attempt.started is None for attempt in job.attempts):
        job = prerequisites.check_earlier_job(db, job, job.arrived)
    return prerequisites.check_tables(db, home, job, modules, job.arrived)


def _missing_model(db: Database, job: Job) -> Iterator[Cause]:
    """A model may only be used at the request of the same initiator: by the members that trained it, or by it alone."""
    if job.plan.trained_by is None:
        return
    trained = jobs.find(db, job.plan.trained_by)
    if (
        trained is None
        or trained.plan.initiator != job.plan.initiator
        or job.plan.trained_run not in (None, trained.status.run)
        or set(job.plan.members) not in (set(trained.plan.members), {job.plan.initiator})
    ):
        yield Cause("model_missing", job.own_party)


def _unfit_modules(job: Job, modules: Mapping[str, Module]) -> Iterator[Cause]:
    for component in job.plan.components:
        module = modules.get(component.module)
        for part in component.parts:
            if not (part.run and job.hosts(part.member.party)):
                continue
            place = (part.member.party, part.member.role, component.name)
            if module is None or module.version != component.module_version or part.member.role not in module.roles:
                wanted = f"{component.module} version {component.module_version}"
                detail = f"this site has no {wanted} for the role {part.member.role}"
                yield Cause(
                    "module_mismatch", *place, f"{detail}; it has version {module.version}" if module else detail
                )
                continue
            try:
                module.parameters.model_validate(part.parameters or {})
            except ValidationError as error:
                faults = "; ".join(f"{'.'.join(map(str, e['loc']))}: {e['msg']}" for e in error.errors())
                yield Cause("refused", *place, f"this site does not accept the parameters ({faults})")
