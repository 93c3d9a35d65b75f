"""What a job may have to wait for before it queues: an earlier job's success, and this site's tables."""

import hashlib
from collections.abc import Iterator, Mapping

from fedflow.home import Home
from fedflow.scheduler import gates
from fedflow.scheduler.assign import find_output
from fedflow.spec.causes import Cause
from fedflow.spec.job import AFTER, APPROVAL, TABLES, Job, halt
from fedflow.spec.members import Member
from fedflow.spec.module import JobOutput, Module, TableName
from fedflow.spec.plan import Source
from fedflow.spec.states import DONE, State
from fedflow.store import grants, jobs, lineage, tables
from fedflow.store.database import Database

Wanted = tuple[str, Member, TableName | JobOutput]  # a component, a member, and the table that it reads


def check_earlier_job(db: Database, job: Job, now: float) -> Job:
    if job.plan.after is None or job.status.outcome is not None:
        return job
    earlier = jobs.find(db, job.plan.after)
    if earlier and not earlier.shown_state.ended:
        return gates.close(job, [AFTER], now)
    if earlier and earlier.shown_state is State.SUCCESS:
        return gates.open(job, AFTER, now)
    fate = f"ended as {earlier.shown_state}" if earlier else "has been removed"
    detail = f"it was to follow job {job.plan.after}, which {fate}"
    return halt(job, State.CANCELED, Cause("after_failed", job.own_party, detail=detail))


def unpinned(db: Database, job: Job, modules: Mapping[str, Module]) -> Iterator[Wanted]:
    """The tables that this site's tasks have yet to read, and have no version of."""
    pinned = None
    for component in job.plan.components:
        module = modules.get(component.module)
        for part in component.parts if module and job.status.steps[component.name].state not in DONE else ():
            if module and part.run and job.hosts(part.member.party):
                table = module.parameters.model_validate(part.parameters or {}).source_table()
                pinned = tables.pinned(db, job.id) if table and pinned is None else pinned
                if table and (component.name, part.member) not in (pinned or {}):
                    yield component.name, part.member, table


def check_tables(db: Database, home: Home, job: Job, modules: Mapping[str, Module], now: float) -> Job:
    """Pin each table that is there. For the rest the job waits, if it may, or fails."""
    if job.status.outcome is not None or job.status.gates & {AFTER, APPROVAL}:  # an earlier job may replace a table
        return job
    missing, coming = [], False
    for component, member, table in list(unpinned(db, job, modules)):
        if isinstance(table, JobOutput):
            maker = maker_of(db, job, table)
            try:
                version = maker and _output(db, home, maker, member, table, now)
            except (OSError, ValueError) as error:  # raised, it would fail this and every later tick
                why = getattr(error, "strerror", None) or "its file is damaged"
                detail = f"the table {table} cannot be read: {why}"
                return halt(job, State.FAILED, Cause("table_missing", member.party, member.role, component, detail))
        else:
            maker, version = None, tables.current(db, table)
        if version:
            with db.writing():
                lineage.add(db, job.id, lineage.of_job(db, maker.id) if maker else _readable(db, job, version))
                tables.pin(db, job.id, component, member, version)
        elif maker and isinstance(table, JobOutput) and _may_yet_write(maker, table):
            coming = True
        else:
            detail = f"the table {table} does not exist"
            missing.append(Cause("table_missing", member.party, member.role, component, detail))
    if missing and not job.plan.waits_for_tables:
        return halt(job, State.FAILED, missing[0])
    return gates.close(job, [TABLES], now) if missing or coming else gates.open(job, TABLES, now)


def _readable(db: Database, job: Job, version: tables.Version) -> lineage.Lineage:
    columns = frozenset(name for name, _ in version.columns[1:])
    if not (job.coordinating or job.status.approved):
        columns &= frozenset(grants.relied_on(db, job)[version.table].columns)
    return {version.table: columns}


def maker_of(db: Database, job: Job, wanted: JobOutput) -> Job | None:
    """Only a job's own initiator may have its outputs read again. To any other they do not exist."""
    earlier = jobs.find(db, wanted.job_id)
    known = earlier and earlier.coordinator == job.coordinator and earlier.plan.component(wanted.component)
    return earlier if known and wanted.job_id != job.id else None


def _may_yet_write(maker: Job, wanted: JobOutput) -> bool:
    """A site may hear of a job a moment before it hears that the one that it follows has succeeded."""
    return (
        not maker.coordinating
        and maker.status.outcome is None
        and maker.status.steps[wanted.component].state not in DONE
    )


def _output(
    db: Database, home: Home, earlier: Job, member: Member, wanted: JobOutput, now: float
) -> tables.Version | None:
    component = earlier.plan.component(wanted.component)
    if not component or not component.data_outputs:
        return None
    source = Source(component=component.name, output=wanted.output or component.data_outputs[0])
    done = earlier.status.steps[component.name].state in DONE
    if not done or (output := find_output(earlier, source, member, "table")) is None:
        return None
    # All who read an output get one version of it, so that what they make of it can be reused.
    version_id = hashlib.sha256(f"{earlier.id} {component.name} {output.path}".encode()).hexdigest()[:32]
    if version := tables.find(db, version_id):
        return version
    try:
        table = TableName(wanted.namespace, wanted.name)
        version = tables.from_output(home, home.root / output.path, table, earlier.id, now, version_id)
    except FileNotFoundError:
        return None
    tables.add_unnamed(db, version)
    return version
