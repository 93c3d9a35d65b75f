"""Let a component take over the outputs of an earlier job's.

A site's fingerprint of a component covers all that its outputs depend on there. The coordinator finds an earlier run
by its own fingerprint, and names it as the origin. Each site compares the origin's fingerprint with its own, and
answers only with success or "changed". So all members take their shares from one run, or none does.
"""

import hashlib
import json
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace

from fedflow import __version__
from fedflow.home import AttemptKey, Home, link, publish
from fedflow.logs import line
from fedflow.scheduler import steps
from fedflow.scheduler.admission import is_admitted
from fedflow.scheduler.assign import allowed_columns, find_output, kept_by
from fedflow.spec.attempt import Attempt, Exit, Output
from fedflow.spec.job import Job, Origin, with_step
from fedflow.spec.members import Member
from fedflow.spec.module import Module
from fedflow.spec.plan import Component, Source
from fedflow.spec.sameness import definition
from fedflow.spec.states import State
from fedflow.store import jobs, reusable, tables
from fedflow.store.database import Database


def fingerprint(db: Database, modules: Mapping[str, Module], job: Job, component: Component) -> str:
    """The components that it reads from must be done."""

    def identity(source: Source, member: Member, kind: str) -> str | None:
        holder = jobs.find(db, job.plan.trained_by or "") if source.trained else job
        if holder and source.checkpoint is not None and (step := holder.status.steps.get(source.component)):
            return f"checkpoint {source.checkpoint} of {holder.id} {source.component} {step.first_attempt}"
        output = find_output(holder, source, member, kind) if holder else None
        return output.original or output.path if output else None

    # Also those that skip it: a coordinator that only passes its rows on has no other way to tell earlier runs apart.
    local = [part.member for part in component.parts if job.hosts(part.member.party)]
    pinned = (
        tables.pinned(db, job.id) if not (component.inputs and job.coordinating) else {}
    )  # a peer may wire a Reader
    inputs = [
        [
            {name: [identity(s, member, "table") for s in group] for name, group in component.inputs.items()},
            [identity(s, member, "model") for s in (component.model, *component.consults) if s],
            (version := pinned.get((component.name, member))) and [version.id, allowed_columns(db, job, version)],
        ]
        for member in local
    ]
    whole = [__version__, job.plan.initiator, job.plan.members, definition(component, modules), inputs]
    return hashlib.sha256(json.dumps([*whole, *sorted(job.dropped)], sort_keys=True).encode()).hexdigest()


def of_attempt(db: Database, modules: Mapping[str, Module], job: Job, component: Component, number: int) -> str:
    """The members here share it, so the first to end has it, unless a drop or a peer's new plan has changed it."""
    alike = (a.fingerprint for a in job.attempts if a.fingerprint and a.key[::2] == (component.name, number))
    known = next(alike, None) if job.coordinating and not job.dropped else None
    return known or fingerprint(db, modules, job, component)


def choose(db: Database, modules: Mapping[str, Module], current: Iterable[Job]) -> list[Job]:
    """At the coordinator: find an origin for each component that is next, or wait for a job that is making one."""
    result = {job.id: job for job in current}
    running = [job for job in result.values() if job.coordinating and _is_working(job)]
    for job in [job for job in running if job.plan.reuse]:
        for component in job.plan.components:
            step = job.status.steps[component.name]
            if step.looked or not steps.is_next(job, component):
                continue
            origin = None
            if _is_worth_reusing(component):
                mark = fingerprint(db, modules, job, component)
                origin = reusable.find(db, mark)
                # An origin that another job is trying may turn out to have changed at a peer. That job then makes anew.
                others = (result[other.id] for other in running if origin is None or other.plan.reuse)
                if any(_is_making(db, modules, other, component, mark) for other in others):
                    continue
            job = result[job.id] = with_step(job, component.name, replace(step, origin=origin, looked=True))
    return list(result.values())


def offer(db: Database, modules: Mapping[str, Module], before: Job, job: Job) -> None:
    """At the coordinator, in the transaction that stores `job`: note the components that have just succeeded."""
    for component in job.plan.components:
        step = job.status.steps[component.name]
        succeeded = step.state is State.SUCCESS and before.status.steps[component.name].state is not State.SUCCESS
        if succeeded and _is_worth_reusing(component):
            reusable.put(db, of_attempt(db, modules, job, component, step.attempt), Origin(job.id, step.attempt))


def take_over(
    db: Database, home: Home, modules: Mapping[str, Module], job: Job, key: AttemptKey, origin: Origin
) -> Exit:
    """Stands in for the attempt's process. The files get second names, so that they outlive the origin."""
    component = job.plan.component(key.component)
    assert component  # attempts are made from the plan
    earlier = jobs.find(db, origin.job_id)
    wanted = (key.component, key.member, origin.attempt)
    attempt = next((a for a in earlier.attempts if a.key == wanted), None) if earlier else None
    exit = Exit("changed")
    if attempt and attempt.state is State.SUCCESS and attempt.fingerprint == fingerprint(db, modules, job, component):
        assert earlier  # it has the attempt
        theirs, ours = (kept_by(home, holder, key.component, key.member) for holder in (earlier, job))
        # Once the origin has started over, nothing says which checkpoints belong to its older attempt.
        if origin.attempt >= theirs.first_attempt or not theirs.of_any_run():
            with suppress(FileNotFoundError):
                for step in theirs.steps():
                    link(theirs.path(step), ours.path(step).with_suffix(theirs.path(step).suffix))
                exit = _link(home, attempt, key._replace(job_id=origin.job_id, attempt=origin.attempt), key)
    with publish(home.log(key), durable=False) as file:
        verb = "Could not take over" if exit.code else "Took over"
        file.write(line(f"{verb} the outputs of attempt {origin.attempt} of job {origin.job_id}").encode())
    return exit


def _link(home: Home, attempt: Attempt, source: AttemptKey, key: AttemptKey) -> Exit:
    outputs: list[Output] = []
    for output in attempt.outputs:
        target = home.output_model(key) if output.kind == "model" else home.output_table(key, output.name)
        target = target.with_suffix((home.root / output.path).suffix)
        link(home.root / output.path, target)
        outputs.append(
            replace(output, path=str(target.relative_to(home.root)), original=output.original or output.path)
        )
    for place in (home.results, home.summary):
        if place(source).exists():
            link(place(source), place(key))
    return Exit(outputs=tuple(outputs), scores=attempt.scores)


def _is_working(job: Job) -> bool:
    """Only a job that holds all its slots is waited for, so no wait can close a circle."""
    return job.status.outcome is None and not job.gates and is_admitted(job)


def _is_worth_reusing(component: Component) -> bool:
    """A component with no input only reads a table, which is quick, and shows a site whether that has changed."""
    return bool(component.runners) and bool(component.inputs or component.model)


def _is_making(db: Database, modules: Mapping[str, Module], job: Job, like: Component, mark: str) -> bool:
    component, step = job.plan.component(like.name), job.status.steps.get(like.name)
    if component is None or step is None:
        return False
    begun = step.state is State.RUNNING or (step.looked and step.not_before is None and steps.is_next(job, component))
    return begun and fingerprint(db, modules, job, component) == mark
