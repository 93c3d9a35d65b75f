"""Routes that say what a job would need and send."""

from pydantic import Field

from fedflow.api import presenting, views
from fedflow.api.jobs import Documents
from fedflow.api.routing import route
from fedflow.services.disclosure import preview
from fedflow.services.running import dry_run
from fedflow.services.site import Site
from fedflow.spec.errors import Invalid
from fedflow.spec.problems import Problem
from fedflow.store import jobs


class PreviewedMessage(views.View):
    component: str
    module: str
    kind: str
    sender: views.Member
    receiver: views.Member
    reveals: str = Field(description="What the receiver can learn.")
    times: int | None = Field(description="How many one attempt sends, where the module says.")
    sealed: bool = Field(description="It passes through the coordinator, which cannot read it.")


class Preview(views.View):
    messages: list[PreviewedMessage]
    warnings: list[str]
    scheduler: list[str] = Field(description="What the sites tell each other, whatever the modules.")


class PartyProblem(views.View):
    party_id: int
    component: str | None
    message: str = Field(description="It may be in that party's words, as may `fix`.")
    fix: str


class DryRun(views.Checked):
    problems: list[PartyProblem]
    warnings: list[PartyProblem] = Field(description="They do not make the job invalid.")
    preview: Preview | None = Field(description="Null if the conf or DSL has faults. No party is then asked.")


@route("POST", "jobs/dry-run", needs="submitter")
def dry_run_job(site: Site, body: Documents) -> DryRun:
    """Check a job with every party, and list what it would send.

    No site stores anything. Faults and problems are the answer here, not an error.
    """
    try:
        found = dry_run.run(site, body.conf, body.dsl)
    except Invalid as error:
        faults = presenting.remarks(error.faults)
        return DryRun(valid=False, faults=faults, notes=[], problems=[], warnings=[], preview=None)
    return DryRun(
        valid=not found.problems,
        faults=[],
        notes=presenting.remarks(found.notes),
        problems=_problems(found.problems),
        warnings=_problems(found.cautions),
        preview=_preview(found.preview),
    )


@route("GET", "jobs/<job_id>/preview", needs="viewer")
def get_job_preview(site: Site, job_id: str) -> Preview:
    """List what each party of a job sends to which, and what the receiver can learn."""
    return _preview(preview.messages(site, jobs.get(site.db, job_id).plan))


def _problems(found: list[tuple[int, Problem]]) -> list[PartyProblem]:
    return [PartyProblem(party_id=party, **problem.model_dump()) for party, problem in found]


def _preview(found: preview.Preview) -> Preview:
    messages = [
        PreviewedMessage(
            component=entry.component.name,
            module=entry.component.module,
            kind=entry.flow.message.kind,
            sender=presenting.member_view(entry.flow.sender),
            receiver=presenting.member_view(entry.flow.receiver),
            reveals=entry.flow.message.reveals,
            times=entry.flow.times,
            sealed=entry.sealed,
        )
        for entry in found.messages
    ]
    return Preview(messages=messages, warnings=found.warnings, scheduler=found.scheduler)
