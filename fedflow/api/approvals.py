"""Routes for other parties' jobs that no grant covers."""

from datetime import datetime
from typing import Literal

from pydantic import Field

from fedflow.api import presenting, views
from fedflow.api.routing import Paging, route
from fedflow.services.arguments import Arguments
from fedflow.services.disclosure import approvals
from fedflow.services.site import Site
from fedflow.spec.causes import MAX_REASON
from fedflow.spec.job import Job


class Consent(Arguments):
    run: int = Field(0, ge=0, description="The run that was looked at. If the job has been rerun since, it gets 409.")


class Rejection(Arguments):
    reason: str = Field(min_length=1, max_length=MAX_REASON, description="Shown to the initiator, and no other party.")


class AskedTable(views.View):
    namespace: str
    name: str
    exists: bool = Field(description="The initiator is not told.")
    columns: list[str] = Field(description="Besides the id, those that an approval lets the job use.")
    grant_id: str | None = Field(description="The grant that covers it.")
    problem: str | None = Field(description="Why none does.")


class AskedModule(views.View):
    name: str
    problem: str | None = Field(description="Why it needs consent.")


class Approval(views.View):
    job_id: str
    run: int
    initiator: views.Member
    party_ids: list[int]
    job_type: Literal["train", "predict"]
    asked_at: datetime
    tables: list[AskedTable]
    modules: list[AskedModule] = Field(description="All that would run at this site.")


class Decision(views.View):
    job_id: str
    run: int
    approved: bool


@route("GET", "approvals", needs="viewer")
def list_approvals(site: Site, query: Paging) -> views.Page[Approval]:
    """List the other parties' jobs that wait for this site's approval, oldest first."""
    found = approvals.waiting(site)
    return query.page([_approval(site, job) for job in found[query.offset : query.offset + query.limit]], len(found))


@route("GET", "approvals/<job_id>", needs="viewer")
def get_approval(site: Site, job_id: str) -> Approval:
    """Show what a waiting job asks for, and why no grant covers it."""
    return _approval(site, approvals.get(site, job_id))


@route("POST", "approvals/<job_id>/approve", needs="admin")
def approve_job(site: Site, job_id: str, body: Consent) -> Decision:
    """Allow one run of a waiting job, with every column of the tables that it reads."""
    job = approvals.approve(site, job_id, body.run)
    return Decision(job_id=job.id, run=job.status.run, approved=True)


@route("POST", "approvals/<job_id>/reject", needs="admin")
def reject_job(site: Site, job_id: str, body: Rejection) -> Decision:
    """Fail a waiting job, and tell its initiator why."""
    job = approvals.reject(site, job_id, body.reason)
    return Decision(job_id=job.id, run=job.status.run, approved=False)


def _approval(site: Site, job: Job) -> Approval:
    request = approvals.request(site, job)
    return Approval(
        job_id=job.id,
        run=job.status.run,
        initiator=presenting.member_view(job.plan.initiator),
        party_ids=list(job.plan.parties),
        job_type=request.job_type,
        asked_at=presenting.moment(job.arrived),
        tables=[
            AskedTable(
                **t.table._asdict(), exists=t.exists, columns=list(t.columns), grant_id=t.grant, problem=t.problem
            )
            for t in request.tables
        ],
        modules=[AskedModule(name=name, problem=why) for name, why in request.modules.items()],
    )
