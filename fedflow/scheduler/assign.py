"""Work out what one attempt is given: its parameters, and the files behind its inputs."""

from fedflow.home import AttemptKey, Home
from fedflow.runtime.assignment import Assignment
from fedflow.runtime.kept import Kept
from fedflow.spec.attempt import Attempt, Output
from fedflow.spec.causes import TaskError
from fedflow.spec.job import Job
from fedflow.spec.members import Member
from fedflow.spec.plan import MODEL_LOADER, Plan, Source
from fedflow.spec.states import DONE
from fedflow.store import jobs, lineage, tables
from fedflow.store.database import Database
from fedflow.store.settings import Settings


def assign(db: Database, home: Home, settings: Settings, job: Job, attempt: Attempt, now: float) -> Assignment:
    member = attempt.member
    component = job.plan.component(attempt.component)
    part = component and component.part(member)
    assert component and part  # attempts are made from the plan

    inputs = {
        name: {f"{s.component}.{s.output}": path for s in sources if (path := _table(home, job, s, member))}
        for name, sources in component.inputs.items()
    }
    if version := tables.pinned(db, job.id).get((component.name, member)):
        inputs["table"] = {str(version.table): str(tables.path(home, version.id).relative_to(home.root))}
    policy = component.policy
    return Assignment(
        home=str(home.root),
        job_id=job.id,
        component=component.name,
        member=member,
        attempt=attempt.number,
        module=component.module,
        module_version=component.module_version,
        parameters=part.parameters or {},
        members=job.runners(component),
        inputs=inputs,
        columns=allowed_columns(db, job, version) if version else None,
        model=_model(db, home, job, component.model, member),
        consulted=tuple(
            (source.component, _module_behind(db, job, source), output.path)
            for source in component.consults
            if (output := find_output(job, source, member, "model"))
        ),
        data_outputs=component.data_outputs,
        model_output=component.model_output,
        seed=job.plan.seed,
        cores=max(1, job.status.slots),
        launched=now,
        remaining_seconds=job.status.deadline - now,
        grace_seconds=settings.stop_grace_seconds,
        stall_seconds=min(settings.stall_seconds, policy.stall_seconds or settings.stall_seconds),
        memory_mb=settings.max_task_memory_mb,
        checkpoint_seconds=settings.checkpoint_seconds,
        min_intersection=settings.min_intersection,
        first_attempt=job.status.steps[component.name].first_attempt,
        timeout_seconds=policy.timeout,
        log_pattern=policy.retry_on_log if job.coordinating or settings.peer_log_patterns else None,
        gpus=policy.gpus if settings.max_task_gpus is None else min(policy.gpus, settings.max_task_gpus),
        sharers=1 if settings.executor == "local" else _sharers(job.plan, settings.party_id),  # only a cluster asks
    )


def _sharers(plan: Plan, party: int | None) -> int:
    """Components form chains, of which each runs one component at a time."""
    chains: dict[str, int] = {}  # by its last component: the most members here that one of its components has
    for component in plan.components:
        before = min(component.upstream & chains.keys(), default="")
        chains[component.name] = max(chains.pop(before, 0), sum(party in (None, m.party) for m in component.runners))
    return max(1, sum(sorted(chains.values(), reverse=True)[: plan.parallelism]))


def allowed_columns(db: Database, job: Job, version: tables.Version) -> tuple[str, ...] | None:
    """The id and the columns that a grant leaves to the job, or None if that is all of them."""
    # An output holds only what its own job could read.
    if version.job_id and version.table.namespace == f"job {version.job_id}":
        return None
    names, allowed = [name for name, _ in version.columns], lineage.of_job(db, job.id).get(version.table, frozenset())
    return None if allowed.issuperset(names[1:]) else (names[0], *(name for name in names[1:] if name in allowed))


def find_output(job: Job, source: Source, member: Member, kind: str) -> Output | None:
    """What a member reads from a source. A task that need_run turned off passes its own input on."""
    attempt, component = job.latest(source.component, member), job.plan.component(source.component)
    if attempt is None or component is None or job.status.steps[component.name].bypassed:
        return None
    if member not in component.runners:
        passed = component.model if kind == "model" else next((s for g in component.inputs.values() for s in g), None)
        return find_output(job, passed, member, kind) if passed and not passed.trained else None
    return next((o for o in attempt.outputs if (o.kind, o.name) == (kind, source.output)), None)


def kept_by(home: Home, job: Job, component: str, member: Member) -> Kept:
    first = job.status.steps[component].first_attempt
    return Kept.of(home, AttemptKey(job.id, component, member, first), first)


def _table(home: Home, job: Job, source: Source, member: Member) -> str | None:
    output, attempt = find_output(job, source, member, "table"), job.latest(source.component, member)
    forgotten = attempt is not None and attempt.state not in DONE  # this site removed the job before its rerun
    if forgotten or (output and not (home.root / output.path).exists()):
        raise TaskError("outputs_missing", f"the output of {source.component} has been removed from this site")
    return output.path if output else None


def _module_behind(db: Database, job: Job, source: Source) -> str:
    """The module that made a model. A ModelLoader only hands on that of another job's component."""
    maker = job.plan.component(source.component)
    if maker and maker.module == MODEL_LOADER and maker.model:
        earlier = jobs.find(db, job.plan.trained_by or "")
        maker = earlier.plan.component(maker.model.component) if earlier else None
    if maker is None:
        raise TaskError("model_missing")
    return maker.module


def _model(db: Database, home: Home, job: Job, source: Source | None, member: Member) -> str | None:
    if source is None:
        return None
    if source.trained:
        trained = jobs.load(db, [job.plan.trained_by or ""])
        if not trained:
            raise TaskError("model_missing")
        (maker_job,) = trained.values()
        if not job.coordinating and not lineage.includes(db, job.id, maker_job.id):
            raise TaskError("model_missing", f"job {maker_job.id} has read more since this job was allowed its model")
        job = maker_job
    if (step := source.checkpoint) is not None:
        path = kept_by(home, job, source.component, member).path(step) if job.plan.component(source.component) else None
        if path is None or not path.exists():
            detail = f"{source.component} of job {job.id} kept no checkpoint at step {step} for {member}"
            raise TaskError("model_missing", detail)
        return str(path.relative_to(home.root))
    output, maker = find_output(job, source, member, "model"), job.plan.component(source.component)
    if output is None and not (maker and maker.part(member) and member not in maker.runners):
        raise TaskError("model_missing", f"{source.component} of job {job.id} saved no model for {member}")
    return output.path if output else None
