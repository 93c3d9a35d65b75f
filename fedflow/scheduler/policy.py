"""The site's policy: what its settings rule out, whoever submits the job and whatever was granted.

The sentences hold only settings and what the job's initiator sent, so a dry run may tell them to it.
"""

from collections.abc import Iterator, Mapping

from fedflow.spec.causes import TaskError
from fedflow.spec.errors import Invalid, Remark
from fedflow.spec.findings import unknown
from fedflow.spec.flows import contributors, flows
from fedflow.spec.job import Job
from fedflow.spec.module import Module
from fedflow.spec.plan import Component
from fedflow.spec.problems import Problem
from fedflow.store import queue
from fedflow.store.database import Database
from fedflow.store.settings import Settings


def check_settings(settings: Settings, modules: Mapping[str, Module]) -> None:
    """A misspelt kind would forbid nothing."""
    declared = [(module.name, message.kind) for module in modules.values() for message in module.messages]
    known = sorted({name for module, kind in declared for name in (kind, f"{module}.{kind}")})
    strangers = [name for name in settings.forbidden_messages if name not in known]
    if faults := [Remark("forbidden_messages", unknown("kind", name, known)) for name in strangers]:
        raise Invalid("The site's settings are not valid.", faults)


def breaches(db: Database, settings: Settings, modules: Mapping[str, Module], job: Job) -> Iterator[Problem]:
    """The job need not be stored. This site must have its modules, and accept its parameters."""
    if not job.coordinating and queue.waiting_beside(db, job) >= settings.max_peer_queued_jobs:
        yield Problem(
            message=f"max_peer_queued_jobs is {settings.max_peer_queued_jobs}, and that many jobs of party "
            f"{job.coordinator} are waiting",
            fix="Submit the job when one of them has started, or stop one.",
        )
    for component, module in _run_here(modules, job):
        yield from _of_messages(settings, job, component, module)
        yield from _of_shared_ids(settings, job, component, module)


def cautions(settings: Settings, modules: Mapping[str, Module], job: Job) -> Iterator[Problem]:
    """The rules that take effect only as the job runs."""
    for component, module in _run_here(modules, job):
        if settings.min_intersection and module.hides_shared_count:
            yield Problem(
                component=component.name,
                message=f"min_intersection is {settings.min_intersection}, so the job fails with fewer shared ids",
                fix="Use tables that share at least that many.",
            )
    if not job.coordinating and settings.max_peer_slots and job.plan.cores > settings.max_peer_slots:
        yield Problem(
            message=f"max_peer_slots is {settings.max_peer_slots}, so the job gets fewer than its "
            f"{job.plan.cores} cores",
            fix="Nothing: it is scaled down.",
        )


def check_remaining(settings: Settings, module: Module, job: Job, component: Component) -> None:
    """Before each attempt, since the coordinator may have dropped parties after this site took the job."""
    count = len({member.party for member in job.runners(component)})
    if count < settings.min_contributors and any(flow.message.summed for flow in flows(component, module, job.party)):
        raise TaskError("policy", f"min_contributors is {settings.min_contributors}, and {count} parties are left")


def _run_here(modules: Mapping[str, Module], job: Job) -> Iterator[tuple[Component, Module]]:
    for component in job.plan.components:
        if any(job.hosts(member.party) for member in component.runners):
            yield component, modules[component.module]


def _of_messages(settings: Settings, job: Job, component: Component, module: Module) -> Iterator[Problem]:
    sent = {flow.message for flow in flows(component, module, job.party)}
    if kinds := sorted({m.kind for m in sent if m.is_among(settings.forbidden_messages, module.name)}):
        yield Problem(
            component=component.name,
            message=f"forbidden_messages lists {', '.join(kinds)}, which {module.name} would send",
            fix="Leave the component out, choose parameters that do not send it, or ask the site's owner.",
        )
    if any(message.unmasked for message in sent) and settings.min_contributors > 2:
        yield Problem(
            component=component.name,
            message=f"min_contributors is {settings.min_contributors}, and the site's values would go unmasked",
            fix="Turn secure aggregation on, or ask the site's owner.",
        )
    if any(message.summed for message in sent) and (count := contributors(component)) < settings.min_contributors:
        yield Problem(
            component=component.name,
            message=f"min_contributors is {settings.min_contributors}, and its sums would have {count} parties",
            fix="Add parties to the job, or ask the site's owner.",
        )


def _of_shared_ids(settings: Settings, job: Job, component: Component, module: Module) -> Iterator[Problem]:
    if not (settings.min_intersection and module.hides_shared_count):
        return
    changes = [
        module.hides_shared_count(module.parameters.model_validate(part.parameters or {}), part.member.role)
        for part in component.parts
        if part.run and job.hosts(part.member.party)
    ]
    if changes[0] and all(changes):
        yield Problem(
            component=component.name,
            message=f"min_intersection is {settings.min_intersection}, "
            "and with these parameters the site would never learn how many ids are shared",
            fix=changes[0],
        )
