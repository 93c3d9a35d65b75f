"""Check a job with every party at once, and store nothing anywhere."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial

from pydantic import ValidationError

from fedflow.services.disclosure import preview
from fedflow.services.running import jobs, readiness
from fedflow.services.running.readiness import Readiness
from fedflow.services.site import Site
from fedflow.spec.errors import Forbidden, Invalid, Remark, Unavailable
from fedflow.spec.findings import show
from fedflow.spec.health import Health
from fedflow.spec.members import Member
from fedflow.spec.module import NamedColumn
from fedflow.spec.plan import Json, Plan
from fedflow.spec.problems import Problem

_MOST = 100  # of one party's problems, and of its cautions
_Found = list[tuple[int, Problem]]  # each with its party


@dataclass(frozen=True)
class DryRun:
    notes: tuple[Remark, ...]
    problems: _Found
    cautions: _Found  # they do not stop the job
    preview: preview.Preview


def run(site: Site, conf: object, dsl: object | None) -> DryRun:
    """Raises Invalid if the conf or DSL has faults, since there is then no job to ask about."""
    checked = jobs.check(site, conf, dsl)
    plan, health = checked.documents.plan, site.health()
    own = plan.initiator.party
    peers = [] if site.settings.standalone else [party for party in plan.parties if party != own]
    with ThreadPoolExecutor(max(1, len(peers))) as pool:
        asked = pool.map(partial(_ask, site, plan, health), () if health.problem else peers)
        answers = {own: readiness.examine(site, plan), **dict(zip(peers, asked, strict=False))}

    problems = [(party, problem) for party, found in answers.items() for problem in found.problems[:_MOST]]
    cautions = [(party, caution) for party, found in answers.items() for caution in found.cautions[:_MOST]]
    if health.problem:
        problems.insert(0, (own, Problem(message=health.problem, fix="Run `fedflow doctor`, then try again.")))
    absent = {
        (component, member, name)
        for party, found in answers.items()
        for component, member, name in found.absent
        if member.party == party or site.settings.standalone  # a site speaks for its own members only
    }
    for member, named, problem in _columns(site, plan, absent):
        (cautions if named.needed == "nowhere" else problems).append((member.party, problem))
    return DryRun(checked.notes, problems, cautions, preview.messages(site, plan))


def answer(site: Site, party: int, body: Json) -> Json:
    try:
        plan = Plan.model_validate(body.get("plan"))
    except ValidationError:
        raise Invalid("The question holds no valid job.") from None
    if plan.initiator.party != party or site.settings.party_id not in set(plan.parties) - {party}:
        raise Forbidden("That party is not the job's initiator, or this site is not in the job.")
    return readiness.examine(site, plan).model_dump(mode="json")


def _ask(site: Site, plan: Plan, health: Health, party: int) -> Readiness:
    link, fix = health.links.get(party), "Run `fedflow doctor`, which checks the link in both directions."
    if link is None or not link.up:
        message = f"it cannot be reached ({link.problem if link else 'it is not paired'})"
    else:
        try:
            question = {"plan": plan.for_party(party).model_dump(mode="json")}
            return Readiness.model_validate(site.ask(party, "check", question))
        except Unavailable as error:
            message = error.message
        except ValidationError:
            message, fix = "its answer is malformed", "Check that both sites run the same release."
    return Readiness(problems=(Problem(message=f"{message}, so its part was not checked", fix=fix),))


def _columns(
    site: Site, plan: Plan, absent: Collection[tuple[str, Member, str]]
) -> Iterator[tuple[Member, NamedColumn, Problem]]:
    for component in plan.components:
        naming = defaultdict(list)
        for member in component.runners:
            for named in readiness.named_columns(site, component, member):
                naming[named].append(member)
        for named, members in naming.items():
            lacking = [member for member in members if (component.name, member, named.name) in absent]
            for member in lacking if named.needed == "here" or lacking == members else ():
                message = f"{named.parameter} names {show(named.name)}, which is not a column of {member}"
                fix = f"Correct {named.parameter}. The id column does not count"
                if not site.settings.standalone and member.party != plan.initiator.party:
                    fix += ", nor does a column outside the grant"
                yield member, named, Problem(component=component.name, message=message, fix=f"{fix}.")
