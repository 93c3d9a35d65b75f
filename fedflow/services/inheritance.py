"""FATE's `inheritance_info`: a job takes over named components of an earlier one, through the mechanism of reuse."""

from dataclasses import replace

from fedflow.scheduler import reuse
from fedflow.services import tasks
from fedflow.services.site import Site
from fedflow.spec.findings import Findings, unknown
from fedflow.spec.job import Job, Origin, with_step
from fedflow.spec.job_parameters import Inheritance
from fedflow.spec.module import TableName
from fedflow.spec.plan import Component, Plan
from fedflow.spec.states import State
from fedflow.store import jobs, tables


def origins(site: Site, plan: Plan, inheritance: Inheritance | None) -> dict[str, Origin]:
    """Refuses all that this site can know to differ. Other sites check their own tables as the job runs."""
    if inheritance is None:
        return {}
    found, chosen = Findings(), {}
    earlier = jobs.load(site.db, [inheritance.job_id]).get(inheritance.job_id)
    if earlier is None:
        found.fault(f"{inheritance.path}.job_id", f"there is no job {inheritance.job_id} at this site")
    elif (earlier.plan.initiator, earlier.plan.members) != (plan.initiator, plan.members):
        found.fault(f"{inheritance.path}.job_id", f"job {earlier.id} has another initiator, or other members")
    else:
        for index, name in enumerate(inheritance.components):
            if problem := _problem(site, plan, earlier, name, inheritance):
                found.fault(f"{inheritance.path}.component_list[{index}]", problem)
            elif (step := earlier.status.steps[name]).state is State.SUCCESS:
                chosen[name] = Origin(earlier.id, step.attempt, required=True)
    if found.faults:
        raise found.refuse("The job")
    return chosen


def with_origins(job: Job, chosen: dict[str, Origin]) -> Job:
    for name, origin in chosen.items():
        job = with_step(job, name, replace(job.status.steps[name], origin=origin, looked=True))
    return job


def _problem(site: Site, plan: Plan, earlier: Job, name: str, inheritance: Inheritance) -> str | None:
    new, old = plan.component(name), earlier.plan.component(name)
    if new is None:
        return unknown("component", name, [component.name for component in plan.components])
    if old is None:
        return f"job {earlier.id} has no component {name}"
    if (state := earlier.status.steps[name].state) is not State.SUCCESS and new.runners:
        return f"{name} did not succeed in job {earlier.id}; its state is {state}"
    if new.parts != old.parts:
        return f"{name} has other parameters than in job {earlier.id}"
    if (new.module, new.module_version) != (old.module, old.module_version):
        return f"{name} has another module, or another version of it, than in job {earlier.id}"
    if reuse.definition(new) != reuse.definition(old) or (new.model and plan.trained_by != earlier.plan.trained_by):
        return f"{name} has other inputs or outputs than in job {earlier.id}"
    if lacking := [other for other in sorted(new.sources - set(inheritance.components)) if _runs(plan, other)]:
        return f"{name} reads from {lacking[0]}, which would run again and give it other inputs; list {lacking[0]} too"
    return _replaced_table(site, earlier, old)


def _runs(plan: Plan, name: str) -> bool:
    return any(component.name == name and component.runners for component in plan.components)


def _replaced_table(site: Site, earlier: Job, component: Component) -> str | None:
    for (name, member), version in tables.pinned(site.db, earlier.id).items():
        uploaded = name == component.name and isinstance(tasks.source_table(site, component, member), TableName)
        if uploaded and tables.current(site.db, version.table) != version:
            return f"{name} has other inputs: the table {version.table} has been replaced since job {earlier.id}"
    return None
