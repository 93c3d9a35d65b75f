"""One site's part of a dry run: what would keep it from running a job. Nothing is stored.

To another party, a table without a grant is never looked up, and a column outside the grant does not exist.
"""

import shlex
import time
from collections.abc import Collection, Iterator
from dataclasses import replace

from fedflow.scheduler import enrol, permission, policy, prerequisites
from fedflow.scheduler.assign import find_output
from fedflow.services.site import Site
from fedflow.spec import graph
from fedflow.spec.causes import Cause
from fedflow.spec.job import Job, new_job
from fedflow.spec.members import Member
from fedflow.spec.module import JobOutput, NamedColumn, TableName
from fedflow.spec.plan import Component, Name, Plan, Record, Source
from fedflow.spec.problems import Problem
from fedflow.spec.states import DONE
from fedflow.store import tables

_NO_JOB = "0"  # an id that no stored job may be taken for
_Columns = dict[tuple[str, Member], frozenset[str]]  # all that a task's output can have, besides the id


class Readiness(Record):
    problems: tuple[Problem, ...]
    cautions: tuple[Problem, ...] = ()
    absent: tuple[tuple[Name, Member, str], ...] = ()  # component, member, and a column that its parameters name


def examine(site: Site, plan: Plan) -> Readiness:
    now = time.time()
    job = new_job(_NO_JOB, plan, site.settings.party_id, now, plan.timeout)
    obstacles = enrol.obstacles(site.db, job, site.modules)
    job = replace(job, plan=_without(plan, obstacles))
    problems = [*map(_from_cause, obstacles), *policy.breaches(site.db, site.settings, site.modules, job)]
    cautions = list(policy.cautions(site.settings, site.modules, job))
    verdict = None if job.coordinating else permission.assess(site.db, site.settings, site.modules, job, now)
    if verdict:
        problems += _unpermitted(job, verdict)

    columns: _Columns = {}
    for component, member, table in prerequisites.unpinned(site.db, job, site.modules):
        if isinstance(table, JobOutput):
            exists = _has_output(site, job, member, table)
        elif verdict and table not in verdict.granted:
            continue
        elif exists := bool(version := tables.current(site.db, table)):
            names = frozenset(name for name, _ in version.columns[1:]) if version else frozenset()
            columns[component, member] = names.intersection(verdict.granted[table].columns) if verdict else names
        if not exists:
            fix = "Make that table, or correct the Reader's parameters."
            missing = Problem(component=component, message=f"the table {table} does not exist", fix=fix)
            (cautions if plan.waits_for_tables else problems).append(missing)
    return Readiness(problems=tuple(problems), cautions=tuple(cautions), absent=tuple(_absent(site, job, columns)))


def named_columns(site: Site, component: Component, member: Member) -> list[NamedColumn]:
    part = component.part(member)
    if part is None or component.model:
        return []
    parameters = site.modules[component.module].parameters.model_validate(part.parameters or {})
    return list(parameters.named_columns(alone=len(component.runners) == 1))


def _without(plan: Plan, obstacles: Collection[Cause]) -> Plan:
    """The rest can still be checked. A model that the initiator may not use must not show what went into it."""
    unfit = {cause.component for cause in obstacles}
    components = tuple(c.model_copy(update={"parts": ()}) if c.name in unfit else c for c in plan.components)
    has_model = all(cause.code != "model_missing" for cause in obstacles)
    return plan.model_copy(update={"components": components, "trained_by": plan.trained_by if has_model else None})


def _from_cause(cause: Cause) -> Problem:
    fix = "Correct them, or run the same release at every party." if cause.code == "refused" else cause.advice
    return Problem(component=cause.component, message=cause.message, fix=fix)


def _unpermitted(job: Job, verdict: permission.Verdict) -> Iterator[Problem]:
    otherwise = "Otherwise the job waits for the owner's approval."
    for table, why in verdict.tables.items():
        yield Problem(
            message=f"party {job.coordinator} may not use the table {table}: {why}",
            fix=f"Check the name, and ask the owner for `{_grant_command(job, table)}`. {otherwise}",
        )
    for module, why in verdict.modules.items():
        yield Problem(
            message=f"{module} needs the owner's consent: {why}",
            fix=f"Ask the owner to list it in a grant or in peer_modules. {otherwise}",
        )


def _grant_command(job: Job, table: TableName) -> str:
    return shlex.join(["fedflow", "table", "grant", str(table), "--party", str(job.coordinator)])


def _has_output(site: Site, job: Job, member: Member, wanted: JobOutput) -> bool:
    maker = prerequisites.maker_of(site.db, job, wanted)
    component = maker.plan.component(wanted.component) if maker else None
    if not (maker and component and component.data_outputs and maker.status.steps[component.name].state in DONE):
        return False
    source = Source(component=component.name, output=wanted.output or component.data_outputs[0])
    output = find_output(maker, source, member, "table")
    return output is not None and (site.home.root / output.path).exists()


def _absent(site: Site, job: Job, read: _Columns) -> Iterator[tuple[str, Member, str]]:
    """Follow the tables' columns through the components that keep them. Beyond any other, nothing is known."""
    columns = dict(read)
    for component in job.plan.components:
        source = next(iter(graph.tables(component)), None)
        for part in component.parts:
            if source is None or (known := columns.get((source.component, part.member))) is None:
                continue
            if not part.run or site.modules[component.module].keeps_columns:
                columns[component.name, part.member] = known
            lowered = {name.lower() for name in known}
            for named in named_columns(site, component, part.member) if part.run else ():
                if named.name not in known and not (named.any_case and named.name.lower() in lowered):
                    yield component.name, part.member, named.name
