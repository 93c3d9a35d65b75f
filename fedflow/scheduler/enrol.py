"""Take a job into this site, from a user or from its coordinator."""

from collections.abc import Iterator, Mapping

from pydantic import ValidationError

from fedflow.spec.causes import Cause
from fedflow.spec.job import Documents, Job, halt
from fedflow.spec.module import Module
from fedflow.spec.states import State
from fedflow.store import jobs, tables
from fedflow.store.database import Database


def enrol(
    db: Database,
    job: Job,
    documents: Documents,
    modules: Mapping[str, Module],
    idempotency: jobs.Idempotency | None = None,
) -> Job:
    """Store the job with its tables pinned. If this site cannot run its part, the job is stored as failing."""
    with db.writing():
        for cause in [*_missing_model(db, job), *_pin_tables(db, job, modules)]:
            job = halt(job, State.FAILED, cause)
        jobs.insert(db, job, documents, idempotency)
    return job


def _missing_model(db: Database, job: Job) -> Iterator[Cause]:
    """A model may only be used by the members that trained it, at the request of the same initiator."""
    if job.plan.trained_by is None:
        return
    trained = jobs.load(db, [job.plan.trained_by]).get(job.plan.trained_by)
    if (
        trained is None
        or trained.plan.initiator != job.plan.initiator
        or set(trained.plan.members) != set(job.plan.members)
    ):
        yield Cause("model_missing", job.own_party)


def _pin_tables(db: Database, job: Job, modules: Mapping[str, Module]) -> Iterator[Cause]:
    for component in job.plan.components:
        module = modules.get(component.module)
        for part in component.parts:
            if not (part.run and job.hosts(part.member.party)):
                continue
            place = (part.member.party, part.member.role, component.name)
            if module is None or module.version != component.module_version or part.member.role not in module.roles:
                wanted = f"{component.module} version {component.module_version}"
                yield Cause("module_mismatch", *place, f"this site has no {wanted} for the role {part.member.role}")
                continue
            try:
                table = module.parameters.model_validate(part.parameters or {}).source_table()
            except ValidationError as error:
                faults = "; ".join(f"{'.'.join(map(str, e['loc']))}: {e['msg']}" for e in error.errors())
                yield Cause("refused", *place, f"this site does not accept the parameters ({faults})")
                continue
            if table is None:
                continue
            if version := tables.current(db, table):
                tables.pin(db, job.id, component.name, part.member, version)
            else:
                yield Cause("table_missing", *place, f"the table {table} does not exist")
