"""Routes for grants."""

import time
from datetime import datetime
from typing import Literal

from pydantic import AwareDatetime, Field

from fedflow.api import presenting, views
from fedflow.api.routing import Paging, route
from fedflow.services.arguments import Arguments
from fedflow.services.disclosure import expiry, granted, grants
from fedflow.services.site import Site
from fedflow.spec.grants import GrantState, Standing
from fedflow.spec.members import MAX_PARTY_ID
from fedflow.store import grants as stored

JobType = Literal["train", "predict"]


class NewGrant(Arguments):
    party_id: int = Field(ge=0, le=MAX_PARTY_ID, description="Whose jobs may use the table.")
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
    party_id: int | None = Field(None, ge=0, le=MAX_PARTY_ID)
    namespace: str | None = None
    name: str | None = Field(None, description="Grants of a whole namespace match any name.")


class Grant(views.View):
    grant_id: str
    party_id: int = Field(description="That it was granted to.")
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
    party_id: int = Field(description="That granted them.")
    grants: list[Grant]
    answered_at: datetime | None
    problem: str | None = Field(description="Why it did not answer now. The grants are then those of its last answer.")


class GrantWarning(views.View):
    direction: Literal["given", "received"]
    party_id: int = Field(description="The other one.")
    grant_id: str
    expires_at: datetime
    message: str


@route("POST", "grants", statuses=(201,), needs="admin")
def add_grant(site: Site, body: NewGrant) -> Grant:
    """Let another party's jobs use a table, or a namespace.

    A grant follows new versions, but not new columns. Waiting jobs that it covers go on.
    """
    expires = body.expires_at.timestamp() if body.expires_at else None
    limits = body.model_dump(exclude={"party_id", "expires_at"})
    grant = grants.add(site, grants.Terms(body.party_id, **limits, expires=expires))
    return _grant(Standing(grant=grant, jobs_used=0))


@route("GET", "grants", needs="viewer")
def list_grants(site: Site, query: GrantFilter) -> views.Page[Grant]:
    """List the grants that this site has made, newest first, with those that have lapsed."""
    found = [
        grant
        for grant in reversed(stored.listing(site.db, query.party_id))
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
                party_id=peer.party,
                grants=[_grant(each) for each in sorted(peer.grants, key=lambda each: -each.grant.created)],
                answered_at=presenting.moment_if(peer.answered),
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
                party_id=each.party,
                grant_id=each.grant.id,
                expires_at=presenting.moment(each.expires),
                message=str(each),
            )
            for each in expiry.expiring(site, time.time())
        ]
    )


def _grant(standing: Standing) -> Grant:
    grant, now = standing.grant, time.time()
    return Grant(
        **grant.model_dump(exclude={"id", "party", "expires", "created", "revoked"}),
        grant_id=grant.id,
        party_id=grant.party,
        expires_at=presenting.moment_if(grant.expires),
        expires_soon=standing.expires_soon(now),
        jobs_used=standing.jobs_used,
        state=standing.state(now),
        created_at=presenting.moment(grant.created),
        revoked_at=presenting.moment_if(grant.revoked),
    )
