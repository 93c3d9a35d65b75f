"""Routes for named tokens."""

import time
from datetime import datetime
from typing import Literal

from pydantic import Field

from fedflow.api import presenting, views
from fedflow.api.routing import Paging, route
from fedflow.services.arguments import Arguments, Label
from fedflow.services.callers import tokens
from fedflow.services.site import Site
from fedflow.spec import people
from fedflow.store import tokens as stored


class NewToken(Arguments):
    name: Label = Field(description="What the audit log calls its holder. A name is never used twice.")
    role: people.Role
    days: float = Field(90, gt=0, le=3650, description="Until it expires.")
    signing: bool = Field(False, description="Also make a secret key, with which FATE's client signs its requests.")


class Token(views.View):
    name: str
    role: people.Role
    state: Literal["active", "expired", "revoked"]
    created_at: datetime
    created_by: str
    expires_at: datetime
    revoked_at: datetime | None


class AddedToken(Token):
    token: str = Field(description="The secret. It is shown only this once.")
    secret_key: str | None = Field(description="With `signing`, also shown only once. Its app key is `name`.")


@route("POST", "tokens", statuses=(201,), needs="admin")
def add_token(site: Site, body: NewToken) -> AddedToken:
    """Make a token for a person or a program."""
    token, secret, key = tokens.add(site, body.name, body.role, body.days, signing=body.signing)
    return AddedToken(**dict(_token(token)), token=secret, secret_key=key)


@route("GET", "tokens", needs="admin")
def list_tokens(site: Site, query: Paging) -> views.Page[Token]:
    """List the named tokens, with those that have ended."""
    return query.page_of([_token(token) for token in stored.listing(site.db)])


@route("DELETE", "tokens/<name>", needs="admin")
def revoke_token(site: Site, name: str) -> Token:
    """Revoke a token, and end its sessions.

    Its jobs and schedules go on.
    """
    return _token(tokens.revoke(site, name))


def _token(token: people.Token) -> Token:
    return Token(
        name=token.name,
        role=token.role,
        state=token.state(time.time()),
        created_at=presenting.moment(token.created),
        created_by=token.created_by,
        expires_at=presenting.moment(token.expires),
        revoked_at=None if token.revoked is None else presenting.moment(token.revoked),
    )
