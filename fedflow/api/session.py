"""Routes by which a browser signs in to a paired site."""

from flask import Response, after_this_request
from pydantic import Field

from fedflow.api import views
from fedflow.api.routing import caller, route
from fedflow.services.arguments import Arguments
from fedflow.services.callers import access, people
from fedflow.services.site import Site
from fedflow.spec.errors import Invalid
from fedflow.spec.people import OPERATOR, Person, Role


class SignIn(Arguments):
    token: str | None = Field(None, description="A named token, or the operator's.")
    ticket: str | None = Field(None, description="From `POST /api/v1/session/tickets`, in place of the token.")


class Session(views.View):
    signed_in: bool
    required: bool = Field(description="False in standalone mode, which has no sign-in.")
    name: str | None = Field(description="Of the caller's token. `operator` stands for keys/api.token.")
    role: Role | None


class Ticket(views.View):
    ticket: str = Field(description="Opens one session, within two minutes.")


@route("GET", "session", public=True)
def get_session(site: Site) -> Session:
    """Say whether the caller is signed in, as whom, and with which role."""
    return _session(site, access.identify(site, caller(site)))


@route("POST", "session", public=True)
def sign_in(site: Site, body: SignIn) -> Session:
    """Sign in, for 12 hours or until the token ends.

    The reply sets a cookie. With it, any request but a GET needs the header `X-Requested-With`.
    """
    if (body.token is None) == (body.ticket is None):
        raise Invalid("Give either `token` or `ticket`.")
    if not site.settings.standalone:
        _set_cookie(site, access.sign_in(site, caller(site), body.token, body.ticket), access.SESSION_SECONDS)
    return _session(site, OPERATOR if site.settings.standalone else people.current())


@route("DELETE", "session", public=True)
def sign_out(site: Site) -> Session:
    """End the session that the cookie names."""
    access.sign_out(site, caller(site))
    _set_cookie(site, "", 0)
    return _session(site, OPERATOR if site.settings.standalone else None)


@route("POST", "session/tickets", statuses=(201,), needs="viewer")
def issue_ticket(site: Site) -> Ticket:
    """Make a ticket that signs one browser in with the caller's role, without showing it the token."""
    if site.settings.standalone:
        raise Invalid("A standalone site has no sign-in.")
    return Ticket(ticket=access.issue_ticket(site))


def _session(site: Site, person: Person | None) -> Session:
    name, role = (person.name, person.role) if person else (None, None)
    return Session(signed_in=person is not None, required=not site.settings.standalone, name=name, role=role)


def _set_cookie(site: Site, value: str, seconds: int) -> None:
    who = caller(site)
    secure = who.scheme == "https" or (who.origin or "").startswith("https:")  # the latter, behind a proxy

    @after_this_request
    def add(response: Response) -> Response:
        response.set_cookie(access.cookie_name(site), value, seconds, secure=secure, httponly=True, samesite="Strict")
        return response
