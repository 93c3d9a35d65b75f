"""Work out what one attempt is given: its parameters, and the files behind its inputs."""

from fedflow.home import Home
from fedflow.runtime.assignment import Assignment
from fedflow.spec.causes import TaskError
from fedflow.spec.job import Attempt, Job
from fedflow.spec.members import Member
from fedflow.spec.plan import Source
from fedflow.spec.states import State
from fedflow.store import jobs, tables
from fedflow.store.database import Database
from fedflow.store.settings import Settings


def assign(db: Database, home: Home, settings: Settings, job: Job, attempt: Attempt, now: float) -> Assignment:
    member = attempt.member
    component = job.plan.component(attempt.component)
    part = component and component.part(member)
    assert component and part  # attempts are made from the plan

    inputs = {
        name: {f"{s.component}.{s.output}": path for s in sources if (path := _find(job, s, member, "table"))}
        for name, sources in component.inputs.items()
    }
    if version := tables.pinned(db, job.id).get((component.name, member)):
        inputs["table"] = {str(version.table): str(tables.path(home, version.id).relative_to(home.root))}
    return Assignment(
        home=str(home.root),
        job_id=job.id,
        component=component.name,
        member=member,
        attempt=attempt.number,
        module=component.module,
        parameters=part.parameters or {},
        members=component.runners,
        inputs=inputs,
        model=_model(db, job, component.model, member),
        data_outputs=component.data_outputs,
        model_output=component.model_output,
        seed=job.plan.seed,
        cores=max(1, job.status.slots),
        launched=now,
        remaining_seconds=job.status.deadline - now,
        grace_seconds=settings.stop_grace_seconds,
        stall_seconds=settings.stall_seconds,
        memory_mb=settings.task_memory_mb,
        checkpoint_seconds=settings.checkpoint_seconds,
    )


def _model(db: Database, job: Job, source: Source | None, member: Member) -> str | None:
    if source is None:
        return None
    if source.trained:
        trained = jobs.load(db, [job.plan.trained_by or ""])
        if not trained:
            raise TaskError("model_missing")
        (job,) = trained.values()
    path = _find(job, source, member, "model")
    latest = job.latest(source.component, member)
    if path is None and not (latest and latest.state is State.SKIPPED):
        raise TaskError("model_missing", f"{source.component} of job {job.id} saved no model for {member}")
    return path


def _find(job: Job, source: Source, member: Member, kind: str) -> str | None:
    attempt, component = job.latest(source.component, member), job.plan.component(source.component)
    if attempt is None or component is None:
        return None
    if attempt.state is State.SKIPPED:
        passed = component.model if kind == "model" else next((s for g in component.inputs.values() for s in g), None)
        return _find(job, passed, member, kind) if passed and not passed.trained else None
    return next((o.path for o in attempt.outputs if (o.kind, o.name) == (kind, source.output)), None)
