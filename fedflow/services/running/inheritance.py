"""FATE's `inheritance_info`: a job takes over named components of an earlier one, through the mechanism of reuse."""

from dataclasses import replace

from fedflow.services.running import tasks
from fedflow.services.site import Site
from fedflow.spec import sameness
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
    earlier = jobs.find(site.db, inheritance.job_id)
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
    if (new.module, new.module_version) != (old.module, old.module_version):
        return f"{name} has another module, or another version of it, than in job {earlier.id}"
    if change := sameness.changed_parameter(old, new, site.modules):
        return f"{name} has other parameters than in job {earlier.id}: {change}"
    other_model = new.model and new.model.trained and plan.trained_by != earlier.plan.trained_by
    if other_model or sameness.definition(new, site.modules) != sameness.definition(old, site.modules):
        return f"{name} has other inputs or outputs than in job {earlier.id}"
    for source in plan.components:
        if source.name not in new.sources or source.name in inheritance.components:
            continue
        if not _only_passes_on(site, source):
            return f"{name} reads from {source.name}, which would run again and give it other inputs; list it too"
        if problem := _problem(site, plan, earlier, source.name, inheritance):
            return problem
    return _replaced_table(site, earlier, old) or _removed_output(site, earlier, old)


def _only_passes_on(site: Site, component: Component) -> bool:
    """It reads a stored table or is turned off, so running it again makes nothing new."""
    return all(tasks.source_table(site, component, member) for member in component.runners)


def _removed_output(site: Site, earlier: Job, component: Component) -> str | None:
    attempts = filter(None, (earlier.latest(component.name, member) for member in component.runners))
    if all((site.home.root / output.path).exists() for attempt in attempts for output in attempt.outputs):
        return None
    return f"the outputs of {component.name} in job {earlier.id} have been removed from this site"


def _replaced_table(site: Site, earlier: Job, component: Component) -> str | None:
    for (name, member), version in tables.pinned(site.db, earlier.id).items():
        uploaded = name == component.name and isinstance(tasks.source_table(site, component, member), TableName)
        if uploaded and tables.current(site.db, version.table) != version:
            return f"{name} has other inputs: the table {version.table} has been replaced since job {earlier.id}"
    return None
