"""Routes for grants, and for the jobs that wait for one."""

import time
from datetime import datetime
from typing import Literal

from pydantic import AwareDatetime, Field

from fedflow.api import presenting, views
from fedflow.api.routing import Paging, route
from fedflow.services.arguments import Arguments
from fedflow.services.disclosure import approvals, expiry, granted, grants
from fedflow.services.site import Site
from fedflow.spec.causes import MAX_REASON
from fedflow.spec.grants import GrantState, Standing
from fedflow.spec.job import Job
from fedflow.spec.members import MAX_PARTY_ID
from fedflow.store import grants as stored

JobType = Literal["train", "predict"]


class NewGrant(Arguments):
    party: int = Field(ge=0, le=MAX_PARTY_ID, description="Whose jobs may use the table.")
    namespace: str
    name: str | None = Field(None, description="Null: every table of the namespace, now and later.")
    columns: tuple[str, ...] | None = Field(None, description="Besides the id. By default those that are there now.")
    modules: tuple[str, ...] | None = Field(
        None, max_length=100, description="The only ones that may run here, besides Reader. By default any built-in."
    )
    job_type: JobType | None = Field(None, description="By default both.")
    expires_at: AwareDatetime | None = None
    max_jobs: int | None = Field(None, ge=1, le=10**9, description="Each rerun counts as one.")


class GrantFilter(Paging):
    party: int | None = Field(None, ge=0, le=MAX_PARTY_ID)
    namespace: str | None = None
    name: str | None = Field(None, description="Grants of a whole namespace match any name.")


class Consent(Arguments):
    run: int = Field(0, ge=0, description="The run that was looked at. If the job has been rerun since, it gets 409.")


class Rejection(Arguments):
    reason: str = Field(min_length=1, max_length=MAX_REASON, description="Shown to the initiator, and no other party.")


class Grant(views.View):
    id: str
    party: int = Field(description="That it was granted to.")
    namespace: str
    name: str | None
    columns: list[str]
    modules: list[str] | None
    job_type: JobType | None
    expires_at: datetime | None
    expires_soon: bool = Field(description="Within a week.")
    max_jobs: int | None
    jobs_used: int
    state: GrantState
    created_at: datetime
    revoked_at: datetime | None


class RevokedGrant(Grant):
    stopped_jobs: list[str]


class PeerGrants(views.View):
    party: int = Field(description="That granted them.")
    grants: list[Grant]
    answered_at: datetime | None
    problem: str | None = Field(description="Why it did not answer now. The grants are then those of its last answer.")


class GrantWarning(views.View):
    direction: Literal["given", "received"]
    party: int = Field(description="The other one.")
    grant_id: str
    expires_at: datetime
    message: str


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
    party: int = Field(description="The initiator.")
    parties: list[int]
    job_type: JobType
    asked_at: datetime
    tables: list[AskedTable]
    modules: list[AskedModule] = Field(description="All that would run at this site.")


class Decision(views.View):
    job_id: str
    run: int
    approved: bool


@route("POST", "grants", statuses=(201,), needs="admin")
def add_grant(site: Site, body: NewGrant) -> Grant:
    """Let another party's jobs use a table, or a namespace.

    A grant follows new versions, but not new columns. Waiting jobs that it covers go on.
    """
    expires = body.expires_at.timestamp() if body.expires_at else None
    grant = grants.add(site, grants.Terms(**body.model_dump(exclude={"expires_at"}), expires=expires))
    return _grant(Standing(grant=grant, jobs_used=0))


@route("GET", "grants", needs="viewer")
def list_grants(site: Site, query: GrantFilter) -> views.Page[Grant]:
    """List the grants that this site has made, newest first, with those that have lapsed."""
    found = [
        grant
        for grant in reversed(stored.listing(site.db, query.party))
        if query.namespace in (None, grant.namespace) and (query.name is None or grant.name in (None, query.name))
    ]
    shown = found[query.offset : query.offset + query.limit]
    return query.page([_grant(stored.standing(site.db, grant)) for grant in shown], len(found))


@route("DELETE", "grants/<grant_id>", needs="admin")
def revoke_grant(site: Site, grant_id: str) -> RevokedGrant:
    """Revoke a grant, and stop the jobs that rely on it."""
    grant, stopped = grants.revoke(site, grant_id)
    return RevokedGrant(**dict(_grant(stored.standing(site.db, grant))), stopped_jobs=stopped)


@route("GET", "grants/received", needs="viewer")
def list_received_grants(site: Site, query: Paging) -> views.Page[PeerGrants]:
    """Ask each peer what it has granted to this site."""
    return query.page_of(
        [
            PeerGrants(
                party=peer.party,
                grants=[_grant(each) for each in sorted(peer.grants, key=lambda each: -each.grant.created)],
                answered_at=_moment(peer.answered),
                problem=peer.problem,
            )
            for peer in granted.ask_all(site)
        ]
    )


@route("GET", "grants/warnings", needs="viewer")
def list_grant_warnings(site: Site, query: Paging) -> views.Page[GrantWarning]:
    """List the grants, given or received, that expire within a week and have not been renewed.

    It waits for no peer: the site asks each one every ten minutes.
    """
    return query.page_of(
        [
            GrantWarning(
                direction=each.direction,
                party=each.party,
                grant_id=each.grant.id,
                expires_at=presenting.moment(each.expires),
                message=str(each),
            )
            for each in expiry.expiring(site, time.time())
        ]
    )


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


def _grant(standing: Standing) -> Grant:
    grant, now = standing.grant, time.time()
    return Grant(
        **grant.model_dump(exclude={"expires", "created", "revoked"}),
        expires_at=_moment(grant.expires),
        expires_soon=standing.expires_soon(now),
        jobs_used=standing.jobs_used,
        state=standing.state(now),
        created_at=presenting.moment(grant.created),
        revoked_at=_moment(grant.revoked),
    )


def _approval(site: Site, job: Job) -> Approval:
    request = approvals.request(site, job)
    return Approval(
        job_id=job.id,
        run=job.status.run,
        party=job.coordinator,
        parties=list(job.plan.parties),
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


def _moment(seconds: float | None) -> datetime | None:
    return None if seconds is None else presenting.moment(seconds)
