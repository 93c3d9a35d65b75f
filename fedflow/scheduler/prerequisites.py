"""What a job may have to wait for before it queues: an earlier job's success, and this site's tables."""

from collections.abc import Iterator, Mapping

from fedflow.home import Home
from fedflow.scheduler import gates
from fedflow.scheduler.assign import find_output
from fedflow.spec.causes import Cause
from fedflow.spec.job import AFTER, TABLES, Job, halt
from fedflow.spec.members import Member
from fedflow.spec.module import JobOutput, Module, TableName
from fedflow.spec.plan import Source
from fedflow.spec.states import DONE, State
from fedflow.store import jobs, tables
from fedflow.store.database import Database

Wanted = tuple[str, Member, TableName | JobOutput]  # a component, a member, and the table that it reads


def check_earlier_job(db: Database, job: Job, now: float) -> Job:
    if job.plan.after is None or job.status.outcome is not None:
        return job
    earlier = jobs.load(db, [job.plan.after]).get(job.plan.after)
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
    if job.status.outcome is not None:
        return job
    missing = []
    for component, member, table in list(unpinned(db, job, modules)):
        if isinstance(table, JobOutput):
            version = _output(db, home, job, member, table, now)
        else:
            version = tables.current(db, table)
        if version:
            tables.pin(db, job.id, component, member, version)
        else:
            detail = f"the table {table} does not exist"
            missing.append(Cause("table_missing", member.party, member.role, component, detail))
    if not missing:
        return gates.open(job, TABLES, now)
    if job.plan.waits_for_tables or AFTER in job.status.gates:  # the earlier job may be making it
        return gates.close(job, [TABLES], now)
    return halt(job, State.FAILED, missing[0])


def _output(db: Database, home: Home, job: Job, member: Member, wanted: JobOutput, now: float) -> tables.Version | None:
    """Only a job's own initiator may have its outputs read again. To any other they do not exist."""
    earlier = jobs.load(db, [wanted.job_id]).get(wanted.job_id)
    component = earlier and earlier.plan.component(wanted.component)
    if not earlier or not component or earlier.coordinator != job.coordinator or not component.data_outputs:
        return None
    source = Source(component=component.name, output=wanted.output or component.data_outputs[0])
    done = earlier.status.steps[component.name].state in DONE
    if not done or (output := find_output(earlier, source, member, "table")) is None:
        return None
    try:
        version = tables.from_output(home, home.root / output.path, TableName(wanted.namespace, wanted.name), now)
    except FileNotFoundError:
        return None
    tables.add_unnamed(db, version)
    return version
